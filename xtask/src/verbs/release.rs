use std::time::Instant;

use anyhow::Result;

use crate::compile::Toolchain;
use crate::flags::Release;
use crate::project::Project;
use crate::release::plan::Plan;
use crate::release::source::Source;
use crate::release::{self, reproducible};
use crate::shell::progress;
use crate::verify::Depth;
use crate::{files, verify};

impl Release {
    pub fn run(self, project: &Project) -> Result<()> {
        let (start, source) = (Instant::now(), Source::of(project)?);
        let targets = if self.target.is_empty() { vec!["all".to_owned()] } else { self.target };
        let version =
            if self.nightly { source.nightly_version(&project.version)? } else { project.version.clone() };
        let plan = Plan::of(project, &version, project.targets.platforms(&targets)?);
        if self.plan {
            print!("{plan}");
            return Ok(());
        }
        let (toolchain, dist) = (Toolchain::new(project, self.builder.unwrap_or_default())?, project.dist());
        let _lock = files::lock(&dist)?;
        // The folder gets its name only after every check, so what is found there is whole.
        files::replace_folder(&dist, |folder| {
            release::build(&toolchain, &plan, &source, folder)?;
            progress("Built", format_args!("all artifacts in {} s", start.elapsed().as_secs()));
            if self.check_reproducible {
                reproducible::check(&toolchain, &plan, &source, folder)?;
            }
            if self.no_verify { Ok(()) } else { verify::release(project, folder, &targets, Depth::Run) }
        })?;
        let notes = [
            (!plan.complete, ", PARTIAL"),
            (self.no_verify, ", not verified"),
            (source.modified, ", with uncommitted changes"),
        ];
        let notes: String = notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note).collect();
        progress("Released", format_args!("Pyrite {version}{notes}"));
        println!("{}", dist.display());
        Ok(())
    }
}
