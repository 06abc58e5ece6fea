//! What differs by operating system or CPU.
//!
//! Each system's folder offers the same modules. Where macOS lacks a facility, its module refuses the request.

mod calling;
mod cgroup;
pub mod chain;
pub mod clock;
pub mod cpu;
pub mod file;
pub mod guarded;
pub mod headroom;
pub mod mask;
pub mod memory;
pub mod resident;
pub mod signal;
pub mod try_lock;
pub mod usage;

use std::ffi::CStr;
use std::io;
use std::thread::JoinHandle;

cfg_select! {
    target_os = "linux" => {
        mod linux;
        use linux as system;
        pub use linux::{fork, patch, perf};
    }
    target_os = "macos" => {
        mod macos;
        use macos as system;
    }
}

pub use system::{FEATURES, context, descriptors, fdtransfer, machine, mmap, threads, timer, trap};

use memory::Address;

/// A thread as the kernel names it: a tid on Linux, a Mach port on macOS. Never 0.
pub type Tid = u32;

/// What this system offers, for the messages and the choices that depend on it.
pub struct Features {
    pub name: &'static str,
    /// The environment variable that lists the libraries to preload.
    pub preload_variable: &'static str,
    /// On AArch64, the bits of a return address that lie below its signature.
    pub address_bits: u32,
    /// All native code keeps frame pointers.
    pub has_frame_pointers: bool,
    pub has_perf_events: bool,
    /// Timers on a thread's CPU clock.
    pub has_cpu_timers: bool,
    /// A library's imports can be redirected.
    pub has_import_hooks: bool,
    pub has_breakpoints: bool,
    /// It tells of other processes, and of a thread's CPU and scheduling policy.
    pub shows_scheduling: bool,
    /// Each thread can either write the JVM's generated code or run it (W^X), and a signal may find it in either state.
    pub switches_code_access: bool,
}

/// Has the loader call an `extern "C" fn()` as it loads the library.
#[macro_export]
macro_rules! constructor {
    ($function:ident) => {
        #[used]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
        static CONSTRUCTOR: extern "C" fn() = $function;
    };
}

/// What another thread is doing at this moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// On a CPU, or waiting for one.
    Running,
    /// Blocked in the kernel. The registers are zero where the system does not tell them.
    Blocked { pc: Address, sp: Address, fp: Address, link: Address },
}

/// Runs `work` at an export or a thread root, where a panic must not reach foreign code.
#[cfg_attr(target_arch = "x86", inline(always))]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    align_stack();
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok()
}

/// For each function that the JVM's own code may call. On 32-bit x86 that code keeps its stack aligned to four
/// bytes, and ours faults unless it is sixteen. A local that needs more makes the caller align its whole frame.
#[inline(always)]
pub fn align_stack() {
    #[cfg(target_arch = "x86")]
    {
        #[repr(align(32))]
        struct Aligned(#[expect(dead_code)] u8);
        let mut local = Aligned(0);
        std::hint::black_box(&mut local);
    }
}

/// Starts one of the library's own threads. The kernel keeps 15 bytes of the name.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    // The demangler recurses, so the size is stated rather than left to RUST_MIN_STACK.
    let builder = std::thread::Builder::new().name(name.to_owned()).stack_size(2 << 20);
    // The thread inherits the mask, and so has it from its first instruction.
    mask::Mask::for_own_threads().during(|| builder.spawn(move || _ = catch_panic(work)))
}

/// Locks a mutex whether or not a panic poisoned it: one failed command must not fail the rest.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    #[cfg(feature = "checks")]
    crate::checks::before_locking();
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

pub fn page_size() -> u64 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// As `uname -srvm` prints it.
pub fn description() -> String {
    let [system, release, version, machine, _] = uname();
    [system, release, version, machine].join(" ")
}

pub fn host_name() -> String {
    let [.., host] = uname();
    host
}

fn uname() -> [String; 5] {
    // SAFETY: `utsname` is plain data, which the call fills with C strings; on failure they stay empty.
    unsafe {
        let mut system: libc::utsname = std::mem::zeroed();
        libc::uname(&mut system);
        let parts = [&system.sysname, &system.release, &system.version, &system.machine, &system.nodename];
        parts.map(|part| CStr::from_ptr(part.as_ptr()).to_string_lossy().into_owned())
    }
}

/// A library that is already loaded, kept from unloading while this value lives.
pub struct LoadedLibrary(std::ptr::NonNull<libc::c_void>);

// SAFETY: a dlopen handle is a process-wide token, valid on any thread.
unsafe impl Send for LoadedLibrary {}
// SAFETY: dlsym is thread-safe.
unsafe impl Sync for LoadedLibrary {}

impl LoadedLibrary {
    /// Waits for a load in progress, so the result is fully relocated.
    pub fn containing(address: Address) -> Option<Self> {
        Self::open(address, 0)
    }

    /// Found by a function that nobody has a reason to replace.
    pub fn libc() -> Option<Self> {
        Self::containing(Address::of(libc::sigfillset as *const ()))
    }

    /// Keeps this library mapped for good: the JVM unloads an agent whose first command fails,
    /// and our handlers and hooks would dangle.
    pub fn pin_self() {
        std::mem::forget(Self::open(Address::of(Self::pin_self as *const ()), libc::RTLD_NODELETE));
    }

    fn open(address: Address, flags: libc::c_int) -> Option<Self> {
        // SAFETY: RTLD_NOLOAD runs no new code, and dlopen only reads the name.
        let open = |name| unsafe { libc::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD | flags) };
        let library = describe(address)?;
        // The loader knows the main program by no name.
        let name = if is_program(&library) { std::ptr::null() } else { library.dli_fname };
        std::ptr::NonNull::new(open(name)).map(Self)
    }

    /// What the loader would bind an import of ours to.
    pub fn global_symbol(name: &CStr) -> Option<Address> {
        // SAFETY: the name is a C string.
        Address::of(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).non_null()
    }

    /// `None` names the main program.
    pub fn named(path: Option<&CStr>) -> Option<Self> {
        let path = path.map_or(std::ptr::null(), CStr::as_ptr);
        // SAFETY: RTLD_NOLOAD runs no new code, and the name is null or a C string.
        std::ptr::NonNull::new(unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Self)
    }

    pub fn symbol(&self, name: &CStr) -> Option<Address> {
        // SAFETY: the handle is open and the name is a C string.
        Address::of(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) }).non_null()
    }
}

impl Drop for LoadedLibrary {
    fn drop(&mut self) {
        // SAFETY: the handle came from dlopen and is closed once.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

/// This waits for the loader's lock.
pub fn is_same_library(first: Address, second: Address) -> bool {
    describe(first).zip(describe(second)).is_some_and(|(first, second)| first.dli_fbase == second.dli_fbase)
}

fn describe(address: Address) -> Option<libc::Dl_info> {
    // SAFETY: `Dl_info` is plain data, and dladdr accepts any address.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::dladdr(address.as_ptr(), &mut info) != 0).then_some(info)
    }
}

#[cfg(target_os = "linux")]
fn is_program(library: &libc::Dl_info) -> bool {
    // SAFETY: the call only reads the process's auxiliary vector.
    let entry = unsafe { libc::getauxval(libc::AT_ENTRY) } as *const ();
    describe(Address::of(entry)).is_some_and(|program| program.dli_fbase == library.dli_fbase)
}

/// dyld opens the program by its path.
#[cfg(target_os = "macos")]
fn is_program(_: &libc::Dl_info) -> bool {
    false
}
