//! Whether a sender serves a follower, and from where.

use scheelite_proto::{History, Link, NodeName, Seqno};

/// The end of a follower's log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub last: Option<Link>,
    /// Of the last fragment; none where the position is known but the record is not stored.
    pub checksum: Option<u32>,
}

/// The seqnos that a sender can serve. An empty log may still have an end: its applied position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Holding {
    pub first: Option<Seqno>,
    pub last: Option<Seqno>,
}

/// Where the sender finds its own version of the follower's last transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// In this record.
    Record(Seqno),
    /// In what this record continues from.
    Before(Seqno),
    /// In the position that its empty log continues from.
    Anchor,
    /// Not yet: the follower is ahead of a sender that is extracting again, and waits.
    Ahead,
    /// Nowhere: the records that the follower needs are gone.
    Missing,
}

pub fn lookup(claimed: Option<Seqno>, holding: Holding) -> Lookup {
    match (claimed, holding.first) {
        _ if claimed > holding.last => Lookup::Ahead,
        (_, None) if claimed == holding.last => Lookup::Anchor,
        (Some(claimed), Some(first)) if claimed >= first => Lookup::Record(claimed),
        (_, Some(first)) if Seqno::after(claimed) == first => Lookup::Before(first),
        _ => Lookup::Missing,
    }
}

pub fn agree(theirs: &Claim, ours: &Claim) -> bool {
    theirs.last == ours.last
        && theirs
            .checksum
            .zip(ours.checksum)
            .is_none_or(|(a, b)| a == b)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    Missing { theirs: Claim, holding: Holding },
    Differs { theirs: Claim, ours: Claim },
}

impl Refusal {
    /// In Tungsten's words, which runbooks match.
    pub fn message(&self, sender: &NodeName, follower: &NodeName, history: &History) -> String {
        let seqno = |claim: &Claim| Seqno::signed(claim.last.as_ref().map(|link| link.seqno));
        let epoch = |claim: &Claim| {
            let reign = claim
                .last
                .as_ref()
                .and_then(|link| history.reign(link.generation));
            Seqno::signed(reign.map(|reign| reign.epoch))
        };
        let parties = format!("master source ID={sender} client source ID={follower}");
        let detail = match self {
            Self::Missing { theirs, holding } => format!(
                "Master log does not contain requested transaction: {parties} requested seqno={} \
                 client epoch number={} master min seqno={} master max seqno={}",
                seqno(theirs),
                epoch(theirs),
                Seqno::signed(holding.first),
                Seqno::signed(holding.first.and(holding.last)),
            ),
            Self::Differs { theirs, ours } => format!(
                "Log epoch numbers do not match: {parties} seqno={} server epoch number={} \
                 client epoch number={}",
                seqno(theirs),
                epoch(ours),
                epoch(theirs),
            ),
        };
        format!("Client handshake failure: Client response validation failed: {detail}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;

    fn holding(first: Option<u64>, last: Option<u64>) -> Holding {
        Holding {
            first: first.map(Seqno),
            last: last.map(Seqno),
        }
    }

    fn claim(generation: u64, seqno: u64, checksum: Option<u32>) -> Claim {
        Claim {
            last: Some(link(generation, seqno)),
            checksum,
        }
    }

    #[test]
    fn every_place_of_a_follower_relative_to_the_log() {
        let find = |seqno: Option<u64>| lookup(seqno.map(Seqno), holding(Some(5), Some(8)));
        assert_eq!(find(None), Lookup::Missing);
        assert_eq!(find(Some(3)), Lookup::Missing);
        assert_eq!(find(Some(4)), Lookup::Before(Seqno(5)));
        assert_eq!(find(Some(5)), Lookup::Record(Seqno(5)));
        assert_eq!(find(Some(8)), Lookup::Record(Seqno(8)));
        assert_eq!(find(Some(9)), Lookup::Ahead);
    }

    #[test]
    fn empty_logs() {
        assert_eq!(lookup(None, holding(None, None)), Lookup::Anchor);
        assert_eq!(
            lookup(None, holding(Some(0), Some(3))),
            Lookup::Before(Seqno(0))
        );
        assert_eq!(
            lookup(Some(Seqno(7)), holding(None, Some(7))),
            Lookup::Anchor
        );
        assert_eq!(
            lookup(Some(Seqno(6)), holding(None, Some(7))),
            Lookup::Missing
        );
    }

    #[test]
    fn the_last_common_record_must_be_the_same_one() {
        assert!(agree(&claim(3, 12, Some(1)), &claim(3, 12, Some(1))));
        assert!(agree(&claim(3, 12, None), &claim(3, 12, Some(1))));
        assert!(!agree(&claim(3, 12, Some(2)), &claim(3, 12, Some(1))));
        assert!(!agree(&claim(1, 12, None), &claim(3, 12, Some(1))));
    }

    #[test]
    fn a_missing_record_is_reported_in_tungstens_words() {
        let refusal = Refusal::Missing {
            theirs: claim(1, 2, None),
            holding: holding(Some(7), Some(8)),
        };
        assert_eq!(
            refusal.message(&node("db1"), &node("db2"), &history()),
            "Client handshake failure: Client response validation failed: Master log does not \
             contain requested transaction: master source ID=db1 client source ID=db2 requested \
             seqno=2 client epoch number=0 master min seqno=7 master max seqno=8"
        );
    }
}
