//! The places in compiled code that frames have lately returned to.
//!
//! Decoding one touches half a dozen cold cache lines. Meeting it again takes a look at its method's header,
//! which proves that the code is still the same compilation.

use super::Walker;
use super::naming::compiled_key;
use crate::hotspot::Layout;
use crate::hotspot::code::CompiledMethod;
use crate::hotspot::thread::Frame;
use crate::os::memory::{Address, Memory};

const BITS: u32 = 13;

#[derive(Clone, Copy, Default)]
struct CallSite {
    pc: Address,
    compile_id: u32,
    /// Of the pc in its blob, above the size of the frame in words.
    offset_and_words: u32,
}

const WORD_BITS: u32 = 12;

/// Its sites are defined in one recorder, and must be forgotten with that recorder's.
pub struct CallSites(Vec<CallSite>);

impl Default for CallSites {
    fn default() -> Self {
        Self(Vec::with_capacity(1 << BITS))
    }
}

impl CallSite {
    fn blob(self) -> Address {
        self.pc - u64::from(self.offset_and_words >> WORD_BITS)
    }

    fn frame_words(self) -> i64 {
        (self.offset_and_words % (1 << WORD_BITS)).into()
    }
}

impl CallSites {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    fn index(pc: Address) -> usize {
        (pc.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize
    }

    #[inline]
    pub(super) fn place(&self, pc: Address) -> Address {
        self.0.get(Self::index(pc)).map_or(Address::NULL, |site| Address::of(site))
    }

    #[inline]
    fn get(&self, pc: Address) -> Option<CallSite> {
        self.0.get(Self::index(pc)).copied().filter(|site| site.pc == pc)
    }

    pub(super) fn remember<M: Memory>(
        &mut self,
        method: CompiledMethod<'_, M>,
        pc: Address,
        frame_bytes: u64,
    ) -> Option<()> {
        let words = Some(frame_bytes / method.blob.memory.word()).filter(|&words| words < 1 << WORD_BITS)?;
        let offset_and_words = u32::try_from((pc - method.blob.address) << WORD_BITS | words).ok()?;
        let compile_id = u32::try_from(method.compile_id()?).ok()?;
        // Filled on first use, so that an idle cache costs no memory.
        self.0.resize(1 << BITS, CallSite::default());
        *self.0.get_mut(Self::index(pc))? = CallSite { pc, compile_id, offset_and_words };
        Some(())
    }
}

impl<M: Memory> Walker<'_, M> {
    #[inline]
    fn is_current(&self, jvm: &Layout, site: CallSite) -> bool {
        let method = jvm.code.compiled_method_at(self.memory, site.blob());
        !self.continuation.is_special(site.blob())
            && method.and_then(|method| method.compile_id()) == Some(site.compile_id.into())
    }

    /// The size of the frames that return to `pc`, if one has been seen to.
    pub(super) fn known_frame_bytes(&self, jvm: &Layout, pc: Address) -> Option<u64> {
        let site = self.caches.call_sites.get(pc).filter(|&site| self.is_current(jvm, site))?;
        Some(self.words(site.frame_words()))
    }

    /// Pushes frames for as long as their sites are known, and returns the first frame that is left.
    #[inline]
    pub(super) fn pass_known_sites(&mut self, jvm: &Layout, mut frame: Frame) -> Frame {
        let mut proven = (Address::NULL, 0);
        while !self.out.is_full() {
            if jvm.code.interpreter.contains(&frame.pc) {
                let Some(caller) = self.pass_known_bytecode(jvm, frame) else { break };
                (frame, self.has_java_frames) = (caller, true);
                continue;
            }
            self.caches.hints.note(self.caches.call_sites.place(frame.pc));
            let Some(site) = self.caches.call_sites.get(frame.pc) else { break };
            let (blob, compile_id) = (site.blob(), u64::from(site.compile_id));
            if proven != (blob, compile_id) {
                if !self.is_current(jvm, site) {
                    break;
                }
                jvm.code.header_ends(blob).into_iter().for_each(|end| self.caches.hints.note(end));
            }
            let end = frame.sp + self.words(site.frame_words());
            let Some(caller) = self.caller_at(end).filter(|caller| jvm.code.contains(caller.pc)) else {
                break;
            };
            self.out.push(compiled_key(compile_id, frame.pc));
            (frame, proven, self.has_java_frames) = (caller, (blob, compile_id), true);
        }
        frame
    }
}
