//! A server, and the rules for reaching it.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::settings::{INGEST_MAX_TRIES, PROFILE_EXPORT_TIMEOUT, PUSH_QUEUE_BYTES, PUSH_QUEUE_CAPACITY};
use crate::{LogLevel, parse_size, percent_decode};

#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error(transparent)]
    Syntax(#[from] url::ParseError),
    #[error("it has another scheme")]
    Scheme,
    #[error("it has a query, a fragment or a control character")]
    Extra,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// For messages. It lacks the path, which may hold a token or the rest of a mistyped password.
    pub origin: String,
    pub is_secure: bool,
    /// An IPv6 address has its brackets.
    pub host: String,
}

/// An HTTP or HTTPS URL. Not `Debug`, since it may hold secrets.
pub struct Address {
    pub server: Server,
    /// The path and the query.
    pub target: String,
    /// As `user:password`.
    pub credentials: Option<String>,
}

impl Address {
    /// The scheme may be left out.
    pub fn parse(address: &str) -> Result<Self, AddressError> {
        let address = address.trim();
        let scheme = if address.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{address}"))?;
        if url.fragment().is_some() || address.contains(char::is_control) {
            return Err(AddressError::Extra);
        }
        Self::of(&url)
    }

    /// Where the `location` of an answer to this address leads.
    pub fn redirected(&self, location: &str) -> Result<Self, AddressError> {
        Self::of(&Url::parse(&format!("{}{}", self.server.origin, self.target))?.join(location)?)
    }

    fn of(url: &Url) -> Result<Self, AddressError> {
        let host = url.host_str().filter(|_| ["http", "https"].contains(&url.scheme()));
        let server = Server {
            host: host.ok_or(AddressError::Scheme)?.to_owned(),
            origin: url.origin().ascii_serialization(),
            is_secure: url.scheme() == "https",
        };
        let has_credentials = !url.username().is_empty() || url.password().is_some();
        let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        Ok(Self {
            server,
            target: url[url::Position::BeforePath..url::Position::AfterQuery].to_owned(),
            credentials: has_credentials.then(|| percent_decode(&credentials)),
        })
    }
}

/// Not `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Destination {
    pub server: Server,
    /// Names are in lower case. They are for this server alone.
    pub headers: BTreeMap<String, String>,
    pub timeout: Duration,
    pub queue_bytes: usize,
    pub queue_length: usize,
    pub max_tries: u32,
    pub ca_file: Option<String>,
    pub log_level: LogLevel,
    secrets: Vec<String>,
}

impl Destination {
    pub(super) fn new(server: Server) -> Self {
        Self {
            server,
            headers: BTreeMap::new(),
            timeout: PROFILE_EXPORT_TIMEOUT.default,
            queue_bytes: size(PUSH_QUEUE_BYTES).expect("the default is a size"),
            queue_length: PUSH_QUEUE_CAPACITY.default as usize,
            max_tries: tries(INGEST_MAX_TRIES.default),
            ca_file: None,
            log_level: LogLevel::Info,
            secrets: Vec::new(),
        }
    }

    pub(super) fn add_header(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let name = name.to_ascii_lowercase();
        if name.is_empty()
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
        {
            return Err("a valid header name");
        } else if ["content-length", "transfer-encoding", "content-type"].contains(&name.as_str()) {
            return Err("a header that does not describe the body");
        } else if value.contains(|c: char| c.is_ascii_control() && c != '\t') {
            return Err("text on one line");
        }
        self.headers.insert(name, value.to_owned());
        self.secrets.extend([value, value.rsplit(' ').next().unwrap_or(value)].map(str::to_owned));
        Ok(())
    }

    /// `credentials` are `user:password`.
    pub(super) fn add_basic_auth(&mut self, credentials: &str) {
        // A name without a password is a token.
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        self.secrets.push(if password.is_empty() { user } else { password }.to_owned());
        let header = format!("Basic {}", BASE64_STANDARD.encode(credentials));
        self.add_header("Authorization", &header).expect("base64 is valid in a header");
    }

    /// A gateway may repeat our credentials in its error page.
    pub fn redact(&self, text: &str, further_secrets: &[String]) -> String {
        let secrets = self.secrets.iter().chain(further_secrets).filter(|secret| secret.len() >= 4);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

pub(super) fn size(text: &str) -> Result<usize, &'static str> {
    parse_size(text).and_then(|bytes| bytes.try_into().ok()).ok_or("a size such as 32m")
}

pub(super) fn tries(setting: i32) -> u32 {
    setting.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(address: &Address) -> String {
        format!("{}{}", address.server.origin, address.target)
    }

    #[test]
    fn addresses() {
        for (address, server, credentials) in [
            (" HTTPS://h/prefix/ ", "https://h/prefix/", None),
            ("h:4040", "http://h:4040/", None),
            ("http://u:p%40%2F@[::1]:1/", "http://[::1]:1/", Some("u:p@/")),
            ("http://u:p@ss w^rd@my_host", "http://my_host/", Some("u:p@ss w^rd")),
            ("http://u:p@h/team@other:1", "http://h/team@other:1", Some("u:p")),
            ("http://token@h", "http://h/", Some("token:")),
        ] {
            let found = Address::parse(address).unwrap();
            assert_eq!((&*shown(&found), found.credentials.as_deref()), (server, credentials));
        }
        let Address { server, target, .. } = Address::parse("https://[::1]:8/a:b?c").unwrap();
        assert_eq!((server.is_secure, &*server.host, &*target), (true, "[::1]", "/a:b?c"));
        for address in [
            "",
            "http://h:65536",
            "http://h:+1",
            "http://::1",
            "http://[h]",
            "http://h/a\r\nb",
            "ftp://h",
            "http://u:secret@",
            "http://h:port",
            "http://u:secret/@h",
            "http://u:1#secret@h",
            "http://a b",
            "http://Bücher",
        ] {
            assert!(!Address::parse(address).err().unwrap().to_string().contains("secret"), "{address}");
        }
    }

    #[test]
    fn a_location_may_be_relative() {
        let from = Address::parse("http://h/a/ingest?name=x").unwrap();
        let to = |location| from.redirected(location).ok().as_ref().map(shown);
        assert_eq!(to("../b?name=y").as_deref(), Some("http://h/b?name=y"));
        assert_eq!(to("https://other:8/").as_deref(), Some("https://other:8/"));
        assert_eq!(to("file:///etc/passwd"), None);
    }
}
