//! Reads a server's binlog files directly, whether it is running or dead.

use crate::event::{FIRST_OFFSET, HEADER_LEN, Header, start_of};
use crate::format::{Decoder, Format};
use crate::inflate::Inflater;
use crate::located::{PIECE_LEN, Remainder};
use crate::{Error, EventKind, Fault, Located};
use scheelite_proto::{BinlogFile, BinlogPosition};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const MAGIC: [u8; 4] = *b"\xfebin";
const ENCRYPTED_MAGIC: [u8; 4] = *b"\xfdbin";
const BUFFER_LEN: usize = 128 << 10;

/// The events from a position through the newest file, as a dump gives them: a format description
/// first. It blocks, returns only what it has synced to disk, and ends after its first error.
///
/// A torn event at the end of the newest file ends the iteration quietly, perhaps in the middle of
/// a transaction.
pub struct FileReader {
    dirs: Vec<PathBuf>,
    file: Option<OpenFile>,
    inflater: Inflater,
}

impl FileReader {
    pub fn open(dir: &Path, from: &BinlogPosition) -> Result<FileReader, Error> {
        Self::open_among(&[dir.to_owned()], from)
    }

    /// Reads one series of files that is spread over `dirs`. Of a file that several have it takes the
    /// longest copy, since a backup may have been made while the file grew, and of those the first.
    pub fn open_among(dirs: &[PathBuf], from: &BinlogPosition) -> Result<FileReader, Error> {
        Ok(Self {
            dirs: dirs.to_owned(),
            file: Some(OpenFile::open(dirs, from)?),
            inflater: Inflater::default(),
        })
    }

    fn read(&mut self) -> Result<Option<Located>, Error> {
        while let Some(file) = &mut self.file {
            if let Some(event) = self.inflater.next_event()? {
                return Ok(Some(event));
            }
            let Some(event) = file.next_event()? else {
                self.file = file.open_next(&self.dirs)?;
                continue;
            };
            if let Some(event) = self.inflater.accept(event)? {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }
}

impl Iterator for FileReader {
    type Item = Result<Located, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().inspect_err(|_| self.file = None).transpose()
    }
}

struct OpenFile {
    reader: BufReader<fs_err::File>,
    decoder: Decoder,
    /// Where the next event starts.
    at: BinlogPosition,
    /// How much of the file is known to be on disk.
    synced: u64,
    /// The first later file that existed before this one was measured.
    successor: Option<BinlogFile>,
    /// The format description, until it has been returned.
    format: Option<Located>,
    remainder: Remainder,
}

impl OpenFile {
    fn open(dirs: &[PathBuf], from: &BinlogPosition) -> Result<Self, Error> {
        let mut file = Self::sync(dirs, &from.file).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::MissingFile {
                dir: dirs.first().cloned().unwrap_or_default(),
                file: from.file.clone(),
            },
            _ => Error::file(error),
        })?;
        let mut format = file.read_format()?;
        if from.offset != FIRST_OFFSET {
            let reachable = file.at.offset..=file.synced;
            let format = format.as_mut().filter(|_| reachable.contains(&from.offset));
            format.ok_or(Error::BadPosition { at: from.clone() })?.end = from.clone();
            file.at = from.clone();
        }
        file.format = format;
        (file.reader.seek(SeekFrom::Start(file.at.offset))).map_err(Error::file)?;
        Ok(file)
    }

    /// The order matters under a live server: a file with a successor has stopped growing, and
    /// what was there before a sync is on disk after it.
    fn sync(dirs: &[PathBuf], name: &BinlogFile) -> io::Result<Self> {
        let successors = dirs.iter().map(|dir| successor(dir, name));
        let successors = successors.collect::<io::Result<Vec<_>>>()?;
        let successor = successors.into_iter().flatten().min();
        let copies = dirs.iter().rev().map(|dir| dir.join(name.to_string()));
        let longest = copies.max_by_key(|path| path.metadata().ok().map(|file| file.len()));
        let file = fs_err::File::open(longest.ok_or(io::ErrorKind::NotFound)?)?;
        let synced = file.metadata()?.len();
        file.sync_all()?;
        Ok(Self {
            reader: BufReader::with_capacity(BUFFER_LEN, file),
            decoder: Decoder::default(),
            at: start_of(name.clone()),
            synced,
            successor,
            format: None,
            remainder: Remainder::default(),
        })
    }

    /// None if the server has not got as far as writing it.
    fn read_format(&mut self) -> Result<Option<Located>, Error> {
        if self.synced < FIRST_OFFSET {
            return Ok(None);
        }
        let mut magic = [0; MAGIC.len()];
        self.reader.read_exact(&mut magic).map_err(Error::file)?;
        if magic == ENCRYPTED_MAGIC {
            return Err(Fault::Encrypted.at(&self.at));
        }
        if magic != MAGIC {
            return Err(Fault::Malformed("start of a binlog file").at(&self.at));
        }
        let Some(format) = self.read_event()? else {
            return Ok(None);
        };
        // On MariaDB only the second event tells that the rest is encrypted.
        match self.read_header()? {
            Some(header) if header.kind() == EventKind::StartEncryption => {
                Err(Fault::Encrypted.at(&self.at))
            }
            _ => Ok(Some(format)),
        }
    }

    fn next_event(&mut self) -> Result<Option<Located>, Error> {
        match (self.format.take(), self.remainder.wanted()) {
            (Some(format), _) => Ok(Some(format)),
            (None, 0) => self.read_event(),
            (None, len) => {
                let mut piece = vec![0; len];
                self.reader.read_exact(&mut piece).map_err(Error::file)?;
                self.remainder.accept(piece.into()).map(Some)
            }
        }
    }

    fn read_header(&mut self) -> Result<Option<Header>, Error> {
        if self.synced.saturating_sub(self.at.offset) < HEADER_LEN as u64 {
            return Ok(None);
        }
        let mut bytes = [0; HEADER_LEN];
        self.reader.read_exact(&mut bytes).map_err(Error::file)?;
        let header = Header::parse(&bytes).map_err(|fault| fault.at(&self.at))?;
        Ok(Some(header))
    }

    /// None if no whole event is left.
    fn read_event(&mut self) -> Result<Option<Located>, Error> {
        let Some(header) = self.read_header()? else {
            return Ok(None);
        };
        // Checked first, so that a damaged size never passes for a torn tail.
        let end = (self.decoder.end(header, &self.at)).map_err(|fault| fault.at(&self.at))?;
        if end.offset > self.synced {
            let size_confirmed = header.starts_at(self.at.offset);
            if !size_confirmed && self.event_follows(header).map_err(Error::file)? {
                return Err(Fault::Oversized.at(&self.at));
            }
            return Ok(None);
        }
        let mut bytes = header.encode();
        bytes.resize(PIECE_LEN.min(header.size as usize), 0);
        (self.reader.read_exact(&mut bytes[HEADER_LEN..])).map_err(Error::file)?;
        let event = self.decoder.decode_beginning(bytes.into());
        let located = Located::new(event.map_err(|fault| fault.at(&self.at))?, end.clone());
        (self.at, self.remainder) = (end, Remainder::after(&located));
        Ok(Some(located))
    }

    /// Searches the rest of the file, after the header just read, for an event that knows its own
    /// place. Nothing follows a torn event, while a committed one is followed by its commit.
    fn event_follows(&mut self, after: Header) -> io::Result<bool> {
        let mut offset = self.at.offset + HEADER_LEN as u64;
        let mut rest = (&mut self.reader).take(self.synced - offset);
        let mut window = Vec::new();
        while (&mut rest)
            .take(BUFFER_LEN as u64)
            .read_to_end(&mut window)?
            > 0
        {
            let searched = window.len().saturating_sub(HEADER_LEN - 1);
            for (bytes, start) in window.windows(HEADER_LEN).zip(offset..) {
                let placed = |h: Header| h.server_id == after.server_id && h.starts_at(start);
                if Header::parse(bytes).is_ok_and(placed) {
                    return Ok(true);
                }
            }
            window.drain(..searched);
            offset += searched as u64;
        }
        Ok(false)
    }

    /// The file in which reading goes on once this one has no more whole events.
    fn open_next(&self, dirs: &[PathBuf]) -> Result<Option<Self>, Error> {
        let Some(found) = self.successor.clone() else {
            return Ok(None);
        };
        let next = start_of(self.at.file.next());
        if found != next.file {
            let missing = next.file;
            return Err(Error::Gap { missing, found });
        }
        let file = Self::open(dirs, &next)?;
        let at = self.at.clone();
        if at.offset == self.synced {
            Ok(Some(file))
        } else if file.follows_restart() {
            Err(Error::Torn { at, next })
        } else {
            Err(Fault::CutShort.at(&at))
        }
    }

    fn follows_restart(&self) -> bool {
        self.format.as_ref().is_some_and(|format| {
            Format::parse(&format.event).is_ok_and(|format| format.follows_restart())
        })
    }
}

/// The first file after `file` in the same series. Relay logs share the directory.
fn successor(dir: &Path, file: &BinlogFile) -> io::Result<Option<BinlogFile>> {
    let next_exists = || dir.join(file.next().to_string()).try_exists();
    if next_exists()? {
        return Ok(Some(file.next()));
    }
    let name = PathBuf::from(file.to_string());
    let mut later = Vec::new();
    for entry in fs_err::read_dir(dir)? {
        let other = PathBuf::from(entry?.file_name());
        if other.file_stem() == name.file_stem() {
            let other = other.to_str().and_then(|other| other.parse().ok());
            later.extend(other.filter(|other: &BinlogFile| other > file));
        }
    }
    // A listing may miss a file that is made meanwhile, and yet show a later one.
    if next_exists()? {
        return Ok(Some(file.next()));
    }
    Ok(later.into_iter().min())
}
