//! Which of an input's events go into the output.

use pyrite_formats::Format;
use pyrite_formats::model::{Event, Series};
use pyrite_formats::read::{self, Reading, Source};

use super::command_line::Settings;
use crate::failure::{Failure, Result, tell};

pub fn choose(reading: &mut Reading, input: &str, format: Format, settings: &Settings) -> Result<()> {
    if format == Format::Heatmap && !reading.has_times {
        let cause = format!("{input} does not say when its samples were taken, which a heatmap needs");
        return Err(Failure::new(cause, "Record to a .jfr file, or write a flame graph with -o html."));
    }
    let chosen = &settings.read.sources;
    match reading.present.clone() {
        Some(present) => {
            require_events(reading, input, chosen, present.iter().map(|source| flag(source.keyword())))?;
            if format == Format::Collapsed
                || (chosen.is_empty() && matches!(format, Format::Pprof | Format::Otlp))
            {
                keep_one_of_recording(reading, input, chosen)?;
            }
        }
        None => {
            if let Some(option) = settings.recording_option {
                let cause = format!("--{option} needs a JFR recording, which {input} is not");
                return Err(Failure::new(cause, "Convert the recording that it was made from."));
            }
            let series = &mut reading.profile.series;
            let present: Vec<_> = series.iter().map(|series| flag(source_of(series).keyword())).collect();
            // Collapsed stacks do not say what they count, so any choice fits them.
            let is_chosen = |series: &Series| {
                chosen.is_empty() || series.name.is_empty() || chosen.contains(&source_of(series))
            };
            series.retain(is_chosen);
            require_events(reading, input, chosen, present.into_iter())?;
            if let [first, _, ..] = &reading.profile.series[..]
                && format == Format::Collapsed
            {
                tell(format_args!(
                    "Note: {input} has several events; collapsed stacks take the first, {}",
                    first.display_name()
                ));
            }
        }
    }
    if let [first, _, ..] = &reading.profile.series[..]
        && format == Format::Firefox
    {
        tell(format_args!(
            "Note: {input} has several events; this format takes the first, {}",
            first.display_name()
        ));
    }
    Ok(())
}

fn flag(keyword: &str) -> String {
    format!("--{keyword}")
}

fn source_of(series: &Series) -> Source {
    let named = Source::ALL.into_iter().find(|source| source.keyword() == series.name);
    let of_event = Source::ALL
        .into_iter()
        .find(|source| source.event() == series.event && series.event != Event::Counter);
    let by_pprof_name = match series.name.as_str() {
        "allocations" => Source::Alloc,
        "locks" => Source::Lock,
        "malloc" => Source::NativeMemory,
        _ => Source::Cpu,
    };
    named.or(of_event).unwrap_or(by_pprof_name)
}

fn require_events(
    reading: &Reading,
    input: &str,
    chosen: &[Source],
    present: impl Iterator<Item = String>,
) -> Result<()> {
    let present: Vec<_> = present.collect();
    if !reading.profile.series.is_empty() {
        Ok(())
    } else if present.is_empty() {
        Err(Failure::new(
            format!("{input} has no samples of any event"),
            "Record for longer, or with a shorter interval.",
        ))
    } else {
        let chosen: Vec<_> = chosen.iter().map(|source| source.keyword()).collect();
        Err(Failure::new(
            format!("{input} has no {} samples", chosen.join(" or ")),
            format!("It has: {}", present.join(", ")),
        ))
    }
}

/// As in async-profiler's converter, CPU and wall samples are mixed unless one kind is chosen.
fn keep_one_of_recording(reading: &mut Reading, input: &str, chosen: &[Source]) -> Result<()> {
    let executions =
        reading.sources.iter().filter(|source| matches!(source, Source::Cpu | Source::Wall)).count();
    if !chosen.is_empty() && reading.sources.len() > executions.max(1) {
        return Err(Failure::new(
            "Collapsed stacks hold one event",
            "Choose one, or write a page with -o html.",
        ));
    }
    if executions == 0 {
        if reading.sources.len() > 1 || chosen.is_empty() {
            tell(format_args!(
                "Note: {input} has no CPU or wall samples; taking --{}",
                reading.sources[0].keyword()
            ));
        }
        reading.profile.series.truncate(1);
    } else {
        let mut sources = reading.sources.iter();
        reading.profile.series.retain(|_| matches!(sources.next(), Some(Source::Cpu | Source::Wall)));
        read::mix_series(&mut reading.profile);
    }
    Ok(())
}
