//! Events that the application adds to a JFR recording: spans, and those of the C API.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pyrite_core::os;
use pyrite_core::store::{Resolver, Store, ThreadKey};
use pyrite_formats::model::NoteKind;

use super::{contexts, spans};
use crate::log::log;

/// Between two drains, which are 100 ms apart. An application in a loop must not fill its own memory.
const MOST_BYTES: usize = 2 << 20;

static LISTENERS: AtomicUsize = AtomicUsize::new(0);
static QUEUE: Mutex<Queue> = Mutex::new(Queue { notes: Vec::new(), bytes: 0, dropped: 0 });

struct Queue {
    notes: Vec<(u64, ThreadKey, NoteKind)>,
    bytes: usize,
    dropped: u64,
}

/// Events are recorded for as long as a listener exists.
pub struct Listener(());

impl Listener {
    pub fn open() -> Self {
        if LISTENERS.fetch_add(1, SeqCst) == 0 {
            *os::lock(&QUEUE) = Queue { notes: Vec::new(), bytes: 0, dropped: 0 };
        }
        spans::find_classes();
        spans::publish_state();
        Self(())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        LISTENERS.fetch_sub(1, SeqCst);
        spans::publish_state();
        let dropped = os::lock(&QUEUE).dropped;
        if dropped > 0 {
            log!(
                Warn,
                "{dropped} spans or user events came too fast to be recorded. Emit fewer, as with endIfProfiled"
            );
        }
    }
}

pub fn is_open() -> bool {
    LISTENERS.load(SeqCst) > 0
}

/// Adds an event of the calling thread, which happened or ended at that time of the monotonic clock.
pub fn add(time_nanos: u64, kind: NoteKind) {
    let size = size_of::<(u64, ThreadKey, NoteKind)>() + kind.text_bytes();
    let note = (time_nanos, contexts::own_thread(), kind);
    let mut queue = os::lock(&QUEUE);
    if queue.bytes + size > MOST_BYTES || queue.notes.try_reserve(1).is_err() {
        queue.dropped += 1;
    } else {
        queue.bytes += size;
        queue.notes.push(note);
    }
}

pub fn drain(store: &mut Store, resolver: &mut dyn Resolver) {
    let notes = {
        let mut queue = os::lock(&QUEUE);
        queue.bytes = 0;
        std::mem::take(&mut queue.notes)
    };
    for (time_nanos, thread, kind) in notes {
        if !store.note(time_nanos, thread, kind, resolver) {
            os::lock(&QUEUE).dropped += 1;
        }
    }
}
