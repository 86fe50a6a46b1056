//! Scheelite's connector: relays each client to the server that the managers name.
//!
//! It knows nothing of SQL or Raft, and holds no password. `managers` hears the routes, and `choice`
//! picks the ones to obey. `route` says where a client goes and how long it may stay; a `session`
//! carries that out with a `relay`, whose `conversation` knows when nothing would be cut short.

mod choice;
mod conversation;
mod daemon;
mod descriptors;
mod dial;
mod managers;
mod metrics;
mod packet;
mod relay;
mod route;
mod session;
mod tally;

pub use daemon::run;

use scheelite_config::Connector;
use std::time::Duration;
use tokio::sync::watch;

/// What the connector's tasks share.
struct Shared {
    settings: Connector,
    /// For a connection to end its transaction once its datasource is out of service.
    grace: Duration,
    /// Every session wakes when this changes, so it changes only when a route does.
    view: watch::Sender<route::View>,
    tally: tally::Tally,
    tls: scheelite_proto::grpc::Tls,
}
