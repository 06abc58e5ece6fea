//! A module per benchmark. Each prints its figures beside the peer's and its goals; none fails on a figure.

mod converter;
mod overhead;
mod pyroscope;

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::project::Project;
use crate::provision::jdk::Jdk;
use crate::provision::pins;
use crate::{files, jars};

type Benchmark = fn(&Setup) -> Result<()>;

pub const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("startup", overhead::startup),
    ("samples", overhead::samples),
    ("recordings", overhead::recordings),
    ("repeats", overhead::repeats),
    ("scaling", overhead::scaling),
    ("throughput", overhead::throughput::database),
    ("service", overhead::throughput::service),
    ("virtual", overhead::virtual_threads),
    ("memory", overhead::memory),
    ("converter", converter::run),
    ("pyroscope", pyroscope::run),
];

pub struct Setup<'a> {
    pub project: &'a Project,
    /// The product: `bin/`, `lib/` and the jars.
    pub stage: PathBuf,
    /// The benchmark's own folder, which is kept between runs.
    pub work: PathBuf,
}

/// What one run of a program took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_mebibytes: f64,
}

impl Setup<'_> {
    pub fn library(&self) -> Result<PathBuf> {
        Ok(self.stage.join("lib").join(self.project.targets.host()?.library_name()))
    }

    pub fn jdk(&self, version: u32) -> Result<PathBuf> {
        Ok(Jdk::of_version(&self.project.cache, version)?.home)
    }

    /// Compiles these classes of `profiler/e2e/workloads/`, and those that they use. Returns the class folder.
    pub fn workloads(&self, names: &[&str]) -> Result<PathBuf> {
        let (root, classes) = (self.project.root.join("profiler/e2e/workloads"), self.work.join("classes"));
        files::empty_folder(&classes)?;
        let sources: Vec<_> = names.iter().map(|name| root.join(format!("{name}.java"))).collect();
        let our_jars =
            jars::present(&self.project.root).into_iter().map(|jar| self.stage.join(jar.file_name()));
        let classpath = std::env::join_paths(our_jars.filter(|jar| jar.exists()).chain([root]))?;
        let flags = ["-XDignore.symbol.file", "-cp", &classpath.to_string_lossy()];
        jars::javac(
            self.project,
            &Jdk::of_version(&self.project.cache, pins::MAIN_JDK)?,
            &flags,
            &sources,
            &classes,
        )?;
        Ok(classes)
    }
}

/// Runs a program that must succeed, without showing its standard output.
pub fn measure(command: &mut Command) -> Result<Cost> {
    let own_peak = reset_own_peak().unwrap_or(0.0);
    let started = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    let pid = child.with_context(|| format!("cannot start {command:?}"))?.id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: `rusage` is plain data, and both pointers are to locals. Nothing else waits for this child.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        ensure!(libc::wait4(pid, &mut status, 0, &mut usage) == pid, std::io::Error::last_os_error());
        usage
    };
    let (seconds, status) = (started.elapsed().as_secs_f64(), ExitStatus::from_raw(status));
    ensure!(status.success(), "{command:?} failed ({status})");
    let units_per_mebibyte = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    let peak = usage.ru_maxrss as f64 / f64::from(units_per_mebibyte);
    Ok(Cost { seconds, peak_mebibytes: if peak > own_peak + 1.0 { peak } else { f64::NAN } })
}

/// Linux starts a child's peak memory at ours, which hides a smaller one. Returns what is left of ours, in MiB.
fn reset_own_peak() -> Option<f64> {
    let _ = std::fs::write("/proc/self/clear_refs", "5");
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next())?;
    Some(kibibytes.parse::<f64>().ok()? / 1024.0)
}

/// The median cost of each command. They take turns, so that a busy spell hits them all.
pub fn compare<const N: usize>(rounds: usize, commands: [xshell::Cmd<'_>; N]) -> Result<[Cost; N]> {
    let (mut commands, mut costs) = (commands.map(Command::from), [const { Vec::new() }; N]);
    for _ in 0..rounds {
        for (command, costs) in commands.iter_mut().zip(&mut costs) {
            costs.push(measure(command)?);
        }
    }
    Ok(costs.map(|costs| Cost {
        seconds: median(costs.iter().map(|cost| cost.seconds)),
        peak_mebibytes: median(costs.iter().map(|cost| cost.peak_mebibytes)),
    }))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// Prints a figure, the most that it should be, and whether it is.
pub fn goal(what: &str, value: f64, most: f64) {
    println!("{what}: {value:.3} (goal: at most {most}) {}", if value <= most { "met" } else { "MISSED" });
}
