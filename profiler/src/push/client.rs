//! One attempt at an upload, and what its answer means.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::time::Duration;

use ureq::Agent;
use ureq::http::{Request, header};

use super::connection::{NoResolver, Route};
use super::encode::{Packing, Upload};
use super::settings::Settings;

const MAX_QUOTED_BYTES: usize = 500;

pub struct Failure {
    /// Free of secrets.
    pub reason: String,
    pub is_transient: bool,
    /// Nothing listens there.
    pub is_absent: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn lasting(reason: String) -> Self {
        Self { reason, is_transient: false, is_absent: false, retry_after: None }
    }

    fn transient(reason: String) -> Self {
        Self { is_transient: true, ..Self::lasting(reason) }
    }
}

pub struct Client<'a> {
    settings: &'a Settings,
    /// Made for the first upload and again after a failure, when the application has had time to
    /// set its trust store and proxy.
    agent: Option<Agent>,
}

impl<'a> Client<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, agent: None }
    }

    pub fn send(&mut self, upload: &Upload) -> Result<(), Failure> {
        let settings = self.settings;
        let agent = self.agent.take().map_or_else(|| new_agent(settings), Ok).map_err(Failure::transient)?;
        let body = unpack(upload);
        let mut request = Request::post(format!("{}{}", settings.server, upload.target))
            .header(header::CONTENT_TYPE, &upload.content_type)
            .header(header::CONNECTION, "close");
        if upload.packing == Packing::Gzip {
            request = request.header(header::CONTENT_ENCODING, "gzip");
        }
        let mut request = request.body(&body[..]).map_err(|error| Failure::lasting(error.to_string()))?;
        request.headers_mut().extend(settings.headers.clone());
        let mut response = agent.run(request).map_err(|error| Failure {
            is_absent: matches!(&error, ureq::Error::Io(error) if error.kind() == ErrorKind::ConnectionRefused),
            ..Failure::transient(settings.redact(&format!("{}: {error}", settings.server)))
        })?;
        self.agent = Some(agent);

        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let mut answer = Vec::new();
        // The status is what matters; the text is a courtesy.
        let _ = response.body_mut().as_reader().take(64 << 10).read_to_end(&mut answer);
        let text = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let answer = match text(header::LOCATION) {
            Some(location) => {
                settings.redact(&format!("redirects are not followed; set the address to match {location}"))
            }
            None => settings.redact(String::from_utf8_lossy(&answer).trim()),
        };
        let answer = &answer[..answer.floor_char_boundary(MAX_QUOTED_BYTES)];
        Err(Failure {
            is_transient: is_transient(status.as_u16(), answer),
            retry_after: text(header::RETRY_AFTER)
                .and_then(|seconds| seconds.trim().parse().ok())
                .map(Duration::from_secs),
            ..Failure::lasting(format!("{} {answer}", status.as_u16()).trim_end().to_owned())
        })
    }
}

/// 422 covers both a profile that is refused and storage that is down; only the text tells which.
fn is_transient(status: u16, answer: &str) -> bool {
    let answer = answer.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| answer.contains(sign));
    match status {
        408 | 429 | 500..=599 => true,
        422 => says(&["pushing"]) && !says(&["invalid", "exceed", "too long", "limit", "outside of"]),
        _ => false,
    }
}

fn new_agent(settings: &Settings) -> Result<Agent, String> {
    let config = Agent::config_builder()
        .timeout_global(Some(settings.timeout))
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(0)
        .proxy(None)
        .user_agent(concat!("pyrite/", env!("CARGO_PKG_VERSION")));
    Ok(Agent::with_parts(config.build(), Route::to(settings)?, NoResolver))
}

fn unpack(upload: &Upload) -> Cow<'_, [u8]> {
    if upload.packing != Packing::GzipUntilSent {
        return Cow::Borrowed(&upload.body);
    }
    let mut body = Vec::new();
    flate2::read::GzDecoder::new(&upload.body[..]).read_to_end(&mut body).expect("we packed it ourselves");
    Cow::Owned(body)
}

#[cfg(test)]
mod tests {
    use super::is_transient;

    #[test]
    fn only_what_may_pass_later_is_retried() {
        for status in [408, 429, 500, 503] {
            assert!(is_transient(status, ""), "{status}");
        }
        for status in [301, 400, 401, 403, 404, 413, 415, 422] {
            assert!(!is_transient(status, "parsing IngestInput-pprof failed"), "{status}");
        }
        assert!(is_transient(422, "pushing IngestInput-pprof failed unavailable: no healthy instances"));
        assert!(!is_transient(422, "pushing IngestInput-pprof failed invalid_argument: profile is too old"));
    }
}
