//! Memory for the walker that now and then faults, or gives what lies at another address.

use crate::os::guarded::Guarded;
use crate::os::memory::{Address, Memory};
use crate::store::random;

#[derive(Clone, Copy)]
pub struct Poisoned {
    memory: Guarded,
    /// For tests that check names: one bad read can misname a hot frame for a whole recording.
    reads_truly: bool,
}

impl From<Guarded> for Poisoned {
    fn from(memory: Guarded) -> Self {
        Self { memory, reads_truly: std::env::var_os("PYRITE_TRUE_READS").is_some() }
    }
}

impl Memory for Poisoned {
    fn word(self) -> u64 {
        self.memory.word()
    }

    fn aligned(self, address: Address) -> Option<u64> {
        self.memory.aligned(match random::below(2000) {
            _ if self.reads_truly => address,
            0 => Address(random::below(1 << 44) * 8),
            1 => address.offset(8 * (random::below(64) as i64 - 32)),
            _ => address,
        })
    }
}
