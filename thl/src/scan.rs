//! Walks one file to find where its whole transactions end, and indexes them on the way.

use crate::{
    Defect, Error, Record,
    catalog::{Extent, Mark},
    frames::Frames,
    record::Place,
    segment,
};
use scheelite_proto::Seqno;
use std::path::Path;

pub(crate) struct Scan {
    /// Ends after `last`.
    pub extent: Extent,
    /// The last fragment of the last whole transaction seen.
    pub last: Option<Record>,
    /// The bad record that stopped the walk.
    pub flaw: Option<Flaw>,
}

pub(crate) struct Flaw {
    pub error: Error,
    defect: Defect,
    expected: Place,
    frames: Frames,
    limit: u64,
}

/// Starts at the last mark that `extent` has for `through`, and stops after that transaction.
pub(crate) fn scan(dir: &Path, mut extent: Extent, through: Seqno) -> Result<Scan, Error> {
    let limit = extent.len;
    let mut start = extent.mark_for(through);
    let mut frames = Frames::open(&segment::path(dir, extent.number), start.offset)?;
    let mut expected = Place::start_of(start.seqno);
    let (mut last, mut flaw) = (None, None);
    while expected.seqno <= through && frames.offset() < limit {
        let record = match frames.next(expected, limit) {
            Ok(record) => record,
            Err(error @ Error::Damaged { defect, .. }) => {
                flaw = Some(Flaw {
                    error,
                    defect,
                    expected,
                    frames,
                    limit,
                });
                break;
            }
            Err(error) => return Err(error),
        };
        expected = record.header().next_place();
        if record.header().last_fragment {
            extent.note(start);
            start = Mark {
                seqno: expected.seqno,
                offset: frames.offset(),
            };
            last = Some(record);
        }
    }
    Ok(Scan {
        extent: extent.ending_at(start.offset),
        last,
        flaw,
    })
}

impl Flaw {
    /// Whether an interrupted write explains it: it fails its checks, and nothing valid follows.
    pub fn is_torn_tail(&mut self) -> Result<bool, Error> {
        let garbled = matches!(
            self.defect,
            Defect::Length | Defect::Short | Defect::Checksum
        );
        Ok(garbled && !self.frames.holds_any_from(self.expected, self.limit)?)
    }
}
