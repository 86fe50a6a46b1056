//! The connections under gRPC: plain, or with mutual TLS.

use crate::{Identity, ServiceName, Timestamp};
use futures::{Stream, StreamExt, future::ready};
use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::rustls::{ClientConfig, ServerConfig, pki_types::ServerName};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tonic::transport::server::{Connected, TcpIncoming};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_HANDSHAKES: usize = 512;

/// A program's certificate and whom it trusts. They are asked for at each new connection.
pub trait Credentials: Debug + Send + Sync {
    fn client(&self) -> io::Result<Arc<ClientConfig>>;
    /// It must require a client's certificate.
    fn server(&self) -> io::Result<Arc<ServerConfig>>;
    /// Of a certificate that has been verified.
    fn identify(&self, certificate: &[u8]) -> Option<Identity>;
    fn expiry(&self) -> Option<Timestamp>;
}

/// None for plain connections.
pub type Tls = Option<Arc<dyn Credentials>>;

/// Only the certificates of the service's nodes have this name, and every caller asks for it.
pub fn service_host_name(service: &ServiceName) -> String {
    format!("{service}.scheelite")
}

#[derive(Debug, Clone)]
pub enum Caller {
    /// The service has no TLS.
    Anyone,
    /// None if the certificate names no service and role.
    Certified(Option<Identity>),
}

trait Io: AsyncRead + AsyncWrite + Send {}
impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

pub struct Link {
    io: Pin<Box<dyn Io>>,
    caller: Caller,
}

impl Link {
    fn new(io: impl Io + 'static, caller: Caller) -> Self {
        let io = Box::pin(io);
        Self { io, caller }
    }
}

pub async fn connect(address: String, service: ServiceName, tls: Tls) -> io::Result<Link> {
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
    let stream = stream.map_err(|_| timed_out("connecting"))??;
    stream.set_nodelay(true)?;
    let Some(tls) = tls else {
        return Ok(Link::new(stream, Caller::Anyone));
    };
    let name = ServerName::try_from(service_host_name(&service)).map_err(io::Error::other)?;
    let handshake = TlsConnector::from(tls.client()?).connect(name, stream);
    let stream = timeout(HANDSHAKE_TIMEOUT, handshake).await;
    let stream = stream.map_err(|_| timed_out("the TLS handshake"))??;
    Ok(Link::new(stream, Caller::Anyone))
}

/// A caller that stalls in its handshake holds up no other.
pub fn accept_all(incoming: TcpIncoming, tls: Tls) -> impl Stream<Item = io::Result<Link>> {
    let mut last_cause = String::new();
    let handshakes = incoming.map(move |stream| {
        let tls = tls.clone();
        async move {
            let stream = stream?;
            io::Result::Ok((stream.peer_addr().ok(), accept(stream, tls).await))
        }
    });
    let ended = handshakes.buffer_unordered(MOST_HANDSHAKES);
    ended.filter_map(move |outcome| {
        ready(match outcome {
            Ok((_, Ok(link))) => Some(Ok(link)),
            Ok((peer, Err(error))) => {
                let cause = error.to_string();
                if error.kind() == io::ErrorKind::InvalidData && cause != last_cause {
                    tracing::warn!(?peer, cause, "a caller failed the TLS handshake");
                    last_cause = cause;
                }
                None
            }
            Err(error) => Some(Err(error)),
        })
    })
}

async fn accept(stream: TcpStream, tls: Tls) -> io::Result<Link> {
    let Some(tls) = tls else {
        return Ok(Link::new(stream, Caller::Anyone));
    };
    let handshake = TlsAcceptor::from(tls.server()?).accept(stream);
    let stream = timeout(HANDSHAKE_TIMEOUT, handshake).await??;
    let chain = stream.get_ref().1.peer_certificates();
    let identity = chain.and_then(|chain| tls.identify(chain.first()?));
    Ok(Link::new(stream, Caller::Certified(identity)))
}

fn timed_out(work: &str) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("{work} timed out"))
}

impl Connected for Link {
    type ConnectInfo = Caller;

    fn connect_info(&self) -> Caller {
        self.caller.clone()
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buf: &mut ReadBuf) -> Polled<()> {
        // A peer that dies sends no farewell in TLS. HTTP/2 notices by itself if a message was cut short.
        (self.io.as_mut().poll_read(cx, buf)).map(|read| match read {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            read => read,
        })
    }
}

impl AsyncWrite for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, buf: &[u8]) -> Polled<usize> {
        self.io.as_mut().poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bufs: &[IoSlice],
    ) -> Polled<usize> {
        self.io.as_mut().poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        self.io.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        self.io.as_mut().poll_shutdown(cx)
    }
}
