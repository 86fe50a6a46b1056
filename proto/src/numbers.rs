//! Counters that must never be mistaken for one another.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

macro_rules! counter {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(
            Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        #[cfg_attr(feature = "json", derive(utoipa::ToSchema))]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl $name {
            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

counter! {
    /// The number of one source transaction: from 0, without gaps, continuing across promotions.
    /// `Option<Seqno>` stands for "none yet", and `None` orders before every number.
    Seqno
}
counter! {
    /// The fence, raised for every attempt to appoint a primary. 0 is before the first.
    Generation
}
counter! {
    /// The number of one period without protection. 0 is before the first.
    Grant
}
counter! {
    /// Counts changes to the replicated state, so that the newer of two directives is known.
    Revision
}
counter! {
    /// The number of a switch, failover or recovery.
    OperationId
}

impl Seqno {
    /// The number that follows `last`.
    pub fn after(last: Option<Self>) -> Self {
        last.map_or(Self(0), Self::next)
    }

    pub fn previous(self) -> Option<Self> {
        self.0.checked_sub(1).map(Self)
    }

    /// How many transactions lie after `from`, up to and including `to`.
    pub fn distance(from: Option<Self>, to: Option<Self>) -> u64 {
        Self::after(to).0.saturating_sub(Self::after(from).0)
    }

    /// The number as Tungsten prints and stores it, with -1 for none.
    pub fn signed(seqno: Option<Self>) -> i64 {
        seqno.map_or(-1, |seqno| i64::try_from(seqno.0).unwrap_or(i64::MAX))
    }
}

/// Chosen at random when an agent's state is created, so that a replaced disk shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AgentId(pub u64);

/// Differs after the database server, or the agent's contact with it, has restarted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Incarnation(pub u64);

/// Wall time in milliseconds since 1970. It is shown to people and never orders events.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json", derive(utoipa::ToSchema))]
#[serde(transparent)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub fn now() -> Self {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
        Self(u64::try_from(elapsed.unwrap_or_default().as_millis()).unwrap_or(u64::MAX))
    }

    /// Such as `2027-03-14T09:26:53Z`. The format has four digits for the year.
    pub(crate) fn rfc3339(self) -> String {
        const END_OF_9999: u64 = 253_402_300_799;
        let since = Duration::from_secs((self.0 / 1000).min(END_OF_9999));
        humantime::format_rfc3339_seconds(UNIX_EPOCH + since).to_string()
    }

    /// Such as `2027-03-14`, in UTC.
    pub fn date(self) -> String {
        self.rfc3339().chars().take_while(|c| *c != 'T').collect()
    }

    pub fn from_seconds(seconds: u32) -> Self {
        Self(u64::from(seconds) * 1000)
    }

    /// Zero if `earlier` is in fact later, as it can be on another host's clock.
    pub fn millis_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// The smallest number of `members` such that any two such groups share one.
pub fn majority(members: usize) -> usize {
    members / 2 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn none_stands_just_before_zero() {
        assert!(None < Some(Seqno(0)));
        assert_eq!(Seqno::after(None), Seqno(0));
        assert_eq!(Seqno(0).previous(), None);
        assert_eq!(Seqno::signed(None), -1);
        assert_eq!(Seqno::distance(None, Some(Seqno(4))), 5);
        assert_eq!(Seqno::distance(Some(Seqno(9)), Some(Seqno(4))), 0);
    }

    #[test]
    fn majorities() {
        assert_eq!([1, 2, 3, 4, 5, 7].map(majority), [1, 2, 2, 3, 3, 4]);
    }
}
