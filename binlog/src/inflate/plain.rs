//! Decompressors whose input arrives in pieces. Reading gives `WouldBlock` when they need the next.

use bytes::{Buf, Bytes};
use flate2::bufread::ZlibDecoder;
use std::io::{self, BufRead, Read};

pub enum Plain {
    Zlib(ZlibDecoder<Feed>),
    Zstd(zstd::Decoder<'static, Feed>),
    Stored(Feed),
}

impl Plain {
    pub fn feed(&mut self) -> &mut Feed {
        match self {
            Self::Zlib(decoder) => decoder.get_mut(),
            Self::Zstd(decoder) => decoder.get_mut(),
            Self::Stored(feed) => feed,
        }
    }

    /// Extends `bytes` to `len`, or as far as the input goes. What was read before an error stays.
    pub fn fill(&mut self, bytes: &mut Vec<u8>, len: usize) -> io::Result<()> {
        let reader: &mut dyn Read = match self {
            Self::Zlib(decoder) => decoder,
            Self::Zstd(decoder) => decoder,
            Self::Stored(feed) => feed,
        };
        let missing = len.saturating_sub(bytes.len());
        reader.take(missing as u64).read_to_end(bytes).map(drop)
    }
}

/// The compressed bytes of one event.
pub struct Feed {
    unread: Bytes,
    /// How many are still to come. The event's checksum follows them.
    expected: usize,
    complete: bool,
}

impl Feed {
    pub fn expecting(len: usize) -> Self {
        Self {
            unread: Bytes::new(),
            expected: len,
            complete: false,
        }
    }

    /// Only once the piece before has been used up.
    pub fn push(&mut self, mut piece: Bytes, last: bool) {
        piece.truncate(self.expected);
        self.expected -= piece.len();
        (self.unread, self.complete) = (piece, last);
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() && !self.complete {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(&self.unread)
    }

    fn consume(&mut self, len: usize) {
        self.unread.advance(len);
    }
}

impl Read for Feed {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(into)?;
        self.consume(len);
        Ok(len)
    }
}
