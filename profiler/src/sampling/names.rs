//! Names the code and the threads that samples point to.

use pyrite_core::hotspot::jvmti::MethodId;
use pyrite_core::hotspot::stubs::Stubs;
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::native::Symbols;
use pyrite_core::os::memory::Address;
use pyrite_core::store::{Code, Resolver, ThreadKey, decode_text};
use pyrite_formats::model::{FrameKind, Method, Thread};

use crate::threads;

pub struct Names(pub Symbols);

impl Resolver for Names {
    fn code(&mut self, code: Code) -> (Method, FrameKind) {
        self.0.name(code)
    }

    fn stub(&mut self, pc: Address, blob_name: &str) -> String {
        let stubs = Stubs::known();
        Stubs::is_bundle(blob_name).then(|| stubs.name_at(pc)).flatten().unwrap_or(blob_name).to_owned()
    }

    fn java_method(&mut self, id: u64, bytecode_index: u16) -> Option<(Method, u32)> {
        let vm = Vm::get()?;
        // SAFETY: the store has its ids from the JVM's own stack traces.
        let (jvmti, id) = (vm.call_tracer()?.jvmti, unsafe { MethodId::from_raw(id as usize) });
        let found = vm.if_attached(|jni| jvmti.describe(jni, id))??;
        let line = found
            .lines
            .iter()
            .filter(|(start, _)| *start <= bytecode_index.into())
            .max()
            .map_or(0, |(_, line)| *line as u32);
        let class = found.class_signature.strip_prefix(b"L")?.strip_suffix(b";")?;
        let [owner, name, signature] = [class, &found.name, &found.signature].map(decode_text);
        Some((Method { owner, name, signature, modifiers: found.modifiers }, line))
    }

    fn thread(&mut self, ThreadKey { tid, virtual_thread }: ThreadKey) -> Option<Thread> {
        match (tid, virtual_thread) {
            (_, 0) => threads::describe(tid),
            (0, _) => Some(threads::virtual_names::describe(virtual_thread)),
            _ => Some(Thread { java_id: Some(virtual_thread), ..threads::describe(tid)? }),
        }
    }
}
