//! One run of a recording, from its start to its stop: its outputs, and what falls due in between.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pyrite_core::os::clock;
use pyrite_core::os::file::Reservation;
use pyrite_core::store::{Budget, LiveQuery, Purpose, Retention};
use pyrite_options::{Action, Arguments, Deadline, Jfr};

use super::jfr::JfrFile;
use super::lease::Lease;
use super::{Error, Sink, report, reservation};
use crate::annotations::notes;
use crate::log::{Log, Registration, log};
use crate::sampling::Subscription;

/// What a `kill -9` loses of a JFR recording.
const JFR_FLUSH_PERIOD: Duration = Duration::from_secs(2);
/// The same with `jfropts=mem`.
const RARE_FLUSH_PERIOD: Duration = Duration::from_secs(60);
/// How exactly a history knows when a thread slept.
const HISTORY_PERIOD: Duration = Duration::from_secs(1);

pub struct Run {
    /// Those of the start, with the file that was reserved.
    arguments: Arguments,
    started: Instant,
    loop_index: u64,
    jfr: Option<(JfrFile, notes::Listener)>,
    sink: Option<Sink>,
    /// The start has asked for a report, at the end of each round of `loop` and of the run.
    has_report: bool,
    has_told_of_thinning: bool,
    jfr_due: Option<Periodic>,
    sink_due: Option<Periodic>,
    history_due: Option<Periodic>,
    rotate_at: Option<Instant>,
    stop_at: Option<Instant>,
    lease: Option<Lease>,
    reservation: Option<Reservation>,
    _log: Registration,
}

/// What is left of a run.
pub struct Ended {
    pub outcome: Result<(), Error>,
    /// The arguments and the loop index of the report that the start asked for, if it did.
    pub report: Option<(Arguments, u64)>,
    pub reservation: Option<Reservation>,
}

struct Periodic {
    period: Duration,
    at: Instant,
}

impl Run {
    /// `start_sampling` is called once the windows are open. `budget` is for the outputs.
    pub fn start(
        arguments: &Arguments,
        subscription: &Subscription,
        sink: Option<Sink>,
        log: &Arc<Log>,
        budget: Budget,
        start_sampling: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let take_lease = |path: &str| {
            let cure = "A recording with `lease` lasts only as long as that file".to_owned();
            Lease::take(path).map_err(|error| Error::File {
                what: "find the lease",
                path: path.into(),
                error,
                cure,
            })
        };
        let lease = arguments.lease.as_deref().map(take_lease).transpose()?;
        let (arguments, reservation) = reservation::reserve(arguments);
        // Beside a sink, a format alone asks for nothing: a report would have only standard output to go to.
        let has_output = arguments.file.is_some() || arguments.output.is_some() && sink.is_none();
        let writes_jfr = arguments.records_to_jfr_file();
        let has_totals = has_output || sink.is_none() && arguments.keep.is_none();
        if arguments.action != Some(Action::Resume) || has_totals != subscription.is_open(Purpose::Totals) {
            let sums = if arguments.threads { Retention::SumsByThread } else { Retention::Sums };
            subscription.open(Purpose::Totals, has_totals.then_some(sums));
        }
        let start_nanos = clock::epoch_nanos();
        subscription.open(Purpose::File, writes_jfr.then_some(Retention::Timeline));
        subscription.open(Purpose::Upload, sink.as_ref().map(|_| Retention::Timeline));
        subscription.keep_history(arguments.keep);
        let registration = log.register();
        start_sampling()?;
        // The file comes last, so that a start that fails leaves an earlier one alone.
        let jfr = writes_jfr.then(|| JfrFile::open(&arguments, budget, start_nanos)).transpose()?;
        let started = Instant::now();
        let is_in_memory = arguments.jfr.options & Jfr::IN_MEMORY != 0;
        let flush_period = if is_in_memory { RARE_FLUSH_PERIOD } else { JFR_FLUSH_PERIOD };
        let every = |period| Some(Periodic { period, at: started.checked_add(period)? });
        Ok(Self {
            started,
            loop_index: 0,
            has_report: has_output && !writes_jfr,
            has_told_of_thinning: false,
            jfr_due: jfr.as_ref().and_then(|_| every(flush_period)),
            sink_due: sink.as_ref().and_then(|sink| every(sink.period?)),
            history_due: arguments.keep.and_then(|_| every(HISTORY_PERIOD)),
            rotate_at: arguments.loop_every.and_then(next_occurrence),
            stop_at: arguments.timeout.and_then(next_occurrence),
            lease,
            jfr: jfr.map(|file| (file, notes::Listener::open())),
            sink,
            arguments,
            reservation,
            _log: registration,
        })
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn jfr_path(&self) -> Option<&Path> {
        self.jfr.as_ref().map(|(file, _)| file.path())
    }

    pub fn jfr_bytes(&self) -> usize {
        self.jfr.as_ref().map_or(0, |(file, _)| file.bytes())
    }

    /// Where its samples go, for `status`.
    pub fn outputs(&self) -> Vec<String> {
        let file = self.jfr_path().map(|path| path.display().to_string());
        let report =
            self.has_report.then(|| self.arguments.file.clone().unwrap_or("standard output".to_owned()));
        [file, report, self.sink.as_ref().map(|sink| sink.description.clone())]
            .into_iter()
            .flatten()
            .collect()
    }

    /// By its `timeout` or its `lease`, or because the JDK's recording of `jfrsync` was stopped.
    pub fn is_over(&self) -> bool {
        self.stop_at.is_some_and(|at| Instant::now() >= at)
            || self.lease.as_ref().is_some_and(Lease::has_ended)
            || self.jfr.as_ref().is_some_and(|(file, _)| file.has_jdk_ended())
    }

    /// Does what is due, and returns when to call again.
    pub fn run_due(&mut self, subscription: &Subscription) -> Option<Instant> {
        let now = Instant::now();
        self.lease.iter_mut().for_each(Lease::check);
        self.jfr.iter_mut().for_each(|(file, _)| file.gauges.read_if_due());
        if self.sink_due.as_mut().is_some_and(|due| due.has_come(now)) {
            self.flush_sink(subscription);
        }
        if self.history_due.as_mut().is_some_and(|due| due.has_come(now)) {
            subscription.expire_history();
        }
        let result = if self.rotate_at.is_some_and(|at| now >= at) {
            let rotated = self.rotate(subscription);
            self.rotate_at = self.arguments.loop_every.and_then(next_occurrence);
            rotated
        } else {
            self.flush_jfr_if_due(subscription, now)
        };
        if let Err(error) = result {
            log!(Error, "{error}");
        }
        self.tell_of_thinning(subscription);
        let periodic =
            [&self.jfr_due, &self.sink_due, &self.history_due].into_iter().flatten().map(|due| due.at);
        periodic.chain(self.rotate_at).chain(self.stop_at).min()
    }

    /// A file's failure is reported only as it begins.
    fn flush_jfr_if_due(&mut self, subscription: &Subscription, now: Instant) -> Result<(), Error> {
        let Some(((file, _), due)) = self.jfr.as_mut().zip(self.jfr_due.as_mut()) else { return Ok(()) };
        let was_stalled = file.is_stalled();
        if due.has_come(now) || !was_stalled && subscription.is_flush_due() {
            file.append(subscription).or_else(|error| if was_stalled { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }

    pub fn flush_sink(&mut self, subscription: &Subscription) {
        if let Some(sink) = &mut self.sink {
            // Readers add up all the live objects in a JFR file, so only a sink gets them each time.
            subscription.count_live(&[Purpose::Upload], LiveQuery::default());
            (sink.take)(subscription.cut(Purpose::Upload));
        }
    }

    /// Writes all that has happened so far to the JFR file, if there is one.
    pub fn end_chunk(&mut self, subscription: &Subscription) -> Result<(), Error> {
        self.jfr.as_mut().map_or(Ok(()), |(file, _)| file.end_chunk(subscription))
    }

    fn tell_of_thinning(&mut self, subscription: &Subscription) {
        if !self.has_told_of_thinning && subscription.counts().thinnings > 0 {
            self.has_told_of_thinning = true;
            log!(
                Info,
                "The samples have reached `memlimit`, or memory is short, so rare stacks are thinned out. Totals stay true"
            );
        }
    }

    /// Ends one round of `loop`. Sampling goes on meanwhile.
    fn rotate(&mut self, subscription: &Subscription) -> Result<(), Error> {
        if !subscription.is_open(Purpose::Totals) {
            self.flush_sink(subscription);
            return Ok(());
        }
        subscription.count_live(&[Purpose::Totals, Purpose::File], LiveQuery::default());
        let ended = self.end_chunk(subscription);
        report::log_losses(subscription);
        let profile = subscription.cut(Purpose::Totals);
        self.loop_index += 1;
        match &mut self.jfr {
            Some((file, _)) => file.move_on(&self.arguments, self.loop_index).and(ended),
            None => report::write(&profile, &self.arguments, self.loop_index - 1, None),
        }
    }

    /// Closes the outputs of a recording that has taken its last samples.
    pub fn end(mut self, subscription: &Subscription) -> Ended {
        let mut outcome = self.end_chunk(subscription);
        self.flush_sink(subscription);
        self.tell_of_thinning(subscription);
        if let count @ 1.. = subscription.counts().overflowed {
            log!(Warn, "{count} samples are counted as [storage_overflow], without their stacks");
        }
        subscription.close_outputs();
        if let Some((file, listener)) = self.jfr {
            drop(listener);
            outcome = outcome.and(file.close());
        }
        let report = self.has_report.then_some((self.arguments, self.loop_index));
        Ended { outcome, report, reservation: self.reservation }
    }
}

impl Periodic {
    /// Whether the time has come. If so, this sets the next one.
    fn has_come(&mut self, now: Instant) -> bool {
        let has_come = now >= self.at;
        if has_come {
            self.at = Some(self.at + self.period).filter(|&next| next > now).unwrap_or(now + self.period);
        }
        has_come
    }
}

fn next_occurrence(deadline: Deadline) -> Option<Instant> {
    Instant::now().checked_add(deadline.remaining(report::local_time().seconds_since_midnight()))
}
