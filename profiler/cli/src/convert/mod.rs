//! `jfrconv [options] <input>... [<output>]`: from any profile format to any other.

mod allocator;
mod command_line;
mod events;
mod files;
mod progress;
mod values;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

pub use allocator::Allocator;
use command_line::Settings;
pub use command_line::command;
use files::{Job, STANDARD_STREAM};
use pyrite_formats::read::{self, Reading};
use pyrite_formats::{Format, Profile, View, analysis};

use crate::failure::{Failure, Result, show, tell};
use crate::output_file::OutputFile;

/// The exit code of a comparison that `--fail-over` fails.
const REGRESSION: u8 = 2;

pub fn main() -> ExitCode {
    crate::failure::finish(run())
}

fn run() -> Result<u8> {
    let Some(settings) = command_line::parse(std::env::args_os())? else { return Ok(0) };
    let mut has_failed = false;
    for job in files::jobs(&settings)? {
        let started = Instant::now();
        has_failed |= convert(&job, &settings)?;
        if job.output != Path::new(STANDARD_STREAM) && !job.output.starts_with("/dev") {
            let inputs: Vec<_> = job.inputs.iter().map(|input| files::short_name(input)).collect();
            let (inputs, output) = (inputs.join(", "), files::short_name(&job.output));
            show(format_args!("Converting {inputs} -> {output} # {:.3} s", started.elapsed().as_secs_f64()));
        }
    }
    Ok(if has_failed { REGRESSION } else { 0 })
}

/// Returns whether the gate has failed.
fn convert(job: &Job, settings: &Settings) -> Result<bool> {
    let mut view = View { baseline_name: files::short_name(&job.inputs[0]), ..settings.view.clone() };
    let mut profiles = Vec::new();
    let mut absences = Vec::new();
    for input in &job.inputs {
        match load(input, job.target.format, settings)? {
            Ok(reading) => {
                view.title = view.title.or(reading.title);
                view.total |= reading.total;
                profiles.push(reading.profile);
            }
            Err(absence) => absences.push(absence),
        }
    }
    if !absences.is_empty() && (profiles.is_empty() || settings.diff) {
        return Err(absences.remove(0));
    }
    absences.iter().for_each(|absence| tell(format_args!("Warning: {}", absence.cause)));
    let mut baseline = settings.diff.then(|| profiles.remove(0));
    let mut profile = read::merge(profiles);
    if baseline.as_mut().is_some_and(|baseline| read::make_comparable(baseline, &mut profile))
        && !view.total
        && job.target.format != Format::Summary
    {
        tell(
            "Note: the two were sampled at different intervals, so time or bytes are compared, as with --total",
        );
        view.total = true;
    }
    view.style.ann = job.target.format == Format::Collapsed;
    if profile.process.application.is_empty() {
        view.title.get_or_insert_with(|| "Flame Graph".into());
    }
    if !pyrite_formats::has_visible_samples(&profile, &view) {
        tell("Warning: all samples were filtered out");
    }

    let write = |output: &mut dyn Write| match write(baseline.as_ref(), &profile, job, &view, output) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    };
    if job.output == Path::new(STANDARD_STREAM) {
        write(&mut io::stdout().lock())
            .map_err(|error| Failure::new(format!("Could not write the output: {error}"), ""))?;
    } else {
        OutputFile::for_user(&job.output)?.fill_with(|file| write(file))?;
    }
    let gated = baseline.filter(|_| view.fail_over.is_some());
    Ok(gated.is_some_and(|baseline| analysis::compare(&baseline, &profile, &view).has_failed))
}

fn write(
    baseline: Option<&Profile>,
    profile: &Profile,
    job: &Job,
    view: &View,
    output: &mut dyn Write,
) -> io::Result<()> {
    let plain = |output: &mut dyn Write| match baseline {
        Some(baseline) => {
            pyrite_formats::write_difference(baseline, profile, job.target.format, view, output)
        }
        None => pyrite_formats::write(profile, job.target.format, view, output),
    };
    if !job.target.gzip {
        return plain(output);
    }
    let mut compressed = flate2::write::GzEncoder::new(output, flate2::Compression::default());
    plain(&mut compressed)?;
    compressed.try_finish()
}

/// The inner failure is that of an input without the wanted samples, which a merge can do without.
fn load(input: &Path, format: Format, settings: &Settings) -> Result<Result<Reading>> {
    let name = if input == Path::new(STANDARD_STREAM) {
        "standard input".into()
    } else {
        input.display().to_string()
    };
    let (stream, length) = files::open(input)?;
    // Two recordings have no timeline or lines in common.
    let options =
        if settings.diff { settings.read.clone() } else { settings.read.clone().for_format(format, length) };
    let mut reading = read::read(progress::Progress::new(stream, &name, length), &options)
        .map_err(|error| Failure::new(format!("Could not read {name}: {error}"), ""))?;
    for warning in &reading.warnings {
        tell(format_args!("Warning: {name}: {warning}"));
    }
    match events::choose(&mut reading, &name, format, settings) {
        Err(absence) if reading.profile.series.is_empty() => return Ok(Err(absence)),
        chosen => chosen?,
    }
    // The losses of a leak report are among the warnings.
    for series in
        reading.profile.series.iter().filter(|series| series.lost > 0 && options.leak_tail.is_none())
    {
        let recorded = series.samples.iter().fold(0, |sum: u64, sample| sum.saturating_add(sample.count));
        let loss = pyrite_formats::describe_loss(series.display_name(), recorded, series.lost);
        tell(format_args!("Warning: {name}: {loss}"));
    }
    if settings.reasons {
        pyrite_formats::waits::add_reasons(&mut reading.profile);
    }
    if settings.classify {
        read::classify(&mut reading.profile);
    }
    if let Some(grain) = settings.grain {
        read::coarsen(&mut reading.profile, grain);
    }
    Ok(Ok(reading))
}
