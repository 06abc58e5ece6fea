//! What only Linux has. Each constructor fails, so the types have no values. Linux's modules describe the functions.

#![allow(clippy::missing_safety_doc, reason = "the contracts are those of Linux's functions")]

pub mod descriptors {
    use std::io;

    /// Always false, as a thread cannot have a table of its own.
    pub fn are_used_up(_: &io::Error) -> bool {
        false
    }

    pub unsafe fn leave_shared_table() -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub unsafe fn with_own_table<T>(_: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub mod fdtransfer {
    use std::io;
    use std::os::fd::OwnedFd;

    use pyrite_options::fdtransfer::Request;

    pub enum Connection {}

    impl Connection {
        pub fn open(_: &str) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    pub fn ask(_: &Request) -> Option<io::Result<OwnedFd>> {
        None
    }
}

pub mod timer {
    use std::ffi::c_int;
    use std::io;

    use crate::os::Tid;

    pub struct ThreadClock;

    impl ThreadClock {
        pub fn cpu_time(_: Tid) -> Self {
            Self
        }
    }

    pub enum CpuTimer {}

    impl CpuTimer {
        pub fn new(_: ThreadClock, _: c_int) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn arm(&self, _: u64, _: u64) -> io::Result<()> {
            match *self {}
        }
    }
}

pub mod trap {
    use crate::os::Tid;
    use crate::os::context::SignalContext;
    use crate::os::memory::Address;

    pub type OnTrap = fn(&mut SignalContext);

    #[derive(Debug, thiserror::Error)]
    #[error("On macOS, Pyrite cannot trap native functions, which begin, end, tlab and alloc on JDK 8 need")]
    pub struct Error;

    pub struct Trap(Switch);

    pub struct Switch(std::convert::Infallible);

    impl Trap {
        pub unsafe fn new(_: Address, _: OnTrap) -> Result<Self, Error> {
            Err(Error)
        }

        pub fn switch(&self) -> &'static Switch {
            match self.0.0 {}
        }
    }

    impl Switch {
        pub fn set(&self, _: bool) {
            match self.0 {}
        }
    }

    pub fn keep_in_front() {}

    pub fn admit_to_handlers() {}

    pub fn is_blocked_by(_: Tid) -> bool {
        false
    }
}

pub mod machine {
    use pyrite_formats::model::ProcessSample;

    pub fn cpu_nanos() -> Option<[u64; 2]> {
        None
    }

    #[derive(Default)]
    pub struct Processes {}

    impl Processes {
        pub fn busiest(&mut self) -> Vec<ProcessSample> {
            Vec::new()
        }
    }
}
