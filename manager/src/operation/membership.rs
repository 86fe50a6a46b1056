//! The steps that give a member its vote, or take it away.
//!
//! In between, the primary commits a heartbeat on both the old and the new majority. The new one then
//! holds all that is committed, and can stand alone.

use super::calls::{ask, directive, while_advancing, while_alive, within};
use super::seat::{Commands, Seat};
use super::{Halt, Turn};
use crate::decide::{Situation, health, membership};
use crate::state::{Action, Proposal};
use scheelite_proto::{NodeName, Vote};
use std::time::Duration;
use tokio::time::Instant;

const STALL_LIMIT: Duration = Duration::from_secs(30);
/// Commits may come to wait for the newcomer, so it must first follow this closely.
const CLOSE_BEHIND: Duration = Duration::from_secs(1);
const CONFIRM_LIMIT: Duration = Duration::from_secs(10);
const SEATING_LIMIT: Duration = Duration::from_secs(30);

pub async fn take_step(
    turn: &Turn<'_, impl Seat>,
    node: &NodeName,
    joins: bool,
) -> Result<(), Halt> {
    let vote = turn.began.state.member(node).map(|member| member.vote);
    match step(turn, node, vote, joins).await {
        Ok(next) => {
            // A former leader's late step must not undo what its successor has done.
            turn.commit_with(
                |now| match now.state.member(node).map(|it| it.vote) == vote {
                    true => Ok(Some(next.clone())),
                    false => Err(Halt::Superseded),
                },
            )
            .await
        }
        Err(Halt::Failed(why)) => {
            let outcome = match (vote, joins) {
                (Some(Vote::Full), true) | (None, _) => "the managers go on trying".into(),
                (_, true) => {
                    format!("it is listed with no vote, until `add {node}` or `rm {node}`")
                }
                (_, false) => "it is still a member".into(),
            };
            let task = &turn.operation.task;
            turn.fail(format!("the {task} failed: {why}; {outcome}"))
                .await
        }
        Err(halt) => Err(halt),
    }
}

async fn step(
    turn: &Turn<'_, impl Seat>,
    node: &NodeName,
    vote: Option<Vote>,
    joins: bool,
) -> Result<Proposal, Halt> {
    let set = |vote| Action::SetVote {
        node: node.clone(),
        vote,
    };
    let dismiss = Action::Dismiss(node.clone()).saying(format!("{node} is no longer a member"));
    let both = format!("commits now need a majority both with {node} and without it");
    Ok(match (vote, joins) {
        (Some(Vote::Without), true) => {
            while_alive(turn.manager, node, catch_up(turn.manager, node)).await?;
            set(Vote::Gaining).saying(format!("{node} has caught up; {both}"))
        }
        (Some(Vote::Gaining), _) => {
            while_alive(turn.manager, node, confirm(turn)).await?;
            set(Vote::Full).saying(format!("{node} has a vote"))
        }
        (Some(Vote::Full), false) => set(Vote::Losing).saying(both),
        (Some(Vote::Losing), _) => confirm(turn).await.map(|()| dismiss)?,
        (Some(Vote::Without), false) => dismiss,
        (Some(Vote::Full), true) | (None, _) => {
            let voters = turn.began.state.voters().map(|it| it.name.clone());
            let seated = async {
                turn.manager.until_voters(voters.collect()).await;
                Ok(())
            };
            within(SEATING_LIMIT, "changing the managers' voters", seated).await?;
            let (name, what) = (
                turn.began.qualified(node),
                if joins { "ADDITION" } else { "REMOVAL" },
            );
            Action::Finish { success: true }.saying(format!("{what} OF '{name}' WAS SUCCESSFUL"))
        }
    })
}

async fn catch_up(manager: &impl Seat, node: &NodeName) -> Result<(), Halt> {
    let ready = |now: &Situation| Some(membership::ready_to_vote(now, now.state.member(node)?));
    loop {
        let (began, start) = (Instant::now(), manager.situation());
        let target = start.state.primary().and_then(|it| start.stored(&it.name));
        let reached = manager.until(|now| {
            let member = now.state.member(node)?;
            now.fresh_report(member)?;
            match health::replicator_willing(now, member) {
                Err(why) => Some(Err(Halt::Failed(why))),
                Ok(()) => {
                    (ready(now) == Some(Ok(())) && now.stored(node) >= target).then_some(Ok(()))
                }
            }
        });
        // A log that has passed the target, and is still not ready, makes no progress.
        let progress = |now: &Situation| now.stored(node).min(target);
        match while_advancing(manager, STALL_LIMIT, "waiting for it", progress, reached).await {
            Ok(()) if began.elapsed() < CLOSE_BEHIND => return Ok(()),
            Ok(()) => {}
            Err(halt) => {
                let now = manager.situation();
                let willing = |member| health::replicator_willing(&now, member);
                let why = now
                    .state
                    .member(node)
                    .and_then(|it| willing(it).and(ready(&now)?).err());
                return Err(why.map_or(halt, Halt::Failed));
            }
        }
    }
}

async fn confirm(turn: &Turn<'_, impl Seat>) -> Result<(), Halt> {
    let (manager, state) = (turn.manager, &turn.began.state);
    let reign = state.reign();
    let primary = &reign
        .ok_or_else(|| Halt::Failed("there is no primary".into()))?
        .primary;
    let call = ask!(manager, primary, confirm_members, directive(state));
    let what = "committing a heartbeat on both majorities";
    within(CONFIRM_LIMIT, what, while_alive(manager, primary, call))
        .await
        .map(drop)
}
