use anyhow::Result;

use crate::flags::Tool;
use crate::project::Project;
use crate::provision::programs;

impl Tool {
    pub fn run(self, project: &Project) -> Result<()> {
        println!("{}", programs::program(&project.cache, &self.name)?.display());
        Ok(())
    }
}
