//! Turns compressed events into the plain ones that the server would otherwise have written.

use crate::event::{HEADER_LEN, Header};
use crate::query::RawQuery;
use crate::{Error, Event, EventKind, Fault, Located};
use bytes::Bytes;
use mysql_common::io::ParseBuf;
use std::io::{BufRead, BufReader, Cursor, Read};

/// The servers' limit of 1 GiB, and room for the headers that they allow on top.
const MAX_EVENT_LEN: u64 = (1 << 30) + (1 << 20);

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

const DAMAGED: Fault = Fault::Malformed("compressed event");

/// Every event that comes out has the `end` and the checksum setting of the one that held it.
#[derive(Default)]
pub(crate) struct Inflater {
    payload: Option<Payload>,
}

impl Inflater {
    /// The plain form of an event. None for a container, whose events [`Self::next_event`] gives.
    pub fn accept(&mut self, located: Located) -> Result<Option<Located>, Error> {
        if located.event.kind() != EventKind::Compressed {
            return Ok(Some(located));
        }
        let start = located.start();
        if located.event.header().code == PAYLOAD {
            self.payload = Some(Payload::open(located).map_err(|fault| fault.at(&start))?);
            return Ok(None);
        }
        let event = inflate_end(&located.event).map_err(|fault| fault.at(&start))?;
        Ok(Some(Located { event, ..located }))
    }

    /// None once the last container is used up. Only then may another event be accepted.
    pub fn next_event(&mut self) -> Result<Option<Located>, Error> {
        let Some(payload) = &mut self.payload else {
            return Ok(None);
        };
        let event = payload.next_event();
        let event = event.map_err(|fault| fault.at(&payload.container.start()))?;
        let end = payload.container.end.clone();
        self.payload.take_if(|_| event.is_none());
        Ok(event.map(|event| Located { event, end }))
    }
}

/// Inflates one event at a time, since a transaction can be of any size.
struct Payload {
    container: Located,
    plain: Box<dyn BufRead + Send + Sync>,
}

impl Payload {
    fn open(container: Located) -> Result<Self, Fault> {
        let (algorithm, packed) = payload_parts(container.event.body()).ok_or(DAMAGED)?;
        let packed: Cursor<Bytes> = Cursor::new(container.event.bytes().slice_ref(packed));
        let plain: Box<dyn BufRead + Send + Sync> = match algorithm {
            ZSTD => {
                let decoder = zstd::Decoder::with_buffer(packed).map_err(|_| DAMAGED)?;
                Box::new(BufReader::new(decoder))
            }
            NO_COMPRESSION => Box::new(packed),
            other => return Err(Fault::UnknownCompression(other)),
        };
        Ok(Self { container, plain })
    }

    /// The events inside have no checksums.
    fn next_event(&mut self) -> Result<Option<Event>, Fault> {
        if self.plain.fill_buf().map_err(|_| DAMAGED)?.is_empty() {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        append(&mut self.plain, HEADER_LEN as u64, &mut bytes)?;
        let header = Header::parse(&bytes)?;
        let commits = matches!(header.kind(), EventKind::Xid | EventKind::XaPrepare);
        if header.kind() == EventKind::Compressed || !(commits || header.may_be_cached()) {
            return Err(DAMAGED);
        }
        let body_len = u64::from(header.size) - HEADER_LEN as u64;
        append(&mut self.plain, body_len, &mut bytes)?;
        self.container.event.inflated(header, bytes).map(Some)
    }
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

/// The compressed end starts with a byte that holds a marker bit, the algorithm, and the length of
/// the plain length that follows.
fn inflate_end(event: &Event) -> Result<Event, Fault> {
    let body = event.body();
    let (code, packed) = match event.header().code {
        COMPRESSED_QUERY => (2, RawQuery::read(body).map(|query| query.text)),
        COMPRESSED_WRITE => (23, row_images(body, 1)),
        COMPRESSED_UPDATE => (24, row_images(body, 2)),
        COMPRESSED_DELETE => (25, row_images(body, 1)),
        other => return Err(Fault::UnknownType(other)),
    };
    let packed = packed.ok_or(DAMAGED)?;
    let mut bytes = event.bytes()[..HEADER_LEN + body.len() - packed.len()].to_vec();
    let (&marker, packed) = packed.split_first().ok_or(DAMAGED)?;
    match marker >> 4 {
        0b1000 => {}
        0b1001.. => return Err(Fault::UnknownCompression((marker >> 4 & 0b111).into())),
        _ => return Err(DAMAGED),
    }
    let (len, packed) = (packed.split_at_checked((marker & 0b111).into())).ok_or(DAMAGED)?;
    let len = (len.iter()).fold(0, |len, &byte| len << 8 | u64::from(byte));
    let mut plain = flate2::bufread::ZlibDecoder::new(packed);
    append(&mut plain, len, &mut bytes)?;
    if !matches!(plain.read(&mut [0]), Ok(0)) {
        return Err(DAMAGED);
    }
    let header = event.header();
    event.inflated(Header { code, ..header }, bytes)
}

/// What follows a rows event's table id, flags and column bitmaps.
fn row_images(body: &[u8], bitmaps: usize) -> Option<&[u8]> {
    let mut body = ParseBuf(body.get(8..)?);
    let columns = usize::try_from(body.checked_eat_lenenc_int()?).ok()?;
    body.0.get(columns.div_ceil(8) * bitmaps..)
}

/// Memory grows with the bytes that arrive, so a false length costs nothing.
fn append(from: &mut impl Read, len: u64, bytes: &mut Vec<u8>) -> Result<(), Fault> {
    if len > MAX_EVENT_LEN {
        return Err(DAMAGED);
    }
    match from.take(len).read_to_end(bytes) {
        Ok(read) if read as u64 == len => Ok(()),
        _ => Err(DAMAGED),
    }
}
