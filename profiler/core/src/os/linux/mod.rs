mod breakpoint;
pub mod context;
pub mod descriptors;
pub mod fdtransfer;
pub mod fork;
pub mod machine;
pub mod patch;
pub mod perf;
mod quota;
mod seccomp;
pub mod threads;
pub mod timer;
pub mod trap;

/// Plain `mmap` differs between the 32-bit C libraries.
pub use libc::mmap64 as mmap;

pub const FEATURES: super::Features = super::Features {
    name: "Linux",
    preload_variable: "LD_PRELOAD",
    address_bits: 48,
    has_frame_pointers: false,
    has_perf_events: true,
    has_cpu_timers: true,
    has_import_hooks: true,
    has_breakpoints: true,
    shows_scheduling: true,
    switches_code_access: false,
};
