//! The JFR file of a running recording.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pyrite_core::os::{self, clock};
use pyrite_core::store::{Budget, Purpose};
use pyrite_formats::Profile;
use pyrite_formats::jfr::{JfrOptions, JfrWriter};
use pyrite_formats::model::Environment;
use pyrite_options::{Action, Arguments};

use super::jdk_recorder::JdkRecording;
use super::recordings::Recording;
use super::{Error, environment, report};
use crate::sampling::Subscription;
use crate::telemetry::{Gauges, Meter, Pauses};

pub struct JfrFile {
    path: PathBuf,
    writer: JfrWriter,
    jdk: Option<JdkRecording>,
    environment: Environment,
    budget: Budget,
    meter: Meter,
    pauses: Pauses,
    pub gauges: Gauges,
    /// A window that could not be written. Later samples wait in the store, which keeps them within its limit.
    unwritten: Option<Profile>,
}

impl JfrFile {
    pub fn open(arguments: &Arguments, budget: Budget, start_nanos: u64) -> Result<Self, Error> {
        let mut environment = environment::describe(arguments);
        let path = path_of(arguments, 0)?;
        // First, so that bad settings leave an earlier recording alone.
        let jdk = JdkRecording::start(arguments, &path).map_err(Error::JdkRecorder)?;
        match open_writer((arguments, budget), (&path, 0), start_nanos, &mut environment) {
            Ok(writer) => {
                let (meter, pauses, gauges) = (Meter::started(), Pauses::listen(), Gauges::start(arguments));
                Ok(Self { path, writer, jdk, environment, budget, meter, pauses, gauges, unwritten: None })
            }
            Err(error) => {
                jdk.map(|jdk| jdk.finish(|_| Ok(())));
                Err(error)
            }
        }
    }

    /// Goes on in the file of another round of `loop`; if that cannot be opened, in the present one.
    pub fn move_on(&mut self, arguments: &Arguments, loop_index: u64) -> Result<(), Error> {
        let path = path_of(arguments, loop_index)?;
        let writer = open_writer(
            (arguments, self.budget),
            (&path, loop_index),
            clock::epoch_nanos(),
            &mut self.environment,
        )?;
        let is_replaced = std::mem::replace(&mut self.path, path) == self.path;
        let writer = std::mem::replace(&mut self.writer, writer);
        // The next begins before the last ends, so that no event falls between them.
        let (next, started) = match JdkRecording::start(arguments, &self.path) {
            Ok(next) => (next, Ok(())),
            Err(reason) => (None, Err(Error::JdkRecorder(reason))),
        };
        join(std::mem::replace(&mut self.jdk, next), (!is_replaced).then_some(writer)).and(started)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> usize {
        self.writer.bytes()
    }

    pub fn has_jdk_ended(&self) -> bool {
        self.jdk.as_ref().is_some_and(JdkRecording::has_ended)
    }

    /// Follows the last [`end_chunk`](Self::end_chunk).
    pub fn close(self) -> Result<(), Error> {
        join(self.jdk, Some(self.writer))
    }

    /// Whether the last write failed.
    pub fn is_stalled(&self) -> bool {
        self.unwritten.is_some()
    }

    /// Writes the samples since the last call.
    pub fn append(&mut self, subscription: &Subscription) -> Result<(), Error> {
        let mut write = |profile| self.writer.append(&profile).map_err(|error| Box::new((error, profile)));
        let earlier = self.unwritten.take().map_or(Ok(()), &mut write);
        let mut cut = || {
            let mut profile = subscription.cut(Purpose::File);
            Meter::note(self.meter.take(), &mut profile);
            self.pauses.note(&mut profile);
            self.gauges.note(&mut profile);
            profile
        };
        earlier.and_then(|()| write(cut())).map_err(|failed| {
            let (error, profile) = *failed;
            self.unwritten = Some(profile);
            self.failure(error, subscription)
        })
    }

    /// Writes all that has happened so far. A block whose free were left for later would read as a leak.
    pub fn end_chunk(&mut self, subscription: &Subscription) -> Result<(), Error> {
        self.append(subscription)?;
        let (mut left, _) = subscription.pending_frees();
        while let (1.., (1.., room)) = (left, subscription.pending_frees()) {
            left = left.saturating_sub(room.max(1));
            self.append(subscription)?;
        }
        self.writer.close_chunk().map_err(|error| self.failure(error, subscription))
    }

    fn failure(&self, error: io::Error, subscription: &Subscription) -> Error {
        let in_store: u64 = subscription.tally(Purpose::File).iter().map(|tally| tally.recorded).sum();
        let waiting = in_store + self.unwritten.as_ref().map_or(0, sample_count);
        let cure = format!(
            "{waiting} samples are not in it. The file is valid as far as it goes, and `dump` can still write all samples in another format"
        );
        Error::File { what: "write to", path: self.path.clone(), error, cure }
    }
}

/// Serves a dump in JFR from the recording's own file: brings that up to date, and copies it if the dump names another.
/// Returns false if the recording has no such file.
pub fn dump(recording: &mut Recording, arguments: &Arguments) -> Result<bool, Error> {
    if let Some(run) = &mut recording.run {
        run.end_chunk(&recording.subscription)?;
    }
    let running = recording.run.as_ref().and_then(|run| run.jfr_path());
    let Some(source) = running.or(recording.closed_jfr.as_deref()) else { return Ok(false) };
    // A launcher names a file of its own for what it prints, and a script may repeat the options of the start.
    let is_snapshot = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jfr"))
            && arguments.file != recording.arguments.file
            && !is_same_file(source, path)
    };
    if report::output_path(arguments, 0).as_ref().is_some_and(is_snapshot) {
        fs::metadata(source).map_err(|error| Error::File {
            what: "read the recording",
            path: source.into(),
            error,
            cure: "`dump` can still write its samples in another format".to_owned(),
        })?;
        report::deliver(arguments, 0, None, |out| io::copy(&mut File::open(source)?, out).map(drop))?;
    }
    Ok(true)
}

pub fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    first == second || identity(first).is_some_and(|first| Some(first) == identity(second))
}

fn sample_count(profile: &Profile) -> u64 {
    profile.series.iter().flat_map(|series| &series.samples).map(|sample| sample.count).sum()
}

/// Ends the JDK's recording, and adds it to ours if that is still there.
fn join(jdk: Option<JdkRecording>, writer: Option<JfrWriter>) -> Result<(), Error> {
    let Some(jdk) = jdk else { return Ok(()) };
    jdk.finish(|chunks| writer.map_or(Ok(()), |writer| writer.finish_with(chunks)))
        .map_err(Error::JdkRecorder)
}

fn path_of(arguments: &Arguments, loop_index: u64) -> Result<PathBuf, Error> {
    report::output_path(arguments, loop_index).ok_or(Error::NoJfrFile)
}

fn open_writer(
    (arguments, budget): (&Arguments, Budget),
    (path, loop_index): (&Path, u64),
    start_nanos: u64,
    environment: &mut Environment,
) -> Result<JfrWriter, Error> {
    environment.destination = path.to_string_lossy().into_owned();
    let options = JfrOptions {
        chunk_size: arguments.jfr.chunk_size.unwrap_or(0),
        chunk_nanos: arguments.jfr.chunk_time.map_or(0, |time| time.as_nanos() as u64),
        batch_wall: !arguments.no_batch,
        memory: budget.writer(),
    };
    let appends = arguments.action == Some(Action::Resume) && loop_index == 0;
    let file = if appends { os::file::reopen(path) } else { os::file::create(path) };
    file.and_then(|file| JfrWriter::start(file, start_nanos, environment, options)).map_err(|error| {
        Error::File {
            what: "open Flight Recorder output file",
            path: path.into(),
            error,
            cure: "It must be a regular file that the profiled process may write".to_owned(),
        }
    })
}
