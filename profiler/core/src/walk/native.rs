//! Native frames: by unwind rule where one can be had, else by frame pointer.

use super::cfi::{Location, Rule};
use super::{Position, Step, Walker, aarch64, arm};
use crate::hotspot::thread::Frame;
use crate::native::CodeRange;
use crate::os::cpu::Cpu;
use crate::os::memory::{Address, Memory};
use crate::store::{Code, Marker, SiteKey};

impl<M: Memory> Walker<'_, M> {
    pub(super) fn native_step(&mut self, frame: Frame, position: Position) -> Step {
        let is_shown = self.shows_native_frames();
        if frame.pc.is_null() || !is_shown && self.anchor.is_some() {
            return Step::Root;
        }
        let pc = self.within_instruction(frame, position);
        let library = self.library.filter(|last| last.text.contains(&pc));
        let library = library.or_else(|| self.libraries.find(self.memory, pc));
        self.library = library;
        match library {
            // Without the JVM's layout, generated code cannot be told from a library that is new to us.
            None if position != Position::Leaf || self.setup.jvm.is_none() => {
                return Step::Broken(Marker::BreakNative);
            }
            Some(library) if self.setup.hidden_library == Some(library.id) => {}
            _ if is_shown => self
                .out
                .push(SiteKey::code(library.map_or(Code::Unmapped(pc), |library| library.code_at(pc)))),
            _ => {}
        }

        // Our own hooks keep no frame pointer, and 32-bit ARM has no one layout for frame records.
        let table = library.filter(|library| {
            !self.setup.frame_pointers_only
                || self.setup.hidden_library == Some(library.id)
                || self.setup.cpu == Cpu::Arm
        });
        let caller = match table.and_then(|library| Some((self.rule(library, frame, position)?, library))) {
            Some((Rule { return_address: Location::Undefined, .. }, _)) => return Step::Root,
            Some((rule, library)) => {
                let caller = self.leave_by_rule(rule, library, frame, position);
                match caller {
                    Some(caller)
                        if caller.pc.is_null() && matches!(rule.return_address, Location::Register(..)) =>
                    {
                        self.caller_of_blocked_leaf(frame.pc, caller)
                    }
                    _ => caller,
                }
            }
            None => self.caller_without_rule(
                frame,
                position,
                table.is_some_and(|table| table.unwind_index.is_some()),
            ),
        };
        let is_doubtful = self.setup.cpu == Cpu::X86 && position == Position::Leaf && table.is_some();
        match if is_doubtful { self.caller_despite_tables(frame, caller) } else { caller } {
            Some(caller) if caller.pc.is_null() => Step::Root,
            Some(caller) if self.turn_to(caller.pc) => Step::Caller(caller, Position::BelowNative),
            _ => self.java_caller_of_lost_native(frame).unwrap_or(Step::Broken(Marker::BreakNative)),
        }
    }

    /// A return address may lie just past the end of the function that made the call.
    #[inline]
    fn within_instruction(&self, frame: Frame, position: Position) -> Address {
        match (position, self.setup.cpu) {
            (Position::Leaf, _) => frame.pc,
            // This keeps the bit that marks Thumb code, which symbols have too.
            (_, Cpu::Arm) => frame.pc - 2,
            _ => frame.pc - 1,
        }
    }

    #[inline]
    pub(super) fn rule(&mut self, library: &CodeRange, frame: Frame, position: Position) -> Option<Rule> {
        let pc = self.within_instruction(frame, position);
        self.caches.hints.note(self.caches.unwind.place(pc));
        self.caches.hints.note(frame.sp - self.words(1));
        match self.is_arm() {
            true => self.rule_on_arm(library, pc, frame, position),
            false => self.caches.unwind.rule(self.memory, self.setup.cpu, library, pc),
        }
    }

    /// The size of a word is a constant, so a library for a 64-bit CPU keeps none of the code behind this.
    #[inline]
    pub(super) fn is_arm(&self) -> bool {
        self.memory.word() == 4 && self.setup.cpu == Cpu::Arm
    }

    /// The caller, which then is the present frame.
    #[inline]
    pub(super) fn leave_by_rule(
        &mut self,
        rule: Rule,
        library: &CodeRange,
        frame: Frame,
        position: Position,
    ) -> Option<Frame> {
        let frame = self.with_frame_pointer(frame, rule, library, self.within_instruction(frame, position));
        let caller = self.caller_by_rule(rule, frame, position)?;
        self.restore_thumb_fp(rule, frame, position, caller);
        Some(caller)
    }

    #[inline]
    pub(super) fn restore_thumb_fp(&mut self, rule: Rule, frame: Frame, position: Position, caller: Frame) {
        if self.is_arm() {
            self.thumb_fp = self.value(rule.thumb_fp, frame, position, caller.sp).unwrap_or_default();
        }
    }

    #[inline]
    pub(super) fn caller_by_rule(&self, rule: Rule, frame: Frame, position: Position) -> Option<Frame> {
        let sp = self.value(rule.sp, frame, position, Address::NULL)?;
        let has_moved_up = sp > frame.sp || sp == frame.sp && position == Position::Leaf;
        let value = |location| self.value(location, frame, position, sp);
        let caller = Frame { pc: self.setup.cpu.strip(value(rule.return_address)?), sp, fp: value(rule.fp)? };
        (has_moved_up && sp <= self.stack.end).then_some(caller)
    }

    #[inline]
    fn value(
        &self,
        location: Location,
        frame: Frame,
        position: Position,
        caller_sp: Address,
    ) -> Option<Address> {
        let cpu = self.setup.cpu;
        let register = |number: u16| match number {
            _ if number == cpu.stack_pointer() => Some(frame.sp),
            _ if number == cpu.frame_pointer() => Some(frame.fp),
            arm::THUMB_FP if self.is_arm() => Some(self.thumb_fp),
            _ => (position == Position::Leaf).then(|| self.registers.get(number)),
        };
        // Not `slot`: an epilogue's rules may point just below the stack pointer, into the red zone.
        match location {
            Location::Register(number, offset) => Some(register(number)?.offset(offset.into())),
            Location::AtRegister(number, offset) => {
                self.memory.pointer(register(number)?.offset(offset.into()))
            }
            Location::AtCallerSp(offset) => self.memory.pointer(caller_sp.offset(offset.into())),
            Location::Undefined => Some(Address::NULL),
        }
    }

    /// The tables of glibc's 32-bit `memcpy` and `memcmp` lose count of the few registers that these push.
    fn caller_despite_tables(&self, leaf: Frame, stated: Option<Frame>) -> Option<Frame> {
        const MOST_PUSHED_WORDS: i64 = 4;
        let is_called = |caller: &Frame| self.is_code(caller.pc) && self.follows_call(caller.pc);
        let above = |words| self.caller_of_frameless(Frame { sp: leaf.sp + self.words(words), ..leaf });
        stated
            .filter(is_called)
            .or_else(|| (0..=MOST_PUSHED_WORDS).filter_map(above).find(is_called))
            .or(stated)
    }

    /// In a library that `has_tables`, what they leave out is mostly PLT entries, which have no frame.
    fn caller_without_rule(&self, frame: Frame, position: Position, has_tables: bool) -> Option<Frame> {
        if self.setup.cpu == Cpu::Arm {
            return None;
        }
        let pushes_return_address = self.setup.cpu.link_register().is_none();
        // macOS has no tables, and its wrappers of system calls have no frame.
        let is_wrapper = || aarch64::follows_system_call(self.memory, frame.pc);
        if position == Position::Leaf && (pushes_return_address || has_tables || is_wrapper()) {
            let caller = self
                .caller_of_frameless(frame)
                .filter(|caller| self.is_code(caller.pc) && self.follows_call(caller.pc));
            if caller.is_some() {
                return caller;
            }
        }
        // Where all code keeps frame pointers, a null one marks a thread's first function.
        let has_frame_pointers = self.setup.frame_pointers_only
            || crate::os::FEATURES.has_frame_pointers
            || self.setup.cpu == Cpu::Aarch64 && position != Position::Leaf;
        if frame.fp.is_null() && has_frame_pointers {
            return Some(Frame::default());
        }
        self.caller_at(frame.fp + self.words(2)).filter(|_| frame.fp >= frame.sp)
    }

    /// Java code calls some functions, such as `nanoTime`'s, without leaving an anchor.
    fn java_caller_of_lost_native(&self, frame: Frame) -> Option<Step> {
        let jvm = self.setup.jvm.filter(|_| self.anchor.is_none() && !self.has_java_frames)?;
        let caller = jvm.thread.is_in_java(self.memory, self.thread?).then(|| {
            let frameless = self.caller_of_frameless(frame).filter(|&caller| self.is_sound(jvm, caller));
            frameless.or_else(|| self.scan_for_caller(jvm, frame, 128))
        });
        Some(Step::Caller(caller??, Position::Settled))
    }

    /// Like [`Self::is_code`], and keeps the library for the next step.
    fn turn_to(&mut self, pc: Address) -> bool {
        if self.library.is_none_or(|last| !last.text.contains(&pc))
            && self.setup.jvm.is_none_or(|jvm| !jvm.code.contains(pc))
        {
            self.library = self.libraries.find(self.memory, pc);
        }
        self.is_code(pc)
    }

    pub(super) fn is_code(&self, pc: Address) -> bool {
        self.library.is_some_and(|last| last.text.contains(&pc))
            || self.setup.jvm.is_some_and(|jvm| jvm.code.contains(pc))
            || self.libraries.contains(pc)
    }
}
