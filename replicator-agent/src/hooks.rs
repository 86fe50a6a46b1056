//! Tells the operator's programs of this node's role.
//!
//! Nothing records that a hook has run. An agent that starts runs the one for its role, so a crash
//! can repeat a hook and never loses it.

use crate::agent::Agent;
use crate::protocol::stance::ServerDuty;
use crate::server::Server;
use crate::trouble::Result;
use scheelite_config::Hooks;
use scheelite_proto::{Generation, Incarnation};
use std::convert::Infallible;
use std::time::Duration;

/// Nothing announces a new follower.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Each run of the server is told of, because a reboot loses what the hook set up.
    Promoted(Generation, Incarnation),
    Demoted,
}

pub async fn run(agent: &Agent, server: &Server, hooks: &Hooks) -> Result<Infallible> {
    let (mut fence, mut facts) = (agent.store.fence.clone(), server.facts.subscribe());
    let mut told = None;
    loop {
        if let Some(role) = role(agent, server).filter(|now| Some(*now) != told) {
            tell(agent, hooks, role).await;
            told = Some(role);
            continue;
        }
        let unproven = told.is_none() && (hooks.promote.is_some() || hooks.demote.is_some());
        tokio::select! {
            changed = fence.changed() => changed?,
            changed = facts.changed() => changed?,
            () = tokio::time::sleep(LOOK_AGAIN), if unproven => {}
        }
    }
}

fn role(agent: &Agent, server: &Server) -> Option<Role> {
    let (fence, report) = (agent.fence(), server.facts.borrow().report.clone());
    let appointed = (fence.directive.history.current()).is_some_and(|it| it.primary == agent.name);
    match agent.stance().server {
        ServerDuty::Untouched => None,
        ServerDuty::Replica { .. } if appointed => None,
        ServerDuty::Deposed | ServerDuty::Replica { .. } => Some(Role::Demoted),
        ServerDuty::Primary { .. } => {
            // An agent that has just started may have been replaced meanwhile, and not know it.
            let followers = agent.lead.borrow().as_ref().map(|it| it.followers());
            let follows =
                |node: &_| *node == agent.name || followers.iter().any(|it| it.contains(node));
            let current = report.opened || fence.directive.quorum().is_met(follows);
            let promoted = Role::Promoted(fence.sealed(), report.incarnation);
            (report.writable && current).then_some(promoted)
        }
    }
}

async fn tell(agent: &Agent, hooks: &Hooks, role: Role) {
    let (event, program) = match role {
        Role::Promoted(..) => ("promote", &hooks.promote),
        Role::Demoted => ("demote", &hooks.demote),
    };
    let Some(program) = program else {
        return;
    };
    let fence = agent.fence();
    let primary = fence.directive.reign().map(|it| it.primary.to_string());
    let facts = [
        ("EVENT", event.to_owned()),
        ("SERVICE", agent.config.service.to_string()),
        ("NODE", agent.name.to_string()),
        ("GENERATION", fence.sealed().to_string()),
        ("PRIMARY", primary.unwrap_or_default()),
    ];
    if let Err(failure) = scheelite_hooks::run(program, &facts, agent.config.hook_timeout).await {
        let (node, program) = (&agent.name, program.display());
        agent.raise(format!(
            "the on-{event} hook of {node}, {program}, {failure}"
        ));
    }
}
