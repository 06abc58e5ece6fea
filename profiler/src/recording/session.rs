//! One recording, from its start to its stop, and what falls due in between.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyrite_options::{Action, Arguments, Deadline, Output};

use super::jfr::JfrFile;
use super::worker::Worker;
use super::{Delivery, Error, report};
use crate::engines::{Collector, Engines, notes};
use crate::log::log;
use crate::os;
use crate::store::{Keep, Tap};

/// Without `memlimit`. A recording that is forgotten for a month must not cost the application its memory.
const DEFAULT_STORAGE_BYTES: u64 = if usize::BITS == 64 { 1 << 30 } else { 256 << 20 };
/// What a `kill -9` loses of a JFR recording.
const JFR_FLUSH_PERIOD: Duration = Duration::from_secs(2);

pub struct Session {
    arguments: Arguments,
    collector: Arc<Mutex<Collector>>,
    engines: Option<Engines>,
    worker: Option<Worker>,
    notes: Option<notes::Intake>,
    outlet: Outlet,
    started: Instant,
    loop_index: u64,
    flush_at: Option<Instant>,
    rotate_at: Option<Instant>,
    stop_at: Option<Instant>,
}

/// Where samples go while the recording runs.
enum Outlet {
    /// They wait for a dump.
    None,
    Jfr(Box<JfrFile>),
    Sink(Delivery),
}

impl Session {
    pub fn start(
        arguments: &Arguments,
        collector: &Arc<Mutex<Collector>>,
        delivery: Option<Delivery>,
    ) -> Result<Self, Error> {
        let writes_jfr = arguments.output == Some(Output::Jfr) && delivery.is_none();
        if writes_jfr && arguments.file.is_none() {
            return Err("Flight Recorder output file is not specified".into());
        }
        open_windows(
            &mut os::lock(collector),
            arguments,
            delivery.as_ref().map(|delivery| delivery.keep),
            writes_jfr,
        )?;
        let worker = Worker::start(Arc::clone(collector))
            .map_err(|error| format!("Could not start a thread: {error}"))?;
        let engines = Engines::start(arguments, collector, worker.thread())?;
        // The file comes last, so that a start that fails leaves an earlier recording alone.
        let outlet = match delivery {
            Some(delivery) => Outlet::Sink(delivery),
            None if writes_jfr => {
                let start_nanos = os::lock(collector).store.profile(Tap::Stream).start_nanos;
                Outlet::Jfr(Box::new(JfrFile::open(arguments, 0, start_nanos)?))
            }
            None => Outlet::None,
        };
        let started = Instant::now();
        Ok(Self {
            arguments: arguments.clone(),
            collector: Arc::clone(collector),
            engines: Some(engines),
            worker: Some(worker),
            notes: writes_jfr.then(notes::Intake::open),
            started,
            loop_index: 0,
            flush_at: outlet.period().and_then(|period| started.checked_add(period)),
            rotate_at: arguments.loop_every.and_then(next_occurrence),
            stop_at: arguments.timeout.and_then(next_occurrence),
            outlet,
        })
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn writes_jfr(&self) -> bool {
        matches!(self.outlet, Outlet::Jfr(_))
    }

    /// By its `timeout`, or because the JDK's recording of `jfrsync` was stopped.
    pub fn is_over(&self) -> bool {
        self.stop_at.is_some_and(|at| Instant::now() >= at)
            || matches!(&self.outlet, Outlet::Jfr(file) if file.has_jdk_ended())
    }

    /// Does what is due, and returns when to call again.
    pub fn run_due(&mut self) -> Option<Instant> {
        let now = Instant::now();
        let mut result = Ok(());
        if self.rotate_at.is_some_and(|at| now >= at) {
            result = self.rotate();
            self.rotate_at = self.arguments.loop_every.and_then(next_occurrence);
        } else if let Some((at, period)) = self.flush_at.filter(|&at| now >= at).zip(self.outlet.period()) {
            result = self.flush();
            self.flush_at = at.checked_add(period).filter(|&next| next > now).or(now.checked_add(period));
        }
        if let Err(error) = result {
            log!(Error, "{error}");
        }
        [self.flush_at, self.rotate_at, self.stop_at].into_iter().flatten().min()
    }

    /// Passes on the samples since the last flush.
    pub fn flush(&mut self) -> Result<(), Error> {
        let has_sink = matches!(self.outlet, Outlet::Sink(_));
        let cut = || {
            let mut collector = os::lock(&self.collector);
            // Readers add up all the live objects in a JFR file, so it gets them only as it ends.
            if has_sink {
                collector.count_live(&[Tap::Stream]);
            }
            // Sums that wait for a dump refer to names, and give way only when storage is full.
            let may_forget = !collector.store.is_open(Tap::Totals) || collector.store.is_full();
            let forget = may_forget && collector.store.has_stale_names();
            collector.cut(Tap::Stream, forget)
        };
        match &mut self.outlet {
            Outlet::None => Ok(()),
            Outlet::Jfr(file) => file.append(cut()),
            Outlet::Sink(delivery) => {
                (delivery.sink)(cut());
                Ok(())
            }
        }
    }

    pub fn end_chunk(&mut self) -> Result<(), Error> {
        let flushed = self.flush();
        match &mut self.outlet {
            Outlet::Jfr(file) => flushed.and(file.end_chunk()),
            _ => flushed,
        }
    }

    /// Ends one round of `loop`. Sampling goes on meanwhile.
    fn rotate(&mut self) -> Result<(), Error> {
        os::lock(&self.collector).count_live(&[Tap::Totals, Tap::Stream]);
        let ended = self.end_chunk();
        let profile = {
            let mut collector = os::lock(&self.collector);
            let forget = matches!(self.outlet, Outlet::None) && collector.store.has_stale_names();
            collector.cut(Tap::Totals, forget)
        };
        self.loop_index += 1;
        match &mut self.outlet {
            Outlet::Jfr(file) => file.move_on(&self.arguments, self.loop_index).and(ended),
            Outlet::None if self.arguments.output.is_some() => {
                report::write(&profile, &self.arguments, self.loop_index - 1, None)
            }
            _ => ended,
        }
    }

    /// Also returns the arguments and loop index of the report that the start asked for, if it did.
    pub fn stop(mut self) -> (Option<(Arguments, u64)>, Result<(), Error>) {
        self.worker = None;
        self.notes = None;
        self.engines = None;
        let mut ended = self.end_chunk();
        let has_report = matches!(self.outlet, Outlet::None) && self.arguments.output.is_some();
        os::lock(&self.collector).store.pause();
        if let Outlet::Jfr(file) = self.outlet {
            ended = ended.and(file.close());
        }
        (has_report.then_some((self.arguments, self.loop_index)), ended)
    }
}

impl Outlet {
    fn period(&self) -> Option<Duration> {
        match self {
            Self::None => None,
            Self::Jfr(_) => Some(JFR_FLUSH_PERIOD),
            Self::Sink(delivery) => delivery.window,
        }
    }
}

fn open_windows(
    collector: &mut Collector,
    arguments: &Arguments,
    sink: Option<Keep>,
    writes_jfr: bool,
) -> Result<(), Error> {
    let limit = usize::try_from(arguments.mem_limit.unwrap_or(DEFAULT_STORAGE_BYTES)).unwrap_or(usize::MAX);
    collector.prepare(arguments.depth, limit).map_err(|_| "Not enough memory for the sample buffers")?;
    let store = &mut collector.store;
    if arguments.action != Some(Action::Resume) || !store.is_open(Tap::Totals) {
        store.open(
            Tap::Totals,
            sink.is_none().then_some(if arguments.threads { Keep::SumsByThread } else { Keep::Sums }),
        );
    }
    store.open(Tap::Stream, sink.or(writes_jfr.then_some(Keep::Timeline)));
    Ok(())
}

fn next_occurrence(deadline: Deadline) -> Option<Instant> {
    Instant::now().checked_add(deadline.remaining(report::local_time().seconds_since_midnight()))
}
