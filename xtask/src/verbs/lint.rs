use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::compile::{Builder, Toolchain};
use crate::flags::Lint;
use crate::project::{LIBRARY_PACKAGE, Project, TOOLS_PACKAGE};
use crate::provision::jdk::Jdk;
use crate::provision::{npm, pins, programs};
use crate::shell::{cargo, progress, run_quietly};
use crate::targets::Target;
use crate::{files, generated, jars, layers};

type Linter = fn(&Project) -> Result<()>;

impl Lint {
    /// Runs all linters even after a failure, the quick ones first.
    pub fn run(self, project: &Project) -> Result<()> {
        if !self.target.is_empty() {
            let targets = project.targets.select(&self.target)?;
            return clippy_for(project, &targets, &targets);
        }
        let linters: &[(&str, Linter)] = &[
            ("rustfmt", rustfmt),
            ("generated files", drift),
            ("the direction of imports", layers::check),
            ("workflows and scripts", scripts),
            ("the page", page),
            ("javac", java),
            ("Go", go),
            ("clippy", clippy),
            ("clippy for other targets", foreign_clippy),
        ];
        let mut failed = Vec::new();
        for (name, linter) in linters {
            progress("Linting", name);
            if let Err(error) = linter(project) {
                eprintln!("error: {error:#}");
                failed.push(*name);
            }
        }
        ensure!(failed.is_empty(), "these linters failed: {}", failed.join(", "));
        Ok(())
    }
}

/// `cargo fmt` would miss the modules that `cfg_select!` declares.
fn rustfmt(project: &Project) -> Result<()> {
    let mut sources =
        [files::walk(&project.root.join("profiler"))?, files::walk(&project.root.join("xtask"))?].concat();
    sources
        .retain(|file| files::has_extension(file, "rs") && !file.iter().any(|part| part == "node_modules"));
    Ok(project.shell()?.cmd("rustfmt").arg("--check").args(sources).quiet().run()?)
}

fn drift(project: &Project) -> Result<()> {
    for (file, text) in generated::all(project)? {
        let is_current = files::read_text(&file).is_ok_and(|found| found == text);
        ensure!(is_current, "{} is out of date: run `cargo xtask generate`", file.display());
    }
    Ok(())
}

fn scripts(project: &Project) -> Result<()> {
    let (sh, shellcheck) = (project.shell()?, programs::program(&project.cache, "shellcheck")?);
    let (actionlint, workflows) =
        (programs::program(&project.cache, "actionlint")?, sh.read_dir(".github/workflows")?);
    run_quietly(cmd!(sh, "{actionlint} -shellcheck {shellcheck} {workflows...}"))?;
    run_quietly(cmd!(sh, "{shellcheck} release/install.sh .ci/run .github/as-root"))
}

fn page(project: &Project) -> Result<()> {
    let (sh, program) = (project.shell()?, |name| programs::program(&project.cache, name));
    let (eslint, tsc) = (program("eslint")?, program("tsc")?);
    sh.change_dir(npm::page_folder());
    run_quietly(cmd!(sh, "{eslint} --max-warnings 0 .")).and(run_quietly(cmd!(sh, "{tsc}")))
}

fn java(project: &Project) -> Result<()> {
    let (workloads, output) = (project.root.join("profiler/e2e/workloads"), tempfile::tempdir()?);
    const STRICT: [&str; 2] = ["-Xlint:all", "-Werror"];
    let main_jdk = Jdk::of_version(&project.cache, pins::MAIN_JDK)?;
    for jar in jars::present(&project.root) {
        let (flags, sources) = ([&STRICT, jars::java_8(&main_jdk)].concat(), jar.sources(&project.root));
        jars::javac(project, &main_jdk, &flags, &jars::java_files(&sources)?, output.path())?;
    }
    let classpath = output.path().display().to_string();
    let (modern, java_8): (Vec<PathBuf>, _) =
        jars::java_files(&workloads)?.into_iter().partition(|file| file.starts_with(workloads.join("jdk21")));
    // Workloads call JDK-internal APIs on purpose, and this is the only way to allow that.
    let flags = [&STRICT[..], &["-XDignore.symbol.file", "-cp", &classpath]].concat();
    for (version, sources) in [(8, java_8), (21, modern)].iter().filter(|(_, sources)| !sources.is_empty()) {
        jars::javac(project, &Jdk::of_version(&project.cache, *version)?, &flags, sources, output.path())?;
    }
    Ok(())
}

fn go(project: &Project) -> Result<()> {
    let (sh, program) = (project.shell()?, |name| programs::program(&project.cache, name));
    let (go, gofmt) = (program("go")?, program("gofmt")?);
    sh.change_dir("profiler/e2e/clients/jfr-samples");
    let difference = cmd!(sh, "{gofmt} -d .").ignore_status().read()?;
    ensure!(difference.is_empty(), "gofmt would change this:\n{difference}");
    run_quietly(cmd!(sh, "{go} vet").env("CGO_ENABLED", "0").env("GOTOOLCHAIN", "local").env_remove("GOROOT"))
}

fn clippy(project: &Project) -> Result<()> {
    let (sh, cargo) = (project.shell()?, cargo());
    Ok(cmd!(sh, "{cargo} clippy --locked --workspace --all-targets -- --deny warnings").quiet().run()?)
}

fn foreign_clippy(project: &Project) -> Result<()> {
    // With the host, these reach both word sizes, CPU families and systems. The commands have no code per CPU.
    let library = project.targets.select(&["armv7", "aarch64"].map(String::from))?;
    let linux = clippy_for(project, &library, &project.targets.select(&["armv7".to_owned()])?);
    // A Mac also builds the xtask and every test.
    let mac = &project.targets.select(&["aarch64-macos".to_owned()])?[0].triple;
    let arguments = ["--workspace", "--all-targets", "--keep-going", "--", "--deny", "warnings"];
    Toolchain::new(project, Builder::Zig)?.cargo("clippy", &[mac], &arguments).and(linux)
}

fn clippy_for(project: &Project, library: &[&Target], tools: &[&Target]) -> Result<()> {
    let toolchain = Toolchain::new(project, Builder::Zig)?;
    let lint = |package, triples: Vec<&str>| {
        toolchain.cargo(
            "clippy",
            &triples,
            &["--package", package, "--keep-going", "--", "--deny", "warnings"],
        )
    };
    let library = lint(LIBRARY_PACKAGE, library.iter().map(|target| target.triple.as_str()).collect());
    lint(TOOLS_PACKAGE, tools.iter().map(|target| target.tools_triple()).collect()).and(library)
}
