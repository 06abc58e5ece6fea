//! Finding the caller of a frame whose shape is not known, and proving that it is the right one.
//!
//! A guess is accepted only if it returns to a real call site, and the frames above it do too.

use super::Walker;
use super::instructions::Call;
use crate::hotspot::Layout;
use crate::hotspot::thread::Frame;
use crate::os::memory::{Address, Memory};

impl<M: Memory> Walker<'_, M> {
    /// Whether a callee could return to this frame, judged by the frame alone.
    pub(super) fn is_return_site(&self, jvm: &Layout, frame: Frame) -> bool {
        if !jvm.code.contains(frame.pc) || !self.stack.contains(&frame.sp) {
            return false;
        }
        if self.calls_for_its_thread() && super::x86::follows_call_for_thread(self.memory, frame.pc) {
            return false;
        }
        if jvm.code.interpreter.contains(&frame.pc) {
            return self.interpreted_on_stack(jvm, frame).is_some();
        }
        if frame.pc == jvm.code.call_stub_return {
            return self.call_wrapper(frame).is_some();
        }
        // No call leads to a deoptimisation handler, a return barrier, or a poll that the JVM trapped.
        let is_special = || {
            let method = jvm.code.blob_at(self.memory, frame.pc)?.as_compiled()?;
            let pc = method.real_return_address(frame.pc, frame.sp);
            Some(method.record_from(pc)?.pc == pc)
        };
        self.follows_call(frame.pc) || Self::is_return_barrier(jvm, frame.pc) || is_special() == Some(true)
    }

    pub(super) fn is_sound(&self, jvm: &Layout, mut frame: Frame) -> bool {
        const FRAMES_CHECKED: u32 = 3;
        for _ in 0..FRAMES_CHECKED {
            // Every allocation sample comes here, and the walk goes on to read the same lines.
            if let Some(bytes) =
                self.known_frame_bytes(jvm, frame.pc).filter(|_| !self.calls_for_its_thread())
            {
                let Some(caller) = self.caller_at(frame.sp + bytes) else { return false };
                frame = caller;
                continue;
            }
            if !self.is_return_site(jvm, frame) {
                return false;
            }
            let Some(blob) = jvm.code.blob_at(self.memory, frame.pc) else { return false };
            // The interpreter, the call stub and the like state no size, and were checked as far as can be.
            let Some(bytes) =
                blob.frame_bytes().filter(|&bytes| bytes > 0 && !self.continuation.is_entry(blob.address))
            else {
                return true;
            };
            let Some(caller) = self.caller_at(frame.sp + bytes) else { return false };
            // An upcall stub is the one sized frame that returns to native code.
            if blob.as_compiled().is_none() && self.libraries.contains(caller.pc) {
                return true;
            }
            frame = caller;
        }
        true
    }

    pub(super) fn calls_compiled_method(&self, jvm: &Layout, return_address: Address) -> bool {
        let Some(Call::Direct(target)) =
            jvm.code.contains(return_address).then(|| self.call_before(return_address)).flatten()
        else {
            return false;
        };
        // A method's own stub section leads elsewhere: to an adapter, or on AArch64 to far code.
        jvm.code
            .blob_at(self.memory, target)
            .and_then(|blob| blob.as_compiled())
            .is_some_and(|method| !method.is_in_stubs(target))
    }

    /// For a leaf in the interpreter or an adapter, which move the return address and the caller's
    /// stack pointer through registers.
    pub(super) fn caller_in_registers(&self, jvm: &Layout, frame: Frame) -> Option<Frame> {
        let conventions = self.conventions();
        let values = |numbers: &'static [u16]| numbers.iter().map(|&number| self.registers.get(number));
        let in_registers = values(conventions.return_address_registers).map(|pc| Frame { pc, ..frame });
        let mut returns = self
            .caller_of_frameless(frame)
            .into_iter()
            .chain(in_registers)
            .filter(|caller| jvm.code.contains(caller.pc));
        returns.find_map(|caller| {
            let mut stack_pointers = values(conventions.caller_sp_registers).chain([caller.sp]);
            stack_pointers
                .find(|&sp| self.is_sound(jvm, Frame { sp, ..caller }))
                .map(|sp| Frame { sp, ..caller })
        })
    }

    /// The caller of a compiled frame that should end at `end`, but may have pushed some registers.
    pub(super) fn caller_above_pushes(&self, jvm: &Layout, end: Address) -> Option<Frame> {
        const MOST_PUSHED_WORDS: i64 = 320;
        (0..MOST_PUSHED_WORDS)
            .filter_map(|words| self.caller_at(end + self.words(words)))
            .find(|&caller| self.is_sound(jvm, caller))
    }

    /// The last resort: the first sound return address within `words` of the top of the frame.
    pub(super) fn scan_for_caller(&self, jvm: &Layout, frame: Frame, words: i64) -> Option<Frame> {
        (1..=words).find_map(|index| {
            let sp = frame.sp + self.words(index);
            let pc = Some(self.setup.cpu.strip(self.slot(sp + self.words(-1))?))
                .filter(|&pc| jvm.code.contains(pc))?;
            let frame_pointers = [Some(frame.fp), self.slot(sp + self.words(-2))];
            frame_pointers
                .into_iter()
                .flatten()
                .map(|fp| self.without_arguments(Frame { pc, sp, fp }))
                .find(|&caller| self.is_sound(jvm, caller))
        })
    }
}
