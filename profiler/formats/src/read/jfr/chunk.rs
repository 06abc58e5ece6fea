//! One chunk's header and records.

use rustc_hash::FxHashSet;

use super::cursor::{Cursor, Fault, Parsed};
use super::events::{Contents, Events};
use super::metadata::Metadata;
use super::pools::Pools;
use crate::jfr::{CHECKPOINT, HEADER_SIZE, METADATA};
use crate::read::{MAX_UNIT, ReadOptions};

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub size: usize,
    metadata_offset: u64,
    pub start_nanos: u64,
    pub duration_nanos: u64,
    start_ticks: u64,
    ticks_per_second: u64,
}

impl Header {
    pub fn parse(bytes: &[u8; HEADER_SIZE]) -> Parsed<Header> {
        let numbers = bytes[8..].as_chunks::<8>().0;
        let [size, _, metadata_offset, start_nanos, duration_nanos, start_ticks, ticks_per_second] =
            std::array::from_fn(|index| u64::from_be_bytes(numbers[index]));
        let fail = |at, cause| Err(Fault { at, cause });
        if !matches!(bytes[4..6], [0, 1 | 2]) {
            fail(4, "the JFR version is not 1 or 2; recordings of JDK 8 before update 262 cannot be read")
        } else if size < HEADER_SIZE as u64 {
            fail(8, "a chunk is smaller than its header")
        } else if size > MAX_UNIT as u64 {
            fail(8, "a chunk is larger than the limit of 2000 MiB; record with a smaller chunksize")
        } else if ticks_per_second == 0 {
            fail(56, "the clock's frequency is 0")
        } else {
            Ok(Header {
                size: size as usize,
                metadata_offset,
                start_nanos,
                duration_nanos,
                start_ticks,
                ticks_per_second,
            })
        }
    }

    pub fn nanos(&self, ticks: u64) -> i64 {
        match self.ticks_per_second {
            1_000_000_000 => ticks as i64,
            frequency => (ticks as i64 as f64 * (1e9 / frequency as f64)) as i64,
        }
    }

    /// Nanoseconds since the epoch.
    pub fn time(&self, ticks: u64) -> u64 {
        self.start_nanos.saturating_add_signed(self.nanos(ticks.wrapping_sub(self.start_ticks)))
    }
}

/// `first_start` is when the recording's first chunk began.
pub(super) fn parse(
    chunk: Vec<u8>,
    header: Header,
    first_start: u64,
    options: &ReadOptions,
) -> Parsed<Contents> {
    let (bytes, is_cut) = (&chunk[..], chunk.len() < header.size);
    // The links between checkpoints begin at the last, which a cut removes. So all are found by passing by.
    let (mut checkpoints, mut last_metadata) = (Vec::new(), None);
    let (mut used_types, mut last_type) = (FxHashSet::default(), METADATA);
    each_record(bytes, is_cut, |start, type_id, cursor| {
        if std::mem::replace(&mut last_type, type_id) != type_id {
            used_types.insert(type_id);
        }
        if type_id == CHECKPOINT {
            checkpoints.push(cursor);
        } else if type_id == METADATA && (start as u64 <= header.metadata_offset || is_cut) {
            last_metadata = Some(cursor);
        }
        Ok(())
    })?;
    let metadata = match last_metadata {
        Some(mut cursor) => Metadata::parse(&mut cursor)?,
        None if is_cut => Metadata::default(),
        None => {
            return Err(Fault { at: 24, cause: "the chunk has no metadata; was it still being written?" });
        }
    };
    let mut pools = Pools::new(&metadata, options.positions);
    if !metadata.types.is_empty() {
        checkpoints.iter_mut().try_for_each(|cursor| pools.read_checkpoint(cursor))?;
    }
    let mut events = Events::new(&metadata, pools, header, first_start, is_cut, options);
    events.count_allocations_once(&metadata, &used_types);
    if let Some(span) = events.span_type(&used_types) {
        each_record(bytes, is_cut, |_, type_id, mut cursor| {
            if type_id == span { events.note_span(span, &mut cursor) } else { Ok(()) }
        })?;
        events.index_spans();
    }
    each_record(bytes, is_cut, |_, type_id, mut cursor| events.read(type_id, &mut cursor))?;
    let (mut contents, stacks) = events.finish();
    let stacks = stacks.read(chunk, &mut contents.builder)?;
    contents.place_stacks(&stacks, is_cut);
    Ok(contents)
}

/// Calls `visit` with the position, type and fields of each whole record.
fn each_record<'a>(
    bytes: &'a [u8],
    is_cut: bool,
    mut visit: impl FnMut(usize, u64, Cursor<'a>) -> Parsed<()>,
) -> Parsed<()> {
    let mut start = HEADER_SIZE;
    while start < bytes.len() {
        let mut cursor = Cursor::new(bytes, start);
        let head = cursor.long().and_then(|size| Ok((size, cursor.long()?)));
        let fits = |size: u64| ((cursor.at - start) as u64..=(bytes.len() - start) as u64).contains(&size);
        match head {
            Ok((size, type_id)) if fits(size) => {
                let end = start + size as usize;
                visit(start, type_id, Cursor::new(&bytes[..end], cursor.at))?;
                start = end;
            }
            _ if is_cut => break,
            // Our writer's padding reaches past the chunk for a moment while the file grows.
            Ok((_, CHECKPOINT)) if bytes[cursor.at..].starts_with(&[0; 5]) => break,
            _ => {
                return Err(Fault {
                    at: start,
                    cause: "a record's size does not fit its chunk; the file is damaged",
                });
            }
        }
    }
    Ok(())
}
