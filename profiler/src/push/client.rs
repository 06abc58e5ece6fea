//! One attempt at an upload, with the redirects that it takes.

use std::io::ErrorKind;

use pyrite_options::upload::{Address, Destination};

use super::failure::{Effect, Failure};
use super::http::{self, Answer};
use super::request::{Packing, Upload};

const MAX_QUOTED_BYTES: usize = 500;
const MAX_REDIRECTS: usize = 5;

pub struct Client<'a> {
    destination: &'a Destination,
    /// Made for the first upload and again after a failure, when the application has had time to
    /// set its trust store and proxy.
    http: Vec<http::Client>,
}

impl<'a> Client<'a> {
    pub fn new(destination: &'a Destination) -> Self {
        Self { destination, http: Vec::new() }
    }

    pub fn send(&mut self, upload: &Upload) -> Result<(), Failure> {
        let server = self.destination.server.clone();
        let mut address = Address { server, target: upload.target.clone(), credentials: None };
        let body = upload.body_to_send();
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.post(&address, upload, &body)?;
            match (answer.status, &answer.location) {
                (200..300, _) => return Ok(()),
                (307 | 308, Some(location)) => address = self.follow(&address, location)?,
                (300..400, Some(location)) => {
                    let location = self.redact(location.split('?').next().unwrap_or_default());
                    let cure =
                        format!("this redirect would drop the profile; set the address to match {location}");
                    return Err(Failure::new(Effect::Refused, format!("{} {cure}", answer.status)));
                }
                _ => {
                    let quoted = self.redact(answer.text.trim());
                    let quoted = &quoted[..quoted.floor_char_boundary(MAX_QUOTED_BYTES)];
                    let failure = Failure::of_answer(upload, answer.status, &answer.text, quoted);
                    return Err(Failure { retry_after: answer.retry_after, ..failure });
                }
            }
        }
        Err(Failure::new(Effect::Refused, format!("more than {MAX_REDIRECTS} redirects; check the address")))
    }

    fn follow(&self, from: &Address, location: &str) -> Result<Address, Failure> {
        let refuse = |why: &str| Failure::new(Effect::Refused, format!("a redirect is not followed: {why}"));
        let to = from.redirected(location).map_err(|error| refuse(&error.to_string()))?;
        if from.server.is_secure && !to.server.is_secure {
            return Err(refuse(&format!("it leads from HTTPS to {}", to.server.origin)));
        }
        Ok(to)
    }

    fn post(&mut self, address: &Address, upload: &Upload, body: &[u8]) -> Result<Answer, Failure> {
        let known = self.http.extract_if(.., |http| http.origin == address.server.origin).next();
        let http = known
            .map_or_else(|| http::Client::new(&address.server, self.destination), Ok)
            .map_err(|error| Failure::new(Effect::NothingStored, error.to_string()))?;
        let mut headers = vec![("content-type", upload.content_type.as_str())];
        if upload.packing == Packing::Gzip {
            headers.push(("content-encoding", "gzip"));
        }
        // Any of them may be a credential.
        if address.server == self.destination.server {
            headers
                .extend(self.destination.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        }
        let answer = http.post(&address.target, &headers, body).map_err(|error| {
            let effect = match error.kind() {
                _ if http.has_connected() => Effect::MaybeStored,
                ErrorKind::ConnectionRefused => Effect::Absent,
                _ => Effect::NothingStored,
            };
            Failure::new(effect, self.destination.redact(&format!("{}: {error}", http.origin), &http.secrets))
        })?;
        self.http.truncate(MAX_REDIRECTS);
        self.http.push(http);
        Ok(answer)
    }

    fn redact(&self, text: &str) -> String {
        let proxy_secrets: Vec<_> = self.http.iter().flat_map(|http| http.secrets.clone()).collect();
        self.destination.redact(text, &proxy_secrets)
    }
}
