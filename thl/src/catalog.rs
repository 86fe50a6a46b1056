//! What the writer tells readers: which bytes of which files they may read, and where to seek.

use crate::{Error, segment::HEADER_LEN};
use scheelite_proto::Seqno;
use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// The index has a mark at the first transaction to start this many bytes after the last mark.
const STRIDE: u64 = 64 << 10;
/// Only the newest files keep an index, so memory does not grow with the log.
const INDEXED_FILES: usize = 8;

pub(crate) struct Shared {
    pub dir: PathBuf,
    catalog: Mutex<Catalog>,
}

impl Shared {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            catalog: Mutex::default(),
        }
    }

    /// Never held during I/O.
    pub fn catalog(&self) -> MutexGuard<'_, Catalog> {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Where a transaction starts in its file.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub seqno: Seqno,
    pub offset: u64,
}

/// The whole transactions of one file.
#[derive(Clone)]
pub(crate) struct Extent {
    pub number: u64,
    pub first: Seqno,
    /// The offset at which they end.
    pub len: u64,
    index: Vec<Mark>,
}

impl Extent {
    pub fn new(number: u64, first: Seqno, len: u64) -> Self {
        Self {
            number,
            first,
            len,
            index: Vec::new(),
        }
    }

    /// Offers a transaction's start to the index.
    pub fn note(&mut self, mark: Mark) {
        let previous = self.index.last().map_or(HEADER_LEN, |last| last.offset);
        if mark.offset.saturating_sub(previous) >= STRIDE {
            self.index.push(mark);
        }
    }

    /// The nearest known start at or before `seqno`.
    pub fn mark_for(&self, seqno: Seqno) -> Mark {
        let later = self.index.partition_point(|mark| mark.seqno <= seqno);
        let indexed = later.checked_sub(1).and_then(|at| self.index.get(at));
        indexed.copied().unwrap_or(Mark {
            seqno: self.first,
            offset: HEADER_LEN,
        })
    }

    pub fn ending_at(mut self, len: u64) -> Self {
        self.len = len;
        self.index.retain(|mark| mark.offset < len);
        self
    }
}

/// The readable part of the file that holds some seqno.
pub(crate) struct Span {
    pub number: u64,
    pub start: Mark,
    pub len: u64,
    pub last: Seqno,
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// Oldest first. A transaction never spans two.
    pub files: VecDeque<Extent>,
    /// The last transaction flushed.
    pub visible: Option<Seqno>,
    /// Rises before any byte that was visible changes. What is read while it stands still is sound.
    cuts: u64,
}

impl Catalog {
    pub fn cuts(&self) -> u64 {
        self.cuts
    }

    fn position(&self, seqno: Seqno) -> Option<usize> {
        self.files
            .partition_point(|file| file.first <= seqno)
            .checked_sub(1)
    }

    pub fn extent_of(&self, seqno: Seqno) -> Option<&Extent> {
        self.files.get(self.position(seqno)?)
    }

    /// None if `wanted` has not been flushed yet.
    pub fn locate(&self, wanted: Seqno) -> Result<Option<Span>, Error> {
        match self.files.front().zip(self.visible) {
            Some((oldest, _)) if wanted < oldest.first => Err(Error::NotStored {
                wanted,
                first: oldest.first,
            }),
            Some((_, visible)) if wanted <= visible => Ok(self.span(wanted, visible)),
            _ => Ok(None),
        }
    }

    fn span(&self, wanted: Seqno, visible: Seqno) -> Option<Span> {
        let at = self.position(wanted)?;
        let file = self.files.get(at)?;
        let end = self
            .files
            .get(at + 1)
            .and_then(|next| next.first.previous());
        Some(Span {
            number: file.number,
            start: file.mark_for(wanted),
            len: file.len,
            last: end.map_or(visible, |end| end.min(visible)),
        })
    }

    pub fn add_file(&mut self, file: Extent) {
        self.files.push_back(file);
        if let Some(old) = self.files.iter_mut().nth_back(INDEXED_FILES) {
            old.index = Vec::new();
        }
    }

    pub fn replace(&mut self, files: VecDeque<Extent>, visible: Option<Seqno>) {
        *self = Self {
            files,
            visible,
            cuts: self.cuts + 1,
        };
    }

    /// Makes `newest` the end of the log, and returns the numbers of the files after it.
    pub fn cut(&mut self, newest: Option<Extent>, visible: Option<Seqno>) -> Vec<u64> {
        let kept = newest.as_ref().map(|file| file.number);
        let mut files = std::mem::take(&mut self.files);
        let numbers = files.iter().map(|file| file.number);
        let later = numbers.filter(|number| Some(*number) > kept).collect();
        files.retain(|file| Some(file.number) < kept);
        files.extend(newest);
        self.replace(files, visible);
        later
    }

    /// The oldest file, if all of it lies before `keep_from` and two more follow it.
    pub fn expirable(&self, keep_from: Seqno) -> Option<u64> {
        let needless = self.files.len() > 2 && self.files.get(1)?.first <= keep_from;
        self.files
            .front()
            .filter(|_| needless)
            .map(|file| file.number)
    }
}
