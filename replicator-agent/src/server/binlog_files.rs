//! Searches the server's binlog files. These functions block.
//!
//! A server that is killed while it writes a transaction leaves the beginning in the file, and rolls
//! the transaction back when it starts again. No reader gets past such a place by itself.

use crate::trouble::Result;
use scheelite_binlog::{Assembler, Error, Event, FileReader, Located, Place};
use scheelite_proto::{BinlogFile, BinlogPosition};
use std::path::{Path, PathBuf};

/// Where a file's first event begins.
pub fn start_of(file: &BinlogFile) -> BinlogPosition {
    const FIRST_OFFSET: u64 = 4;
    BinlogPosition {
        file: file.clone(),
        offset: FIRST_OFFSET,
    }
}

/// Folds each whole transaction after `from` into a `T`, and hands that to `whole`. A long event
/// is folded once, abridged.
pub fn each_transaction<T: Default>(
    dir: &Path,
    from: &BinlogPosition,
    fold: impl Fn(&mut T, &Event) -> Result<()>,
    mut whole: impl FnMut(T),
) -> Result<()> {
    walk(dir, &mut from.clone(), fold, |summary, _| whole(summary))
}

/// The same, but `whole` also hears where each transaction begins, and `from` is left after the
/// last thing that was read whole.
pub fn walk<T: Default, E: From<Error>>(
    dir: &Path,
    from: &mut BinlogPosition,
    fold: impl Fn(&mut T, &Event) -> Result<(), E>,
    mut whole: impl FnMut(T, &BinlogPosition),
) -> Result<(), E> {
    let mut summary = T::default();
    each_piece(dir, from, |piece, place, start| {
        if matches!(place, Place::First { .. }) {
            summary = T::default();
        }
        if piece.completes_event() {
            fold(&mut summary, &piece.event)?;
        }
        if matches!(place, Place::Last { .. }) {
            whole(std::mem::take(&mut summary), start);
        }
        Ok(())
    })
}

/// Shows all that follows `from`, with where its transaction begins. One that a crash cut short has
/// no last piece.
pub fn each_piece<E: From<Error>>(
    dir: &Path,
    from: &mut BinlogPosition,
    mut visit: impl FnMut(&Located, &Place, &BinlogPosition) -> Result<(), E>,
) -> Result<(), E> {
    loop {
        let (mut assembler, mut files) = (Assembler::default(), FileReader::open(dir, from)?);
        *from = loop {
            let Some(located) = files.next() else {
                return Ok(());
            };
            match located.and_then(|located| Ok((assembler.place(&located)?, located))) {
                Ok((place, located)) => {
                    visit(&located, &place, from)?;
                    if located.completes_event() && !assembler.in_transaction() {
                        *from = located.end;
                    }
                }
                Err(error) => break after_crash(error)?,
            }
        };
    }
}

/// Where to go on, if the next thing after `from` is a transaction that a crash cut short.
pub fn past_crash(dirs: &[PathBuf], from: &BinlogPosition) -> Option<BinlogPosition> {
    let mut assembler = Assembler::default();
    let mut places = FileReader::open_among(dirs, from)
        .ok()?
        .map(|located| assembler.place(&located?));
    let first = places.find(|place| matches!(place, Ok(Place::Last { .. }) | Err(_)))?;
    after_crash(first.err()?).ok()
}

/// Whether the first transaction after `from` still ends at `end`, and with the same bytes as `stored`
/// does. None if the file cannot be read, which whoever reads it next will report.
pub fn still_holds(
    dir: &Path,
    from: &BinlogPosition,
    end: &BinlogPosition,
    stored: &[u8],
) -> Option<bool> {
    let mut assembler = Assembler::default();
    let mut last_event = || {
        for located in FileReader::open(dir, from)? {
            let located = located?;
            if matches!(assembler.place(&located)?, Place::Last { .. }) {
                return Ok(Some(located));
            }
        }
        Ok(None)
    };
    match last_event() {
        Err(Error::MissingFile { .. } | Error::File(_)) => None,
        Ok(Some(last)) => Some(
            last.end == *end
                && stored
                    .iter()
                    .rev()
                    .zip(last.piece().iter().rev())
                    .all(|(a, b)| a == b),
        ),
        Ok(None) | Err(_) => Some(false),
    }
}

fn after_crash(error: Error) -> Result<BinlogPosition, Error> {
    match error {
        Error::Torn { next, .. } | Error::Abandoned { next, .. } => Ok(next),
        other => Err(other),
    }
}
