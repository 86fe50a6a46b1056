//! A column's type, as a table map gives it.

use crate::charset::BINARY_COLLATION;
use crate::format::Family;
use bytes::Bytes;
use mysql_common::constants::ColumnType;
use mysql_common::io::ParseBuf;

const MARIADB_COMPRESSED_BLOB: u8 = 140;
const MARIADB_COMPRESSED_VARCHAR: u8 = 141;
const VECTOR: u8 = 242;

/// Every length here is in bytes. `count` is that of the length which precedes each value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer(usize),
    Float(usize),
    Decimal {
        precision: u8,
        scale: u8,
    },
    Bit {
        bits: usize,
    },
    Year,
    Date,
    /// With this many digits of a second, like the next two.
    Time(usize),
    DateTime(usize),
    Timestamp(usize),
    Char {
        len: usize,
    },
    VarChar {
        len: usize,
        compressed: bool,
    },
    Blob {
        count: usize,
        compressed: bool,
    },
    Enum(usize),
    Set(usize),
    Json {
        count: usize,
    },
    Geometry {
        count: usize,
    },
    Vector {
        count: usize,
    },
}

/// What is beyond `kind` depends on the source's `binlog_row_metadata`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub kind: Kind,
    /// In UTF-8.
    pub name: Option<Bytes>,
    pub unsigned: Option<bool>,
    pub collation: Option<u16>,
    /// Of an ENUM or a SET, in the column's character set.
    pub members: Vec<Bytes>,
}

impl Column {
    /// Whether it is known to hold bytes, not text.
    pub fn is_binary(&self) -> bool {
        self.collation == Some(BINARY_COLLATION)
    }
}

impl Kind {
    /// Takes the column's share of the metadata. None if the map does not tell its values' width.
    pub(crate) fn parse(code: u8, metadata: &mut ParseBuf) -> Option<Self> {
        use ColumnType::*;
        let mut byte = || metadata.checked_eat_u8().map(usize::from);
        let (kind, compressed) = match code {
            VECTOR => return Some(Self::Vector { count: byte()? }),
            MARIADB_COMPRESSED_BLOB => (MYSQL_TYPE_BLOB, true),
            MARIADB_COMPRESSED_VARCHAR => (MYSQL_TYPE_VARCHAR, true),
            code => (ColumnType::try_from(code).ok()?, false),
        };
        Some(match kind {
            MYSQL_TYPE_TINY => Self::Integer(1),
            MYSQL_TYPE_SHORT => Self::Integer(2),
            MYSQL_TYPE_INT24 => Self::Integer(3),
            MYSQL_TYPE_LONG => Self::Integer(4),
            MYSQL_TYPE_LONGLONG => Self::Integer(8),
            MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => Self::Float(byte()?),
            MYSQL_TYPE_NEWDECIMAL => {
                let (precision, scale) = (byte()? as u8, byte()? as u8);
                (scale <= precision).then_some(Self::Decimal { precision, scale })?
            }
            MYSQL_TYPE_BIT => Self::Bit {
                bits: byte()? + byte()? * 8,
            },
            MYSQL_TYPE_YEAR => Self::Year,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Self::Date,
            MYSQL_TYPE_TIME2 => Self::Time(byte()?),
            MYSQL_TYPE_DATETIME2 => Self::DateTime(byte()?),
            MYSQL_TYPE_TIMESTAMP2 => Self::Timestamp(byte()?),
            MYSQL_TYPE_STRING => match (byte()?, byte()?) {
                (real, len) if real == MYSQL_TYPE_ENUM as usize => Self::Enum(len),
                (real, len) if real == MYSQL_TYPE_SET as usize => Self::Set(len),
                // The length's two high bits are hidden in the type, inverted.
                (real, len) => Self::Char {
                    len: len | (!real & 0x30) << 4,
                },
            },
            MYSQL_TYPE_VARCHAR => Self::VarChar {
                len: byte()? | byte()? << 8,
                compressed,
            },
            MYSQL_TYPE_BLOB => Self::Blob {
                count: byte()?,
                compressed,
            },
            MYSQL_TYPE_JSON => Self::Json { count: byte()? },
            MYSQL_TYPE_GEOMETRY => Self::Geometry { count: byte()? },
            // MariaDB's older time types have fractions of a second that the map does not mention.
            _ => return None,
        })
    }

    /// Whether the map's list of signs has an entry for it.
    pub(crate) fn has_sign(self) -> bool {
        use Kind::*;
        matches!(self, Integer(_) | Float(_) | Decimal { .. } | Year)
    }

    /// Whether the map's list of strings' collations has an entry for it.
    pub(crate) fn has_collation(self, family: Family) -> bool {
        use Kind::*;
        match self {
            Char { .. } | VarChar { .. } | Blob { .. } | Vector { .. } => true,
            Geometry { .. } => family == Family::MariaDb,
            _ => false,
        }
    }
}
