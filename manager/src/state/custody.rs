//! The entries by which servers that replicate by other means become a service, and cease to be one.

use super::{Change, Founder, State};
use scheelite_proto::{BinlogPosition, NodeName, Policy, Terms};
use serde::{Deserialize, Serialize};

/// The reasons of the two grants. Stored states are known by these words, so they must not change.
const ADOPTED: &str = "it has just been adopted, and the logs are catching up";
const RELEASING: &str = "it is being released to native replication";

/// A release whose command has died keeps the managers from acting for no longer than this.
const RELEASE_MILLIS: u64 = 10 * 60 * 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Custody {
    /// It only takes a revision, which names this attempt and voids any earlier one.
    BeginAdoption,
    /// Founds the service on a primary that takes writes, whose commits do not wait yet.
    Adopt {
        members: Vec<Founder>,
        primary: NodeName,
        start: BinlogPosition,
    },
    BeginRelease,
    AbandonRelease,
    /// Leaves no member and no history. Generations and grants go on counting, so that nothing which
    /// an agent remembers of this service can pass for part of a later one.
    Release,
}

impl State {
    pub fn is_just_adopted(&self) -> bool {
        self.is_unprotected_because(ADOPTED)
    }

    /// Ending MAINTENANCE, or putting a replicator online, calls a release off.
    pub fn is_being_released(&self) -> bool {
        self.is_unprotected_because(RELEASING)
            && self.policy == Policy::Maintenance
            && self.replicas().all(|member| !member.replicator_online)
    }

    fn is_unprotected_because(&self, reason: &str) -> bool {
        (self.unprotected.as_ref()).is_some_and(|it| it.reason == reason)
    }

    pub(super) fn change_custody(&mut self, step: Custody, change: &Change) {
        match step {
            Custody::BeginAdoption => {}
            Custody::Adopt {
                members,
                primary,
                start,
            } => {
                (self.released_with, self.released_replicas) = Default::default();
                self.found(members, &primary, change);
                self.start(start);
                self.grant(ADOPTED.into(), true);
            }
            Custody::BeginRelease => {
                if self.policy != Policy::Maintenance {
                    let (millis, reason) = (Some(RELEASE_MILLIS), Some(RELEASING.into()));
                    self.maintain(Terms { millis, reason }, change);
                }
                self.set_replicas_online(false);
                self.grant(RELEASING.into(), true);
            }
            Custody::AbandonRelease => {
                let window = self.maintenance.as_ref().map(|it| &it.window);
                if window.is_some_and(|it| it.reason.as_deref() == Some(RELEASING)) {
                    (self.policy, self.maintenance) = (self.policy_after_maintenance(), None);
                }
                self.set_replicas_online(true);
                if self.asynchronous {
                    self.declare_exposure();
                }
            }
            Custody::Release => {
                *self = Self {
                    released_with: self.primary().map(|primary| primary.name.clone()),
                    released_replicas: self.replicas().map(|it| it.name.clone()).collect(),
                    policy: self.policy_after_maintenance(),
                    generation: self.generation.next(),
                    revision: self.revision,
                    last_grant: self.last_grant,
                    last_operation: self.last_operation,
                    alarms_passed_on: self.alarms_passed_on,
                    events: std::mem::take(&mut self.events),
                    ..Self::default()
                };
            }
        }
    }

    fn set_replicas_online(&mut self, online: bool) {
        let replicas: Vec<_> = self.replicas().map(|it| it.name.clone()).collect();
        for replica in &replicas {
            self.edit(replica, |member| member.replicator_online = online);
        }
    }
}
