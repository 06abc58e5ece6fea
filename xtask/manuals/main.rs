//! Writes each command's man page and completions below the folder in the first argument.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use clap_complete::Shell;

fn main() -> io::Result<()> {
    let share = PathBuf::from(std::env::args_os().nth(1).ok_or_else(|| io::Error::other("name a folder"))?);
    let create = |folder: &str, name: String| {
        fs::create_dir_all(share.join(folder))?;
        File::create(share.join(folder).join(name))
    };
    for mut command in pyrite_cli::commands() {
        let name = command.get_name().to_owned();
        clap_mangen::Man::new(command.clone()).render(&mut create("man/man1", format!("{name}.1"))?)?;
        for (shell, folder, file) in [
            (Shell::Bash, "bash-completion/completions", name.clone()),
            (Shell::Fish, "fish/vendor_completions.d", format!("{name}.fish")),
            (Shell::Zsh, "zsh/site-functions", format!("_{name}")),
        ] {
            clap_complete::generate(shell, &mut command, &name, &mut create(folder, file)?);
        }
    }
    Ok(())
}
