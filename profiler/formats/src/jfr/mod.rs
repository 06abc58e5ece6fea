//! Java Flight Recorder files, with the event types of async-profiler.
//!
//! Four readers must accept them: the JDK's, JMC's, async-profiler's and Pyroscope's. Comments say
//! which one asks for each oddity.

mod chunk;
mod encoding;
mod environment;
mod events;
mod file;
mod labels;
mod metadata;
mod pools;
mod schema;
mod writer;

use std::io::{self, Write};

pub use environment::process_settings;
pub use file::Storage;
pub use labels::labels_snapshot;
pub use writer::{JfrOptions, JfrWriter};

use crate::model::{Profile, Setting};

pub(crate) const MAGIC: &[u8; 4] = b"FLR\0";
pub(crate) const HEADER_SIZE: usize = 68;
pub(crate) const METADATA: u64 = 0;
pub(crate) const CHECKPOINT: u64 = 1;
/// The descriptors that tell a native or kernel function from a Java method.
pub(crate) const NATIVE_DESCRIPTOR: &str = "()L;";
pub(crate) const KERNEL_DESCRIPTOR: &str = "(Lk;)L;";
/// `native synthetic`: what sets a marker apart from a native function.
pub(crate) const MARKER_MODIFIERS: u16 = 0x1100;
/// Readers hold offsets within a chunk in an `int`.
const LARGEST_CHUNK: u64 = 1 << 30;

/// A whole recording in one chunk with one checkpoint.
pub(crate) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    write_with_settings(profile, &Vec::from_iter(environment::process_settings(&profile.process)), out)
}

/// A whole recording, whose `settings` replace those that its series imply.
pub fn write_with_settings(profile: &Profile, settings: &[Setting], out: &mut dyn Write) -> io::Result<()> {
    let with_contexts = !profile.contexts.is_empty();
    let mut records = encoding::Records::default();
    let mut pools = pools::Pools::new(0, usize::MAX);
    environment::write_settings(&mut records, 0, &profile.series, &[], settings);
    let options = events::Options { origin_nanos: profile.start_nanos, batch_wall: true, with_contexts };
    events::write(&mut records, &mut pools, profile, options);

    let clock = chunk::Clock { origin_nanos: profile.start_nanos };
    let metadata = metadata::record(clock.metadata_id(with_contexts), with_contexts);
    let checkpoint = pools.take_batch().checkpoint(0);
    let checkpoint_offset = records.size().saturating_add((HEADER_SIZE + metadata.len()) as u64);
    if checkpoint_offset > LARGEST_CHUNK {
        let reason =
            "JFR has an event for each sample, and these would take over 1 GiB; choose another format";
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    let header = chunk::Header {
        size: checkpoint_offset + checkpoint.len() as u64,
        checkpoint_offset,
        duration_nanos: profile.duration_nanos,
        ..clock.header(profile.start_nanos)
    };
    out.write_all(&[header.bytes(), metadata].concat())?;
    records.write(out)?;
    out.write_all(&checkpoint)
}
