//! What is committed, and how much of that the server may be told.

use scheelite_proto::{BinlogPosition, Generation, Link, NodeName, Quorum};
use std::collections::BTreeMap;

/// What each log has reported stored to the primary of one generation. It starts empty, so all that
/// it confirms has been confirmed since this agent started.
#[derive(Debug)]
pub struct Tally {
    pub quorum: Quorum,
    stored: BTreeMap<NodeName, Link>,
}

impl Tally {
    pub fn new(quorum: Quorum) -> Self {
        Self {
            quorum,
            stored: BTreeMap::new(),
        }
    }

    /// `last` must be a record of the primary's own chain, which the handshake establishes.
    pub fn record(&mut self, node: &NodeName, last: Link) {
        self.stored.insert(node.clone(), last);
    }

    /// The newest record that a majority has stored.
    pub fn confirmed(&self) -> Option<&Link> {
        let confirmed = |end: &&Link| {
            let has_it = |node: &_| {
                self.stored
                    .get(node)
                    .is_some_and(|it| it.seqno >= end.seqno)
            };
            self.quorum.is_met(has_it)
        };
        (self.stored.values().filter(confirmed)).max_by_key(|end| end.seqno)
    }
}

/// The position that may be acknowledged to the server. Records of earlier generations lie in other
/// binlogs, and acknowledging one of their positions could approve commits that nobody has.
pub fn acknowledgeable(
    confirmed: Option<&Link>,
    generation: Generation,
) -> Option<&BinlogPosition> {
    confirmed
        .filter(|link| link.generation == generation)
        .map(|link| &link.position)
}

/// Where a semi-sync dump may open, given that opening one acknowledges all before it. With no such
/// place, extraction uses a plain dump for now. The dump repeats what lies between that place and
/// the log's end, so it has to be in the same file.
pub fn semi_sync_start<'a>(
    generation: Generation,
    reign_start: &'a BinlogPosition,
    resume: &BinlogPosition,
    confirmed: Option<&'a Link>,
) -> Option<&'a BinlogPosition> {
    if resume == reign_start {
        return Some(reign_start);
    }
    acknowledgeable(confirmed, generation)
        .filter(|safe| safe.file == resume.file && *safe <= resume)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;

    fn tally(sizes: [usize; 2]) -> Tally {
        let group = |size| (0..size).map(|index| node(&format!("db{index}"))).collect();
        Tally::new(Quorum(sizes.map(group)))
    }

    fn confirmed(members: usize, stored: &[u64]) -> Option<u64> {
        confirmed_by([members; 2], stored)
    }

    fn confirmed_by(sizes: [usize; 2], stored: &[u64]) -> Option<u64> {
        let mut tally = tally(sizes);
        for (index, seqno) in stored.iter().enumerate() {
            tally.record(&node(&format!("db{index}")), link(3, *seqno));
        }
        tally.confirmed().map(|link| link.seqno.0)
    }

    #[test]
    fn it_takes_a_majority_of_all_members() {
        assert_eq!(confirmed(3, &[20]), None);
        assert_eq!(confirmed(3, &[20, 12]), Some(12));
        assert_eq!(confirmed(3, &[20, 12, 15]), Some(15));
        assert_eq!(confirmed(4, &[20, 19]), None);
        assert_eq!(confirmed(4, &[20, 19, 11, 12]), Some(12));
        assert_eq!(confirmed(5, &[20, 19, 11]), Some(11));
    }

    #[test]
    fn a_change_of_members_takes_both_majorities_and_a_log_with_no_vote_is_none() {
        assert_eq!(confirmed_by([3, 4], &[20, 19, 11, 12]), Some(12));
        assert_eq!(confirmed_by([3, 2], &[20, 11, 19]), Some(11));
        assert_eq!(confirmed_by([2, 3], &[20, 11, 19]), Some(11));
        assert_eq!(confirmed(3, &[20, 11, 11, 19, 19]), Some(11));
    }

    #[test]
    fn one_log_counts_once() {
        let mut tally = tally([3; 2]);
        tally.record(&node("db2"), link(3, 11));
        tally.record(&node("db2"), link(3, 12));
        assert_eq!(tally.confirmed(), None);
    }

    #[test]
    fn a_position_in_another_binlog_is_never_acknowledged() {
        assert_eq!(acknowledgeable(Some(&link(1, 9)), Generation(3)), None);
        assert_eq!(
            acknowledgeable(Some(&link(3, 10)), Generation(3)),
            Some(&at(11_000))
        );
    }

    #[test]
    fn a_semi_sync_dump_opens_only_at_a_confirmed_position() {
        let (start, end, eleven) = (at(500), at(21_000), link(3, 11));
        let open = |resume, confirmed| semi_sync_start(Generation(3), &start, resume, confirmed);
        assert_eq!(open(&start, None), Some(&start));
        assert_eq!(open(&end, None), None);
        assert_eq!(open(&end, Some(&eleven)), Some(&eleven.position));
        let next_file = "bin.000002:900".parse().unwrap();
        assert_eq!(open(&next_file, Some(&eleven)), None);
    }
}
