//! Connections between the programs. Every request names the service, and the node, that it is for,
//! so that a wrong address or a reused port reaches nothing.

use super::link::{self, Tls};
use crate::{NodeName, ServiceName};
use futures::TryFutureExt;
use hyper_util::rt::TokioIo;
use std::error::Error;
use std::time::Duration;
use tonic::metadata::MetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Endpoint, Server, server::TcpIncoming};
use tonic::{Request, Status};

const SERVICE_HEADER: &str = "scheelite-service";
const NODE_HEADER: &str = "scheelite-node";
const VERSION_HEADER: &str = "scheelite-version";
const NEEDS_HEADER: &str = "scheelite-needs";

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Raised when callers come to rely on something that earlier daemons would pass over in silence.
const PROTOCOL: u32 = 1;
/// The oldest protocol of a daemon that this version can call.
const NEEDS: u32 = 1;

const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// What the generated clients run on.
pub type Channel = InterceptedService<tonic::transport::Channel, Addressee>;

/// Whom a request is for.
#[derive(Debug, Clone)]
pub struct Addressee {
    pub service: ServiceName,
    /// None if any member of the service will do.
    pub node: Option<NodeName>,
}

impl Addressee {
    pub fn node(service: &ServiceName, node: &NodeName) -> Self {
        Self {
            service: service.clone(),
            node: Some(node.clone()),
        }
    }

    fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let node = self.node.iter().map(|node| (NODE_HEADER, node.as_str()));
        node.chain([(SERVICE_HEADER, self.service.as_str())])
    }

    /// A channel to `address` (`host:port`). It connects when first used and after each failure,
    /// resolving the name every time.
    pub fn channel(self, address: &str, tls: &Tls) -> Result<Channel, tonic::transport::Error> {
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT);
        let (address, service, tls) = (address.to_owned(), self.service.clone(), tls.clone());
        let connector = tower::service_fn(move |_| {
            link::connect(address.clone(), service.clone(), tls.clone()).map_ok(TokioIo::new)
        });
        let channel = endpoint.connect_with_connector_lazy(connector);
        Ok(InterceptedService::new(channel, self))
    }

    /// For a server: turns away requests that name anyone else, or need a newer version.
    pub fn doorkeeper(self) -> impl Interceptor + Clone {
        move |request: Request<()>| {
            let told = |header| request.metadata().get(header)?.to_str().ok();
            if told(NEEDS_HEADER).and_then(|it| it.parse().ok()) > Some(PROTOCOL) {
                let theirs = told(VERSION_HEADER).unwrap_or("unknown");
                return Err(Status::unimplemented(format!(
                    "this daemon has version {VERSION}, which is too old for a caller of version {theirs}; upgrade it"
                )));
            }
            for (header, ours) in self.headers() {
                let asked = request.metadata().get(header);
                if let Some(asked) = asked.filter(|asked| *asked != ours) {
                    return Err(Status::not_found(format!(
                        "this address belongs to \"{ours}\", not {asked:?}; \
                         check the addresses and ports in the configuration"
                    )));
                }
            }
            Ok(request)
        }
    }
}

impl Interceptor for Addressee {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(NEEDS_HEADER, NEEDS.into());
        for (header, name) in self.headers().chain([(VERSION_HEADER, VERSION)]) {
            let value = MetadataValue::try_from(name).map_err(|e| Status::from_error(e.into()))?;
            request.metadata_mut().insert(header, value);
        }
        Ok(request)
    }
}

/// A server that notices dead connections.
pub fn server() -> Server {
    Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
}

/// Binds `address` (`host:port`) for `serve_with_incoming`.
pub async fn listen(address: &str) -> std::io::Result<TcpIncoming> {
    let listener = tokio::net::TcpListener::bind(address).await?;
    Ok(TcpIncoming::from(listener).with_nodelay(Some(true)))
}

/// A failed call in words for an operator: the other side's message, or the root of a network error.
pub fn explain(status: &Status) -> String {
    let causes = std::iter::successors(status.source(), |cause| (*cause).source());
    causes
        .last()
        .map_or_else(|| status.message().to_owned(), ToString::to_string)
}

#[test]
fn a_caller_that_needs_a_newer_daemon_is_told_both_versions() {
    let mut me = Addressee::node(&"alpha".parse().unwrap(), &"db1".parse().unwrap());
    let mut request = me.call(Request::new(())).unwrap();
    let mut doorkeeper = me.doorkeeper();
    request = doorkeeper.call(request).unwrap();
    request
        .metadata_mut()
        .insert(NEEDS_HEADER, (PROTOCOL + 1).into());
    request
        .metadata_mut()
        .insert(VERSION_HEADER, "7.0.0".parse().unwrap());
    let refusal = doorkeeper.call(request).unwrap_err();
    assert!(refusal.message().contains(VERSION) && refusal.message().contains("7.0.0"));
}
