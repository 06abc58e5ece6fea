//! `start`, `stop` and `dump`.

use std::sync::Arc;
use std::time::Instant;

use pyrite_core::os::clock;
use pyrite_core::store::{Budget, Extras, Interest, LiveQuery, Purpose};
use pyrite_options::{Action, Arguments, JAR_RECORDING, Output};

use super::answer::Answer;
use super::recordings::{MOST_RUNNING, Recording, Recordings};
use super::run::{Ended, Run};
use super::worker::Worker;
use super::{Error, Sink, error, history, jfr, report, support};
use crate::log::{Log, log};
use crate::sampling::{self, Sampling, SharedEngine, Subscription};
use crate::{telemetry, threads};

pub struct Profiler {
    pub recordings: Recordings,
    sampling: Sampling,
    /// Present while a recording runs.
    worker: Option<Worker>,
}

impl Profiler {
    pub fn new(engines: Vec<Box<dyn SharedEngine>>) -> Self {
        Self { recordings: Recordings::default(), sampling: Sampling::new(engines), worker: None }
    }

    /// `open_sink` is given the recording's log, and the budget of its outputs. A start that fails leaves the earlier
    /// recording of that name as it was.
    pub fn start(
        &mut self,
        arguments: &Arguments,
        command_log: &Log,
        open_sink: impl FnOnce(&Arc<Log>, Budget) -> Result<Option<Sink>, Error>,
    ) -> Result<(), Error> {
        let name = arguments.name.as_deref();
        // A history is among the samples that `resume` keeps.
        let resumed = self.recordings.get(name).filter(|_| arguments.action == Some(Action::Resume));
        let arguments = &Arguments {
            keep: arguments.keep.or(resumed.and_then(|it| it.arguments.keep)),
            ..arguments.clone()
        };
        self.check_room(arguments, command_log)?;
        // The frees of the pause were not seen.
        if resumed.is_some_and(|it| it.arguments.leak || arguments.leak) {
            return Err(support::ReportError::LeakResumed.into());
        }
        let log = command_log.for_recording(arguments.log_file.as_deref()).map_err(|error| Error::File {
            what: "open log file",
            path: arguments.log_file.clone().unwrap_or_default().into(),
            error,
            cure: "The profiled process must be able to write there".to_owned(),
        })?;
        let budget = Budget::new(arguments.mem_limit);
        let sharing = 1 + self.recordings.running().filter(|it| it.arguments.mem_limit.is_none()).count();
        let output_budget = budget.shared_among(sharing);
        support::check(arguments, arguments.uploads() || name == Some(JAR_RECORDING))?;
        telemetry::learn_of_jvm();
        let sink = open_sink(&log, output_budget)?;

        let start_nanos = resumed.map_or_else(clock::monotonic_nanos, |recording| recording.start_nanos);
        let mut fresh = None;
        let subscription = match resumed {
            Some(Recording { subscription, .. }) => {
                subscription.resume(interest(arguments), budget);
                subscription
            }
            None => fresh.insert(Subscription::new(self.sampling.collector(), interest(arguments), budget)),
        };
        let run = Self::ensure_worker(&mut self.worker, &self.sampling).and_then(|worker| {
            Run::start(arguments, subscription, sink, &log, output_budget, || {
                Ok(self.sampling.join(subscription, arguments, budget, worker)?)
            })
        });
        let run = match run {
            Ok(run) => run,
            Err(error) => {
                self.sampling.leave(subscription);
                subscription.close_outputs();
                self.release_worker();
                return Err(error);
            }
        };
        let earlier = self.recordings.remove(name).map(|recording| recording.subscription);
        let subscription = fresh.or(earlier).expect("a subscription is fresh or resumed");
        let arguments = arguments.clone();
        self.recordings.add(Recording {
            arguments,
            log,
            run: Some(run),
            subscription,
            closed_jfr: None,
            awaits_stop: false,
            start_nanos,
        });
        Ok(())
    }

    fn check_room(&self, arguments: &Arguments, command_log: &Log) -> Result<(), Error> {
        if let Some(earlier) = self.recordings.get(arguments.name.as_deref()) {
            if earlier.is_running() {
                return Err(Error::AlreadyStarted(arguments.name.clone()));
            }
            earlier.log.replay_to(command_log);
        }
        if self.recordings.running().count() >= MOST_RUNNING {
            return Err(Error::TooManyRecordings);
        }
        let Some(file) = &arguments.file else { return Ok(()) };
        let is_same = |other: &String| std::path::absolute(other).ok() == std::path::absolute(file).ok();
        match self.recordings.running().find(|other| other.arguments.file.as_ref().is_some_and(is_same)) {
            Some(other) => Err(Error::FileInUse { path: file.into(), other: other.arguments.name.clone() }),
            None => Ok(()),
        }
    }

    fn ensure_worker(worker: &mut Option<Worker>, sampling: &Sampling) -> Result<std::thread::Thread, Error> {
        let worker = match worker {
            Some(worker) => worker,
            none => none
                .insert(Worker::start(Arc::clone(sampling.collector())).map_err(sampling::Error::NoThread)?),
        };
        Ok(worker.thread())
    }

    fn release_worker(&mut self) {
        if self.recordings.running().next().is_none() {
            self.worker = None;
        }
    }

    pub fn stop(&mut self, arguments: &Arguments, log: &Log) -> Result<Answer, Error> {
        let (name, running) = (arguments.name.clone(), self.recordings.running_names());
        let Some(recording) = self.recordings.get_mut(name.as_deref()) else {
            let has_nothing_to_report = arguments.output.is_some() && running.is_empty();
            return Err(if has_nothing_to_report {
                Error::NotStarted { name, running }
            } else {
                Error::NotActive { name, running }
            });
        };
        recording.log.replay_to(log);
        let Some(seconds) = recording.run.as_ref().map(|run| run.age().as_secs()) else {
            if arguments.output.is_none() {
                let is_awaited = std::mem::take(&mut recording.awaits_stop);
                return if is_awaited {
                    Ok(Answer::default())
                } else {
                    Err(Error::NotActive { name, running })
                };
            }
            if !running.is_empty() {
                log!(
                    Warn,
                    "This is the report of a recording that had stopped before{}",
                    error::hint("stop", &running)
                );
            }
            return self.dump(arguments, log);
        };
        recording.subscription.amend_live_query(LiveQuery::of(arguments));
        recording.awaits_stop = arguments.output == Some(Output::RawTraces);
        let Ended { outcome, reservation, .. } = Self::end(&mut self.sampling, recording);
        let has_report = recording.subscription.is_open(Purpose::Totals) || recording.has_history();
        if arguments.output.is_none() {
            report::log_losses(&recording.subscription);
        }
        let has_posted = recording.posts_for(arguments);
        // What became of the last uploads.
        if recording.arguments.uploads() {
            recording.log.replay_to(log);
        }
        self.release_worker();
        let mut answer = match arguments.output {
            Some(_) if has_posted => Answer::default(),
            Some(_) if has_report => self.dump(arguments, log)?,
            Some(_) => {
                Answer::notice("The samples of this recording went to a server, so there is no report\n")
            }
            None => Answer::notice(format!(
                "Profiling stopped after {seconds} seconds. No dump options specified\n"
            )),
        };
        (answer.reservation, answer.failure) = (reservation, outcome.err());
        Ok(answer)
    }

    /// Stops a recording that runs.
    fn end(sampling: &mut Sampling, recording: &mut Recording) -> Ended {
        let run = recording.run.take().expect("the recording runs");
        sampling.leave(&recording.subscription);
        recording.closed_jfr = run.jfr_path().map(Into::into);
        run.end(&recording.subscription)
    }

    /// Stops these running recordings, and writes each as its start asked.
    pub fn end_where(&mut self, is_due: impl Fn(&Recording) -> bool) {
        for recording in
            self.recordings.iter_mut().filter(|recording| recording.is_running() && is_due(recording))
        {
            Arc::clone(&recording.log).during(|| {
                let Ended { outcome, report, reservation: _until_written } =
                    Self::end(&mut self.sampling, recording);
                report::log_losses(&recording.subscription);
                let written = report.map_or(Ok(()), |(arguments, loop_index)| {
                    report::write(
                        &recording.subscription.profile(Purpose::Totals),
                        &arguments,
                        loop_index,
                        None,
                    )
                });
                if let Err(error) = outcome.and(written) {
                    log!(Error, "{error}");
                }
            });
        }
        self.release_worker();
    }

    /// Does what is due in each recording, and returns when to call again.
    pub fn run_due(&mut self) -> Option<Instant> {
        self.end_where(|recording| recording.run.as_ref().is_some_and(Run::is_over));
        let run_due = |Recording { run, log, subscription, .. }: &mut Recording| {
            run.as_mut().and_then(|run| log.during(|| run.run_due(subscription)))
        };
        self.recordings.iter_mut().filter_map(run_due).min()
    }

    pub fn cut_window(&mut self, name: &str) {
        if let Some(Recording { run: Some(run), log, subscription, .. }) = self.recordings.get_mut(Some(name))
        {
            log.during(|| run.flush_sink(subscription));
        }
    }

    pub fn dump(&mut self, arguments: &Arguments, log: &Log) -> Result<Answer, Error> {
        let (name, running) =
            (history::addressee(&self.recordings, arguments), self.recordings.running_names());
        self.refuse_file_of_another(arguments, name.as_deref())?;
        let recording =
            self.recordings.get_mut(name.as_deref()).ok_or(Error::NotStarted { name, running })?;
        recording.log.replay_to(log);
        if recording.posts_for(arguments)
            && let Some(run) = &mut recording.run
        {
            run.flush_sink(&recording.subscription);
            return Ok(Answer::default());
        }
        let from_history = arguments.has_range() || !recording.subscription.is_open(Purpose::Totals);
        if !from_history {
            report::log_losses(&recording.subscription);
            if arguments.output == Some(Output::Jfr) && jfr::dump(recording, arguments)? {
                return Ok(Answer::default());
            }
        }
        if recording.is_running() {
            threads::refresh_names();
        }
        let mut profile = if from_history {
            history::profile(recording, arguments)?
        } else {
            recording.subscription.count_live(&[Purpose::Totals], LiveQuery::of(arguments));
            recording.subscription.profile(Purpose::Totals)
        };
        if arguments.leak && (from_history || !recording.arguments.leak) {
            return Err(support::ReportError::NoLeaks.into());
        }
        let by_thread = recording.arguments.threads;
        support::fit_report(&mut profile, arguments, by_thread || from_history)?;
        Ok(Answer::report(profile, arguments, by_thread || arguments.threads))
    }

    /// A report must not replace a JFR file that is being written. Only that recording's own JFR dump may name it.
    fn refuse_file_of_another(&self, arguments: &Arguments, name: Option<&str>) -> Result<(), Error> {
        let Some(path) = report::output_path(arguments, 0) else { return Ok(()) };
        let is_flush = arguments.output == Some(Output::Jfr) && !arguments.has_range();
        let mut others = self.recordings.running().filter(|it| !(is_flush && it.name() == name));
        match others.find(|it| {
            it.run.as_ref().and_then(Run::jfr_path).is_some_and(|live| jfr::is_same_file(live, &path))
        }) {
            Some(other) => Err(Error::FileInUse { path, other: other.arguments.name.clone() }),
            None => Ok(()),
        }
    }
}

fn interest(arguments: &Arguments) -> Interest {
    Interest {
        depth: arguments.depth,
        finds_leaks: arguments.leak,
        extras: Extras::of(arguments),
        rate_limits: arguments.jfr.rate_limits,
        live: LiveQuery::of(arguments),
        omits_kernel_frames: matches!(arguments.event.as_deref(), Some("ctimer" | "itimer")),
        marks_windows: arguments.begin.is_some() || arguments.end.is_some(),
    }
}
