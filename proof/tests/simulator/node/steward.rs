//! Keeps the server as the stance wants it, one statement at a time.

use super::Node;
use crate::env::{Env, Sabotage};
use scheelite_replicator_agent::internals::stance::ServerDuty;

pub enum Chore {
    Depose,
    Freeze,
    SemiSync(bool),
}

impl Node {
    pub(super) fn next_chore(&self, env: &Env) -> Option<Chore> {
        let server = self.server.as_ref().filter(|server| server.running)?;
        let (writable, semi_sync) = (server.writable.is_some(), server.semi_sync);
        let waiting = !server.waiting.is_empty();
        match self.agent.stance.server {
            ServerDuty::Primary {
                commits_wait,
                writes_allowed,
            } => {
                let impatient =
                    env.sabotage == Some(Sabotage::NoGrant) && self.followers().is_empty();
                let commits_wait = commits_wait && !impatient;
                if semi_sync != commits_wait {
                    return Some(Chore::SemiSync(commits_wait));
                }
                (writable && !writes_allowed).then_some(Chore::Freeze)
            }
            ServerDuty::Deposed if writable || waiting => Some(Chore::Depose),
            ServerDuty::Deposed if !semi_sync => Some(Chore::SemiSync(true)),
            ServerDuty::Replica { .. } if waiting || (writable && semi_sync) => Some(Chore::Depose),
            ServerDuty::Replica { .. } if semi_sync => Some(Chore::SemiSync(false)),
            ServerDuty::Replica { keep_read_only } if keep_read_only && writable => {
                Some(Chore::Freeze)
            }
            _ => None,
        }
    }

    pub(super) fn do_chore(&mut self, env: &mut Env) {
        match (self.next_chore(env), &mut self.server) {
            (Some(Chore::Depose), Some(server)) => server.depose(),
            (Some(Chore::Freeze), Some(server)) => server.writable = None,
            (Some(Chore::SemiSync(on)), Some(server)) => server.set_semi_sync(on, env),
            _ => {}
        }
    }
}
