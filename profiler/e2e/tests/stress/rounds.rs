//! Rounds of a hostile workload, each on another JVM, while several clients give commands at random.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pyrite_e2e::{Cmd, Jvm, Launch, Process, Scratch, jvms, library, platform, setting, tool};

use crate::{chaos, is_host, length, number};

const LONGEST_ROUND: Duration = Duration::from_secs(20);

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

#[derive(Default)]
struct Totals {
    samples: AtomicU64,
    cycles: AtomicU64,
    unanswered: AtomicU64,
}

#[test]
fn no_jvm_crashes_hangs_or_changes_its_results() {
    let (jvms, totals) = (jvms(), Totals::default());
    let mut random = Random(number("stress-seed"));
    let rounds = jvms.len().max(length().as_secs().div_ceil(LONGEST_ROUND.as_secs()) as usize);
    let first_collector = random.below(60) as usize;
    for (index, jvm) in jvms.iter().cycle().enumerate() {
        if index >= rounds && totals.cycles.load(Relaxed) >= number("stress-cycles") {
            break;
        }
        let collectors = collectors(jvm);
        let round = Round {
            jvm,
            collector: collectors
                [(first_collector + index % jvms.len() + index / jvms.len()) % collectors.len()],
            is_checked: index % 2 == 1,
            pace: if index < rounds { random.pick(&[Pace::Wild, Pace::Calm]) } else { Pace::Cycling },
            length: if index < rounds { length() / rounds as u32 } else { LONGEST_ROUND },
        };
        run_round(round, &mut random, &totals);
        println!("so far: {:?} samples, {:?} cycles of start and stop", totals.samples, totals.cycles);
    }
    assert!(totals.samples.into_inner() > 0 && totals.cycles.into_inner() > 0);
}

struct Round<'a> {
    jvm: &'a Jvm,
    collector: &'a str,
    is_checked: bool,
    pace: Pace,
    length: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Wild,
    /// The workload rests between its steps, which leaves time for more commands.
    Calm,
    /// Calm, and seldom with native frames or breakpoints: reading symbols takes most of a short recording.
    Cycling,
}

fn collectors(jvm: &Jvm) -> &'static [&'static str] {
    match jvm.version {
        _ if platform() != "linux-x64" => &["Serial", "G1", "Parallel"],
        ..17 => &["Serial", "G1", "Parallel", "ConcMarkSweep"],
        _ => &["Serial", "G1", "Parallel", "Z", "Shenandoah"],
    }
}

fn run_round(
    Round { jvm, collector, is_checked, pace, length }: Round,
    random: &mut Random,
    totals: &Totals,
) {
    let scratch = Scratch::new();
    let library = setting("checked-library").filter(|_| is_checked).map_or_else(library, Into::into);
    let mut flags = vec![format!("-XX:+Use{collector}GC")];
    flags.extend(
        (pace != Pace::Wild).then(|| format!("-Dpause={}", if pace == Pace::Calm { 300 } else { 1500 })),
    );
    let rivals = rivals(jvm, &scratch);
    flags.extend(rivals.into_iter().filter(|_| random.below(3) == 0));
    if random.below(2) == 0 {
        flags.push(format!(
            "-agentpath:{}=start,all,interval={},file={}",
            library.display(),
            interval(),
            scratch.file("first.jfr")
        ));
    }
    println!("JDK {}{}: {}", jvm.version, if is_checked { ", checked build" } else { "" }, flags.join(" "));
    let launch: Launch =
        chaos(jvm).flags(flags).deadline(length + Duration::from_secs(if is_host() { 120 } else { 400 }));
    let mut app = launch.spawn();
    app.wait_for_line("ready");

    let (is_exiting, end) = (AtomicBool::new(false), Instant::now() + length);
    let load = tool("jattach").args([&app.pid_arg(), "load"]).arg(&library).arg("true");
    let load = load.env("PYRITE_ATTACH_TIMEOUT", "100");
    let client = |seed| Client {
        load: load.clone(),
        scratch: &scratch,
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
            let has_cycled = cycling.cycle(if pace == Pace::Wild { &[0, 20, 400] } else { &[0, 0, 1, 5] });
            if !has_cycled || meddler.is_finished() || Instant::now() > end {
                break;
            }
        }
        cycling.start();
    });
    let output = app.wait();
    output.assert_success();
    assert_eq!(totals.unanswered.load(Relaxed), 0, "{output}");
    assert!(output.stdout.contains("unharmed") && !output.stderr.contains("panicked"), "{output}");
    assert!(jvm.version == 8 || !output.stdout.contains("WARNING in native method"), "{output}");
}

struct ExitOnDrop<'a>(&'a mut Process, &'a AtomicBool);

impl Drop for ExitOnDrop<'_> {
    fn drop(&mut self) {
        self.1.store(true, Relaxed);
        self.0.close_stdin();
    }
}

/// Flags that make a profiler's life harder.
fn rivals(jvm: &Jvm, scratch: &Scratch) -> Vec<String> {
    let twin = scratch.file("libtwin.so");
    std::fs::copy(library(), &twin).unwrap();
    let mut flags = vec![
        "-Xcheck:jni".to_owned(),
        "-XX:ReservedCodeCacheSize=8m".to_owned(),
        format!(
            "-agentpath:{twin}=start,event=ctimer,wall=5ms,lock,nativemem=64k,file={}",
            scratch.file("twin.jfr")
        ),
    ];
    if jvm.version >= 17 && is_host() {
        flags.push(format!("-XX:StartFlightRecording=settings=profile,filename={}", scratch.file("jdk.jfr")));
    }
    flags
}

/// Under emulation a sample takes about as long as the interval that we use elsewhere.
fn interval() -> &'static str {
    if platform().starts_with("linux-arm") && !is_host() { "2ms" } else { "100us" }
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

    fn start(&mut self) -> Option<bool> {
        let choices = if self.pace == Pace::Cycling { 6 } else { 7 };
        let event =
            self.random.pick(&["cpu", "cpu", "cpu", "ctimer", "itimer", "wall", "Work.spin"][..choices]);
        let mut command = format!("start,event={event},interval={}", interval());
        let extras = [
            self.random.pick(&["alloc=4k", "alloc=4k,live", "alloc=4k,tlab"]),
            "lock=0",
            self.random.pick(&["nativemem", "nativemem=16k"]),
            "nativelock=0",
            "wall=1ms",
            "threads",
            self.random.pick(&[
                "cstack=vmx",
                "cstack=fp",
                "cstack=no",
                "ttsp,nostop",
                "jstackdepth=5",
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
        // 32-bit ARM refuses breakpoints, and an emulated round has too few starts to spare any.
        if is_plain || platform() == "linux-arm" {
            command = command.replace(",tlab", "").replace(",ttsp,nostop", "");
        }
        if is_plain {
            command += ",cstack=no";
        }
        if self.random.below(2) == 0 {
            command += &format!(",file={}", self.scratch.file("recording.jfr"));
        }
        self.send(&command)
    }

    fn dump(&mut self, action: &str) -> Option<bool> {
        let format = self.random.pick(&["collapsed", "flamegraph", "tree", "flat", "pprof", "otlp"]);
        self.send(&format!("{action},{format},file={}", self.scratch.file(action)))
    }

    fn cycle(&mut self, pauses_millis: &[u64]) -> bool {
        let mut cycle = || {
            let is_new = self.start()?;
            std::thread::sleep(Duration::from_millis(self.random.pick(pauses_millis)));
            self.dump("dump")?;
            self.send("stop,quiet")?;
            let file = self.scratch.file("metrics");
            self.send(&format!("metrics,file={file}"))?;
            let metrics = std::fs::read_to_string(file).unwrap();
            let value = |name| {
                metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok()).unwrap()
            };
            let recorded = value("samples_total") - value("samples_skipped_total");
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
        match self.random.below(4) {
            0 => self.send("status"),
            _ => self.dump("dump"),
        }
        .is_some()
    }
}
