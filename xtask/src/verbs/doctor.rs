use anyhow::{Result, ensure};

use crate::flags::Doctor;
use crate::needs::{self, Need};
use crate::project::Project;
use crate::provision::jdk::{self, Jdk};
use crate::provision::programs::{PROGRAMS, Source};
use crate::provision::runtime::Runtime;
use crate::provision::rust::{Rust, StdSource};
use crate::provision::zig::Zig;
use crate::provision::{conda, cross, debian, maven, npm, pins};
use crate::shell::{may_install_packages, which};

enum State {
    Ready,
    /// The first recipe that needs it installs it in this way.
    Later(&'static str),
    /// Only the user can install it, in this way. This machine's own build and tests do without it.
    Optional(String),
}

impl Doctor {
    /// Looks, and installs nothing.
    pub fn run(self, project: &Project) -> Result<()> {
        let rust = Rust::find(&project.root)?;
        println!("{}\ncache: {}\n", rust.banner, project.cache.root.display());
        let findings = [building(project, &rust)?, testing(project)?].into_iter().flatten();
        let (met, missing): (Vec<_>, Vec<_>) =
            [Need::CCompiler, Need::Jdk].into_iter().partition(|need| need.is_met(project, &rust));
        for (what, state) in met.iter().map(|need| (need.name(), State::Ready)).chain(findings) {
            match state {
                State::Ready => println!("ready     {what}"),
                State::Later(how) => println!("later     {what}: {how}"),
                State::Optional(cure) => println!("optional  {what}: {cure}"),
            }
        }
        ensure!(missing.is_empty(), "{}", needs::report(&missing));
        Ok(())
    }
}

fn state(ready: bool, installable: bool, how: &'static str, cure: impl Into<String>) -> State {
    match (ready, installable) {
        (true, _) => State::Ready,
        (_, true) => State::Later(how),
        _ => State::Optional(cure.into()),
    }
}

fn from_conda(ready: bool, alternative: &str) -> State {
    state(
        ready,
        which("micromamba").is_some(),
        "from conda-forge",
        format!("{}{alternative}", conda::GET_MICROMAMBA),
    )
}

fn from_debian(ready: bool) -> State {
    state(
        ready,
        which("apt-get").is_some(),
        "from Debian",
        "this needs a Debian or Ubuntu machine or container",
    )
}

fn building(project: &Project, rust: &Rust) -> Result<Vec<(String, State)>> {
    let (cache, mut findings) = (&project.cache, Vec::new());
    let components = [Need::Component("rustfmt", "fmt"), Need::Component("clippy", "clippy")];
    for need in [Need::LlvmTools, Need::CxxCompiler].into_iter().chain(components) {
        findings.push((
            need.name(),
            state(need.is_met(project, rust), false, "", "a verb that needs it says how"),
        ));
    }
    let zig = state(
        Zig::is_installed(cache),
        Zig::is_obtainable(cache),
        "from PyPI",
        "install it, or Python's pip",
    );
    findings.push((format!("Zig {}", pins::ZIG), zig));
    let mut triples: Vec<_> =
        project.targets.all().iter().flat_map(|it| [it.triple.as_str(), it.tools_triple()]).collect();
    triples.dedup();
    for triple in triples {
        let state = match rust.std_source(cache, triple) {
            StdSource::Installed | StdSource::Cached => State::Ready,
            StdSource::InstalledSources => State::Later("built from your rust-src"),
            StdSource::CondaSources => State::Later("built from conda-forge's rust-src"),
            StdSource::Rustup => State::Later("by `rustup target add`"),
            StdSource::Nowhere => {
                State::Optional(format!("install rustup, and run `rustup target add {triple}`"))
            }
        };
        findings.push((format!("std for {triple}"), state));
    }
    let engine = cross::engine().map_or_else(|error| State::Optional(error.to_string()), |_| State::Ready);
    findings.push(("container engine".to_owned(), engine));
    Ok(findings)
}

fn testing(project: &Project) -> Result<Vec<(String, State)>> {
    let (cache, host) = (&project.cache, project.targets.host()?);
    let mut findings = Vec::new();
    for &version in host.jdks() {
        let (variable, ready) = (jdk::variable(version), Jdk::installed(cache, version)?.is_some());
        findings.push((format!("JDK {version}"), from_conda(ready, &format!(", or set {variable}"))));
    }
    for runtime in project.targets.all().into_iter().filter_map(|target| Runtime::of(project, target)) {
        let arch = &runtime.linux.debian_arch;
        let foreign = if host.linux().is_some_and(|linux| linux.debian_arch == *arch) {
            (pins::NEWER_DEBIAN_SUITE, "qemu".to_owned())
        } else {
            (pins::DEBIAN_SUITE, runtime.jre_name())
        };
        for (suite, name) in [foreign, (pins::DEBIAN_SUITE, "musl".to_owned())] {
            findings.push((
                format!("{name} for {arch}"),
                from_debian(cache.has(&debian::tree_name(suite, &name, arch))),
            ));
        }
    }
    for (name, source) in PROGRAMS {
        let state = match source {
            Source::Zig => continue,
            Source::Conda(version) => from_conda(cache.has(&format!("{name}-{version}")), ""),
            Source::Maven(name) => state(cache.has(&maven::entry_name(name)), true, "by Maven", ""),
            Source::Pprof => from_conda(cache.has(&format!("go-{}", pins::GO_WITH_PPROF)), ""),
            Source::Go => from_conda(cache.has(&format!("go-{}", pins::GO)), ""),
            Source::Npm => state(npm::is_installed(), true, "by npm", ""),
            Source::Unpacked(package) | Source::Library(package) => from_debian(cache.has(package)),
            Source::System(packages) => {
                let cure = format!("run `sudo apt-get install {}`", packages.join(" "));
                state(which(name).is_some(), may_install_packages(), "by apt-get", cure)
            }
        };
        findings.push((name.to_string(), state));
    }
    Ok(findings)
}
