//! `perftools.profiles.Profile`, with one value type per event.

use std::borrow::Cow;
use std::io::{self, Write};

use super::Output;
use super::stack_sums::{StackSums, Sum, thread_label};
use crate::interner::Interner;
use crate::labels::Spelling;
use crate::model::Profile;
use crate::protobuf::Message;
use crate::view::View;

type Strings<'a> = Interner<Cow<'a, str>>;

pub(super) fn write(profile: &Profile, view: &View, out: &mut Output) -> io::Result<()> {
    let stacks = StackSums::new(profile, view, Spelling::Located, view.threads);
    let mut strings: Strings = Interner::starting_with("".into());
    let mut locations = Interner::starting_with(u32::MAX);
    for sum in stacks.sums.iter().filter(|sum| sum.value != 0) {
        let mut message = Message::default();
        message.message(2, |sample| {
            sample.packed(1, stacks.frames(sum.node).map(|label| locations.index(label)));
            sample.packed(
                2,
                (0..stacks.series.len()).map(|index| if index == sum.series { sum.value } else { 0 }),
            );
            write_labels(sample, profile, sum, &mut strings)
        });
        out.write_all(&message.into_bytes())?;
    }

    let mut message = Message::default();
    // A mapping that claims to have its functions keeps pprof from looking for binaries.
    message.message(3, |mapping| mapping.number(1, 1).number(7, 1).number(9, 1));
    let mut functions = Interner::starting_with(0);
    for (id, &label) in (0..).zip(locations.values()).skip(1) {
        let label = stacks.tree.labels.get(label);
        let function = functions.index(strings.index(label.text.as_str().into()));
        message.message(4, |location| {
            location
                .number(1, id)
                .number(2, 1)
                .message(4, |line| line.number(1, function).number(2, label.line.into()))
        });
    }
    for (id, &name) in (0..).zip(functions.values()).skip(1) {
        message.message(5, |function| function.number(1, id).number(2, name));
    }
    let mut write_type = |message: &mut Message, field, (name, unit): (&str, &str)| {
        let [name, unit] = [name, unit].map(|text| strings.index(text.to_owned().into()));
        message.message(field, |value_type| value_type.number(1, name).number(2, unit));
        name
    };
    let names: Vec<u64> = stacks.types.iter().map(|kind| write_type(&mut message, 1, kind.value)).collect();
    if let Some(first) = stacks.series.first() {
        write_type(&mut message, 11, stacks.types[0].period);
        message.number(12, first.interval).number(14, names[0]);
    } else {
        write_type(&mut message, 1, ("samples", "count"));
    }
    message.number(9, profile.start_nanos).number(10, profile.duration_nanos);
    for text in strings.values() {
        message.bytes(6, text.as_bytes());
    }
    out.write_all(&message.into_bytes())
}

fn write_labels<'m, 'p>(
    sample: &'m mut Message,
    profile: &'p Profile,
    sum: &Sum,
    strings: &mut Strings<'p>,
) -> &'m mut Message {
    let mut add = |key: &'p str, value: Cow<'p, str>| {
        if !value.is_empty() {
            let (key, value) = (strings.index(key.into()), strings.index(value));
            sample.message(3, |label| label.number(1, key).number(2, value));
        }
    };
    if let Some(thread) = sum.thread {
        add("thread", thread_label(&profile.threads[thread.0 as usize]).into());
    }
    if let Some(context) = sum.context.map(|context| &profile.contexts[context.0 as usize]) {
        for (key, value) in &context.labels {
            add(key, value.into());
        }
        add("span_name", context.span_name.as_str().into());
        if context.span_id != 0 {
            add("span_id", format!("{:016x}", context.span_id).into());
        }
        if context.trace_id != 0 {
            add("trace_id", format!("{:032x}", context.trace_id).into());
        }
    }
    sample
}
