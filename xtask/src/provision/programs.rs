//! Other people's programs that tests and linters ask for by name. To add one, add a row.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::conda::{self, Dependencies};
use super::zig::Zig;
use super::{Cache, debian, maven, npm, pins};
use crate::shell::which;

pub enum Source {
    /// A pinned conda-forge package of the program's name.
    Conda(&'static str),
    /// A Debian package that is unpacked in the cache. PATH is not searched: it may hold our own namesake.
    Unpacked(&'static str),
    /// The shared library of this name, in a Debian package that is unpacked in the cache.
    Library(&'static str),
    /// PATH, or else these Debian packages, which only root can install.
    System(&'static [&'static str]),
    /// A jar from Maven Central, with its dependencies beside it.
    Maven(&'static str),
    /// A command of the page's npm packages.
    Npm,
    /// The build of pprof that comes with Go.
    Pprof,
    /// A command of Go, without its C compiler.
    Go,
    Zig,
}

pub const PROGRAMS: &[(&str, Source)] = &[
    ("actionlint", Source::Conda(pins::ACTIONLINT)),
    ("shellcheck", Source::Conda(pins::SHELLCHECK)),
    ("pprof", Source::Pprof),
    ("go", Source::Go),
    ("gofmt", Source::Go),
    ("zig", Source::Zig),
    ("jattach", Source::Unpacked("jattach")),
    ("libjemalloc.so.2", Source::Library("libjemalloc2")),
    ("libtcmalloc_minimal.so.4", Source::Library("libtcmalloc-minimal4")),
    ("async-profiler", Source::Maven(pins::ASYNC_PROFILER)),
    ("jfr-converter", Source::Maven(pins::JFR_CONVERTER)),
    ("graal", Source::Maven(pins::GRAAL)),
    ("jmc", Source::Maven(pins::JMC)),
    ("jmh", Source::Maven(pins::JMH)),
    ("otlp", Source::Maven(pins::OTLP)),
    ("jarjar", Source::Maven(pins::JARJAR)),
    ("spring-boot", Source::Maven(pins::SPRING_BOOT)),
    ("spring-boot-loader", Source::Maven(pins::SPRING_BOOT_LOADER)),
    ("datadog-agent", Source::Maven(pins::DATADOG_AGENT)),
    ("opentelemetry-agent", Source::Maven(pins::OPENTELEMETRY_AGENT)),
    ("pyroscope-agent", Source::Maven(pins::PYROSCOPE_AGENT)),
    ("pyroscope-otel", Source::Maven(pins::PYROSCOPE_OTEL)),
    ("eslint", Source::Npm),
    ("playwright-core", Source::Npm),
    ("tsc", Source::Npm),
    ("chromium", Source::System(&["chromium"])),
    ("curl", Source::System(&["curl"])),
    ("firefox-esr", Source::System(&["firefox-esr"])),
    ("git", Source::System(&["git"])),
    ("mvn", Source::System(&["maven"])),
    ("node", Source::System(&["nodejs"])),
    ("npm", Source::System(&["npm"])),
    ("openssl", Source::System(&["openssl"])),
    ("perf", Source::System(&["linux-perf"])),
    ("setpriv", Source::System(&["util-linux"])),
    ("unshare", Source::System(&["util-linux"])),
];

pub fn program(cache: &Cache, name: &str) -> Result<PathBuf> {
    let (_, source) = PROGRAMS.iter().find(|(known, _)| *known == name).with_context(|| {
        let known: Vec<_> = PROGRAMS.iter().map(|(name, _)| *name).collect();
        format!("unknown program `{name}`; use one of: {}", known.join(", "))
    })?;
    match source {
        Source::Conda(version) => {
            Ok(conda::package(cache, name, version, Dependencies::With)?.join("bin").join(name))
        }
        Source::Maven(coordinates) => maven::jar(cache, coordinates),
        Source::Npm => npm::program(cache, name),
        Source::Pprof => {
            let tools =
                conda::package(cache, "go", pins::GO_WITH_PPROF, Dependencies::Without)?.join("go/pkg/tool");
            let found = crate::files::walk(&tools)?.into_iter().find(|file| file.ends_with(name));
            found.with_context(|| format!("{} has no {name}", tools.display()))
        }
        Source::Go => {
            Ok(conda::package(cache, "go", pins::GO, Dependencies::Without)?.join("bin").join(name))
        }
        Source::Zig => Ok(Zig::provide(cache)?.program),
        Source::Unpacked(package) => Ok(debian::unpacked(cache, package)?.join("usr/bin").join(name)),
        Source::Library(package) => {
            let files = crate::files::walk(&debian::unpacked(cache, package)?)?;
            let is_it =
                |file: &PathBuf| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name));
            files.into_iter().find(is_it).with_context(|| format!("{package} has no {name}"))
        }
        Source::System(packages) => {
            if which(name).is_none() {
                debian::install(cache, packages).with_context(|| format!("{name} is not on PATH"))?;
            }
            which(name).with_context(|| format!("{name} is not on PATH even after installing it"))
        }
    }
}
