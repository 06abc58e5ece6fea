//! Java stacks are whole and true, on every JDK. Run with `--nocapture` to see the measured figures.

use pyrite_e2e::{
    Collapsed, DEADLINE, Jvm, Launch, Output, Scratch, available, default_jvm, each_jvm, is_emulated, jvm,
    jvm_since, native_library, setting,
};

use crate::profiling::{
    asprof, assert_near, has, interval_millis, is_marker, javac, printed, profile, read_jfr, wait_for_samples,
};

/// The methods that the JVM or its launcher calls at the bottom of a stack.
fn is_true_root(frame: &str) -> bool {
    let frame = frame.split("_[").next().unwrap();
    let known =
        ["Javac.main", "java/lang/Thread.<init>", "java/lang/Thread.exit", "java/lang/System.getProperty"];
    known.contains(&frame)
        || frame.starts_with("sun/launcher/")
        || frame.starts_with("jdk/vm/ci/")
        || frame.ends_with(".run")
        || frame.ends_with(".<clinit>")
}

fn is_broken(frames: &[String]) -> bool {
    let is_java = |frame: &String| frame.contains('/') && !frame.starts_with('/') && !frame.contains(' ');
    frames.iter().any(|frame| is_marker(frame)) || frames.iter().any(is_java) && !is_true_root(&frames[0])
}

#[track_caller]
pub fn check_javac(launch: Launch, options: &str, most_broken: f64) -> (Collapsed, Output) {
    let (mut stacks, output) = profile(launch, &format!("interval={}ms,{options}", interval_millis()));
    if setting("tool-runner").is_some() {
        // QEMU has a thread of its own in the process. It blocks all signals, so its time is rightly reported as lost.
        stacks = stacks.without_lost();
    }
    let broken =
        Collapsed { stacks: stacks.stacks.iter().filter(|(frames, _)| is_broken(frames)).cloned().collect() };
    let cpu_millis = printed(&output.stdout, "cpu");
    eprintln!("{} of {} stacks are broken, in {cpu_millis} ms of CPU", broken.total(), stacks.total());

    assert!(broken.total() as f64 <= most_broken * stacks.total() as f64, "{broken}");
    assert!(stacks.share("com/sun/tools/javac/comp/Attr.attribTree") > 0.02, "{stacks}");
    // A failure that was dropped rather than shown would be missing here.
    // Under QEMU the JVM's own start, before any sample, takes 2% of the time.
    let tolerance = if is_emulated() { 0.05 } else { 0.03 };
    assert_near((stacks.total() * interval_millis()) as f64 / cpu_millis as f64, 1.0, tolerance, &output);
    (stacks, output)
}

#[test]
fn javac_stacks_are_whole_on_the_default_jdk() {
    let (cpu_millis, most_broken) = if is_emulated() { ("30000", 0.005) } else { ("10000", 0.001) };
    check_javac(javac(&default_jvm(), cpu_millis).deadline(3 * DEADLINE), "", most_broken);
}

#[test]
fn javac_stacks_are_whole_on_25() {
    check_javac(javac(&jvm(25), "10000"), "", 0.001);
}

#[test]
fn javac_stacks_are_whole_in_the_interpreter() {
    check_javac(javac(&jvm(17), "4000").flag("-Xint"), "", 0.005);
}

#[test]
fn time_is_split_truly_among_inlined_methods() {
    let (stacks, _) = profile(default_jvm().workload("Split").arg("3000"), "interval=500us,ann");
    let measured =
        |name: &str| stacks.count_where(|frames| has(frames, "Split.measured") && has(frames, name)) as f64;
    for (method, share) in [("Split.ten_[i]", 0.1), ("Split.thirty_[i]", 0.3), ("Split.sixty_[i]", 0.6)] {
        assert_near(measured(method) / measured("Split.batch"), share, 0.03, &stacks);
    }
}

fn check_oracle(jvm: &Jvm, flags: &[&str], options: &str) {
    let scratch = Scratch::new();
    let file = scratch.file("oracle.jfr");
    let launch = jvm.workload("Oracle").native_library("oracle").flags(flags);
    let (cpu_millis, interval) = if is_emulated() { ("5000", "5ms") } else { ("600", "250us") };
    // Under QEMU, compiled calls cost far more than the leaf's arithmetic does.
    let rounds = if is_emulated() && !flags.contains(&"-Xint") { 2000 } else { 40 };
    let output = launch
        .flag(format!("-Drounds={rounds}"))
        .arg(cpu_millis)
        .agent(format!("start,interval={interval},{options},file={file}"))
        .succeed();
    let printed = output.stdout.lines().find_map(|line| line.strip_prefix("stack ")).unwrap();
    let chain: Vec<&str> = printed.split(';').skip(1).collect();
    let stacks = read_jfr(&file, "jdk.ExecutionSample");

    let (mut complete, mut partial, mut wrong) = (0, 0, Vec::new());
    for (frames, count) in stacks.stacks.iter().filter(|(frames, _)| has(frames, "Work.repeat")) {
        let from_chain =
            frames.iter().map(String::as_str).skip_while(|frame| !frame.starts_with("Oracle.chain"));
        let java: Vec<&str> = from_chain.take_while(|frame| !frame.starts_with("native ")).collect();
        let Some((leaf, callers)) = java.split_last() else { continue };
        let name = |frame: &str| frame.split(':').next().unwrap().to_owned();
        // Each caller is at its line of the chain. The leaf may be at any line, or in a side call.
        let is_side_call = ["Oracle$Idle.pass", "Oracle$Idler.pass"].contains(&&*name(leaf))
            && callers.last().is_some_and(|up| up.starts_with("Oracle.up"));
        let next = chain.get(callers.len()).map_or("Work.spin".to_owned(), |frame| name(frame));
        match chain.starts_with(callers)
            && (name(leaf) == next || is_side_call)
            && frames[0].starts_with("Oracle.main")
        {
            true if callers == chain => complete += count,
            true => partial += count,
            false => wrong.push((frames.clone(), *count)),
        }
    }
    let wrong = Collapsed { stacks: wrong };
    let broken = stacks.count("native break_") + stacks.count("native unknown");
    eprintln!(
        "{flags:?}: {complete} whole chains, {partial} parts of it, {} wrong, {broken} broken",
        wrong.total()
    );
    assert!(complete > 25, "{flags:?}: {stacks}");
    assert!(
        (wrong.total() + broken) * 200 <= complete + partial,
        "{flags:?}: expected {chain:?}, got {wrong}\nin {stacks}"
    );
    assert_eq!(wrong.count("Work.spin"), 0, "{flags:?}: expected {chain:?}, got {wrong}");
}

#[test]
fn stacks_agree_with_a_throwable_line_for_line() {
    each_jvm(|jvm| {
        check_oracle(jvm, &["-Xint"], "");
        check_oracle(jvm, &["-XX:TieredStopAtLevel=1"], "");
        check_oracle(jvm, &["-XX:-TieredCompilation", "-XX:MaxInlineLevel=0"], "");
        check_oracle(jvm, &["-XX:CompileCommand=exclude,Oracle::excluded"], "");
    });
}

#[test]
fn methods_keep_their_own_names_through_unloading_and_redefinition() {
    each_jvm(|jvm| {
        let launch =
            jvm.workload("Unloading").native_library("redefine").flags(["-XX:+UseSerialGC", "-Xmx32m"]);
        let (stacks, output) = profile(launch.arg("1500"), "interval=250us");
        assert!(printed(&output.stdout, "unloaded") >= 20, "{output}");

        let is_named_truly = |frames: &[String]| {
            let from = frames.iter().position(|frame| frame.starts_with("Unloading.from")).unwrap();
            let number = |frame: &String| frame.strip_prefix("Unloading$Made")?.get(..5)?.parse::<u32>().ok();
            let number = frames.get(from + 1).and_then(number).unwrap_or(u32::MAX);
            let callees = [
                format!("Unloading$Made{number:05}.run"),
                format!("Unloading$Made{number:05}.work{number:05}"),
            ];
            frames[from].ends_with(&format!("from{}", number % 3)) && frames[from + 1..].starts_with(&callees)
        };
        let working = stacks.count("Work.spin");
        let named = stacks.count_where(|frames| {
            has(frames, "Work.spin") && has(frames, "Unloading.from") && is_named_truly(frames)
        });
        let misnamed = stacks.count_where(|frames| {
            has(frames, "Work.spin") && has(frames, "Unloading.from") && !is_named_truly(frames)
        });
        eprintln!("{named} of {working} samples are named, {misnamed} wrongly");
        assert!(working > 500 && named * 1000 >= working * 999 && misnamed == 0, "{stacks}");
    });
}

/// The samples of virtual threads: those with the whole logical stack, those marked as cut, and the rest.
fn virtual_thread_samples(jvm: &Jvm, flags: &[&str]) -> (u64, u64, Collapsed) {
    let (stacks, _) =
        profile(jvm.workload("jdk21/Virtual").flags(flags).flag("-Xmx32m").arg("1200"), "interval=500us");
    let recursion = (0..=200).map(|depth| if depth % 2 == 0 { "Virtual.even" } else { "Virtual.odd" });
    let chain: Vec<&str> = ["Virtual.root"].into_iter().chain(recursion).chain(["Virtual.bottom"]).collect();
    let (mut whole, mut cut, mut wrong) = (0, 0, Vec::new());
    for (frames, count) in stacks.stacks.iter().filter(|(frames, _)| {
        has(frames, "Virtual.even") || has(frames, "Virtual.bottom") || has(frames, "[break_continuation]")
    }) {
        let own: Vec<&str> =
            frames.iter().map(String::as_str).filter(|frame| chain.contains(frame)).collect();
        let is_on_carrier = frames[0].ends_with("ForkJoinWorkerThread.run");
        if has(frames, "[break_continuation]")
            && (own.is_empty() || chain.windows(own.len()).any(|part| part == own))
        {
            cut += count;
        } else if is_on_carrier && has(frames, "VirtualThread.run") && chain.starts_with(&own) {
            whole += count;
        } else {
            wrong.push((frames.clone(), *count));
        }
    }
    let wrong = Collapsed { stacks: wrong };
    eprintln!("{flags:?}: {whole} whole, {cut} cut, {} others", wrong.total());
    assert!(whole + cut > 500, "{stacks}");
    // A stack that is neither must say that it is broken: no frame is ever invented.
    assert_eq!(wrong.count_where(|frames| !is_marker(&frames[0])), 0, "{flags:?}: {wrong}");
    (whole, cut, wrong)
}

#[test]
fn virtual_threads_show_their_frozen_frames() {
    for jvm in available([21, 25]).into_iter().map(jvm) {
        let interpreted =
            ["-XX:+UseSerialGC", "-XX:-UseCompressedOops", "-XX:CompileCommand=exclude,Virtual::odd"];
        for flags in [&["-XX:+UseG1GC"][..], &["-XX:+UseParallelGC"], &interpreted] {
            let (whole, cut, wrong) = virtual_thread_samples(&jvm, flags);
            assert!(
                whole * 100 >= (whole + cut + wrong.total()) * 95,
                "{flags:?}: {whole} whole, {cut} cut, {wrong}"
            );
        }
    }
}

#[test]
fn virtual_threads_are_marked_as_cut_where_the_collector_moves_their_frames() {
    for jvm in available([21, 25]).into_iter().map(jvm) {
        for collector in ["-XX:+UseZGC", "-XX:+UseShenandoahGC"] {
            let (whole, cut, _) = virtual_thread_samples(&jvm, &[collector]);
            assert!(cut > whole, "{collector}: {whole} whole, {cut} cut");
        }
    }
}

#[test]
fn deep_stacks_keep_their_top() {
    let launch = default_jvm().workload("Oracle").native_library("oracle").arg("300");
    let (stacks, _) = profile(launch, "interval=1ms,jstackdepth=6/3,cstack=no");
    let is_cut_to_three =
        |frames: &[String]| frames == ["[truncated]", "Oracle.small", "Oracle.leaf", "Work.spin"];
    assert!(stacks.count_where(is_cut_to_three) > 0, "{stacks}");
    assert_eq!(
        stacks.count_where(|frames| frames.len() > 6 || has(frames, "Work.spin") && !is_cut_to_three(frames)),
        0,
        "{stacks}"
    );
}

#[test]
fn an_unknown_layout_falls_back_and_says_so() {
    // Without the first, names are still read from the JVM's symbols. Without the second, JVMTI is asked.
    for field in ["_compile_id", "_pool_holder"] {
        let hide = format!("-agentpath:{}={field}", native_library("hide_field").display());
        let (stacks, output) = profile(default_jvm().workload("Split").flag(hide).arg("300"), "interval=1ms");
        let notice = output.stdout.lines().find(|line| line.contains("AsyncGetCallTrace"));
        assert!(notice.is_some_and(|notice| notice.contains(field)), "{output}");
        assert!(
            stacks.count_where(|frames| frames[0] == "Split.main" && has(frames, "Split.sixty")) > 50,
            "{stacks}"
        );
    }
}

#[test]
fn what_an_unknown_jvm_costs_is_logged() {
    let hide = format!("-agentpath:{}=_vthread", native_library("hide_field").display());
    let launch = jvm_since(21).workload("Split").arg("10");
    let warned =
        |launch| profile(launch, "interval=1ms").1.stdout.contains("stacks of virtual threads may lack");
    assert_eq!([warned(launch.clone()), warned(launch.flag(hide))], [false, true]);
}

#[test]
fn the_fallback_works_on_request_on_every_jdk() {
    each_jvm(|jvm| {
        let (stacks, output) = profile(jvm.workload("Split").arg("200"), "interval=1ms,features=agct");
        assert!(output.stdout.contains("AsyncGetCallTrace, because features=agct"), "{output}");
        assert!(
            stacks.count_where(|frames| frames[0] == "Split.main" && has(frames, "Split.sixty")) > 50,
            "{stacks}"
        );
    });
}

#[test]
fn code_that_was_compiled_before_an_attach_is_marked_as_inexact() {
    each_jvm(|jvm| {
        let exact = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"];
        for (flags, is_marked) in [(&exact[..0], true), (&exact[..], false)] {
            // With -Xbatch, the loop is compiled by the time of its first progress.
            let mut app =
                jvm.workload("Inlined").flags(flags).flags(["-Xbatch", "-XX:-TieredCompilation"]).spawn();
            app.wait_for_line("progress");
            asprof(&app, &["start", "-i", &format!("{}ms", interval_millis())]);
            wait_for_samples(&app, 100);
            let text = asprof(&app, &["stop", "-o", "flat"]).stdout;
            assert_eq!(
                text.lines().any(|line| line.contains(" Inlined.") && line.ends_with("(~)")),
                is_marked,
                "{text}"
            );
            let page = asprof(&app, &["dump", "-o", "flamegraph"]).stdout;
            assert_eq!(page.contains("\n\"inexact\":"), is_marked);
            app.finish().assert_success();
        }
    });
}
