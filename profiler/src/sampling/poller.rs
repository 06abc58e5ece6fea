//! A thread of ours that joins the JVM, and looks at other threads in rounds.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use pyrite_core::hotspot::jni::Jni;
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;

use super::chance;

/// Rounds take at most one part in so many of the time.
const REST_FACTOR: u32 = 80;
/// However long a round was held up, as by a collection.
const LONGEST_REST: Duration = Duration::from_secs(2);
/// A JVM that is ending never lets a call return.
const LONGEST_STOP: Duration = Duration::from_secs(2);

/// Dropping it has one last round made, and waits for that.
pub struct Poller {
    stop: Sender<()>,
    ended: Receiver<()>,
}

pub struct Rounds {
    stop: Receiver<()>,
    interval: Duration,
    last: Instant,
}

impl Poller {
    /// `run` is the thread's work.
    pub fn start(
        name: &str,
        interval_nanos: u64,
        run: impl FnOnce(Rounds) + Send + 'static,
    ) -> io::Result<Self> {
        let ((stop, stopped), (running, ended)) = (mpsc::channel(), mpsc::channel());
        let rounds =
            Rounds { stop: stopped, interval: Duration::from_nanos(interval_nanos), last: Instant::now() };
        os::spawn(name, move || {
            let _running: Sender<()> = running;
            run(rounds);
        })?;
        Ok(Self { stop, ended })
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        _ = self.stop.send(());
        _ = self.ended.recv_timeout(LONGEST_STOP);
    }
}

impl Rounds {
    /// Stays out of the JVM until the condition holds. Returns false if the poller was dropped first.
    pub fn wait_until(&mut self, condition: impl Fn() -> bool) -> bool {
        while !condition() {
            self.last = Instant::now();
            if !self.rest(self.interval.max(Duration::from_millis(10))) {
                return false;
            }
        }
        true
    }

    /// Makes rounds until the poller is dropped. Each is told the nanoseconds that it stands for.
    pub fn run<State>(
        mut self,
        vm: &Vm,
        prepare: impl FnOnce(Jni) -> Option<State>,
        round: impl Fn(&mut State, Jni, u64),
    ) {
        vm.with_jni(|jni| {
            let (mut state, mut spent) = (prepare(jni)?, Duration::ZERO);
            loop {
                let mean = self.interval.max((spent * REST_FACTOR).min(LONGEST_REST));
                // At a fixed rate, rounds could keep in step with the application.
                let goes_on =
                    self.rest(mean / 2 + Duration::from_nanos(chance::below(mean.as_nanos() as u64)));
                let began = Instant::now();
                round(&mut state, jni, (began - std::mem::replace(&mut self.last, began)).as_nanos() as u64);
                // A running mean, so that one round that lost its CPU leaves no long gap.
                spent = (spent * 3 + began.elapsed()) / 4;
                if !goes_on {
                    return Some(());
                }
            }
        });
    }

    fn rest(&self, time: Duration) -> bool {
        self.stop.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
    }
}
