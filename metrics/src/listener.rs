//! Serves HTTP within limits, so that its clients cannot use up what the daemon's real job needs.

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};

const MOST_CONNECTIONS: usize = 256;
const LARGEST_HEAD: usize = 16 << 10;
/// For a request's head to arrive, which also ends idle connections.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// After a failed `accept`, as when the process has no descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type Certified = Arc<dyn Fn() -> io::Result<Arc<ServerConfig>> + Send + Sync>;

pub struct Listener {
    socket: Option<TcpListener>,
    tls: Option<Certified>,
}

impl Listener {
    /// With no address, it serves nobody.
    pub async fn bind(address: Option<&str>) -> io::Result<Self> {
        let socket = match address {
            Some(address) => Some(TcpListener::bind(address).await?),
            None => None,
        };
        Ok(Self { socket, tls: None })
    }

    /// `config` is called for each connection, so that the certificate can change.
    #[must_use]
    pub fn with_tls(
        self,
        config: Option<impl Fn() -> io::Result<Arc<ServerConfig>> + Send + Sync + 'static>,
    ) -> Self {
        let tls = config.map(|it| Arc::new(it) as Certified);
        Self { tls, ..self }
    }

    /// Dropping the future ends its connections.
    pub async fn serve(self, router: Router) -> Infallible {
        let Some(listener) = self.socket else {
            return std::future::pending().await;
        };
        let mut connections = JoinSet::new();
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) if connections.len() >= MOST_CONNECTIONS => turn_away(stream),
                Ok((stream, peer)) => {
                    let (tls, router) = (self.tls.clone(), router.clone());
                    connections.spawn(async move {
                        if let Err(error) = greet(stream, peer, tls, router).await {
                            tracing::debug!(%error, %peer, "an HTTP connection ended");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an HTTP connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

async fn greet(
    stream: TcpStream,
    peer: SocketAddr,
    tls: Option<Certified>,
    router: Router,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let Some(config) = tls else {
        return talk(stream, peer, router).await;
    };
    let handshake = TlsAcceptor::from(config()?).accept(stream);
    let stream = tokio::time::timeout(HEAD_TIMEOUT, handshake).await??;
    talk(stream, peer, router).await
}

async fn talk(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    router: Router,
) -> io::Result<()> {
    let service = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(|mut request| {
        request.extensions_mut().insert(ConnectInfo(peer));
        hyper::service::Service::call(&service, request)
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    served.await.map_err(io::Error::other)
}

/// The reply fits a new socket's buffer, so this never waits.
fn turn_away(stream: TcpStream) {
    let text = format!("this port has {MOST_CONNECTIONS} connections, its limit; close some\n");
    let reply = format!(
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{text}",
        text.len()
    );
    let _ = (stream.into_std()).and_then(|mut stream| stream.write_all(reply.as_bytes()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    async fn start() -> SocketAddr {
        let listener = Listener::bind(Some("127.0.0.1:0")).await.unwrap();
        let address = listener.socket.as_ref().unwrap().local_addr().unwrap();
        tokio::spawn(listener.serve(Router::new().route("/", get(async || "here"))));
        address
    }

    async fn status(stream: &mut TcpStream) -> String {
        let mut start = [0; 12];
        stream.read_exact(&mut start).await.unwrap();
        String::from_utf8_lossy(&start[9..]).into()
    }

    #[tokio::test]
    async fn a_connection_past_the_limit_is_refused_and_the_others_are_served() {
        let address = start().await;
        let mut open = Vec::new();
        for _ in 0..MOST_CONNECTIONS {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
            assert_eq!(status(&mut stream).await, "200");
            open.push(stream);
        }
        let mut extra = TcpStream::connect(address).await.unwrap();
        assert_eq!(status(&mut extra).await, "503");
    }

    #[tokio::test]
    async fn a_head_past_the_limit_is_refused() {
        let mut stream = TcpStream::connect(start().await).await.unwrap();
        let head = format!("GET / HTTP/1.1\r\nx: {}", "x".repeat(LARGEST_HEAD));
        let head = &head.as_bytes()[..LARGEST_HEAD];
        stream.write_all(head).await.unwrap();
        assert_eq!(status(&mut stream).await, "431");
    }
}
