//! What we put under ureq: our own TLS configuration, which it has no setting for, and a resolver without threads.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::Error;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter, time,
};

use super::tls;

/// To honour a timeout, ureq would start a thread in the JVM for each request.
#[derive(Debug)]
pub struct SameThreadResolver;

impl Resolver for SameThreadResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        mut timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        timeout.after = time::Duration::NotHappening;
        DefaultResolver::default().resolve(uri, config, timeout)
    }
}

/// The last of the connectors. It adds TLS if the server needs that.
#[derive(Debug)]
pub struct Finishing {
    pub tls: Option<Arc<ClientConfig>>,
    /// Set once there is a way for the request itself.
    pub has_connected: Arc<AtomicBool>,
}

impl<In: Transport> Connector<In> for Finishing {
    type Out = Connection;

    fn connect(&self, details: &ConnectionDetails, chained: Option<In>) -> Result<Option<Connection>, Error> {
        let Some(transport) = chained else { return Ok(None) };
        let mut socket = TransportAdapter::new(transport.boxed(), details.current_time.clone());
        let stream = match self.tls.as_ref().filter(|_| details.needs_tls()) {
            Some(config) => {
                let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
                let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
                let mut session =
                    ClientConnection::new(Arc::clone(config), name).map_err(io::Error::other)?;
                socket.set_timeout(details.timeout);
                session.complete_io(&mut socket).map_err(tls::explain)?;
                Stream::Secure(StreamOwned::new(session, socket).into())
            }
            None => Stream::Plain(socket),
        };
        // The connection to a proxy that is to make a tunnel passes here too, without TLS.
        self.has_connected.store(self.tls.is_none() || details.needs_tls(), Ordering::Relaxed);
        let buffers =
            LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Connection { stream, buffers }))
    }
}

pub struct Connection {
    stream: Stream,
    buffers: LazyBuffers,
}

enum Stream {
    Plain(TransportAdapter),
    Secure(Box<StreamOwned<ClientConnection, TransportAdapter>>),
}

trait ReadWrite: Read + Write {}

impl<T: Read + Write> ReadWrite for T {}

impl Stream {
    fn until(&mut self, timeout: NextTimeout) -> &mut dyn ReadWrite {
        match self {
            Self::Plain(socket) => {
                socket.set_timeout(timeout);
                socket
            }
            Self::Secure(stream) => {
                stream.sock.set_timeout(timeout);
                stream
            }
        }
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let stream = self.stream.until(timeout);
        match stream.write_all(&self.buffers.output()[..amount]).and_then(|()| stream.flush()) {
            // A server may refuse us before it has read the body. Go on, to hear its reason.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
                Ok(())
            }
            sent => Ok(sent?),
        }
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let amount = self.stream.until(timeout).read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// A connection is never used again.
    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        matches!(self.stream, Stream::Secure(_))
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Connection").finish_non_exhaustive()
    }
}
