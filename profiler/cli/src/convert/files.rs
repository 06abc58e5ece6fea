//! Which inputs go to which outputs, in which format.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pyrite_formats::Format;

use super::command_line::Settings;
use crate::failure::{Failure, Result};

pub const STANDARD_STREAM: &str = "-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub format: Format,
    pub gzip: bool,
    extension: &'static str,
}

/// Each format's names for `-o`, and the extensions that stand for it. The first extension is the usual one.
const FORMATS: [(Format, &[&str], &[&str]); 10] = [
    (Format::FlameGraph, &["html", "flamegraph"], &["html", "htm"]),
    (Format::Tree, &["tree"], &["html"]),
    (Format::Heatmap, &["heatmap"], &["html"]),
    (Format::Summary, &["summary"], &["summary"]),
    (Format::Collapsed, &["collapsed", "folded"], &["collapsed", "folded", "txt", "csv"]),
    (Format::Text, &["text"], &["text"]),
    (Format::Pprof, &["pprof", "pb"], &["pprof", "pb"]),
    (Format::Otlp, &["otlp"], &["otlp"]),
    (Format::Firefox, &["firefox"], &["firefox.json"]),
    (Format::Speedscope, &["speedscope"], &["speedscope.json", "json"]),
];

impl Target {
    pub const SUMMARY: Target = Target { format: Format::Summary, gzip: false, extension: "summary" };

    pub fn named(name: &str) -> std::result::Result<Target, String> {
        if name == "pb.gz" {
            return Ok(Target { format: Format::Pprof, gzip: true, extension: "pb.gz" });
        }
        let (format, _, extensions) =
            FORMATS.iter().find(|(_, names, _)| names.contains(&name)).ok_or_else(|| {
                format!("use one of {}, pb.gz", FORMATS.map(|(_, names, _)| names[0]).join(", "))
            })?;
        Ok(Target {
            format: *format,
            gzip: false,
            extension: if name == "pb" { "pb" } else { extensions[0] },
        })
    }

    /// `-o` decides, else the extension, else it is a flame graph or, on a terminal, a summary. A name in `.gz` is compressed.
    fn of(output: &Path, settings: &Settings) -> Result<Target> {
        let name = short_name(output).to_lowercase();
        let (name, gzip) = name.strip_suffix(".gz").map_or((name.as_str(), false), |name| (name, true));
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        if extension == "jfr" {
            let cure =
                "The last argument is the output. To convert several recordings, end with a directory.";
            return Err(Failure::new(
                format!("Will not write over {}, which is named like a recording", output.display()),
                cure,
            ));
        } else if extension == "svg" && settings.target.is_none() {
            return Err(Failure::new("SVG format is obsolete, use .html for FlameGraph", ""));
        }
        let by_extension = FORMATS.iter().find(|(_, _, extensions)| {
            extensions.contains(&extension) || name.ends_with(&format!(".{}", extensions[0]))
        });
        let (format, _, extensions) = by_extension.unwrap_or(&FORMATS[0]);
        let is_terminal = output == Path::new(STANDARD_STREAM) && io::stdout().is_terminal();
        let mut target = settings.target.or(is_terminal.then_some(Target::SUMMARY)).unwrap_or(Target {
            format: *format,
            gzip,
            extension: extensions[0],
        });
        target.gzip |= gzip;
        if settings.tree && target.format == Format::FlameGraph {
            target.format = Format::Tree;
        }
        if settings.diff
            && !matches!(
                target.format,
                Format::FlameGraph | Format::Tree | Format::Summary | Format::Collapsed
            )
        {
            return Err(Failure::new("--diff writes only html, summary or collapsed", ""));
        }
        let is_page = target.format.is_page();
        if settings.view.reverse && !is_page && target.format != Format::Collapsed {
            return Err(Failure::new("--reverse needs a page or collapsed stacks", "Leave it out."));
        }
        if settings.view.min_width > 0.0 && !is_page {
            return Err(Failure::new("--minwidth needs a page", "For other formats, take --grain."));
        }
        if !settings.view.own.is_empty() && !is_page && target.format != Format::Summary {
            return Err(Failure::new(
                "--own needs a summary or a page",
                "To keep only some stacks, take -I.",
            ));
        }
        if settings.view.same_total && target.format == Format::Collapsed {
            return Err(Failure::new("--same-total needs a summary or a page", "Leave it out."));
        }
        if settings.view.total && target.format == Format::Firefox {
            return Err(Failure::new("The Firefox profiler's format counts samples", "Leave --total out."));
        }
        Ok(target)
    }
}

pub struct Job {
    /// They are merged or, with `--diff`, compared.
    pub inputs: Vec<PathBuf>,
    pub output: PathBuf,
    pub target: Target,
}

pub fn jobs(settings: &Settings) -> Result<Vec<Job>> {
    let files = &settings.files;
    let least_inputs = if settings.diff { 2 } else { 1 };
    if files.len() < least_inputs || (settings.diff && files.len() > 3) {
        let usage = if settings.diff {
            "jfrconv --diff BASELINE NEW [OUTPUT]"
        } else {
            "jfrconv [options] INPUT... [OUTPUT]"
        };
        return Err(Failure::new("Wrong number of files", format!("Usage: {usage}")));
    }
    let (inputs, output) = match files.split_last() {
        Some((output, inputs)) if inputs.len() >= least_inputs => (inputs, output.as_path()),
        _ if settings.target == Some(Target::SUMMARY)
            || files.last().is_some_and(|file| file == Path::new(STANDARD_STREAM)) =>
        {
            (&files[..], Path::new(STANDARD_STREAM))
        }
        _ => (&files[..], Path::new(".")),
    };
    if !output.is_dir() && output.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Failure::new(format!("There is no directory {}", output.display()), "Create it first."));
    }

    let mut jobs: Vec<Job> = Vec::new();
    for group in inputs.chunks(if output.is_dir() && !settings.diff { 1 } else { inputs.len() }) {
        let target = Target::of(if output.is_dir() { Path::new("") } else { output }, settings)?;
        let output = if output.is_dir() {
            let infix = if settings.diff { ".diff" } else { "" };
            output.join(format!("{}{infix}.{}", stem(&group[group.len() - 1]), target.extension))
        } else {
            output.to_owned()
        };
        if inputs.iter().any(|input| is_same_file(input, &output))
            || jobs.iter().any(|job| job.output == output)
        {
            let cause = format!(
                "{} would be written over: it is an input, or another input's output",
                output.display()
            );
            return Err(Failure::new(cause, "Name another output."));
        }
        jobs.push(Job { inputs: group.to_vec(), output, target });
    }
    Ok(jobs)
}

/// The stream, and its length if that is known.
pub fn open(input: &Path) -> Result<(Box<dyn Read>, Option<u64>)> {
    if input == Path::new(STANDARD_STREAM) {
        if io::stdin().is_terminal() {
            return Err(Failure::new("Standard input is a terminal", "Pipe a profile in, or name a file."));
        }
        return Ok((Box::new(io::stdin().lock()), None));
    }
    let cannot_open = |error| Failure::new(format!("Could not open {}: {error}", input.display()), "");
    let file = File::open(input).map_err(cannot_open)?;
    let metadata = file.metadata().map_err(cannot_open)?;
    if metadata.is_dir() {
        return Err(Failure::new(format!("{} is a directory", input.display()), "Name the files in it."));
    }
    Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
}

pub fn short_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

fn stem(input: &Path) -> String {
    let name = short_name(input);
    let name = [".gz", ".zip", ".lz4"].iter().find_map(|packing| name.strip_suffix(packing)).unwrap_or(&name);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    if stem == STANDARD_STREAM || stem.is_empty() { "profile" } else { stem }.to_owned()
}

fn is_same_file(left: &Path, right: &Path) -> bool {
    let identity =
        |path: &Path| path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
    identity(left).is_some_and(|left| Some(left) == identity(right))
}
