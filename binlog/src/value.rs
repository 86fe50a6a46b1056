//! What a column's bytes mean, for people to read. Replication never depends on this.
//!
//! mysql_common has decoders too, but they index their input unchecked and lack MariaDB's types.

mod geometry;
mod json;
mod time;

pub use json::{JsonEdit, json_edits};

use crate::{Column, Kind};
use flate2::read::{DeflateDecoder, ZlibDecoder};
use std::borrow::Cow;
use std::io::Read;

/// A compressed value that is longer than this is not inflated.
const LONGEST_INFLATED: u64 = 64 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value<'a> {
    /// As SQL spells it.
    Number(String),
    /// An integer whose top bit is set, in a column whose sign the table map does not give.
    Either {
        signed: i64,
        unsigned: u64,
    },
    /// A date, a time, a JSON document or a vector.
    Text(String),
    /// Seconds since 1970, and their fraction with its point, if the column has one.
    Instant {
        seconds: u32,
        fraction: String,
    },
    /// In the column's character set.
    String(Cow<'a, [u8]>),
    Geometry {
        srid: u32,
        text: String,
    },
}

impl Column {
    /// None if no column of this kind holds such bytes.
    pub fn value<'a>(&'a self, bytes: &'a [u8]) -> Option<Value<'a>> {
        Some(match self.kind {
            Kind::Integer(_) => integer(bytes, self.unsigned)?,
            Kind::Float(4) => {
                Value::Number(format!("{:?}", f32::from_le_bytes(bytes.try_into().ok()?)))
            }
            Kind::Float(_) => {
                Value::Number(format!("{:?}", f64::from_le_bytes(bytes.try_into().ok()?)))
            }
            Kind::Decimal { precision, scale } => {
                Value::Number(decimal(&[&[precision, scale], bytes].concat())?)
            }
            Kind::Bit { bits } => Value::Number(format!("b'{:0bits$b}'", big_endian(bytes)?)),
            Kind::Year => Value::Number(match little_endian(bytes)? {
                0 => "0000".to_owned(),
                year => year.saturating_add(1900).to_string(),
            }),
            Kind::Date => Value::Text(time::date(little_endian(bytes)?)),
            Kind::Time(digits) => Value::Text(time::time(bytes, digits)?),
            Kind::DateTime(digits) => Value::Text(time::date_time(bytes, digits)?),
            Kind::Timestamp(digits) => time::timestamp(bytes, digits)?,
            // The log leaves out the padding, which in a binary string is part of the value.
            Kind::Char { len } if self.is_binary() => {
                let padding = vec![0; len.checked_sub(bytes.len())?];
                Value::String([bytes, &padding].concat().into())
            }
            Kind::VarChar { compressed, .. } | Kind::Blob { compressed, .. } if compressed => {
                Value::String(inflate(bytes)?)
            }
            Kind::Char { .. } | Kind::VarChar { .. } | Kind::Blob { .. } => {
                Value::String(bytes.into())
            }
            Kind::Enum(_) | Kind::Set(_) => self.choice(little_endian(bytes)?),
            Kind::Json { .. } => Value::Text(json::document(bytes)?),
            Kind::Geometry { .. } => geometry::value(bytes)?,
            Kind::Vector { .. } => vector(bytes)?,
        })
    }

    /// The number serves in SQL too, and stands where the table map has no name for it.
    fn choice(&self, number: u64) -> Value<'_> {
        let member = |index: u64| {
            self.members
                .get(usize::try_from(index).ok()?)
                .map(|it| &it[..])
        };
        let name = match self.kind {
            _ if self.members.is_empty() => None,
            Kind::Enum(_) => number.checked_sub(1).and_then(member).map(Cow::from),
            _ => {
                let chosen = (0..64).filter(|bit| number >> bit & 1 == 1).map(member);
                let comma = self.collation.map_or(&b","[..], crate::charset::comma);
                (chosen.collect::<Option<Vec<_>>>()).map(|names| names.join(comma).into())
            }
        };
        name.map_or_else(|| Value::Number(number.to_string()), Value::String)
    }
}

fn big_endian(bytes: &[u8]) -> Option<u64> {
    let number = || (bytes.iter()).fold(0, |number, byte| number << 8 | u64::from(*byte));
    (bytes.len() <= 8).then(number)
}

fn little_endian(bytes: &[u8]) -> Option<u64> {
    let mut word = [0; 8];
    word.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(u64::from_le_bytes(word))
}

fn integer(bytes: &[u8], is_unsigned: Option<bool>) -> Option<Value<'static>> {
    let unsigned = little_endian(bytes)?;
    let spare = 64 - 8 * bytes.len() as u32;
    let signed = unsigned.checked_shl(spare)?.cast_signed() >> spare;
    Some(match is_unsigned {
        None if signed < 0 => Value::Either { signed, unsigned },
        Some(true) => Value::Number(unsigned.to_string()),
        _ => Value::Number(signed.to_string()),
    })
}

/// From the precision, the scale and the digits.
fn decimal(bytes: &[u8]) -> Option<String> {
    Some(
        crate::decimal::literal(bytes)?
            .trim_end_matches('.')
            .to_owned(),
    )
}

fn vector(bytes: &[u8]) -> Option<Value<'static>> {
    let (numbers, []) = bytes.as_chunks() else {
        return None;
    };
    let numbers: Vec<_> = numbers.iter().copied().map(f32::from_le_bytes).collect();
    Some(Value::Text(format!("{numbers:?}")))
}

/// MariaDB's first byte is 0 before a plain value. Otherwise it holds the method, whether zlib's
/// wrapper is left out, and the length of the plain length that follows.
fn inflate(stored: &[u8]) -> Option<Cow<'_, [u8]>> {
    const ZLIB: u8 = 8;
    const BARE: u8 = 0x08;
    let (&header, rest) = stored.split_first().unwrap_or((&0, &[]));
    if header == 0 {
        return Some(rest.into());
    }
    let (len, packed) = rest.split_at_checked(usize::from(header & 0x07))?;
    let len = big_endian(len).filter(|len| header >> 4 == ZLIB && *len <= LONGEST_INFLATED)?;
    let decoder: Box<dyn Read> = match header & BARE {
        0 => Box::new(ZlibDecoder::new(packed)),
        _ => Box::new(DeflateDecoder::new(packed)),
    };
    let mut plain = Vec::new();
    let read = decoder.take(len).read_to_end(&mut plain).ok()?;
    (read as u64 == len).then_some(plain.into())
}
