pub mod context;
pub mod fdtransfer;
pub mod perf;
pub mod threads;
pub mod timer;
