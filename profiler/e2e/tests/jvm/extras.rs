//! Options that add frames or events, or leave some out.

use std::collections::BTreeSet;

use pyrite_e2e::{Collapsed, Jvm, Launch, Scratch, default_jvm, each_jvm, jvm_since};

use crate::readers::convert;

pub fn dispatch(jvm: &Jvm) -> Launch {
    jvm.workload("Dispatch").flag("-Xmx64m")
}

/// The frames that follow a dispatch stub in `Dispatch.count`.
pub fn receivers(profile: &Collapsed) -> BTreeSet<String> {
    let triples = profile.stacks.iter().flat_map(|(stack, _)| stack.windows(3));
    let is_wanted = |frames: &&[String]| {
        frames[0].starts_with("Dispatch.count")
            && frames[1].ends_with("table stub")
            && frames[2].ends_with("_[i]")
    };
    triples.filter(is_wanted).map(|frames| frames[2].clone()).collect()
}

/// A compilation of these workloads is too short for any one method to be sure of a sample.
pub fn assert_has_compile_tasks(profile: &Collapsed) {
    let is_task =
        |pair: &[String]| pair[0].ends_with("Compiler::compile_method") && pair[1].ends_with("_[j]");
    let named = profile.count_where(|stack| stack.windows(2).any(is_task));
    assert!(named > profile.count("Compiler::compile_method") * 9 / 10, "{profile}");
}

/// For what is recorded by the clock, since the workload's own limit is in CPU time.
pub fn run_for(launch: Launch, millis: u64) {
    let mut app = launch.arg("stdin").spawn();
    app.wait_for_line("ready");
    std::thread::sleep(std::time::Duration::from_millis(millis));
    app.finish().assert_success();
}

fn record(launch: Launch, options: &str) -> Collapsed {
    let scratch = Scratch::new();
    let file = scratch.file("out.collapsed");
    launch.agent(format!("start,{options},file={file}")).arg("1500").succeed();
    Collapsed::read(file)
}

fn assert_has_receivers(profile: &Collapsed) {
    let names = ["Pentagon", "Square", "Triangle"].map(|class| format!("Dispatch${class}_[i]"));
    assert_eq!(receivers(profile), names.into(), "{profile}");
    assert_eq!(profile.leaf_count("table stub"), 0, "{profile}");
}

#[test]
fn stubs_get_their_receivers_and_compilers_their_methods() {
    each_jvm(|jvm| {
        let profile = record(dispatch(jvm), "event=cpu,interval=500us,ann,features=vtable+comptask");
        assert_has_receivers(&profile);
        assert_has_compile_tasks(&profile);
    });
}

#[test]
fn receivers_are_found_through_each_kind_of_header() {
    for flag in ["-XX:+UseCompactObjectHeaders", "-XX:-UseCompressedClassPointers"] {
        let launch = dispatch(&jvm_since(25)).flag(flag);
        assert_has_receivers(&record(launch, "event=cpu,interval=500us,ann,features=vtable"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn another_recording_gets_none_of_the_frames_and_a_cut_stack_keeps_its_roots() {
    use crate::profiling::asprof;

    let mut app = dispatch(&default_jvm()).arg("stdin").spawn();
    app.wait_for_line("ready");
    asprof(&app, &["start", "--name", "plain", "-i", "1ms"]);
    let options = [
        "-d",
        "1",
        "-i",
        "1ms",
        "-F",
        "vtable,pcaddr",
        "--sched",
        "--record-cpu",
        "-j",
        "2",
        "-o",
        "collapsed",
    ];
    let marked = Collapsed::parse(&asprof(&app, &options).stdout).without_lost();
    let is_marked = |stack: &[String]| {
        stack[0].starts_with("[CPU-")
            && stack[1] == "[SCHED_OTHER]"
            && stack[stack.len() - 1].starts_with("0x")
    };
    assert_eq!(marked.count_where(is_marked), marked.total(), "{marked}");
    assert!(marked.count("[truncated]") > 0, "{marked}");
    let plain = Collapsed::parse(&asprof(&app, &["stop", "--name", "plain", "-o", "collapsed"]).stdout);
    assert!(plain.count("table stub") > 0, "{plain}");
    assert_eq!(["[CPU-", "[SCHED", "Dispatch$Square_"].map(|text| plain.count(text)), [0; 3], "{plain}");
    assert_eq!(plain.count_where(|stack| stack[stack.len() - 1].starts_with("0x")), 0, "{plain}");
}

#[test]
fn a_rate_limit_keeps_the_totals() {
    let scratch = Scratch::new();
    let [all, limited] = ["all.jfr", "limited.jfr"].map(|name| scratch.file(name));
    let launch = dispatch(&default_jvm()).agent(format!("start,alloc=16k,file={all}"));
    run_for(launch.agent(format!("start,name=limited,alloc=16k,ratelimit=alloc:300,file={limited}")), 3000);
    let [events, bytes] = [&["--alloc"][..], &["--alloc", "--total"]]
        .map(|options| convert(&limited, options).total() as f64 / convert(&all, options).total() as f64);
    assert!(events < 0.5 && (0.8..1.2).contains(&bytes), "{events} {bytes}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_arguments_of_processes_are_recorded_only_on_request() {
    for (option, is_kept) in [("", false), (",sensitive", true)] {
        let (scratch, jvm) = (Scratch::new(), jvm_since(17));
        let file = scratch.file("out.jfr");
        let launch =
            dispatch(&jvm).flag("-Dpassword=hunter2").agent(format!("start,proc=1s,file={file}{option}"));
        run_for(launch, 2500);
        let printed = jvm.tool("jfr").args(["print", "--events", "ProcessSample", &file]).succeed().stdout;
        assert!(printed.contains("bin/java"), "{printed}");
        assert_eq!(printed.contains("hunter2"), is_kept, "{printed}");
    }
}

#[test]
fn a_recording_has_the_size_of_the_heap_under_each_collector() {
    let reader = jvm_since(17);
    each_jvm(|jvm| {
        let newer = ["Z", "Shenandoah"]
            .into_iter()
            .filter(|_| jvm.version >= 17 && cfg!(target_pointer_width = "64"));
        for collector in ["Serial", "Parallel", "G1"].into_iter().chain(newer) {
            let scratch = Scratch::new();
            let file = scratch.file("out.jfr");
            let launch = dispatch(jvm).flag("-Xms64m").flag(format!("-XX:+Use{collector}GC"));
            run_for(launch.agent(format!("start,file={file}")), 600);
            let printed =
                reader.tool("jfr").args(["print", "--json", "--events", "GCHeapSummary", &file]).succeed();
            let recording: serde_json::Value = serde_json::from_str(&printed.stdout).unwrap();
            let heap = &recording["recording"]["events"][0]["values"];
            let sizes = [&heap["heapSpace"]["committedSize"], &heap["heapUsed"]]
                .map(|it| it.as_u64().map(|it| it >> 10));
            assert!(matches!(sizes, [Some(60_000..66_000), Some(100..66_000)]), "{collector}: {printed}");
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn sched_is_refused_where_a_filter_would_kill_for_it() {
    let confine = [pyrite_e2e::native_program("confine"), "service".into()];
    let launch = dispatch(&default_jvm()).wrapped_in(confine).agent("start,sched");
    let output = launch.arg("300").succeed();
    assert!(output.stdout.contains("a seccomp filter would end this process"), "{output}");
}

/// Every option of async-profiler 4.6 that a start can have, each with the extension of a file that it suits.
#[cfg(target_os = "linux")]
const EVERY_OPTION: [(&str, &str); 14] = [
    ("collapsed", "event=cpu,interval=10ms,threads,sched,record-cpu,simple,norm,sig,ann,lib,total,mcache"),
    ("collapsed", "cpu,features=stats+vtable+comptask+pcaddr+mixed+jnienv,jstackdepth=20/10,dot,samples"),
    ("collapsed", "event=itimer,features=agct,cstack=fp,signal=27,include=*Dispatch*,exclude=*Unused*"),
    (
        "collapsed",
        "event=cpu-clock,target-cpu=0,alluser,cstack=dwarf,memlimit=20m,timeout=1h,loglevel=info,quiet",
    ),
    ("collapsed", "event=wall,ithread=pool*,xthread=pool-2,cstack=vmx,signal=27/26"),
    ("jfr", "event=cpu,wall,filter,cstack=no"),
    ("html", "event=ctimer,flamegraph,title=Shapes,minwidth=0.1,reverse,inverted,cstack=vm"),
    ("html", "alloc=1k,live,tree,loop=1h"),
    ("txt", "alloc=1k,tlab,traces=5,flat=5"),
    ("otlp", "event=cpu,otlp,ttsp,nostop"),
    (
        "jfr",
        "event=cpu,wall=20ms,nobatch,lock=1ms,nativemem=1m,nofree,nativelock=1ms,trace=Dispatch.main:1ms",
    ),
    (
        "jfr",
        "event=cpu,jfr,begin=JVM_Sleep*,end=JVM_Halt,nostop,chunksize=1m,chunktime=1m,jfropts=mem,clock=tsc",
    ),
    ("jfr", "event=cpu,jfrsync=default,ratelimit=cpu:50,proc=1s,clock=monotonic"),
    ("jfr", "all"),
];

/// `launch` adds an agent with the arguments that it is given.
#[cfg(target_os = "linux")]
pub fn assert_takes_every_option(launch: impl Fn(String) -> Launch) {
    for (extension, options) in EVERY_OPTION {
        let scratch = Scratch::new();
        let file = scratch.file(&format!("out.{extension}"));
        let output = launch(format!("start,{options},file={file}")).arg("300").succeed();
        // A slow machine may lose samples, which is no refusal.
        let is_complaint =
            |line: &str| line.contains("[ERROR]") || line.contains("[WARN]") && !line.contains("were lost");
        let has_complained = output.to_string().lines().any(is_complaint);
        assert!(
            !has_complained && std::fs::metadata(file).is_ok_and(|file| file.len() > 0),
            "{options}: {output}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_option_of_async_profiler_is_refused() {
    crate::kernel::require_perf_events();
    assert_takes_every_option(|arguments| dispatch(&default_jvm()).agent(arguments));
}
