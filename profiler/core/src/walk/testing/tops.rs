//! What several tests put on top of a scene's stack.

use super::image::Compilation;
use super::scene::{JUNK, Scene, body};
use crate::hotspot::continuation::{ChunkEnd, ChunkLayout, ContinuationLayout};
use crate::hotspot::heap::Pauses;
use crate::hotspot::tables::Field;
use crate::hotspot::thread::Frame;
use crate::os::cpu::Registers;
use crate::os::memory::Address;

/// A C1 method with `getter` inlined at its call. Returns its blob and its code.
pub fn compile_leaf(scene: &mut Scene) -> (Address, Address) {
    let body = body(scene.cpu);
    let [leaf, getter] =
        [("leaf", 500), ("getter", 600)].map(|(name, line)| scene.image.method("demo/Util", name, line));
    let records = [(body.after_call, &[(leaf, 10), (getter, 0)][..]), (36, &[(leaf, 63)][..])];
    scene.image.compile(&Compilation {
        method: leaf,
        level: 1,
        code: &body.code,
        frame_complete: body.frame_complete,
        records: &records,
    })
}

pub struct Frozen {
    pub registers: Registers,
    pub entry: Address,
    pub continuation: Address,
    pub heap: Address,
}

/// A virtual thread whose older frames are still in two chunks on the heap.
pub fn freeze(scene: &mut Scene) -> Frozen {
    let (after_call, (_, leaf)) = (body(scene.cpu).after_call, compile_leaf(scene));
    let [enter, task] =
        ["enterSpecial", "task"].map(|name| scene.image.method("jdk/Continuation", name, 100));
    let (enter_blob, _) = scene.image.compile(&Compilation {
        method: enter,
        level: 0,
        code: &[],
        frame_complete: 0,
        records: &[],
    });
    let (_, barrier) = scene.image.blob("cont_returnBarrier", 0, &[]);
    let entry = scene.push_compiled(scene.outer, JUNK).sp;

    // The newer chunk has a compiled frame and the older an interpreted one, each after its pc and saved fp.
    let [heap, continuation, newer, older] = [4, 1, 16, 32].map(|words| scene.image.allocate(words * 8));
    let (interpreted, number) = (scene.layout.code.interpreter.start, |value: i64| Address(value as u64));
    scene.image.write_words(newer, &[older, number(2), number(8), JUNK, leaf + after_call]);
    scene.image.write_words(older, &[Address::NULL, number(2), number(18), number(14), interpreted]);
    let fp = older + scene.cpu.words(17);
    scene.image.write_words(fp + scene.cpu.words(-3), &[task]);
    scene.image.write_words(fp + scene.cpu.words(-8), &[scene.image.bytecode(task, 10), number(3)]);
    scene.image.write_words(continuation, &[newer]);
    scene.image.write_words(entry, &[Address::NULL, continuation]);
    scene.image.write_words(heap, &[enter_blob]);
    scene.image.set(scene.thread, &[("JavaThread::_cont_entry", entry.0)]);
    let [collections, is_collecting] =
        [2, 3].map(|index| Field { offset: heap.0 + scene.cpu.words(index), width: 4 });
    let chunks = ChunkLayout {
        pauses: Pauses { collections, is_collecting },
        sp: 8,
        end: ChunkEnd::Bottom(16),
        frames: 24,
        ..ChunkLayout::default()
    };
    scene.layout.continuation = Some(ContinuationLayout {
        return_barrier: barrier,
        thaw_stubs: std::iter::once(barrier..barrier + 64).collect(),
        entry_offset: scene.image.offset("JavaThread::_cont_entry"),
        enter_code: heap,
        yield_code: heap + scene.cpu.words(1),
        chunks: Some(chunks),
    });

    let registers = scene.call(Frame { pc: barrier, sp: entry + scene.cpu.words(-2), fp: JUNK }, leaf);
    Frozen { registers, entry, continuation, heap }
}
