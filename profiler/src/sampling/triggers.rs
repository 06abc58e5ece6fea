//! `begin` and `end`: sampling only from a call of one native function to a call of another.
//!
//! One of the two has a breakpoint at a time, and reaching it moves the breakpoint to the other.

use pyrite_core::native::Symbols;
use pyrite_core::os::context::SignalContext;
use pyrite_core::os::guarded::Guarded;
use pyrite_core::os::trap::{OnTrap, Switch};
use pyrite_core::os::try_lock::TryLock;
use pyrite_core::os::{self, Tid, clock};
use pyrite_core::store::{Resolver, Store, ThreadKey};
use pyrite_formats::model::{NoteKind, Series};
use pyrite_options::Arguments;

use super::breakpoint::Breakpoint;
use super::{Conflict, Context, Engine, Error, Feed, sampler};

/// Between two drains.
const MOST_WINDOWS: usize = 4096;

struct State {
    /// Of `begin`, then of `end`.
    switches: [Option<&'static Switch>; 2],
    only_marks: bool,
    opened_at: Option<u64>,
    /// The thread that ended each, its start and its end. It never grows in a handler.
    windows: Vec<(Tid, u64, u64)>,
}

/// What the two traps share. It outlasts them, until its last windows are drained.
static STATE: TryLock<Option<State>> = TryLock::new(None);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("begin and end must be different functions")]
    SameFunction,
    #[error("No loaded library has a function {0}. If it is the JVM's, install the JDK's debug symbols")]
    NoFunction(String),
}

impl super::Refusal for Refusal {}

#[derive(Clone, PartialEq)]
pub struct Functions {
    begin: Option<String>,
    end: Option<String>,
    only_marks: bool,
}

/// Every recording has settings for this, since a recording without functions cannot run beside one that closes the
/// sampler. Dropping it removes the breakpoints.
pub struct Triggers {
    traps: Vec<Breakpoint>,
}

impl Engine for Triggers {
    type Settings = Option<Functions>;

    fn settings(arguments: &Arguments) -> Result<Option<Self::Settings>, Error> {
        let Arguments { begin, end, no_stop, .. } = arguments;
        if begin.is_some() && begin == end {
            return Err(Refusal::SameFunction.into());
        }
        let functions = || Functions { begin: begin.clone(), end: end.clone(), only_marks: *no_stop };
        Ok(Some((begin.is_some() || end.is_some()).then(functions)))
    }

    fn merge(first: &Self::Settings, second: &Self::Settings) -> Result<Self::Settings, Conflict> {
        match (first, second) {
            _ if first == second => Ok(first.clone()),
            (Some(only), None) | (None, Some(only)) if only.only_marks => Ok(Some(only.clone())),
            _ => Err(Conflict("begin, end or ttsp")),
        }
    }

    fn series(&self, _: &Self::Settings) -> Vec<Series> {
        Vec::new()
    }

    fn feed() -> Option<Box<dyn Feed>> {
        Some(Box::new(Windows))
    }

    fn start(settings: &Self::Settings, _: Context) -> Result<Self, Error> {
        let Some(functions) = settings else { return Ok(Self { traps: Vec::new() }) };
        let mut symbols = Symbols::new(Guarded::install());
        let mut trap = |name: &Option<String>, on_trap: OnTrap| {
            let find = |name: &String| {
                let address = symbols.find(name).ok_or_else(|| Refusal::NoFunction(name.clone()))?;
                // SAFETY: a symbol table gives this as the start of a function.
                unsafe { Breakpoint::new(address, on_trap) }.map_err(Error::from)
            };
            name.as_ref().map(find).transpose()
        };
        let traps = [trap(&functions.begin, on_begin)?, trap(&functions.end, on_end)?];
        let switches = traps.each_ref().map(|trap| trap.as_ref().map(Breakpoint::switch));
        let opened_at = functions.begin.is_none().then(clock::monotonic_nanos);
        *STATE.wait() = Some(State {
            switches,
            only_marks: functions.only_marks,
            opened_at,
            windows: Vec::with_capacity(MOST_WINDOWS),
        });
        sampler::set_open(functions.only_marks || opened_at.is_some());
        if let Some(first) = switches[0].or(switches[1]) {
            first.set(true);
        }
        Ok(Self { traps: traps.into_iter().flatten().collect() })
    }
}

impl Drop for Triggers {
    fn drop(&mut self) {
        self.traps.clear();
        if let Some(state) = STATE.wait().as_mut() {
            state.only_marks = true;
        }
    }
}

/// Notes the windows that have ended.
struct Windows;

impl Feed for Windows {
    fn after_drain(&mut self, store: &mut Store, resolver: &mut dyn Resolver) {
        if STATE.wait().as_ref().is_none_or(|state| state.windows.is_empty()) {
            return;
        }
        // Nothing is allocated under the lock, since the allocator may call one of the two functions.
        let mut windows = Vec::with_capacity(MOST_WINDOWS);
        if let Some(state) = STATE.wait().as_mut() {
            std::mem::swap(&mut state.windows, &mut windows);
        }
        for (tid, start, end) in windows {
            store.note(
                end,
                ThreadKey { tid, virtual_thread: 0 },
                NoteKind::Window { duration_nanos: end - start, thread: None },
                resolver,
            );
        }
    }
}

fn on_begin(_: &mut SignalContext) {
    pass(true);
}

fn on_end(_: &mut SignalContext) {
    pass(false);
}

/// While another thread has the lock, this one meets its breakpoint again.
fn pass(is_begin: bool) {
    let Some(mut guard) = STATE.try_lock() else { return };
    let Some(state) = guard.as_mut() else { return };
    // Both go off, since a breakpoint within this handler would end the process.
    state.switches.iter().flatten().for_each(|switch| switch.set(false));
    let now = clock::monotonic_nanos();
    if is_begin {
        state.opened_at.get_or_insert(now);
    } else if let Some(start) =
        state.opened_at.take().filter(|_| state.windows.len() < state.windows.capacity())
    {
        state.windows.push((os::threads::current(), start, now));
    }
    if !state.only_marks {
        sampler::set_open(is_begin);
    }
    if let Some(next) = state.switches[usize::from(is_begin)] {
        next.set(true);
    }
}
