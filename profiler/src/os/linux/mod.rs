pub mod context;
pub mod perf;
pub mod threads;
pub mod timer;
