//! The ledger's judge: what clients were told, against what a server holds.

use std::collections::HashMap;
use std::time::Instant;

/// A writer and its attempt. No id is ever tried twice.
type Id = (usize, u64);

/// One transaction, and the node that it was sent to.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: Id,
    pub node: String,
}

/// A commit that its client saw succeed. It took effect between the two instants.
pub struct Ack {
    pub entry: Entry,
    pub began: Instant,
    pub ended: Instant,
}

/// What one server holds. It may include commits whose clients saw an error.
pub struct Holdings {
    /// In the order of their AUTO_INCREMENT positions.
    pub entries: Vec<Entry>,
    /// The rows of the keyless table: one per entry.
    pub copies: usize,
    /// The sum of the counters: one per entry.
    pub counted: usize,
}

impl Holdings {
    /// The nodes that took the writes, in turn.
    pub fn succession(&self) -> Vec<String> {
        let reigns = self.entries.chunk_by(|a, b| a.node == b.node);
        reigns.map(|reign| reign[0].node.clone()).collect()
    }
}

#[derive(Debug, PartialEq)]
pub enum Violation {
    Lost(Id),
    AppliedTwice(Id),
    /// The three tables that each transaction changes do not agree.
    Unbalanced {
        entries: usize,
        copies: usize,
        counted: usize,
    },
    /// The rows show this succession of writable nodes, which is not the expected one.
    Succession(Vec<String>),
    /// `late` began on a former primary after `early` had been acknowledged by a later one.
    TwoWriters {
        early: Id,
        late: Id,
    },
}

pub fn check(acks: &[Ack], held: &Holdings, primaries: &[&str]) -> Result<(), Violation> {
    let reigns: Vec<_> = held.entries.chunk_by(|a, b| a.node == b.node).collect();
    let mut reign_of = HashMap::new();
    for (reign, entries) in reigns.iter().enumerate() {
        for entry in *entries {
            if reign_of.insert(entry.id, reign).is_some() {
                return Err(Violation::AppliedTwice(entry.id));
            }
        }
    }
    let mut acks_by_reign = vec![Vec::new(); reigns.len()];
    for ack in acks {
        let reign = reign_of
            .get(&ack.entry.id)
            .ok_or(Violation::Lost(ack.entry.id))?;
        acks_by_reign[*reign].push(ack);
    }
    let (entries, copies, counted) = (held.entries.len(), held.copies, held.counted);
    if copies != entries || counted != entries {
        return Err(Violation::Unbalanced {
            entries,
            copies,
            counted,
        });
    }
    let succession = held.succession();
    if succession != primaries {
        return Err(Violation::Succession(succession));
    }
    check_times(&acks_by_reign)
}

/// Intervals that merely overlap prove nothing, since a client may be slow to read its reply.
fn check_times(acks_by_reign: &[Vec<&Ack>]) -> Result<(), Violation> {
    let mut last_begun: Option<&Ack> = None;
    for acks in acks_by_reign {
        if let Some(late) = last_begun
            && let Some(early) = acks.iter().find(|ack| ack.ended < late.began)
        {
            let (early, late) = (early.entry.id, late.entry.id);
            return Err(Violation::TwoWriters { early, late });
        }
        last_begun = acks
            .iter()
            .copied()
            .chain(last_begun)
            .max_by_key(|ack| ack.began);
    }
    Ok(())
}

mod tests {
    use super::*;
    use std::time::Duration;

    /// Acknowledged commits in the order of their rows: the node, and when each began and ended.
    fn history(commits: &[(&str, u64, u64)]) -> (Vec<Ack>, Holdings) {
        let zero = Instant::now();
        let ack = |(attempt, &(node, began, ended)): (u64, &(&str, u64, u64))| Ack {
            entry: Entry {
                id: (0, attempt),
                node: node.to_owned(),
            },
            began: zero + Duration::from_millis(began),
            ended: zero + Duration::from_millis(ended),
        };
        let acks: Vec<_> = (0..).zip(commits).map(ack).collect();
        let holdings = Holdings {
            entries: acks.iter().map(|ack| ack.entry.clone()).collect(),
            copies: acks.len(),
            counted: acks.len(),
        };
        (acks, holdings)
    }

    #[test]
    fn a_clean_handover_passes_with_a_late_reply_and_an_unacknowledged_commit() {
        let (mut acks, held) =
            history(&[("db1", 0, 1), ("db1", 2, 9), ("db2", 4, 5), ("db2", 6, 7)]);
        acks.pop();
        assert_eq!(check(&acks, &held, &["db1", "db2"]), Ok(()));
    }

    #[test]
    fn a_lost_commit_is_caught() {
        let (acks, mut held) = history(&[("db1", 0, 1), ("db1", 2, 3)]);
        held.entries.pop();
        assert_eq!(check(&acks, &held, &["db1"]), Err(Violation::Lost((0, 1))));
    }

    #[test]
    fn a_commit_applied_twice_is_caught_in_any_of_its_tables() {
        let verdict = |spoil: fn(&mut Holdings)| {
            let (acks, mut held) = history(&[("db1", 0, 1)]);
            spoil(&mut held);
            check(&acks, &held, &["db1"]).unwrap_err()
        };
        let unbalanced = |copies, counted| Violation::Unbalanced {
            entries: 1,
            copies,
            counted,
        };
        assert_eq!(
            verdict(|held| held.entries.extend_from_within(..)),
            Violation::AppliedTwice((0, 0))
        );
        assert_eq!(verdict(|held| held.copies += 1), unbalanced(2, 1));
        assert_eq!(verdict(|held| held.counted += 1), unbalanced(1, 2));
    }

    #[test]
    fn two_writers_are_caught_by_the_order_of_their_rows() {
        let (acks, held) = history(&[("db1", 0, 9), ("db2", 0, 9), ("db1", 0, 9), ("db2", 0, 9)]);
        let seen = ["db1", "db2", "db1", "db2"].map(String::from).to_vec();
        assert_eq!(
            check(&acks, &held, &["db1", "db2"]),
            Err(Violation::Succession(seen))
        );
    }

    #[test]
    fn two_writers_are_caught_by_the_times_of_their_commits() {
        let (acks, held) = history(&[("db1", 0, 1), ("db1", 6, 7), ("db2", 3, 4), ("db2", 8, 9)]);
        let (early, late) = ((0, 2), (0, 1));
        assert_eq!(
            check(&acks, &held, &["db1", "db2"]),
            Err(Violation::TwoWriters { early, late })
        );
    }
}
