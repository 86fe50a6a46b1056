//! Starts the agent's tasks, and stops them.

use crate::agent::Agent;
use crate::api::Api;
use crate::protocol::stance::{LogJob, Stance};
use crate::server::{contents, monitor, preflight, steward};
use crate::trouble::Result;
use crate::{apply, certificates, disks, errant, escapes, extract, hooks, lease, native};
use crate::{provision, repair, restore, ship};
use anyhow::Context;
use scheelite_config::{Config, Durability, Member};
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

    let mut tasks = spawn_tasks(&agent, &member);
    let scraped = agent.clone();
    let page = scheelite_metrics::router(move || crate::metrics::page(&scraped));
    tasks.spawn(async { Ok(http.serve(page).await) });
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

/// The agent ends with the first of them that does.
fn spawn_tasks(agent: &Arc<Agent>, member: &Member) -> JoinSet<Result<Infallible>> {
    let mut tasks = JoinSet::new();
    // A function cannot yet ask that an async closure's future be Send.
    macro_rules! spawn {
        (|$agent:ident| $work:expr) => {{
            let $agent = agent.clone();
            tasks.spawn(async move { $work.await });
        }};
    }
    spawn!(|it| carry_log(it));
    spawn!(|it| apply_log(it));
    spawn!(|it| certificates::watch_own(&it));
    spawn!(|it| disks::run(&it));
    spawn!(|it| repair::keep_house(&it));
    if agent.server.is_some() {
        let programs = member.hooks.clone();
        spawn!(|it| errant::run(&it));
        spawn!(|it| monitor::run(it.server()?, &it.store, it.config.hang_timeout));
        spawn!(|it| steward::run(&it, it.server()?));
        spawn!(|it| restore::keep_stamp(&it, it.server()?));
        spawn!(|it| provision::keep_note(&it, it.server()?));
        spawn!(|it| contents::watch_mark(&it, it.server()?));
        spawn!(|it| certificates::watch_servers(&it, it.server()?));
        spawn!(|it| lease::run(&it, it.server()?));
        spawn!(|it| escapes::watch(&it, it.server()?));
        spawn!(|it| hooks::run(&it, it.server()?, &programs));
        spawn!(|it| preflight::tables::run(it.server()?));
    }
    tasks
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
    let leads = agent.stance().server.is_primary();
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
