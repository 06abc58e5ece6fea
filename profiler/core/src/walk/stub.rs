//! Frames of the JVM's stubs, and of calls from native code into Java.

use super::{Position, Step, Walker, arm};
use crate::hotspot::Layout;
use crate::hotspot::code::Blob;
use crate::hotspot::thread::Frame;
use crate::os::memory::{Address, Memory};
use crate::store::Marker;

impl<M: Memory> Walker<'_, M> {
    pub(super) fn stub_step(
        &mut self,
        jvm: &Layout,
        blob: Blob<'_, M>,
        frame: Frame,
        position: Position,
    ) -> Step {
        if let Some(step) = self.continuation_step(jvm, blob, frame, position) {
            return step;
        }
        self.push_stub(blob, frame.pc);
        if position == Position::Leaf {
            self.push_receiver(jvm, blob);
        }

        // The call stub's bounds are not exported, but its return address is well inside them.
        let call_stub = jvm.code.call_stub_return - 192..jvm.code.call_stub_return + 96;
        if frame.pc == jvm.code.call_stub_return && position != Position::Leaf {
            return self.entry_step(jvm, frame).unwrap_or(Step::Broken(Marker::BreakEntryFrame));
        }
        if call_stub.contains(&frame.pc)
            && let Some(step) = self.entry_step(jvm, frame)
        {
            return step;
        }
        match self
            .caller_of_arm_stub(jvm, frame, position)
            .or_else(|| self.caller_of_stub(jvm, blob, frame, position))
        {
            Some(caller) if jvm.code.contains(caller.pc) => Step::Caller(caller, Position::Settled),
            Some(caller) => Step::Caller(caller, Position::BelowNative),
            None => Step::Broken(Marker::BreakStub),
        }
    }

    /// libjvm itself calls stubs on 32-bit ARM, for each of its atomic operations.
    fn caller_of_arm_stub(&mut self, jvm: &Layout, frame: Frame, position: Position) -> Option<Frame> {
        let is_wanted = self.is_arm() && position != Position::Settled;
        let (rule, caller) = is_wanted.then(|| self.caller_ahead(frame, position))??;
        if !self.is_native_call_site(caller.pc) && !self.is_sound(jvm, caller) {
            return None;
        }
        self.restore_thumb_fp(rule, frame, position, caller);
        Some(caller)
    }

    fn is_native_call_site(&self, pc: Address) -> bool {
        self.libraries.contains(pc) && self.follows_call(pc)
    }

    /// Many stubs state no frame size, so each shape that a frame may have is tried until one holds.
    fn caller_of_stub(
        &self,
        jvm: &Layout,
        blob: Blob<'_, M>,
        frame: Frame,
        position: Position,
    ) -> Option<Frame> {
        const LARGEST_FRAME: u64 = 8 << 10;
        let is_leaf = position == Position::Leaf;
        let sound = |caller: &Frame| self.is_sound(jvm, *caller);
        let sized =
            blob.frame_bytes().filter(|&bytes| bytes > 0).and_then(|bytes| self.caller_at(frame.sp + bytes));
        if !is_leaf && let Some(caller) = sized.filter(sound) {
            return Some(caller);
        }

        let leaving =
            (is_leaf || self.calls_for_its_thread()).then(|| self.caller_in_epilogue(frame)).flatten();
        let frameless = is_leaf.then(|| self.caller_of_frameless(frame)).flatten();
        // A stub that sets no frame pointer leaves an older frame's, which would skip those between.
        let has_own_fp =
            frame.fp - frame.sp < LARGEST_FRAME && self.interpreted_on_stack(jvm, frame).is_none();
        let framed = has_own_fp.then(|| self.caller_at(frame.fp + self.words(2))).flatten();
        // Before a stub has made its record, the frame pointer is that of the native function in the link register.
        let is_linked_natively =
            |caller: &Frame| self.setup.cpu.link_register().is_some() && self.is_native_call_site(caller.pc);
        let framed = framed.filter(|framed| {
            frameless.filter(is_linked_natively).is_none_or(|linked| linked.pc == framed.pc)
        });
        let shapes = [leaving, frameless, self.caller_at(frame.sp + self.words(2)), framed, sized];
        let in_java = |caller: &Frame| jvm.code.contains(caller.pc);
        let shapes =
            || shapes.into_iter().flatten().filter(in_java).map(|caller| self.without_arguments(caller));
        let native = |caller: &Frame| self.is_native_call_site(caller.pc);

        // A stale return address mostly belongs to a call of a compiled method, so those come last.
        let direct = shapes().find(|caller| !self.calls_compiled_method(jvm, caller.pc) && sound(caller));
        direct
            .or_else(|| is_leaf.then(|| self.caller_in_registers(jvm, frame)).flatten())
            .or_else(|| shapes().find(sound))
            .or_else(|| [leaving, framed, frameless].into_iter().flatten().find(native))
            // An adapter saves every register, vector ones too, before it calls the VM.
            .or_else(|| self.scan_for_caller(jvm, frame, if is_leaf { 64 } else { 512 }))
    }

    /// The frame from which the VM, or JNI code, called a Java method.
    pub(super) fn entry_step(&mut self, jvm: &Layout, frame: Frame) -> Option<Step> {
        let older = jvm.thread.saved_anchor(self.memory, self.call_wrapper(frame)?);
        if older.is_some_and(|older| older.sp <= frame.fp || !self.stack.contains(&older.sp)) {
            return None;
        }
        Some(match (self.caller_of_entry(frame).filter(|_| self.shows_native_frames()), older) {
            (Some(native), _) => {
                if self.is_arm() {
                    self.thumb_fp = self.slot(frame.fp + self.words(arm::ENTRY_THUMB_FP_SLOT))?;
                }
                self.anchor = older;
                Step::Caller(native, Position::BelowNative)
            }
            (None, Some(older)) => Step::Caller(older, Position::Settled),
            (None, None) => Step::Root,
        })
    }

    fn caller_of_entry(&self, frame: Frame) -> Option<Frame> {
        self.caller_at(frame.fp + self.words(self.conventions().entry_record_slot + 2))
    }

    /// The `JavaCallWrapper` lies in the frame of the native function that called the stub.
    pub(super) fn call_wrapper(&self, frame: Frame) -> Option<Address> {
        let wrapper = self.slot(frame.fp + self.words(self.conventions().call_wrapper_slot))?;
        let (caller, known) = (self.caller_of_entry(frame)?.pc, &self.caches.entry_caller);
        let is_called_natively = known.get() == Some(caller) || self.libraries.contains(caller);
        known.set(is_called_natively.then_some(caller));
        (is_called_natively && wrapper > frame.fp && self.stack.contains(&wrapper)).then_some(wrapper)
    }
}
