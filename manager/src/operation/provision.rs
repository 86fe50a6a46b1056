//! The steps that replace a node's database with a copy of another's.

use super::calls::{ask_through, directive, while_advancing, within};
use super::recovery::{self, ManualShun};
use super::seat::Seat;
use super::{Halt, Turn};
use crate::decide::{Situation, provision};
use crate::state::{Action, CopyEntry, Provisioning, Stage};
use scheelite_proto::grpc::pb::{self, provisioning_client::ProvisioningClient};
use scheelite_proto::grpc::{FromWire, IntoWire};
use scheelite_proto::{Method, Seqno};
use std::time::Duration;

/// Saving a former primary's orphans is part of it.
const CHECK_LIMIT: Duration = Duration::from_secs(600);
/// Preparing a backup and restarting a server move no bytes, and can take long.
const STALL_LIMIT: Duration = Duration::from_secs(60 * 60);
/// A copy loads a host, and hours of it are not given up for a moment's silence.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);

pub async fn take_step(turn: &Turn<'_, impl Seat>, running: &Provisioning) -> Result<(), Halt> {
    let outcome = match running.stage {
        Stage::Check => check(turn, running).await,
        Stage::Copy => copy(turn, running).await,
        Stage::Rejoin => rejoin(turn, running).await,
    };
    let Err(Halt::Failed(why)) = outcome else {
        return outcome;
    };
    let (task, aftermath) = (&turn.operation.task, provision::aftermath(running));
    turn.fail(format!("the {task} failed: {why}{aftermath}"))
        .await
}

async fn check(turn: &Turn<'_, impl Seat>, running: &Provisioning) -> Result<(), Halt> {
    let (Provisioning { node, source, .. }, order) = (running, order(turn, running));
    let call = ask_through!(ProvisioningClient<_>, turn.manager, node, prepare, order);
    let prospect = within(CHECK_LIMIT, "checking", while_heard(turn, running, call)).await?;
    let method = Method::from_wire(prospect.method)?;
    let text = format!("{node} is shunned, and receives a copy of {source} made with {method}");
    turn.repair(|now| {
        provision::may_still_erase(now, running).map_err(Halt::Failed)?;
        Ok(Some(Action::Copy(CopyEntry::Begun(method)).saying(&text)))
    })
    .await
}

async fn copy(turn: &Turn<'_, impl Seat>, running: &Provisioning) -> Result<(), Halt> {
    let (node, order) = (&running.node, order(turn, running));
    let call = ask_through!(ProvisioningClient<_>, turn.manager, node, receive, order);
    let progress = |now: &Situation| now.seen.reports.get(node).and_then(|it| it.copy.clone());
    let call = while_heard(turn, running, call);
    let reached = while_advancing(
        turn.manager,
        STALL_LIMIT,
        "with no progress",
        progress,
        call,
    );
    let seqno = Seqno::signed(reached.await?.seqno.map(Seqno));
    let text = format!("the copy on {node} is complete, at seqno {seqno}");
    turn.commit(Action::Copy(CopyEntry::Complete).saying(text))
        .await
}

async fn rejoin(turn: &Turn<'_, impl Seat>, running: &Provisioning) -> Result<(), Halt> {
    recovery::recover(turn, &running.node, ManualShun::Keep).await?;
    let name = turn.began.qualified(&running.node);
    turn.succeed(format!("PROVISIONING OF '{name}' WAS SUCCESSFUL"))
        .await
}

fn order(turn: &Turn<'_, impl Seat>, running: &Provisioning) -> pb::CopyOrder {
    pb::CopyOrder {
        directive: Some(directive(&turn.began.state)),
        operation: turn.operation.id.0,
        source: running.source.to_string(),
        method: running.method.into_wire(),
        threads: running.threads,
        // Once the old database is gone, an agent that starts again has nothing more to save.
        automatic: running.automatic && running.stage == Stage::Check,
    }
}

/// The target's server is meant to stop, so only its agent counts.
async fn while_heard<T>(
    turn: &Turn<'_, impl Seat>,
    running: &Provisioning,
    work: impl Future<Output = Result<T, Halt>>,
) -> Result<T, Halt> {
    let until = |silent: bool| {
        let has_come = move |now: &Situation| now.seen.silent.contains(&running.node) == silent;
        turn.manager.until(move |now| has_come(now).then_some(()))
    };
    let gone = async {
        until(true).await;
        while tokio::time::timeout(SILENCE_LIMIT, until(false))
            .await
            .is_ok()
        {
            until(true).await;
        }
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = gone => Err(Halt::Failed(format!("the agent of {} does not answer", running.node))),
    }
}
