//! Has the primary log a heartbeat, which marks a place in the log.

use super::execute::EFFECT_LIMIT;
use crate::decide::{command, health};
use crate::manager::Manager;
use crate::operation::calls::{self, ask, directive};
use scheelite_proto::{Failure, FailureKind, Seqno};
use tokio::time::timeout;

/// `cluster heartbeat`.
pub async fn run(manager: &Manager) -> Result<String, Failure> {
    manager.raft.read().await?;
    let late = || FailureKind::TimedOut.because("the heartbeat did not reach the log; see `ls`");
    let seqno = timeout(EFFECT_LIMIT, commit(manager))
        .await
        .map_err(|_| late())??;
    Ok(format!(
        "HEARTBEAT 'DEFAULT' INSERTED, at or before seqno {}",
        Seqno::signed(seqno)
    ))
}

/// Gives a seqno at or after a new heartbeat.
pub async fn commit(manager: &Manager) -> Result<Option<Seqno>, Failure> {
    let now = manager.situation();
    let primary = command::current_primary(&now)?;
    let name = &primary.name;
    let refuse = |why: String| {
        FailureKind::Refused.because(format!("the primary {name} cannot log a heartbeat: {why}"))
    };
    health::able(&now, primary).map_err(refuse)?;
    now.state
        .reign()
        .ok_or_else(|| refuse("it is being appointed or replaced".into()))?;
    let call = ask!(manager, name, heartbeat, directive(&now.state));
    Ok(calls::while_alive(manager, name, call)
        .await?
        .seqno
        .map(Seqno))
}
