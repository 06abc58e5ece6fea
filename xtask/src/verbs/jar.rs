use std::path::PathBuf;

use anyhow::Result;

use crate::flags::Jar;
use crate::project::Project;
use crate::{compile, files, jars};

impl Jar {
    pub fn run(self, project: &Project) -> Result<()> {
        println!("{}", stage(project)?.display());
        Ok(())
    }
}

pub fn stage(project: &Project) -> Result<PathBuf> {
    let (stage, mut binaries) = (project.output.join("stage/dev"), compile::for_development(project)?);
    binaries.add_folder("include/", &project.root.join("profiler/include"))?;
    binaries.write_to(&stage)?;
    for jar in jars::present(&project.root) {
        let tree = jar.assemble(project, [(project.targets.host()?.platform.as_str(), &binaries)])?;
        let (file, stamp) = (stage.join(jar.file_name()), stage.join(format!(".{}", jar.name)));
        if !files::read_text(&stamp).is_ok_and(|digest| digest == tree.digest()) {
            files::write(&file, tree.pack(".jar", 0)?, files::PLAIN)?;
            files::write(&stamp, tree.digest(), files::PLAIN)?;
        }
    }
    Ok(stage)
}
