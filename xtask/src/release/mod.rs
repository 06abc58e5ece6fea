//! Carries out a [`Plan`].

pub mod components;
pub mod manifest;
pub mod plan;
pub mod reproducible;
mod sbom;
pub mod source;

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::compile::{self, Binaries, Toolchain};
use crate::files::{self, EXECUTABLE, PLAIN};
use crate::pack::Tree;
use crate::project::Project;
use crate::shell::{cargo, in_parallel, progress};
use components::Components;
use manifest::Manifest;
use plan::{Artifact, Kind, Plan};
use source::Source;

pub const CHECKSUMS: &str = "SHA256SUMS";
pub const LICENCES: &str = "THIRD-PARTY-LICENSES.txt";

/// Builds the plan's artifacts in `folder`, which must be empty.
pub fn build(toolchain: &Toolchain, plan: &Plan, source: &Source, folder: &Path) -> Result<()> {
    let project = toolchain.project;
    let binaries = compile::for_release(toolchain, &plan.platforms)?;
    let components = Components::gather(toolchain, &plan.platforms)?;
    let licences = components.licence_texts();
    let common = common_files(project, &licences)?;
    let maker = Maker { project, plan, source, binaries, components, licences, common };
    let entries = in_parallel(&plan.artifacts, |artifact| {
        let bytes = maker.make(artifact)?;
        let mode = if matches!(artifact.kind, Kind::Installer) { EXECUTABLE } else { PLAIN };
        files::write(&folder.join(&artifact.name), &bytes, mode)?;
        Ok(manifest::Entry::new(plan, artifact, &bytes))
    })?;
    Manifest::new(toolchain, plan, source, entries)?.write_with_checksums(folder)
}

struct Maker<'a> {
    project: &'a Project,
    plan: &'a Plan<'a>,
    source: &'a Source,
    /// In the order of the plan's platforms.
    binaries: Vec<Binaries>,
    components: Components,
    licences: String,
    common: Tree,
}

impl Maker<'_> {
    fn make(&self, artifact: &Artifact) -> Result<Vec<u8>> {
        let Maker { project, plan, .. } = self;
        let tree = match artifact.kind {
            Kind::Archive(platform) => {
                let mut tree = self.common.clone();
                tree.0.extend(self.binaries[platform].shipped.0.clone());
                tree.inside(&plan.top_folder(platform))
            }
            Kind::Debug(platform) => self.binaries[platform].debug.clone().inside(&plan.top_folder(platform)),
            Kind::Jar(jar) => {
                let platforms =
                    plan.platforms.iter().zip(&self.binaries).map(|(it, files)| (it.name, &files.shipped));
                let mut tree = jar.assemble(project, &plan.version, platforms)?;
                tree.add(format!("META-INF/{LICENCES}"), PLAIN, self.licences.clone());
                tree
            }
            Kind::Pom(jar) => return Ok(jar.pom(&plan.version).into()),
            Kind::Sbom => return sbom::write(&self.components, &plan.version, self.source),
            Kind::Licences => return Ok(self.licences.clone().into()),
            Kind::Installer => return files::read(&project.root.join("release/install.sh")),
        };
        progress("Packing", &artifact.name);
        // Cached without the version, so that nightly builds do not pile up.
        let name = artifact.name.replace(&plan.version, "");
        tree.pack_cached(&name, self.source.time, &project.output.join("packed/release"))
    }
}

/// What every archive holds besides its binaries.
fn common_files(project: &Project, licences: &str) -> Result<Tree> {
    progress("Writing", "man pages and completions");
    let (sh, cargo, mut tree) = (project.shell()?, cargo(), Tree::default());
    let (work, output) = (sh.create_temp_dir()?, &project.output);
    let manuals = cmd!(
        sh,
        "{cargo} run --quiet --locked --package xtask-manuals --example manuals --target-dir {output}"
    );
    manuals.arg("--").arg(work.path()).quiet().run()?;
    tree.add_folder("share/", work.path())?;
    for tool in &project.tools {
        let page = format!("share/man/man1/{tool}.1");
        ensure!(tree.0.contains_key(&page), "{tool} has no man page: add it to pyrite_cli::commands()");
    }
    tree.add_folder("include/", &project.root.join("profiler/include"))?;
    tree.add_folder("docs/", &project.root.join("docs"))?;
    for name in ["README.md", "LICENSE"] {
        tree.add(name, PLAIN, files::read(&project.root.join(name))?);
    }
    tree.add(LICENCES, PLAIN, licences);
    // Editors and file managers leave hidden files behind.
    tree.0.retain(|path, _| !path.contains("/."));
    Ok(tree)
}
