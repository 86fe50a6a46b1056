//! The single writer.

mod expiry;
mod repair;

pub use expiry::FileSpan;

use crate::{
    Defect, Error, Header, Listing, Readers, Record,
    catalog::{Extent, Mark, Shared},
    disk::{self, Lock},
    marker::Marker,
    record::Place,
    scan::scan,
    segment::{self, HEADER_LEN},
    tail::Tail,
};
use scheelite_proto::Seqno;
use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Dropping it is like a crash: what was not flushed is gone.
pub struct Log {
    shared: Arc<Shared>,
    file_size: u64,
    marker_path: PathBuf,
    marker: Marker,
    /// An empty log has no files, so the newest always holds `last` or `partial`.
    pub(crate) tail: Option<Tail>,
    last: Option<Record>,
    partial: Option<Header>,
    /// The last transaction reported durable. Recovering fewer is a loss, however it looks on disk.
    synced: Option<Seqno>,
    /// Why the files may differ from these fields.
    failure: Option<String>,
    locks: [Lock; 2],
}

impl Log {
    /// Creates or recovers the log in `dir`. `marker` is a small file outside `dir` that keeps the
    /// newest file's name and any recorded loss. A file that has reached `file_size` takes no
    /// further transaction.
    pub fn open(dir: &Path, marker: &Path, file_size: u64) -> Result<Log, Error> {
        let locks = [
            Lock::on_dir(dir)?,
            Lock::on_file(&marker.with_added_extension("lock"))?,
        ];
        let mut log = Self {
            shared: Arc::new(Shared::new(dir.into())),
            file_size,
            marker_path: marker.into(),
            marker: Marker::default(),
            tail: None,
            last: None,
            partial: None,
            synced: None,
            failure: None,
            locks,
        };
        log.recover()?;
        Ok(log)
    }

    /// The first whole transaction.
    pub fn first(&self) -> Option<Seqno> {
        self.last.as_ref()?;
        self.shared.catalog().files.front().map(|file| file.first)
    }

    /// The last fragment of the last whole transaction appended, flushed or not.
    pub fn last(&self) -> Option<&Record> {
        self.last.as_ref()
    }

    /// The newest fragment of an unfinished transaction.
    pub(crate) fn partial(&self) -> Option<&Header> {
        self.partial.as_ref()
    }

    /// Why the log may lack records that it once had. It lasts until it is cleared.
    pub fn loss(&self) -> Option<&str> {
        self.marker.loss.as_deref()
    }

    pub fn readers(&self) -> Readers {
        Readers::new(self.shared.clone())
    }

    /// The files as they are on disk, whatever has happened to them.
    pub fn listing(&self) -> Result<Listing, Error> {
        Listing::of(&self.shared.dir)
    }

    /// Buffers the next fragment. An empty log takes the first fragment of any seqno.
    pub fn append(&mut self, record: &Record) -> Result<(), Error> {
        self.check_usable()?;
        let header = record.header();
        let previous = self.partial().or(self.last().map(Record::header));
        check_order(previous, header)?;
        self.write(|log| log.push(record))?;
        if header.last_fragment {
            self.last = Some(record.clone());
        }
        self.partial = (!header.last_fragment).then(|| header.clone());
        Ok(())
    }

    /// Makes the whole transactions visible to readers.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.write(|log| Ok(log.tail.as_mut().map_or(Ok(()), Tail::write_out)?))?;
        let mut catalog = self.shared.catalog();
        if let Some((file, tail)) = catalog.files.back_mut().zip(self.tail.as_ref()) {
            file.len = tail.whole_len();
        }
        catalog.visible = self.last_seqno();
        Ok(())
    }

    /// Flushes, then makes everything appended durable with one fdatasync.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.write(|log| log.tail.as_mut().map_or(Ok(()), Tail::sync))?;
        self.synced = self.last_seqno();
        Ok(())
    }

    /// Removes an unfinished transaction, if there is one.
    pub fn discard_partial(&mut self) -> Result<(), Error> {
        match self.partial {
            Some(_) => self.truncate_after(self.last_seqno()),
            None => Ok(()),
        }
    }

    /// Removes what follows `keep`, an unfinished transaction included, and syncs the rest. A crash
    /// on the way leaves a log that ends somewhere between `keep` and its old end, with no loss.
    pub fn truncate_after(&mut self, keep: Option<Seqno>) -> Result<(), Error> {
        self.sync()?;
        if keep >= self.last_seqno() && self.partial.is_none() {
            return Ok(());
        }
        let (newest, last) = match keep.min(self.last_seqno()) {
            Some(keep) => self.find_end(keep)?.unzip(),
            None => (None, None),
        };
        let end = newest.as_ref().map(|file| (file.number, file.len));
        self.set_end(last);
        let later = self.shared.catalog().cut(newest, self.last_seqno());
        self.write(|log| {
            log.name_newest(end.map(|(number, _)| number))?;
            for number in later.into_iter().rev() {
                disk::remove(&segment::path(&log.shared.dir, number))?;
            }
            log.open_tail(end)
        })
    }

    /// Records a loss durably. If that fails, `loss` reports it still, and `recover` records it.
    pub fn mark_lost(&mut self, reason: &str) -> Result<(), Error> {
        self.marker.set_loss(reason);
        let saved = self.marker.save(&self.marker_path);
        self.note_failure(saved)
    }

    /// Syncs first, so that whatever made up for the loss is durable before it is forgotten.
    pub fn clear_loss(&mut self) -> Result<(), Error> {
        if self.marker.loss.is_none() {
            return Ok(());
        }
        self.sync()?;
        self.write(|log| {
            log.store(Marker {
                newest: log.marker.newest,
                loss: None,
            })
        })
    }

    fn last_seqno(&self) -> Option<Seqno> {
        self.last().map(|record| record.header().seqno)
    }

    fn check_usable(&self) -> Result<(), Error> {
        match &self.failure {
            Some(cause) => Err(Error::NeedsRecovery {
                cause: cause.clone(),
            }),
            None => Ok(()),
        }
    }

    /// Runs a change to the files. If it fails, no other runs until `recover` succeeds.
    fn write(&mut self, change: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.check_usable()?;
        let outcome = change(self);
        self.note_failure(outcome)
    }

    fn note_failure(&mut self, outcome: Result<(), Error>) -> Result<(), Error> {
        if let Err(error) = &outcome {
            self.failure.get_or_insert_with(|| error.to_string());
        }
        outcome
    }

    fn push(&mut self, record: &Record) -> Result<(), Error> {
        let Place { seqno, fragno } = record.header().place();
        if fragno == 0 {
            match self.tail.as_ref().map(Tail::whole_len) {
                Some(offset) if offset < self.file_size => {
                    if let Some(file) = self.shared.catalog().files.back_mut() {
                        file.note(Mark { seqno, offset });
                    }
                }
                _ => self.start_file(seqno)?,
            }
        }
        Ok(self
            .tail
            .as_mut()
            .map_or(Ok(()), |tail| tail.push(record))?)
    }

    fn start_file(&mut self, first: Seqno) -> Result<(), Error> {
        let mut number = 1;
        if let Some(tail) = &mut self.tail {
            tail.sync()?;
            number = tail.number.saturating_add(1);
            if let Some(file) = self.shared.catalog().files.back_mut() {
                file.len = tail.whole_len();
            }
        }
        segment::create(&self.shared.dir, number, first)?;
        self.name_newest(Some(number))?;
        self.open_tail(Some((number, HEADER_LEN)))?;
        self.shared
            .catalog()
            .add_file(Extent::new(number, first, HEADER_LEN));
        Ok(())
    }

    /// The file that holds `keep`, ending with it, and its last fragment. None if it is not stored.
    fn find_end(&self, keep: Seqno) -> Result<Option<(Extent, Record)>, Error> {
        let Some(extent) = self.shared.catalog().extent_of(keep).cloned() else {
            return Ok(None);
        };
        if Some(keep) == self.last_seqno() {
            let len = extent.len;
            return Ok(Some(extent.ending_at(len)).zip(self.last.clone()));
        }
        let found = scan(&self.shared.dir, extent, keep)?;
        match (found.last, found.flaw) {
            (Some(last), _) if last.header().seqno == keep => Ok(Some((found.extent, last))),
            (_, Some(flaw)) => Err(flaw.error),
            (_, None) => Err(Error::Damaged {
                path: segment::path(&self.shared.dir, found.extent.number),
                offset: found.extent.len,
                defect: Defect::Short,
            }),
        }
    }

    fn set_end(&mut self, last: Option<Record>) {
        self.last = last;
        self.partial = None;
        self.synced = self.synced.min(self.last_seqno());
    }

    /// `end` is a file's number and the length to cut it to.
    fn open_tail(&mut self, end: Option<(u64, u64)>) -> Result<(), Error> {
        let open = |(number, len)| Tail::open(&self.shared.dir, number, len);
        self.tail = end.map(open).transpose()?;
        Ok(())
    }

    fn name_newest(&mut self, newest: Option<u64>) -> Result<(), Error> {
        if newest == self.marker.newest {
            return Ok(());
        }
        self.store(Marker {
            newest,
            loss: self.marker.loss.clone(),
        })
    }

    fn store(&mut self, marker: Marker) -> Result<(), Error> {
        marker.save(&self.marker_path)?;
        self.marker = marker;
        Ok(())
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log")
            .field("dir", &self.shared.dir)
            .field("last", &self.last_seqno())
            .finish_non_exhaustive()
    }
}

fn check_order(previous: Option<&Header>, header: &Header) -> Result<(), Error> {
    let expected = previous.map_or(Place::start_of(header.seqno), Header::next_place);
    if header.place() != expected {
        return Err(Error::OutOfOrder {
            seqno: header.seqno,
            fragno: header.fragno,
            expected: expected.seqno,
            expected_fragno: expected.fragno,
        });
    }
    if header.seqno == Seqno(u64::MAX) {
        return Err(Error::SeqnoTooLarge);
    }
    Ok(())
}
