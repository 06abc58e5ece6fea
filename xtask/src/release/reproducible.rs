//! Builds a release a second time, under other circumstances, and compares.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::plan::Plan;
use super::source::Source;
use crate::compile::Toolchain;
use crate::files;
use crate::pack::{Member, Tree};
use crate::project::Project;
use crate::provision::rust::registry_folders;
use crate::shell::progress;

pub fn check(toolchain: &Toolchain, plan: &Plan, source: &Source, first: &Path) -> Result<()> {
    // SAFETY: umask has no preconditions.
    let usual = unsafe { libc::umask(0o077) };
    if usual == 0o077 {
        // SAFETY: as above.
        unsafe { libc::umask(0o002) };
    }
    let result = rebuild_and_compare(toolchain, plan, source, first);
    // SAFETY: as above.
    unsafe { libc::umask(usual) };
    result
}

fn rebuild_and_compare(toolchain: &Toolchain, plan: &Plan, source: &Source, first: &Path) -> Result<()> {
    let work = tempfile::TempDir::with_prefix("pyrite-reproducible-")?;
    let (root, second) = (work.path().canonicalize()?.join("another/checkout"), work.path().join("dist"));
    progress("Rebuilding", format_args!("in {}, with another umask", root.display()));
    let sh = toolchain.project.shell()?;
    ensure!(
        source.commit.is_some(),
        "--check-reproducible needs a git checkout, to tell sources from other files"
    );
    let listed = cmd!(sh, "git ls-files -z --cached --others --exclude-standard").read()?;
    for path in listed.split('\0').filter(|path| sh.current_dir().join(path).is_file()) {
        // Not a copy: the files get new times, and modes from the umask.
        sh.write_file(root.join(path), sh.read_binary_file(path)?)?;
    }
    let project = Project { output: root.join("other-target"), ..Project::at(&root)? };
    super::build(&Toolchain::new(&project, toolchain.builder)?, plan, source, &second)?;

    let (mut ours, mut theirs) = (Tree::default(), Tree::default());
    ours.add_folder("", first)?;
    theirs.add_folder("", &second)?;
    let differences = differences(&ours, &theirs);
    if !differences.is_empty() {
        let kept = toolchain.project.output.join("second-release");
        files::replace_folder(&kept, |folder| theirs.write_to(folder))?;
        anyhow::bail!(
            "the second build, kept in {}, differs in:\n  {}",
            kept.display(),
            differences.join("\n  ")
        );
    }
    // The two builds share these folders, so their names would pass the comparison and still differ elsewhere.
    let mut shared = vec![toolchain.project.cache.root.clone(), toolchain.rust.sysroot.clone()];
    shared.extend(registry_folders()?);
    let shared: Vec<_> = shared.iter().map(|folder| folder.display().to_string()).collect();
    let leaks = mentions(&ours, &shared);
    ensure!(leaks.is_empty(), "these files name a folder of this machine:\n  {}", leaks.join("\n  "));
    progress("Reproduced", format_args!("all {} files, byte for byte", ours.0.len()));
    Ok(())
}

/// The paths that differ, followed into archives.
fn differences(first: &Tree, second: &Tree) -> Vec<String> {
    let mut found = Vec::new();
    for path in BTreeSet::from_iter(first.0.keys().chain(second.0.keys())) {
        let sides = [first, second].map(|tree| tree.0.get(path));
        if sides[0] != sides[1] {
            found.push(path.clone());
            if let [Some(a), Some(b)] = sides.map(|member| Tree::unpack(path, &member?.bytes).ok()) {
                found.extend(differences(&a, &b).iter().map(|inner| format!("{path}: {inner}")));
            }
        }
    }
    found
}

/// The files, inside archives too, that contain one of `texts`.
fn mentions(tree: &Tree, texts: &[String]) -> Vec<String> {
    let search = |(path, member): (&String, &Member)| match Tree::unpack(path, &member.bytes) {
        Ok(archive) => mentions(&archive, texts).iter().map(|inner| format!("{path}: {inner}")).collect(),
        Err(_) => {
            let contents = String::from_utf8_lossy(&member.bytes);
            Vec::from_iter(
                texts.iter().find(|text| contents.contains(*text)).map(|text| format!("{path} ({text})")),
            )
        }
    };
    tree.0.iter().flat_map(search).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(text: &str, time: u64) -> Tree {
        let (mut archive, mut release) = (Tree::default(), Tree::default());
        archive.add("same", files::PLAIN, "");
        archive.add("lib", files::PLAIN, text);
        release.add("a.tar.gz", files::PLAIN, archive.pack("a.tar.gz", time).unwrap());
        release
    }

    #[test]
    fn a_path_of_this_machine_is_found_inside_an_archive() {
        let home = ["/home/me".to_owned()];
        assert_eq!(mentions(&release("at /home/me/x.c", 1), &home), ["a.tar.gz: lib (/home/me)"]);
        assert_eq!(mentions(&release("at /cargo/x.c", 1), &home), [""; 0]);
    }

    #[test]
    fn a_difference_is_traced_to_its_member() {
        assert_eq!(differences(&release("x", 1), &release("x", 1)), [""; 0]);
        assert_eq!(differences(&release("x", 1), &release("x", 2)), ["a.tar.gz"]);
        assert_eq!(differences(&release("x", 1), &release("y", 1)), ["a.tar.gz", "a.tar.gz: lib"]);
        assert_eq!(differences(&release("x", 1), &Tree::default()), ["a.tar.gz"]);
    }
}
