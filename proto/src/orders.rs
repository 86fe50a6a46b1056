//! What operators tell one replicator, beyond online and offline.

use crate::{BinlogPosition, Generation, ParseError, Revision, Seqno, Timestamp};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Raft keeps them, so they outlast a restart of the agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Orders {
    /// The change that last set the stops, which tells them from equal ones given before.
    pub given: Revision,
    /// The replicator goes offline at whichever comes first.
    pub stops: Vec<Stop>,
    /// These move the position, and are not applied.
    pub skips: Vec<Span>,
    /// It has gone offline at a stop. The stops end when it is next put online.
    pub reached: bool,
    /// AUTOMATIC does not put it online.
    pub held: bool,
    /// It was taken offline without finishing the work in hand.
    pub immediate: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    /// After this transaction.
    Seqno(Seqno),
    /// After the last transaction that ends by this place in that reign's binlog.
    Event(Generation, BinlogPosition),
    /// After a heartbeat of this name, or any that an operator wrote.
    Heartbeat(Option<String>),
    /// Before the first transaction of this time or later.
    Time(Timestamp),
}

/// Seqnos, written `12-14` or `12`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub first: Seqno,
    pub last: Seqno,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Instruction {
    /// Each list that is not empty replaces the one in force.
    Online { stops: Vec<Stop>, skips: Vec<Span> },
    /// It also withdraws the stops and the skips.
    Offline { immediate: bool },
    /// Adds stops.
    Defer(Vec<Stop>),
    /// Takes the replicator offline under any policy, for the repair that this sentence records.
    Hold(String),
    /// Only puts this sentence into the audit log.
    Record(String),
}

impl Orders {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// For a replicator that is put online. A stop that it has not reached still stands.
    pub fn resume(&mut self) {
        if self.reached {
            (self.given, self.stops) = Default::default();
        }
        (self.reached, self.held, self.immediate) = (false, false, false);
    }

    pub fn skips(&self, seqno: Seqno) -> bool {
        (self.skips.iter()).any(|span| (span.first..=span.last).contains(&seqno))
    }

    /// Such as "after seqno 7 or after a heartbeat".
    pub fn stops_in_words(&self) -> String {
        joined(&self.stops, " or ")
    }

    pub fn skips_in_words(&self) -> String {
        joined(&self.skips, ",")
    }
}

fn joined(items: &[impl ToString], separator: &str) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    items.join(separator)
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seqno(seqno) => write!(f, "after seqno {seqno}"),
            Self::Event(_, position) => write!(f, "after event {position}"),
            Self::Heartbeat(None) => f.write_str("after a heartbeat"),
            Self::Heartbeat(Some(name)) => write!(f, "after the heartbeat '{name}'"),
            Self::Time(time) => write!(f, "before {}", time.rfc3339()),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first == self.last {
            true => self.first.fmt(f),
            false => write!(f, "{}-{}", self.first, self.last),
        }
    }
}

impl FromStr for Span {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let seqno = |text: &str| text.trim().parse().ok().map(Seqno);
            let (first, last) = (seqno(first)?, seqno(last)?);
            (first <= last).then_some(Self { first, last })
        };
        parse().ok_or_else(|| ParseError::new(text, "a seqno or a rising range such as 12-14"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_single_seqnos_or_rising_ranges() {
        let orders = Orders {
            skips: ["10", "12-14"].map(|it| it.parse().unwrap()).into(),
            ..Orders::default()
        };
        let skipped: Vec<_> = (0..20).filter(|it| orders.skips(Seqno(*it))).collect();
        assert_eq!(skipped, [10, 12, 13, 14]);
        assert_eq!(orders.skips_in_words(), "10,12-14");
        for text in ["", "-1", "14-12", "1-", "1-2-3", "x"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn going_online_ends_only_a_stop_that_was_reached() {
        let pending = Orders {
            given: Revision(3),
            stops: vec![Stop::Seqno(Seqno(7))],
            ..Orders::default()
        };
        let resumed = |reached| {
            let mut orders = pending.clone();
            (orders.reached, orders.held) = (reached, true);
            orders.resume();
            orders
        };
        assert_eq!(resumed(false), pending);
        assert!(resumed(true).is_empty());
    }
}
