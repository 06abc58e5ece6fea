//! `async-profiler.jar`, and the C API's events.

use std::fs;

use pyrite_e2e::{
    Cmd, Collapsed, Launch, Scratch, default_jvm, each_jvm, jar, jvm_since, library, native_program,
};

use crate::profiling::{asprof, wait_for_samples, without_engine_notice};
use crate::readers::{briefly, convert};

const TRANSCRIPT: &str = "\
version: 4.6-pyrite
resume keeps samples: true
collapsed has them all: true
interval: 1000000
flat: true 6
traces: true
otlp: true
to a file: OK
alloc takes the interval: true
IllegalStateException: Profiler is not active
IllegalArgumentException: Invalid interval 'soon'
IOException: Could not open output file absent/out
IllegalArgumentException: This format is binary, and a String cannot hold it
Profiler is not active
before: 1 0
during: 2
after: 1
";

/// The events of one type, as `jfr print` shows them.
#[track_caller]
pub fn print_events(file: &str, event_type: &str) -> String {
    let flags = ["-J-XX:TieredStopAtLevel=1", "-J-Dstdout.encoding=UTF-8", "-J-Dfile.encoding=UTF-8"];
    jvm_since(17).tool("jfr").args(flags).args(["print", "--events", event_type, file]).succeed().stdout
}

/// Runs `ApiClient`, which must have an API jar on its class path.
#[track_caller]
pub fn check_api(client: Launch) -> Scratch {
    let scratch = Scratch::new();
    let output = client.current_dir(scratch.path()).succeed();
    assert_eq!(without_engine_notice(&output.stdout), TRANSCRIPT, "{output}");
    assert!(Collapsed::read(scratch.file("cpu.collapsed")).count("ApiClient.dumps") > 0);

    let wall = Collapsed::read(scratch.file("wall.collapsed")).without_lost();
    let (added, main) = (wall.count("[added "), wall.count("[main "));
    assert!(added > 0 && main > 0 && added + main == wall.total(), "{wall}");

    let recording = scratch.file("spans.jfr");
    let (all, tagged) = (convert(&recording, &[]), convert(&recording, &["--tag", "café 🔥"]));
    assert!(all.count("ApiClient.outside") > 0 && tagged.count("ApiClient.outside") == 0, "{tagged}");
    assert_eq!(tagged.count("Budget.burn"), all.count("Budget.burn") - all.count("ApiClient.outside"));
    scratch
}

#[track_caller]
pub fn check_spans(scratch: &Scratch) {
    let spans = print_events(&scratch.file("spans.jfr"), "profiler.Span");
    let seven = spans.split("profiler.Span").find(|span| span.contains("\"seven\""));
    assert!(
        seven.is_some_and(|span| span.contains("duration = 7.00 ms") && span.contains("\"main\"")),
        "{spans}"
    );
    assert!(spans.contains("\"café 🔥\"") && !spans.contains("never sampled"), "{spans}");
}

#[test]
fn the_jar_unpacks_its_library_and_every_method_works() {
    each_jvm(|jvm| {
        let unpacked = Scratch::new();
        // JDK 8 shows an allocation only when it needs a new TLAB.
        let small_tlabs = ["-XX:-ResizeTLAB", "-XX:TLABSize=16k"];
        let client = jvm.workload("ApiClient").flags(small_tlabs.iter().filter(|_| jvm.version == 8));
        let client = client.classpath(jar("async-profiler.jar"));
        let scratch =
            check_api(client.flag(format!("-Done.profiler.extractPath={}", unpacked.path().display())));
        assert_eq!(fs::read_dir(unpacked.path()).unwrap().count(), 0);
        if jvm.version == default_jvm().version {
            check_spans(&scratch);
        }
    });
}

#[test]
fn the_jar_uses_an_agent_that_is_already_loaded() {
    let client = default_jvm().workload("ApiClient").classpath(jar("async-profiler.jar"));
    check_api(client.agent("").flag("-Done.profiler.extractPath=/no/such/folder"));
}

#[test]
fn a_class_loader_may_give_a_command_while_its_classes_get_probes() {
    let output = default_jvm().workload("CommandingLoader").classpath(jar("async-profiler.jar")).succeed();
    assert!(output.stdout.contains("in the loader: Profiling is running"), "{output}");
    assert!(output.stdout.ends_with("CommandingLoader$Plugin.applyAsInt 2\n"), "{output}");
}

#[test]
fn any_class_that_loads_the_library_gets_its_methods() {
    each_jvm(|jvm| {
        let output = jvm.workload("OwnBinding").arg(library()).succeed();
        assert_eq!(without_engine_notice(&output.stdout), "Profiling started\ntrue\n", "{output}");
    });
}

#[test]
fn spans_reach_a_recording_that_asprof_starts_later() {
    let scratch = Scratch::new();
    let file = scratch.file("spans.jfr");
    let mut app = default_jvm().workload("Spans").classpath(jar("async-profiler.jar")).spawn();
    app.wait_for_line("state 0");
    asprof(&app, &["start", "-i", "1ms", "-f", &file]);
    app.wait_for_line("state 2");
    wait_for_samples(&app, 100);
    asprof(&app, &["stop"]);
    app.wait_for_line("state 1");
    app.finish().assert_success();
    assert!(convert(&file, &["--tag", "request"]).count("Budget.burn") > 0);
}

#[test]
fn another_jvm_profiles_this_one_through_jmx() {
    let agent = format!("-javaagent:{}=start,event=wall", jar("async-profiler.jar").display());
    let mut app = default_jvm().workload("Jmx").flag(agent).spawn();
    let address = app.wait_for_line("service:jmx:");
    let client = briefly(default_jvm().workload("Jmx")).classpath(jar("async-profiler.jar"));
    let output = client.arg(address).succeed();
    assert!(output.stderr.starts_with("Profiling is running"), "{output}");
    assert!(Collapsed::parse(&output.stdout).count("Jmx.serve") > 0, "{output}");
    app.finish().assert_success();
}

#[test]
fn a_bad_command_for_the_java_agent_does_not_stop_the_application() {
    let agent = format!("-javaagent:{}=start,interval=soon", jar("async-profiler.jar").display());
    let output = default_jvm().workload("Budget").flag(agent).args(["cpu", "1"]).succeed();
    assert!(
        output.stderr.contains("Invalid interval 'soon'") && output.stdout.starts_with("cpu "),
        "{output}"
    );
}

#[test]
fn a_native_program_adds_its_own_events() {
    let scratch = Scratch::new();
    let file = scratch.file("events.jfr");
    let program = Cmd::new(native_program("user_events")).arg(library());
    let output = program.arg(format!("start,interval=1ms,file={file}")).succeed();
    let refusals =
        "The event is larger than 2048 bytes\nUnknown event key: get one from asprof_register_jfr_event";
    assert_eq!(without_engine_notice(&output.stdout), format!("same key: 1\n{refusals}\n"));
    let events = print_events(&file, "profiler.UserEvent");
    assert_eq!(events.matches("profiler.UserEvent").count(), 1, "{events}");
    assert!(events.contains("type = \"order\"") && events.contains("data = \"pizza\""), "{events}");
}
