mod absent;
pub mod context;
pub mod threads;

pub use absent::{descriptors, fdtransfer, machine, timer, trap};
pub use libc::mmap;

pub const FEATURES: super::Features = super::Features {
    name: "macOS",
    preload_variable: "DYLD_INSERT_LIBRARIES",
    address_bits: 47,
    has_frame_pointers: true,
    has_perf_events: false,
    has_cpu_timers: false,
    has_import_hooks: false,
    has_breakpoints: false,
    shows_scheduling: false,
    switches_code_access: cfg!(target_arch = "aarch64"),
};
