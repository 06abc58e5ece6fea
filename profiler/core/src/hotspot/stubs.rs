//! The names of single stubs, which the code cache knows only by the bundle that holds them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::jvmti::Jvmti;
use crate::os::{self, memory::Address};

#[derive(Default)]
pub struct Stubs(BTreeMap<Address, (Address, Box<str>)>);

static STUBS: Mutex<Stubs> = Mutex::new(Stubs(BTreeMap::new()));

impl Stubs {
    /// The JVM adds to the list with its code cache locked, so make no call into it while holding this.
    pub fn known() -> MutexGuard<'static, Self> {
        os::lock(&STUBS)
    }

    /// `name` is as the JVM reports it.
    pub(crate) fn add(&mut self, name: &str, code: Range<Address>) {
        let name = name.strip_prefix("Stub Generator ").unwrap_or(name).trim_end_matches("_stub (stub gen)");
        // Adapters are many, and their blobs name them well enough.
        if !Self::is_bundle(name) && !name.starts_with("I2C/C2I") {
            self.0.insert(code.start, (code.end, name.into()));
        }
    }

    pub fn name_at(&self, pc: Address) -> Option<&str> {
        let (_, (end, name)) = self.0.range(..=pc).next_back()?;
        (pc < *end).then_some(name)
    }

    pub fn matching(&self, accept: impl Fn(&str) -> bool) -> Vec<Range<Address>> {
        self.0.iter().filter(|(_, (_, name))| accept(name)).map(|(start, (end, _))| *start..*end).collect()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(start, stub)| size_of_val(start) + size_of_val(stub) + stub.1.len()).sum()
    }

    /// A copy for use across calls into the JVM.
    pub fn snapshot() -> Self {
        Self(Self::known().0.clone())
    }

    /// Whether a blob of this name holds several stubs, each with a name of its own.
    pub fn is_bundle(blob_name: &str) -> bool {
        ["StubRoutines", "vtable chunks", "MethodHandles adapters"]
            .iter()
            .any(|bundle| blob_name.starts_with(bundle))
    }
}

pub(super) extern "system" fn on_code_generated(
    _: Jvmti,
    name: *const c_char,
    start: *const c_void,
    length: i32,
) {
    os::catch_panic(|| {
        // SAFETY: JVMTI passes a C string that lasts for the call.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let start = Address::of(start);
        Stubs::known().add(&name, start..start + length.max(0) as u64);
    });
}
