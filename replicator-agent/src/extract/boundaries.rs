//! Where transactions end in the server's binlog files. These functions block.

use crate::server::binlog_files::{self, each_piece};
use crate::trouble::{Result, Trouble};
use scheelite_binlog::{Error, Located, Place};
use scheelite_proto::{BinlogPosition, EventId, Timestamp};
use std::path::Path;

/// Why a walk ended before the files did.
enum Ended {
    Arrived,
    /// No boundary lies at the place.
    Overran,
    Failed(Error),
}

impl From<Error> for Ended {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Shows the last piece of each transaction from `from` to `to`. None if the files end before that.
fn walk(
    dir: &Path,
    from: &BinlogPosition,
    to: &BinlogPosition,
    mut visit: impl FnMut(&Located, Option<u32>),
) -> Option<Ended> {
    let walked = each_piece(dir, &mut from.clone(), |piece, place, _| {
        if piece.end > *to {
            return Err(Ended::Overran);
        }
        if let Place::Last { thread } = place {
            visit(piece, *thread);
        }
        let between = matches!(place, Place::Last { .. } | Place::Between);
        match between && piece.completes_event() && piece.end == *to {
            true => Err(Ended::Arrived),
            false => Ok(()),
        }
    });
    walked.err()
}

/// The transaction that ends at `position`, or with only the file's own bookkeeping after it.
pub fn transaction_at(dir: &Path, position: &BinlogPosition) -> Result<(EventId, Timestamp)> {
    let start = binlog_files::start_of(&position.file);
    let mut last = None;
    let ended = walk(dir, &start, position, |piece, thread| {
        let (position, time) = (piece.end.clone(), piece.event.timestamp());
        last = Some((EventId { position, thread }, Timestamp::from_seconds(time)));
    });
    let nearest = match (&ended, last) {
        (Some(Ended::Failed(error)), _) => return Err(Trouble::lasting(error)),
        (Some(Ended::Arrived), Some(found)) => return Ok(found),
        (_, Some((before, _))) => format!("the last one before it ends at {}", before.position),
        (_, None) => format!("none ends before it in {}", position.file),
    };
    let what = match ended {
        None => "is past the end of the binlog, and so not a transaction boundary",
        Some(_) => "is not a transaction boundary",
    };
    Err(Trouble::Lasting(format!("{position} {what}; {nearest}")))
}

/// How many transactions lie between two boundaries.
pub fn count(dir: &Path, from: &BinlogPosition, to: &BinlogPosition) -> Result<u64> {
    let mut count = 0;
    if from == to {
        return Ok(count);
    }
    match walk(dir, from, to, |_, _| count += 1) {
        Some(Ended::Arrived) => Ok(count),
        Some(Ended::Failed(error)) => Err(Trouble::lasting(error)),
        Some(Ended::Overran) | None => Err(Trouble::Lasting(format!(
            "no transaction ends at {to} in the binlog"
        ))),
    }
}
