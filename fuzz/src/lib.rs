//! Builds binlogs whose sizes, positions and checksums are right, so that fuzzing gets past them.

use arbitrary::Arbitrary;
use flate2::{Compression, read::ZlibEncoder};
use scheelite_binlog::{Event, Splitter};
use std::io::Read;

const HEADER_LEN: usize = 19;
const MAGIC_LEN: usize = 4;
/// A little less than the readers take of an event at a time.
const NEARLY_A_PIECE: usize = (1 << 20) - 200;

#[derive(Debug, Arbitrary)]
pub struct Binlog {
    server: Server,
    checksums: bool,
    long: Long,
    events: Vec<Made>,
}

/// A last event that may end just before or after a reader's piece. It is rare, since it is slow.
#[derive(Debug, Arbitrary)]
struct Long {
    form: u8,
    code: u8,
    extra: u8,
}

#[derive(Debug, Arbitrary)]
enum Server {
    MariaDb10,
    MariaDb11,
    MySql,
}

#[derive(Debug, Arbitrary)]
enum Made {
    Plain(Plain),
    /// MariaDB's, of which only the end is compressed.
    Zlib {
        code: u8,
        head: Vec<u8>,
        end: Vec<u8>,
    },
    /// MySQL's transaction payload.
    Zstd {
        events: Vec<Plain>,
        rest: Vec<u8>,
    },
}

#[derive(Debug, Arbitrary)]
enum Plain {
    Any {
        code: u8,
        body: Vec<u8>,
    },
    Query {
        status: Vec<u8>,
        text: Vec<u8>,
    },
    UserVariable {
        name: String,
        kind: u8,
        value: Vec<u8>,
    },
}

impl Binlog {
    /// Without the magic bytes.
    pub fn bytes(&self) -> Vec<u8> {
        let version = match self.server {
            Server::MariaDb10 => "10.11.0-MariaDB",
            Server::MariaDb11 => "11.8.0-MariaDB",
            Server::MySql => "8.4.0",
        };
        let mut format = [&[4, 0], version.as_bytes()].concat();
        format.resize(56, 0);
        format.extend([HEADER_LEN as u8, self.checksums.into()]);
        let mut bytes = Vec::new();
        append(&mut bytes, (15, format), true);
        for event in self.events.iter().chain(&self.long.event()) {
            append(&mut bytes, event.code_and_body(), self.checksums);
        }
        bytes
    }
}

impl Long {
    fn event(&self) -> Option<Made> {
        let code = self.code;
        let zeros = || vec![0; NEARLY_A_PIECE + usize::from(self.extra)];
        let plain = || Plain::Any {
            code,
            body: zeros(),
        };
        match self.form {
            1 => Some(Made::Plain(plain())),
            2 => Some(Made::Zlib {
                code,
                head: vec![0; 9],
                end: zeros(),
            }),
            3 => Some(Made::Zstd {
                events: vec![plain()],
                rest: Vec::new(),
            }),
            _ => None,
        }
    }
}

impl Made {
    fn code_and_body(&self) -> (u8, Vec<u8>) {
        match self {
            Self::Plain(plain) => plain.code_and_body(),
            Self::Zlib { code, head, end } => {
                let mut body = [head, &[0x84][..], &(end.len() as u32).to_be_bytes()].concat();
                let mut encoder = ZlibEncoder::new(&end[..], Compression::none());
                encoder.read_to_end(&mut body).unwrap();
                (165 + code % 7, body)
            }
            Self::Zstd { events, rest } => {
                let mut inner = Vec::new();
                for event in events {
                    append(&mut inner, event.code_and_body(), false);
                }
                inner.extend(rest);
                let packed = zstd::bulk::compress(&inner, 1).unwrap();
                (40, [vec![2, 1, 0, 0], packed].concat())
            }
        }
    }
}

impl Plain {
    fn code_and_body(&self) -> (u8, Vec<u8>) {
        let counted = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
        match self {
            Self::Any { code, body } => (*code, body.clone()),
            Self::Query { status, text } => {
                let len = (status.len() as u16).to_le_bytes();
                (2, [&[0; 11][..], &len, status, &[0], text].concat())
            }
            Self::UserVariable { name, kind, value } => {
                let described = vec![0, kind % 5, 63, 0, 0, 0];
                (
                    14,
                    [counted(name.as_bytes()), described, counted(value)].concat(),
                )
            }
        }
    }
}

fn append(log: &mut Vec<u8>, (code, body): (u8, Vec<u8>), checksum: bool) {
    let start = log.len();
    let size = HEADER_LEN + body.len() + if checksum { 4 } else { 0 };
    log.extend([0, 0, 0, 0, code, 1, 0, 0, 0]);
    log.extend((size as u32).to_le_bytes());
    log.extend(((MAGIC_LEN + start + size) as u32).to_le_bytes());
    log.extend([0, 0]);
    log.extend(body);
    if checksum {
        log.extend(crc32fast::hash(&log[start..]).to_le_bytes());
    }
}

/// The events before the first bad one, when the bytes come in pieces of the given length.
pub fn split(bytes: &[u8], piece_len: usize) -> Vec<Event> {
    let (mut splitter, mut events) = (Splitter::default(), Vec::new());
    for piece in bytes.chunks(piece_len) {
        splitter.push(piece.to_vec().into());
        events.extend(std::iter::from_fn(|| splitter.next_event().ok()?));
    }
    events
}
