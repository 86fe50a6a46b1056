//! Searches the server's binlog files. These functions block.
//!
//! A server that is killed while it writes a transaction leaves the beginning in the file, and rolls
//! the transaction back when it starts again. No reader gets past such a place by itself.

use crate::trouble::Result;
use scheelite_binlog::{Assembler, Error, Event, FileReader, Place};
use scheelite_proto::BinlogPosition;
use std::path::Path;

/// Folds each whole transaction after `from` into a `T`, and hands that to `whole`.
pub fn each_transaction<T: Default>(
    dir: &Path,
    from: &BinlogPosition,
    fold: impl Fn(&mut T, &Event) -> Result<()>,
    mut whole: impl FnMut(T),
) -> Result<()> {
    let mut from = from.clone();
    loop {
        let (mut assembler, mut summary) = (Assembler::default(), T::default());
        let mut files = FileReader::open(dir, &from)?;
        from = loop {
            let Some(located) = files.next() else {
                return Ok(());
            };
            match located.and_then(|located| Ok((assembler.place(&located)?, located.event))) {
                Ok((place, event)) => {
                    fold(&mut summary, &event)?;
                    if matches!(place, Place::Last { .. }) {
                        whole(std::mem::take(&mut summary));
                    }
                }
                Err(error) => break after_crash(error)?,
            }
        };
    }
}

/// Where to go on, if the next thing after `from` is a transaction that a crash cut short.
pub fn past_crash(dir: &Path, from: &BinlogPosition) -> Option<BinlogPosition> {
    let mut assembler = Assembler::default();
    let mut places = FileReader::open(dir, from)
        .ok()?
        .map(|located| assembler.place(&located?));
    let first = places.find(|place| matches!(place, Ok(Place::Last { .. }) | Err(_)))?;
    after_crash(first.err()?).ok()
}

fn after_crash(error: Error) -> Result<BinlogPosition, Error> {
    match error {
        Error::Torn { next, .. } | Error::Abandoned { next, .. } => Ok(next),
        other => Err(other),
    }
}
