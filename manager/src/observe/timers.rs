//! How long things have been as they are. `now` is always the tracker's monotonic time.

use crate::decide::{health, progress};
use crate::state::{Finished, Purpose, State};
use scheelite_proto::{
    AgentReport, Generation, NodeName, OperationId, Revision, ServerState, Timestamp,
};
use std::collections::BTreeMap;
use std::time::Duration;

const RECOVERY_PAUSE: Duration = Duration::from_secs(10);
const PACE_KNOWN: Duration = Duration::from_secs(2);

type Reports = BTreeMap<NodeName, AgentReport>;

#[derive(Default)]
pub struct Timers {
    /// When this generation's commits were first seen not to flow.
    starving: Option<(Generation, Duration)>,
    /// When the newest operation was first seen to have failed.
    failure: Option<(OperationId, Duration)>,
    /// When the MAINTENANCE that this revision set will be over.
    maintenance_end: Option<(Revision, Duration)>,
    /// When this count of failovers in a row was first seen.
    failovers: Option<(u32, Duration)>,
    /// When this generation's candidate was first seen applying, and how much it had left.
    applying: Option<(Generation, (Duration, u64))>,
}

impl Timers {
    pub fn since_failover(&mut self, state: &State, now: Duration) -> Duration {
        let count = Some(state.failovers_in_a_row).filter(|count| *count > 0);
        self.failovers = count.map(|count| since(self.failovers, count, now));
        (self.failovers).map_or(Duration::ZERO, |(_, seen)| whole_seconds(now - seen))
    }

    pub fn apply_estimate(
        &mut self,
        state: &State,
        reports: &Reports,
        now: Duration,
    ) -> Option<Duration> {
        let left = progress::left_to_apply(state, reports)?;
        let first = since(self.applying, state.generation, (now, left));
        self.applying = Some(first);
        let (began, at_first) = first.1;
        let spent = (now - began).as_secs().checked_mul(left)?;
        let estimate = spent.checked_div(at_first.saturating_sub(left))?;
        (now - began >= PACE_KNOWN).then(|| Duration::from_secs(estimate.max(1)))
    }

    /// The wall clock is read once, to learn what is left, so setting it later changes nothing.
    pub fn maintenance_over(
        &mut self,
        state: &State,
        clock: Timestamp,
        now: Duration,
    ) -> Option<Revision> {
        let maintenance = state.maintenance.as_ref()?;
        let window = &maintenance.window;
        let left = window
            .until?
            .millis_since(Timestamp(clock.0.max(window.since.0)));
        let end = now.saturating_add(Duration::from_millis(left));
        let (revision, end) = since(self.maintenance_end, maintenance.revision, end);
        self.maintenance_end = Some((revision, end));
        (now >= end).then_some(revision)
    }

    pub fn starving_for(
        &mut self,
        state: &State,
        reports: &Reports,
        now: Duration,
    ) -> Option<Duration> {
        let starving = state.reign().filter(|reign| {
            let should_lead = state
                .primary()
                .is_some_and(|primary| primary.replicator_online);
            reports.get(&reign.primary).is_some_and(|report| {
                let up = report.server.state == ServerState::Online && report.log_fault.is_none();
                should_lead && up && !health::commits_can_flow(state, report)
            })
        });
        self.starving = starving.map(|reign| since(self.starving, reign.generation, now));
        self.starving.map(|(_, since)| now - since)
    }

    /// Whether promotions, and whether repairs, are held back after a failure.
    pub fn cooling(&mut self, state: &State, now: Duration) -> (bool, bool) {
        let failed = state.finished.back().filter(|last| !last.success);
        self.failure = failed.map(|last| since(self.failure, last.id, now));
        let Some((last, (_, since))) = failed.zip(self.failure) else {
            return (false, false);
        };
        let ago = now - since;
        (
            ago < promotion_pause(state),
            last.purpose.is_none() && ago < RECOVERY_PAUSE,
        )
    }
}

/// Doubles with each attempt in a row that failed. One alone delays nothing, because its candidate
/// may just have died, and neither does an operator's switch.
fn promotion_pause(state: &State) -> Duration {
    let failed = |it: &&Finished| {
        !it.success && it.purpose.is_some_and(|purpose| purpose != Purpose::Switch)
    };
    match state.finished.iter().rev().take_while(failed).count() {
        0 | 1 => Duration::ZERO,
        attempts => Duration::from_secs(1 << (attempts - 1).min(5)),
    }
}

/// So that the observations do not change with every tick.
fn whole_seconds(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs())
}

/// Keeps what held when `key` was first seen.
fn since<K: PartialEq, T>(known: Option<(K, T)>, key: K, now: T) -> (K, T) {
    known
        .filter(|(known, _)| *known == key)
        .unwrap_or((key, now))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_failovers_back_off_and_failed_switches_do_not() {
        let pause = |purpose, attempts| {
            let failure = Finished {
                id: OperationId(1),
                purpose: Some(purpose),
                success: false,
                summary: String::new(),
            };
            promotion_pause(&State {
                finished: vec![failure; attempts].into(),
                ..State::default()
            })
            .as_secs()
        };
        assert_eq!(
            [1, 2, 3, 16].map(|attempts| pause(Purpose::Failover, attempts)),
            [0, 2, 4, 32]
        );
        assert_eq!(pause(Purpose::Switch, 5), 0);
    }

    #[test]
    fn maintenance_ends_on_time_whatever_the_clock_is_set_to_meanwhile() {
        let (revision, mut timers) = (Revision(7), Timers::default());
        let window = scheelite_proto::Window {
            actor: "dba".into(),
            since: Timestamp(10_000),
            until: Some(Timestamp(70_000)),
            then: scheelite_proto::Policy::Manual,
            reason: None,
        };
        let state = State {
            maintenance: Some(crate::state::Maintenance { revision, window }),
            ..State::default()
        };
        // This manager starts with 40 of the 60 seconds left.
        let over = [(0, 30_000), (39, 9_000_000), (40, 0)].map(|(seconds, clock)| {
            let now = Duration::from_secs(seconds);
            timers.maintenance_over(&state, Timestamp(clock), now)
        });
        assert_eq!(over, [None, None, Some(revision)]);
    }

    #[test]
    fn the_estimate_follows_the_candidates_pace() {
        let (state, mut timers) = (crate::state::tests::applying(1000), Timers::default());
        let estimates =
            [(0, 99), (1, 199), (2, 299), (8, 299), (9, 999)].map(|(seconds, seqno)| {
                let now = Duration::from_secs(seconds);
                let applied = Some(scheelite_proto::Link {
                    seqno: scheelite_proto::Seqno(seqno),
                    generation: Generation(1),
                    source: "db1".parse().unwrap(),
                    position: "bin.000001:4".parse().unwrap(),
                });
                let report = AgentReport {
                    applied,
                    ..AgentReport::default()
                };
                let reports = [("db2".parse().unwrap(), report)].into();
                let estimate = timers.apply_estimate(&state, &reports, now);
                estimate.map(|time| time.as_secs())
            });
        assert_eq!(estimates, [None, None, Some(7), Some(28), None]);
    }
}
