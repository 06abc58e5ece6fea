//! A chunk's header, and the time base.

use super::{HEADER_SIZE, MAGIC};

/// Ticks are nanoseconds since the recording began: Pyroscope takes durations as they are.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub origin_nanos: u64,
}

impl Clock {
    pub fn ticks(self, epoch_nanos: u64) -> u64 {
        epoch_nanos.wrapping_sub(self.origin_nanos)
    }

    /// The JDK's reader keeps the types and the clock of the previous chunk if the id is the same. So
    /// the id differs between recordings, and from the small ones that the JVM uses.
    pub fn metadata_id(self, variant: bool) -> u64 {
        0x4000_0000 | (self.origin_nanos / 1000 % 0x1fff_ffff) << 1 | u64::from(variant)
    }

    /// The header of a chunk that is still empty. Pyroscope needs the metadata directly after it.
    pub fn header(self, start_nanos: u64) -> Header {
        let start_ticks = self.ticks(start_nanos);
        Header { metadata_offset: HEADER_SIZE as u64, start_nanos, start_ticks, ..Header::default() }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    pub size: u64,
    pub checkpoint_offset: u64,
    pub metadata_offset: u64,
    pub start_nanos: u64,
    pub duration_nanos: u64,
    pub start_ticks: u64,
}

impl Header {
    /// Always says that the chunk is finished: the JDK's reader would wait for any other.
    pub fn bytes(&self) -> Vec<u8> {
        const VERSION: [u8; 4] = [0, 2, 0, 0];
        const FINISHED_WITH_COMPRESSED_INTEGERS: [u8; 4] = [0, 0, 0, 1];
        let numbers = [
            self.size,
            self.checkpoint_offset,
            self.metadata_offset,
            self.start_nanos,
            self.duration_nanos,
            self.start_ticks,
            1_000_000_000,
        ];
        let numbers = numbers.map(u64::to_be_bytes);
        [MAGIC, &VERSION, numbers.as_flattened(), &FINISHED_WITH_COMPRESSED_INTEGERS].concat()
    }
}
