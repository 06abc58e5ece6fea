//! The types that a chunk declares, and reading values by them. Fields are found by name, since their
//! order differs between JDKs and profilers.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed, Text};

/// The deepest that elements, or structures within a value, may nest.
const MAX_NESTING: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    /// An integer, or a key into a pool.
    Integer,
    Bytes(usize),
    Text,
    Structure(u64),
}

pub(super) struct Field {
    pub name: String,
    pub type_id: u64,
    pub is_array: bool,
    is_pooled: bool,
    encoding: Encoding,
}

impl Field {
    pub fn is_integer(&self) -> bool {
        self.encoding == Encoding::Integer && !self.is_array
    }
}

#[derive(Default)]
pub(super) struct Type {
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Default)]
pub(super) struct Metadata {
    pub types: FxHashMap<u64, Type>,
}

/// The fields of a value that were asked for, by their place in the request.
#[derive(Clone, Copy, Default)]
pub(super) struct Values<'a> {
    pub numbers: [u64; 9],
    pub texts: [Text<'a>; 2],
}

#[derive(Clone, Copy)]
enum Slot {
    Ignored,
    Number(usize),
    Text(usize),
}

/// How to read the wanted fields of one type.
pub(super) struct Plan<'m> {
    metadata: &'m Metadata,
    steps: Vec<(&'m Field, Slot)>,
}

impl<'m> Plan<'m> {
    /// A wanted field may have several names, separated by `|`.
    pub fn new(metadata: &'m Metadata, fields: &'m [Field], numbers: &[&str], texts: &[&str]) -> Self {
        let steps = fields.iter().map(|field| {
            let find = |wanted: &[&str]| {
                wanted.iter().position(|names| names.split('|').any(|name| name == field.name))
            };
            let slot = match field.encoding {
                _ if field.is_array => None,
                Encoding::Integer => find(numbers)
                    .map(Slot::Number)
                    .or_else(|| find(texts).filter(|_| field.is_pooled).map(Slot::Text)),
                Encoding::Bytes(1) => find(numbers).map(Slot::Number),
                Encoding::Text => find(texts).map(Slot::Text),
                _ => None,
            };
            (field, slot.unwrap_or(Slot::Ignored))
        });
        Plan { metadata, steps: steps.collect() }
    }

    pub fn read<'a>(&self, cursor: &mut Cursor<'a>) -> Parsed<Values<'a>> {
        let mut values = Values::default();
        for &(field, slot) in &self.steps {
            match (slot, field.encoding) {
                (Slot::Number(index), Encoding::Integer) => values.numbers[index] = cursor.long()?,
                (Slot::Number(index), _) => values.numbers[index] = cursor.byte()?.into(),
                (Slot::Text(index), Encoding::Integer) => values.texts[index] = Text::Pooled(cursor.long()?),
                (Slot::Text(index), _) => values.texts[index] = cursor.text()?,
                (Slot::Ignored, _) => self.metadata.skip_field(field, cursor, 0)?,
            }
        }
        Ok(values)
    }
}

impl Metadata {
    /// Reads a metadata record from after its type.
    pub fn parse(cursor: &mut Cursor) -> Parsed<Metadata> {
        cursor.skip_longs(3)?;
        let strings: Vec<String> =
            (0..cursor.count()?).map(|_| Ok(cursor.text()?.decode())).collect::<Parsed<_>>()?;
        let mut metadata = Metadata::default();
        metadata.element(cursor, &strings, None, 0)?;
        let encodings: FxHashMap<u64, Encoding> =
            metadata.types.iter().map(|(&id, declared)| (id, encoding(id, declared))).collect();
        for field in metadata
            .types
            .values_mut()
            .flat_map(|declared| &mut declared.fields)
            .filter(|field| !field.is_pooled)
        {
            field.encoding =
                encodings.get(&field.type_id).copied().unwrap_or(Encoding::Structure(field.type_id));
        }
        Ok(metadata)
    }

    fn element(
        &mut self,
        cursor: &mut Cursor,
        strings: &[String],
        class: Option<u64>,
        depth: u32,
    ) -> Parsed<()> {
        if depth > MAX_NESTING {
            return Err(cursor.fault("the metadata nests deeper than the limit of 32 levels"));
        }
        let string = |cursor: &mut Cursor| {
            let found = usize::try_from(cursor.long()?).ok().and_then(|index| strings.get(index));
            found
                .map(String::as_str)
                .ok_or_else(|| cursor.fault("the metadata refers to a string that it lacks"))
        };
        let name = string(cursor)?;
        let attributes: Vec<_> =
            (0..cursor.count()?).map(|_| Ok((string(cursor)?, string(cursor)?))).collect::<Parsed<_>>()?;
        let attribute =
            |key: &str| attributes.iter().find(|(known, _)| *known == key).map_or("", |&(_, value)| value);
        let id = |key: &str| {
            attribute(key).parse::<u64>().map_err(|_| cursor.fault("a type's id is not a number"))
        };
        let mut declared = None;
        match (name, class) {
            ("class", _) => {
                declared = Some(id("id")?);
                self.types
                    .insert(id("id")?, Type { name: modern_name(attribute("name")), fields: Vec::new() });
            }
            ("field", Some(class)) => self.types.entry(class).or_default().fields.push(Field {
                name: attribute("name").into(),
                type_id: id("class")?,
                is_array: attribute("dimension") == "1",
                is_pooled: attribute("constantPool") == "true",
                encoding: Encoding::Integer,
            }),
            _ => {}
        }
        (0..cursor.count()?).try_for_each(|_| self.element(cursor, strings, declared, depth + 1))
    }

    /// Passes a pool's entry.
    pub fn skip_value(&self, type_id: u64, cursor: &mut Cursor) -> Parsed<()> {
        self.skip(
            self.types
                .get(&type_id)
                .map_or(Encoding::Structure(type_id), |declared| encoding(type_id, declared)),
            cursor,
            0,
        )
    }

    pub fn skip_field(&self, field: &Field, cursor: &mut Cursor, depth: u32) -> Parsed<()> {
        let length = if field.is_array { cursor.count()? } else { 1 };
        (0..length).try_for_each(|_| self.skip(field.encoding, cursor, depth))
    }

    fn skip(&self, encoding: Encoding, cursor: &mut Cursor, depth: u32) -> Parsed<()> {
        match encoding {
            Encoding::Integer => cursor.long().map(drop),
            Encoding::Bytes(length) => cursor.take(length).map(drop),
            Encoding::Text => cursor.text().map(drop),
            Encoding::Structure(_) if depth > MAX_NESTING => {
                Err(cursor.fault("a value nests deeper than the limit of 32 levels"))
            }
            // Refusing empty structures makes every step consume input, so none can take long.
            Encoding::Structure(id) => {
                match self.types.get(&id).filter(|declared| !declared.fields.is_empty()) {
                    Some(declared) => {
                        declared.fields.iter().try_for_each(|field| self.skip_field(field, cursor, depth + 1))
                    }
                    None => Err(cursor.fault("a value is of a type that the metadata does not describe")),
                }
            }
        }
    }
}

fn encoding(id: u64, declared: &Type) -> Encoding {
    match declared.name.as_str() {
        "char" | "short" | "int" | "long" => Encoding::Integer,
        "boolean" | "byte" => Encoding::Bytes(1),
        "float" => Encoding::Bytes(4),
        "double" => Encoding::Bytes(8),
        "java.lang.String" => Encoding::Text,
        _ => Encoding::Structure(id),
    }
}

/// JDK 9 and 10 had other packages.
fn modern_name(name: &str) -> String {
    let rest = name.strip_prefix("com.oracle.jdk.").or_else(|| name.strip_prefix("com.oracle.jfr."));
    rest.map_or_else(|| name.to_owned(), |rest| format!("jdk.{rest}"))
}
