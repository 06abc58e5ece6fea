//! What `top` and `run` share: the JVM records to JFR files, under a lease, and the report is made here.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use pyrite_formats::read::{self, ReadOptions, Source};
use pyrite_formats::{Format, Profile, View, format_and_view};
use pyrite_options::{Arguments, Group, OPTIONS, Output, PRIVATE_RECORDING_PREFIX, escape_pattern};

use super::command_line::Request;
use crate::attach::dir::random_name;
use crate::failure::{Failure, Result};

pub const LEASE: &str = "lease";

/// Refuses the options that only a recording which reports by itself can obey.
pub fn check(verb: &str, request: &Request, arguments: &Arguments) -> Result<()> {
    let given = ["loop", "keep", "name", "pyroscope", "otel", "paths"]
        .into_iter()
        .find(|key| arguments.given.contains(key));
    let others = [(request.fdtransfer, "fdtransfer"), (arguments.endpoint.is_some(), "file with a URL")];
    match given.or(others.into_iter().find_map(|(is_given, name)| is_given.then_some(name))) {
        Some(option) => {
            Err(Failure::new(format!("{verb} cannot take --{option}"), "Leave it out, or use asprof start."))
        }
        None => Ok(()),
    }
}

/// The user's options that are about sampling, each followed by a comma.
pub fn sampling_options(request: &Request, arguments: &Arguments) -> String {
    let is_about_report = |item: &str| {
        let spec = OPTIONS.iter().find(|spec| Some(spec.key) == item.split('=').next());
        spec.is_some_and(|spec| match spec.group {
            Group::Report => !["sched", "record-cpu"].contains(&spec.key),
            group => group == Group::Formats || spec.key == "leak",
        })
    };
    let items =
        request.options.iter().flat_map(|items| items.split(',')).filter(|item| !is_about_report(item));
    let implied = (arguments.leak && arguments.native_mem.is_none()).then_some("nativemem");
    items.chain(implied).map(|item| format!("{item},")).collect()
}

/// The recording's name, and its options. `files` is a pattern in `folder`, as the JVM spells that.
pub fn recording(folder: &Path, files: &str) -> (String, String) {
    let (name, folder) = (random_name(PRIVATE_RECORDING_PREFIX), folder.to_string_lossy());
    let options =
        format!("quiet,name={name},lease={folder}/{LEASE},jfr,file={}/{files}", escape_pattern(&folder));
    (name, options)
}

/// If this keeps failing, the recording ends, which is safe.
pub fn renew(lease: &File) {
    _ = lease.set_modified(SystemTime::now());
}

/// The report that the user asked for, or else one of this format.
pub fn report(arguments: &Arguments, usual: Output) -> (Format, View) {
    let arguments = Arguments { output: arguments.output.or(Some(usual)), ..arguments.clone() };
    format_and_view(&arguments).expect("it has an output")
}

pub fn read(file: impl Read, arguments: &Arguments, options: ReadOptions) -> Result<Profile> {
    let options = ReadOptions { positions: true, leak_tail: arguments.leak.then_some(0.1), ..options };
    let mut reading = read::read(file, &options)
        .map_err(|error| Failure::new(format!("Could not read a recording: {error}"), ""))?;
    // As in the library's own reports, `live` and `holders` come before the events that they narrow.
    let is_narrow = |event| [Source::Live, Source::Holders].iter().any(|source| source.event() == event);
    reading.profile.series.sort_by_key(|series| !is_narrow(series.event));
    if arguments.reasons {
        pyrite_formats::waits::add_reasons(&mut reading.profile);
    }
    Ok(reading.profile)
}
