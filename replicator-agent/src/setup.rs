//! What `scheelite init` and `scheelite check` need to know of servers. No agent has to be running.

use crate::server::{Server, examine};
use scheelite_config::{Config, Database};
use scheelite_proto::grpc::pb::Examination;

pub use crate::server::dialect::Dialect;

/// Of this host's server. It only reads.
pub async fn examine(config: &Config, database: &Database) -> anyhow::Result<Examination> {
    Ok(examine::examine(&Server::new(database.clone(), config)?).await)
}
