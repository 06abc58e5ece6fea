//! The metadata record: the schema as a tree of elements over a table of strings.

use rustc_hash::FxHashMap;

use super::METADATA;
use super::encoding::{Encode, push_record};
use super::schema::{ANNOTATIONS, CONTEXT_FIELDS, EVENTS, EVENTS_WITH_CONTEXT, Type, VALUES};

pub(super) fn record(id: u64, with_contexts: bool) -> Vec<u8> {
    let mut tree = Tree::default();
    tree.element("root", &[], 2);
    tree.element("metadata", &[], VALUES.len() + ANNOTATIONS.len() + EVENTS.len());
    for value in VALUES {
        let wraps_string = value.fields.ends_with(":String") && !value.fields.contains(' ');
        tree.class(value, wraps_string.then_some(("simpleType", "true")), value.fields, 0);
    }
    for annotation in ANNOTATIONS {
        let is_content_type = ["Timestamp", "Timespan", "DataAmount", "MemoryAddress", "Percentage"]
            .contains(&short_name(annotation));
        let parent = Some(("superType", "java.lang.annotation.Annotation"));
        tree.class(annotation, parent, annotation.fields, usize::from(is_content_type));
        if is_content_type {
            tree.annotation("ContentType", None);
        }
    }
    for event in EVENTS {
        let context =
            if with_contexts && EVENTS_WITH_CONTEXT.contains(&event.id) { CONTEXT_FIELDS } else { "" };
        let fields = format!("startTime:long:time {} {context}", event.fields);
        tree.class(event, Some(("superType", "jdk.jfr.Event")), &fields, 2);
        tree.event_path(event.path);
    }
    tree.finish(id)
}

/// The metadata of a chunk that holds nothing.
pub(super) fn record_without_types() -> Vec<u8> {
    let mut tree = Tree::default();
    tree.element("root", &[], 2);
    tree.element("metadata", &[], 0);
    tree.finish(0x3fff_ffff)
}

fn short_name(declared: &Type) -> &'static str {
    declared.name.rsplit('.').next().unwrap_or(declared.name)
}

fn type_id(name: &str) -> String {
    let declared = VALUES.iter().chain(ANNOTATIONS).find(|declared| short_name(declared) == name);
    declared.map_or(0, |declared| declared.id).to_string()
}

/// `stackTrace` is labelled `Stack Trace`.
fn label(field: &str) -> String {
    let mut label = String::new();
    for letter in field.chars() {
        if letter.is_ascii_uppercase() {
            label.push(' ');
        }
        label.push(if label.is_empty() { letter.to_ascii_uppercase() } else { letter });
    }
    label
}

/// Elements are written depth first, each announcing the number of its children.
#[derive(Default)]
struct Tree {
    strings: Vec<u8>,
    indexes: FxHashMap<String, u64>,
    elements: Vec<u8>,
}

impl Tree {
    fn class(&mut self, declared: &Type, attribute: Option<(&str, &str)>, fields: &str, annotations: usize) {
        let id = declared.id.to_string();
        let mut attributes = vec![("id", id.as_str()), ("name", declared.name)];
        attributes.extend(attribute);
        self.element("class", &attributes, fields.split_whitespace().count() + annotations);
        for field in fields.split_whitespace() {
            self.field(field, declared.id < ANNOTATIONS[0].id);
        }
    }

    fn field(&mut self, field: &str, labelled: bool) {
        let mut parts = field.split(':');
        let [name, spelled_type, meaning] = std::array::from_fn(|_| parts.next().unwrap_or(""));
        let class = type_id(spelled_type.trim_end_matches(['*', '[', ']']));
        let mut attributes = vec![("name", name), ("class", class.as_str())];
        attributes.extend(spelled_type.ends_with('*').then_some(("constantPool", "true")));
        attributes.extend(spelled_type.ends_with("[]").then_some(("dimension", "1")));
        let annotations: &[(&str, Option<&str>)] = match meaning {
            "time" => &[("Timestamp", Some("TICKS"))],
            "date" => &[("Timestamp", Some("MILLISECONDS_SINCE_EPOCH"))],
            "ticks" => &[("Timespan", Some("TICKS"))],
            "nanos" => &[("Timespan", Some("NANOSECONDS"))],
            "millis" => &[("Timespan", Some("MILLISECONDS"))],
            "bytes" => &[("Unsigned", None), ("DataAmount", Some("BYTES"))],
            "address" => &[("Unsigned", None), ("MemoryAddress", None)],
            "unsigned" => &[("Unsigned", None)],
            "share" => &[("Percentage", None)],
            _ => &[],
        };
        self.element("field", &attributes, annotations.len() + usize::from(labelled));
        if labelled {
            self.annotation("Label", Some(&label(name)));
        }
        for &(annotation, value) in annotations {
            self.annotation(annotation, value);
        }
    }

    fn event_path(&mut self, path: &str) {
        let (categories, label) = path.rsplit_once('/').unwrap_or_default();
        self.annotation("Label", Some(label));
        let class = type_id("Category");
        let mut attributes = vec![("class", class.as_str())];
        attributes.extend(["value-0", "value-1", "value-2"].into_iter().zip(categories.split('/')));
        self.element("annotation", &attributes, 0);
    }

    fn annotation(&mut self, name: &str, value: Option<&str>) {
        let class = type_id(name);
        let mut attributes = vec![("class", class.as_str())];
        attributes.extend(value.map(|value| ("value", value)));
        self.element("annotation", &attributes, 0);
    }

    fn element(&mut self, name: &str, attributes: &[(&str, &str)], children: usize) {
        self.reference(name);
        self.elements.long(attributes.len() as u64);
        for (key, value) in attributes {
            self.reference(key);
            self.reference(value);
        }
        self.elements.long(children as u64);
    }

    fn reference(&mut self, text: &str) {
        let next = self.indexes.len() as u64;
        let index = *self.indexes.entry(text.to_owned()).or_insert_with(|| {
            self.strings.string(text);
            next
        });
        self.elements.long(index);
    }

    fn finish(mut self, id: u64) -> Vec<u8> {
        self.element("region", &[("locale", "en_US"), ("gmtOffset", "0")], 0);
        let mut body = Vec::new();
        body.long(METADATA).long(0).long(0).long(id).long(self.indexes.len() as u64);
        body.extend(self.strings);
        body.extend(self.elements);
        let mut record = Vec::new();
        push_record(&mut record, &body);
        record
    }
}
