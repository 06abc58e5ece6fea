//! Collapsed stacks: frames joined by `;`, white space, and a count.

use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::text_input::{Line, Text};
use super::{Error, MAX_DEPTH, Reading, Result, frame_text};
use crate::model::{Event, Frame, Sample, Series, StackId};

/// Counts are summed exactly, in units of ten to the minus this.
const DECIMALS: u8 = 9;
const NOT_A_COUNT: &str = "is not a count; each line should be frames joined by `;`, a space and a number";

pub(super) fn read(text: &mut Text) -> Result<Reading> {
    let mut stacks = Stacks::default();
    let mut warnings = Vec::new();
    let mut unended = None;
    while let Some(line) = text.next_line()? {
        if line.is_ended {
            stacks.add(&line)?;
        } else {
            unended = Some((line.number, line.bytes.to_vec()));
        }
    }
    if let Some((number, bytes)) = unended {
        let lacks_count =
            split(&bytes).is_some_and(|(_, count)| !count.first().is_some_and(u8::is_ascii_digit));
        if text.is_cut() || (lacks_count && stacks.lines > 0) {
            warnings.push(format!("line {number} is cut off, and was left out"));
        } else {
            stacks.add(&Line { number, bytes: &bytes, is_ended: false })?;
        }
    }
    warnings.extend(stacks.end_pairs(true)?);
    if let Some((Error(first), count)) = stacks.strays.take() {
        // Text that is mostly something else is no profile.
        if count > stacks.lines {
            return Err(Error(first));
        }
        warnings
            .push(format!("{count} of {} lines were left out. The first is {first}", count + stacks.lines));
    }
    if stacks.sums.is_empty() {
        return Err(Error("the text has no stacks; each line should be like `main;run;work 12`".into()));
    }
    Ok(Reading { profile: stacks.finish()?, warnings, ..Reading::default() })
}

#[derive(Default)]
struct Stacks {
    builder: Builder,
    by_name: FxHashMap<Box<[u8]>, Frame>,
    frames: Vec<Frame>,
    index_of: FxHashMap<Option<StackId>, usize>,
    sums: Vec<(Option<StackId>, u128)>,
    /// Those that had a count.
    lines: u64,
    /// What is wrong with the first line that had none, and their number.
    strays: Option<(Error, u64)>,
    /// While every line may have two counts, as in a difference, they wait here: the number, the rest and the last count.
    pairs: Vec<(u64, Box<[u8]>, u128)>,
}

impl Stacks {
    fn add(&mut self, line: &Line) -> Result<()> {
        let Some((stack, count)) = split(line.bytes) else { return Ok(()) };
        let describe = |cause| {
            let word: String = String::from_utf8_lossy(count).chars().take(60).collect();
            Error(format!("line {}: {word:?} {cause}", line.number))
        };
        let count = match parse_count(count) {
            Ok(count) => count,
            Err(NOT_A_COUNT) => {
                self.strays.get_or_insert_with(|| (describe(NOT_A_COUNT), 0)).1 += 1;
                return Ok(());
            }
            Err(cause) => return Err(describe(cause)),
        };
        self.lines += 1;
        if self.sums.is_empty() && split_first_count(stack).is_some() {
            self.pairs.push((line.number, stack.into(), count));
            return Ok(());
        }
        self.end_pairs(false)?;
        self.add_stack(line.number, stack, count)
    }

    /// Adds the lines that wait. If they are not all, their numbers were the ends of names. Returns a warning.
    fn end_pairs(&mut self, are_all: bool) -> Result<Option<String>> {
        let mut totals = [0.0; 2];
        let is_difference = are_all && !self.pairs.is_empty();
        for (number, rest, count) in std::mem::take(&mut self.pairs) {
            let (stack, older) = split_first_count(&rest).filter(|_| are_all).unwrap_or((&rest, 0));
            totals = [totals[0] + older as f64, totals[1] + count as f64];
            self.add_stack(number, stack, count)?;
        }
        let [older, newer] = totals.map(|total| total / 10_f64.powi(DECIMALS.into()));
        Ok(is_difference
            .then(|| format!("the lines compare two profiles, of {older} and {newer}; the newer was read")))
    }

    fn add_stack(&mut self, line_number: u64, stack: &[u8], count: u128) -> Result<()> {
        self.frames.clear();
        for name in stack.rsplit(|&byte| byte == b';').filter(|name| !name.is_empty()) {
            if self.frames.len() == MAX_DEPTH {
                return Err(Error(format!(
                    "line {line_number}: the stack has more than the limit of {MAX_DEPTH} frames"
                )));
            }
            let frame = self.by_name.get(name).copied().unwrap_or_else(|| {
                let (method, kind) = frame_text::parse(&frame_text::unescape(&String::from_utf8_lossy(name)));
                let frame = Frame { method: self.builder.method(method), kind, ..Frame::default() };
                self.by_name.insert(name.into(), frame);
                frame
            });
            self.frames.push(frame);
        }
        let stack = self.builder.stack(&self.frames);
        let index = *self.index_of.entry(stack).or_insert_with(|| {
            self.sums.push((stack, 0));
            self.sums.len() - 1
        });
        self.sums[index].1 = self.sums[index].1.saturating_add(count);
        Ok(())
    }

    fn finish(mut self) -> Result<crate::Profile> {
        let unit = |decimals: u8| 10u128.pow((DECIMALS - decimals).into());
        let total = self.sums.iter().fold(0u128, |total, &(_, sum)| total.saturating_add(sum));
        let fits = |&decimals: &u8| total / unit(decimals) <= u64::MAX.into();
        let exact = (0..DECIMALS)
            .find(|&decimals| self.sums.iter().all(|(_, sum)| sum.is_multiple_of(unit(decimals))));
        let decimals = (0..=exact.unwrap_or(DECIMALS)).rev().find(fits);
        let decimals = decimals
            .ok_or_else(|| Error(format!("the counts add up to more than the limit of {}", u64::MAX)))?;
        let samples = self.sums.iter().map(|&(stack, sum)| {
            let count = (sum / unit(decimals)) as u64;
            Sample { stack, count, weight: count, ..Sample::default() }
        });
        let series =
            Series { event: Event::Counter, decimals, samples: samples.collect(), ..Series::default() };
        self.builder.profile.series.push(series);
        Ok(self.builder.profile)
    }
}

/// The stack and the last word of a line, unless it is blank or a comment.
fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut line = trim(line);
    // A spreadsheet quotes a cell that has a `;`.
    if let Some(inside) = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")) {
        line = trim(inside);
    }
    let start = (0..line.len()).rev().find(|&at| space_at_end(&line[..=at]) > 0).map_or(0, |at| at + 1);
    let (mut stack, count) = (trim(&line[..start]), &line[start..]);
    if line.is_empty() || line.starts_with(b"# ") || (line.starts_with(b"#") && parse_count(count).is_err()) {
        return None;
    }
    if let Some(inside) = stack.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""))
        && !inside.contains(&b'"')
    {
        stack = inside;
    }
    Some((stack, count))
}

/// For what precedes a line's last count: the stack and another count, if it ends in one.
fn split_first_count(rest: &[u8]) -> Option<(&[u8], u128)> {
    let (stack, count) = split(rest).filter(|(stack, _)| !stack.is_empty())?;
    Some((stack, parse_count(count).ok()?))
}

/// The length of the white space that ends `text`, counting the no-break space, zeros and DOS's end of file.
fn space_at_end(text: &[u8]) -> usize {
    match text {
        [.., b' ' | b'\t' | 0x0c | 0 | 0x1a] => 1,
        [.., 0xc2, 0xa0] => 2,
        _ => 0,
    }
}

fn trim(mut text: &[u8]) -> &[u8] {
    while let length @ 1.. = space_at_end(text) {
        text = &text[..text.len() - length];
    }
    text.trim_ascii_start()
}

/// Reads `12`, `12.5` or `1.25e1` exactly, in units of [`DECIMALS`].
fn parse_count(word: &[u8]) -> std::result::Result<u128, &'static str> {
    let word = std::str::from_utf8(word).map_err(|_| NOT_A_COUNT)?;
    let word = word.strip_prefix('+').unwrap_or(word);
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (mantissa, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (Ok(exponent), true) =
        (exponent.parse::<i16>(), is_digits(whole) && is_digits(fraction) && !matches!(mantissa, "" | "."))
    else {
        return Err(if word.starts_with('-') && word.parse::<f64>().is_ok() {
            "is negative; to compare two profiles, give both to --diff"
        } else if word.contains(',')
            && word.contains(|letter: char| letter.is_ascii_digit())
            && is_digits(&word.replace([',', '.'], ""))
        {
            "could mean two things; write counts with no separator between thousands, and `.` before decimals"
        } else {
            NOT_A_COUNT
        });
    };
    let kept = usize::try_from(whole.len() as i64 + i64::from(exponent) + i64::from(DECIMALS)).unwrap_or(0);
    let mut digits = whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat(b'0')).take(kept);
    let count =
        digits.try_fold(0u128, |count, digit| count.checked_mul(10)?.checked_add((digit - b'0').into()));
    count
        .filter(|count| count / 10u128.pow(DECIMALS.into()) <= u64::MAX.into())
        .ok_or("is more than a count can be")
}
