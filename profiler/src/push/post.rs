//! Reports that are posted to a URL in place of a file, by default as OTLP to an OpenTelemetry collector.

use std::sync::Arc;

use pyrite_core::store::Budget;
use pyrite_formats::{Format, Profile, View};
use pyrite_options::Arguments;
use pyrite_options::upload::Export;

use super::client::Client;
use super::log::Log;
use super::request::{Packing, Upload, gzip};
use super::uploader::Uploader;
use super::{Error, encode, jvm};

pub struct Report<'a> {
    pub profile: &'a Profile,
    pub format: Format,
    pub view: View,
    /// `None` is the endpoint in OpenTelemetry's settings.
    pub url: Option<&'a str>,
}

/// Posts a recording's reports over a queue. Dropping it sends what is queued, for 2 s at most.
pub struct Poster {
    export: Export,
    uploader: Uploader,
}

impl Poster {
    /// `url` is that of the first report, and fixes the server.
    pub fn start(
        url: Option<&str>,
        arguments: &Arguments,
        budget: Budget,
        log: &Arc<crate::log::Log>,
    ) -> Result<Self, Error> {
        let export = read(url)?;
        let log = Log { least: arguments.log.level, recording: Some(Arc::clone(log)) };
        log.warn_of_settings(arguments, &export.warnings);
        Ok(Self {
            uploader: Uploader::start(export.destination.clone(), budget, log).map_err(Error::NoThread)?,
            export,
        })
    }

    pub fn origin(&self) -> &str {
        &self.export.destination.server.origin
    }

    pub fn post(&mut self, report: Report) {
        if let Some(Ok(own)) = report.url.map(|url| Export::read(Some(url), |_| None)) {
            self.export.target = own.target;
        }
        self.uploader.send(request(&self.export, report));
    }
}

/// Tries once, for a command whose caller waits for the outcome.
pub fn post_now(report: Report) -> Result<(), Error> {
    let export = read(report.url)?;
    export.warnings.iter().for_each(|warning| crate::log::log!(Warn, "{warning}"));
    Client::new(&export.destination)
        .send(&request(&export, report))
        .map_err(|failure| Error::Post(failure.reason))
}

/// As in OpenTelemetry's Java SDK, a system property wins over the environment.
fn read(url: Option<&str>) -> Result<Export, Error> {
    let variable = |name: &str| std::env::var(name.to_uppercase().replace('.', "_")).ok();
    Ok(Export::read(url, |name| jvm::properties(&[name]).remove(name).or_else(|| variable(name)))?)
}

fn request(export: &Export, Report { profile, format, view, .. }: Report) -> Upload {
    let content_type = match format {
        Format::Otlp | Format::Pprof => "application/x-protobuf",
        Format::FlameGraph | Format::Tree => "text/html",
        Format::Summary if view.json => "application/json",
        _ => "text/plain",
    };
    let view = View { resource: export.resource.clone(), ..view };
    Upload {
        target: export.target.clone(),
        content_type: content_type.to_owned(),
        body: gzip(&encode::write(profile, format, &view), 1),
        packing: if export.is_compressed { Packing::Gzip } else { Packing::GzipUntilSent },
        samples: profile.series.iter().flat_map(|series| &series.samples).map(|sample| sample.count).sum(),
        profiles: profile.series.len(),
        is_for_ingest: false,
    }
}
