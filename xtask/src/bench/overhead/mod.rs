//! What profiling costs a JVM: Pyrite beside the released async-profiler, JDK Flight Recorder and no profiler.

mod readings;
mod rig;
pub mod throughput;

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Setup, goal, measure};
use readings::{Readings, added, in_turns, judge, show};
use rig::Profiler::{self, FlightRecorder, Peer, Pyrite};
use rig::{Rig, Running, number};

pub fn startup(setup: &Setup) -> Result<()> {
    let rig = Rig::new(setup)?;
    let [time, first_time, memory] =
        in_turns(15, [Pyrite, Peer, FlightRecorder, Profiler::None], |profiler| {
            // A second after the machine's last perf event, the kernel turns them off, and is slow to turn them on.
            if matches!(profiler, Pyrite | Peer) {
                std::thread::sleep(Duration::from_millis(1500));
            }
            let hello = || measure(&mut rig.java(profiler, "event=cpu", &["Hello"]));
            let (first, cost) = (hello()?, hello()?);
            Ok([cost.seconds * 1e3, first.seconds * 1e3, cost.peak_mebibytes])
        })?;
    judge(&format!("ms added to a hello world of {:.0} ms", time[3].median()), &added(&time), 0.33);
    judge("and when it opens the machine's first perf event", &added(&first_time), 0.33);
    judge("MiB of resident memory added to it", &added(&memory), 0.5);

    let [start] = in_turns(3, [Pyrite, Peer], |profiler| {
        let jvm = Running::start(rig.java(profiler, "", &["Costs", "wait", "0", "0", "50000"]))?;
        let started = Instant::now();
        rig.asprof(profiler, &["start", &jvm.pid])?;
        let milliseconds = started.elapsed().as_secs_f64() * 1e3;
        jvm.finish().map(|()| [milliseconds])
    })?;
    judge("ms for the first `asprof start` with 50,000 classes", &start, 0.25);
    Ok(())
}

pub fn samples(setup: &Setup) -> Result<()> {
    let rig = Rig::new(setup)?;
    let [early, later, count, depth] = in_turns(3, [Pyrite, Peer], |profiler| {
        let javac = rig.java(
            profiler,
            "event=cpu,interval=1ms,features=stats,file=javac.collapsed",
            &["Javac", &rig.sources(), "stdin"],
        );
        let jvm = Running::start(javac)?;
        let after = |seconds| -> Result<[f64; 2]> {
            std::thread::sleep(Duration::from_secs(seconds));
            let metrics = rig.asprof(profiler, &["metrics", &jvm.pid])?;
            let total = number(&metrics, "stackwalk_ns_total")?;
            Ok([total / 1e3, total / number(&metrics, "stackwalk_ns_avg")?])
        };
        let (first, last) = (after(8)?, after(12)?);
        jvm.finish()?;
        let samples = rig.samples("javac.collapsed", "")?;
        Ok([
            first[0] / first[1],
            (last[0] - first[0]) / (last[1] - first[1]),
            samples.count,
            samples.mean_depth,
        ])
    })?;
    judge("us in the handler per javac stack, in its first 8 s, when most code is new", &early, 0.5);
    judge("and in the next 12 s", &later, 0.33);
    show_delivery(&count, &depth);
    per_event(
        &rig,
        "us of CPU per cpu sample of 200 frames",
        "event=cpu,interval=250us",
        ["spin", "200", "0", "0"],
        1.0,
    )?;
    per_event(
        &rig,
        "us of CPU per allocation sample of 40 frames",
        "alloc=4k",
        ["alloc", "40", "0", "0"],
        0.7,
    )?;
    per_event(&rig, "us of CPU per lock sample of 40 frames", "lock=0", ["lock", "40", "0", "0"], 0.7)?;
    per_event(
        &rig,
        "us of CPU per malloc sample of 40 frames",
        "nativemem,nofree",
        ["malloc", "40", "0", "0"],
        0.5,
    )?;
    Ok(())
}

/// Fewer samples or frames would be no saving.
fn show_delivery(count: &[Readings], depth: &[Readings]) {
    let [count, depth] = [count, depth].map(|readings| [readings[0].median(), readings[1].median()]);
    println!(
        "  samples: {:.0} and {:.0}; frames in each: {:.1} and {:.1}",
        count[0], count[1], depth[0], depth[1]
    );
}

const COSTS: [&str; 4] = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "Costs"];

/// In microseconds.
fn per_sample(nanos: &[Readings], counts: &[Readings]) -> Vec<Readings> {
    let each = |(nanos, count): (&Readings, &Readings)| {
        Readings(nanos.0.iter().zip(&count.0).map(|(nanos, count)| nanos / count / 1e3).collect())
    };
    nanos.iter().zip(counts).map(each).collect()
}

/// `arguments` are those of `Costs`. Returns our figure.
fn per_event(rig: &Rig, what: &str, options: &str, arguments: [&str; 4], most: f64) -> Result<f64> {
    let program = [COSTS, arguments].concat();
    let [nanos, count, depth] = in_turns(3, [Pyrite, Peer, Profiler::None], |profiler| {
        let nanos = rig
            .figures(rig.java(profiler, &format!("{options},file=costs.collapsed"), &program), ["nanos"])?[0];
        let samples = rig.samples("costs.collapsed", "Costs.measured")?;
        Ok([nanos, samples.count, samples.mean_depth])
    })?;
    let costs = per_sample(&added(&nanos), &count);
    judge(what, &costs, most);
    show_delivery(&count, &depth);
    Ok(costs[0].median())
}

pub fn scaling(setup: &Setup) -> Result<()> {
    let rig = Rig::new(setup)?;
    let mut costs = Vec::new();
    for threads in ["200", "2000"] {
        let [nanos, count, depth] = in_turns(3, [Pyrite, Peer, Profiler::None], |profiler| {
            let java =
                rig.java(profiler, "event=wall,file=wall.collapsed", &["Costs", "idle", "0", threads, "0"]);
            let (nanos, samples) =
                (rig.figures(java, ["nanos"])?[0], rig.samples("wall.collapsed", "LockSupport.parkNanos")?);
            Ok([nanos / 1e6, samples.count, samples.mean_depth])
        })?;
        judge(&format!("ms of CPU for 3.3 s of wall over {threads} idle threads"), &added(&nanos), 0.5);
        show_delivery(&count, &depth);
        costs.push(added(&nanos)[0].median() / threads.parse::<f64>()?);
    }
    goal("our cost per wall sample, with ten times the threads", costs[1] / costs[0], 1.1);

    let cpu = |[threads, classes]: [&str; 2]| {
        let what =
            format!("us of CPU per cpu sample, among {threads} idle threads and {classes} more classes");
        per_event(&rig, &what, "event=cpu,interval=250us", ["spin", "40", threads, classes], 1.0)
    };
    let (few, many) = (cpu(["200", "5000"])?, cpu(["2000", "50000"])?);
    goal("our cost per cpu sample, with ten times the threads and classes", many / few, 1.1);
    Ok(())
}

/// What a second recording of the same event adds to the cost of the first.
pub fn recordings(setup: &Setup) -> Result<()> {
    let rig = Rig::new(setup)?;
    for (what, options, work) in [
        ("cpu sample of 200 frames", "event=cpu,interval=250us", ["spin", "200"]),
        ("allocation sample of 40 frames", "alloc=4k", ["alloc", "40"]),
        ("lock sample of 40 frames", "lock=0", ["lock", "40"]),
        ("malloc sample of 40 frames", "nativemem,nofree", ["malloc", "40"]),
    ] {
        let second = rig.agent(Pyrite, &format!("name=second,{options}"));
        let (mut nanos, mut counts): ([Readings; 3], [Readings; 2]) = Default::default();
        for _ in 0..5 {
            for (turn, (profiler, flags)) in
                [(Pyrite, &[][..]), (Pyrite, &[&*second]), (Profiler::None, &[])].into_iter().enumerate()
            {
                let program = [flags, &COSTS, &work, &["0", "0"]].concat();
                let java = rig.java(profiler, &format!("{options},file=costs.collapsed"), &program);
                nanos[turn].0.push(rig.figures(java, ["nanos"])?[0]);
                if let Some(counts) = counts.get_mut(turn) {
                    counts.0.push(rig.samples("costs.collapsed", "Costs.measured")?.count);
                }
            }
        }
        let [one, two] = &per_sample(&added(&nanos), &counts)[..] else {
            unreachable!("there are two counts")
        };
        println!("us of CPU per {what}\n  one recording    {one}\n  two recordings   {two}");
        goal("  two over one", two.median() / one.median(), 1.25);
    }
    Ok(())
}

/// What a JVM pays each time that someone looks at it again.
pub fn repeats(setup: &Setup) -> Result<()> {
    const RECORDINGS: u32 = 3;
    let rig = Rig::new(setup)?;
    let [millis] = in_turns(2, [Pyrite, Peer, Profiler::None], |profiler| {
        let jvm = Running::start(rig.java(profiler, "", &["Costs", "wait", "0", "0", "0"]))?;
        let record = || {
            // At 10 ms an idle JVM may give no sample at all, and then nothing is looked up.
            rig.switch(profiler, &jvm.pid, true, "event=cpu,interval=1ms,file=idle.collapsed")?;
            std::thread::sleep(Duration::from_secs(5));
            rig.switch(profiler, &jvm.pid, false, "").and_then(|()| jvm.cpu_millis())
        };
        let first = record()?;
        let last = (0..RECORDINGS).try_fold(first, |_, _| record())?;
        jvm.finish().map(|()| [(last - first) / f64::from(RECORDINGS)])
    })?;
    let millis = added(&millis);
    show("ms of CPU added by each further 5 s recording of an idle JVM", &millis);
    goal("  ours", millis[0].median(), 20.0);
    Ok(())
}

pub fn virtual_threads(setup: &Setup) -> Result<()> {
    for version in [21, 25] {
        let rig = Rig::on_jdk(setup, version)?;
        let [during, after] = in_turns(5, [Pyrite, Peer], |profiler| {
            let mut jvm = Running::start(rig.java(
                profiler,
                "",
                &["-XX:+EnableDynamicAgentLoading", "VirtualService"],
            ))?;
            let (pid, mut rate) = (jvm.pid.clone(), |seconds| requests_per_second(&mut jvm, seconds));
            // The compilers settle meanwhile.
            rate(2)?;
            let before = rate(2)?;
            rig.switch(profiler, &pid, true, "event=wall")?;
            let during = rate(3)?;
            rig.switch(profiler, &pid, false, "")?;
            let after = rate(2)?;
            jvm.finish().map(|()| [during, after].map(|rate| 100.0 - 100.0 * rate / before))
        })?;
        show(
            &format!("percent of the throughput of 10,000 virtual threads lost to wall, on JDK {version}"),
            &during,
        );
        goal("  ours", during[0].median(), 3.0);
        show("and once it has stopped", &after);
    }
    Ok(())
}

fn requests_per_second(jvm: &mut Running, seconds: u64) -> Result<f64> {
    let before = jvm.ask()?;
    std::thread::sleep(Duration::from_secs(seconds));
    let after = jvm.ask()?;
    Ok(1e9 * (after[0] - before[0]) / (after[1] - before[1]))
}

pub fn memory(setup: &Setup) -> Result<()> {
    let rig = Rig::new(setup)?;
    let database = ["-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch", "Database", "2"];
    let [memory] = in_turns(3, [Pyrite, Peer, FlightRecorder, Profiler::None], |profiler| {
        let jvm = Running::start(rig.java(profiler, "event=cpu,alloc,lock,file=database.jfr", &database))?;
        std::thread::sleep(Duration::from_secs(16));
        let resident = rig.resident(&jvm.pid)?;
        jvm.finish().map(|()| [resident])
    })?;
    judge("MiB of resident memory added to H2", &added(&memory), 0.5);
    Ok(())
}
