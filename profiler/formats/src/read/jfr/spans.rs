//! Which spans a thread was in at each moment, so that a page can filter by their tags.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::{Context, ContextId, Note, NoteKind, Thread, ThreadId};
use crate::read::builder::Builder;

/// Of more, a page shows only the longest.
const MOST_KEPT: usize = 100_000;
/// A thread in more different spans at once gets the first of their tags.
const MOST_TAGS: usize = 16;

/// A virtual thread keeps its Java id from one carrier to the next.
pub(super) type Identity = Result<u64, u64>;

pub(super) fn identity(threads: &[Thread], id: ThreadId) -> Identity {
    let thread = &threads[id.0 as usize];
    thread.java_id.ok_or(thread.os_id)
}

/// For each thread, the times at which its context changed.
#[derive(Default)]
pub(super) struct SpanIndex(FxHashMap<Identity, Vec<(u64, Option<ContextId>)>>);

impl SpanIndex {
    pub fn new(notes: &[Note], builder: &mut Builder) -> Self {
        let mut edges = Vec::new();
        for note in notes {
            if let NoteKind::Span { duration_nanos, thread: Some(thread), tag } = &note.kind {
                let thread = identity(&builder.profile.threads, *thread);
                edges.push((thread, note.time_nanos.saturating_sub(*duration_nanos), false, tag));
                edges.push((thread, note.time_nanos.saturating_add(1), true, tag));
            }
        }
        edges.sort_unstable();
        let (mut index, mut open) = (Self::default(), BTreeMap::<&String, u32>::new());
        for (thread, time, is_end, tag) in edges {
            let depth = open.entry(tag).or_default();
            *depth = if is_end { *depth - 1 } else { *depth + 1 };
            if *depth == 0 {
                open.remove(tag);
            }
            let labels: Vec<_> =
                open.keys().take(MOST_TAGS).map(|&tag| ("span".to_owned(), tag.clone())).collect();
            let context =
                (!labels.is_empty()).then(|| builder.context(Context { labels, ..Context::default() }));
            index.0.entry(thread).or_default().push((time, context));
        }
        index
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn context(&self, threads: &[Thread], thread: Option<ThreadId>, time: u64) -> Option<ContextId> {
        let changes = self.0.get(&identity(threads, thread?))?;
        changes[..changes.partition_point(|change| change.0 <= time)].last()?.1
    }
}

pub(super) fn drop_shortest(notes: &mut Vec<Note>) {
    let length = |note: &Note| match note.kind {
        NoteKind::Span { duration_nanos, .. } => Some(duration_nanos),
        _ => None,
    };
    let mut lengths: Vec<_> = notes.iter().filter_map(length).collect();
    if let Some(excess) = lengths.len().checked_sub(MOST_KEPT + 1) {
        let longest_dropped = *lengths.select_nth_unstable(excess).1;
        notes.retain(|note| length(note).is_none_or(|length| length > longest_dropped));
    }
}
