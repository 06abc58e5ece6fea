//! Describes a built product and its JVMs to the harness in `profiler/e2e`, and runs its tests.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use crate::files;
use crate::project::Project;
use crate::provision::conda;
use crate::shell::{cargo, progress};
use crate::targets::Target;

/// The file that `PYRITE_E2E` names: lines of `key=value`, where a key that repeats is a list.
pub struct Description(String);

impl Description {
    pub fn new(project: &Project, target: &Target, stage: &Path, jars: &Path) -> Result<Description> {
        let mut description = Description(String::new());
        description.set("platform", &target.platform);
        description.set("stage", stage.display());
        description.set("jars", jars.display());
        description.set("work", project.output.join("e2e").display());
        description.set("xtask", project.output.join("debug/examples/xtask").display());
        Ok(description)
    }

    fn set(&mut self, key: &str, value: impl Display) {
        self.0 += &format!("{key}={value}\n");
    }

    /// Adds JDKs of this machine. The oldest compiles the workloads.
    pub fn add_jdks(&mut self, project: &Project, versions: &[u32], default: u32) -> Result<()> {
        let mut versions = [versions, &[default]].concat();
        versions.sort();
        versions.dedup();
        for &version in &versions {
            let jdk = format!("{version} {}", conda::jdk(&project.cache, version)?.display());
            self.set("jvm", &jdk);
            if version == versions[0] {
                self.set("compiler", &jdk);
            }
        }
        self.set("default-jvm", default);
        Ok(())
    }

    /// Saves the description as `name`, and runs the tests with these arguments for the test harness.
    pub fn run(&self, project: &Project, name: &str, arguments: &[&str]) -> Result<()> {
        let file: PathBuf = project.output.join(format!("e2e/{name}.txt"));
        files::write(&file, &self.0, files::PLAIN)?;
        let shown = file.strip_prefix(&project.root).unwrap_or(&file).display();
        progress(
            "Testing",
            format_args!("PYRITE_E2E={shown} cargo test -p pyrite-e2e -- {}", arguments.join(" ")),
        );
        let (sh, cargo) = (project.shell()?, cargo());
        Ok(cmd!(sh, "{cargo} test --package pyrite-e2e --test jvm -- {arguments...}")
            .env("PYRITE_E2E", &file)
            .quiet()
            .run()?)
    }
}
