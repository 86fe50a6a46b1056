//! Bringing a sandbox to the point where its service takes writes.

use super::control::{PATIENCE, POLL, START_ORDER, await_listening, await_serving};
use super::ports::Block;
use super::{Options, Sandbox, server};
use crate::calls;
use crate::signals::unless_stopped;
use anyhow::{Context, Result, anyhow, bail, ensure};
use scheelite_config::Durability;
use scheelite_proto::grpc::pb::{Empty, manager_client::ManagerClient};
use scheelite_proto::grpc::{Channel, FromWire};
use scheelite_proto::{
    ConnectorView, NodeName, NodeView, ProtectionState, ReplicatorState, ServiceView,
};
use std::path::Path;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// All that can be asked of a service that operators have had their hands on.
    Writable,
    /// Also with every replicator online, and as protected as its durability allows.
    Whole(ProtectionState),
}

impl Sandbox {
    /// Resumes the sandbox in `dir`, or makes one. A new one that fails leaves no process behind.
    pub async fn up(dir: &Path, options: &Options, stop: &CancellationToken) -> Result<Self> {
        if let Some(sandbox) = Self::find(dir)? {
            sandbox.record.confirm(options)?;
            unless_stopped(stop, sandbox.launch(Goal::Writable)).await?;
            return Ok(sandbox);
        }
        let ports = Block::reserve(options.ports_from)?;
        let sandbox = Self::create(dir, options, &ports)?;
        let goal = Goal::Whole(match sandbox.node("db1")?.config()?.durability {
            Durability::Async => ProtectionState::Unprotected,
            Durability::Quorum | Durability::Strict => ProtectionState::Protected,
        });
        if let Err(error) = unless_stopped(stop, sandbox.launch(goal)).await {
            sandbox.down().await.with_context(|| format!("{error:#}"))?;
            return Err(error);
        }
        Ok(sandbox)
    }

    /// Every server answers before any manager looks, so that none is taken for dead.
    async fn launch(&self, goal: Goal) -> Result<()> {
        for part in START_ORDER {
            self.having(part)
                .try_for_each(|node| self.spawn(node, part))?;
            for node in self.having(part) {
                await_serving(node, part).await?;
            }
        }
        self.connector().spawn()?;
        await_listening(&self.connector()).await?;
        self.await_goal(goal).await
    }

    async fn await_goal(&self, goal: Goal) -> Result<()> {
        let mut manager = self.manager()?;
        let mut obstacle = anyhow!("the manager does not answer");
        let reached = timeout(PATIENCE, async {
            while let Err(found) = self.probe(&mut manager, goal).await {
                obstacle = found;
                self.ensure_all_run()?;
                sleep(POLL * 2).await;
            }
            Ok(())
        });
        let Ok(outcome) = reached.await else {
            let dir = self.record.dir.display();
            bail!(
                "the service is not ready after {PATIENCE:?}: {obstacle:#}. The logs are in {dir}"
            );
        };
        outcome
    }

    fn manager(&self) -> Result<ManagerClient<Channel>> {
        let node = self.node("db1")?;
        let member = node.member()?;
        calls::channel(&node.config()?, &member, &member.manager_address).map(ManagerClient::new)
    }

    /// The error says what is still in the way.
    async fn probe(&self, manager: &mut ManagerClient<Channel>, goal: Goal) -> Result<()> {
        let view = ServiceView::from_wire(calls::answer(manager.status(Empty {}).await)?)?;
        let primary = ready_primary(&view, goal).map_err(|error| with_reasons(&error, &view))?;
        // An agent's last report may be older than a restart of its server.
        let read_only = server::is_read_only(self.node(primary.as_str())?).await?;
        ensure!(!read_only, "the server of {primary} is read-only");
        Ok(())
    }

    fn ensure_all_run(&self) -> Result<()> {
        let of_nodes = |part| self.having(part).map(move |node| node.process(part));
        let of_nodes = START_ORDER.into_iter().flat_map(of_nodes);
        for process in of_nodes.chain([self.connector().process()]) {
            ensure!(process.pid()?.is_some(), process.trouble("exited"));
        }
        Ok(())
    }
}

fn ready_primary(view: &ServiceView, goal: Goal) -> Result<&NodeName> {
    if let Some(reason) = &view.stale {
        bail!("{reason}");
    }
    let primary = view.primary.as_ref().context("there is no primary")?;
    let writable = |node: &NodeView| node.agent.as_ref().is_some_and(|a| a.server.writable);
    ensure!(
        view.nodes
            .iter()
            .any(|node| node.name == *primary && writable(node)),
        "the primary, {primary}, does not take writes"
    );
    if let Goal::Whole(wanted) = goal {
        let protection = view.protection;
        ensure!(protection == wanted, "it is {protection}");
        if let Some(operation) = &view.operation {
            bail!("{} is still {}", operation.description, operation.step);
        }
        let routes = |it: &ConnectorView| it.report.as_ref().is_some_and(|it| it.revision.0 > 0);
        ensure!(
            view.connectors.iter().all(routes),
            "the connector has no routes"
        );
        for node in &view.nodes {
            let state = node.agent.as_ref().map(|agent| agent.replicator);
            let online = state == Some(ReplicatorState::Online);
            ensure!(online, "the replicator of {} is not online", node.name);
        }
    }
    Ok(primary)
}

/// Adds what `ls` would say about it.
fn with_reasons(error: &anyhow::Error, view: &ServiceView) -> anyhow::Error {
    let mut sentences = vec![error.to_string()];
    sentences.extend(view.alarms.iter().cloned());
    for node in &view.nodes {
        sentences.extend(
            node.reasons
                .iter()
                .map(|why| format!("{}: {why}", node.name)),
        );
    }
    anyhow!(sentences.join("; "))
}
