//! The CPUs that we know, as data, so that any host can test the code for each.

use std::arch::asm;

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

    /// What to add to an address to move it by so many of this CPU's pointers.
    pub const fn words(self, count: i64) -> u64 {
        (count * if matches!(self, Self::X86 | Self::Arm) { 4 } else { 8 }) as u64
    }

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

    /// The DWARF number of the register in which compiled Java code passes `this`.
    pub const fn receiver(self) -> u16 {
        match self {
            Self::X86_64 => 4,
            Self::Aarch64 | Self::X86 => 1,
            Self::Arm => 0,
        }
    }

    /// Where an instruction lies in memory. Symbols and registers mark Thumb code by the lowest bit of its address.
    pub const fn code_address(self, pc: Address) -> Address {
        match self {
            Self::Arm => Address(pc.0 & !1),
            _ => pc,
        }
    }

    /// Removes pointer-authentication bits from a return address.
    pub const fn strip(self, address: Address) -> Address {
        match self {
            Self::Aarch64 => Address(address.0 & ((1 << super::FEATURES.address_bits) - 1)),
            _ => address,
        }
    }
}

/// The registers of an interrupted thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// In Thumb code, with its lowest bit set.
    pub pc: Address,
    /// The general registers, by DWARF number.
    pub general: [Address; 32],
}

impl Registers {
    pub const NONE: Self = Self { pc: Address::NULL, general: [Address::NULL; 32] };

    /// Enough of the caller's own registers to unwind its frame, for as long as that frame lasts.
    #[inline(always)]
    pub fn here() -> Self {
        let (pc, sp, fp): (usize, usize, usize);
        #[allow(unused_mut, unused_assignments, reason = "only some CPUs have these")]
        let (mut link, mut thumb_fp) = (0_usize, 0_usize);
        // SAFETY: each only copies registers, and leaves the stack as it was.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") fp);
            #[cfg(target_arch = "x86")]
            asm!("call 2f", "2: pop eax", "mov ecx, esp", "mov edx, ebp", out("eax") pc, out("ecx") sp, out("edx") fp);
            #[cfg(target_arch = "aarch64")]
            asm!("adr x0, .", "mov x1, sp", "mov x2, x29", "mov x3, x30", out("x0") pc, out("x1") sp, out("x2") fp, out("x3") link);
            #[cfg(target_arch = "arm")]
            asm!("mov r0, pc", "mov r1, sp", "mov r2, r11", "mov r3, lr", "mov r12, r7", out("r0") pc, out("r1") sp, out("r2") fp, out("r3") link, out("r12") thumb_fp);
        }
        let [pc, sp, fp, link, thumb_fp] = [pc, sp, fp, link, thumb_fp].map(|value| Address(value as u64));
        let registers = Self::of_frame(Cpu::HOST, pc, sp, fp).with_link(Cpu::HOST, link);
        if Cpu::HOST == Cpu::Arm { registers.with(7, thumb_fp) } else { registers }
    }

    /// For a thread of which only these three are known.
    pub fn of_frame(cpu: Cpu, pc: Address, sp: Address, fp: Address) -> Self {
        Self { pc, ..Self::default() }.with(cpu.stack_pointer(), sp).with(cpu.frame_pointer(), fp)
    }

    /// Sets the link register, if the CPU has one.
    pub fn with_link(self, cpu: Cpu, link: Address) -> Self {
        cpu.link_register().map_or(self, |number| self.with(number, link))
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
