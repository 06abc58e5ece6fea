//! HTTP and TLS by the rules of a JVM: its proxy properties and its trust store.

#![forbid(unsafe_code)]

mod proxy;
mod tls;
mod transport;

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pyrite_options::upload::{Destination, Server};
use ureq::Agent;
use ureq::http::{HeaderValue, Request};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, SocksConnector, TcpConnector};

use super::jvm;
use transport::{Finishing, SameThreadResolver};

const MAX_TEXT_BYTES: u64 = 64 << 10;

/// Why no request can be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The message does not repeat the value, which may be a URL with a password.
    #[error(
        "The JVM's proxyHost or socksProxyHost must be a bare host. Put the port, user and password in their own properties"
    )]
    ProxyHost,
    #[error("could not read PYROSCOPE_CA_FILE {path}: {error}")]
    CaFile { path: String, error: rustls::pki_types::pem::Error },
    #[error("the JVM trusts no certificate; check javax.net.ssl.trustStore and its password, {}", tls::CURE)]
    NoTrust,
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

/// Makes a connection for each request, and follows no redirect.
pub struct Client {
    agent: Agent,
    pub origin: String,
    has_connected: Arc<AtomicBool>,
    /// A proxy's password, plain and as it is sent. The proxy may repeat it in its error page.
    pub secrets: Vec<String>,
}

pub struct Answer {
    pub status: u16,
    pub location: Option<String>,
    pub retry_after: Option<Duration>,
    /// The start of the body, unless the status is a success.
    pub text: String,
}

impl Client {
    pub fn new(server: &Server, settings: &Destination) -> Result<Self, Error> {
        let proxy = proxy::of_jvm(&server.host, server.is_secure);
        let tls =
            server.is_secure.then(|| tls::config(jvm::trusted_certificates(), settings.ca_file.as_deref()));
        let config = Agent::config_builder()
            .proxy(proxy.as_ref().map(proxy::Proxy::for_agent).transpose()?)
            .timeout_global(Some(settings.timeout))
            .max_redirects(0)
            .max_idle_connections(0)
            .http_status_as_error(false)
            .user_agent(concat!("pyrite/", env!("CARGO_PKG_VERSION")));
        let has_connected = Arc::default();
        let connector = ()
            .chain(SocksConnector::default())
            .chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(Finishing { tls: tls.transpose()?, has_connected: Arc::clone(&has_connected) });
        Ok(Self {
            agent: Agent::with_parts(config.build(), connector, SameThreadResolver),
            origin: server.origin.clone(),
            has_connected,
            secrets: proxy.map(|proxy| proxy.secrets()).unwrap_or_default(),
        })
    }

    /// Whether any of the last request can have left.
    pub fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed)
    }

    /// Of two headers with one name, the later is sent.
    pub fn post(&self, target: &str, headers: &[(&str, &str)], body: &[u8]) -> io::Result<Answer> {
        self.has_connected.store(false, Ordering::Relaxed);
        let request =
            Request::post(format!("{}{target}", self.origin)).header("connection", "close").body(body);
        let mut request = request.map_err(io::Error::other)?;
        for &(name, value) in headers {
            let name: ureq::http::HeaderName = name.parse().map_err(io::Error::other)?;
            request.headers_mut().insert(name, HeaderValue::from_str(value).map_err(io::Error::other)?);
        }
        let response = self.agent.run(request).map_err(explain)?;
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.trim().to_owned());
        let mut answer = Answer {
            status: response.status().as_u16(),
            location: header("location"),
            retry_after: header("retry-after")
                .and_then(|seconds| seconds.parse().ok())
                .map(Duration::from_secs),
            text: String::new(),
        };
        if !response.status().is_success() {
            // The status is what matters, so a text that is cut short will do.
            let mut text = Vec::new();
            _ = response.into_body().into_reader().take(MAX_TEXT_BYTES).read_to_end(&mut text);
            answer.text = String::from_utf8_lossy(&text).into_owned();
        }
        Ok(answer)
    }
}

fn explain(error: ureq::Error) -> io::Error {
    match error {
        ureq::Error::Io(error) => error,
        ureq::Error::Timeout(_) => io::Error::new(
            io::ErrorKind::TimedOut,
            "no answer in time (PYROSCOPE_PROFILE_EXPORT_TIMEOUT, OTEL_EXPORTER_OTLP_TIMEOUT)",
        ),
        ureq::Error::Protocol(error) => {
            io::Error::other(format!("the answer is not HTTP ({error}); check the address's scheme and port"))
        }
        error => io::Error::other(error),
    }
}
