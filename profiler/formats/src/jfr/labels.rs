//! Pyroscope's contexts: numbers in the events, and a protobuf beside the recording that explains them.

use crate::interner::Interner;
use crate::model::{ContextId, Profile};
use crate::protobuf::Message;

/// The `labels` part that goes with [`Format::Jfr`](crate::Format::Jfr) of the same profile.
pub fn labels_snapshot(profile: &Profile) -> Vec<u8> {
    let ids = ContextIds::new(profile);
    let mut snapshot = Message::default();
    for (id, labels) in ids.label_sets.values().iter().enumerate().skip(1) {
        snapshot.message(1, |entry| {
            entry.number(1, id as u64).message(2, |context| {
                labels.iter().fold(context, |context, &(key, value)| {
                    context.message(1, |label| label.number(1, key).number(2, value))
                })
            })
        });
    }
    for (id, text) in ids.strings.values().iter().enumerate().skip(1) {
        snapshot.message(2, |entry| entry.number(1, id as u64).bytes(2, text.as_bytes()));
    }
    snapshot.into_bytes()
}

pub(super) struct ContextIds<'p> {
    strings: Interner<&'p str>,
    label_sets: Interner<Vec<(u64, u64)>>,
    fields: Vec<[u64; 5]>,
}

impl<'p> ContextIds<'p> {
    pub fn new(profile: &'p Profile) -> Self {
        let mut strings = Interner::starting_with("");
        let mut label_sets = Interner::starting_with(Vec::new());
        let mut fields = Vec::new();
        for context in &profile.contexts {
            // A label without a value is no label to Pyroscope.
            let labels = context.labels.iter().filter(|(key, value)| !key.is_empty() && !value.is_empty());
            let labels = labels.map(|(key, value)| (strings.index(key), strings.index(value))).collect();
            fields.push([
                label_sets.index(labels),
                context.span_id,
                strings.index(&context.span_name),
                (context.trace_id >> 64) as u64,
                context.trace_id as u64,
            ]);
        }
        ContextIds { strings, label_sets, fields }
    }

    /// The values of the context fields.
    pub fn fields(&self, context: Option<ContextId>) -> [u64; 5] {
        context.map_or([0; 5], |context| self.fields[context.0 as usize])
    }
}
