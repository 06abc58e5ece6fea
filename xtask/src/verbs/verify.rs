use anyhow::Result;

use crate::flags::Verify;
use crate::project::Project;
use crate::shell::progress;
use crate::verify::{self, Depth};

impl Verify {
    pub fn run(self, project: &Project) -> Result<()> {
        let folder = self.folder.unwrap_or_else(|| project.dist());
        verify::release(
            project,
            &folder,
            &self.target,
            if self.no_run { Depth::Inspect } else { Depth::Run },
        )?;
        progress("Verified", folder.display());
        Ok(())
    }
}
