//! The CPUs that we know, as data, so that any host can test the code for each.

use super::memory::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    X86_64,
    Aarch64,
    X86,
    Arm,
}

impl Cpu {
    pub const HOST: Self = if cfg!(target_arch = "x86_64") {
        Self::X86_64
    } else if cfg!(target_arch = "aarch64") {
        Self::Aarch64
    } else if cfg!(target_arch = "x86") {
        Self::X86
    } else {
        Self::Arm
    };

    /// The DWARF number of the stack pointer.
    pub const fn stack_pointer(self) -> u16 {
        match self {
            Self::X86_64 => 7,
            Self::Aarch64 => 31,
            Self::X86 => 4,
            Self::Arm => 13,
        }
    }

    /// The DWARF number of the frame pointer.
    pub const fn frame_pointer(self) -> u16 {
        match self {
            Self::X86_64 => 6,
            Self::Aarch64 => 29,
            Self::X86 => 5,
            Self::Arm => 11,
        }
    }

    /// The DWARF number of the register in which a call leaves its return address.
    pub const fn link_register(self) -> Option<u16> {
        match self {
            Self::X86_64 | Self::X86 => None,
            Self::Aarch64 => Some(30),
            Self::Arm => Some(14),
        }
    }

    /// Removes pointer-authentication bits from a return address.
    pub const fn strip(self, address: Address) -> Address {
        match self {
            Self::Aarch64 => Address(address.0 & ((1 << 48) - 1)),
            _ => address,
        }
    }
}

/// The registers of an interrupted thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub pc: Address,
    /// The general registers, by DWARF number.
    pub general: [Address; 32],
}

impl Registers {
    pub const NONE: Self = Self { pc: Address::NULL, general: [Address::NULL; 32] };

    /// For a thread of which only these three are known.
    pub fn of_frame(cpu: Cpu, pc: Address, sp: Address, fp: Address) -> Self {
        Self { pc, ..Self::default() }.with(cpu.stack_pointer(), sp).with(cpu.frame_pointer(), fp)
    }

    pub fn with(mut self, number: u16, value: Address) -> Self {
        if let Some(register) = self.general.get_mut(usize::from(number)) {
            *register = value;
        }
        self
    }

    pub fn get(&self, number: u16) -> Address {
        self.general.get(usize::from(number)).copied().unwrap_or_default()
    }

    /// Takes the general registers in DWARF order.
    pub(super) fn from_values(pc: u64, values: impl IntoIterator<Item = u64>) -> Self {
        let mut registers = Self { pc: Address(pc), ..Self::default() };
        registers.general.iter_mut().zip(values).for_each(|(register, value)| *register = Address(value));
        registers
    }
}
