//! The commands on a terminal: `asprof top`, and the summary as the default.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use pyrite_e2e::{Process, Scratch, default_jvm, staged, wait_until};

use crate::profiling::asprof;

/// A command on a pseudo-terminal of 100 by 60.
struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    fn open(scratch: &Scratch, program: &str, words: &[&str]) -> Self {
        let (mut ours, mut theirs, mut size) =
            (0, 0, libc::winsize { ws_row: 60, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 });
        // SAFETY: the call gives two new descriptors.
        let [keyboard, theirs] = unsafe {
            assert_eq!(
                libc::openpty(
                    &mut ours,
                    &mut theirs,
                    std::ptr::null_mut(),
                    std::ptr::null_mut(),
                    &raw mut size
                ),
                0
            );
            // The copies are closed on exec, as these are not.
            [ours, theirs].map(|descriptor| File::from_raw_fd(descriptor).try_clone().unwrap())
        };
        let mut command = Command::new(staged(&format!("bin/{program}")));
        let stream = || theirs.try_clone().unwrap();
        command.args(words).current_dir(scratch.path()).stdin(stream()).stdout(stream()).stderr(stream());
        let take_terminal = || {
            // SAFETY: both calls are safe after a fork.
            unsafe { (libc::setsid(), libc::ioctl(0, libc::TIOCSCTTY as _, 0)) };
            Ok(())
        };
        // SAFETY: as above.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(60, 100, 0)));
        let (mut output, shared) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shared.lock().unwrap().process(&bytes[..length]);
            }
        });
        Self { child, keyboard, screen }
    }

    /// Types the keys, and waits until the screen has all these texts.
    #[track_caller]
    fn press(&mut self, keys: &str, texts: &[&str]) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        let contents = || Some(self.screen.lock().unwrap().screen().contents());
        wait_until(&format!("the screen has {texts:?}"), || {
            contents().filter(|all| texts.iter().all(|text| all.contains(text)))
        })
    }

    fn exit_code(&mut self) -> Option<i32> {
        let code = wait_until("it has ended", || self.child.try_wait().unwrap()).code();
        wait_until("the screen is given back", || {
            (!self.screen.lock().unwrap().screen().alternate_screen()).then_some(())
        });
        code
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
        eprintln!("{}", self.screen.lock().unwrap().screen().contents());
    }
}

fn pipeline(options: &str) -> Process {
    let launch = default_jvm().workload("Pipeline").env("SERVICE", "shop");
    let mut app = launch.args(["stdin", "1"]).agent(options).spawn();
    app.wait_for_line("ready");
    app
}

fn running(app: &Process) -> usize {
    asprof(app, &["status"]).stdout.matches(": started").count()
}

#[test]
fn top_shows_methods_callers_threads_and_events_beside_another_recording() {
    let (scratch, app) = (Scratch::new(), pipeline("start,event=cpu,quiet"));
    let mut top = Terminal::open(&scratch, "asprof", &["top", "-f", "%{SERVICE}.html", &app.pid_arg()]);
    eprintln!("{}", top.press("", &["Pipeline, pid ", "cpu: ", "Methods, by self", "java.util.regex."]));
    assert_eq!(running(&app), 2);
    top.press("m", &["Your methods", "Pipeline.validate"]);
    // A screen arrives in pieces.
    wait_until("the JDK's methods are gone", || (!top.press("", &[]).contains("java.util.")).then_some(()));
    eprintln!("{}", top.press("\r", &["Callers of Pipeline.", "Pipeline.lambda$main$0:", "Work.repeat:"]));
    top.press("\x7fo", &["Your methods, by total"]);
    top.press("t", &["Threads", "[main tid="]);
    top.press("ts", &["Saved shop.html"]);
    assert!(std::fs::read_to_string(scratch.file("shop.html")).unwrap().contains("Pipeline.validate"));
    top.press("e", &["wall: "]);
    top.press("e", &["alloc: ", "Pipeline.format"]);
    top.press("q", &[]);
    assert_eq!((top.exit_code(), running(&app)), (Some(0), 1));
    assert_eq!(app.finish().assert_success().stderr, "");
}

#[test]
fn top_leaves_nothing_running_however_it_ends() {
    let (scratch, app) = (Scratch::new(), pipeline(""));
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGKILL] {
        let mut top = Terminal::open(&scratch, "asprof", &["top", &app.pid_arg()]);
        top.press("", &["Pipeline.format"]);
        // SAFETY: the call has no preconditions, and the child has not been waited for.
        unsafe { libc::kill(top.child.id() as i32, signal) };
        if signal == libc::SIGKILL {
            wait_until("the lease has ended", || (running(&app) == 0).then_some(()));
        } else {
            assert_eq!((top.exit_code(), running(&app)), (Some(128 + signal), 0));
        }
    }
    let mut top = Terminal::open(&scratch, "asprof", &["top", &app.pid_arg()]);
    top.press("", &["Pipeline.format"]);
    app.finish().assert_success();
    top.press("", &["Process exited"]);
    assert_eq!(top.exit_code(), Some(0));
}

#[test]
fn the_summary_is_the_default_on_a_terminal() {
    let (scratch, app) = (Scratch::new(), pipeline(""));
    Terminal::open(&scratch, "asprof", &["-d", "1", &app.pid_arg()])
        .press("", &["Your code: ", "Pipeline.format:"]);
    asprof(&app, &["dump", "-f", &scratch.file("app.collapsed")]);
    Terminal::open(&scratch, "jfrconv", &["app.collapsed", "-"])
        .press("", &["Your code: ", "Pipeline.format"]);
    app.finish().assert_success();
}
