use anyhow::Result;
use xshell::cmd;

use crate::e2e::Description;
use crate::flags::Test;
use crate::project::Project;
use crate::provision::pins;
use crate::shell::cargo;

impl Test {
    pub fn run(self, project: &Project) -> Result<()> {
        let (sh, cargo, host) = (project.shell()?, cargo(), project.targets.host()?);
        if self.e2e.is_none() {
            cmd!(sh, "{cargo} test --workspace --exclude pyrite-e2e").run()?;
        }
        let stage = super::jar::stage(project)?;
        let mut description = Description::new(project, host, &stage, &stage)?;
        description.add_jdks(project, host.jdks(), self.jdk.unwrap_or(pins::MAIN_JDK))?;
        let arguments: Vec<_> =
            self.e2e.as_deref().into_iter().chain(self.nocapture.then_some("--nocapture")).collect();
        description.run(project, "dev", &arguments)
    }
}
