//! The rules that say what is amiss.

use serde::Serialize;

use super::hot::{HotMethod, Section};
use super::stacks::{Measure, Stacks, Work};
use super::summary::{Summary, cpu_series, usage};
use super::units::{amount, count, located, percent, short_name};
use super::{ranked, share};
use crate::model::{ClassId, Event, FrameKind, NoteKind, Sample, Series};

/// With fewer samples, a rule says nothing.
const LEAST_SAMPLES: u64 = 50;
const GC_SHARE: f64 = 0.2;
const PAUSED_SHARE: f64 = 0.1;
const INTERPRETED_SHARE: f64 = 0.25;
const THROWING_SHARE: f64 = 0.1;
/// Of all waiting for locks.
const LOCK_SHARE: f64 = 0.5;
/// The threads that wait for that lock, on average.
const WAITING_THREADS: f64 = 0.2;
const THROTTLED_SHARE: f64 = 0.1;
const LEAST_PERIODS: u64 = 10;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    /// The evidence.
    pub text: String,
    /// A command for a shell.
    pub next: String,
    /// The index of the event that shows it, and the frame there.
    pub event: Option<usize>,
    pub frame: Option<String>,
}

struct Rules<'r> {
    stacks: &'r Stacks<'r>,
    summary: &'r Summary,
}

pub(super) fn find(stacks: &Stacks, summary: &Summary) -> Vec<Finding> {
    let rules = Rules { stacks, summary };
    let (first, last) =
        ([rules.throttling(), rules.leak()], [rules.gc(), rules.exceptions(), rules.interpreter()]);
    first.into_iter().flatten().chain(rules.locks()).chain(last.into_iter().flatten()).collect()
}

impl Rules<'_> {
    fn throttling(&self) -> Option<Finding> {
        let usage = usage(self.stacks.profile).filter(|usage| usage.periods >= LEAST_PERIODS)?;
        let throttled = share(usage.throttled_periods as f64, usage.periods as f64);
        let text = format!(
            "The cgroup used up its {} cores, and was stopped, in {} of {} periods.",
            usage.limit_millicores as f64 / 1000.0,
            percent(throttled),
            count(usage.periods)
        );
        (throttled >= THROTTLED_SHARE).then(|| self.finding("throttling", text, "-t -f threads.html", None))
    }

    fn leak(&self) -> Option<Finding> {
        let (event, method) = self.hottest(Event::LiveObject)?;
        let rate = amount(method.bytes_per_second? as f64, "bytes");
        let class = method.mostly.as_ref().map_or("objects", |part| &part.name);
        let text =
            format!("What {} allocates ({class}) stays alive, and grows by {rate} a second.", place(method));
        Some(self.finding("leak", text, "--live --paths 2s -o traces=3", Some((event, &method.name))))
    }

    /// One that dominates, and one that keeps a whole thread waiting. A lock is known by its class.
    fn locks(&self) -> Vec<Finding> {
        let stacks = self.stacks;
        let Some((event, series)) = self.series(Event::Lock) else { return Vec::new() };
        let locks = ranked(stacks.samples(series).map(|sample| (sample.class, sample.weight as f64)));
        let finding = |(class, nanos)| {
            let (part, threads) =
                (share(nanos, stacks.whole(series).1), share(nanos, stacks.profile.duration_nanos as f64));
            if threads < if part < LOCK_SHARE { 1.0 } else { WAITING_THREADS } {
                return None;
            }
            let waiter = self.most_at_lock(series, class, |_| true)?;
            let text = format!(
                "Locks of {} have {} of the waiting, {threads:.1} threads on average, most in {}.",
                short_name(stacks.class(class).unwrap_or("lock")),
                percent(part),
                short_name(waiter)
            );
            let Some((holders, series)) = self.series(Event::LockHolder) else {
                return Some(self.finding(
                    "lock",
                    text,
                    "-e lock --holders -o summary",
                    Some((event, waiter)),
                ));
            };
            Some(
                match self
                    .most_at_lock(series, class, |sample| stacks.node(sample.stack).work == Work::Application)
                {
                    Some(holder) => {
                        let text = format!("{text} {} holds them.", short_name(holder));
                        self.finding(
                            "lock",
                            text,
                            &format!("-e wall --callees {}", quoted(holder)),
                            Some((holders, holder)),
                        )
                    }
                    None => self.finding(
                        "lock",
                        text,
                        &format!("-e wall --callers {}", quoted(waiter)),
                        Some((event, waiter)),
                    ),
                },
            )
        };
        locks.into_iter().take(2).filter_map(finding).collect()
    }

    /// The method that has the most of the chosen samples of a lock's class.
    fn most_at_lock(
        &self,
        series: &Series,
        class: Option<ClassId>,
        is_chosen: impl Fn(&Sample) -> bool,
    ) -> Option<&str> {
        let samples = self.stacks.samples(series).filter(|sample| sample.class == class && is_chosen(sample));
        Some(ranked(samples.map(|sample| (self.stacks.culprit(sample), sample.weight as f64))).first()?.0)
    }

    fn gc(&self) -> Option<Finding> {
        let pauses = self.stacks.profile.notes.iter().filter_map(|note| match note.kind {
            NoteKind::GcPause { duration_nanos } => Some(duration_nanos as f64),
            _ => None,
        });
        let paused = share(pauses.sum(), self.stacks.profile.duration_nanos as f64);
        let sampled = self.summary.split.zip(self.cpu_section());
        let text = match sampled.filter(|(split, (_, cpu))| split.gc - cpu.margin / 2.0 >= GC_SHARE) {
            Some((split, _)) => format!("The collector takes {} of the CPU time.", percent(split.gc)),
            None if paused >= PAUSED_SHARE => {
                format!("The collector's pauses take {} of the time.", percent(paused))
            }
            None => return None,
        };
        Some(match self.hottest(Event::Allocation) {
            Some((event, method)) => {
                let text =
                    format!("{text} {} allocates {} of the bytes.", place(method), percent(method.own));
                self.finding(
                    "gc",
                    text,
                    &format!("-e alloc --callers {}", quoted(&method.name)),
                    Some((event, &method.name)),
                )
            }
            None => self.finding("gc", text, "-e alloc -o summary", None),
        })
    }

    fn exceptions(&self) -> Option<Finding> {
        let (event, part, method) =
            self.cpu_share(THROWING_SHARE, |sample| self.stacks.node(sample.stack).throws)?;
        let text =
            format!("Exceptions take {} of the CPU time, most in {}.", percent(part), short_name(method));
        Some(self.finding(
            "exceptions",
            text,
            &format!("--callers {}", quoted(method)),
            Some((event, method)),
        ))
    }

    fn interpreter(&self) -> Option<Finding> {
        const NATIVE: u16 = 0x100;
        let profile = self.stacks.profile;
        let is_interpreted = |sample: &Sample| {
            let leaf = profile.frames(sample.stack).next();
            leaf.is_some_and(|leaf| {
                leaf.kind == FrameKind::Interpreted && profile.method(leaf.method).modifiers & NATIVE == 0
            })
        };
        let (event, part, method) = self.cpu_share(INTERPRETED_SHARE, is_interpreted)?;
        let text = format!(
            "The interpreter runs {} of the CPU time, most in {}. The JVM is warming up, or cannot compile.",
            percent(part),
            short_name(method)
        );
        let next = format!("asprof jcmd {} Compiler.codecache", self.pid());
        Some(Finding { next, ..self.finding("interpreter", text, "", Some((event, method))) })
    }

    /// If the chosen CPU samples are clearly over `least`: their event, their share, and the method with the most.
    fn cpu_share(&self, least: f64, is_chosen: impl Fn(&Sample) -> bool) -> Option<(usize, f64, &str)> {
        let (stacks, series, (event, section)) = (self.stacks, cpu_series(self.stacks)?, self.cpu_section()?);
        let (chosen, measure) =
            (stacks.samples(series).filter(|sample| is_chosen(sample)), Measure::of(series));
        let part = share(chosen.clone().map(|sample| measure.amount(sample)).sum(), stacks.whole(series).1);
        if part - section.margin / 2.0 < least {
            return None;
        }
        let methods = ranked(chosen.map(|sample| (stacks.culprit(sample), measure.amount(sample))));
        Some((event, part, methods.first()?.0))
    }

    fn cpu_section(&self) -> Option<(usize, &Section)> {
        let cpu = cpu_series(self.stacks)?;
        let index =
            self.stacks.view.series(self.stacks.profile).position(|series| std::ptr::eq(series, cpu))?;
        Some((index, &self.summary.events[index])).filter(|(_, section)| section.samples >= LEAST_SAMPLES)
    }

    fn hottest(&self, event: Event) -> Option<(usize, &HotMethod)> {
        let (index, section) =
            self.summary.events.iter().enumerate().find(|(_, section)| section.kind == event)?;
        Some((index, section.methods.first()?))
    }

    fn series(&self, event: Event) -> Option<(usize, &Series)> {
        self.stacks.view.series(self.stacks.profile).enumerate().find(|(_, series)| series.event == event)
    }

    fn pid(&self) -> String {
        Some(self.summary.recorded.process.pid)
            .filter(|&pid| pid != 0)
            .map_or("PID".to_owned(), |pid| pid.to_string())
    }

    /// `options` are those of the next recording.
    fn finding(
        &self,
        rule: &'static str,
        text: String,
        options: &str,
        frame: Option<(usize, &str)>,
    ) -> Finding {
        let next = format!("asprof -d 30 {options} {}", self.pid());
        Finding {
            rule,
            text,
            next,
            event: frame.map(|frame| frame.0),
            frame: frame.map(|frame| frame.1.to_owned()),
        }
    }
}

fn place(method: &HotMethod) -> String {
    located(&method.name, method.line)
}

/// A method's short name as one word of a shell.
fn quoted(name: &str) -> String {
    let name = short_name(name);
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "._".contains(letter));
    if is_plain { name.to_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}
