//! The JFR file of a running recording.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use pyrite_formats::Profile;
use pyrite_formats::jfr::{JfrOptions, JfrWriter};
use pyrite_formats::model::Environment;
use pyrite_options::{Action, Arguments};

use super::jdk_recorder::JdkRecording;
use super::{Error, environment, report};
use crate::log::log;
use crate::os::{self, clock};

/// How many flushes wait in memory for a full disk to have room again.
const MOST_WAITING: usize = 30;

pub struct JfrFile {
    path: PathBuf,
    writer: JfrWriter,
    jdk: Option<JdkRecording>,
    environment: Environment,
    waiting: VecDeque<Profile>,
    dropped_samples: u64,
}

impl JfrFile {
    pub fn open(arguments: &Arguments, loop_index: u64, start_nanos: u64) -> Result<Self, Error> {
        let mut environment = environment::describe(arguments);
        let path = path_of(arguments, loop_index)?;
        // First, so that bad settings leave an earlier recording alone.
        let jdk = JdkRecording::start(arguments, &path)?;
        match open_writer(arguments, (&path, loop_index), start_nanos, &mut environment) {
            Ok(writer) => {
                Ok(Self { path, writer, jdk, environment, waiting: VecDeque::new(), dropped_samples: 0 })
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
        let writer =
            open_writer(arguments, (&path, loop_index), clock::epoch_nanos(), &mut self.environment)?;
        let is_replaced = std::mem::replace(&mut self.path, path) == self.path;
        let writer = std::mem::replace(&mut self.writer, writer);
        // The next begins before the last ends, so that no event falls between them.
        let (next, started) = match JdkRecording::start(arguments, &self.path) {
            Ok(next) => (next, Ok(())),
            Err(reason) => (None, Err(reason.into())),
        };
        join(std::mem::replace(&mut self.jdk, next), (!is_replaced).then_some(writer)).and(started)
    }

    pub fn has_jdk_ended(&self) -> bool {
        self.jdk.as_ref().is_some_and(JdkRecording::has_ended)
    }

    /// Follows the last [`end_chunk`](Self::end_chunk).
    pub fn close(self) -> Result<(), Error> {
        join(self.jdk, Some(self.writer))
    }

    /// Reports a failure only as it begins, since this is called every few seconds.
    pub fn append(&mut self, profile: Profile) -> Result<(), Error> {
        let was_failing = !self.waiting.is_empty();
        self.waiting.push_back(profile);
        if self.waiting.len() > MOST_WAITING {
            self.dropped_samples += self.waiting.pop_front().as_ref().map_or(0, sample_count);
        }
        self.write_waiting().or_else(|error| if was_failing { Ok(()) } else { Err(self.failure(&error)) })
    }

    pub fn end_chunk(&mut self) -> Result<(), Error> {
        if self.dropped_samples > 0 {
            log!(
                Warn,
                "{} samples are missing from {}, which could not be written for a while",
                std::mem::take(&mut self.dropped_samples),
                self.path.display()
            );
        }
        self.write_waiting().and_then(|()| self.writer.close_chunk()).map_err(|error| self.failure(&error))
    }

    fn write_waiting(&mut self) -> io::Result<()> {
        while let Some(profile) = self.waiting.front() {
            self.writer.append(profile)?;
            self.waiting.pop_front();
        }
        Ok(())
    }

    fn failure(&self, error: &io::Error) -> Error {
        let cure =
            "The file is valid as far as it goes, and `dump` can still write all samples in another format";
        let (path, waiting) = (self.path.display(), self.waiting.iter().map(sample_count).sum::<u64>());
        Error::Output(format!(
            "Could not write to {path}: {error}, so {waiting} samples are not in it. {cure}"
        ))
    }
}

fn sample_count(profile: &Profile) -> u64 {
    profile.series.iter().flat_map(|series| &series.samples).map(|sample| sample.count).sum()
}

/// Ends the JDK's recording, and adds it to ours if that is still there.
fn join(jdk: Option<JdkRecording>, writer: Option<JfrWriter>) -> Result<(), Error> {
    let Some(jdk) = jdk else { return Ok(()) };
    jdk.finish(|chunks| writer.map_or(Ok(()), |writer| writer.finish_with(chunks))).map_err(Error::Output)
}

fn path_of(arguments: &Arguments, loop_index: u64) -> Result<PathBuf, Error> {
    Ok(report::output_path(arguments, loop_index).ok_or("Flight Recorder output file is not specified")?)
}

fn open_writer(
    arguments: &Arguments,
    (path, loop_index): (&Path, u64),
    start_nanos: u64,
    environment: &mut Environment,
) -> Result<JfrWriter, Error> {
    environment.destination = path.to_string_lossy().into_owned();
    let options = JfrOptions {
        chunk_size: arguments.jfr.chunk_size.unwrap_or(0),
        chunk_nanos: arguments.jfr.chunk_time.map_or(0, |time| time.as_nanos() as u64),
        batch_wall: !arguments.no_batch,
    };
    let appends = arguments.action == Some(Action::Resume) && loop_index == 0;
    let file = if appends { os::file::reopen(path) } else { os::file::create(path) };
    match file.and_then(|file| JfrWriter::start(file, start_nanos, environment, options)) {
        Ok(writer) => Ok(writer),
        Err(error) => Err(Error::Output(format!(
            "Could not open Flight Recorder output file {}: {error}. It must be a regular file that the profiled process may write",
            path.display()
        ))),
    }
}
