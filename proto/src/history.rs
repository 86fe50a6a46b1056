//! Who was primary for which part of the log.

use crate::{BinlogPosition, Generation, Link, NodeName, Seqno};
use serde::{Deserialize, Serialize};

/// One node's time as primary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reign {
    pub generation: Generation,
    pub primary: NodeName,
    /// The reign's first seqno. Everything before it is committed.
    pub epoch: Seqno,
    /// Where the reign begins in its primary's binlog: unknown until that node has applied the log.
    pub start: Option<BinlogPosition>,
    /// Where it ends there, once a later reign exists. What follows in that binlog is an orphan.
    pub end: Option<BinlogPosition>,
}

/// The reigns, oldest first. A generation whose promotion never committed has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct History {
    pub reigns: Vec<Reign>,
}

impl History {
    /// The newest reign, the only one that has no end.
    pub fn current(&self) -> Option<&Reign> {
        self.reigns.last()
    }

    /// The reign in force under `generation`. There is none from a seal until the new primary's start
    /// is recorded.
    pub fn in_force(&self, generation: Generation) -> Option<&Reign> {
        self.current()
            .filter(|reign| reign.generation == generation && reign.start.is_some())
    }

    pub fn reign(&self, generation: Generation) -> Option<&Reign> {
        let found = self
            .reigns
            .binary_search_by_key(&generation, |reign| reign.generation);
        self.reigns.get(found.ok()?)
    }

    /// The first seqno that is too late for `generation`, if its reign has ended.
    pub fn limit(&self, generation: Generation) -> Option<Seqno> {
        let later = self
            .reigns
            .partition_point(|reign| reign.generation <= generation);
        self.reigns.get(later).map(|reign| reign.epoch)
    }

    /// The reign that `seqno` belongs to.
    pub fn owner(&self, seqno: Seqno) -> Option<&Reign> {
        let later = self.reigns.partition_point(|reign| reign.epoch <= seqno);
        self.reigns.get(later.checked_sub(1)?)
    }

    /// The last seqno that the history alone shows to be committed.
    pub fn committed(&self) -> Option<Seqno> {
        self.current()?.epoch.previous()
    }

    /// The last transaction before `epoch`, which is the first seqno of some reign.
    pub fn link_before(&self, epoch: Seqno) -> Option<Link> {
        let seqno = epoch.previous()?;
        let reign = self.owner(seqno)?;
        Some(Link {
            seqno,
            generation: reign.generation,
            source: reign.primary.clone(),
            position: reign.end.clone()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Generation 2 never committed, and generation 3 wrote nothing.
    fn history() -> History {
        let reign = |generation, epoch| Reign {
            generation: Generation(generation),
            primary: format!("db{generation}").parse().unwrap(),
            epoch: Seqno(epoch),
            start: None,
            end: format!("bin.000001:{generation}00").parse().ok(),
        };
        let reigns = vec![reign(1, 0), reign(3, 10), reign(4, 10)];
        History { reigns }
    }

    #[test]
    fn an_empty_reign_owns_nothing() {
        let history = history();
        let owner = |seqno| history.owner(Seqno(seqno)).unwrap().generation.0;
        assert_eq!([0, 9, 10, 99].map(owner), [1, 1, 4, 4]);
        let link = history.link_before(Seqno(10)).unwrap();
        assert_eq!((link.seqno, link.generation), (Seqno(9), Generation(1)));
        assert_eq!(link.position.offset, 100);
    }

    #[test]
    fn only_the_current_reign_has_no_limit() {
        let limit = |generation| history().limit(Generation(generation)).map(|seqno| seqno.0);
        assert_eq!([1, 3, 4].map(limit), [Some(10), Some(10), None]);
        assert_eq!(history().committed(), Some(Seqno(9)));
    }
}
