//! `perftools.profiles.Profile`.

use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::{Error, MAX_DEPTH, ReadOptions, Reading, Result, frame_text};
use crate::model::{Context, Event, Frame, Sample, Series, Thread};

/// Each value type becomes a series, so their number bounds the memory that a sample can cost.
const MAX_VALUE_TYPES: usize = 64;

/// Whether the bytes begin with one of a profile's fields, in that field's wire type.
pub(super) fn looks_like(head: &[u8]) -> bool {
    matches!((head[0] >> 3, head[0] & 7), (1..=6 | 11 | 13, 2) | (7..=10 | 12..=15, 0))
}

pub(super) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Reading> {
    let mut tables: [Vec<Field>; 15] = Default::default();
    for field in (Fields { bytes, offset: 0 }) {
        let field = field?;
        if let Some(table) = tables.get_mut(field.number as usize) {
            table.push(field);
        }
    }
    let [_, types, samples, _, locations, functions, strings, _, _, time, duration, period_type, period, ..] =
        &tables;
    if !strings.first().is_some_and(|first| first.bytes.is_empty())
        || !(1..=MAX_VALUE_TYPES).contains(&types.len())
    {
        let cause =
            format!("it needs a string table and 1 to {MAX_VALUE_TYPES} value types; OTLP cannot be read");
        return Err(Error::at_byte(0, format_args!("this protobuf is not a whole pprof profile: {cause}")));
    }
    let last = |fields: &[Field]| fields.last().map_or(0, |field| field.value);
    let mut reader = Reader { strings, builder: Builder::default(), locations: FxHashMap::default() };
    (reader.builder.profile.start_nanos, reader.builder.profile.duration_nanos) =
        (last(time), last(duration));
    reader.read_locations(functions, locations, options)?;

    let types: Vec<_> = types.iter().map(|field| reader.value_type(field)).collect::<Result<_>>()?;
    let period_type = period_type.last().map(|field| reader.value_type(field)).transpose()?;
    let columns = columns(&types, period_type.as_ref(), last(period), &mut reader.builder.profile.series);
    for sample in samples {
        reader.read_sample(sample, &columns, options)?;
    }
    let total = columns.iter().all(|column| column.count.is_none());
    Ok(Reading { profile: reader.builder.profile, total, ..Reading::default() })
}

struct ValueType {
    name: String,
    unit: String,
}

impl ValueType {
    fn nanos(&self) -> Option<u64> {
        let units = [
            ("nanoseconds", 1),
            ("ns", 1),
            ("microseconds", 1000),
            ("milliseconds", 1_000_000),
            ("seconds", 1_000_000_000),
        ];
        units.into_iter().find(|(unit, _)| *unit == self.unit).map(|(_, nanos)| nanos)
    }

    fn is_count(&self) -> bool {
        self.nanos().is_none() && self.unit != "bytes"
    }

    /// The event that a type of this name is, if its weights are known.
    fn event(&self) -> Event {
        match self.name.as_str() {
            "malloc" => Event::Malloc,
            "live" | "inuse_space" => Event::LiveObject,
            _ if self.unit == "bytes" => Event::Allocation,
            "locks" | "delay" => Event::Lock,
            "nativelock" => Event::NativeLock,
            "trace" => Event::MethodTrace,
            "cpu" => Event::Cpu,
            _ => Event::Wall,
        }
    }
}

/// Where a series finds its numbers among a sample's values.
struct Column {
    count: Option<usize>,
    weight: Option<usize>,
    /// What turns the weight, or else the count, into a weight in the event's unit.
    factor: u64,
    period: u64,
}

/// A count that is followed by a time or a size is the count of the same samples.
fn columns(
    types: &[ValueType],
    period_type: Option<&ValueType>,
    period: u64,
    series: &mut Vec<Series>,
) -> Vec<Column> {
    let mut columns = Vec::new();
    let mut index = 0;
    while let Some(first) = types.get(index) {
        let count = first.is_count().then_some(index);
        let weight = (index..types.len().min(index + 2)).find(|&at| !types[at].is_count());
        let named = &types[weight.unwrap_or(index)];
        let own_period = period_type.filter(|period| period.name == named.name || named.name == "samples");
        let period = own_period.and_then(ValueType::nanos).map_or(0, |nanos| nanos.saturating_mul(period));
        let (event, factor) = match (weight, own_period) {
            (Some(_), _) => (named.event(), named.nanos().unwrap_or(1)),
            (None, Some(period_type)) if period > 0 => (period_type.event(), period),
            (None, _) => (Event::Counter, 1),
        };
        series.push(Series { event, name: named.name.clone(), interval: period, ..Series::default() });
        columns.push(Column { count, weight, factor, period });
        index = weight.unwrap_or(index) + 1;
    }
    columns
}

struct Reader<'a> {
    strings: &'a [Field<'a>],
    builder: Builder,
    /// Each one's frames, the innermost first.
    locations: FxHashMap<u64, Vec<Frame>>,
}

impl Reader<'_> {
    fn string(&self, index: u64, user: &Field) -> Result<String> {
        let string = usize::try_from(index).ok().and_then(|index| self.strings.get(index));
        let string = string.ok_or_else(|| user.error(format_args!("there is no string {index}")))?;
        Ok(String::from_utf8_lossy(string.bytes).into_owned())
    }

    fn value_type(&self, field: &Field) -> Result<ValueType> {
        let [name, unit] = field.numbers()?;
        Ok(ValueType { name: self.string(name, field)?, unit: self.string(unit, field)? })
    }

    fn frame(&mut self, name: &str) -> Frame {
        let (method, kind) = frame_text::parse(name);
        Frame { method: self.builder.method(method), kind, ..Frame::default() }
    }

    fn read_locations(
        &mut self,
        functions: &[Field],
        locations: &[Field],
        options: &ReadOptions,
    ) -> Result<()> {
        let mut by_id = FxHashMap::default();
        for function in functions {
            let [id, name, system_name] = function.numbers()?;
            let name = self.string(if name == 0 { system_name } else { name }, function)?;
            by_id.insert(id, self.frame(&name));
        }
        for location in locations {
            let [id, _, address] = location.numbers()?;
            let mut frames = Vec::new();
            for line in location.fields() {
                let line @ Field { number: 4, .. } = line? else { continue };
                let [function, number] = line.numbers()?;
                let frame = by_id
                    .get(&function)
                    .ok_or_else(|| line.error(format_args!("there is no function {function}")))?;
                frames.push(Frame {
                    line: if options.positions { number.try_into().unwrap_or(0) } else { 0 },
                    ..*frame
                });
            }
            if frames.is_empty() {
                frames.push(self.frame(&format!("{address:#x}")));
            }
            self.locations.insert(id, frames);
        }
        Ok(())
    }

    fn read_sample(&mut self, sample: &Field, columns: &[Column], options: &ReadOptions) -> Result<()> {
        let (mut locations, mut values, mut thread) = (Vec::new(), Vec::new(), None);
        let mut labels = Vec::new();
        for field in sample.fields() {
            let field = field?;
            match field.number {
                1 => field.repeated(&mut locations)?,
                2 => field.repeated(&mut values)?,
                3 if options.threads => {
                    let [key, value] = field.numbers()?;
                    let (key, value) = (self.string(key, &field)?, self.string(value, &field)?);
                    if matches!(key.as_str(), "thread" | "thread_name" | "thread name") {
                        thread = Some(self.builder.thread(parse_thread(value)));
                    } else if options.labels && !value.is_empty() {
                        labels.push((key, value));
                    }
                }
                _ => {}
            }
        }
        let mut frames = Vec::new();
        for id in locations {
            frames.extend(
                self.locations
                    .get(&id)
                    .ok_or_else(|| sample.error(format_args!("there is no location {id}")))?,
            );
            if frames.len() > MAX_DEPTH {
                return Err(
                    sample.error(format_args!("the stack has more than the limit of {MAX_DEPTH} frames"))
                );
            }
        }
        let stack = self.builder.stack(&frames);
        let context =
            (!labels.is_empty()).then(|| self.builder.context(Context { labels, ..Context::default() }));
        for (series, column) in columns.iter().enumerate() {
            let value = |index: usize| match values.get(index) {
                Some(&value) if value as i64 >= 0 => Ok(value),
                Some(_) => {
                    Err(sample.error("a value is negative; to compare two profiles, give both to --diff"))
                }
                None => Err(sample.error("the sample has fewer values than the profile has types")),
            };
            let (count, weight) =
                (column.count.map(value).transpose()?, column.weight.map(value).transpose()?);
            let weight = weight.or(count).unwrap_or(0).saturating_mul(column.factor);
            let count =
                count.unwrap_or_else(|| weight.checked_div(column.period).unwrap_or(0).max(weight.min(1)));
            if count != 0 || weight != 0 {
                self.builder
                    .add(series, Sample { stack, thread, context, count, weight, ..Sample::default() });
            }
        }
        Ok(())
    }
}

/// Takes `[name tid=123]` apart; any other text is a name.
fn parse_thread(label: String) -> Thread {
    let parts = label.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.rsplit_once("tid="));
    match parts.and_then(|(name, id)| Some((name.strip_suffix(' ').unwrap_or(name), id.parse().ok()?))) {
        Some((name, os_id)) => Thread { os_id, name: name.into(), java_id: None },
        None => Thread { name: label, ..Thread::default() },
    }
}

/// A field of a message: a number in `value`, or anything longer in `bytes`.
struct Field<'a> {
    number: u64,
    value: u64,
    bytes: &'a [u8],
    is_delimited: bool,
    offset: usize,
}

impl<'a> Field<'a> {
    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::at_byte(self.offset as u64, cause)
    }

    fn fields(&self) -> Fields<'a> {
        Fields { bytes: self.bytes, offset: self.offset }
    }

    /// The numbers in the first `N` fields of the message that this is.
    fn numbers<const N: usize>(&self) -> Result<[u64; N]> {
        let mut numbers = [0; N];
        for field in self.fields() {
            let field = field?;
            if (1..=N as u64).contains(&field.number) {
                numbers[field.number as usize - 1] = field.value;
            }
        }
        Ok(numbers)
    }

    fn repeated(&self, numbers: &mut Vec<u64>) -> Result<()> {
        numbers.extend((!self.is_delimited).then_some(self.value));
        let mut packed = self.fields();
        while !packed.bytes.is_empty() {
            numbers.push(packed.varint()?);
        }
        Ok(())
    }
}

struct Fields<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Fields<'a> {
    fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let split = usize::try_from(length).ok().and_then(|length| self.bytes.split_at_checked(length));
        let (taken, rest) = split.ok_or_else(|| {
            Error::at_byte(self.offset as u64, "the pprof profile is cut off or damaged here")
        })?;
        (self.bytes, self.offset) = (rest, self.offset + taken.len());
        Ok(taken)
    }

    fn varint(&mut self) -> Result<u64> {
        let length =
            self.bytes.iter().take(10).position(|&byte| byte < 0x80).map_or(u64::MAX, |last| last as u64 + 1);
        Ok(self.take(length)?.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
    }

    fn field(&mut self) -> Result<Field<'a>> {
        let tag = self.varint()?;
        let (value, length) = match tag & 7 {
            0 => (self.varint()?, 0),
            1 => (0, 8),
            2 => (0, self.varint()?),
            5 => (0, 4),
            _ => {
                return Err(Error::at_byte(
                    self.offset as u64 - 1,
                    "this is not a protobuf field; is the input pprof?",
                ));
            }
        };
        Ok(Field {
            number: tag >> 3,
            value,
            is_delimited: tag & 7 == 2,
            offset: self.offset,
            bytes: self.take(length)?,
        })
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.bytes.is_empty()).then(|| self.field())
    }
}
