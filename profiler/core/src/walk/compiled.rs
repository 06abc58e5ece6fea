//! Frames of compiled methods. They have a fixed size, and no frame pointer to rely on.

use super::{Position, Step, Walker};
use crate::hotspot::Layout;
use crate::hotspot::code::CompiledMethod;
use crate::hotspot::thread::Frame;
use crate::os::memory::{Address, Memory};
use crate::store::Marker;

impl<M: Memory> Walker<'_, M> {
    pub(super) fn compiled_step(
        &mut self,
        jvm: &Layout,
        method: CompiledMethod<'_, M>,
        frame: Frame,
        position: Position,
    ) -> Step {
        let frame = self.continuation.pass(self.memory, method.blob.address, frame, position);
        let caller = match position {
            Position::Leaf => self.compiled_leaf(jvm, method, frame),
            _ => self.compiled_caller(jvm, method, frame, position),
        };
        match caller.filter(|caller| jvm.code.contains(caller.pc)) {
            Some(caller) => Step::Caller(caller, Position::Settled),
            None => Step::Broken(Marker::BreakCompiled),
        }
    }

    fn compiled_caller(
        &mut self,
        jvm: &Layout,
        method: CompiledMethod<'_, M>,
        frame: Frame,
        position: Position,
    ) -> Option<Frame> {
        if position == Position::BelowNative
            && self.calls_for_its_thread()
            && let Some(caller) = self.caller_in_epilogue(frame)
        {
            return self.push_leaving(jvm, method, frame.pc).map(|()| caller);
        }
        let pc = method.real_return_address(frame.pc, frame.sp);
        self.push_compiled(jvm, method, Some(pc))?;
        let bytes = method.blob.frame_bytes().filter(|&bytes| bytes > 0)?;
        if pc == frame.pc && !method.is_in_stubs(pc) {
            self.caches.call_sites.remember(method, pc, bytes);
        }
        match position {
            Position::BelowNative => self.caller_above_pushes(jvm, self.without_pushes(frame).sp + bytes),
            _ => self.caller_at(frame.sp + bytes),
        }
    }

    fn compiled_leaf(&mut self, jvm: &Layout, method: CompiledMethod<'_, M>, frame: Frame) -> Option<Frame> {
        let blob = method.blob;
        // A call stub or trampoline stands between a call site of this method and its callee.
        if method.is_in_stubs(frame.pc)
            && let Some(site) = self
                .caller_of_frameless(frame)
                .filter(|site| blob.contains(site.pc) && self.follows_call(site.pc))
        {
            return Some(site);
        }

        let (entry, frame_bytes) = (method.verified_entry()?, blob.frame_bytes()?);
        let is_entering =
            frame.pc <= entry || blob.frame_complete().is_some_and(|complete| frame.pc < complete);
        let partial = match frame_bytes {
            0 => self.caller_of_frameless(frame),
            _ if is_entering => self.caller_in_prologue(frame, entry, frame_bytes),
            _ => self.caller_in_epilogue(frame),
        };
        match partial {
            _ if is_entering => self.push_compiled(jvm, method, None),
            Some(_) if frame_bytes > 0 => self.push_leaving(jvm, method, frame.pc),
            _ => self.push_interrupted(jvm, method, frame.pc),
        }?;
        let expected = partial.or_else(|| self.caller_at(self.without_pushes(frame).sp + frame_bytes));
        // Rare sequences move the stack pointer in ways that we do not decode; then we search.
        expected.filter(|&caller| self.is_return_site(jvm, caller)).or_else(|| {
            let nearby = [self.caller_of_frameless(frame), self.caller_at(frame.sp + self.words(2))];
            let sound = nearby.into_iter().flatten().find(|&caller| self.is_sound(jvm, caller));
            sound.or_else(|| self.caller_above_pushes(jvm, frame.sp + frame_bytes))
        })
    }

    /// Pushes a method that is in its epilogue. No inlined method is running then, so a record that has one belongs to
    /// the slow paths that follow.
    fn push_leaving(&mut self, jvm: &Layout, method: CompiledMethod<'_, M>, pc: Address) -> Option<()> {
        let is_inlined = |scope| method.scope(&jvm.method, scope).is_some_and(|scope| scope.caller.is_some());
        let record = method.record_from(pc).filter(|record| !record.scope.is_some_and(is_inlined));
        self.push_compiled(jvm, method, record.map(|record| record.pc))
    }
}
