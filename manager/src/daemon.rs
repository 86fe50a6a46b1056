//! Starts the manager's tasks, and stops them.

use crate::api::Api;
use crate::manager::Manager;
use crate::raft::{Raft, Settings};
use crate::state::State;
use crate::{http, leader, observe};
use anyhow::{Context, bail, ensure};
use scheelite_config::Config;
use scheelite_metrics::Listener;
use scheelite_proto::grpc::{self, Addressee, pb};
use scheelite_proto::{NodeName, Timestamp};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// The manager has set its Raft store aside, and is to be run again.
#[derive(Debug, thiserror::Error)]
#[error("the service was restarted without this manager; its Raft store is now {}, and it starts again with a new one", .0.display())]
pub struct StartAgain(PathBuf);

/// Runs the manager of the local member until `stop` is cancelled.
pub async fn run(
    listed: watch::Receiver<Arc<Config>>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let config = listed.borrow().clone();
    let member = config.daemon_member()?.clone();
    let address = &config.binding(&member.manager_address);
    let incoming = grpc::listen(address).await;
    let incoming = incoming.with_context(|| config.cannot_listen(address, "manager-port"))?;
    let http = member.http_address.as_deref().map(|it| config.binding(it));
    let (http, https) = (
        http.as_deref(),
        http.as_deref().and_then(|it| config.https_at(it)),
    );
    let http = (Listener::bind(http).await)
        .with_context(|| config.cannot_listen(http.unwrap_or_default(), "http-port"))?;
    let http = http.with_tls(https.map(|keyring| move || keyring.https()));
    let dir = member.data_dir.join("raft");
    let raft = Raft::start(Settings {
        service: config.service.clone(),
        node: member.name.clone(),
        tls: config.tls(),
        peers: peers(&config),
        dir: dir.clone(),
        snapshot_entries: config.raft_snapshot_entries,
    })
    .await?;
    let manager = Arc::new(Manager::new(
        listed.clone(),
        member.name.clone(),
        raft.clone(),
    ));
    tracing::info!(node = %member.name, address, "the manager has started");

    let mut tasks = JoinSet::new();
    tasks.spawn(observe::watch_all(manager.clone()));
    tasks.spawn(follow_addresses(listed, raft.clone()));
    tasks.spawn(leader::lead_when_elected(manager.clone()));
    tasks.spawn(log_events(manager.clone()));
    tasks.spawn(crate::api::keep_offer(manager.clone()));
    let samples = Arc::<http::Samples>::default();
    tasks.spawn(samples.clone().collect(manager.clone()));
    let site = http::router(manager.clone(), samples);
    tasks.spawn(async { match http.serve(site).await {} });
    let api = Api(manager);
    let routes = (grpc::standard_services(pb::manager_server::SERVICE_NAME).await?)
        .add_service(raft.service())
        .add_service(pb::adopt::custody_server::CustodyServer::new(api.clone()))
        .add_service(pb::manager_server::ManagerServer::new(api.clone()))
        .add_service(pb::routing_server::RoutingServer::new(api.clone()))
        .add_service(pb::peer_server::PeerServer::new(api));
    let me = Addressee::node(&config.service, &member.name);
    let serve = grpc::serve(incoming, me, config.tls(), routes);
    tokio::select! {
        biased;
        reason = raft.failed() => ensure!(raft.is_superseded(), "Raft has stopped: {reason}"),
        served = serve => served?,
        Some(ended) = tasks.join_next() => ended?,
        () = stop.cancelled() => {}
    }
    tasks.shutdown().await;
    raft.shutdown().await;
    if raft.is_superseded() {
        let aside = dir.with_file_name(format!("raft-superseded-{}", Timestamp::now().0));
        fs_err::rename(dir, &aside)?;
        bail!(StartAgain(aside));
    }
    Ok(())
}

fn peers(config: &Config) -> Vec<(NodeName, String)> {
    let peers = config.members.iter();
    peers
        .map(|peer| (peer.name.clone(), peer.manager_address.clone()))
        .collect()
}

async fn follow_addresses(mut listed: watch::Receiver<Arc<Config>>, raft: Raft<State>) {
    loop {
        raft.set_peers(peers(&listed.borrow_and_update()));
        if listed.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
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
