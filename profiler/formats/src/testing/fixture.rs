//! Profiles that hold one of everything.

use crate::model::*;
use crate::{Format, View};

pub const MILLI: u64 = 1_000_000;
pub const AWKWARD: &str = "</script><!-- \"q\" 'a';b\r\n\\u003b \u{e9}\u{4e16}\u{1f525}";

pub fn bytes(profile: &Profile, format: Format, view: &View) -> Vec<u8> {
    let mut output = Vec::new();
    crate::write(profile, format, view, &mut output).unwrap();
    output
}

pub fn text(profile: &Profile, format: Format, view: &View) -> String {
    String::from_utf8(bytes(profile, format, view)).unwrap()
}

/// Adds a stack, root first, of frames given as owner, name, signature and kind.
pub fn stack(profile: &mut Profile, frames: &[(&str, &str, &str, FrameKind)]) -> Option<StackId> {
    let mut parent = None;
    for (depth, &(owner, name, signature, kind)) in frames.iter().enumerate() {
        let method =
            Method { owner: owner.into(), name: name.into(), signature: signature.into(), modifiers: 0 };
        let known = profile.methods.iter().position(|other| *other == method);
        let method = MethodId(known.unwrap_or_else(|| {
            profile.methods.push(method);
            profile.methods.len() - 1
        }) as u32);
        let position = if kind.is_java() { depth as u32 + 1 } else { 0 };
        let frame = Frame { method, kind, line: position * 10, bytecode_index: position, is_inexact: false };
        profile.stacks.push(StackNode { parent, frame });
        parent = Some(StackId(profile.stacks.len() as u32 - 1));
    }
    parent
}

/// CPU, allocation and lock samples with every kind of frame.
pub fn profile() -> Profile {
    use FrameKind::*;
    let mut profile = Profile {
        start_nanos: 1_700_000_000_000 * MILLI,
        duration_nanos: 2000 * MILLI,
        threads: vec![
            Thread { os_id: 101, name: "main".into(), java_id: Some(1) },
            Thread { os_id: 102, name: "GC Thread#0".into(), java_id: None },
            Thread { os_id: 103, name: String::new(), java_id: None },
        ],
        classes: vec!["[B".into(), "java/lang/String".into(), "java/lang/Object".into()],
        contexts: vec![Context {
            labels: vec![("route".into(), "/pay".into())],
            span_id: 0xfedc_ba98_7654_3210,
            span_name: "checkout".into(),
            trace_id: 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210,
        }],
        ..Default::default()
    };
    let main = ("demo/App", "main", "([Ljava/lang/String;)V", Interpreted);
    let lambda = ("demo/App$$Lambda/0x0000000800c01000", "run", "()V", Inlined);
    let put = |kind| ("java/util/HashMap", "put", "(Ljava/lang/Object;)V", kind);
    let hot = stack(&mut profile, &[main, lambda, put(Compiled)]);
    let warm = stack(&mut profile, &[main, lambda, put(C1Compiled)]);
    let call =
        stack(&mut profile, &[main, ("libc.so.6", "write", "", Native), ("", "sys_write", "", Kernel)]);
    let gc = stack(&mut profile, &[("libjvm.so", "G1ParTask::work", "(unsigned int)", Cpp)]);
    let broken = stack(&mut profile, &[("", "unknown_Java", "", Marker)]);

    let sample = |stack, thread, millis: u64, count, weight| Sample {
        stack,
        thread: Some(ThreadId(thread)),
        time_nanos: millis * MILLI,
        count,
        weight,
        ..Default::default()
    };
    let cpu = |stack, thread, millis, count| sample(stack, thread, millis, count, count * 10 * MILLI);
    let of_class = |class, weight, detail| Sample {
        class: Some(ClassId(class)),
        detail,
        ..sample(hot, 0, 700, 1, weight)
    };
    let series = |event, name: &str, interval, samples| Series {
        event,
        name: name.into(),
        interval,
        samples,
        ..Default::default()
    };
    let in_span = Sample { context: Some(ContextId(0)), ..cpu(hot, 0, 1500, 2) };
    let on_cpu = vec![
        cpu(hot, 0, 10, 3),
        cpu(warm, 0, 50, 1),
        cpu(call, 0, 90, 2),
        cpu(gc, 1, 1200, 4),
        cpu(broken, 2, 1300, 1),
        in_span,
    ];
    let allocations = vec![
        of_class(0, 6 << 30, Detail::Object { size: 4 << 20, outside_tlab: true }),
        of_class(1, 524_287, Detail::Object { size: 24, outside_tlab: false }),
    ];
    let waits = vec![
        of_class(
            2,
            3 * MILLI,
            Detail::MonitorEnter {
                duration_nanos: 3 * MILLI,
                address: 0x7f00_0000_1000,
                previous_owner: None,
            },
        ),
        of_class(2, MILLI, Detail::Park { duration_nanos: MILLI, timeout_nanos: 5 * MILLI, address: 0x10 }),
    ];
    profile.series = vec![
        Series { engine: "ctimer".into(), lost: 1, ..series(Event::Cpu, "cpu", 10 * MILLI, on_cpu) },
        series(Event::Allocation, "alloc", 524_287, allocations),
        series(Event::Lock, "lock", 10_000, waits),
    ];
    profile
}

/// One sample whose thread and frames have names that are hard on every format.
pub fn awkward_profile() -> Profile {
    let mut profile = Profile::default();
    let stack = stack(
        &mut profile,
        &[("a/B", AWKWARD, "", FrameKind::Compiled), ("", AWKWARD, "", FrameKind::Native)],
    );
    profile.threads.push(Thread { os_id: 7, name: AWKWARD.into(), java_id: Some(1) });
    let sample =
        Sample { stack, thread: Some(ThreadId(0)), count: 1, weight: 10 * MILLI, ..Default::default() };
    profile.series.push(Series { name: "cpu".into(), samples: vec![sample], ..Default::default() });
    profile
}

/// [`profile`], with the remaining kinds of sample and every kind of note.
pub fn every_event() -> Profile {
    let mut profile = profile();
    let like = profile.series[0].samples[0];
    let sample = |millis: u64, count, weight, detail| Sample {
        time_nanos: millis * MILLI,
        count,
        weight,
        detail,
        ..like
    };
    let block = |millis, address, size| sample(millis, 1, size, Detail::NativeMemory { address, size });
    let timed = |nanos| vec![sample(900, 1, nanos, Detail::Timed { duration_nanos: nanos, address: 0 })];
    let live = Sample {
        class: Some(ClassId(0)),
        ..sample(5, 1, 4096, Detail::Object { size: 4096, outside_tlab: false })
    };
    let series = [
        (
            Event::Wall,
            vec![sample(100, 1, 50 * MILLI, Detail::Runnable), sample(200, 7, 350 * MILLI, Detail::Sleeping)],
        ),
        (Event::LiveObject, vec![live]),
        (
            Event::Malloc,
            vec![block(10, 0xa0, 100), block(20, 0xb0, 20), block(40, 0xa0, 3), block(1990, 0xc0, 4000)],
        ),
        (Event::Free, vec![Sample { stack: None, ..block(30, 0xa0, 0) }]),
        (Event::NativeLock, timed(2 * MILLI)),
        (Event::MethodTrace, timed(820 * MILLI)),
    ];
    for (event, samples) in series {
        let interval = if event == Event::Wall { 50 * MILLI } else { 0 };
        profile.series.push(Series { event, interval, samples, ..Default::default() });
    }
    let thread = Some(ThreadId(0));
    let notes = [
        NoteKind::CpuLoad { jvm_user: 0.25, jvm_system: 0.125, machine_total: 0.5 },
        NoteKind::HeapSummary(HeapSummary {
            gc_id: 3,
            after_gc: true,
            committed: 8 << 20,
            reserved: 1 << 33,
            used: 1 << 20,
        }),
        NoteKind::CpuUsage(CpuUsage {
            duration_nanos: 50 * MILLI,
            user_nanos: 60 * MILLI,
            system_nanos: 15 * MILLI,
            periods: 20,
            throttled_periods: 8,
            limit_millicores: 1500,
        }),
        NoteKind::GcPause { duration_nanos: 20 * MILLI },
        NoteKind::Log { level: 3, message: "careful".into() },
        NoteKind::Window { duration_nanos: MILLI, thread },
        NoteKind::Span { duration_nanos: 60 * MILLI, thread, tag: "warm-up".into() },
        NoteKind::UserEvent { thread, type_name: "mine".into(), data: vec![b'a', 0xe9] },
        NoteKind::Process(Box::new(ProcessSample {
            pid: 42,
            name: "java".into(),
            state: b'R',
            bytes_written: 7,
            ..Default::default()
        })),
    ];
    profile.notes = notes.map(|kind| Note { time_nanos: 60 * MILLI, kind }).into();
    profile
}
