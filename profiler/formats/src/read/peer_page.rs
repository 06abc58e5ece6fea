//! The flame graphs of async-profiler 3 and later: a pool of names, and then a call for each box, depth first.

use super::builder::Builder;
use super::{Error, MAX_DEPTH, Reading, Result, frame_text};
use crate::model::{Event, Frame, FrameKind, Sample, Series};

const KINDS: [FrameKind; 7] = [
    FrameKind::Interpreted,
    FrameKind::Compiled,
    FrameKind::Inlined,
    FrameKind::Native,
    FrameKind::Cpp,
    FrameKind::Kernel,
    FrameKind::C1Compiled,
];

pub(super) fn read(page: &str) -> Result<Reading> {
    let mut lines = (1_u64..).zip(page.lines().map(str::trim));
    lines.find(|(_, line)| *line == "const cpool = [").ok_or_else(|| {
        Error("this page is neither Pyrite's nor that of async-profiler 3 or later; convert the recording that it was made from".into())
    })?;
    let mut boxes = Boxes::default();
    for (number, line) in lines.by_ref().take_while(|(_, line)| *line != "];") {
        boxes.add_name(line).ok_or_else(|| Error(format!("line {number}: the page has a damaged name")))?;
    }
    let mut is_whole = false;
    for (number, line) in lines {
        match line.split_once('(') {
            Some((kind @ ("f" | "u" | "n"), rest)) => {
                boxes
                    .add(kind, rest)
                    .ok_or_else(|| Error(format!("line {number}: the page has a damaged box")))?;
            }
            _ => is_whole |= line.contains("</script>"),
        }
    }
    if !is_whole {
        return Err(Error("the page is cut off inside its data".into()));
    }
    boxes.close(0);
    let Boxes { mut builder, samples, .. } = boxes;
    builder.profile.series.push(Series { event: Event::Counter, samples, ..Series::default() });
    Ok(Reading { profile: builder.profile, ..Reading::default() })
}

#[derive(Default)]
struct Boxes {
    builder: Builder,
    /// In UTF-16, in whose units a name says how much it shares with the one before.
    names: Vec<Vec<u16>>,
    name_units: usize,
    /// From the root to the latest box, each with the width that its children have left.
    open: Vec<(Frame, u64)>,
    latest_width: u64,
    samples: Vec<Sample>,
}

impl Boxes {
    fn add_name(&mut self, line: &str) -> Option<()> {
        let mut letters = line.trim_end_matches(',').strip_prefix('\'')?.strip_suffix('\'')?.chars();
        let text: String = std::iter::from_fn(|| match letters.next()? {
            '\\' => letters.next(),
            letter => Some(letter),
        })
        .collect();
        let mut units = text.encode_utf16();
        let shared = match self.names.last() {
            Some(previous) => previous.get(..units.next()?.checked_sub(32)?.into())?,
            None => &[],
        };
        let name: Vec<_> = shared.iter().copied().chain(units).collect();
        // A short line may stand for a long name.
        self.name_units += name.len();
        (self.name_units <= super::MAX_UNIT / 2).then(|| self.names.push(name))
    }

    /// `f` has a level and a position. `u` is a child of the latest box, and `n` its neighbour.
    fn add(&mut self, call: &str, arguments: &str) -> Option<()> {
        let numbers = arguments.strip_suffix(')')?.split(',').map(|number| number.parse().ok());
        let numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
        let (key, level, rest) = match (call, &numbers[..]) {
            ("f", [key, level, _, rest @ ..]) => (key, usize::try_from(*level).ok()?, rest),
            ("u", [key, rest @ ..]) => (key, self.open.len(), rest),
            ("n", [key, rest @ ..]) => (key, self.open.len().saturating_sub(1), rest),
            _ => return None,
        };
        (level <= self.open.len().min(MAX_DEPTH)).then(|| self.close(level))?;
        let width = rest.first().copied().filter(|&width| width > 0).unwrap_or(self.latest_width);
        if let Some((_, left)) = self.open.last_mut() {
            *left = left.checked_sub(width)?;
        }
        // A box says how much of it ran in each lower tier.
        let tiers =
            rest.iter().skip(1).zip([FrameKind::Inlined, FrameKind::C1Compiled, FrameKind::Interpreted]);
        let commonest = tiers.filter(|(part, _)| **part > width / 2).map(|(_, tier)| tier).next();
        let kind = commonest.unwrap_or(*KINDS.get((key % 8) as usize)?);
        let name = String::from_utf16_lossy(self.names.get(usize::try_from(key / 8).ok()?)?);
        let frame =
            Frame { method: self.builder.method(frame_text::method(&name, kind)), kind, ..Frame::default() };
        self.open.push((frame, width));
        self.latest_width = width;
        Some(())
    }

    /// Ends the boxes from this level up. What their children have left is their own.
    fn close(&mut self, level: usize) {
        while let Some(&(_, count)) = self.open.get(level..).and_then(<[_]>::last) {
            if count > 0 {
                // The root is "all".
                let frames: Vec<_> = self.open[1..].iter().rev().map(|&(frame, _)| frame).collect();
                let stack = self.builder.stack(&frames);
                self.samples.push(Sample { stack, count, weight: count, ..Sample::default() });
            }
            self.open.pop();
        }
    }
}
