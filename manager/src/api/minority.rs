//! The commands that work with no majority.

use super::execute::{EFFECT_LIMIT, Listener, PATIENCE};
use super::wait;
use crate::decide::{Situation, candidate, command, restart};
use crate::manager::{Author, Manager};
use crate::operation::Halt;
use crate::operation::calls::{ask, directive, within};
use crate::raft::RaftError;
use crate::state::State;
use scheelite_proto::grpc::pb::{self, manager_client::ManagerClient};
use scheelite_proto::grpc::{FromWire, IntoWire, explain};
use scheelite_proto::{
    Command, CommandRequest, Directive, Failure, FailureKind, NodeName, Progress,
};
use std::sync::Arc;
use tokio::time::timeout;
use tonic::Status;

/// The node that the command asks to go on alone, if it does. Any other command needs `read` to
/// have found a majority.
pub async fn survivor(
    manager: &Manager,
    request: &CommandRequest,
    read: &Result<Arc<State>, RaftError>,
) -> Result<Option<NodeName>, Failure> {
    let state = manager.situation().state;
    let pair = state.voters().count() == 2;
    let node = match (&request.command, read) {
        (Command::RecoverUsing(node), Ok(_)) if request.force => {
            let enough = manager.until(|now| candidate::enough_logs(now).ok());
            // Only a restart that did not finish leaves a primary with no vote.
            let unfinished = state.primary().is_some_and(|it| !it.vote.counts());
            let hopeless = unfinished || timeout(PATIENCE, enough).await.is_err();
            return Ok(hopeless.then(|| node.clone()));
        }
        (_, Ok(_)) => return Ok(None),
        (Command::RecoverUsing(node), Err(RaftError::NoMajority { .. })) => node,
        // One of two is never a majority, so this is the only failover after the loss of a host.
        (Command::Failover(target), Err(RaftError::NoMajority { .. })) if pair => {
            target.as_ref().unwrap_or(&manager.name)
        }
        (_, Err(error)) => return Err(error.clone().into()),
    };
    match read {
        Err(error) if !request.force => Err(FailureKind::NoMajority.because(format!(
            "{error}. If they are gone for good, `set force true` lets {node} go on alone, which can lose commits"
        ))),
        _ => Ok(Some(node.clone())),
    }
}

/// With a majority of managers it is an entry like any other. Without, the survivor's own manager
/// breaks away from the rest.
pub async fn restart(
    manager: &Manager,
    request: &CommandRequest,
    node: &NodeName,
    majority: bool,
    listener: &Listener,
) -> Result<Progress, Failure> {
    if !manager.situation().state.founded() && *node == manager.name {
        return Err(FailureKind::Refused.because(format!(
            "the manager of {node} has no record of the service; name another host, or check that its `data-directory` is right and mounted"
        )));
    }
    if !majority && *node != manager.name {
        return relay(manager, request, node, listener)
            .await
            .map_err(|status| {
                let cause = explain(&status);
                FailureKind::Unsuccessful.because(format!(
                    "the manager of {node} must do this, and does not answer ({cause})"
                ))
            });
    }
    command::member(&manager.situation(), node)?;
    let recall = ask!(manager, node, recall, pb::Empty {});
    let known = within(PATIENCE, &format!("asking the agent of {node}"), recall).await?;
    let known = Directive::from_wire(known).map_err(Halt::from)?;
    let situation = manager.situation();
    let plan = restart::restart(&situation, node, &known)?;
    if let Some(question) = plan.question.filter(|_| !request.confirmed) {
        return Ok(Progress::Question(question));
    }
    let author = Author::Operator(&request.actor);
    let change = plan
        .change
        .map(|it| manager.change(&situation.state, author, it));
    match change {
        Some(change) if majority => drop(manager.raft.propose(change).await?),
        Some(change) => manager.raft.break_away(change).await?,
        None => {}
    }
    let id = manager.raft.read().await?.last_operation;
    let summary = wait::operation(manager, id, listener).await?;
    Ok(Progress::Done(format!(
        "{summary}\nThe other members have no vote. Each gets it back with `add`, or under AUTOMATIC once it \
         follows the log; `rm` forgets one that is gone"
    )))
}

async fn relay(
    manager: &Manager,
    request: &CommandRequest,
    node: &NodeName,
    listener: &Listener,
) -> Result<Progress, Status> {
    let request = CommandRequest {
        command: Command::RecoverUsing(node.clone()),
        ..request.clone()
    };
    let request: pb::CommandRequest = request.into_wire();
    let mut client = ManagerClient::new(manager.peer(node)?);
    let mut replies = client.execute(request).await?.into_inner();
    while let Some(reply) = replies.message().await? {
        match Progress::from_wire(reply)? {
            step @ (Progress::Started(_) | Progress::Step(_)) => drop(listener.send(step)),
            last => return Ok(last),
        }
    }
    Err(Status::aborted("its reply ended early"))
}

pub async fn release(manager: &Manager, request: &CommandRequest) -> Result<Progress, Failure> {
    if manager.raft.read().await.is_ok() {
        return Err(FailureKind::Refused.because(
            "the managers have a majority, and decide by `durability` whether commits wait; see `ls`",
        ));
    }
    let situation = manager.situation();
    let (primary, warning) = restart::release(&situation)?;
    if !request.confirmed {
        return Ok(Progress::Question(warning));
    }
    tracing::warn!(actor = request.actor, %primary, "releasing commits");
    let call = ask!(
        manager,
        &primary,
        release_commits,
        directive(&situation.state)
    );
    within(EFFECT_LIMIT, "releasing the commits", call).await?;
    // So that an `ls` straight afterwards shows it.
    let reported = |now: &Situation| now.seen.reports.get(&primary)?.released.then_some(());
    let _ = timeout(PATIENCE, manager.until(reported)).await;
    Ok(Progress::Done(format!(
        "Commits on {primary} go on, UNPROTECTED, until a majority is back"
    )))
}
