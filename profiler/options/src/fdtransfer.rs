//! What the library may ask of the privileged helper behind `fdtransfer=`.
//!
//! A request names an event and no more, so that the JVM cannot ask for registers, memory or
//! another process. Both ends run on one machine, but may differ in word size.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    PerfEvent(PerfEvent),
    KernelSymbols,
}

/// In the terms of `perf_event_open(2)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerfEvent {
    /// In the JVM's own pid namespace.
    pub tid: u32,
    pub cpu: i32,
    pub kind: u32,
    pub config: [u64; 3],
    pub period: u64,
    pub flags: u64,
}

const PERF_EVENT: u64 = 0x7079_0001;
const KERNEL_SYMBOLS: u64 = 0x7079_0002;

impl Request {
    pub const BYTES: usize = 9 * 8;

    pub fn encode(&self) -> Vec<u8> {
        let words = match *self {
            Self::KernelSymbols => [KERNEL_SYMBOLS, 0, 0, 0, 0, 0, 0, 0, 0],
            Self::PerfEvent(PerfEvent { tid, cpu, kind, config: [a, b, c], period, flags }) => {
                [PERF_EVENT, tid.into(), cpu as u64, kind.into(), a, b, c, period, flags]
            }
        };
        words.map(u64::to_le_bytes).concat()
    }

    pub fn decode(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        let words = bytes.as_chunks().0;
        let [tag, tid, cpu, kind, a, b, c, period, flags] =
            std::array::from_fn(|index| u64::from_le_bytes(words[index]));
        let event = PerfEvent {
            tid: tid as u32,
            cpu: cpu as i32,
            kind: kind as u32,
            config: [a, b, c],
            period,
            flags,
        };
        match tag {
            PERF_EVENT => Some(Self::PerfEvent(event)),
            KERNEL_SYMBOLS => Some(Self::KernelSymbols),
            _ => None,
        }
    }
}
