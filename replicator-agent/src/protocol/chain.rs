//! The chain: each record continues from its predecessor, or from the start of a reign.

use scheelite_proto::{BinlogPosition, Generation, History, Link, NodeName, Reign, Seqno};
use scheelite_thl::Header;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChainBreak {
    #[error("seqno {expected} is next, but seqno {found} arrived")]
    Gap { expected: Seqno, found: Seqno },
    #[error("the history has no primary yet for seqno {0}")]
    NoReign(Seqno),
    #[error("seqno {seqno} from {node} in generation {generation} is not in the history")]
    NotInHistory {
        seqno: Seqno,
        node: NodeName,
        generation: Generation,
    },
    #[error("seqno {seqno} continues from {found}, but its predecessor ends at {expected}")]
    Discontinuous {
        seqno: Seqno,
        expected: BinlogPosition,
        found: BinlogPosition,
    },
}

/// What the record after a log's end must look like.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Continuation<'a> {
    pub seqno: Seqno,
    pub reign: &'a Reign,
    pub from: &'a BinlogPosition,
}

pub fn continuation<'a>(
    tail: Option<&'a Link>,
    history: &'a History,
) -> Result<Continuation<'a>, ChainBreak> {
    let seqno = Seqno::after(tail.map(|link| link.seqno));
    let reign = history.owner(seqno).ok_or(ChainBreak::NoReign(seqno))?;
    let from = match tail {
        Some(tail) if !includes(history, tail) => return Err(not_in_history(tail)),
        Some(tail) if seqno > reign.epoch => &tail.position,
        _ => reign.start.as_ref().ok_or(ChainBreak::NoReign(seqno))?,
    };
    Ok(Continuation { seqno, reign, from })
}

/// Whether a log that ends at `tail` may take this record, or this fragment of one.
pub fn check(tail: Option<&Link>, header: &Header, history: &History) -> Result<(), ChainBreak> {
    let next = continuation(tail, history)?;
    if header.seqno != next.seqno {
        return Err(ChainBreak::Gap {
            expected: next.seqno,
            found: header.seqno,
        });
    }
    let reign = next.reign;
    if (header.generation, &header.source, header.epoch)
        != (reign.generation, &reign.primary, reign.epoch)
    {
        return Err(not_in_history(&header.link()));
    }
    if header.continues_from != *next.from {
        return Err(ChainBreak::Discontinuous {
            seqno: header.seqno,
            expected: next.from.clone(),
            found: header.continues_from.clone(),
        });
    }
    Ok(())
}

/// The transaction that a record says it continues from.
pub fn predecessor(header: &Header, history: &History) -> Option<Link> {
    if header.seqno == header.epoch {
        return history.link_before(header.epoch);
    }
    Some(Link {
        seqno: header.seqno.previous()?,
        position: header.continues_from.clone(),
        ..header.link()
    })
}

/// The first seqno to remove from a log that ends at `last`, if the history excludes any.
pub fn cut(last: &Link, history: &History) -> Option<Seqno> {
    history
        .limit(last.generation)
        .filter(|limit| last.seqno >= *limit)
}

pub fn includes(history: &History, link: &Link) -> bool {
    let owned = |reign: &Reign| reign.generation == link.generation && reign.primary == link.source;
    let ends_its_reign = history.limit(link.generation) == Some(link.seqno.next());
    history.owner(link.seqno).is_some_and(owned)
        && (!ends_its_reign || history.link_before(link.seqno.next()).as_ref() == Some(link))
}

fn not_in_history(link: &Link) -> ChainBreak {
    ChainBreak::NotInHistory {
        seqno: link.seqno,
        node: link.source.clone(),
        generation: link.generation,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;

    #[test]
    fn the_whole_history_chains_across_a_promotion() {
        let mut tail = None;
        for seqno in 0..15 {
            let header = header(if seqno < 10 { 1 } else { 3 }, seqno);
            assert_eq!(check(tail.as_ref(), &header, &history()), Ok(()));
            assert_eq!(predecessor(&header, &history()), tail);
            tail = Some(header.link());
        }
    }

    #[test]
    fn gaps_and_repeats_are_refused() {
        for seqno in [4, 6] {
            let refusal = check(Some(&link(1, 4)), &header(1, seqno), &history());
            assert!(matches!(refusal, Err(ChainBreak::Gap { .. })));
        }
    }

    #[test]
    fn an_orphan_is_refused_and_nothing_builds_on_one() {
        let orphan = check(Some(&link(1, 9)), &header(1, 10), &history());
        assert!(matches!(orphan, Err(ChainBreak::NotInHistory { .. })));
        let after_orphan = check(Some(&link(1, 10)), &header(3, 11), &history());
        assert!(matches!(after_orphan, Err(ChainBreak::NotInHistory { .. })));
    }

    #[test]
    fn a_renumbered_log_is_refused() {
        let renumbered = Header {
            continues_from: at(2000),
            ..header(1, 5)
        };
        let refusal = check(Some(&link(1, 4)), &renumbered, &history());
        assert!(matches!(refusal, Err(ChainBreak::Discontinuous { .. })));

        let other_end = Link {
            position: at(1),
            ..link(1, 9)
        };
        assert!(check(Some(&other_end), &header(3, 10), &history()).is_err());
    }

    #[test]
    fn only_what_the_history_excludes_is_cut() {
        assert_eq!(cut(&link(1, 9), &history()), None);
        assert_eq!(cut(&link(1, 10), &history()), Some(Seqno(10)));
        assert_eq!(cut(&link(1, 40), &history()), Some(Seqno(10)));
        assert_eq!(cut(&link(3, 40), &history()), None);
    }
}
