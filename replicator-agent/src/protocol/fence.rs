//! The seal: the promises that an agent has made, and which directives it still takes.

use scheelite_proto::{Admission, AgentId, Directive, Generation, Grant, NodeName, Standing};
use serde::{Deserialize, Serialize};

/// Stored durably, and apart from the log.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub agent: AgentId,
    /// The newest directive. Its generation is the seal.
    pub directive: Directive,
    pub given_up: Grant,
    /// The generation in which an operator let commits go with no grant, until they are accounted for.
    pub released: Option<Generation>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("generation {offered} is not the one that this agent is sealed at, which is {sealed}")]
pub struct WrongGeneration {
    pub offered: Generation,
    pub sealed: Generation,
}

/// What taking a newer directive involves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Adoption {
    pub fence: Fence,
    /// It makes a promise, so it must be on disk before anyone acts on it.
    pub binding: bool,
    /// It admits this agent in place of one whose log is gone.
    pub replaces_lost_log: bool,
}

impl Fence {
    pub fn sealed(&self) -> Generation {
        self.directive.generation
    }

    /// Records, senders and commands count only at exactly the sealed generation.
    pub fn admit(&self, offered: Generation) -> Result<(), WrongGeneration> {
        let sealed = self.sealed();
        if offered == sealed {
            Ok(())
        } else {
            Err(WrongGeneration { offered, sealed })
        }
    }

    /// None for a directive that is no news.
    pub fn adopt(&self, node: &NodeName, directive: Directive) -> Option<Adoption> {
        if directive.revision <= self.directive.revision || directive.generation < self.sealed() {
            return None;
        }
        let fence = Self {
            directive,
            agent: self.agent,
            given_up: self.given_up,
            released: self.released,
        };
        let admitted = fence
            .admission(node)
            .filter(|_| self.admission(node).is_none());
        Some(Adoption {
            binding: admitted.is_some()
                || fence.sealed() > self.sealed()
                || fence.directive.quorum() != self.directive.quorum(),
            replaces_lost_log: admitted.is_some_and(|admission| !admission.founding),
            fence,
        })
    }

    /// The grant that lets commits go unreplicated, unless it has been given up.
    pub fn grant(&self) -> Option<Grant> {
        self.directive.grant.filter(|grant| *grant > self.given_up)
    }

    pub fn is_released(&self) -> bool {
        self.released == Some(self.sealed())
    }

    pub fn lets_commits_go(&self) -> bool {
        self.grant().is_some() || self.is_released()
    }

    pub fn admission(&self, node: &NodeName) -> Option<Admission> {
        self.directive
            .duty(node)?
            .admission
            .filter(|admission| admission.agent == self.agent)
    }

    /// The reign that `node` has led and not rejoined after.
    pub fn led(&self, node: &NodeName) -> Option<Generation> {
        self.directive.duty(node)?.led
    }

    pub fn standing(&self, node: &NodeName, lost_records: bool) -> Standing {
        match self.admission(node) {
            None => Standing::Unadmitted,
            Some(_) if lost_records => Standing::Refilling,
            Some(_) => Standing::Whole,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;
    use scheelite_proto::Revision;

    fn fence() -> Fence {
        Fence {
            agent: AGENT,
            directive: directive(),
            ..Fence::default()
        }
    }

    fn offer(revision: u64, generation: u64) -> Option<Adoption> {
        let offered = Directive {
            revision: Revision(revision),
            generation: Generation(generation),
            ..directive()
        };
        fence().adopt(&node("db3"), offered)
    }

    #[test]
    fn the_seal_only_rises() {
        assert_eq!(offer(20, 3), None);
        assert_eq!(offer(99, 2), None);
        assert!(!offer(21, 3).unwrap().binding);
        let sealed = offer(21, 4).unwrap();
        assert!(sealed.binding);
        assert!(sealed.fence.admit(Generation(3)).is_err());
        assert!(sealed.fence.admit(Generation(4)).is_ok());
    }

    #[test]
    fn a_grant_once_given_up_is_never_used() {
        let mut fence = fence();
        fence.directive.grant = Some(Grant(2));
        assert_eq!(fence.grant(), Some(Grant(2)));
        fence.given_up = Grant(2);
        assert_eq!(fence.grant(), None);
    }

    #[test]
    fn a_release_ends_with_its_generation() {
        let released = Fence {
            released: Some(Generation(3)),
            ..fence()
        };
        assert!(released.lets_commits_go());
        let seal = offer(21, 4).unwrap().fence.directive;
        let sealed = released.adopt(&node("db2"), seal).unwrap().fence;
        assert!(sealed.released.is_some() && !sealed.lets_commits_go());
    }

    #[test]
    fn a_change_of_the_majority_must_be_saved() {
        let mut changing = offer(21, 3).unwrap().fence.directive;
        changing.members[0].vote = scheelite_proto::Vote::Losing;
        assert!(fence().adopt(&node("db2"), changing).unwrap().binding);
    }

    #[test]
    fn a_new_disk_counts_for_nothing_until_admitted_and_then_must_refill() {
        let db3 = node("db3");
        let blank = Fence {
            agent: AgentId(8),
            ..Fence::default()
        };
        let seen = blank.adopt(&db3, directive()).unwrap().fence;
        assert_eq!(seen.standing(&db3, false), Standing::Unadmitted);

        let mut admitting = Directive {
            revision: Revision(21),
            ..directive()
        };
        admitting.members[2].admission = Some(Admission {
            agent: AgentId(8),
            founding: false,
        });
        let adoption = seen.adopt(&db3, admitting).unwrap();
        assert!(adoption.binding && adoption.replaces_lost_log);
        assert_eq!(adoption.fence.standing(&db3, true), Standing::Refilling);
    }
}
