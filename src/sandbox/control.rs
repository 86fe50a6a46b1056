//! Starting and ending a sandbox's processes.

use super::layout::{Node, Part, program};
use super::process::Process;
use super::{Sandbox, server};
use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::Signal;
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
        let node = self.node(node)?;
        for part in select(node, parts, START_ORDER)? {
            self.spawn(node, part)?;
            await_serving(node, part).await?;
        }
        Ok(())
    }

    pub async fn stop(&self, node: &str, parts: &[Part]) -> Result<()> {
        let node = self.node(node)?;
        for part in select(node, parts, STOP_ORDER)? {
            let process = node.process(part);
            if !terminate(std::slice::from_ref(&process), PATIENCE).await? {
                let what = "has not ended after SIGTERM; `scheelite sandbox kill` will end it";
                return Err(process.trouble(what));
            }
        }
        Ok(())
    }

    pub async fn kill(&self, node: &str, parts: &[Part]) -> Result<()> {
        let node = self.node(node)?;
        let parts = select(node, parts, DOWN_ORDER)?;
        let processes: Vec<_> = parts.into_iter().map(|part| node.process(part)).collect();
        kill(&processes).await
    }

    pub async fn down(&self) -> Result<()> {
        let mut outcome = Ok(());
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
    let process = node.process(part);
    let serving = timeout(PATIENCE, async {
        while !serves(node, part).await? {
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
    let port = address
        .rsplit(':')
        .next()
        .and_then(|port| port.parse().ok());
    let port = port.with_context(|| format!("{address} has no port"))?;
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
