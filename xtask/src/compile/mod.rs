//! From Rust sources to `bin/` and `lib/`.

use anyhow::Result;
use xshell::cmd;

use crate::files::{self, EXECUTABLE};
use crate::pack::Tree;
use crate::project::{LIBRARY_PACKAGE, Project, TOOLS_PACKAGE};
use crate::shell::cargo;

/// A quick build for this machine, by its own linker.
pub fn for_development(project: &Project) -> Result<Tree> {
    let (sh, cargo, host) = (project.shell()?, cargo(), project.targets.host()?);
    // One at a time, so that each has the features that it has under a plain `cargo test --package`.
    for package in [LIBRARY_PACKAGE, TOOLS_PACKAGE] {
        cmd!(sh, "{cargo} build --package {package}").quiet().run()?;
    }
    let (built, mut tree) = (project.output.join("debug"), Tree::default());
    let library = built.join("libpyrite").with_extension(host.library_extension());
    tree.add(format!("lib/{}", host.library_name()), EXECUTABLE, files::read(&library)?);
    for tool in &project.tools {
        tree.add(format!("bin/{tool}"), EXECUTABLE, files::read(&built.join(tool))?);
    }
    Ok(tree)
}
