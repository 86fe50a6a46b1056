//! Where a compressed event's compressed bytes begin, and what they stand for.

use super::DAMAGED;
use super::plain::{Feed, Plain};
use crate::event::{HEADER_LEN, Header};
use crate::image::{DELETE, TABLE_ID_AND_FLAGS_LEN, UPDATE, WRITE};
use crate::query::{QUERY, RawQuery};
use crate::{Event, Fault};
use flate2::bufread::ZlibDecoder;
use mysql_common::io::ParseBuf;

/// MySQL's container for all of a transaction but its GTID event.
const PAYLOAD: u8 = 40;
const END_OF_FIELDS: u64 = 0;
const ALGORITHM_FIELD: u64 = 2;
const ZSTD: u64 = 0;
const NO_COMPRESSION: u64 = 255;

/// MariaDB's compressed events, of which only the end is compressed.
const COMPRESSED_QUERY: u8 = 165;
const COMPRESSED_WRITE: u8 = 166;
const COMPRESSED_UPDATE: u8 = 167;
const COMPRESSED_DELETE: u8 = 168;

pub struct Layout {
    /// Not yet fed.
    pub plain: Plain,
    /// Where in the event the compressed bytes begin.
    pub packed_at: usize,
    /// None for a container of events.
    pub single: Option<Single>,
}

/// The one plain event that a MariaDB event stands for.
pub struct Single {
    /// Its size leaves out the checksum.
    pub header: Header,
    /// How many of its first bytes were not compressed.
    pub kept: usize,
}

impl Layout {
    pub fn of(event: &Event) -> Result<Self, Fault> {
        let body = event.body();
        let (code, end) = match event.header().code {
            PAYLOAD => return Self::of_payload(event),
            COMPRESSED_QUERY => (QUERY, RawQuery::read(body).map(|query| query.text)),
            COMPRESSED_WRITE => (WRITE[0], row_images(body, 1)),
            COMPRESSED_UPDATE => (UPDATE[0], row_images(body, 2)),
            COMPRESSED_DELETE => (DELETE[0], row_images(body, 1)),
            other => return Err(Fault::UnknownType(other)),
        };
        Self::of_single(event, code, end.ok_or(DAMAGED)?)
    }

    fn of_payload(event: &Event) -> Result<Self, Fault> {
        let (algorithm, packed) = payload_parts(event.body()).ok_or(DAMAGED)?;
        let packed_at = offset_of(event, packed);
        let feed = feed_from(event, packed_at);
        let plain = match algorithm {
            ZSTD => Plain::Zstd(zstd::Decoder::with_buffer(feed).map_err(|_| DAMAGED)?),
            NO_COMPRESSION => Plain::Stored(feed),
            other => return Err(Fault::UnknownCompression(other)),
        };
        Ok(Self {
            plain,
            packed_at,
            single: None,
        })
    }

    /// The compressed end starts with a byte that holds a marker bit, the algorithm, and the length
    /// of the plain length that follows.
    fn of_single(event: &Event, code: u8, end: &[u8]) -> Result<Self, Fault> {
        let (&marker, rest) = end.split_first().ok_or(DAMAGED)?;
        match marker >> 4 {
            0b1000 => {}
            0b1001.. => return Err(Fault::UnknownCompression((marker >> 4 & 0b111).into())),
            _ => return Err(DAMAGED),
        }
        let (len, packed) = (rest.split_at_checked((marker & 0b111).into())).ok_or(DAMAGED)?;
        let len = (len.iter()).fold(0, |len, &byte| len << 8 | u64::from(byte));
        let (kept, packed_at) = (offset_of(event, end), offset_of(event, packed));
        let header = Header {
            code,
            size: u32::try_from(kept as u64 + len).map_err(|_| DAMAGED)?,
            ..event.header()
        };
        Ok(Self {
            plain: Plain::Zlib(ZlibDecoder::new(feed_from(event, packed_at))),
            packed_at,
            single: Some(Single { header, kept }),
        })
    }
}

/// Where in the event this end of its body begins.
fn offset_of(event: &Event, end: &[u8]) -> usize {
    HEADER_LEN + event.body().len() - end.len()
}

fn feed_from(event: &Event, offset: usize) -> Feed {
    Feed::expecting(event.header().size as usize - event.checksum_len() - offset)
}

/// The algorithm and the compressed bytes. Each field before them is a type, a length and a value.
fn payload_parts(body: &[u8]) -> Option<(u64, &[u8])> {
    let mut body = ParseBuf(body);
    let mut algorithm = None;
    loop {
        let field = body.checked_eat_lenenc_int()?;
        if field == END_OF_FIELDS {
            return Some((algorithm?, body.0));
        }
        let value = body.checked_eat_lenenc_str()?;
        if field == ALGORITHM_FIELD {
            algorithm = ParseBuf(value).checked_eat_lenenc_int();
        }
    }
}

/// What follows a rows event's table id, flags and column bitmaps.
fn row_images(body: &[u8], bitmaps: usize) -> Option<&[u8]> {
    let mut body = ParseBuf(body.get(TABLE_ID_AND_FLAGS_LEN..)?);
    let columns = usize::try_from(body.checked_eat_lenenc_int()?).ok()?;
    body.0.get(columns.div_ceil(8) * bitmaps..)
}
