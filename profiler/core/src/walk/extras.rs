//! The frames of the features `vtable` and `comptask`.

use pyrite_formats::model::FrameKind;

use super::Walker;
use super::naming::define_method;
use crate::hotspot::Layout;
use crate::hotspot::code::Blob;
use crate::os::memory::{Address, Memory};
use crate::store::{Extra, Identity, Recorder};

impl<M: Memory> Walker<'_, M> {
    /// A dispatch stub leaves the receiver's register as it is, since the method that it finds expects it there.
    pub(super) fn push_receiver(&mut self, jvm: &Layout, blob: Blob<'_, M>) -> Option<()> {
        let memory = self.memory;
        if !self.setup.extras.has(Extra::Receiver) || !memory.c_string(blob.name()?).eq(*b"vtable chunks") {
            return None;
        }
        let class = jvm.object.as_ref()?.class(memory, self.registers.get(self.setup.cpu.receiver()))?;
        let name = jvm.method.class_name(memory, class)?;
        let identity = Identity::new(0).with_text(memory, name.bytes, name.length)?;
        self.out
            .push_extra(Extra::Receiver, identity.value(), |it| it.receiver(memory, name.bytes, name.length))
    }
}

/// On another thread than a compiler's, the pointers lead nowhere, or to a frame that the store drops.
pub fn push_compile_task(
    out: &mut Recorder,
    memory: impl Memory,
    jvm: &Layout,
    thread: Address,
) -> Option<()> {
    let address =
        jvm.compile_task?.iter().try_fold(thread, |at, link| link.pointer(memory, at)?.non_null())?;
    let method = jvm.method.method(memory, address)?;
    let mut names = [method.class, method.name, method.signature].into_iter();
    let identity = names
        .try_fold(Identity::new(0), |identity, name| identity.with_text(memory, name.bytes, name.length))?;
    out.push_extra(Extra::CompileTask, identity.value(), |definition| {
        define_method(definition, (memory, &jvm.method), &method, FrameKind::Compiled, None)
    })
}
