//! Breakpoints on the first instruction of a native function.
//!
//! A handler is never forgotten: a thread may have reached its breakpoint just before it was removed.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::context::SignalContext;
use crate::os::cpu::Cpu;
use crate::os::memory::Address;
use crate::os::{LoadedLibrary, signal};

#[cfg(any(target_arch = "x86_64", target_arch = "x86"))]
mod code {
    pub type Instruction = u8;
    pub const BREAKPOINT: Instruction = 0xcc;
    /// How far past the breakpoint the kernel reports it.
    pub const OVERSHOOT: u64 = 1;
}

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
mod code {
    pub type Instruction = u32;
    pub const BREAKPOINT: Instruction = 0xd420_0000;
    pub const OVERSHOOT: u64 = 0;
}

/// Runs in a signal handler, with the pc at the function's start. Unless it moves the pc or switches the
/// trap off, it runs again at once.
pub type OnTrap = fn(&mut SignalContext);

pub struct Switch {
    address: Address,
    original: code::Instruction,
    on_trap: AtomicUsize,
    /// A [`Trap`] exists, and so the code is writable.
    is_owned: AtomicBool,
    /// Calls of [`Switch::set`] in progress.
    writers: AtomicUsize,
}

static SWITCHES: [OnceLock<Switch>; 64] = [const { OnceLock::new() }; 64];

/// Starts switched off. Dropping it restores the code.
pub struct Trap {
    switch: &'static Switch,
    _library: Option<LoadedLibrary>,
}

impl Trap {
    /// `address` is the start of a function. Commands make traps, so there is one caller at a time.
    pub fn new(address: Address, on_trap: OnTrap) -> Result<Self, String> {
        if Cpu::HOST == Cpu::Arm {
            return Err("On 32-bit ARM, Pyrite cannot trap native functions, which begin, end, tlab and alloc on JDK 8 need".into());
        }
        if !signal::is_free_for(libc::SIGTRAP, on_signal)
            || signal::install(libc::SIGTRAP, on_signal).is_err()
        {
            return Err("SIGTRAP is in use in this process, perhaps by another profiler. begin, end, tlab and alloc on JDK 8 need it".into());
        }
        let _library = LoadedLibrary::containing(address);
        // SAFETY: the address is in the code of a library that we hold.
        let original = unsafe { address.as_ptr::<code::Instruction>().read_volatile() };
        let create =
            || Switch { address, original, on_trap: 0.into(), is_owned: false.into(), writers: 0.into() };
        let mut switches = SWITCHES.iter().map(|slot| slot.get_or_init(create));
        let switch = switches
            .find(|switch| switch.address == address && switch.original == original)
            .ok_or("Too many native functions have been trapped in this process")?;
        if original == code::BREAKPOINT || switch.is_owned.load(SeqCst) {
            return Err(format!("The native function at {address:?} already has a breakpoint"));
        }
        protect(address, true).map_err(|error| {
            format!(
                "This system forbids changing code ({error}), as begin, end, tlab and alloc on JDK 8 must"
            )
        })?;
        switch.on_trap.store(on_trap as usize, SeqCst);
        switch.is_owned.store(true, SeqCst);
        Ok(Self { switch, _library })
    }

    pub fn switch(&self) -> &'static Switch {
        self.switch
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        let switch = self.switch;
        switch.is_owned.store(false, SeqCst);
        while switch.writers.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
        switch.write(switch.original);
        let shares_page =
            |other: &Switch| other.is_owned.load(SeqCst) && page(other.address) == page(switch.address);
        if !SWITCHES.iter().map_while(OnceLock::get).any(shares_page) {
            let _ = protect(switch.address, false);
        }
    }
}

impl Switch {
    /// Safe in a signal handler. Does nothing once the [`Trap`] is gone.
    pub fn set(&self, is_on: bool) {
        self.writers.fetch_add(1, SeqCst);
        if self.is_owned.load(SeqCst) {
            self.write(if is_on { code::BREAKPOINT } else { self.original });
        }
        self.writers.fetch_sub(1, SeqCst);
    }

    fn write(&self, instruction: code::Instruction) {
        // SAFETY: the page is writable, and both CPUs allow a breakpoint to replace an instruction that others run.
        unsafe {
            self.address.as_ptr::<code::Instruction>().write_volatile(instruction);
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb", in(reg) self.address.0);
        }
    }
}

fn page(address: Address) -> Address {
    // SAFETY: the call only reads a setting.
    address - address.0 % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64
}

fn protect(address: Address, is_writable: bool) -> std::io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_EXEC | if is_writable { libc::PROT_WRITE } else { 0 };
    // SAFETY: the page holds code, and stays readable and executable.
    let result = unsafe { libc::mprotect(page(address).as_ptr(), 1, access) };
    if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

unsafe extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid context to an SA_SIGINFO handler.
    let mut context = unsafe { SignalContext::from_raw(context) };
    let address = context.registers().pc - code::OVERSHOOT;
    let Some(switch) =
        SWITCHES.iter().map_while(OnceLock::get).filter(|switch| switch.address == address).last()
    else {
        // SAFETY: both calls are async-signal-safe. The trap is not ours, and takes its default course.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        return;
    };
    context.resume_at(address);
    // SAFETY: the number was stored from a function of this type, before the breakpoint was first set.
    let on_trap = unsafe { std::mem::transmute::<usize, OnTrap>(switch.on_trap.load(SeqCst)) };
    signal::preserving_errno(|| on_trap(&mut context));
}
