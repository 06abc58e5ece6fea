//! The recordings of this process, running or stopped, by name.

use std::path::PathBuf;
use std::sync::Arc;

use pyrite_core::store::Purpose;
use pyrite_options::{Arguments, PRIVATE_RECORDING_PREFIX};

use super::run::Run;
use crate::log::Log;
use crate::sampling::Subscription;

pub const MOST_RUNNING: usize = 8;
/// Of those with a name. An older one makes way.
const MOST_STOPPED: usize = 8;

/// It outlasts its run, so that a profile can be written again after a stop or a failure.
pub struct Recording {
    /// Those of its start, with the file as it was asked for.
    pub arguments: Arguments,
    pub log: Arc<Log>,
    pub run: Option<Run>,
    pub subscription: Subscription,
    /// The JFR file that its last run ended with.
    pub closed_jfr: Option<PathBuf>,
    /// `dumpRawTraces:FILE` stopped it, and scripts of that time send a `stop` all the same.
    pub awaits_stop: bool,
    /// When it first started, on the monotonic clock.
    pub start_nanos: u64,
}

impl Recording {
    pub fn name(&self) -> Option<&str> {
        self.arguments.name.as_deref()
    }

    pub fn is_running(&self) -> bool {
        self.run.is_some()
    }

    /// Whether the report that a `dump` or `stop` asks for is the next that the recording posts anyway.
    pub fn posts_for(&self, command: &Arguments) -> bool {
        command.endpoint.is_some() && command.endpoint == self.arguments.endpoint && !command.has_range()
    }

    pub fn has_history(&self) -> bool {
        self.subscription.is_open(Purpose::History)
    }
}

/// In the order of their starts.
#[derive(Default)]
pub struct Recordings(Vec<Recording>);

impl Recordings {
    pub fn iter(&self) -> impl Iterator<Item = &Recording> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Recording> {
        self.0.iter_mut()
    }

    pub fn running(&self) -> impl Iterator<Item = &Recording> {
        self.iter().filter(|recording| recording.is_running())
    }

    pub fn running_names(&self) -> Vec<Option<String>> {
        self.running().map(|recording| recording.arguments.name.clone()).collect()
    }

    pub fn get(&self, name: Option<&str>) -> Option<&Recording> {
        self.iter().find(|recording| recording.name() == name)
    }

    pub fn get_mut(&mut self, name: Option<&str>) -> Option<&mut Recording> {
        self.iter_mut().find(|recording| recording.name() == name)
    }

    /// The recording that a question is about. Without a name that is the unnamed one, unless only others are running.
    pub fn in_question(&self, name: Option<&str>) -> Option<&Recording> {
        let named = self.get(name);
        named
            .filter(|recording| recording.is_running() || name.is_some())
            .or(self.running().find(|_| name.is_none()))
            .or(named)
    }

    pub fn remove(&mut self, name: Option<&str>) -> Option<Recording> {
        self.0.extract_if(.., |recording| recording.name() == name).next()
    }

    /// Adds a running recording. It discards the oldest stopped ones if they are too many, and the stopped private ones
    /// of `asprof -d`, which nobody is likely to ask for again.
    pub fn add(&mut self, recording: Recording) {
        let is_private =
            |it: &Recording| it.name().is_some_and(|name| name.starts_with(PRIVATE_RECORDING_PREFIX));
        self.0.retain(|other| other.is_running() || !is_private(other));
        let is_spare = |it: &Recording| !it.is_running() && it.name().is_some();
        let excess = self.iter().filter(|it| is_spare(it)).count().saturating_sub(MOST_STOPPED);
        self.0.extract_if(.., |it| is_spare(it)).take(excess).for_each(drop);
        self.0.push(recording);
    }
}
