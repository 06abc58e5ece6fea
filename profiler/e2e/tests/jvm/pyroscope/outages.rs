//! A minute without a server. The workloads sleep, and wall samples tell how much of that time arrived.

use std::net::TcpListener;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use pyrite_e2e::{Launch, Output, Receiver, Reply, Request, Scratch, default_jvm};

use super::network::relay;
use super::server::{span, store, total_in};
use super::{assert_within, profiled_at, spent};

fn sleeper(url: &str, tmp: &Scratch, millis: &str) -> Launch {
    let budget = profiled_at(&default_jvm(), "Budget", url, tmp).args(["wall", millis]);
    budget.env("PYROSCOPE_PROFILER_EVENT", "wall").env("PYROSCOPE_UPLOAD_INTERVAL", "2s")
}

fn assert_all_arrived_once(accepted: &[Request], output: &Output, what: &str) {
    assert!(!output.assert_success().stderr.contains("Dropped"), "{output}");
    let arrived = total_in(&store(accepted), "Budget.idle");
    assert_within(0.01, arrived, spent(output, "wall"), what);
}

/// A port of ours that refuses connections until it is told to listen.
fn closed_port() -> TcpListener {
    let address = libc::sockaddr_in {
        sin_family: libc::AF_INET as _,
        sin_port: 0,
        sin_addr: libc::in_addr { s_addr: u32::from_ne_bytes([127, 0, 0, 1]) },
        sin_zero: [0; 8],
    };
    // SAFETY: the length is the address's, and the new descriptor has no other owner.
    unsafe {
        let socket = libc::socket(libc::AF_INET, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, 0);
        assert_eq!(libc::bind(socket, (&raw const address).cast(), size_of_val(&address) as _), 0);
        TcpListener::from_raw_fd(socket)
    }
}

/// Resets connections until `is_up`, and then leads them to the server.
fn serve(door: TcpListener, server: &Receiver, is_up: &Arc<AtomicBool>) {
    // SAFETY: the call takes plain numbers.
    assert_eq!(unsafe { libc::listen(door.as_raw_fd(), 16) }, 0);
    let (port, is_up) = (server.port(), Arc::clone(is_up));
    thread::spawn(move || {
        for client in door.incoming().flatten() {
            // Closing with the request unread sends a reset.
            if client.peek(&mut [0]).is_ok() && is_up.load(SeqCst) {
                relay(&client, port);
            }
        }
    });
}

#[test]
fn a_minute_of_refusals_resets_or_429_loses_nothing() {
    let (is_up, turned_away, tmp) =
        (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)), Scratch::new());
    let (has_room, count) = (Arc::clone(&is_up), Arc::clone(&turned_away));
    let throttling = Receiver::with(move |_| {
        let is_taken = has_room.load(SeqCst);
        count.fetch_add(usize::from(!is_taken), SeqCst);
        Some(Reply::status(if is_taken { 200 } else { 429 }))
    });
    let (down, resetting) = (Receiver::start(), Receiver::start());
    let doors = [closed_port(), closed_port()];
    let [down_url, resetting_url] =
        doors.each_ref().map(|door| format!("http://{}", door.local_addr().unwrap()));
    let [down_door, resetting_door] = doors;
    serve(resetting_door, &resetting, &is_up);

    let mut apps =
        [down_url, resetting_url, throttling.url()].map(|url| sleeper(&url, &tmp, "60000").spawn());
    for (app, symptom) in apps.iter_mut().zip(["refused", "will be sent again", "429"]) {
        app.wait_for_line("wall ");
        assert!(app.stderr().contains(symptom), "{}", app.stderr());
    }
    is_up.store(true, SeqCst);
    serve(down_door, &down, &is_up);

    let [after_down, after_resets, after_429] = apps.map(|mut app| {
        app.wait_for_error_line("Uploads work again");
        app.finish()
    });
    assert_all_arrived_once(&down.requests(), &after_down, "down");
    assert_all_arrived_once(&resetting.requests(), &after_resets, "resets");
    assert_all_arrived_once(&throttling.requests()[turned_away.load(SeqCst)..], &after_429, "429");
    assert!(turned_away.load(SeqCst) < 20, "it did not back off");
}

#[test]
fn a_job_of_one_second_arrives_though_the_server_stumbles() {
    let (answered, tmp) = (AtomicUsize::new(0), Scratch::new());
    let server = Receiver::with(move |_| {
        [None, Some(429), Some(200)][answered.fetch_add(1, SeqCst).min(2)].map(Reply::status)
    });
    let job = sleeper(&server.url(), &tmp, "1000").env("PYROSCOPE_UPLOAD_INTERVAL", "");
    let output = job.env("PYROSCOPE_PROFILING_INTERVAL", "2ms").run();
    let accepted = &server.requests()[2..];
    let [(from, until)] = accepted.iter().map(span).collect::<Vec<_>>()[..] else { panic!("{output}") };
    // This thread never moves, so a tick that comes late cannot give its time to another stack.
    let arrived = total_in(&store(accepted), "FinalizerThread.run");
    eprintln!("{arrived} ns of a window of {}", until - from);
    assert!((spent(&output, "wall") / 100 * 99..until - from + 2_000_000).contains(&arrived), "{output}");
}
