//! Starts the manager's tasks, and stops them.

use crate::api::Api;
use crate::manager::Manager;
use crate::raft::{Raft, Settings};
use crate::{leader, observe};
use anyhow::{Context, bail};
use scheelite_config::Config;
use scheelite_proto::grpc::{self, Addressee, pb};
use std::sync::Arc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::service::InterceptorLayer;

/// Runs the manager of the local member until `stop` is cancelled.
pub async fn run(config: Config, stop: CancellationToken) -> anyhow::Result<()> {
    let member = config.daemon_member()?.clone();
    let address = &member.manager_address;
    let incoming = grpc::listen(address).await.with_context(|| {
        format!(
            "cannot listen on {address}; check `address` and `manager-port` in {}",
            config.path.display()
        )
    })?;
    let raft = Raft::start(Settings {
        service: config.service.clone(),
        node: member.name.clone(),
        peers: config
            .members
            .iter()
            .map(|peer| (peer.name.clone(), peer.manager_address.clone()))
            .collect(),
        dir: member.data_dir.join("raft"),
        snapshot_entries: config.raft_snapshot_entries,
    })
    .await?;
    let doorkeeper = Addressee::node(&config.service, &member.name).doorkeeper();
    let manager = Arc::new(Manager::new(config, member.name.clone(), raft.clone())?);
    tracing::info!(node = %member.name, address, "the manager has started");

    let mut tasks = JoinSet::new();
    let watcher = manager.clone();
    tasks.spawn(async move { observe::watch_all(&watcher).await });
    tasks.spawn(leader::lead_when_elected(manager.clone()));
    tasks.spawn(log_events(manager.clone()));
    let api = Api(manager);
    let serve = grpc::server()
        .layer(InterceptorLayer::new(doorkeeper))
        .add_service(raft.service())
        .add_service(pb::manager_server::ManagerServer::new(api.clone()))
        .add_service(pb::peer_server::PeerServer::new(api))
        .serve_with_incoming(incoming);
    tokio::select! {
        biased;
        reason = raft.failed() => bail!("Raft has stopped: {reason}"),
        served = serve => served?,
        Some(ended) = tasks.join_next() => ended?,
        () = stop.cancelled() => {}
    }
    tasks.shutdown().await;
    raft.shutdown().await;
    Ok(())
}

/// Raft keeps only the newest events, so each manager's own log keeps them all.
async fn log_events(manager: Arc<Manager>) {
    let mut state = manager.raft.state();
    let mut logged = state.borrow_and_update().revision.0;
    while state.changed().await.is_ok() {
        let state = state.borrow_and_update().clone();
        for event in state.events.iter().filter(|event| event.number > logged) {
            let (number, actor, text) = (event.number, &event.actor, &event.text);
            if event.alarm {
                tracing::warn!(number, actor, text, "alarm");
            } else {
                tracing::info!(number, actor, text, "event");
            }
        }
        logged = state.revision.0;
    }
}
