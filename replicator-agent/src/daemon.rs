//! Starts the agent's tasks, and stops them.

use crate::agent::Agent;
use crate::api::Api;
use crate::protocol::stance::{LogJob, ServerDuty, Stance};
use crate::server::{contents, monitor, preflight, steward};
use crate::trouble::Result;
use crate::{apply, disks, errant, escapes, extract, hooks, lease, native, repair, ship};
use anyhow::Context;
use scheelite_config::{Config, Durability};
use scheelite_metrics::Listener;
use scheelite_proto::Policy;
use scheelite_proto::grpc::{self, Addressee, pb};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// How long a primary's agent that is asked to end waits for the managers' grant.
const GRANT_LIMIT: Duration = Duration::from_secs(5);

/// Runs the agent of the local member until `stop` is cancelled.
pub async fn run(
    listed: watch::Receiver<Arc<Config>>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let config = listed.borrow().clone();
    let member = config.daemon_member()?.clone();
    let address = &config.binding(&member.agent_address);
    let incoming = grpc::listen(address).await;
    let incoming = incoming.with_context(|| config.cannot_listen(address, "agent-port"))?;
    let http = member
        .agent_metrics_address
        .as_deref()
        .map(|it| config.binding(it));
    let (http, https) = (
        http.as_deref(),
        http.as_deref().and_then(|it| config.https_at(it)),
    );
    let http = (Listener::bind(http).await)
        .with_context(|| config.cannot_listen(http.unwrap_or_default(), "agent-metrics-port"))?;
    let http = http.with_tls(https.map(|keyring| move || keyring.https()));
    let agent = Arc::new(Agent::open(listed, &member)?);
    tracing::info!(node = %agent.name, address, "the agent has started");
    crate::store::purge::report_earlier(&agent, &member);

    let mut tasks = JoinSet::new();
    tasks.spawn(carry_log(agent.clone()));
    tasks.spawn(apply_log(agent.clone()));
    let scraped = agent.clone();
    let page = scheelite_metrics::router(move || crate::metrics::page(&scraped));
    tasks.spawn(async { Ok(http.serve(page).await) });
    let certified = agent.clone();
    tasks.spawn(async move { crate::certificates::watch_own(&certified).await });
    let measured = agent.clone();
    tasks.spawn(async move { disks::run(&measured).await });
    let tidied = agent.clone();
    tasks.spawn(async move { repair::keep_house(&tidied).await });
    if agent.server.is_some() {
        let (watched, kept, searched) = (agent.clone(), agent.clone(), agent.clone());
        tasks.spawn(async move { errant::run(&searched).await });
        tasks.spawn(async move {
            monitor::run(
                watched.server()?,
                &watched.store,
                watched.config.hang_timeout,
            )
            .await
        });
        tasks.spawn(async move { steward::run(&kept, kept.server()?).await });
        let (stamped, noted) = (agent.clone(), agent.clone());
        tasks.spawn(async move { crate::restore::keep_stamp(&stamped, stamped.server()?).await });
        tasks.spawn(async move { crate::provision::keep_note(&noted, noted.server()?).await });
        let (marked, secured) = (agent.clone(), agent.clone());
        tasks.spawn(async move { contents::watch_mark(&marked, marked.server()?).await });
        tasks.spawn(async move {
            crate::certificates::watch_servers(&secured, secured.server()?).await
        });
        let (counted, leased) = (agent.clone(), agent.clone());
        tasks.spawn(async move { lease::run(&leased, leased.server()?).await });
        tasks.spawn(async move { escapes::watch(&counted, counted.server()?).await });
        let (listed, hooked, programs) = (agent.clone(), agent.clone(), member.hooks.clone());
        tasks.spawn(async move { hooks::run(&hooked, hooked.server()?, &programs).await });
        tasks.spawn(async move { preflight::tables::run(listed.server()?).await });
    }
    let api = Api(agent.clone());
    let routes = (grpc::standard_services(pb::replicator_server::SERVICE_NAME).await?)
        .add_service(pb::restoring_server::RestoringServer::new(api.clone()))
        .add_service(pb::provisioning_server::ProvisioningServer::new(
            api.clone(),
        ))
        .add_service(pb::replicator_server::ReplicatorServer::new(api.clone()))
        .add_service(pb::adopt::native_server::NativeServer::new(api.clone()))
        .add_service(pb::agent_server::AgentServer::new(api.clone()))
        .add_service(pb::repair_server::RepairServer::new(api.clone()))
        .add_service(pb::purging_server::PurgingServer::new(api.clone()))
        .add_service(pb::log_server::LogServer::new(api));
    let me = Addressee::node(&config.service, &member.name);
    let serve = grpc::serve(incoming, me, config.tls(), routes);
    let asked_to_end = async {
        stop.cancelled().await;
        take_leave(&agent).await;
    };
    tokio::select! {
        served = serve => served?,
        Some(ended) = tasks.join_next() => match ended?? {},
        () = asked_to_end => {}
    }
    tasks.shutdown().await;
    extract::checkpoint_exactly(&agent, agent.fence().sealed()).await;
    Ok(())
}

async fn carry_log(agent: Arc<Agent>) -> Result<Infallible> {
    let agent = &*agent;
    let attempt = |job, stop| async move {
        match job {
            LogJob::Lead(generation) => extract::run(agent, generation, stop).await,
            LogJob::Follow(generation, primary) => {
                ship::follower::run(agent, generation, primary, stop).await
            }
        }
    };
    agent
        .log_stage
        .supervise(agent, |stance| stance.log.clone(), attempt)
        .await
}

async fn apply_log(agent: Arc<Agent>) -> Result<Infallible> {
    let job = |stance: &Stance| (stance.applies && agent.server.is_some()).then_some(());
    let attempt = |(), stop| async {
        native::complete_adoption(&agent).await?;
        apply::run(&agent, stop).await
    };
    agent.apply_stage.supervise(&agent, job, attempt).await
}

/// Under MAINTENANCE a primary's agent does as `offline` does, so that the application goes on.
/// Under any other policy, or `strict`, its commits wait, for it or for a failover.
async fn take_leave(agent: &Agent) {
    agent.stopping.send_replace(true);
    let leads = matches!(agent.stance().server, ServerDuty::Primary { .. });
    let maintenance = agent.fence().directive.policy == Policy::Maintenance;
    let releases = leads && maintenance && agent.config.durability == Durability::Quorum;
    let Some(server) = agent.server.as_ref().filter(|_| releases) else {
        return;
    };
    let released = server.wait_for(|facts| !facts.report.semi_sync);
    if tokio::time::timeout(GRANT_LIMIT, released).await.is_err() {
        tracing::warn!(
            "the managers did not record UNPROTECTED, so commits will wait for this agent"
        );
    }
}
