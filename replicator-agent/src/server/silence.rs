//! Tells a server that hangs from one that is slow.
//!
//! It counts what the probes waited and not the clock, so a pause of the agent's own proves nothing.
//! It always takes two probes, of which the second is on a new connection.

use scheelite_proto::ServerState;
use std::time::Duration;

const LONGEST_PROBE: Duration = Duration::from_secs(3);
const SHORTEST_PROBE: Duration = Duration::from_millis(500);

pub struct Silence {
    hang_timeout: Duration,
    /// For how long probes in a row have had no answer of any kind.
    waited: Duration,
}

impl Silence {
    pub fn new(hang_timeout: Duration) -> Self {
        Self {
            hang_timeout,
            waited: Duration::ZERO,
        }
    }

    pub fn has_begun(&self) -> bool {
        !self.waited.is_zero()
    }

    pub fn probe_limit(&self) -> Duration {
        let usual = LONGEST_PROBE.min(self.hang_timeout * 3 / 5);
        match self.hang_timeout.saturating_sub(self.waited) {
            Duration::ZERO => usual,
            left => usual.min(left).max(SHORTEST_PROBE),
        }
    }

    /// How long a probe waited in vain, or None if it had an answer.
    pub fn note(&mut self, waited: Option<Duration>) {
        self.waited = waited.map_or(Duration::ZERO, |waited| self.waited + waited);
    }

    /// For a probe that timed out.
    pub fn diagnosis(&self) -> (ServerState, String) {
        match self.waited {
            Duration::ZERO => (
                ServerState::Saturated,
                "it is alive, and slow to answer".into(),
            ),
            waited if waited < self.hang_timeout => (
                ServerState::Unresponsive,
                format!("no answer in {waited:?}"),
            ),
            _ => (
                ServerState::Hung,
                format!("no answer in {:?}", self.hang_timeout),
            ),
        }
    }
}

#[test]
fn a_hang_takes_the_whole_timeout_and_any_answer_starts_it_anew() {
    for (seconds, probes) in [(2, 2), (5, 2), (10, 4)] {
        let mut silence = Silence::new(Duration::from_secs(seconds));
        for _ in 0..2 {
            for _ in 0..probes {
                assert_ne!(silence.diagnosis().0, ServerState::Hung);
                silence.note(Some(silence.probe_limit()));
            }
            assert_eq!(silence.diagnosis().0, ServerState::Hung);
            assert_eq!(silence.waited.as_secs(), seconds);
            silence.note(None);
        }
    }
}
