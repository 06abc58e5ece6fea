//! The same options on async-profiler's released library and on ours.

use std::collections::BTreeSet;

use pyrite_e2e::{Collapsed, Scratch, external_tool, jvm};

use crate::extras::{assert_has_compile_tasks, assert_takes_every_option, dispatch, receivers, run_for};
use crate::profiling::profile;
use crate::readers::{convert, convert_with_released, count_events, count_of};

/// The released library's file, then ours.
fn both(scratch: &Scratch, options: &str, extension: &str) -> [String; 2] {
    let [theirs, ours] = ["theirs", "ours"].map(|name| scratch.file(&format!("{name}.{extension}")));
    let peer =
        format!("-javaagent:{}=start,{options},file={theirs}", external_tool("async-profiler").display());
    run_for(dispatch(&jvm(21)).flag(peer), 3500);
    run_for(dispatch(&jvm(21)).agent(format!("start,{options},file={ours}")), 3500);
    [theirs, ours]
}

#[test]
fn the_released_library_takes_the_options_that_ours_is_tested_with() {
    let jar = external_tool("async-profiler");
    assert_takes_every_option(|arguments| {
        dispatch(&jvm(21)).flag(format!("-javaagent:{}={arguments}", jar.display()))
    });
}

#[test]
fn features_and_roots_give_the_same_frames() {
    let scratch = Scratch::new();
    let options = "event=cpu-clock,interval=1ms,ann,features=vtable+comptask,sched,record-cpu";
    let profiles = both(&scratch, options, "collapsed").map(Collapsed::read);
    assert_eq!(receivers(&profiles[0]), receivers(&profiles[1]));
    for profile in &profiles {
        assert_has_compile_tasks(profile);
        let rooted =
            profile.count_where(|stack| stack[0].starts_with("[CPU-") && stack[1] == "[SCHED_OTHER]");
        assert!(rooted > profile.total() * 95 / 100, "{profile}");
    }
    for profile in both(&scratch, "event=cpu,features=pcaddr", "collapsed").map(Collapsed::read) {
        assert!(profile.leaf_count("0x") > profile.total() * 95 / 100, "{profile}");
    }
}

#[test]
fn the_same_threads_are_chosen_by_name() {
    let scratch = Scratch::new();
    let options = "event=wall,threads,ithread=pool*,ithread=*imer,xthread=pool-2";
    for profile in both(&scratch, options, "collapsed").map(Collapsed::read).map(Collapsed::without_lost) {
        let names: BTreeSet<_> =
            profile.stacks.iter().filter_map(|(stack, _)| stack[0].split(' ').next()).collect();
        assert_eq!(names, ["[pool-1", "[timer"].into(), "{profile}");
    }
}

#[test]
fn recordings_have_the_same_events_within_the_same_limits() {
    let scratch = Scratch::new();
    let options = "event=cpu,interval=1ms,alloc=1k,ratelimit=cpu:40;alloc:40,proc=1s,clock=tsc,jfropts=mem";
    for file in both(&scratch, options, "jfr") {
        let counts = count_events(&jvm(21), &[&file]);
        for event in ["jdk.CPULoad", "jdk.GCHeapSummary", "profiler.ProcessSample"] {
            assert!(count_of(&counts, &[event]) > 0, "{event} in {file}: {counts}");
        }
        // With no limit there are thousands.
        for event in ["jdk.ExecutionSample", "jdk.ObjectAllocationInNewTLAB"] {
            assert!((10..500).contains(&count_of(&counts, &[event])), "{event} in {file}: {counts}");
        }
    }
}

/// On some kernels the released library samples only the first hit on each thread, so there is only one.
#[test]
fn breakpoints_sum_the_same_arguments() {
    let (scratch, jar) = (Scratch::new(), external_tool("async-profiler"));
    let (hello, file) = (jvm(21).workload("Hello"), scratch.file("theirs.collapsed"));
    for (event, total) in [("write", "Hello\n".len() as u64), ("write{1}", 1)] {
        let options = format!("event={event},total,quiet");
        hello.clone().flag(format!("-javaagent:{}=start,{options},file={file}", jar.display())).succeed();
        for stacks in [Collapsed::read(&file), profile(hello.clone(), &options).0] {
            assert_eq!(stacks.count("Hello.main"), total, "{event}: {stacks}");
        }
    }
}

#[test]
fn the_released_converter_chooses_our_samples_by_state() {
    let scratch = Scratch::new();
    let file = scratch.file("wall.jfr");
    dispatch(&jvm(21)).agent(format!("start,event=wall,interval=5ms,file={file}")).arg("500").succeed();
    let options = ["--wall", "--state", "runnable"];
    let total = convert(&file, &options).total();
    assert!(total > 0);
    assert_eq!(convert_with_released(&file, &options).total(), total);
}

#[test]
fn metrics_have_the_same_names() {
    let scratch = Scratch::new();
    let [theirs, ours] = ["theirs", "ours"].map(|name| scratch.file(name));
    let peer = format!("-javaagent:{}=metrics,file={theirs}", external_tool("async-profiler").display());
    dispatch(&jvm(21)).flag(peer).arg("1").succeed();
    let launch = dispatch(&jvm(21)).agent(format!("start,file={}", scratch.file("out.jfr")));
    launch.agent(format!("metrics,file={ours}")).arg("1").succeed();
    let [theirs, ours] = [theirs, ours].map(|file| std::fs::read_to_string(file).unwrap());
    let names = |text: &str| text.split_whitespace().step_by(2).collect::<Vec<_>>().join(" ");
    assert_eq!(names(&ours), names(&theirs));
    assert!(ours.contains("mem_nativelibs_kb") && !ours.contains("mem_nativelibs_kb 0"), "{ours}");
}
