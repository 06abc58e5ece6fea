//! Uploads beside other recordings and outputs.

use pyrite_e2e::{Collapsed, Receiver, Scratch, default_jvm, jvm_since, tool};

use super::server::{span, store, total_in};
use super::{assert_within, profiled, spent};
use crate::profiling::asprof;
use crate::readers::{briefly, convert};
use crate::recordings::spend;

#[test]
fn a_closer_look_leaves_the_uploads_whole() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let mut app = briefly(profiled(&jvm_since(11), "Budget", &server, &tmp)).args(["wall", "1"]).spawn();
    app.wait_for_line("wall");
    let before = spend(&mut app, "cpu", 500);
    let file = tmp.file("look.jfr");
    let look = tool("asprof").args(["-d", "600", "-e", "cpu", "--alloc", "64k", "-i", "1ms", "-f", &file]);
    let mut look = look.arg(app.pid_arg()).spawn();
    look.wait_for_error_line("Profiling for");
    let (during, allocated) = (spend(&mut app, "cpu", 2000), spend(&mut app, "alloc", 1024));
    look.signal(libc::SIGINT);
    look.wait();
    let stopped = asprof(&app, &["stop"]);
    assert!(stopped.stderr.contains("to stop it, use `stop --name pyroscope`"), "{stopped}");
    let after = spend(&mut app, "cpu", 500);
    app.finish().assert_success();

    assert_within(
        0.05,
        convert(&file, &["--cpu", "--total"]).count("Budget.burn"),
        during as u64,
        "the look's cpu",
    );
    assert_within(
        0.05,
        convert(&file, &["--alloc", "--total"]).count("Budget.allocate"),
        allocated as u64,
        "the look's alloc",
    );
    let requests = server.requests();
    let uploaded = total_in(&store(&requests), "Budget.burn");
    assert_within(0.05, uploaded, (before + during + after) as u64, "the uploads");
    assert!(requests.iter().all(|request| request.query("name").unwrap().starts_with("shop{")));
    assert!(requests.iter().all(|request| request.query("sampleRate").unwrap() == "100"));
    assert!(requests.iter().map(span).is_sorted_by(|earlier, later| earlier.1 <= later.0));
}

#[test]
fn the_jar_keeps_a_history_and_is_stopped_only_by_its_name() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let launch =
        profiled(&default_jvm(), "Budget", &server, &tmp).env("PYROSCOPE_AP_EXTRA_ARGUMENTS", "keep=5m");
    let mut app = briefly(launch).args(["wall", "1"]).spawn();
    app.wait_for_line("wall");
    let burnt = spend(&mut app, "cpu", 1000);
    let history =
        Collapsed::parse(&asprof(&app, &["dump", "--from", "-5m", "-o", "collapsed", "--total"]).stdout);
    assert_within(0.1, history.count("Budget.burn"), burnt as u64, "the history");

    let refused = tool("asprof").args(["stop", &app.pid_arg()]).run();
    assert!(!refused.status.success() && refused.stderr.contains("`stop --name pyroscope`"), "{refused}");
    let status = asprof(&app, &["status"]).stdout;
    assert!(status.contains(&format!("Outputs: uploads to {}, history of 5m\n", server.url())), "{status}");
    asprof(&app, &["stop", "--name", "pyroscope"]);
    assert!(asprof(&app, &["status"]).stdout.starts_with("Profiler is not active\n"));
    app.finish().assert_success();
}

#[test]
fn a_recording_is_uploaded_and_written_to_a_file() {
    for name in ["both.jfr", "both.collapsed"] {
        let (server, scratch) = (Receiver::start(), Scratch::new());
        let file = scratch.file(name);
        let options = format!("start,event=cpu,interval=2ms,pyroscope={},app=both,file={file}", server.url());
        let output = briefly(default_jvm().workload("Budget")).args(["cpu", "600"]).agent(options).succeed();
        let uploaded = total_in(&store(&server.requests()), "Budget.burn");
        assert_within(0.05, uploaded, spent(&output, "cpu"), name);
        assert_eq!(convert(&file, &[]).count("Budget.burn") * 2_000_000, uploaded, "{name}");
    }
}

#[test]
fn a_logger_that_blocks_holds_up_no_command() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let mut app = super::api::client(&default_jvm(), "logger", &server, &tmp).spawn();
    app.wait_for_line("blocked");
    assert!(asprof(&app, &["status"]).stdout.contains("Recording pyroscope: started"));
    app.finish().assert_success();
}
