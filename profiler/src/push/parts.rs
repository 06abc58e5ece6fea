//! From a window to profiles that are each within the server's limits.

use pyrite_core::store::index_of;
use pyrite_formats::Profile;
use pyrite_formats::model::{
    ContextId, Detail, Frame, FrameKind, Method, MethodId, Sample, Series, StackId, StackNode, ThreadId,
};
use rustc_hash::FxHashMap;

use super::names;

/// The server takes 16,000.
const MAX_SAMPLES: usize = 15_000;
/// It takes 2 MiB of pprof at once, and inflates 4 MiB of JFR. The estimate serves for both.
const MAX_BYTES: usize = 1_800_000;
/// It keeps 1,000 frames and drops the leaf end. We would rather lose the root, and say so.
const MAX_DEPTH: usize = 990;
/// It stops reading a collapsed upload at a line of 64 KiB.
const MAX_LINE_BYTES: usize = 60_000;
/// JFR spends an event on each observation.
const MAX_COUNT: u64 = 10_000;
const EVENT_BYTES: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub by_thread: bool,
    pub by_context: bool,
    /// In JFR each observation takes room, and the server joins a frame's class and method.
    pub is_jfr: bool,
    pub has_short_lines: bool,
}

/// Sums the samples of `series`, whose indexes are those of `window`, into one profile or more. The allocated or locked
/// class is left out, since the server ignores it in JFR.
pub fn split(window: &Profile, series: &[Series], shape: Shape) -> Vec<Profile> {
    let mut parts = Vec::new();
    let mut part = Part::new(window, series);
    for (index, one) in series.iter().enumerate() {
        for mut sum in sums(one, shape) {
            while sum.count > 0 {
                if part.samples >= MAX_SAMPLES || part.bytes >= MAX_BYTES {
                    parts.push(std::mem::replace(&mut part, Part::new(window, series)).profile);
                }
                let count = if shape.is_jfr { sum.count.min(MAX_COUNT) } else { sum.count };
                let weight = (u128::from(sum.weight) * u128::from(count) / u128::from(sum.count)) as u64;
                part.add(index, Sample { count, weight, ..sum }, shape);
                (sum.count, sum.weight) = (sum.count - count, sum.weight - weight);
            }
        }
    }
    if part.samples > 0 {
        parts.push(part.profile);
    }
    parts
}

fn sums(series: &Series, shape: Shape) -> Vec<Sample> {
    let (mut sums, mut indexes) = (Vec::new(), FxHashMap::default());
    for sample in &series.samples {
        let subject = Sample {
            thread: sample.thread.filter(|_| shape.by_thread),
            context: sample.context.filter(|_| shape.by_context),
            detail: without_numbers(sample.detail),
            stack: sample.stack,
            ..Sample::default()
        };
        let key = (subject.stack, subject.thread, subject.context, subject.detail);
        let index = index_of(&mut indexes, key, &mut sums, || subject) as usize;
        sums[index].count += sample.count;
        sums[index].weight = sums[index].weight.saturating_add(sample.weight);
    }
    sums
}

fn without_numbers(detail: Detail) -> Detail {
    match detail {
        Detail::Object { outside_tlab, .. } => Detail::Object { size: 0, outside_tlab },
        Detail::Park { .. } => Detail::Park { duration_nanos: 0, timeout_nanos: 0, address: 0 },
        Detail::Runnable | Detail::Sleeping => detail,
        _ => Detail::None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Callee {
    Method(MethodId),
    Marker(&'static str),
}

struct Part<'a> {
    window: &'a Profile,
    profile: Profile,
    samples: usize,
    bytes: usize,
    methods: FxHashMap<Callee, u32>,
    nodes: FxHashMap<StackNode, u32>,
    threads: FxHashMap<ThreadId, u32>,
    contexts: FxHashMap<ContextId, u32>,
}

impl<'a> Part<'a> {
    fn new(window: &'a Profile, series: &[Series]) -> Self {
        let empty = |series: &Series| Series {
            event: series.event,
            name: series.name.clone(),
            engine: series.engine.clone(),
            interval: series.interval,
            ..Series::default()
        };
        let profile = Profile {
            start_nanos: window.start_nanos,
            duration_nanos: window.duration_nanos,
            series: series.iter().map(empty).collect(),
            ..Profile::default()
        };
        let (methods, nodes, threads, contexts) = Default::default();
        Self { window, profile, samples: 0, bytes: 0, methods, nodes, threads, contexts }
    }

    fn add(&mut self, series: usize, sample: Sample, shape: Shape) {
        let stack = self.stack(sample.stack, shape);
        let Self { window, profile, bytes, .. } = self;
        let thread = sample.thread.map(|id| {
            ThreadId(index_of(&mut self.threads, id, &mut profile.threads, || {
                window.threads[id.0 as usize].clone()
            }))
        });
        let context = sample.context.map(|id| {
            let context = &window.contexts[id.0 as usize];
            *bytes += 80 + 12 * context.labels.len();
            ContextId(index_of(&mut self.contexts, id, &mut profile.contexts, || {
                *bytes += context.labels.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
                context.clone()
            }))
        });
        profile.series[series].samples.push(Sample { stack, thread, context, ..sample });
        *bytes += EVENT_BYTES * if shape.is_jfr { sample.count as usize } else { 1 };
        self.samples += 1;
    }

    fn stack(&mut self, stack: Option<StackId>, shape: Shape) -> Option<StackId> {
        let mut frames = Vec::new();
        let mut line_bytes = 0;
        // The server would drop a JFR event without a stack.
        let mut parent = stack.is_none().then(|| self.marker("unknown", shape));
        for frame in self.window.frames(stack) {
            let method = self.window.method(frame.method);
            line_bytes += method.owner.len() + method.name.len() + 8;
            if frames.len() == MAX_DEPTH || shape.has_short_lines && line_bytes > MAX_LINE_BYTES {
                parent = Some(self.marker("truncated", shape));
                break;
            }
            frames.push(frame);
        }
        self.bytes += 4 * frames.len();
        frames
            .into_iter()
            .rev()
            .fold(parent, |parent, frame| Some(self.node(parent, Callee::Method(frame.method), frame, shape)))
    }

    fn marker(&mut self, name: &'static str, shape: Shape) -> StackId {
        self.node(None, Callee::Marker(name), Frame { kind: FrameKind::Marker, ..Frame::default() }, shape)
    }

    fn node(&mut self, parent: Option<StackId>, callee: Callee, frame: Frame, shape: Shape) -> StackId {
        let Self { window, profile, bytes, .. } = self;
        let method = MethodId(index_of(&mut self.methods, callee, &mut profile.methods, || {
            let method = match callee {
                Callee::Method(id) => names::trimmed(window.method(id)),
                Callee::Marker(name) => Method { name: name.to_owned(), ..Method::default() },
            };
            *bytes += method.owner.len() + method.name.len() + method.signature.len() / 2 + 48;
            if shape.is_jfr { method } else { names::joined(&method) }
        }));
        // The other writers add nothing to a native function's name.
        let kind = if shape.is_jfr { frame.kind } else { FrameKind::Native };
        let node = StackNode { parent, frame: Frame { method, kind, ..frame } };
        StackId(index_of(&mut self.nodes, node, &mut profile.stacks, || node))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// One sample of 10 ms for each of `stacks` leaves, under `depth` shared frames.
    pub fn window(stacks: u32, depth: u32) -> Profile {
        let mut profile = Profile {
            start_nanos: 1_700_000_000_500_000_000,
            duration_nanos: 10_000_000_000,
            ..Profile::default()
        };
        let mut series = Series { name: "itimer".into(), interval: 10_000_000, ..Series::default() };
        for index in 0..depth + stacks {
            profile.methods.push(Method {
                owner: "a/B".into(),
                name: format!("m{index}"),
                ..Method::default()
            });
            let frame = Frame { method: MethodId(index), kind: FrameKind::Compiled, ..Frame::default() };
            profile.stacks.push(StackNode { parent: index.min(depth).checked_sub(1).map(StackId), frame });
            if index >= depth {
                series.samples.push(Sample {
                    stack: Some(StackId(index)),
                    count: 1,
                    weight: 10_000_000,
                    ..Sample::default()
                });
            }
        }
        Profile { series: vec![series], ..profile }
    }

    fn totals(parts: &[Profile]) -> Vec<(u64, u64)> {
        let total = |part: &Profile| {
            part.series[0].samples.iter().fold((0, 0), |sum, s| (sum.0 + s.count, sum.1 + s.weight))
        };
        parts.iter().map(total).collect()
    }

    #[test]
    fn too_many_stacks_are_split_and_none_is_lost() {
        let window = window(16_001, 1);
        let parts = split(&window, &window.series, Shape::default());
        assert_eq!(totals(&parts), [(15_000, 150_000_000_000), (1001, 10_010_000_000)]);
        assert_eq!(parts[1].methods.len(), 1002);
    }

    #[test]
    fn too_many_events_are_split_with_their_weight() {
        let mut window = window(1, 0);
        window.series[0].samples[0] =
            Sample { count: 100_001, weight: 7_000_003, ..window.series[0].samples[0] };
        let totals = totals(&split(&window, &window.series, Shape { is_jfr: true, ..Shape::default() }));
        assert_eq!(
            (totals.len(), totals[0].0 + totals[1].0, totals[0].1 + totals[1].1),
            (2, 100_001, 7_000_003)
        );
    }

    #[test]
    fn a_sample_without_a_stack_gets_one() {
        let mut window = window(1, 0);
        window.series[0].samples[0].stack = None;
        let part = &split(&window, &window.series, Shape { is_jfr: true, ..Shape::default() })[0];
        let frame = part.frames(part.series[0].samples[0].stack).next().unwrap();
        assert_eq!(part.method(frame.method).name, "unknown");
    }

    #[test]
    fn a_deep_stack_keeps_its_leaf() {
        let window = window(1, 2000);
        let part = &split(&window, &window.series, Shape::default())[0];
        let names: Vec<_> = part
            .frames(part.series[0].samples[0].stack)
            .map(|frame| &part.method(frame.method).name)
            .collect();
        assert_eq!(
            (names.len(), names[0].as_str(), names[MAX_DEPTH].as_str()),
            (MAX_DEPTH + 1, "a/B.m2000", ".truncated")
        );
    }
}
