use super::*;
use crate::decide::decide;
use crate::observe::Observations;
use crate::raft::Machine;
use crate::state::{State, tests::change};
use scheelite_config::Config;
use scheelite_proto::*;
use std::sync::Arc;

const CONFIG: &str = "[alpha]\nmaster = db1\nmembers = db1, db2, db3\ndurability = strict\n\
    replication-user = u\nreplication-password = p";

struct World(Situation);

fn node(name: &str) -> NodeName {
    name.parse().unwrap()
}

impl World {
    /// Servers that replicate natively from db2, which the configuration does not name.
    fn native() -> Self {
        let config = Arc::new(Config::parse("test.ini".as_ref(), CONFIG, "db3").unwrap());
        let report = |name: &NodeName| AgentReport {
            standing: Standing::Whole,
            replicator: ReplicatorState::Online,
            server: ServerReport {
                state: ServerState::Online,
                writable: *name == node("db2"),
                findings: vec!["it is in use".into()],
                ..ServerReport::default()
            },
            ..AgentReport::default()
        };
        let names = config.members.iter().map(|member| &member.name);
        let seen = Observations {
            reports: names.map(|name| (name.clone(), report(name))).collect(),
            ..Observations::default()
        };
        let (state, seen) = (Arc::default(), Arc::new(seen));
        Self(Situation {
            state,
            seen,
            config,
        })
    }

    fn adopted() -> Self {
        let mut world = Self::native();
        world.adopt();
        world
    }

    fn protected() -> Self {
        let mut world = Self::adopted();
        world.commit(Action::Protect.saying(""));
        world.report("db2", |it| it.server.semi_sync = true);
        world
    }

    fn try_adopt(&self, attempt: Revision) -> Result<Proposal, String> {
        let start = "bin.000003:500".parse().unwrap();
        adopt(&self.0, attempt, &node("db2"), &start)
    }

    fn adopt(&mut self) {
        self.commit(begin_adoption());
        self.commit(self.try_adopt(self.0.state.revision).unwrap());
        self.commit(Action::Finish { success: true }.saying(""));
        for name in ["db1", "db2", "db3"] {
            self.report(name, |it| it.server.findings.clear());
        }
        self.report("db2", |it| it.followers = vec![node("db1"), node("db3")]);
    }

    fn commit(&mut self, proposal: Proposal) {
        let state: &mut State = Arc::make_mut(&mut self.0.state);
        let stored = serde_json::to_string(&change(state, proposal)).unwrap();
        state.apply(serde_json::from_str(&stored).unwrap()).unwrap();
        let reports = Arc::make_mut(&mut self.0.seen).reports.values_mut();
        reports.for_each(|report| report.revision = state.revision);
    }

    fn report(&mut self, name: &str, edit: impl FnOnce(&mut AgentReport)) {
        let reports = &mut Arc::make_mut(&mut self.0.seen).reports;
        edit(reports.get_mut(&node(name)).unwrap());
    }

    fn stores(&mut self, name: &str, first: u64, last: u64) {
        self.report(name, |report| {
            report.first_stored = Some(Seqno(first));
            report.last_stored = Some(Link {
                seqno: Seqno(last),
                generation: Generation(1),
                source: node("db2"),
                position: "bin.000003:900".parse().unwrap(),
            });
        });
    }

    fn verdict(&self) -> Verdict {
        decide(&self.0, &node("db3"))
    }

    fn protects(&self) -> bool {
        let verdict = self.verdict();
        assert_eq!(verdict.changes, []);
        matches!(verdict.errands[..], [Errand::Protect(..)])
    }
}

#[test]
fn servers_in_use_are_not_founded_unasked() {
    let verdict = World::native().verdict();
    assert!(verdict.errands.is_empty() && verdict.changes.is_empty());
    assert!(verdict.alarms[0].ends_with("db1: it is in use"));
}

#[test]
fn an_adoption_begins_unprotected_at_the_given_position() {
    let directive = World::adopted().0.state.directive();
    let reign = directive.reign().unwrap();
    assert_eq!((&reign.primary, reign.epoch), (&node("db2"), Seqno(0)));
    assert_eq!(reign.start.as_ref().unwrap().offset, 500);
    assert!(directive.grant.is_some() && directive.writes_allowed);
}

#[test]
fn a_later_attempt_voids_an_earlier_one() {
    let mut world = World::native();
    world.commit(begin_adoption());
    let attempt = world.0.state.revision;
    world.report("db2", |it| it.server.writable = false);
    let refusal = world.try_adopt(attempt).unwrap_err();
    assert_eq!(refusal, "db2: its server no longer takes writes");
    world.report("db2", |it| it.server.writable = true);
    assert!(world.try_adopt(attempt).is_ok());
    world.commit(begin_adoption());
    assert!(world.try_adopt(attempt).is_err());
}

#[test]
fn even_under_strict_commits_wait_only_once_every_log_could_serve_the_others() {
    let mut world = World::adopted();
    world.stores("db2", 0, 900);
    world.stores("db1", 801, 900);
    world.stores("db3", 0, 799);
    assert!(!world.protects());
    world.stores("db3", 0, 800);
    assert!(world.protects());
    world.report("db2", |it| it.followers.clear());
    assert!(!world.protects());
}

#[test]
fn a_release_commits_only_when_no_commit_waits_and_leaves_nothing_to_manage() {
    let mut world = World::protected();
    let planned = world.0.state.generation;
    assert!(release(&world.0, planned).is_err());
    world.commit(begin_release(&world.0, planned).unwrap());
    assert!(world.0.state.directive().grant.is_some() && !world.protects());
    let refusal = release(&world.0, planned).unwrap_err();
    assert_eq!(refusal, "commits on db2 still wait");
    world.report("db2", |it| it.server.semi_sync = false);
    assert!(release(&world.0, planned.next()).is_err());
    world.commit(release(&world.0, planned).unwrap());

    let (directive, verdict) = (world.0.state.directive(), world.verdict());
    assert!(directive.members.is_empty() && directive.generation > planned);
    assert!(verdict.errands.is_empty() && verdict.changes.is_empty());
    assert_eq!(verdict.alarms, [RELEASED]);

    world.adopt();
    let state = &world.0.state;
    assert_eq!(state.history.limit(planned), Some(Seqno(0)));
    assert_eq!(state.directive().grant, Some(Grant(3)));
    assert_eq!(state.policy, Policy::Automatic);
}

#[test]
fn a_release_that_is_called_off_leads_back_to_protection() {
    let by_policy = |_: &Situation| Some(Action::SetPolicy(Policy::Automatic).saying(""));
    for call_off in [abandon_release, by_policy] {
        let mut world = World::protected();
        let planned = world.0.state.generation;
        world.commit(begin_release(&world.0, planned).unwrap());
        world.report("db2", |it| it.server.semi_sync = false);
        world.commit(call_off(&world.0).unwrap());
        while let Some(change) = world.verdict().changes.into_iter().next() {
            world.commit(change);
        }
        assert!(world.protects() && release(&world.0, planned).is_err());
        assert!(world.0.state.replicas().all(|it| it.replicator_online));
    }
}

#[test]
fn a_replica_that_is_not_at_work_is_named() {
    let mut world = World::protected();
    world.report("db3", |it| it.server.state = ServerState::Stopped);
    let refusal = releasable(&world.0).unwrap_err();
    assert!(refusal.starts_with("db3 is not ready: its server is STOPPED"));
}
