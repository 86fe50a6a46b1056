//! `thl purge`, which comes through the agent because the agent holds the lock on the log.

use crate::agent::Agent;
use crate::api::{Api, Reply};
use crate::protocol::fence::Fence;
use crate::protocol::stance::stance;
use crate::stage::{Phase, StageState};
use crate::trouble::{Result, Trouble};
use scheelite_config::Member;
use scheelite_proto::grpc::{actor, pb};
use scheelite_proto::{Generation, NodeName, Seqno};
use scheelite_thl::Purge;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tonic::{Request, Response};

const SETTLE_LIMIT: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(10);

#[tonic::async_trait]
impl pb::purging_server::Purging for Api {
    async fn may_purge(&self, _: Request<pb::Empty>) -> Reply<pb::Empty> {
        at_rest(&self.0).await?;
        Ok(Response::new(pb::Empty {}))
    }

    async fn purge(&self, mut request: Request<pb::PurgeRequest>) -> Reply<pb::Empty> {
        request.get_mut().actor = actor::of(&request, &request.get_ref().actor);
        // A caller that goes away must not take the log's turn, or the audit log's entry, with it.
        let work = tokio::spawn(purge(self.0.clone(), request.into_inner()));
        work.await.map_err(Trouble::from)??;
        Ok(Response::new(pb::Empty {}))
    }
}

async fn purge(agent: Arc<Agent>, request: pb::PurgeRequest) -> Result<()> {
    let checked = at_rest(&agent).await?;
    let changed = || {
        Trouble::lasting(
            "the replicator or its log has changed meanwhile, so nothing was removed; try again",
        )
    };
    let _turn = agent.log_turn.try_lock().map_err(|_| changed())?;
    let shared = agent.clone();
    let work = agent.store.run(move |vault| {
        // Directives are adopted on this thread, so none can start the replicator from here on.
        let (fence, name) = (shared.fence(), &shared.name);
        if stance(&fence, name) != stance(&checked, name) || fence.sealed() != checked.sealed() {
            return Err(changed());
        }
        let (low, high) = (request.low.map(Seqno), request.high.map(Seqno));
        let plan = Purge::plan(&vault.listing()?, low, high).ok();
        let plan = plan.filter(|plan| plan.to_string() == request.confirmed);
        let plan = plan.ok_or_else(changed)?;
        let account = plan.account(&request.actor, name);
        let outcome = vault.purge(&plan, &account);
        match &outcome {
            Ok(()) if plan.files.is_empty() => {}
            Ok(()) => shared.raise(account),
            Err(trouble) => shared.raise(format!("{account}, perhaps only in part: {trouble}")),
        }
        outcome.map_err(Trouble::passing)
    });
    work.await
}

/// The fence under which no part of the replicator works. Any directive unsettles the stages for a
/// moment, as the grant does that follows an `offline`.
async fn at_rest(agent: &Agent) -> Result<Arc<Fence>> {
    let deadline = Instant::now() + SETTLE_LIMIT;
    loop {
        let fence = agent.fence();
        let stages = [&agent.log_stage, &agent.apply_stage].map(|it| it.state.borrow().clone());
        if is_changing(&fence, &stages) && Instant::now() < deadline {
            tokio::time::sleep(LOOK_AGAIN).await;
            continue;
        }
        return obstacle(&fence, &agent.name, &stages)
            .map_or(Ok(fence), |why| Err(Trouble::Lasting(why)));
    }
}

fn is_changing(fence: &Fence, stages: &[StageState]) -> bool {
    (stages.iter()).any(|it| it.revision < fence.directive.revision || it.phase == Phase::Stopping)
}

fn obstacle(fence: &Fence, node: &NodeName, stages @ [log, _]: &[StageState; 2]) -> Option<String> {
    let stopped = |stage: &StageState| matches!(stage.phase, Phase::Idle | Phase::Failed(_));
    let online = stance(fence, node).online;
    let all_stopped = stages.iter().all(stopped);
    if online && !(all_stopped && matches!(log.phase, Phase::Failed(_))) {
        let failed = |stage: &StageState| matches!(stage.phase, Phase::Failed(_));
        let state = match stages.iter().any(failed) {
            true => "in error, but not wholly stopped",
            false => "online",
        };
        return Some(format!(
            "the replicator on {node} is {state}. In cctrl, `set policy maintenance` and \
             `replicator {node} offline`; then purge"
        ));
    }
    if !all_stopped || is_changing(fence, stages) {
        return Some(format!(
            "the replicator on {node} is changing its state; try again"
        ));
    }
    // The log may have answered the seal, and that answer is final.
    let promoting = fence.sealed() > Generation(0) && fence.directive.reign().is_none();
    promoting.then(|| "a promotion is under way and may need this log; try again after it".into())
}

/// Passes on to the audit log what `thl purge` did while the agent was stopped.
pub fn report_earlier(agent: &Agent, member: &Member) {
    let path = member.purge_notes();
    let told = fs_err::read_to_string(&path).and_then(|notes| {
        let notes: Vec<_> = notes.lines().collect();
        agent.raise(format!("{}, while its agent was stopped", notes.join("; ")));
        fs_err::remove_file(&path)
    });
    if let Some(error) = told.err().filter(|it| it.kind() != ErrorKind::NotFound) {
        tracing::warn!(%error, "cannot pass on the note of a purge");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;
    use scheelite_proto::Revision;

    fn fence(online: bool) -> Fence {
        let mut directive = directive();
        directive.members[2].replicator_online = online;
        Fence {
            agent: AGENT,
            directive,
            ..Fence::default()
        }
    }

    fn refusal(fence: &Fence, phases: [&Phase; 2], revision: Revision) -> String {
        let stages = phases.map(|phase| StageState {
            phase: phase.clone(),
            revision,
            since: None,
        });
        obstacle(fence, &node("db3"), &stages).unwrap_or_default()
    }

    #[test]
    fn only_a_replicator_that_has_wholly_stopped_may_be_purged() {
        let (failed, revision) = (&Phase::Failed("why".into()), directive().revision);
        for (online, phases, expected) in [
            (false, [&Phase::Idle, &Phase::Idle], ""),
            (true, [failed, &Phase::Idle], ""),
            (true, [failed, failed], ""),
            (true, [&Phase::Running, &Phase::Running], "is online"),
            (true, [failed, &Phase::Running], "is in error"),
            (true, [&Phase::Connecting, failed], "is in error"),
            (true, [&Phase::Idle, &Phase::Idle], "is online"),
            (
                false,
                [&Phase::Idle, &Phase::Stopping],
                "changing its state",
            ),
        ] {
            let found = refusal(&fence(online), phases, revision);
            assert!(found.contains(expected), "{phases:?}: {found}");
            assert_eq!(found.is_empty(), expected.is_empty(), "{phases:?}");
        }
    }

    #[test]
    fn a_directive_not_yet_acted_on_and_a_promotion_both_hold_it_up() {
        assert!(
            refusal(&fence(true), [&Phase::Failed("why".into()); 2], Revision(0))
                .contains("changing")
        );
        let mut sealed = fence(false);
        sealed.directive.generation = Generation(4);
        assert!(refusal(&sealed, [&Phase::Idle; 2], directive().revision).contains("a promotion"));
    }
}
