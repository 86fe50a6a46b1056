//! Tells a server that hangs from one that is slow.
//!
//! It counts what the probes waited and not the clock, so a pause of the agent's own proves nothing.
//! It always takes two probes, of which the second is on a new connection.

use scheelite_proto::ServerState;
use std::time::Duration;

const LONGEST_PROBE: Duration = Duration::from_secs(3);
const SHORTEST_PROBE: Duration = Duration::from_millis(500);

pub enum Probe {
    Ended,
    /// It timed out, but the server showed that it is alive.
    Slow,
    /// It waited this long in vain.
    Silent(Duration),
}

pub struct Silence {
    hang_timeout: Duration,
    /// For how long probes in a row have had no answer of any kind.
    waited: Duration,
    /// One of the last two probes was slow. It takes both to hear from a busy server.
    busy: bool,
}

impl Silence {
    pub fn new(hang_timeout: Duration) -> Self {
        Self {
            hang_timeout,
            waited: Duration::ZERO,
            busy: false,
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

    pub fn note(&mut self, probe: Probe) {
        (self.waited, self.busy) = match probe {
            Probe::Ended => (Duration::ZERO, false),
            Probe::Slow => (Duration::ZERO, true),
            Probe::Silent(waited) => (self.waited + waited, self.busy && !self.has_begun()),
        };
    }

    /// For a probe that timed out.
    pub fn diagnosis(&self) -> (ServerState, String) {
        match self.waited {
            _ if self.busy => (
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
                silence.note(Probe::Silent(silence.probe_limit()));
            }
            assert_eq!(silence.diagnosis().0, ServerState::Hung);
            assert_eq!(silence.waited.as_secs(), seconds);
            silence.note(Probe::Ended);
        }
    }
}

#[test]
fn a_busy_server_stays_saturated_until_it_hangs() {
    use ServerState::{Hung, Saturated, Unresponsive};
    let mut silence = Silence::new(Duration::from_secs(5));
    let states = [false, true, false, true, false, false].map(|alive| {
        silence.note(match alive {
            true => Probe::Slow,
            false => Probe::Silent(silence.probe_limit()),
        });
        silence.diagnosis().0
    });
    assert_eq!(states[0], Unresponsive);
    assert_eq!(states[1..5], [Saturated; 4]);
    assert_eq!(states[5], Hung);
}
