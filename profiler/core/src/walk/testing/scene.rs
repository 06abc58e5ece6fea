//! One thread in the made-up JVM: the VM called `main`, which is interpreted, and that called `outer`,
//! which is compiled with `inner` inlined. Each test puts something else on top.

use pyrite_formats::model::{FrameKind, Method, Series, Thread};
use pyrite_formats::{Format, NameStyle, View};

use super::image::{Compilation, END, FRAME_WORDS, Image, LIBRARY, STACK};
use crate::hotspot::Layout;
use crate::hotspot::thread::Frame;
use crate::native::{CodeMap, CodeRange};
use crate::os::cpu::{Cpu, Registers};
use crate::os::memory::Address;
use crate::store::{
    Batch, Budget, Code, Interest, Observation, Purpose, Recorder, Resolver, Retention, Store, SubscriptionId,
};
use crate::walk::instructions::Conventions;
use crate::walk::{Caches, NativeFrames, Setup, Walker};

pub const CPUS: [Cpu; 4] = [Cpu::X86_64, Cpu::Aarch64, Cpu::X86, Cpu::Arm];
pub const JUNK: Address = Address(0xdead_beef);
pub const DEPTH_LIMIT: usize = 64;

/// The code of a compiled method, with one call in it.
pub struct Body {
    pub code: Vec<u8>,
    pub frame_complete: u64,
    pub after_call: u64,
    /// At each instruction: its offset and name, the bytes on the stack, and whether the caller's frame
    /// pointer (and on ARM the return address) is only there.
    pub states: &'static [(u64, &'static str, u64, bool)],
}

pub fn body(cpu: Cpu) -> Body {
    if cpu == Cpu::Aarch64 {
        let words: [u32; 10] = [
            0xd503201f, 0xd10083ff, 0xa9017bfd, 0xd503201f, 0x94000000, 0xa9417bfd, 0x910083ff, 0xeb2863ff,
            0x54000048, 0xd65f03c0,
        ];
        let states = &[
            (0, "nop", 0, false),
            (4, "sub sp", 0, false),
            (8, "stp", 32, false),
            (16, "bl", 32, true),
            (20, "ldp", 32, true),
            (24, "add sp", 32, false),
            (28, "cmp", 0, false),
            (36, "ret", 0, false),
        ];
        return Body {
            code: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
            frame_complete: 12,
            after_call: 20,
            states,
        };
    }
    if cpu == Cpu::Arm {
        let words: [u32; 10] = [
            0xe24dca01, 0xe92d4800, 0xe24dd008, 0xe320f000, 0xeb000000, 0xe28dd008, 0xe8bd4800, 0xe59ac008,
            0xe59cc000, 0xe12fff1e,
        ];
        let states = &[
            (0, "stack probe", 0, false),
            (4, "push", 0, false),
            (8, "sub sp", 8, true),
            (16, "bl", 16, true),
            (20, "add sp", 16, true),
            (24, "pop", 8, true),
            (28, "poll", 0, false),
            (36, "bx lr", 0, false),
        ];
        let code = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        return Body { code, frame_complete: 12, after_call: 20, states };
    }
    if cpu == Cpu::X86 {
        let code = b"\x89\x84\x24\x00\xc0\xfe\xff\x55\x83\xec\x08\x90\x90\xe8\x00\x00\x00\x80\x83\xc4\x08\x5d\
            \x50\x52\x51\xe8\x00\x00\x00\x80\x59\x5a\x8b\xd8\x58\x3b\xa3\x48\x02\x00\x00\x0f\x87\x01\x00\x00\x00\xc3";
        let states = &[
            (0, "stack probe", 4, false),
            (7, "push ebp", 4, false),
            (8, "sub esp", 8, true),
            (13, "call", 16, true),
            (18, "add esp", 16, true),
            (21, "pop ebp", 8, true),
            (22, "push eax", 4, false),
            (24, "push ecx", 12, false),
            (25, "call for the thread", 16, false),
            (30, "pop ecx", 16, false),
            (34, "pop eax", 8, false),
            (35, "cmp", 4, false),
            (47, "ret", 4, false),
        ];
        return Body { code: code.to_vec(), frame_complete: 11, after_call: 18, states };
    }
    let code = b"\x89\x84\x24\x00\xc0\xfe\xff\x55\x48\x83\xec\x10\x90\xe8\x00\x00\x00\x80\x48\x83\xc4\x10\x5d\x49\x3b\xa7\x48\x03\x00\x00\x0f\x87\x01\x00\x00\x00\xc3";
    let states = &[
        (0, "stack probe", 8, false),
        (7, "push rbp", 8, false),
        (8, "sub rsp", 16, true),
        (13, "call", 32, true),
        (18, "add rsp", 32, true),
        (22, "pop rbp", 16, true),
        (23, "cmp", 8, false),
        (30, "ja", 8, false),
        (36, "ret", 8, false),
    ];
    Body { code: code.to_vec(), frame_complete: 12, after_call: 18, states }
}

pub struct Scene {
    pub cpu: Cpu,
    pub image: Image,
    pub layout: Layout,
    pub native_frames: NativeFrames,
    pub thread: Address,
    /// `outer` at its call, as its callee sees it.
    pub outer: Frame,
    pub main: Frame,
    libraries: CodeMap,
    pub caches: Caches,
    recorder: Recorder,
    spare: Batch,
    store: Store,
    subscription: SubscriptionId,
}

impl Scene {
    pub fn new(cpu: Cpu, release: u32) -> Self {
        let (mut image, body) = (Image::new(cpu, release), body(cpu));
        image.write(LIBRARY + 0x100, &body.code);
        let (_, interpreter) = image.blob("Interpreter", 0, &[]);
        let (_, call_stub) = image.blob("StubRoutines (1)", 0, &body.code);
        let [queue, thread] = ["StubQueue", "JavaThread"].map(|kind| image.object(kind));
        image.set(queue, &[("StubQueue::_stub_buffer", interpreter.0), ("StubQueue::_buffer_limit", 128)]);
        let call_stub_return = call_stub + body.after_call;
        image.set(
            Address::NULL,
            &[
                ("AbstractInterpreter::_code", queue.0),
                ("StubRoutines::_call_stub_return_address", call_stub_return.0),
            ],
        );
        image.set(
            thread,
            &[
                ("Thread::_stack_base", END.0),
                ("Thread::_stack_size", END - STACK),
                ("JavaThread::_thread_state", 8),
            ],
        );

        let [main, outer, inner] = [("main", 200), ("outer", 300), ("inner", 400)]
            .map(|(name, line)| image.method("demo/App", name, line));
        let records = [(body.after_call, &[(outer, 12), (inner, 45)][..])];
        let (_, outer_code) = image.compile(&Compilation {
            method: outer,
            level: 4,
            code: &body.code,
            frame_complete: body.frame_complete,
            records: &records,
        });

        let (wrapper, record) = (END + cpu.words(-8), END + cpu.words(-12));
        let entry_fp = record + cpu.words(-Conventions::of(cpu).entry_record_slot);
        image.write_words(record, &[Address::NULL, LIBRARY + 0x100 + body.after_call]);
        image.write_words(entry_fp + cpu.words(Conventions::of(cpu).call_wrapper_slot), &[wrapper]);
        let library = CodeRange {
            text: LIBRARY..LIBRARY + 0x1000,
            bias: LIBRARY.0,
            fingerprint: (LIBRARY, 0),
            ..CodeRange::default()
        };
        let mut store = Store::default();
        let subscription = store.subscribe(None, Interest::default(), Budget::new(Some(1 << 30)));
        store.describe(subscription, Series::default());
        let mut scene = Self {
            cpu,
            layout: image.layout(),
            image,
            native_frames: NativeFrames::Top,
            thread,
            outer: Frame::default(),
            main: Frame::default(),
            libraries: CodeMap::new(vec![library]),
            caches: Caches::default(),
            recorder: Recorder::new(DEPTH_LIMIT, usize::MAX).unwrap(),
            spare: Batch::new(DEPTH_LIMIT, usize::MAX).unwrap(),
            store,
            subscription,
        };
        scene.main = scene.push_interpreted(
            Frame { pc: call_stub_return, sp: entry_fp + cpu.words(-10), fp: entry_fp },
            main,
            3,
        );
        scene.outer = scene.push_compiled(scene.main, outer_code + body.after_call);
        scene
    }

    /// The frame of an interpreted method that is making a call.
    pub fn push_interpreted(&mut self, caller: Frame, method: Address, index: u64) -> Frame {
        // Two locals stretch the caller's frame.
        let fp = caller.sp + self.cpu.words(-4);
        let sp = fp + self.cpu.words(-12);
        self.image.write_words(fp + self.cpu.words(-3), &[method, sp, caller.sp, caller.fp, caller.pc]);
        self.image.write_words(
            fp + self.cpu.words(if self.cpu == Cpu::Aarch64 { -9 } else { -8 }),
            &[self.image.bytecode(method, index)],
        );
        Frame { pc: self.layout.code.interpreter.start + 64, sp, fp }
    }

    pub fn push_compiled(&mut self, caller: Frame, pc: Address) -> Frame {
        self.image.write_words(caller.sp + self.cpu.words(-2), &[caller.fp, caller.pc]);
        Frame { pc, sp: caller.sp + self.cpu.words(-FRAME_WORDS), fp: JUNK }
    }

    /// The registers at the first instruction of what `caller` called.
    pub fn call(&mut self, caller: Frame, pc: Address) -> Registers {
        match self.cpu.link_register() {
            Some(link) => self.registers(Frame { pc, ..caller }).with(link, caller.pc),
            None => {
                self.image.write_words(caller.sp + self.cpu.words(-1), &[caller.pc]);
                self.registers(Frame { pc, sp: caller.sp + self.cpu.words(-1), fp: caller.fp })
            }
        }
    }

    pub fn registers(&self, frame: Frame) -> Registers {
        Registers::of_frame(self.cpu, frame.pc, frame.sp, frame.fp)
    }

    pub fn set_anchor(&mut self, frame: Frame) {
        self.image.write_words(
            self.thread + self.image.offset("JavaThread::_anchor"),
            &[frame.sp, frame.pc, frame.fp],
        );
    }

    /// The stack as collapsed text, with tiers and lines. The walk must not allocate.
    pub fn walk(&mut self, registers: &Registers) -> String {
        let setup = Setup {
            memory: &self.image,
            cpu: self.cpu,
            jvm: Some(&self.layout),
            native_frames: self.native_frames,
            frame_pointers_only: false,
            hidden_library: None,
            is_cold: true,
            extras: Default::default(),
        };
        crate::checks::allocator::forbidding(|| {
            assert!(self.recorder.begin());
            let libraries = (&self.libraries, &mut self.caches);
            if let Err(marker) =
                Walker::new(setup, libraries, registers, Some(self.thread), &mut self.recorder).walk()
            {
                self.recorder.mark(marker);
            }
            self.recorder.commit(Observation { count: 1, ..Observation::default() });
        });
        self.recorder.swap(&mut self.spare, false);
        self.store.open(self.subscription, Purpose::Totals, Some(Retention::Sums));
        self.store.ingest(&mut self.spare, &mut Offsets);
        let view = View {
            style: NameStyle { ann: true, lines: true, simple: true, ..NameStyle::default() },
            ..View::default()
        };
        let mut text = Vec::new();
        pyrite_formats::write(
            &self.store.profile(self.subscription, Purpose::Totals),
            Format::Collapsed,
            &view,
            &mut text,
        )
        .unwrap();
        String::from_utf8(text).unwrap().trim_end_matches(" 1\n").to_owned()
    }
}

struct Offsets;

impl Resolver for Offsets {
    fn code(&mut self, code: Code) -> (Method, FrameKind) {
        let name = if let Code::Library { address, .. } = code {
            format!("native+{address:?}")
        } else {
            "unmapped".to_owned()
        };
        (Method { name, ..Method::default() }, FrameKind::Native)
    }

    fn stub(&mut self, _: Address, blob_name: &str) -> String {
        blob_name.to_owned()
    }

    fn java_method(&mut self, _: u64, _: u16) -> Option<(Method, u32)> {
        None
    }

    fn thread(&mut self, _: crate::store::ThreadKey) -> Option<Thread> {
        None
    }
}
