use anyhow::Result;

use crate::flags::Generate;
use crate::project::Project;
use crate::{files, generated};

impl Generate {
    pub fn run(self, project: &Project) -> Result<()> {
        generated::all(project)?.iter().try_for_each(|(file, text)| files::write(file, text, files::PLAIN))
    }
}
