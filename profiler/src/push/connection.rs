//! The way to the server, as the JVM would take it: direct or by proxy, plain or over TLS.
//!
//! ureq's own connectors would spawn a thread per lookup, tunnel plain HTTP through proxies that
//! forbid it, and refuse a self-signed certificate that the JVM trusts.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};

use super::settings::Settings;
use super::{jvm, tls};

const BUFFER_BYTES: usize = 64 << 10;
const DEFAULT_NON_PROXY_HOSTS: &str = "localhost|127.*|[::1]|0.0.0.0|[::0]";

pub struct Route {
    /// An IPv6 address has its brackets.
    host: String,
    port: u16,
    proxy: Option<Proxy>,
    tls: Option<Arc<ClientConfig>>,
    timeout: Duration,
}

#[derive(Debug, PartialEq)]
struct Proxy {
    host: String,
    port: u16,
    /// A whole header line, or nothing.
    authorization: String,
}

impl Route {
    pub fn to(settings: &Settings) -> Result<Self, String> {
        let uri: Uri = settings.server.parse().map_err(|_| "the server's address is not valid")?;
        let (is_secure, host) = (uri.scheme_str() == Some("https"), uri.host().unwrap_or_default());
        let names = ["http", "https"].map(|scheme| {
            ["proxyHost", "proxyPort", "proxyUser", "proxyPassword"].map(|name| format!("{scheme}.{name}"))
        });
        let properties =
            jvm::properties(names.as_flattened().iter().map(String::as_str).chain(["http.nonProxyHosts"]));
        Ok(Self {
            host: host.to_owned(),
            port: uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 }),
            proxy: proxy_for(host, is_secure, |name| properties.get(name).map(String::as_str)),
            tls: is_secure.then(|| tls::config(settings.ca_file.as_deref())).transpose()?,
            timeout: settings.timeout,
        })
    }

    fn open(&self) -> io::Result<Connection> {
        let deadline = Instant::now() + self.timeout;
        let Self { host, port, .. } = self;
        let mut socket = match &self.proxy {
            Some(proxy) => Socket::dial(&proxy.host, proxy.port, deadline).map_err(|error| {
                io::Error::new(error.kind(), format!("proxy {}:{}: {error}", proxy.host, proxy.port))
            })?,
            None => Socket::dial(host, *port, deadline)?,
        };
        let buffers = LazyBuffers::new(BUFFER_BYTES, BUFFER_BYTES);
        let Some(config) = &self.tls else {
            let for_proxy = self
                .proxy
                .as_ref()
                .map(|proxy| (format!("http://{host}:{port}"), proxy.authorization.clone()));
            return Ok(Connection { stream: Box::new(socket), buffers, for_proxy, is_tls: false });
        };
        if let Some(proxy) = &self.proxy {
            socket.tunnel(&format!("{host}:{port}"), &proxy.authorization)?;
        }
        let name =
            ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)?;
        let mut session = ClientConnection::new(Arc::clone(config), name).map_err(io::Error::other)?;
        session.complete_io(&mut socket).map_err(tls::explain)?;
        Ok(Connection {
            stream: Box::new(StreamOwned::new(session, socket)),
            buffers,
            for_proxy: None,
            is_tls: true,
        })
    }
}

/// Follows the JDK's networking properties.
fn proxy_for<'a>(host: &str, is_secure: bool, property: impl Fn(&str) -> Option<&'a str>) -> Option<Proxy> {
    let scheme = if is_secure { "https" } else { "http" };
    let own =
        |name: &str| property(&format!("{scheme}.{name}")).map(str::trim).filter(|value| !value.is_empty());
    let exceptions = match property("http.nonProxyHosts") {
        Some("") => String::new(),
        listed => format!("{}|{DEFAULT_NON_PROXY_HOSTS}", listed.unwrap_or_default()).to_lowercase(),
    };
    let host = host.to_lowercase();
    let is_exception = |pattern: &str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(_), Some(_)) => host.contains(pattern.trim_matches('*')),
        (Some(suffix), None) => host.ends_with(suffix),
        (None, Some(prefix)) => host.starts_with(prefix),
        (None, None) => host == pattern,
    };
    let credentials = own("proxyUser")
        .map(|user| BASE64_STANDARD.encode(format!("{user}:{}", own("proxyPassword").unwrap_or_default())));
    Some(Proxy {
        host: own("proxyHost")
            .filter(|_| !exceptions.split('|').map(str::trim).any(is_exception))?
            .to_owned(),
        port: own("proxyPort").and_then(|port| port.parse().ok()).unwrap_or(if is_secure { 443 } else { 80 }),
        authorization: credentials
            .map(|encoded| format!("Proxy-Authorization: Basic {encoded}\r\n"))
            .unwrap_or_default(),
    })
}

impl Connector for Route {
    type Out = Connection;

    fn connect(&self, _: &ConnectionDetails, _: Option<()>) -> Result<Option<Connection>, ureq::Error> {
        Ok(Some(self.open()?))
    }
}

/// The route looks names up, and behind a proxy the server's may not resolve at all.
#[derive(Debug)]
pub struct NoResolver;

impl Resolver for NoResolver {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        Ok(self.empty())
    }
}

trait Stream: Read + Write + Send + Sync {}

impl<T: Read + Write + Send + Sync> Stream for T {}

/// Carries one request.
pub struct Connection {
    stream: Box<dyn Stream>,
    buffers: LazyBuffers,
    /// What a proxy wants in a plain request: the origin before the path, and its own header.
    for_proxy: Option<(String, String)>,
    is_tls: bool,
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        let output = &self.buffers.output()[..amount];
        let outcome = match self.for_proxy.take() {
            Some((origin, header)) => {
                let after =
                    |wanted: u8| output.iter().position(|&byte| byte == wanted).map_or(amount, |at| at + 1);
                let (path, headers) = (after(b' '), after(b'\n'));
                let pieces = [
                    &output[..path],
                    origin.as_bytes(),
                    &output[path..headers],
                    header.as_bytes(),
                    &output[headers..],
                ];
                self.stream.write_all(&pieces.concat())
            }
            None => self.stream.write_all(output),
        };
        match outcome.and_then(|()| self.stream.flush()) {
            // A server may refuse us before it has read the body. Go on, to hear its reason.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
                Ok(())
            }
            outcome => Ok(outcome?),
        }
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        self.is_tls
    }
}

/// A TCP stream with one deadline for all its life.
struct Socket {
    stream: TcpStream,
    deadline: Instant,
}

impl Socket {
    fn dial(host: &str, port: u16, deadline: Instant) -> io::Result<Self> {
        let addresses: Vec<_> = (host.trim_matches(['[', ']']), port).to_socket_addrs()?.collect();
        let mut failure = io::Error::other("the name has no address");
        for (index, address) in addresses.iter().enumerate() {
            // One address that swallows packets must leave time for the others.
            match TcpStream::connect_timeout(address, time_left(deadline)? / (addresses.len() - index) as u32)
            {
                Ok(stream) => return stream.set_nodelay(true).map(|()| Self { stream, deadline }),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn tunnel(&mut self, destination: &str, authorization: &str) -> io::Result<()> {
        self.write_all(
            format!("CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n{authorization}\r\n")
                .as_bytes(),
        )?;
        let (mut answer, mut byte) = (Vec::new(), [0]);
        while !answer.ends_with(b"\r\n\r\n") && answer.len() < BUFFER_BYTES {
            self.read_exact(&mut byte)?;
            answer.extend(byte);
        }
        let answer = String::from_utf8_lossy(&answer);
        match answer.lines().next().unwrap_or_default() {
            status if status.split(' ').nth(1).is_some_and(|code| code.starts_with('2')) => Ok(()),
            status => Err(io::Error::other(format!("the proxy answered {status:.100}"))),
        }
    }

    /// Sampling signals interrupt this thread too.
    fn until_deadline<T>(
        &mut self,
        mut step: impl FnMut(&mut TcpStream, Duration) -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            match step(&mut self.stream, time_left(self.deadline)?) {
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                outcome => return outcome,
            }
        }
    }
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = Some(deadline.saturating_duration_since(Instant::now()))
        .filter(|&left| left > Duration::from_millis(1));
    left.ok_or_else(|| {
        io::Error::new(ErrorKind::TimedOut, "no answer within PYROSCOPE_PROFILE_EXPORT_TIMEOUT")
    })
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.until_deadline(|stream, left| {
            // macOS refuses this on a socket that the peer has closed, where a read cannot block.
            let _ = stream.set_read_timeout(Some(left));
            stream.read(buffer)
        })
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.until_deadline(|stream, left| {
            let _ = stream.set_write_timeout(Some(left));
            stream.write(bytes)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Route")
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Connection")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_chosen_as_the_jdk_does() {
        let chosen = |host, is_secure, exceptions: Option<&'static str>| {
            let property = |name: &str| match name {
                "http.proxyHost" => Some("plain"),
                "http.proxyPort" => Some("3128"),
                "https.proxyHost" => Some("secure"),
                "http.nonProxyHosts" => exceptions,
                _ => None,
            };
            proxy_for(host, is_secure, property).map(|proxy| format!("{}:{}", proxy.host, proxy.port))
        };
        assert_eq!(chosen("a.example", false, None).as_deref(), Some("plain:3128"));
        assert_eq!(chosen("a.example", true, None).as_deref(), Some("secure:443"));
        assert_eq!(chosen("A.example", true, Some("x|*.EXAMPLE")), None);
        assert_eq!(chosen("127.0.0.1", false, Some("x")), None);
        assert_eq!(chosen("127.0.0.1", false, Some("")).as_deref(), Some("plain:3128"));
    }
}
