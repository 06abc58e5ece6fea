//! A recording that is written as it goes.

use std::fs::File;
use std::io;

use super::chunk::Clock;
use super::encoding::Records;
use super::file::{GrowingFile, Storage};
use super::pools::{Batch, Pools};
use super::{LARGEST_CHUNK, environment, events, metadata};
use crate::fingerprint::mix;
use crate::model::{Environment, Event, Profile, Setting};

/// The most pool bytes of a chunk that [`JfrWriter::close_chunk`] writes again.
const MOST_RESTATED: usize = 4 << 20;
/// Remembering more pool entries than fit in this would hardly make a file smaller.
const MOST_REMEMBERED: usize = 24 << 20;
/// Keys up to twice this take four bytes.
const FIRST_KEYS: u64 = 1 << 27;

#[derive(Clone, Copy, Debug)]
pub struct JfrOptions {
    /// A chunk ends once it has this many bytes; 0 for no limit.
    pub chunk_size: u64,
    /// A chunk ends once it covers this long; 0 for no limit.
    pub chunk_nanos: u64,
    /// Write wall samples as `profiler.WallClockSample`, several to an event, not as `jdk.ExecutionSample`.
    pub batch_wall: bool,
    /// The most bytes that the writer keeps between two profiles. With fewer, it writes more names and stacks twice.
    pub memory: usize,
}

impl Default for JfrOptions {
    fn default() -> Self {
        JfrOptions {
            chunk_size: 100 << 20,
            chunk_nanos: 3_600_000_000_000,
            batch_wall: true,
            memory: usize::MAX,
        }
    }
}

/// Appends profiles to a JFR file that is valid at every moment, and so needs no closing.
pub struct JfrWriter<S = File> {
    file: GrowingFile<S>,
    options: JfrOptions,
    clock: Clock,
    metadata: Vec<u8>,
    settings: Vec<Setting>,
    pools: Pools,
    chunk: Option<OpenChunk>,
}

struct OpenChunk {
    /// The events whose settings the chunk has.
    described: Option<Vec<Event>>,
    checkpoints: u32,
    /// Every pool entry so far, unless they became too many.
    entries: Option<Batch>,
}

impl OpenChunk {
    fn new() -> Self {
        Self { described: None, checkpoints: 0, entries: Some(Batch::default()) }
    }
}

impl<S: Storage> JfrWriter<S> {
    /// Begins a recording after the whole chunks that `storage` already has. `start_nanos` counts from
    /// the Unix epoch.
    pub fn start(
        storage: S,
        start_nanos: u64,
        environment: &Environment,
        options: JfrOptions,
    ) -> io::Result<Self> {
        let clock = Clock { origin_nanos: start_nanos };
        let metadata = metadata::record(clock.metadata_id(false), false);
        let mut records = Records::default();
        environment::write_environment(&mut records, start_nanos, environment);
        let file = GrowingFile::open(storage, clock.header(start_nanos), &metadata, &records.into_bytes()?)?;
        // The JDK takes a key of the chunk before for its own. After another recording, a chunk without pools makes
        // it forget those. Other readers trip over such a chunk, so a new file has none. Its keys begin at random
        // instead, in case it is joined to another.
        let is_new = file.chunk_start() == 0;
        // Each earlier key took at least two bytes of the file.
        let last_key = if is_new { mix(start_nanos) % FIRST_KEYS } else { file.chunk_start() / 2 };
        let pools = Pools::new(last_key, MOST_REMEMBERED.min(options.memory / 2));
        Ok(JfrWriter {
            file,
            options,
            clock,
            metadata,
            settings: environment.settings.clone(),
            pools,
            chunk: is_new.then(OpenChunk::new),
        })
    }

    /// About how much memory it keeps between two profiles.
    pub fn bytes(&self) -> usize {
        let entries = self.chunk.as_ref().and_then(|chunk| chunk.entries.as_ref());
        self.metadata.len() + self.pools.bytes() + entries.map_or(0, Batch::size)
    }

    /// Adds a profile's samples and notes. After an error none of them is in the file, which is still
    /// valid, and the call may be repeated.
    pub fn append(&mut self, profile: &Profile) -> io::Result<()> {
        let header = self.file.header();
        let reached = |value, limit| limit != 0 && value >= limit;
        if reached(header.size, self.options.chunk_size)
            || reached(header.size, LARGEST_CHUNK)
            || reached(header.duration_nanos, self.options.chunk_nanos)
        {
            self.chunk.take_if(|chunk| chunk.described.is_some());
        }
        let mut chunk = match self.chunk.take() {
            Some(chunk) => chunk,
            None => {
                // JMC takes two chunks with the same start for copies, and reads only one.
                let start_nanos = profile.start_nanos.max(header.start_nanos + 1);
                self.file.begin_chunk(self.clock.header(start_nanos), &self.metadata)?;
                self.pools.forget();
                OpenChunk::new()
            }
        };
        let appended = self.append_to(&mut chunk, profile);
        if appended.is_err() {
            self.pools.forget();
        }
        self.chunk = Some(chunk);
        appended
    }

    fn append_to(&mut self, chunk: &mut OpenChunk, profile: &Profile) -> io::Result<()> {
        let mut records = Records::default();
        let mut described = chunk.described.clone().unwrap_or_default();
        if chunk.described.is_none() || profile.series.iter().any(|series| !described.contains(&series.event))
        {
            let ticks = self.clock.ticks(profile.start_nanos);
            environment::write_settings(&mut records, ticks, &profile.series, &described, &self.settings);
            described.extend(profile.series.iter().map(|series| series.event));
        }
        let options = events::Options {
            origin_nanos: self.clock.origin_nanos,
            batch_wall: self.options.batch_wall,
            with_contexts: false,
        };
        events::write(&mut records, &mut self.pools, profile, options);
        let batch = self.pools.take_batch();

        let header = self.file.header();
        let end_nanos = profile.start_nanos.saturating_add(profile.duration_nanos);
        let duration_nanos = end_nanos.saturating_sub(header.start_nanos).max(header.duration_nanos);
        self.file.append(&records, &batch, chunk.checkpoints == 0, duration_nanos)?;

        chunk.described = Some(described);
        chunk.checkpoints += u32::from(batch.size() > 0);
        let most_restated = MOST_RESTATED.min(self.options.memory / 2);
        chunk.entries.take_if(|entries| entries.size() + batch.size() > most_restated);
        if let Some(entries) = &mut chunk.entries {
            entries.extend(batch);
        }
        Ok(())
    }

    /// Ends the current chunk, as `dump` and `stop` do. A small chunk's pools are written once more, in
    /// one checkpoint, for the versions of Grafana Alloy that read only one.
    pub fn close_chunk(&mut self) -> io::Result<()> {
        match self.chunk.take() {
            Some(OpenChunk { checkpoints: 2.., entries: Some(entries), .. }) => {
                self.file.append(&Records::default(), &entries, true, self.file.header().duration_nanos)
            }
            _ => Ok(()),
        }
    }

    /// Ends the file with the chunks of another recorder. After an error, none of them is in it.
    pub fn finish_with(mut self, chunks: impl io::Read) -> io::Result<()> {
        self.close_chunk()?;
        // A chunk without pools makes the JDK's reader forget our keys.
        let last = self.file.header();
        self.file
            .begin_chunk(self.clock.header(last.start_nanos + last.duration_nanos + 1), &self.metadata)?;
        self.file.finish_with(chunks)
    }
}
