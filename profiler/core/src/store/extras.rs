//! Frames that only some recordings ask for. They are taken if any does, and left out for the others.

use pyrite_options::Arguments;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    /// The interrupted instruction, as the leaf.
    Address,
    /// The class of the object that a vtable or itable stub dispatches on.
    Receiver,
    /// The Java method that a compiler thread works on.
    CompileTask,
    /// The scheduling policy, as a root.
    Policy,
    /// The CPU, as the outermost root.
    Cpu,
}

impl Extra {
    /// In the order of the variants.
    pub const ALL: [Self; 5] = [Self::Address, Self::Receiver, Self::CompileTask, Self::Policy, Self::Cpu];

    /// The frame's name, for those that a number stands for.
    pub(super) fn name(self, number: u64) -> String {
        match (self, number) {
            (Self::Cpu, _) => format!("CPU-{number}"),
            (Self::Policy, 0) => "SCHED_OTHER".into(),
            (Self::Policy, 1) => "SCHED_FIFO".into(),
            (Self::Policy, 2) => "SCHED_RR".into(),
            (Self::Policy, 3) => "SCHED_BATCH".into(),
            (Self::Policy, 5) => "SCHED_IDLE".into(),
            (Self::Policy, 6) => "SCHED_DEADLINE".into(),
            (Self::Policy, _) => format!("SCHED_{number}"),
            _ => format!("{number:#x}"),
        }
    }
}

/// A bit for each [`Extra`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras(pub u8);

impl Extras {
    pub fn of(Arguments { features, sched, record_cpu, .. }: &Arguments) -> Self {
        let asked = [features.pcaddr, features.vtable, features.comptask, *sched, *record_cpu];
        Self(
            Extra::ALL
                .into_iter()
                .zip(asked)
                .map(|(extra, is_asked)| u8::from(is_asked) << extra as u8)
                .sum(),
        )
    }

    #[inline]
    pub fn has(self, extra: Extra) -> bool {
        self.0 & 1 << extra as u8 != 0
    }
}
