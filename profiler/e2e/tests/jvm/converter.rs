//! jfrconv, on real recordings and at the command line.

use std::fs;
use std::io::Write;

use pyrite_e2e::{Collapsed, Output, Scratch, default_jvm, jar, jvm_since, jvms, tool};

use crate::readers::{
    EVENTS, assert_same_totals, briefly, convert, convert_with_released, count_events, count_of, totals,
};

#[test]
fn the_jdks_recordings_read_as_in_its_own_reader_and_the_released_converter() {
    for jvm in jvms().iter().filter(|jvm| jvm.version >= 11) {
        let scratch = Scratch::new();
        let file = scratch.file("jdk.jfr");
        let has_cpu_time = jvm.version >= 25 && cfg!(target_os = "linux");
        let more = if has_cpu_time { ",jdk.CPUTimeSample#enabled=true" } else { "" };
        let record = format!("-XX:StartFlightRecording=settings=profile,filename={file}{more}");
        // With ticks that are nanoseconds, durations need no rounding, which each converter does its own way.
        let nanoseconds = ["-XX:+UnlockExperimentalVMOptions", "-XX:-UseFastUnorderedTimeStamps"];
        jvm.workload("Mixed").flags(nanoseconds).flag(record).arg("1200").succeed();

        let counts = count_events(jvm, &[&file]);
        let wall = ("--wall", &["jdk.ExecutionSample", "jdk.NativeMethodSample"][..]);
        let cpu_time = has_cpu_time.then_some(("--cpu-time", &["jdk.CPUTimeSample"][..]));
        for (event, types) in EVENTS.into_iter().chain([wall]).chain(cpu_time) {
            let ours = convert(&file, &[event]).total();
            assert!(
                ours > 0 && ours == count_of(&counts, types),
                "JDK {}: {event} {ours}\n{counts}",
                jvm.version
            );
        }
        // The released converter finds no --cpu samples in the JDK's recordings.
        for options in [&["--wall"][..], &["--alloc", "--total"], &["--lock", "--total"]] {
            let [mut ours, mut theirs] =
                [convert, convert_with_released].map(|it| totals(&it(&file, options)));
            // It leaves out the events that have no stack, which we show under their class alone.
            [&mut ours, &mut theirs].into_iter().for_each(|it| it.retain(|stack, _| stack.contains(';')));
            assert_same_totals(&ours, &theirs, &format!("JDK {} {options:?}", jvm.version));
        }
    }
}

fn record(scratch: &Scratch) -> String {
    let file = scratch.file("app.jfr");
    default_jvm()
        .workload("Mixed")
        .arg("300")
        .agent(format!("start,event=cpu,interval=1ms,wall=5ms,file={file}"))
        .succeed();
    file
}

#[test]
fn joined_gzipped_and_cut_recordings_keep_their_samples() {
    let scratch = Scratch::new();
    let (ours, jdks, joined) = (record(&scratch), scratch.file("jdk.jfr"), scratch.file("no-extension"));
    jvm_since(17)
        .workload("Mixed")
        .flag(format!("-XX:StartFlightRecording=filename={jdks}"))
        .arg("300")
        .succeed();
    let [whole, tail] = [&jdks, &ours].map(|file| fs::read(file).unwrap());
    let [in_whole, in_tail] = [&jdks, &ours].map(|file| convert(file, &["--cpu"]).total());

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&[&tail[..], &whole, &tail].concat()).unwrap();
    fs::write(&joined, gzip.finish().unwrap()).unwrap();
    let piped = tool("jfrconv").args(["--cpu", "-o", "collapsed", "-"]);
    let output = piped.wrapped_in(["sh", "-c", r#"exec "$@" < "$0""#, &joined]).succeed();
    assert_eq!(Collapsed::parse(&output.stdout).without_lost().total(), in_whole + 2 * in_tail);

    fs::write(&joined, [&tail[..], &whole[..100]].concat()).unwrap();
    let output = tool("jfrconv").args(["--cpu", "-o", "collapsed", &joined, "-"]).succeed();
    assert!(output.stderr.contains(&format!("cut off at byte {}", tail.len() + 100)), "{}", output.stderr);
    assert_eq!(Collapsed::parse(&output.stdout).without_lost().total(), in_tail);
}

#[test]
fn what_can_be_read_back_has_the_recordings_totals() {
    let scratch = Scratch::new();
    let file = record(&scratch);
    let expected = totals(&convert(&file, &["--wall"]));
    for (format, name) in
        [("html", "a.html"), ("heatmap", "b.html"), ("pb.gz", "c.pb.gz"), ("collapsed", "d.txt")]
    {
        tool("jfrconv").args(["--wall", "-o", format, &file, &scratch.file(name)]).succeed();
        assert_same_totals(&totals(&convert(&scratch.file(name), &[])), &expected, format);
    }
}

#[track_caller]
fn assert_refused(output: &Output, words: &[&str]) {
    assert!(output.status.code() == Some(1) && words.iter().all(|it| output.stderr.contains(it)), "{output}");
}

#[test]
fn a_failure_names_its_cause_and_leaves_the_output_alone() {
    let scratch = Scratch::new();
    let (file, bad, page) = (record(&scratch), scratch.file("bad.txt"), scratch.file("page.html"));
    fs::write(&bad, "a;b 1\na;c many\na;d more\n").unwrap();
    fs::write(&page, "precious").unwrap();
    let run = |words: &[&str]| tool("jfrconv").args(words).run();
    assert_refused(&run(&["--alloc", &file, &page]), &["has no alloc samples", "It has: --cpu, --wall"]);
    assert_refused(&run(&[&bad, &page]), &["bad.txt", "line 2", "is not a count"]);
    assert_refused(&run(&[&scratch.file("absent.jfr"), &page]), &["Could not open", "absent.jfr"]);
    assert_refused(&run(&["-I", "(", &file, &page]), &["--include"]);
    assert_refused(&run(&[&page, &file]), &["named like a recording"]);
    assert_eq!(fs::read_to_string(&page).unwrap(), "precious");
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 3);
}

#[test]
fn the_jar_runs_the_native_converter_and_cleans_up() {
    let (scratch, temporary) = (Scratch::new(), Scratch::new());
    fs::write(scratch.file("my app.txt"), "main;work 3\n").unwrap();
    let launcher = briefly(jvms()[0].java()).flag(format!("-Djava.io.tmpdir={}", temporary.path().display()));
    let launcher = launcher.current_dir(scratch.path()).arg("-jar").arg(jar("jfr-converter.jar"));
    let output = launcher.clone().arg("my app.txt").succeed();
    assert!(output.stdout.starts_with("Converting my app.txt -> my app.html # "), "{output}");
    assert_eq!(convert(&scratch.file("my app.html"), &[]).count("work"), 3);
    assert_refused(&launcher.arg("absent.jfr").run(), &["Could not open absent.jfr"]);
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn the_jdks_allocations_count_once_and_its_old_names_are_known() {
    let scratch = Scratch::new();
    let file = scratch.file("jdk.jfr");
    jvm_since(21).workload("jdk21/JdkEvents").flag("-Xmx64m").arg(&file).succeed();
    let allocated = convert(&file, &["--alloc", "--total"]);
    crate::profiling::assert_near(allocated.count("JdkEvents.allocate") as f64 / 4e8, 1.0, 0.05, &allocated);
    assert_eq!(convert(&file, &["--cpu"]).count("JdkEvents.main"), 20);
}

#[test]
fn a_merge_goes_on_without_a_file_that_lacks_the_event() {
    let scratch = Scratch::new();
    let [busy, idle] = [("busy", "wall=1ms"), ("idle", "lock=1000s")].map(|(name, event)| {
        let file = scratch.file(&format!("{name}.jfr"));
        default_jvm().workload("Hello").agent(format!("start,{event},file={file}")).succeed();
        file
    });
    let merge =
        |files: &[&str]| tool("jfrconv").args(["--wall", "-o", "collapsed"]).args(files).arg("-").run();
    let merged = merge(&[&idle, &busy]);
    assert!(!merged.stdout.is_empty() && merged.stdout == merge(&[&busy]).stdout, "{merged}");
    assert!(merged.status.success() && merged.stderr.contains("idle.jfr has no samples"), "{merged}");
    assert_eq!(merge(&[&idle, &idle]).status.code(), Some(1));
}

#[test]
#[cfg(target_os = "linux")]
fn a_lack_of_memory_is_told_with_its_cure() {
    let scratch = Scratch::new();
    let file = scratch.file("large.collapsed");
    fs::write(&file, (0..600_000).map(|number| format!("main;f{number};g{number} 1\n")).collect::<String>())
        .unwrap();
    let limited = tool("jfrconv").wrapped_in(["sh", "-c", "ulimit -v 60000; exec \"$@\"", "sh"]);
    let output = limited.args([&file, &scratch.file("large.html")]).run();
    assert!(
        output.status.code() == Some(1) && output.stderr.starts_with("There is not enough memory"),
        "{output}"
    );
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
}
