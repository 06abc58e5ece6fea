//! What arrives, and that nothing is lost on the way.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use pyrite_e2e::{DEADLINE, Receiver, Reply, Scratch, default_jvm, each_jvm, tool};

use super::server::{store, total_in};
use super::{assert_within, profiled, spent};

#[test]
fn the_basic_variables_and_the_last_window_on_every_jdk() {
    each_jvm(|jvm| {
        let (server, tmp) = (Receiver::start(), Scratch::new());
        let app =
            profiled(jvm, "Budget", &server, &tmp).args(["cpu", "200"]).env("PYROSCOPE_AUTH_TOKEN", "s3cret");
        let output =
            app.env("PYROSCOPE_UPLOAD_INTERVAL", "1h").env("PYROSCOPE_PROFILING_INTERVAL", "5ms").succeed();
        let [request] = &server.requests()[..] else { panic!("{output}") };
        assert!(request.query("name").unwrap().starts_with("shop{jfr_event=itimer,"));
        assert_eq!(request.query("sampleRate").unwrap(), "200");
        assert_eq!(request.query("spyName").unwrap(), "javaspy");
        assert_eq!(request.header("authorization"), Some("Bearer s3cret"));
        assert!(request.text().contains("Budget.main;Budget.burn"), "{}", request.text());
        assert!(
            output.stderr.contains(" [INFO] Profiling started") && !output.stderr.contains("s3cret"),
            "{output}"
        );
    });
}

#[test]
fn each_passing_failure_is_retried_with_the_same_upload() {
    let answered = AtomicUsize::new(0);
    let server = Receiver::with(move |_| match answered.fetch_add(1, Ordering::SeqCst) {
        0 => None,
        1 => Some(Reply::status(429).header("Retry-After", "3600")),
        2 => Some(Reply::status(503)),
        3 => Some(Reply::status(422).body(r#"{"message":"pushing IngestInput-pprof failed: unavailable"}"#)),
        _ => Some(Reply::status(200)),
    });
    let tmp = Scratch::new();
    let app = profiled(&default_jvm(), "Budget", &server, &tmp).env("PYROSCOPE_PROFILER_EVENT", "cpu");
    let output = app.env("PYROSCOPE_PROFILING_INTERVAL", "2ms").args(["cpu", "1200"]).succeed();

    let requests = server.requests();
    let (failed, taken) = requests.split_at(4);
    assert!(
        failed.iter().all(|it| taken.iter().any(|retry| retry.target == it.target && retry.body == it.body))
    );
    let arrived = total_in(&store(taken), "Budget.burn");
    assert_within(0.05, arrived, spent(&output, "cpu"), "after the outage");
    assert!(output.stderr.contains("Uploads work again") && !output.stderr.contains("Dropped"), "{output}");
}

#[test]
fn an_upload_that_always_fails_holds_up_no_other_and_is_not_stored_again_and_again() {
    let one_type = "pushing IngestInput-pprof failed push series with index 1 and id  failed: series limit";
    for (status, text, message, tries) in
        [(500, "", "might count it again", 3), (429, one_type, "count them twice", 1)]
    {
        let first = Mutex::new(None);
        let server = Receiver::with(move |request| {
            let is_first = *first.lock().unwrap().get_or_insert(request.target.clone()) == request.target;
            Some(if is_first { Reply::status(status).body(text) } else { Reply::status(200) })
        });
        let tmp = Scratch::new();
        let app = profiled(&default_jvm(), "Smoke", &server, &tmp).env("PYROSCOPE_PROFILER_EVENT", "wall");
        let mut app = app.spawn();
        app.wait_for_error_line(message);
        server.wait_for(tries + 2);
        app.finish().assert_success();
        let requests = server.requests();
        assert_eq!(requests.iter().filter(|it| it.target == requests[0].target).count(), tries);
    }
}

#[test]
fn an_old_servers_refusal_names_the_cure_which_works() {
    let server = Receiver::with(|request| {
        let has_dotted_label = request.query("name")?.contains("otel.scope");
        Some(if has_dotted_label {
            Reply::status(400).body("name: invalid tag key")
        } else {
            Reply::status(200)
        })
    });
    let tmp = Scratch::new();
    let app = profiled(&default_jvm(), "Budget", &server, &tmp).args(["cpu", "100"]);
    assert!(app.clone().succeed().stderr.contains("needs PYROSCOPE_FORMAT=collapsed"));
    assert!(!app.env("PYROSCOPE_FORMAT", "collapsed").succeed().stderr.contains("ERROR"));
    assert!(server.requests().last().unwrap().query("name").unwrap().starts_with("shop.itimer{"));
}

#[test]
fn a_refusal_is_logged_without_secrets_and_not_repeated() {
    let server = Receiver::with(|request| {
        Some(Reply::status(401).body(format!("bad {}\n", request.header("authorization")?)))
    });
    let tmp = Scratch::new();
    let mut app =
        profiled(&default_jvm(), "Smoke", &server, &tmp).env("PYROSCOPE_AUTH_TOKEN", "s3cret").spawn();
    app.wait_for_error_line("[ERROR] Error uploading snapshot: 401 bad ***");
    app.wait_for_error_line("In all: 2 uploads");
    assert!(!app.finish().assert_success().stderr.contains("s3cret"));
    store(&server.requests());
}

#[test]
fn a_server_that_hangs_holds_one_window_at_most_and_not_the_exit() {
    let server = Receiver::with(|_| {
        std::thread::sleep(DEADLINE * 2);
        None
    });
    let tmp = Scratch::new();
    let app = profiled(&default_jvm(), "Smoke", &server, &tmp).env("PYROSCOPE_PROFILE_EXPORT_TIMEOUT", "1h");
    let mut app = app.env("PYROSCOPE_PUSH_QUEUE_BYTES", "1").spawn();
    (0..10).for_each(|_| _ = app.wait_for_error_line("the queue is full"));
    let output = app.finish();
    // One line tells all that was still held at the exit.
    let held =
        output.assert_success().stderr.lines().find(|line| line.contains("before the server took them"));
    assert!(held.is_some_and(|line| line.contains("Dropped 1 uploads")), "{output}");
    assert_eq!(server.requests().len(), 1, "{output}");
}

#[test]
fn sigterm_sends_the_last_window() {
    let (server, tmp) = (Receiver::start(), Scratch::new());
    let mut app =
        profiled(&default_jvm(), "Smoke", &server, &tmp).env("PYROSCOPE_UPLOAD_INTERVAL", "1h").spawn();
    app.wait_for_line("progress");
    app.signal(libc::SIGTERM);
    assert_eq!(app.wait().status.code(), Some(143));
    assert!(total_in(&store(&server.requests()), "Smoke.main") > 0);
}

#[test]
fn asprof_points_a_running_jvm_at_the_server() {
    let server = Receiver::start();
    let mut app = default_jvm().workload("Smoke").spawn();
    app.wait_for_line("ready");
    tool("asprof")
        .args(["start", "--pyroscope", &server.url(), "--app", "late{a=1,b=2}", "-t", &app.pid_arg()])
        .args(["--pyroscope-set", "UPLOAD_INTERVAL=200ms"])
        .env("PYROSCOPE_TENANT_ID", "team")
        .succeed();
    assert_eq!(server.wait_for(2)[0].header("x-scope-orgid"), Some("team"));
    let stopped = tool("asprof").args(["stop", &app.pid_arg()]).succeed();
    assert!(!stopped.stderr.contains("No samples"), "{stopped}");
    let stored = store(&server.requests());
    let spinning = stored.iter().find(|sample| sample.stack.contains("Smoke.outer")).unwrap();
    assert_eq!(["service_name", "b", "thread"].map(|name| &*spinning.labels[name]), ["late", "2", "main"]);
    app.finish().assert_success();
}
