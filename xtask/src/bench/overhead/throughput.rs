//! The share of an application's work that profiling takes away.
//!
//! A machine's speed wanders by far more than 1%, and no two JVMs compile alike. So two share one core, one of them
//! profiled, and then they change places: both kinds of error cancel.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pyrite_e2e::{Receiver, with_only_loopback};
use xshell::cmd;

use super::readings::Readings;
use super::rig::Profiler::{self, FlightRecorder, Floor, Peer, Pyrite};
use super::rig::{Rig, Running, Samples};
use crate::bench::{Setup, goal};
use crate::provision::{maven, pins, programs};
use crate::shell::{in_parallel, run_quietly};

/// On one core a JVM would choose another collector. In a larger young generation, a collection more or less would
/// change a round by several points.
const HEAP: [&str; 6] =
    ["-XX:+UseG1GC", "-XX:ActiveProcessorCount=2", "-Xms512m", "-Xmx512m", "-Xmn64m", "-XX:+AlwaysPreTouch"];
/// A recording names most of its code in its first seconds.
const SETTLING: Duration = Duration::from_secs(2);

/// Two JVMs on one core.
struct Pair([Running; 2]);

impl Pair {
    fn start(core: usize, java: &Command) -> Result<Self> {
        let start = || {
            let mut pinned = Command::new("taskset");
            pinned.args(["-c", &core.to_string()]).arg(java.get_program()).args(java.get_args());
            pinned.current_dir(java.get_current_dir().context("it has a folder")?);
            Running::start(pinned)
        };
        Ok(Self([start()?, start()?]))
    }

    /// The percentage of its work per CPU second that a profiled JVM loses, in each round after the first `unused`.
    fn losses(
        &mut self,
        [unused, rounds]: [usize; 2],
        span: Duration,
        switch: impl Fn(&mut Running, bool) -> Result<()>,
    ) -> Result<Readings> {
        let Self(jvms) = self;
        let mut round = || {
            let mut product = 1.0;
            for _ in 0..2 {
                switch(&mut jvms[0], true)?;
                sleep(SETTLING);
                let before = [jvms[0].ask()?, jvms[1].ask()?];
                sleep(span);
                let after = [jvms[0].ask()?, jvms[1].ask()?];
                switch(&mut jvms[0], false)?;
                let [profiled, other] =
                    [0, 1].map(|jvm| (after[jvm][0] - before[jvm][0]) / (after[jvm][1] - before[jvm][1]));
                product *= profiled / other;
                jvms.swap(0, 1);
            }
            Ok(100.0 - 100.0 * f64::sqrt(product))
        };
        let mut losses = (0..unused + rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
        Ok(Readings(losses.split_off(unused)))
    }

    fn finish(self) -> Result<()> {
        self.0.into_iter().try_for_each(Running::finish)
    }
}

/// Runs each case on a core of its own, as many at once as there are cores.
fn on_each_core<Case: Sync, T: Send>(
    cases: &[Case],
    run: impl Fn(usize, &Case) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::new();
    for batch in cases.chunks(std::thread::available_parallelism()?.get()) {
        let by_core = Vec::from_iter(batch.iter().enumerate());
        results.extend(in_parallel(&by_core, |&(core, case)| run(core, case))?);
    }
    Ok(results)
}

fn show(name: &str, lost: &Readings, remark: &str) {
    println!("  {name:<28} {:>5.2} ± {:.2}  {remark}", lost.mean(), lost.margin());
}

pub fn database(setup: &Setup) -> Result<()> {
    const ALL: &str = "event=cpu,alloc,lock";
    let cases = [
        ("Pyrite", Pyrite, ALL),
        ("async-profiler", Peer, ALL),
        ("the kernel's floor", Floor, "event=cpu"),
        ("the same with the JVM's", Floor, ALL),
        ("Flight Recorder", FlightRecorder, ""),
        ("no profiler", Profiler::None, ""),
    ];
    let rig = Rig::new(setup)?;
    let results = on_each_core(&cases, |core, &(_, profiler, options)| {
        let file = format!("core-{core}.jfr");
        let options = format!("{options},file={file}");
        let mut pair = Pair::start(core, &rig.java(profiler, "", &[&HEAP[..], &["Database", "1"]].concat()))?;
        let switch = |jvm: &mut Running, is_on| rig.switch(profiler, &jvm.pid, is_on, &options);
        let lost = pair.losses([3, 12], Duration::from_secs(4), switch)?;
        let delivered =
            matches!(profiler, Pyrite | Peer).then(|| delivery(setup, &rig, &mut pair.0[0], switch, &file));
        pair.finish()?;
        Ok((lost, delivered.transpose()?.unwrap_or_default()))
    })?;
    println!("percent of H2's transactions per CPU second lost with cpu, alloc and lock");
    cases.iter().zip(&results).for_each(|((name, ..), (lost, delivered))| show(name, lost, delivered));
    let [ours, theirs, floor] = [0, 1, 2].map(|case| results[case].0.mean());
    goal("  ours over theirs", ours / theirs, 0.5);
    goal("  ours above the kernel's floor", ours - floor, 1.0);
    Ok(())
}

/// Fewer samples or frames would be no saving.
fn delivery(
    setup: &Setup,
    rig: &Rig,
    jvm: &mut Running,
    switch: impl Fn(&mut Running, bool) -> Result<()>,
    file: &str,
) -> Result<String> {
    switch(jvm, true)?;
    let before = jvm.ask()?;
    sleep(Duration::from_secs(10));
    let after = jvm.ask()?;
    switch(jvm, false)?;
    let (sh, stage, collapsed) = (setup.project.shell()?, &setup.stage, format!("{file}.collapsed"));
    sh.change_dir(&setup.work);
    let describe = |event: &str, amount: f64, unit: &str| -> Result<String> {
        run_quietly(cmd!(sh, "{stage}/bin/jfrconv --{event} {file} {collapsed}"))?;
        let Samples { count, mean_depth } = rig.samples(&collapsed, "Database.serve")?;
        Ok(format!("{:.1} {event} samples of {mean_depth:.1} frames {unit}", count / amount))
    };
    let cpu = describe("cpu", (after[1] - before[1]) / 1e9, "a CPU second")?;
    Ok(format!("{cpu}, {}", describe("alloc", (after[0] - before[0]) / 1e3, "in 1,000 transactions")?))
}

/// The commands of `Storefront`.
const START: u8 = b'+';
const STOP: u8 = b'-';
const REST: u8 = b'z';
const TIME_REQUESTS: u8 = b't';

/// A span is one upload interval, so that each has one upload.
pub fn service(setup: &Setup) -> Result<()> {
    let (sh, cache, jdk) = (setup.project.shell()?, &setup.project.cache, setup.jdk(pins::MAIN_JDK)?);
    let jars = [setup.stage.join("pyroscope.jar"), maven::jar(cache, pins::PYROSCOPE_AGENT)?];
    let libraries = programs::program(cache, "spring-boot")?.with_file_name("*");
    let source = setup.project.root.join("profiler/e2e/clients/Storefront.java");
    let mut rigs = [Rig::new(setup)?, Rig::new(setup)?];
    for (rig, jar) in rigs.iter_mut().zip(&jars) {
        rig.add_classes(&libraries);
        let (classpath, work) = (rig.add_classes(jar), &setup.work);
        run_quietly(cmd!(sh, "{jdk}/bin/javac -proc:none -cp {classpath} -d {work}/classes {source}"))?;
    }
    let results = with_only_loopback(|| on_each_core(&rigs, serve))??;
    println!("percent of a Spring Boot service's requests per CPU second lost with itimer, alloc and lock");
    let names = ["pyroscope.jar", pins::PYROSCOPE_AGENT];
    names.iter().zip(&results).for_each(|(name, (lost, _))| show(name, lost, ""));
    goal("  ours over theirs", results[0].0.mean() / results[1].0.mean(), 0.5);
    println!("us added to its 99th percentile, at 2,000 requests a second");
    for (name, (_, [added, without])) in names.iter().zip(&results) {
        show(name, added, &format!("to {without}"));
    }
    goal("  ours less theirs", results[0].1[0].mean() - results[1].1[0].mean(), 0.0);
    Ok(())
}

/// The lost throughput; then what is added to the 99th percentile, and that percentile without the agent.
fn serve(core: usize, rig: &Rig) -> Result<(Readings, [Readings; 2])> {
    const ROUNDS: usize = 8;
    let server = Receiver::start();
    let address = format!("-Dpyroscope.server.address={}", server.url());
    let settings = [
        &address,
        "-Dpyroscope.application.name=bench",
        "-Dpyroscope.format=jfr",
        "-Dpyroscope.profiler.alloc=512k",
        "-Dpyroscope.profiler.lock=10ms",
        "-Dpyroscope.log.level=warn",
        "-Djava.io.tmpdir=.",
    ];
    let program = [&HEAP[..], &settings, &["Storefront"]].concat();
    let mut pair = Pair::start(core, &rig.java(Profiler::None, "", &program))?;
    let switch = |jvm: &mut Running, is_on| jvm.command(if is_on { START } else { STOP }).map(drop);
    let lost = pair.losses([3, ROUNDS], Duration::from_secs(10), switch)?;
    let uploads = server.requests().len();
    ensure!(uploads >= 2 * (3 + ROUNDS), "the agent made only {uploads} uploads");

    let (Pair(jvms), mut latencies) = (&mut pair, <[Readings; 2]>::default());
    jvms.iter_mut().try_for_each(|jvm| jvm.command(REST).map(drop))?;
    for _ in 0..5 {
        let without = jvms[0].command(TIME_REQUESTS)?[1];
        switch(&mut jvms[0], true)?;
        sleep(SETTLING);
        latencies[0].0.push(jvms[0].command(TIME_REQUESTS)?[1] - without);
        latencies[1].0.push(without);
        switch(&mut jvms[0], false)?;
    }
    pair.finish().map(|()| (lost, latencies))
}
