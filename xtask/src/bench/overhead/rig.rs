//! Runs a workload under one profiler or another, and reads what it and the profiler report.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::bench::Setup;
use crate::files;
use crate::provision::{maven, pins, programs};
use crate::shell::run_quietly;

#[derive(Clone, Copy, PartialEq)]
pub enum Profiler {
    None,
    Pyrite,
    Peer,
    FlightRecorder,
    /// Takes the signals and events that any profiler needs, and does nothing with them.
    Floor,
}

pub struct Rig<'a> {
    setup: &'a Setup<'a>,
    java: PathBuf,
    classpath: OsString,
    libraries: [PathBuf; 3],
}

/// What a profile holds under one frame.
pub struct Samples {
    pub count: f64,
    pub mean_depth: f64,
}

impl<'a> Rig<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Result<Self> {
        Self::on_jdk(setup, pins::MAIN_JDK)
    }

    pub fn on_jdk(setup: &'a Setup<'a>, version: u32) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "the benchmarks of overhead read /proc, and so need Linux");
        let (sh, cache, jdk) = (setup.project.shell()?, &setup.project.cache, setup.jdk(version)?);
        let (jar, host) = (programs::program(cache, "async-profiler")?, setup.project.targets.host()?);
        let peer = format!("{}/{}", host.platform, host.library_name());
        sh.change_dir(&setup.work);
        run_quietly(cmd!(sh, "{jdk}/bin/jar xf {jar} {peer}"))?;
        let classes = setup.workloads(&["Hello", "Costs", "Javac", "Database", "VirtualService"])?;
        for name in ["costs", "floor"] {
            let source = setup.project.root.join(format!("profiler/e2e/workloads/native/{name}.c"));
            run_quietly(cmd!(
                sh,
                "cc -O2 -shared -fPIC -I{jdk}/include -I{jdk}/include/linux {source} -o lib{name}.so"
            ))?;
        }
        Ok(Self {
            setup,
            java: jdk.join("bin/java"),
            classpath: std::env::join_paths([classes, maven::jar(cache, pins::H2)?])?,
            libraries: [setup.library()?, setup.work.join(peer), setup.work.join("libfloor.so")],
        })
    }

    fn library(&self, profiler: Profiler) -> &PathBuf {
        match profiler {
            Profiler::Peer => &self.libraries[1],
            Profiler::Floor => &self.libraries[2],
            _ => &self.libraries[0],
        }
    }

    /// The JVM's flag that starts a recording.
    pub fn agent(&self, profiler: Profiler, options: &str) -> String {
        format!("-agentpath:{}=start,{options}", self.library(profiler).display())
    }

    /// `options` start the profiler, unless they are empty. `program` has any flags, the class and its arguments.
    pub fn java(&self, profiler: Profiler, options: &str, program: &[&str]) -> Command {
        let mut java = Command::new(&self.java);
        java.current_dir(&self.setup.work).arg("-cp").arg(&self.classpath).stderr(Stdio::inherit());
        java.arg("-Djava.library.path=.");
        match profiler {
            Profiler::Pyrite | Profiler::Peer if !options.is_empty() => {
                java.arg(self.agent(profiler, options))
            }
            Profiler::FlightRecorder if !options.is_empty() => {
                java.arg("-XX:StartFlightRecording=settings=profile,filename=jdk.jfr")
            }
            _ => &mut java,
        };
        java.args(program);
        java
    }

    /// Adds to the class path of later JVMs, and returns the whole of it.
    pub fn add_classes(&mut self, path: &Path) -> &OsStr {
        self.classpath.push(":");
        self.classpath.push(path);
        &self.classpath
    }

    /// Runs a workload to its end, and returns the number that it printed after each name.
    pub fn figures<const N: usize>(&self, mut java: Command, names: [&str; N]) -> Result<[f64; N]> {
        let output = java.output()?;
        ensure!(output.status.success(), "{java:?} failed ({})", output.status);
        let mut figures = [0.0; N];
        for (figure, name) in figures.iter_mut().zip(names) {
            *figure = number(&String::from_utf8_lossy(&output.stdout), name)?;
        }
        Ok(figures)
    }

    /// Starts or stops a recording in a running JVM. `options` are not for Flight Recorder.
    pub fn switch(&self, profiler: Profiler, pid: &str, is_on: bool, options: &str) -> Result<()> {
        let (sh, jattach) = (self.setup.project.shell()?, self.setup.stage.join("bin/jattach"));
        let command = match (profiler, is_on) {
            (Profiler::None, _) => return Ok(()),
            (Profiler::FlightRecorder, true) => "JFR.start name=bench settings=profile".to_owned(),
            (Profiler::FlightRecorder, false) => "JFR.stop name=bench".to_owned(),
            (_, true) => format!("start,{options}"),
            (_, false) => "stop".to_owned(),
        };
        let library = self.library(profiler);
        run_quietly(match profiler {
            Profiler::FlightRecorder => cmd!(sh, "{jattach} {pid} jcmd {command}"),
            _ => cmd!(sh, "{jattach} {pid} load {library} true {command}"),
        })
    }

    /// Resident memory in MiB, once the C library has given back what is free: the compilers leave up to 20 MiB.
    pub fn resident(&self, pid: &str) -> Result<f64> {
        let (sh, jattach) = (self.setup.project.shell()?, self.setup.stage.join("bin/jattach"));
        run_quietly(cmd!(sh, "{jattach} {pid} jcmd System.trim_native_heap"))?;
        Ok(number(&files::read_text(format!("/proc/{pid}/status").as_ref())?, "VmRSS:")? / 1024.0)
    }

    /// One client serves both libraries, so that only they differ.
    pub fn asprof(&self, profiler: Profiler, arguments: &[&str]) -> Result<String> {
        let (sh, stage, library) = (self.setup.project.shell()?, &self.setup.stage, self.library(profiler));
        Ok(cmd!(sh, "{stage}/bin/asprof --libpath {library} {arguments...}")
            .quiet()
            .ignore_stderr()
            .read()?)
    }

    pub fn samples(&self, file: &str, frame: &str) -> Result<Samples> {
        let (mut count, mut frames) = (0.0, 0.0);
        for line in files::read_text(&self.setup.work.join(file))?.lines().filter(|line| line.contains(frame))
        {
            let (stack, samples) = line.rsplit_once(' ').context("not a collapsed stack")?;
            let samples: f64 = samples.parse()?;
            count += samples;
            frames += samples * stack.split(';').count() as f64;
        }
        ensure!(count > 0.0, "{file} has no sample under {frame}");
        Ok(Samples { count, mean_depth: frames / count })
    }

    pub fn sources(&self) -> String {
        self.setup.project.root.join("agent-jar/pyroscope").display().to_string()
    }
}

/// A workload that has said that it is ready, and runs until its input ends.
pub struct Running {
    pub pid: String,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub fn start(mut java: Command) -> Result<Self> {
        let mut child = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().context("it has a pipe")?).lines();
        ensure!(lines.any(|line| line.is_ok_and(|line| line == "ready")), "{java:?} ended early");
        Ok(Self { pid: child.id().to_string(), child, lines })
    }

    /// The two numbers with which it answers a byte of input.
    pub fn ask(&mut self) -> Result<[f64; 2]> {
        self.command(b'\n')
    }

    pub fn command(&mut self, byte: u8) -> Result<[f64; 2]> {
        self.child.stdin.as_mut().context("it has a pipe")?.write_all(&[byte])?;
        let pair =
            |line: String| line.split_once(' ').and_then(|(a, b)| Some([a.parse().ok()?, b.parse().ok()?]));
        self.lines.find_map(|line| pair(line.ok()?)).context("the workload ended early")
    }

    /// With that of its threads that have ended.
    pub fn cpu_millis(&self) -> Result<f64> {
        // Linux numbers a process's exact CPU clock after its id.
        let clock = (!self.child.id() << 3 | 2) as libc::clockid_t;
        let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a local.
        ensure!(unsafe { libc::clock_gettime(clock, &mut used) } == 0, std::io::Error::last_os_error());
        Ok(used.tv_sec as f64 * 1e3 + used.tv_nsec as f64 / 1e6)
    }

    pub fn finish(mut self) -> Result<()> {
        drop(self.child.stdin.take());
        self.lines.for_each(drop);
        let status = self.child.wait()?;
        ensure!(status.success(), "the workload failed ({status})");
        Ok(())
    }
}

pub fn number(text: &str, name: &str) -> Result<f64> {
    let found =
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    found.with_context(|| format!("no `{name}` in: {text}"))
}
