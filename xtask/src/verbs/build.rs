use anyhow::Result;

use crate::compile;
use crate::flags::Build;
use crate::project::Project;

impl Build {
    pub fn run(self, project: &Project) -> Result<()> {
        let stage = project.output.join("stage/dev");
        compile::for_development(project)?.write_to(&stage)?;
        println!("{}", stage.display());
        Ok(())
    }
}
