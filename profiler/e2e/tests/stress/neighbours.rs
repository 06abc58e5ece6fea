//! Rounds beside other people's agents, started before ours and after it.
//!
//! They run in a network namespace that has only loopback, and send all that they have to a receiver of ours.

use std::fs;
use std::path::Path;

use pyrite_e2e::{
    Collapsed, Launch, Receiver, Scratch, default_jvm, external_tool, library, platform, tool, wait_until,
    with_only_loopback,
};

use crate::short_round::ShortRound;

struct Neighbour {
    /// As `cargo xtask tool` knows its jar.
    name: &'static str,
    /// Part of the path of its native library.
    library: Option<&'static str>,
    add_to: fn(Launch, &Path, &Receiver, &Scratch) -> Launch,
    /// Whether it has delivered something that it saw of the workload.
    has_worked: fn(&Receiver, &Scratch) -> bool,
}

#[test]
fn async_profiler() {
    run_in_both_orders(&Neighbour {
        name: "async-profiler",
        library: Some("/libasyncProfiler.so"),
        add_to: |launch, jar, _, scratch| {
            // As a Java agent it would find our library loaded, and use that.
            let library = format!("{}/libasyncProfiler.so", platform());
            default_jvm().tool("jar").arg("xf").arg(jar).arg(&library).current_dir(scratch.path()).succeed();
            // Each turn of the loop stops and starts its engines, which patches the JVM again.
            let options = "start,event=cpu,wall=20ms,alloc,lock,nativemem=1m,nativelock,loop=1s";
            launch.flag(format!(
                "-agentpath:{}={options},file={}",
                scratch.file(&library),
                scratch.file("peer-%n.jfr")
            ))
        },
        has_worked: |_, scratch| {
            // A file is whole once the next exists.
            let file = |index: u32| scratch.file(&format!("peer-{index}.jfr"));
            let whole = (0..).take_while(|&index| Path::new(&file(index + 1)).exists()).last();
            whole.is_some_and(|index| {
                let stacks = scratch.file("peer.collapsed");
                tool("jfrconv").args(["--wall", &file(index), &stacks]).succeed();
                Collapsed::read(&stacks).count("Chaos.repeat") > 0
            })
        },
    });
}

#[test]
fn pyroscope_agent() {
    run_in_both_orders(&Neighbour {
        name: "pyroscope-agent",
        library: Some("/libasyncProfiler-linux"),
        add_to: |launch, jar, receiver, _| {
            let settings = [
                &format!("server.address={}", receiver.url()),
                "application.name=neighbour",
                "upload.interval=2s",
                "profiler.alloc=512k",
                "profiler.lock=1ms",
                "export.compression.level.jfr=NO_COMPRESSION",
            ];
            with_agent(launch, jar, "pyroscope", &settings)
        },
        has_worked: |receiver, _| has_received(receiver, "/ingest", &["Chaos", "repeat"]),
    });
}

#[test]
fn opentelemetry_agent() {
    run_in_both_orders(&Neighbour {
        name: "opentelemetry-agent",
        library: None,
        add_to: |launch, jar, receiver, _| {
            let settings = [
                &format!("exporter.otlp.endpoint={}", receiver.url()),
                "exporter.otlp.protocol=http/protobuf",
                "bsp.schedule.delay=500",
                "metric.export.interval=1000",
                // Our probes rewrite the same class.
                "instrumentation.methods.include=Chaos[exhaust,deoptimise]",
            ];
            with_agent(launch, jar, "otel", &settings)
        },
        has_worked: |receiver, _| has_received(receiver, "/v1/traces", &["Chaos.exhaust"]),
    });
}

#[test]
fn datadog_agent() {
    run_in_both_orders(&Neighbour {
        name: "datadog-agent",
        library: Some("/libjavaProfiler"),
        add_to: |launch, jar, receiver, _| {
            let settings = [
                &format!("trace.agent.url={}", receiver.url()),
                "dogstatsd.host=127.0.0.1",
                &format!("dogstatsd.port={}", receiver.port()),
                "instrumentation.telemetry.enabled=false",
                "remote_configuration.enabled=false",
                "crashtracking.enabled=false",
                "jmxfetch.enabled=false",
                "trace.health.metrics.enabled=false",
                "profiling.enabled=true",
                "profiling.agentless=false",
                "profiling.ddprof.enabled=true",
                "profiling.start-force-first=true",
                "profiling.upload.period=2",
                "profiling.debug.upload.compression=off",
            ];
            with_agent(launch, jar, "dd", &settings)
        },
        // Only its native profiler writes that type of event.
        has_worked: |receiver, _| {
            has_received(receiver, "/profiling/v1/input", &["datadog.ExecutionSample", "Chaos"])
        },
    });
}

fn with_agent(launch: Launch, jar: &Path, prefix: &str, settings: &[&str]) -> Launch {
    let properties = settings.iter().map(|setting| format!("-D{prefix}.{setting}"));
    launch.flags(properties).flag(format!("-javaagent:{}", jar.display()))
}

fn has_received(receiver: &Receiver, path: &str, texts: &[&str]) -> bool {
    let bodies = receiver.requests().into_iter().filter(|request| request.path() == path);
    bodies.map(|request| request.text()).any(|body| texts.iter().all(|text| body.contains(text)))
}

fn run_in_both_orders(neighbour: &Neighbour) {
    let jar = external_tool(neighbour.name);
    let run = |is_ours_first| {
        let mut round = ShortRound::new(&format!(
            "{} {} ours",
            neighbour.name,
            if is_ours_first { "after" } else { "before" }
        ));
        let (receiver, files, first) = (Receiver::start(), Scratch::new(), round.scratch.file("first.jfr"));
        let add_theirs = |launch| (neighbour.add_to)(launch, &jar, &receiver, &files);
        let add_ours = |launch: Launch| {
            launch.agent(format!("start,event=cpu,wall=50ms,lock,nativemem=1m,nativelock,file={first}"))
        };
        let launch = round.launch().flag("-XX:TieredStopAtLevel=1");
        let mut app =
            if is_ours_first { add_theirs(add_ours(launch)) } else { add_ours(add_theirs(launch)) }.spawn();
        app.wait_for_line("ready");
        if let Some(name) = neighbour.library {
            let (maps, ours) = (format!("/proc/{}/maps", app.pid()), fs::canonicalize(library()).unwrap());
            let is_theirs = |line: &str| line.contains(name) && !line.ends_with(ours.to_str().unwrap());
            wait_until("its own library is loaded", || {
                fs::read_to_string(&maps).unwrap().lines().any(is_theirs).then_some(())
            });
        }
        let mut has_worked = false;
        round.run(app, || {
            has_worked = has_worked || (neighbour.has_worked)(&receiver, &files);
            has_worked
        });
    };
    with_only_loopback(|| [false, true].map(run)).unwrap();
}
