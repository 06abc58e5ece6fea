//! JFR recordings of Pyrite, async-profiler and the JDK. Chunks are read one after another, parsed on
//! several threads, and joined in order.

mod chunk;
mod cursor;
mod events;
mod leaks;
mod metadata;
mod notes;
mod pools;
mod recording;
mod spans;
mod stacks;
mod times;

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use self::chunk::Header;
use self::cursor::Fault;
use self::recording::Recording;
use super::{Error, Input, ReadOptions, Reading, Result};
use crate::jfr::{HEADER_SIZE, MAGIC};

/// No further chunk is read while this many bytes are being parsed.
const MOST_IN_FLIGHT: usize = 256 << 20;
/// A smaller chunk, like the one that begins each of our recordings, keeps no CPU busy.
const TRIVIAL_CHUNK: usize = 256 << 10;

pub(super) fn read(input: &mut Input, options: &ReadOptions) -> Result<Reading> {
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    let mut recording = Recording::new(options);
    let mut cut_at = None;
    std::thread::scope(|scope| {
        let mut parsing = VecDeque::new();
        let mut first_start = None;
        let mut is_last = false;
        while !is_last {
            let offset = input.position;
            let locate = move |fault: Fault| Error::at_byte(offset + fault.at as u64, fault.cause);
            let (header, bytes) = next_chunk(input, locate)?;
            if header.map_or(!bytes.is_empty(), |header| bytes.len() < header.size) {
                cut_at.get_or_insert(offset + if header.is_some() { bytes.len() as u64 } else { 0 });
            }
            is_last = header.is_none();
            if let Some(header) = header {
                let first_start = *first_start.get_or_insert(header.start_nanos);
                let parse = move || chunk::parse(bytes, header, first_start, options).map_err(locate);
                parsing.push_back((header, scope.spawn(parse)));
            }
            while is_last
                || parsing.len() >= workers * 4
                || parsing.iter().filter(|(header, _)| header.size >= TRIVIAL_CHUNK).count() >= workers
                || parsing.iter().map(|(header, _)| header.size as u64).sum::<u64>() >= MOST_IN_FLIGHT as u64
            {
                let Some((header, worker)) = parsing.pop_front() else { break };
                let contents = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                recording.add(header, contents, is_last);
            }
        }
        Ok(())
    })?;

    let dropped = recording.dropped;
    let mut reading = recording.finish();
    if let Some(offset) = cut_at {
        let loss = if dropped == 0 {
            String::new()
        } else {
            format!(", except {dropped} samples whose stacks came after it")
        };
        if reading.profile.series.iter().all(|series| series.samples.is_empty())
            && reading.present.as_ref().is_some_and(|present| present.is_empty() || dropped > 0)
        {
            return Err(Error::at_byte(
                offset,
                "the recording is cut off before any sample is whole; was its writer killed?",
            ));
        }
        reading
            .warnings
            .push(format!("the recording is cut off at byte {offset}; all that is whole was read{loss}"));
    }
    Ok(reading)
}

/// The next chunk, as far as it is there. Without a whole header, only the bytes that were left.
fn next_chunk(input: &mut Input, locate: impl Fn(Fault) -> Error) -> Result<(Option<Header>, Vec<u8>)> {
    let mut bytes = Vec::new();
    input.fill(&mut bytes, HEADER_SIZE)?;
    // After a power failure, a file can end in zeros.
    if bytes.iter().all(|&byte| byte == 0) {
        return Ok((None, bytes));
    }
    if !bytes.iter().zip(MAGIC).all(|(found, expected)| found == expected) {
        return Err(locate(Fault {
            at: 0,
            cause: "a chunk should begin here; the file is damaged, or something was appended",
        }));
    }
    let Some(header) = bytes.first_chunk() else { return Ok((None, bytes)) };
    let header = Header::parse(header).map_err(&locate)?;
    // The size of an unfinished chunk is a guess, so it is not trusted with much memory.
    bytes.reserve(header.size.min(128 << 20) + HEADER_SIZE);
    input.fill(&mut bytes, header.size - HEADER_SIZE)?;
    let mut next = Vec::new();
    input.fill(&mut next, HEADER_SIZE)?;
    let is_whole = bytes.len() == header.size && (next.is_empty() || next.starts_with(MAGIC));
    // A recording may have been appended to one that was cut off, and then begins inside this chunk.
    let mut end = bytes.len();
    bytes.extend(next);
    if !is_whole {
        let is_header = |bytes: &[u8]| {
            bytes.starts_with(MAGIC) && bytes.first_chunk().is_some_and(|it| Header::parse(it).is_ok())
        };
        end = (HEADER_SIZE..end).find(|&at| is_header(&bytes[at..])).unwrap_or(end);
    }
    input.unread(&bytes[end..]);
    bytes.truncate(end);
    Ok((Some(header), bytes))
}

/// The times, in nanoseconds since the epoch, that `from` and `to` are known to allow.
fn window(options: &ReadOptions, start: u64, end: Option<u64>) -> RangeInclusive<u64> {
    let from = options.from.and_then(|moment| moment.resolve(start, end));
    let to = options.to.and_then(|moment| moment.resolve(start, end));
    from.unwrap_or(0)..=to.unwrap_or(u64::MAX)
}
