//! The outputs that take a recording's samples window by window, with no gap between windows.

use std::sync::Arc;
use std::time::Duration;

use pyrite_core::store::Budget;
use pyrite_formats::Profile;
use pyrite_options::Arguments;

use super::{Error, report};
use crate::log::Log;
use crate::push::{Poster, Push, Report};

pub struct Sink {
    /// Runs on a thread of ours, or on that of the command that ends the window, and should be quick.
    /// It is dropped after the last window.
    pub take: Box<dyn FnMut(Profile) + Send>,
    /// With `None`, windows end only at a turn of `loop`, at a request and at the stop.
    pub period: Option<Duration>,
    /// For `status`.
    pub description: String,
}

impl Sink {
    /// The one that a start asks for, if any. `log` is the recording's.
    pub(super) fn of(arguments: &Arguments, log: &Arc<Log>, budget: Budget) -> Result<Option<Self>, Error> {
        if arguments.pyroscope.is_some() {
            return Ok(Some(Self::uploading(Push::start(arguments, budget, Some(log))?)));
        }
        arguments.endpoint.as_ref().map(|_| Self::posting(arguments.clone(), log, budget)).transpose()
    }

    pub fn uploading(mut push: Push) -> Self {
        let (period, description) = (Some(push.upload_interval), format!("uploads to {}", push.origin));
        Self { take: Box::new(move |window| push.window(window)), period, description }
    }

    fn posting(arguments: Arguments, log: &Arc<Log>, budget: Budget) -> Result<Self, Error> {
        let (format, view) = pyrite_formats::format_and_view(&arguments).ok_or(Error::NoFormat)?;
        let mut poster = Poster::start(report::url(&arguments, 0).as_deref(), &arguments, budget, log)?;
        let (description, mut loop_index) = (format!("posts to {}", poster.origin()), 0);
        let take = move |window: Profile| {
            let url = report::url(&arguments, loop_index);
            poster.post(Report { profile: &window, format, view: view.clone(), url: url.as_deref() });
            loop_index += 1;
        };
        Ok(Self { take: Box::new(take), period: None, description })
    }
}
