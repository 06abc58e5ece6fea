//! Waiting out a collection.

use crate::attach::Jvm;
use crate::interrupt;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 30;
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy)]
pub enum End {
    Done,
    Interrupted,
    Exited,
}

/// Draws a bar meanwhile, if stderr is a terminal.
pub fn wait(jvm: &Jvm, duration: Duration) -> End {
    let on_terminal =
        std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let mut drawn = String::new();
    let mut draw = |line: String| {
        if on_terminal && line != drawn {
            let _ = write!(std::io::stderr(), "{CLEAR_LINE}{line}");
            drawn = line;
        }
    };
    let started = Instant::now();
    let end = loop {
        let elapsed = started.elapsed();
        if !jvm.process.is_alive() {
            break End::Exited;
        } else if interrupt::check().is_err() {
            break End::Interrupted;
        } else if elapsed >= duration {
            break End::Done;
        }
        let bar = "#".repeat((elapsed.div_duration_f64(duration) * BAR_WIDTH as f64) as usize);
        let left = (duration - elapsed).as_secs_f64().ceil();
        draw(format!("[{bar:-<BAR_WIDTH$}] {left} s left; Ctrl-C reports now"));
        std::thread::sleep(TICK.min(duration - elapsed));
    };
    draw(String::new());
    end
}

pub fn exits_soon(jvm: &Jvm) -> bool {
    (0..20).any(|_| {
        std::thread::sleep(TICK);
        !jvm.process.is_alive()
    })
}
