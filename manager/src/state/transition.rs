//! What each entry of the Raft log does to the state.

use super::change::shortened;
use super::{
    Action, Availability, Change, Conflict, Finished, Founder, Maintenance, Member, Operation,
    Promotion, Purpose, Shun, State, Step, Task, Unprotected,
};
use crate::raft::Machine;
use scheelite_proto::{
    Admission, AgentId, BinlogPosition, Designation, Event, Link, NodeName, Policy, Reign, Seqno,
    Terms, Timestamp, Window,
};

pub const EVENTS_KEPT: usize = 2000;
const RESULTS_KEPT: usize = 16;

impl Machine for State {
    type Change = Change;
    type Outcome = Result<(), Conflict>;

    fn apply(&mut self, change: Change) -> Self::Outcome {
        let forced = matches!(change.proposal.action, Action::Restart(_));
        if change.based_on != self.revision && !forced {
            return Err(Conflict);
        }
        self.revision = self.revision.next();
        self.act(&change);
        self.forget_failed_provisions();
        let begins = matches!(
            change.proposal.action,
            Action::Begin(_)
                | Action::Found { .. }
                | Action::Enlist(_)
                | Action::Restart(_)
                | Action::Copy(super::CopyEntry::Replaced(_))
        );
        self.events.push_back(Event {
            number: self.revision.0,
            time: change.time,
            actor: change.actor,
            operation: (change.step || begins).then_some(self.last_operation),
            alarm: change.proposal.alarm,
            text: change.proposal.text,
        });
        self.events
            .drain(..self.events.len().saturating_sub(EVENTS_KEPT));
        Ok(())
    }
}

impl State {
    fn act(&mut self, change: &Change) {
        let now = change.time;
        match change.proposal.action.clone() {
            Action::Found { members, primary } => self.found(members, &primary, change),
            Action::Custody(step) => self.change_custody(step, change),
            Action::Admit { node, agent } => self.admit(&node, agent),
            Action::Enlist(newcomer) => self.enlist(newcomer, change),
            Action::SetVote { node, vote } => self.edit(&node, |member| member.vote = vote),
            Action::Dismiss(node) => self.dismiss(&node),
            Action::Restart(restart) => self.restart(restart, change),
            Action::SetAsynchronous(on) => self.set_asynchronous(on),
            Action::SetPolicy(Policy::Maintenance) => self.maintain(Terms::default(), change),
            Action::SetPolicy(policy) => self.set_policy(policy),
            Action::Maintain(terms) => self.maintain(terms, change),
            Action::Designate {
                node,
                designation,
                on,
            } => self.edit(&node, |member| match designation {
                Designation::Archive => member.archive = on,
                Designation::Standby => member.standby = on,
            }),
            Action::Notice { node, id } => self.edit(&node, |member| member.noticed = Some(id)),
            Action::PassedOn { alarm } => self.alarms_passed_on = alarm,
            Action::NoteDisk { node, state } => self.edit(&node, |member| member.disk = state),
            Action::ClearBackoff => self.failovers_in_a_row = 0,
            Action::SetReplicator {
                node,
                online,
                restart,
            } => self.edit(&node, |member| {
                member.replicator_online = online;
                member.stranded.take_if(|_| online);
                member.restarts += u64::from(restart);
                if online {
                    member.orders.resume();
                }
            }),
            Action::Order {
                node,
                orders,
                online,
                restart,
            } => self.edit(&node, |member| {
                (member.orders, member.replicator_online) = (orders, online);
                member.stranded.take_if(|_| restart);
                member.restarts += u64::from(restart);
            }),
            Action::SetAvailability { node, availability } => {
                self.edit(&node, |member| member.set_availability(availability, now));
            }
            Action::Unprotect {
                reason,
                releases_commits,
            } => self.grant(reason, releases_commits),
            Action::SetStalled(stalled) => self.stalled = stalled,
            Action::Protect => self.unprotected = None,
            Action::Begin(task) => self.begin(task, change),
            Action::Enter(step) => self.enter(step),
            Action::Revert { reason } => self.revert(reason),
            Action::Appoint { last } => self.appoint(last, now),
            Action::Start { position } => self.start(position),
            Action::Rejoin { node, obstacle } => self.edit(&node, |member| {
                member.led = member.led.filter(|_| obstacle.is_some());
                member.obstacle = obstacle;
            }),
            Action::NoteErrant { node, errant } => self.edit(&node, |it| it.errant = Some(errant)),
            Action::AcceptErrant { node, id } => self.edit(&node, |member| {
                (member.errant, member.accepted) = (None, Some(id));
                member.set_availability(Availability::Online, now);
            }),
            Action::Strand { node, stranded } => {
                self.edit(&node, |it| it.stranded = Some(stranded))
            }
            Action::Note => {}
            Action::Copy(entry) => self.note_copy(entry, change),
            Action::Finish { success } => self.finish(success, change.proposal.text.clone()),
        }
    }

    pub(super) fn edit(&mut self, node: &NodeName, edit: impl FnOnce(&mut Member)) {
        if let Some(member) = self.members.iter_mut().find(|member| member.name == *node) {
            edit(member);
        }
    }

    /// Setting AUTOMATIC resumes every replicator but those of shunned nodes, whatever held it.
    fn set_policy(&mut self, policy: Policy) {
        (self.policy, self.maintenance) = (policy, None);
        for member in &mut self.members {
            member.orders.held &= policy != Policy::Automatic || member.shunned();
        }
    }

    pub(super) fn maintain(&mut self, Terms { millis, reason }: Terms, change: &Change) {
        let window = Window {
            actor: change.actor.clone(),
            since: change.time,
            until: millis.map(|millis| Timestamp(change.time.0.saturating_add(millis))),
            then: self.policy_after_maintenance(),
            reason: reason.map(shortened),
        };
        let revision = self.revision;
        (self.policy, self.maintenance) =
            (Policy::Maintenance, Some(Maintenance { revision, window }));
    }

    fn promotion_mut(&mut self) -> Option<&mut Promotion> {
        match &mut self.operation.as_mut()?.task {
            Task::Promotion(promotion) => Some(promotion),
            _ => None,
        }
    }

    pub(super) fn found(&mut self, founders: Vec<Founder>, primary: &NodeName, change: &Change) {
        let member = |founder| Member::new(founder, true, change.time);
        self.members = founders.into_iter().map(member).collect();
        self.generation = self.generation.next();
        self.open_reign(primary, Seqno(0));
        self.begin(
            Task::Promotion(Promotion::new(Purpose::Start, primary, primary)),
            change,
        );
    }

    fn admit(&mut self, node: &NodeName, agent: AgentId) {
        self.edit(node, |member| {
            member.admission = Admission {
                agent,
                founding: false,
            }
        });
        // The new agent does not know whether its predecessor gave the grant up.
        if let Some(old) = self.unprotected.take() {
            self.grant(old.reason, old.releases_commits);
        }
    }

    pub(super) fn grant(&mut self, reason: String, releases_commits: bool) {
        self.last_grant = self.last_grant.next();
        self.unprotected = Some(Unprotected {
            grant: self.last_grant,
            reason,
            releases_commits,
        });
    }

    pub(super) fn begin(&mut self, task: Task, change: &Change) {
        if let Some(running) = &self.operation {
            self.finish(false, format!("the {} gave way to a {task}", running.task));
        }
        self.last_operation = self.last_operation.next();
        self.operation = Some(Operation {
            id: self.last_operation,
            actor: change.actor.clone(),
            task,
        });
        if let Some(step) = self.promotion().map(|promotion| promotion.step) {
            self.enter(step);
        }
    }

    fn enter(&mut self, step: Step) {
        let Some(promotion) = self.promotion_mut() else {
            return;
        };
        promotion.step = step;
        if step == Step::Seal {
            self.generation = self.generation.next();
        }
    }

    fn revert(&mut self, reason: String) {
        let Some(promotion) = self.promotion_mut() else {
            return;
        };
        (promotion.to, promotion.reverted) = (promotion.from.clone(), Some(reason));
        let step = if promotion.step == Step::Seal {
            Step::Seal
        } else {
            Step::Open
        };
        self.enter(step);
    }

    fn appoint(&mut self, last: Option<Link>, now: Timestamp) {
        let Some(Promotion {
            purpose, from, to, ..
        }) = self.promotion().cloned()
        else {
            return;
        };
        if purpose == Purpose::Restart {
            self.forget_reigns_after(&to, last.as_ref());
        }
        let Some(ending) = self.history.reigns.last_mut() else {
            return;
        };
        let own = last.filter(|last| last.generation == ending.generation);
        let epoch = own.as_ref().map_or(ending.epoch, |last| last.seqno.next());
        ending.end = own.map(|last| last.position).or(ending.start.clone());
        self.open_reign(&to, epoch);
        self.enter(Step::Apply);
        // The same node may hold unprotected commits that are still not in the log.
        if from == to {
            return;
        }
        let unprotected = self.unprotected.take().is_some();
        self.declare_exposure();
        self.edit(&to, |member| {
            member.standby = false;
            member.set_availability(Availability::Online, now)
        });
        let shun = if purpose == Purpose::Switch {
            Shun::Switched { to }
        } else {
            self.failovers_in_a_row = self.failovers_in_a_row.saturating_add(1);
            Shun::FailedOver { to }
        };
        self.edit(&from, |member| {
            member.left_unprotected = unprotected;
            if !member.shunned_manually() {
                member.set_availability(Availability::Shunned(shun), now);
            }
        });
    }

    fn open_reign(&mut self, primary: &NodeName, epoch: Seqno) {
        let (generation, primary) = (self.generation, primary.clone());
        self.history.reigns.push(Reign {
            generation,
            primary,
            epoch,
            start: None,
            end: None,
        });
    }

    pub(super) fn start(&mut self, position: BinlogPosition) {
        let Some(reign) = self.history.reigns.last_mut() else {
            return;
        };
        reign.start = Some(position);
        let (primary, generation) = (reign.primary.clone(), reign.generation);
        self.edit(&primary, |member| member.led = Some(generation));
        self.enter(Step::Open);
    }

    fn finish(&mut self, success: bool, summary: String) {
        self.note_end_of_provisioning(success);
        let purpose = self.promotion().map(|promotion| promotion.purpose);
        let Some(Operation { id, .. }) = self.operation.take() else {
            return;
        };
        self.abandon_change_of_members();
        self.finished.push_back(Finished {
            id,
            purpose,
            success,
            summary,
        });
        self.finished
            .drain(..self.finished.len().saturating_sub(RESULTS_KEPT));
    }
}
