use anyhow::{Context, Result};

use crate::bench::{BENCHMARKS, Setup};
use crate::compile::{self, Builder, Toolchain};
use crate::flags::Bench;
use crate::project::Project;
use crate::shell::progress;
use crate::stage;

impl Bench {
    pub fn run(self, project: &Project) -> Result<()> {
        let find = |name: &String| {
            BENCHMARKS.iter().find(|(known, _)| known == name).with_context(|| {
                let known: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
                format!("unknown benchmark `{name}`; use one of: {}", known.join(", "))
            })
        };
        let named = self.name.iter().map(find).collect::<Result<Vec<_>>>()?;
        let stage = match self.stage {
            Some(folder) => std::path::absolute(folder)?,
            None => {
                let platforms = project.targets.platforms(&[])?;
                let binaries = compile::for_release(&Toolchain::new(project, Builder::Zig)?, &platforms)?;
                stage::product(project, platforms[0].name, platforms[0].name, &binaries[0].shipped)?
            }
        };
        for (name, benchmark) in if named.is_empty() { BENCHMARKS.iter().collect() } else { named } {
            progress("Measuring", name);
            let work = project.output.join("bench").join(name);
            std::fs::create_dir_all(&work)?;
            benchmark(&Setup { project, stage: stage.clone(), work })?;
        }
        Ok(())
    }
}
