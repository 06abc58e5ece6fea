//! Artifacts from Maven Central, through Maven.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use xshell::{Shell, cmd};

use super::{Cache, pins, programs};
use crate::shell::run_quietly;

/// The jar of `GROUP:ARTIFACT:VERSION`. Its folder holds all that it needs at run time, and nothing else.
pub fn jar(cache: &Cache, coordinates: &str) -> Result<PathBuf> {
    let [group, artifact, version] = coordinates.split(':').collect::<Vec<_>>()[..] else {
        bail!("`{coordinates}` is not GROUP:ARTIFACT:VERSION")
    };
    let name = format!("{artifact}-{version}.jar");
    let folder = cache.entry(&entry_name(coordinates), |folder| {
        let (sh, mvn, work) = (Shell::new()?, programs::program(cache, "mvn")?, tempfile::tempdir()?);
        sh.change_dir(work.path());
        sh.write_file(
            "pom.xml",
            format!(
                "<project><modelVersion>4.0.0</modelVersion>\
                 <groupId>pyrite</groupId><artifactId>fetch</artifactId><version>0</version>\
                 <dependencies><dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
                 <version>{version}</version></dependency></dependencies></project>"
            ),
        )?;
        // Maven does not guard its own repository against a second process.
        let repository = cache.root.join("maven-repository");
        let _lock = crate::files::lock(&repository)?;
        sh.set_var("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
        let plugin = pins::MAVEN_DEPENDENCY_PLUGIN;
        run_quietly(cmd!(
            sh,
            "{mvn} --batch-mode --strict-checksums -Dmaven.repo.local={repository} {plugin}:copy-dependencies -DincludeScope=runtime -DoutputDirectory={folder}"
        ))?;
        ensure!(folder.join(&name).exists(), "Maven fetched no {name}");
        Ok(())
    })?;
    Ok(folder.join(name))
}

pub fn entry_name(coordinates: &str) -> String {
    coordinates.replace(':', "-")
}
