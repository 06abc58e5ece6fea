//! A reader per format, behind one entry point that tells them apart by content.

mod builder;
mod classify;
mod collapsed;
mod combine;
mod comparison;
mod frame_text;
mod jfr;
mod options;
mod packing;
mod page;
mod peer_page;
mod pprof;
mod text_input;

use std::fmt;
use std::io::{self, Read};

pub use classify::classify;
pub use combine::{add_root, coarsen, merge, mix_series};
pub use comparison::make_comparable;
pub use options::{Moment, ReadOptions, Source, States};

use packing::Packing;

use crate::model::Profile;

/// The most frames in a stack.
pub const MAX_DEPTH: usize = 65_536;
/// The most bytes in a line of collapsed stacks.
pub const MAX_LINE: usize = 16 << 20;
/// The most bytes in what must be in memory at once: a JFR chunk, a pprof profile or a page.
pub const MAX_UNIT: usize = 2000 << 20;

/// What an input held.
#[derive(Debug, Default)]
pub struct Reading {
    /// Its series are in the order of [`Source::ALL`] or, outside JFR, of the input.
    pub profile: Profile,
    /// For a recording: the source of each series.
    pub sources: Vec<Source>,
    /// For a recording: every source that has events in it, chosen or not. `None` for other formats.
    pub present: Option<Vec<Source>>,
    /// Whether samples know when they were taken.
    pub has_times: bool,
    /// Whether the input's own measure is the weight rather than the count.
    pub total: bool,
    pub title: Option<String>,
    pub warnings: Vec<String>,
}

/// Says where the input is bad, and why.
#[derive(Debug)]
pub struct Error(String);

type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn at_byte(offset: u64, cause: impl fmt::Display) -> Error {
        Error(format!("byte {offset}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Reads JFR, collapsed stacks, pprof or a page, each plain or packed with gzip, zip or LZ4.
pub fn read(mut input: impl Read, options: &ReadOptions) -> Result<Reading> {
    let mut input = Input::new(&mut input)?;
    match Packing::of(&input.head) {
        None => read_plain(&mut input, options),
        Some(packing) => packing.read(input, options),
    }
}

fn read_plain(input: &mut Input, options: &ReadOptions) -> Result<Reading> {
    let head = &input.head;
    let refuse = |what: &str| {
        Err(Error::at_byte(
            0,
            format_args!("this is {what}; give JFR, collapsed stacks, pprof or a flame graph's page"),
        ))
    };
    if head.is_empty() {
        Err(Error("the input is empty; was the profiler stopped before it wrote anything?".into()))
    } else if head.starts_with(crate::jfr::MAGIC) {
        jfr::read(input, options)
    } else if Packing::of(head).is_some() {
        refuse("packed twice, and must be unpacked once first")
    } else if head.starts_with(b"PERFILE2") {
        refuse("perf.data, which `perf script | stackcollapse-perf.pl` turns into collapsed stacks")
    } else if text_input::is_text(head) {
        let mut text = text_input::Text::new(input);
        if text.is_html()? { page::read(&text.read_to_end()?, options) } else { collapsed::read(&mut text) }
    } else if pprof::looks_like(head) {
        let mut bytes = Vec::new();
        if input.fill(&mut bytes, MAX_UNIT + 1)? > MAX_UNIT {
            return Err(Error(format!("the profile is larger than the limit of {} MiB", MAX_UNIT >> 20)));
        }
        pprof::read(&bytes, options)
    } else {
        refuse("binary data of no known format, or UTF-16 that lacks its byte order mark")
    }
}

/// A stream whose first bytes can be looked at, and that takes a cut in compressed data for its end.
struct Input<'a> {
    inner: &'a mut dyn Read,
    head: Vec<u8>,
    head_used: usize,
    position: u64,
    is_cut: bool,
}

impl<'a> Input<'a> {
    fn new(inner: &'a mut dyn Read) -> Result<Self> {
        let mut input = Input { inner, head: Vec::new(), head_used: 0, position: 0, is_cut: false };
        let mut head = Vec::new();
        input.fill(&mut head, 1024)?;
        Ok(Input { head, position: 0, ..input })
    }

    /// Puts bytes back, to be read again.
    fn unread(&mut self, bytes: &[u8]) {
        self.head.splice(..std::mem::take(&mut self.head_used), bytes.iter().copied());
        self.position -= bytes.len() as u64;
    }

    /// Appends `length` bytes, or fewer at the end, and returns their number.
    fn fill(&mut self, bytes: &mut Vec<u8>, length: usize) -> Result<usize> {
        let filled = self.by_ref().take(length as u64).read_to_end(bytes);
        filled.map_err(|error| Error::at_byte(self.position, error))
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = if self.head_used < self.head.len() {
            let length = (&self.head[self.head_used..]).read(buffer)?;
            self.head_used += length;
            length
        } else if self.is_cut {
            0
        } else {
            match self.inner.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.is_cut = true;
                    0
                }
                result => result?,
            }
        };
        self.position += length as u64;
        Ok(length)
    }
}
