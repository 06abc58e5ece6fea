//! Two clients that give a JVM commands at random, until it has exited. One cycles the unnamed recording, and the other
//! starts, dumps and stops named ones beside it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use pyrite_e2e::{Cmd, Jvm, Process, Scratch, is_emulated, tool};

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

#[derive(Default)]
pub struct Totals {
    pub samples: AtomicU64,
    pub cycles: AtomicU64,
    /// The starts of named recordings that succeeded.
    pub overlaps: AtomicU64,
    unanswered: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Wild,
    /// The workload rests between its steps, which leaves time for more commands.
    Calm,
    /// Calm, and seldom with native frames or breakpoints: reading symbols takes most of a short recording.
    Cycling,
}

impl Pace {
    /// For the workload.
    pub fn flag(self) -> String {
        let millis = match self {
            Pace::Wild => 2,
            Pace::Calm => 300,
            Pace::Cycling => 1500,
        };
        format!("-Dpause={millis}")
    }
}

pub struct Clients<'a> {
    pub jvm: &'a Jvm,
    pub library: &'a Path,
    pub scratch: &'a Scratch,
    pub pace: Pace,
    pub totals: &'a Totals,
}

impl Clients<'_> {
    /// Gives commands to a `Chaos` that is ready, until `is_over`. It must then exit unharmed.
    pub fn harass(self, mut app: Process, random: &mut Random, mut is_over: impl FnMut() -> bool) {
        let Self { jvm, library, scratch, pace, totals } = self;
        let is_exiting = AtomicBool::new(false);
        let load = tool("jattach").args([&app.pid_arg(), "load"]).arg(library).arg("true");
        let load = load.env("PYRITE_ATTACH_TIMEOUT", "100");
        let client = |seed| Client {
            load: load.clone(),
            scratch,
            random: Random(seed),
            pace,
            is_exiting: &is_exiting,
            totals,
        };
        let [mut cycling, mut meddling] = [client(random.below(1 << 30)), client(random.below(1 << 30))];
        std::thread::scope(|scope| {
            // The other client goes on while the JVM exits, and stops when it is gone.
            let meddler = scope.spawn(move || while meddling.meddle() {});
            let _exit = ExitOnDrop(&mut app, &is_exiting);
            loop {
                let has_cycled =
                    cycling.cycle(if pace == Pace::Wild { &[0, 20, 400] } else { &[0, 0, 1, 5] });
                if !has_cycled || meddler.is_finished() || is_over() {
                    break;
                }
            }
            cycling.start("");
        });
        let output = app.wait();
        output.assert_success();
        assert_eq!(totals.unanswered.load(Relaxed), 0, "{output}");
        assert!(output.stdout.contains("unharmed") && !output.stderr.contains("panicked"), "{output}");
        assert!(jvm.version == 8 || !output.stdout.contains("WARNING in native method"), "{output}");
    }
}

struct ExitOnDrop<'a>(&'a mut Process, &'a AtomicBool);

impl Drop for ExitOnDrop<'_> {
    fn drop(&mut self) {
        self.1.store(true, Relaxed);
        self.0.close_stdin();
    }
}

/// Under emulation a sample takes about as long as the interval that we use elsewhere.
pub fn interval() -> &'static str {
    if is_emulated() { "5ms" } else { "100us" }
}

struct Client<'a> {
    load: Cmd,
    scratch: &'a Scratch,
    random: Random,
    pace: Pace,
    is_exiting: &'a AtomicBool,
    totals: &'a Totals,
}

impl Client<'_> {
    /// Whether the command was carried out; `None` once the JVM no longer answers. Refusals are to be expected.
    fn send(&self, command: &str) -> Option<bool> {
        let output = self
            .load
            .clone()
            .arg(format!("{command},loglevel=none"))
            .deadline(Duration::from_secs(200))
            .run();
        match output.status.code() {
            Some(0) => Some(true),
            Some(200) => Some(false),
            _ if self.is_exiting.load(Relaxed) => None,
            _ => {
                // The round fails once the JVM's own story is known.
                println!("{output}");
                self.totals.unanswered.fetch_add(1, Relaxed);
                None
            }
        }
    }

    /// An empty name is the unnamed recording.
    fn start(&mut self, name: &str) -> Option<bool> {
        let choices = if self.pace == Pace::Cycling { 6 } else { 7 };
        let event =
            self.random.pick(&["cpu", "cpu", "cpu", "ctimer", "itimer", "wall", "Work.spin"][..choices]);
        let mut command = format!("start,event={event},interval={}", interval());
        if !name.is_empty() {
            let event = self.random.pick(&[event, event, "page-faults"]);
            command = format!(
                "start,name={name},event={event},interval={}",
                self.random.pick(&[interval(), "3ms"])
            );
        }
        let extras = [
            self.random.pick(&[
                "alloc=4k",
                "alloc=64k",
                "alloc=4k,live",
                "alloc=4k,live,paths=50ms",
                "alloc=4k,tlab",
            ]),
            self.random.pick(&["lock=0", "lock=1ms", "lock=0,holders"]),
            self.random.pick(&["nativemem", "nativemem=16k", "nativemem=16k,leak"]),
            "nativelock=0",
            self.random.pick(&["wall=1ms", "wall=7ms,nobatch"]),
            self.random.pick(&[
                "features=vtable+comptask",
                "features=pcaddr,sched",
                "ratelimit=alloc:50;wall:50;nativemem:50",
            ]),
            "keep=1",
            "threads",
            self.random.pick(&[
                "cstack=vmx",
                "cstack=fp",
                "cstack=no",
                "ttsp,nostop",
                "jstackdepth=5",
                "jstackdepth=4000",
                "memlimit=1m",
            ]),
        ];
        extras.iter().filter(|_| self.random.below(2) == 0).for_each(|extra| command += &format!(",{extra}"));
        // Each redefinition stops the JVM, so probes would take most of a short recording's time.
        if self.random.below(if self.pace == Pace::Cycling { 32 } else { 4 }) == 0 {
            let traced =
                ["Chaos$S*.*", "Chaos.*:1ms", "java.util.concurrent.locks.*.*:50us", "java.lang.Thread.*"];
            command += &format!(",trace={}", self.random.pick(&traced));
        }
        let is_plain = self.pace == Pace::Cycling && self.random.below(16) != 0;
        if is_plain {
            command = command.replace(",tlab", "").replace(",ttsp,nostop", "") + ",cstack=no";
        }
        if self.random.below(2) == 0 {
            command += &format!(",file={}", self.scratch.file(&format!("recording{name}.jfr")));
        }
        // These outputs refuse it.
        if command.contains("keep=") || command.contains("file=") {
            command = command.replace(",leak", "");
        }
        // All must walk alike, so a named recording mostly takes the default.
        if !name.is_empty() && !is_plain {
            command = ["vmx", "fp", "no"]
                .iter()
                .fold(command, |it, mode| it.replace(&format!(",cstack={mode}"), ""));
        }
        self.send(&command)
    }

    /// `command` is the action, with any options.
    fn dump(&mut self, command: &str) -> Option<bool> {
        let format = self.random.pick(&["collapsed", "flamegraph", "tree", "flat", "pprof", "otlp"]);
        self.send(&format!("{command},{format},file={}", self.scratch.file("dump")))
    }

    /// Of the unnamed recording, or of the one that `name=` in `options` gives.
    fn recorded(&self, options: &str, file: &str) -> Option<u64> {
        let file = self.scratch.file(file);
        self.send(&format!("metrics,{options},file={file}"))?;
        let metrics = std::fs::read_to_string(file).unwrap();
        let value = |name| {
            metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok()).unwrap()
        };
        Some(value("samples_total") - value("samples_skipped_total"))
    }

    fn cycle(&mut self, pauses_millis: &[u64]) -> bool {
        let mut cycle = || {
            let is_new = self.start("")?;
            std::thread::sleep(Duration::from_millis(self.random.pick(pauses_millis)));
            self.dump("dump")?;
            // After the stop, the figures would be those of a named recording.
            let recorded = self.recorded("", "metrics")?;
            self.send("stop,quiet")?;
            Some((is_new, recorded))
        };
        let Some((is_new, recorded)) = cycle() else { return false };
        self.totals.cycles.fetch_add(is_new.into(), Relaxed);
        self.totals.samples.fetch_add(if is_new { recorded } else { 0 }, Relaxed);
        true
    }

    fn meddle(&mut self) -> bool {
        if !self.is_exiting.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(self.random.below(300)));
        }
        let name = self.random.pick(&["a", "b"]);
        match self.random.below(8) {
            0 => self.send("status"),
            1 => self.dump("dump"),
            2 => self.dump(&format!("dump,name={name},from=-1s")),
            3 | 4 => {
                self.start(name).inspect(|&is_new| _ = self.totals.overlaps.fetch_add(is_new.into(), Relaxed))
            }
            _ => self.stop_named(name),
        }
        .is_some()
    }

    fn stop_named(&self, name: &str) -> Option<bool> {
        let was_running = self.send(&format!("stop,quiet,name={name}"))?;
        if was_running {
            self.totals.samples.fetch_add(self.recorded(&format!("name={name}"), "named-metrics")?, Relaxed);
        }
        Some(was_running)
    }
}
