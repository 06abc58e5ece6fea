//! What an engine is, and how one serves all the recordings that want it.

use std::time::Duration;

use pyrite_core::store::{Budget, Census, Resolver, Store, SubscriptionId};
use pyrite_formats::model::{Event, Series};
use pyrite_options::Arguments;
use rustc_hash::FxHashMap;

use super::Error;
use crate::log::log;

/// Decides when to take samples of its events. It runs from its start until it is dropped.
pub trait Engine: Send + Sized + 'static {
    /// What one recording wants of it, or several together.
    type Settings: Clone + PartialEq + Send;

    /// The event's name, if `all` is to go on without an engine that cannot start.
    const OPTIONAL_AS: Option<&'static str> = None;

    /// `None` if the request does not need this engine.
    fn settings(arguments: &Arguments) -> Result<Option<Self::Settings>, Error>;

    /// Settings that serve both. An interval is the finer of the two, since the store can thin samples.
    fn merge(first: &Self::Settings, second: &Self::Settings) -> Result<Self::Settings, Conflict>;

    fn start(settings: &Self::Settings, context: Context) -> Result<Self, Error>;

    /// Changes the settings while it runs. Returns false if it must be restarted for that.
    fn retune(&mut self, _settings: &Self::Settings, _context: Context) -> Result<bool, Error> {
        Ok(false)
    }

    /// What a recording with these settings gets, with no samples. It is asked once, as the recording starts.
    fn series(&self, asked: &Self::Settings) -> Vec<Series>;

    fn feed() -> Option<Box<dyn Feed>> {
        None
    }
}

/// Names the option in which two recordings cannot differ.
#[derive(Debug)]
pub struct Conflict(pub &'static str);

impl Conflict {
    /// The value that both have.
    pub fn unless_equal<T: Clone + PartialEq>(
        option: &'static str,
        first: &T,
        second: &T,
    ) -> Result<T, Self> {
        if first == second { Ok(first.clone()) } else { Err(Self(option)) }
    }
}

#[derive(Clone, Copy)]
pub struct Context {
    /// Otherwise only the JVM can walk a Java thread, and only on that thread.
    pub has_walker: bool,
    pub budget: Budget,
}

/// What an engine gives the collector besides the samples in the lanes. It is there whether or not the engine runs.
pub trait Feed: Send {
    /// For each of the worker's ticks.
    fn tick(&mut self) {}

    /// Gives up the samples that it holds back, as a report is due.
    fn flush(&mut self) {}

    fn before_drain(&mut self) {}

    /// The batch has left its lane, and is about to enter the store.
    fn before_batch(&mut self, _store: &mut Store) {}

    fn after_drain(&mut self, _store: &mut Store, _resolver: &mut dyn Resolver) {}

    /// The events that are to be thinned at their source, because the store has no room for them.
    fn withheld(&self, _store: &Store) -> &'static [Event] {
        &[]
    }

    /// The number of samples that wait for room in the store.
    fn pending(&self) -> usize {
        0
    }

    /// The tracked objects that are still alive.
    fn census(&mut self) -> Option<Census> {
        None
    }

    /// What holds each of these tracked objects, the nearest reference first. The JVM is paused for up to `limit`.
    fn find_paths(&mut self, _ids: &[u32], _limit: Duration) -> Option<FxHashMap<u32, Vec<String>>> {
        None
    }

    /// Frees what it keeps for events that the store no longer takes.
    fn release_unused(&mut self, _store: &mut Store) {}
}

/// An engine of any type, with the settings of the recordings that want it.
pub trait SharedEngine: Send {
    /// Starts or retunes the engine for one more recording, and returns the series that this recording gets.
    fn add(
        &mut self,
        id: SubscriptionId,
        arguments: &Arguments,
        context: Context,
    ) -> Result<Vec<Series>, Error>;

    /// Retunes or stops the engine.
    fn remove(&mut self, id: SubscriptionId, context: Context);

    fn feed(&self) -> Option<Box<dyn Feed>>;
}

pub fn shared<E: Engine>() -> Box<dyn SharedEngine> {
    Box::new(Shared::<E> { users: Vec::new(), running: None })
}

struct Shared<E: Engine> {
    users: Vec<User<E::Settings>>,
    running: Option<(E, E::Settings)>,
}

struct User<Settings> {
    id: SubscriptionId,
    name: Option<String>,
    settings: Settings,
}

impl<E: Engine> SharedEngine for Shared<E> {
    fn add(
        &mut self,
        id: SubscriptionId,
        arguments: &Arguments,
        context: Context,
    ) -> Result<Vec<Series>, Error> {
        match (self.try_add(id, arguments, context), E::OPTIONAL_AS) {
            (Err(reason), Some(event)) if arguments.all => {
                log!(Info, "`all` leaves out {event}. {reason}");
                Ok(Vec::new())
            }
            (outcome, _) => outcome,
        }
    }

    fn remove(&mut self, id: SubscriptionId, context: Context) {
        if self.users.extract_if(.., |user| user.id == id).count() > 0 {
            self.serve_users(context);
        }
    }

    fn feed(&self) -> Option<Box<dyn Feed>> {
        E::feed()
    }
}

impl<E: Engine> Shared<E> {
    fn try_add(
        &mut self,
        id: SubscriptionId,
        arguments: &Arguments,
        context: Context,
    ) -> Result<Vec<Series>, Error> {
        let Some(settings) = E::settings(arguments)? else { return Ok(Vec::new()) };
        let mut merged = settings.clone();
        for user in &self.users {
            merged = E::merge(&user.settings, &merged)
                .map_err(|Conflict(option)| Error::Conflict { option, other: user.name.clone() })?;
        }
        match self.run_with(merged, context) {
            Ok(engine) => {
                let series = engine.series(&settings);
                self.users.push(User { id, name: arguments.name.clone(), settings });
                Ok(series)
            }
            Err(error) => {
                self.serve_users(context);
                Err(error)
            }
        }
    }

    /// Goes back to what the present users want.
    fn serve_users(&mut self, context: Context) {
        let all = self.users.iter().map(|user| user.settings.clone());
        // Each was merged with all the others as it came.
        let Some(merged) = all.rev().reduce(|merged, earlier| E::merge(&earlier, &merged).unwrap_or(merged))
        else {
            self.running = None;
            return;
        };
        if let Err(error) = self.run_with(merged, context) {
            crate::log::tell_recordings(
                crate::log::Level::Error,
                format_args!("An engine could not be restarted, so its samples end here. {error}"),
            );
        }
    }

    fn run_with(&mut self, settings: E::Settings, context: Context) -> Result<&E, Error> {
        let mut kept = false;
        if let Some((engine, present)) = &mut self.running {
            kept = *present == settings || engine.retune(&settings, context)?;
        }
        // The old one is dropped before the new one starts.
        let engine = match self.running.take().filter(|_| kept) {
            Some((engine, _)) => engine,
            None => E::start(&settings, context)?,
        };
        Ok(&self.running.insert((engine, settings)).0)
    }
}
