//! Starting and ending a sandbox's processes.

use super::connector::{CONNECTOR, ConnectorHost};
use super::layout::{Node, Part};
use super::process::Process;
use super::{Sandbox, server};
use crate::programs::program;
use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::Signal;
use scheelite_config::port_of;
use std::process::Command;
use std::time::Duration;
use tokio::time::{sleep, timeout};

pub const START_ORDER: [Part; 3] = [Part::Database, Part::Agent, Part::Manager];
/// The agent goes first, while its server and its manager can still answer it.
const STOP_ORDER: [Part; 3] = [Part::Agent, Part::Database, Part::Manager];
/// The managers go first, so that nothing fails over.
const DOWN_ORDER: [Part; 3] = [Part::Manager, Part::Agent, Part::Database];

/// How long a process may take to start or to end.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How long `down` waits before it turns from SIGTERM to SIGKILL.
const DOWN_GRACE: Duration = Duration::from_secs(10);
pub const POLL: Duration = Duration::from_millis(25);

impl Sandbox {
    pub async fn start(&self, node: &str, parts: &[Part]) -> Result<()> {
        if let Some(connector) = self.named_connector(node, parts)? {
            connector.spawn()?;
            return await_listening(&connector).await;
        }
        let node = self.node(node)?;
        for part in select(node, parts, START_ORDER)? {
            self.spawn(node, part)?;
            await_serving(node, part).await?;
        }
        Ok(())
    }

    pub async fn stop(&self, node: &str, parts: &[Part]) -> Result<()> {
        for process in self.processes(node, parts, STOP_ORDER)? {
            if !terminate(std::slice::from_ref(&process), PATIENCE).await? {
                let what = "has not ended after SIGTERM; `scheelite sandbox kill` will end it";
                return Err(process.trouble(what));
            }
        }
        Ok(())
    }

    pub async fn kill(&self, node: &str, parts: &[Part]) -> Result<()> {
        kill(&self.processes(node, parts, DOWN_ORDER)?).await
    }

    fn processes(&self, name: &str, parts: &[Part], order: [Part; 3]) -> Result<Vec<Process>> {
        if let Some(connector) = self.named_connector(name, parts)? {
            return Ok(vec![connector.process()]);
        }
        let node = self.node(name)?;
        let parts = select(node, parts, order)?;
        Ok(parts.into_iter().map(|part| node.process(part)).collect())
    }

    fn named_connector(&self, name: &str, parts: &[Part]) -> Result<Option<ConnectorHost>> {
        if !name.eq_ignore_ascii_case(CONNECTOR) {
            return Ok(None);
        }
        if let Some(part) = parts.first() {
            bail!("the connector is one process, and has no {part}; name it alone");
        }
        Ok(Some(self.connector()))
    }

    pub async fn down(&self) -> Result<()> {
        // It has nothing to save, and its clients' servers are about to go.
        let mut outcome = kill(&[self.connector().process()]).await;
        for part in DOWN_ORDER {
            let processes: Vec<_> = self.having(part).map(|node| node.process(part)).collect();
            if !matches!(terminate(&processes, DOWN_GRACE).await, Ok(true)) {
                outcome = outcome.and(kill(&processes).await);
            }
        }
        outcome
    }

    pub(super) fn having(&self, part: Part) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.has(part))
    }

    pub(super) fn spawn(&self, node: &Node, part: Part) -> Result<()> {
        let mut command = match part {
            Part::Database => self.record.server.command(node),
            Part::Agent | Part::Manager => {
                let mut daemon = Command::new(program(&format!("scheelite-{part}"))?);
                daemon.arg("-conf").arg(node.config_file());
                daemon
            }
        };
        if let Some(netns) = &node.netns {
            command = netns.wrap(&command);
        }
        command.current_dir(&node.dir);
        node.process(part).spawn(command.into())
    }
}

/// The parts that were named, or all that the node has, in `order`.
fn select(node: &Node, named: &[Part], order: [Part; 3]) -> Result<Vec<Part>> {
    if let Some(part) = named.iter().find(|part| !node.has(**part)) {
        bail!("{} is a witness and has no {part}", node.name);
    }
    let wanted = |part: &Part| node.has(*part) && (named.is_empty() || named.contains(part));
    Ok(order.into_iter().filter(wanted).collect())
}

pub async fn await_serving(node: &Node, part: Part) -> Result<()> {
    await_ready(&node.process(part), || serves(node, part)).await
}

pub async fn await_listening(connector: &ConnectorHost) -> Result<()> {
    await_ready(&connector.process(), || async { connector.listens() }).await
}

async fn await_ready<Ready: Future<Output = Result<bool>>>(
    process: &Process,
    ready: impl Fn() -> Ready,
) -> Result<()> {
    let serving = timeout(PATIENCE, async {
        while !ready().await? {
            ensure!(process.pid()?.is_some(), process.trouble("exited"));
            sleep(POLL).await;
        }
        Ok(())
    });
    let late = |_| process.trouble(&format!("runs, but does not serve after {PATIENCE:?}"));
    serving.await.map_err(late)?
}

async fn serves(node: &Node, part: Part) -> Result<bool> {
    let address = match part {
        Part::Database => return Ok(server::answers(node).await),
        Part::Agent => node.member()?.agent_address,
        Part::Manager => node.member()?.manager_address,
    };
    let port = port_of(&address).with_context(|| format!("{address} has no port"))?;
    node.process(part).listens_on(port)
}

/// Whether they all ended within `limit`.
async fn terminate(processes: &[Process], limit: Duration) -> Result<bool> {
    for process in processes {
        process.signal(Signal::SIGTERM)?;
        // A process that someone has frozen could not act on it.
        process.signal(Signal::SIGCONT)?;
    }
    let ended = timeout(limit, await_gone(processes)).await;
    Ok(ended.ok().transpose()?.is_some())
}

async fn kill(processes: &[Process]) -> Result<()> {
    for process in processes {
        process.signal(Signal::SIGKILL)?;
    }
    let ended = timeout(PATIENCE, await_gone(processes)).await;
    ended.context("a process has outlived SIGKILL; check for a stuck disk")?
}

async fn await_gone(processes: &[Process]) -> Result<()> {
    for process in processes {
        while process.pid()?.is_some() {
            sleep(POLL).await;
        }
    }
    Ok(())
}
