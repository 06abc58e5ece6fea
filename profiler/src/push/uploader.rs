//! The thread that sends the queue's uploads until each is taken or given up.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use pyrite_core::os::{self, clock};
use pyrite_core::store::Budget;
use pyrite_options::LogLevel;
use pyrite_options::upload::Destination;

use super::client::Client;
use super::failure::{Effect, Failure};
use super::log::{Log, forward_waiting_messages};
use super::queue::{Entry, Queue};
use super::request::Upload;

/// With the time to stop and encode, this stays under the 2 s by which an exit may be delayed.
const FLUSH_TIME: Duration = Duration::from_millis(1700);
const FLUSH_PAUSE: Duration = Duration::from_millis(100);
/// A short job should not wait out the whole flush for a server that is not there.
const FLUSH_TRIES_WHEN_ABSENT: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// The server refuses older profiles.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// An outage is logged at its start, and then this often.
const REMINDER: Duration = Duration::from_secs(60);

/// Dropping it sends what is queued, for a moment.
pub struct Uploader {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    settings: Destination,
    log: Log,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queue: Queue,
    flush_deadline: Option<Instant>,
    is_finished: bool,
    dropped_uploads: u64,
    dropped_samples: u64,
}

impl Uploader {
    pub fn start(mut settings: Destination, budget: Budget, log: Log) -> std::io::Result<Self> {
        settings.queue_bytes = settings.queue_bytes.min(budget.queue());
        let shared = Arc::new(Shared { settings, log, state: Mutex::default(), changed: Condvar::new() });
        let sender = Arc::clone(&shared);
        let thread = os::spawn("pyrite-upload", move || {
            sender.run();
            sender.state().is_finished = true;
            sender.changed.notify_all();
        });
        Ok(Self { shared, thread: Some(thread?) })
    }

    pub fn send(&self, upload: Upload) {
        let Shared { settings, changed, .. } = &*self.shared;
        let mut state = self.shared.state();
        state.queue.push(upload);
        let mut evicted = Vec::new();
        while state.queue.len() > 1
            && (state.queue.bytes() > settings.queue_bytes
                || state.queue.len() > settings.queue_length
                || pyrite_heap::is_reserve_low())
        {
            evicted.extend(state.queue.evict());
        }
        drop(state);
        changed.notify_all();
        self.shared
            .count_dropped(&evicted, "the queue is full (PYROSCOPE_PUSH_QUEUE_BYTES, _CAPACITY, memlimit)");
    }
}

impl Drop for Uploader {
    fn drop(&mut self) {
        let mut state = self.shared.state();
        state.flush_deadline = Some(Instant::now() + FLUSH_TIME);
        self.shared.changed.notify_all();
        let mut state = self.shared.wait(state, FLUSH_TIME, |state| state.is_finished);
        let unsent: Vec<_> = std::iter::from_fn(|| state.queue.evict()).collect();
        let is_finished = state.is_finished;
        drop(state);
        self.shared.count_dropped(&unsent, "profiling ended before the server took them");
        // Otherwise it is inside a request, and ends with that request's timeout.
        if let Some(thread) = self.thread.take().filter(|_| is_finished) {
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn run(&self) {
        let mut client = Client::new(&self.settings);
        let (mut failures, mut flush_tries) = (0, 0);
        let mut reported: Option<Instant> = None;
        while let Some((entry, is_flushing)) = self.next() {
            let refusal = |reason: &str| Err(Failure::new(Effect::Refused, reason.to_owned()));
            let outcome = if entry.queued.elapsed() > LONGEST_WAIT {
                refusal("it waited for over an hour")
            } else {
                // A panic must cost one upload, not all that follow.
                os::catch_panic(|| client.send(&entry.upload)).unwrap_or_else(|| refusal("internal error"))
            };
            let Err(failure) = outcome else {
                self.state().queue.succeed(&entry);
                if reported.take_if(|_| !self.state().queue.has_failed_uploads()).is_some() {
                    self.log.write(LogLevel::Info, "Uploads work again");
                }
                self.log.write(LogLevel::Debug, &format!("Uploaded {} bytes", entry.upload.body.len()));
                failures = 0;
                continue;
            };
            let message = format!("Error uploading snapshot: {}", failure.reason);
            let given_up = self.state().queue.fail(&entry, failure.effect, self.settings.max_tries);
            if let Some(why) = given_up {
                self.log.write(LogLevel::Error, &message);
                self.count_dropped(&[entry], why);
                continue;
            }
            if reported.is_none_or(|reported| reported.elapsed() > REMINDER) {
                reported = Some(Instant::now());
                self.log
                    .write(LogLevel::Error, &format!("{message}. Profiles are kept, and will be sent again"));
            }
            flush_tries += u32::from(is_flushing && failure.effect == Effect::Absent);
            if flush_tries >= FLUSH_TRIES_WHEN_ABSENT {
                return;
            }
            let pause = if is_flushing { FLUSH_PAUSE } else { pause(failures, failure.retry_after) };
            failures += 1;
            forward_waiting_messages();
            drop(self.wait(self.state(), pause, |state| state.flush_deadline.is_some() != is_flushing));
        }
    }

    /// The upload to send, and whether we are flushing. `None` when the work is over.
    fn next(&self) -> Option<(Arc<Entry>, bool)> {
        forward_waiting_messages();
        let is_idle = |state: &mut State| state.queue.next(false).is_none() && state.flush_deadline.is_none();
        let state = self.changed.wait_while(self.state(), is_idle).unwrap_or_else(PoisonError::into_inner);
        let is_late = state.flush_deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let is_flushing = state.flush_deadline.is_some();
        Some((state.queue.next(is_flushing).filter(|_| !is_late)?, is_flushing))
    }

    fn count_dropped(&self, entries: &[Arc<Entry>], why: &str) {
        if entries.is_empty() {
            return;
        }
        let samples: u64 = entries.iter().map(|entry| entry.upload.samples).sum();
        let mut state = self.state();
        state.dropped_uploads += entries.len() as u64;
        state.dropped_samples += samples;
        let totals = format!("{} uploads, {} samples", state.dropped_uploads, state.dropped_samples);
        drop(state);
        self.log.write(
            LogLevel::Warn,
            &format!("Dropped {} uploads with {samples} samples: {why}. In all: {totals}", entries.len()),
        );
    }

    fn state(&self) -> MutexGuard<'_, State> {
        os::lock(&self.state)
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Duration,
        until: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        self.changed
            .wait_timeout_while(state, limit, |state| !until(state))
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }
}

/// Uniform up to 1, 2, 4... seconds, so that a fleet does not return all at once.
fn pause(earlier_failures: u32, retry_after: Option<Duration>) -> Duration {
    let ceiling = Duration::from_secs(1 << earlier_failures.min(5)).min(LONGEST_PAUSE);
    Duration::from_nanos(clock::jitter(ceiling.as_nanos() as u64))
        .max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_are_bounded_and_honour_the_server() {
        assert!(pause(0, None) <= Duration::from_secs(1));
        assert!(pause(u32::MAX, None) <= LONGEST_PAUSE);
        assert_eq!(pause(0, Some(Duration::from_secs(7))), Duration::from_secs(7));
        assert_eq!(pause(0, Some(Duration::MAX)), LONGEST_RETRY_AFTER);
    }
}
