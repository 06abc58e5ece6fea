//! `ProfilesData` of opentelemetry-proto 1.10, with one profile per event.

use std::borrow::Cow;
use std::io::{self, Write};

use super::Output;
use super::stack_sums::{StackSums, Sum, thread_label};
use crate::call_tree::{NodeId, ROOT};
use crate::interner::Interner;
use crate::labels::Spelling;
use crate::model::Profile;
use crate::protobuf::Message;
use crate::view::View;

pub(super) fn write(profile: &Profile, view: &View, out: &mut Output) -> io::Result<()> {
    let stacks = StackSums::new(profile, view, Spelling::Bare, true);
    let mut dictionary = Dictionary {
        strings: Interner::starting_with("".into()),
        attributes: Interner::starting_with((0, "".into())),
        links: Interner::starting_with((0, 0)),
        stacks: Interner::starting_with(ROOT),
    };
    let mut scope = Message::default();
    scope.message(1, |scope| scope.bytes(1, b"pyrite").bytes(2, env!("CARGO_PKG_VERSION").as_bytes()));
    for (index, series) in stacks.series.iter().enumerate() {
        scope.message(2, |message| {
            dictionary.write_type(message, 1, stacks.types[index].value);
            for sum in stacks.sums.iter().filter(|sum| sum.series == index && sum.value != 0) {
                message.message(2, |sample| dictionary.write_sample(sample, profile, sum));
            }
            message.fixed64(3, profile.start_nanos).number(4, profile.duration_nanos);
            dictionary.write_type(message, 5, stacks.types[index].period);
            message.number(6, series.interval)
        });
    }
    let mut data = Message::default();
    data.message(1, |profiles| {
        if !view.resource.is_empty() {
            profiles.message(1, |resource| {
                view.resource.iter().fold(resource, |resource, (key, value)| {
                    resource.message(1, |pair| {
                        pair.bytes(1, key.as_bytes()).message(2, |any| any.bytes(1, value.as_bytes()))
                    })
                })
            });
        }
        profiles.bytes(2, &scope.into_bytes())
    });
    data.message(2, |message| dictionary.write(message, &stacks));
    out.write_all(&data.into_bytes())
}

/// The first entry of each table is its zero value.
struct Dictionary<'a> {
    strings: Interner<Cow<'a, str>>,
    attributes: Interner<(u64, Cow<'a, str>)>,
    links: Interner<(u128, u64)>,
    stacks: Interner<NodeId>,
}

impl<'a> Dictionary<'a> {
    fn write_type(&mut self, message: &mut Message, field: u32, (name, unit): (&'a str, &'a str)) {
        let [name, unit] = [name, unit].map(|text| self.strings.index(text.into()));
        message.message(field, |value_type| value_type.number(1, name).number(2, unit));
    }

    fn write_sample<'m>(
        &mut self,
        sample: &'m mut Message,
        profile: &'a Profile,
        sum: &Sum,
    ) -> &'m mut Message {
        let context = sum.context.map(|context| &profile.contexts[context.0 as usize]);
        let thread = sum
            .thread
            .map(|thread| ("thread.name", thread_label(&profile.threads[thread.0 as usize]).into()));
        let labels = context
            .iter()
            .flat_map(|context| &context.labels)
            .map(|(key, value)| (key.as_str(), value.into()));
        let span_name = context.map(|context| &context.span_name).filter(|name| !name.is_empty());
        let attributes =
            thread.into_iter().chain(labels).chain(span_name.map(|name| ("span_name", name.into())));
        sample.number(1, self.stacks.index(sum.node));
        sample.packed(
            2,
            attributes.map(|(key, value)| self.attributes.index((self.strings.index(key.into()), value))),
        );
        sample.number(3, context.map_or(0, |context| self.links.index((context.trace_id, context.span_id))));
        sample.packed(4, [sum.value])
    }

    fn write<'m>(mut self, message: &'m mut Message, stacks: &'a StackSums) -> &'m mut Message {
        // A function has one location, with the same index.
        let mut functions = Interner::starting_with(0);
        for &node in self.stacks.values() {
            let names = stacks.frames(node).map(|label| stacks.tree.labels.get(label).text.as_str());
            message.message(7, |stack| {
                stack.packed(1, names.map(|name| functions.index(self.strings.index(name.into()))))
            });
        }
        for table in [1, 2, 3, 4, 6] {
            message.bytes(table, &[]);
        }
        for (index, &name) in (0..).zip(functions.values()).skip(1) {
            message.message(2, |location| location.message(3, |line| line.number(1, index)));
            message.message(3, |function| function.number(1, name));
        }
        for (trace_id, span_id) in &self.links.values()[1..] {
            message
                .message(4, |link| link.bytes(1, &trace_id.to_be_bytes()).bytes(2, &span_id.to_be_bytes()));
        }
        for (key, value) in &self.attributes.values()[1..] {
            message.message(6, |attribute| {
                attribute.number(1, *key).message(2, |any| any.bytes(1, value.as_bytes()))
            });
        }
        self.strings.values().iter().fold(message, |message, text| message.bytes(5, text.as_bytes()))
    }
}
