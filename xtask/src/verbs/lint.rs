use anyhow::Result;
use xshell::cmd;

use crate::flags::Lint;
use crate::jars;
use crate::project::Project;
use crate::shell::cargo;

impl Lint {
    pub fn run(self, project: &Project) -> Result<()> {
        let (sh, cargo) = (project.shell()?, cargo());
        cmd!(sh, "{cargo} fmt --all --check").run()?;
        cmd!(sh, "{cargo} clippy --workspace --all-targets -- --deny warnings").run()?;
        jars::present(&project.root).iter().try_for_each(|jar| jar.classes(project).map(drop))
    }
}
