//! Packages from conda-forge, through micromamba.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::{Cache, pins};
use crate::shell::{run_quietly, which};

pub const GET_MICROMAMBA: &str =
    "micromamba is not on PATH: install it (`brew install micromamba`, or see mamba.readthedocs.io)";

#[derive(PartialEq)]
pub enum Dependencies {
    With,
    Without,
}

pub fn package(cache: &Cache, name: &str, version: &str, dependencies: Dependencies) -> Result<PathBuf> {
    cache.entry(&format!("{name}-{version}"), |folder| {
        let micromamba = which("micromamba").context(GET_MICROMAMBA)?;
        // micromamba wants to make the folder itself.
        std::fs::remove_dir(folder)?;
        let no_deps = (dependencies == Dependencies::Without).then_some("--no-deps");
        let sh = Shell::new()?;
        run_quietly(cmd!(
            sh,
            "{micromamba} create --yes --prefix {folder} --override-channels --channel conda-forge {no_deps...} {name}=={version}"
        ))
    })
}

/// The variable with which a user provides a JDK instead.
pub fn jdk_variable(version: u32) -> String {
    format!("PYRITE_JDK_{version}")
}

pub fn jdk_pin(version: u32) -> Result<&'static str> {
    let pin = pins::JDKS.iter().find(|(feature, _)| *feature == version).map(|(_, pin)| *pin);
    pin.with_context(|| format!("JDK {version} is not pinned; set {} to its home", jdk_variable(version)))
}

/// The home of a JDK for this machine.
pub fn jdk(cache: &Cache, version: u32) -> Result<PathBuf> {
    let variable = jdk_variable(version);
    if let Some(home) = std::env::var_os(&variable).map(PathBuf::from) {
        ensure!(
            home.join("bin/javac").exists(),
            "{variable} is not a JDK: {} has no bin/javac",
            home.display()
        );
        return Ok(std::path::absolute(home)?);
    }
    let prefix = package(cache, "openjdk", jdk_pin(version)?, Dependencies::With)
        .with_context(|| format!("no JDK {version} (set {variable} to use one of your own)"))?;
    Ok(Some(prefix.join("lib/jvm")).filter(|home| home.exists()).unwrap_or(prefix))
}
