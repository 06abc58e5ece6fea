//! Delivery to Pyroscope, and to any other URL.
//!
//! A window is encoded into requests at once, and waits in that compact form for the upload thread.
//! That thread is not Java's, so it uses no Java heap and goes on during a long GC pause.

mod client;
mod encode;
mod failure;
mod http;
mod jvm;
mod log;
mod measures;
mod names;
mod parts;
mod post;
mod queue;
mod request;
mod uploader;

use std::sync::Arc;
use std::time::Duration;

use pyrite_core::store::Budget;
use pyrite_formats::model::{Event, Series};
use pyrite_formats::{Profile, View};
use pyrite_options::upload::{Format, Settings};
use pyrite_options::{Arguments, LogLevel};

use encode::Encoder;
pub use encode::Span;
pub use jvm::forward_messages;
use log::Log;
pub use log::forward_waiting_messages;
pub use post::{Poster, Report, post_now};
use request::Upload;
use uploader::Uploader;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] pyrite_options::upload::Error),
    #[error(transparent)]
    Otel(#[from] pyrite_options::upload::OtelError),
    #[error("Could not post the profile: {0}. The samples are kept for another dump")]
    Post(String),
    #[error("Could not start the upload thread: {0}")]
    NoThread(std::io::Error),
    #[error("a snapshot must be JFR, collapsed or OTLP")]
    SnapshotFormat,
}

/// The way to one server. Dropping it sends what is queued, for 2 s at most.
pub struct Push {
    pub upload_interval: Duration,
    /// The server, for messages.
    pub origin: String,
    encoder: Encoder,
    uploader: Uploader,
    log: Log,
    drops_labels: bool,
    /// Of the main event.
    interval: u64,
}

/// A window that the application has had in its hands.
pub struct Snapshot<'a> {
    pub format: &'a str,
    pub event: &'a str,
    pub data: &'a [u8],
    pub labels: &'a [u8],
    pub span: Span,
}

impl Push {
    /// `recording` is the log of the recording that is uploaded, if it is one.
    pub fn start(
        arguments: &Arguments,
        budget: Budget,
        recording: Option<&Arc<crate::log::Log>>,
    ) -> Result<Self, Error> {
        let settings = Settings::read(arguments)?;
        let log = Log { least: settings.destination.log_level, recording: recording.cloned() };
        log.warn_of_settings(arguments, &settings.warnings);
        Ok(Self {
            upload_interval: settings.upload_interval,
            origin: settings.destination.server.origin.clone(),
            drops_labels: settings.format == Some(Format::Collapsed),
            encoder: Encoder::new(settings.clone()),
            uploader: Uploader::start(settings.destination, budget, log.clone()).map_err(Error::NoThread)?,
            log,
            interval: arguments.interval.unwrap_or(0),
        })
    }

    pub fn window(&mut self, mut window: Profile) {
        if !window.contexts.is_empty() && std::mem::take(&mut self.drops_labels) {
            self.log.write(
                LogLevel::Warn,
                "The collapsed format has no room for the labels of samples; set PYROSCOPE_FORMAT=jfr",
            );
        }
        for series in window.series.iter().filter(|series| series.lost > 0) {
            // Every thread that ends under a wall tick costs one, which is no news.
            let recorded: u64 = series.samples.iter().map(|sample| sample.count).sum();
            self.log.write(
                if series.lost > recorded / 100 { LogLevel::Warn } else { LogLevel::Debug },
                &pyrite_formats::describe_loss(&series.name, recorded, series.lost),
            );
        }
        pyrite_formats::add_lost_stacks(&mut window);
        self.encoder.window(&window).into_iter().for_each(|upload| self.uploader.send(upload));
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        let (event, suffix) = match snapshot.event {
            "alloc" => (Event::Allocation, "alloc_in_new_tlab_objects"),
            "lock" => (Event::Lock, "mutex_count"),
            "wall" => (Event::Wall, "wall"),
            _ => (Event::Cpu, "cpu"),
        };
        let main = Series { event, interval: self.interval, ..Series::default() };
        self.uploader.send(match Format::parse(snapshot.format) {
            // Nothing tells how many profiles it holds.
            Some(Format::Jfr) => Upload {
                profiles: usize::MAX,
                ..self.encoder.jfr(snapshot.data, snapshot.labels, snapshot.span, &main)
            },
            Some(Format::Collapsed) => {
                let event = if measures::is_timed(event) { snapshot.event } else { "" };
                self.encoder.collapsed(snapshot.data, Some(suffix), snapshot.span, &main, event)
            }
            Some(Format::Otlp) => self.encoder.otlp(snapshot.data),
            _ => return Err(Error::SnapshotFormat),
        });
        Ok(())
    }
}

/// The data and the labels of a snapshot for the application's exporter, whole and with its times.
pub fn snapshot_of(window: &Profile, as_jfr: bool, arguments: &Arguments) -> Result<[Vec<u8>; 2], Error> {
    if as_jfr {
        let recording = encode::write(window, pyrite_formats::Format::Jfr, &View::default());
        return Ok([recording, pyrite_formats::jfr::labels_snapshot(window)]);
    }
    Ok([Encoder::new(Settings::read(arguments)?).otlp_snapshot(window), Vec::new()])
}
