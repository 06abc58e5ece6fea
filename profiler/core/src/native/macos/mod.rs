//! Libraries as dyld has them: Mach-O.

pub mod macho;

pub use macho::{generation, load_symbols, loaded, names};

use super::Library;
use super::debug_frame::DebugFrame;
use crate::os::guarded::Guarded;

pub fn prepare() {}

pub fn inspect(_: Guarded, _: &[Library]) {}

pub fn load_debug_frame(_: &Library, _: usize) -> Option<DebugFrame> {
    None
}

/// Imports are not redirected here, so each attempt fails. Linux's module describes the functions.
pub mod imports {
    use super::{Guarded, Library};
    use crate::native::hook::Hook;
    pub use crate::native::hook::Outcome;

    /// It has a size, since families are told apart by their addresses.
    pub struct Family(#[expect(dead_code)] &'static [&'static Hook]);

    impl Family {
        pub const fn new(hooks: &'static [&'static Hook]) -> Self {
            Self(hooks)
        }

        pub fn resolve(&self, _: Guarded, _: &[Library]) {}

        pub fn retain(&self, _: &[Library]) {}

        pub fn disturbed(&self, _: Guarded) -> Vec<u16> {
            Vec::new()
        }

        pub fn redirect(&self, _: Guarded, _: &Library) -> Outcome {
            Outcome::Failed
        }
    }
}
