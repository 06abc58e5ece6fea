//! Gives each frame a key that no other code will ever have, and defines the keys that are new.
//!
//! The JVM reuses the addresses of unloaded methods and flushed code, so an address alone is no key.

use pyrite_formats::model::FrameKind;

use super::{NativeFrames, Walker};
use crate::hotspot::Layout;
use crate::hotspot::code::{Blob, CompiledMethod};
use crate::hotspot::method::{Method, MethodLayout};
use crate::os::memory::{Address, Memory};
use crate::store::{Definition, Identity, JavaFrame, Marker, Recorder, SiteKey};

impl<M: Memory> Walker<'_, M> {
    /// Pushes the methods inlined at `pc`; with no pc, the compiled method alone.
    pub(super) fn push_compiled(
        &mut self,
        jvm: &Layout,
        compiled: CompiledMethod<'_, M>,
        pc: Option<Address>,
    ) -> Option<()> {
        self.push_scopes(jvm, compiled, pc, false)
    }

    /// For a pc that may lie between two records. Many pcs share a record, and its pc stands for them all.
    pub(super) fn push_interrupted(
        &mut self,
        jvm: &Layout,
        compiled: CompiledMethod<'_, M>,
        pc: Address,
    ) -> Option<()> {
        let is_inexact = compiled.compile_id()? < jvm.code.first_exact_id;
        self.push_scopes(jvm, compiled, compiled.record_from(pc).map(|record| record.pc), is_inexact)
    }

    fn push_scopes(
        &mut self,
        jvm: &Layout,
        compiled: CompiledMethod<'_, M>,
        pc: Option<Address>,
        is_inexact: bool,
    ) -> Option<()> {
        const DEEPEST_INLINING: u32 = 256;
        let memory = self.memory;
        // A call at the same record is exact, and so another site.
        let id = compiled.compile_id()? | u64::from(is_inexact) << 63;
        let key = compiled_key(id, pc.unwrap_or(compiled.blob.address));
        self.out.define(key, |definition| {
            if is_inexact {
                definition.inexact()?;
            }
            let tier = if compiled.is_c1() { FrameKind::C1Compiled } else { FrameKind::Compiled };
            let mut define = |address: Address, kind: FrameKind, index: Option<u16>| {
                define_method(
                    definition,
                    (memory, &jvm.method),
                    &jvm.method.method(memory, address)?,
                    kind,
                    index,
                )
            };
            let Some(mut offset) = pc.and_then(|pc| compiled.record_from(pc)?.scope) else {
                return define(compiled.method()?, tier, pc.is_none().then_some(0));
            };
            for _ in 0..DEEPEST_INLINING {
                let scope = compiled.scope(&jvm.method, offset)?;
                let Some(caller) = scope.caller else {
                    return define(scope.method, tier, Some(scope.bytecode_index));
                };
                define(scope.method, FrameKind::Inlined, Some(scope.bytecode_index))?;
                offset = caller;
            }
            None
        })?;
        self.out.push(key);
        self.has_java_frames = true;
        Some(())
    }

    pub(super) fn push_interpreted(
        &mut self,
        jvm: &Layout,
        method: &Method,
        bytecode_index: u16,
    ) -> Option<SiteKey> {
        self.has_java_frames = true;
        push_method(self.out, (self.memory, &jvm.method), method, FrameKind::Interpreted, bytecode_index)
    }

    /// Stubs are shown where native frames are.
    pub(super) fn push_stub(&mut self, blob: Blob<'_, M>, pc: Address) {
        if !self.shows_native_frames() {
            return;
        }
        let memory = self.memory;
        let key = blob.name().and_then(|name| {
            let identity = Identity::new(b's').with(pc.0).with(name.0);
            self.out.define(SiteKey::defined(identity), |definition| definition.stub(memory, pc, name))
        });
        self.out.push(key.unwrap_or(SiteKey::marker(Marker::Unknown)));
    }

    pub(super) fn shows_native_frames(&self) -> bool {
        match self.setup.native_frames {
            NativeFrames::None => false,
            NativeFrames::Top => !self.has_java_frames,
            NativeFrames::All => true,
        }
    }
}

#[inline]
pub fn compiled_key(compile_id: u64, pc: Address) -> SiteKey {
    SiteKey::defined(Identity::new(b'c').with(compile_id).with(pc.0))
}

/// Pushes one method, keyed by the very text of its names.
pub fn push_method(
    out: &mut Recorder,
    (memory, layout): (impl Memory, &MethodLayout),
    method: &Method,
    kind: FrameKind,
    index: u16,
) -> Option<SiteKey> {
    // The code's address tells apart the versions of a redefined method, whose lines may differ.
    let mut identity = Identity::new(kind as u8).with(method.code.0).with(index.into());
    for symbol in [method.class, method.name, method.signature] {
        identity = identity.with_text(memory, symbol.bytes, symbol.length)?;
    }
    let key = out.define(SiteKey::defined(identity), |definition| {
        define_method(definition, (memory, layout), method, kind, Some(index))
    })?;
    out.push(key);
    Some(key)
}

pub(super) fn define_method(
    definition: &mut Definition<'_>,
    (memory, layout): (impl Memory, &MethodLayout),
    method: &Method,
    kind: FrameKind,
    bytecode_index: Option<u16>,
) -> Option<()> {
    let frame = JavaFrame {
        kind,
        bytecode_index: bytecode_index.unwrap_or(0),
        line: bytecode_index.and_then(|index| layout.line(memory, method, index)).unwrap_or(0),
        modifiers: method.modifiers,
        names: [method.class, method.name, method.signature].map(|symbol| (symbol.bytes, symbol.length)),
    };
    definition.java(memory, &frame)
}
