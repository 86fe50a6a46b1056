//! What dsctl does in its own process, because it must work with no agent running.

use super::adjust::{self, Daemon};
use super::table;
use crate::agent::Agent;
use crate::server::Server;
use anyhow::{Context, ensure};
use scheelite_config::{Config, Member};
use scheelite_proto::{AdjustRequest, Adjusted};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

pub use super::table::ChannelPosition;

/// The rows of `trep_commit_seqno`, in the order of their channels. It only reads.
pub async fn positions(config: &Config, member: &Member) -> anyhow::Result<Vec<ChannelPosition>> {
    let name = &member.name;
    let witness = || format!("{name} is a witness, which has no database and so no position");
    let database = member.database.clone().with_context(witness)?;
    let server = Server::new(database, config)?;
    let mut conn = (server.connect().await)
        .map_err(|error| anyhow::anyhow!("cannot connect to the database of {name}: {error}"))?;
    let rows = table::rows(&server, &mut conn).await?;
    // Leaving without a word would put a warning into the server's log.
    let _ = conn.disconnect().await;
    Ok(rows)
}

/// The state of an agent that is not running. None can start for as long as this lives.
pub struct StoppedAgent(Agent);

impl StoppedAgent {
    pub fn open(config: &Config, member: &Member) -> anyhow::Result<Self> {
        let state = member.data_dir.join("agent").join("state.json");
        let owner = fs_err::metadata(&state).map_err(|error| {
            anyhow::anyhow!("{error}; start the agent of {}, and try again", member.name)
        })?;
        // Opening the log may write files, which the agent must be able to replace.
        ensure!(
            owner.uid() == rustix::process::geteuid().as_raw(),
            "the agent of {} is not running; start it, or run this as the owner of {}",
            member.name,
            state.display()
        );
        let (_, listed) = tokio::sync::watch::channel(Arc::new(config.clone()));
        Agent::open(listed, member).map(Self)
    }

    pub async fn adjust(&self, request: &AdjustRequest) -> anyhow::Result<Adjusted> {
        Ok(adjust::run(&self.0, request, Daemon::Stopped).await?)
    }
}
