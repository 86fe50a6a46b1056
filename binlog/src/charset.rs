//! The servers' character sets, by name and by the numbers of their collations.

use encoding_rs::Encoding;
use mysql_common::collations::{Collation, CollationId};
use std::borrow::Cow;

/// The server's name for each, and that of the standard encoding which reads it.
const ENCODINGS: [(&str, &str); 31] = [
    ("ascii", "utf-8"),
    ("big5", "big5"),
    ("cp1250", "windows-1250"),
    ("cp1251", "windows-1251"),
    ("cp1256", "windows-1256"),
    ("cp1257", "windows-1257"),
    ("cp866", "ibm866"),
    ("cp932", "shift_jis"),
    ("eucjpms", "euc-jp"),
    ("euckr", "euc-kr"),
    ("gb18030", "gb18030"),
    ("gb2312", "gbk"),
    ("gbk", "gbk"),
    ("greek", "iso-8859-7"),
    ("hebrew", "iso-8859-8"),
    ("koi8r", "koi8-r"),
    ("koi8u", "koi8-u"),
    ("latin1", "windows-1252"),
    ("latin2", "iso-8859-2"),
    ("latin5", "windows-1254"),
    ("latin7", "iso-8859-13"),
    ("macroman", "macintosh"),
    ("sjis", "shift_jis"),
    ("tis620", "windows-874"),
    ("ucs2", "utf-16be"),
    ("ujis", "euc-jp"),
    ("utf16", "utf-16be"),
    ("utf16le", "utf-16le"),
    ("utf8", "utf-8"),
    ("utf8mb3", "utf-8"),
    ("utf8mb4", "utf-8"),
];

/// MariaDB gives each of these a block of numbers for its own Unicode collations, in this order.
const UNICODE: [&str; 5] = ["utf8mb3", "utf8mb4", "ucs2", "utf16", "utf32"];
/// What MariaDB adds to a collation's number for its NO PAD twin.
const NO_PAD: u16 = 1024;
pub(crate) const BINARY_COLLATION: u16 = 63;

/// A character set whose strings can be read as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Charset {
    pub name: &'static str,
    encoding: &'static Encoding,
}

impl Charset {
    pub const UTF8: Self = Self {
        name: "utf8mb4",
        encoding: &encoding_rs::UTF_8_INIT,
    };

    /// By the server's name or the standard one.
    pub fn named(name: &str) -> Option<Self> {
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        let mut from_the_end = ENCODINGS.into_iter().rev();
        let (name, label) = from_the_end.find(|(own, label)| is(own) || is(label))?;
        let encoding = Encoding::for_label(label.as_bytes())?;
        Some(Self { name, encoding })
    }

    /// None for binary strings, and for the few character sets that have no standard encoding.
    pub fn of(collation: u16) -> Option<Self> {
        Self::named(&name_of(collation))
    }

    /// None if the bytes are not text in this character set.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        (self.encoding).decode_without_bom_handling_and_without_replacement(bytes)
    }

    /// With U+FFFD for whatever is not text.
    pub fn decode_lossily(self, bytes: &[u8]) -> Cow<'_, str> {
        self.encoding.decode_without_bom_handling(bytes).0
    }
}

fn name_of(collation: u16) -> String {
    let block = |first: u16, size: u16| UNICODE[usize::from((collation - first) / size)].to_owned();
    match collation {
        576..736 => block(576, 32),
        NO_PAD..2048 => name_of(collation - NO_PAD),
        2048..3328 => block(2048, 256),
        _ => Collation::from(CollationId::from(collation))
            .charset()
            .to_owned(),
    }
}

/// What parts the members of a SET.
pub(crate) fn comma(collation: u16) -> &'static [u8] {
    match name_of(collation).as_str() {
        "ucs2" | "utf16" => b"\0,",
        "utf16le" => b",\0",
        "utf32" => b"\0\0\0,",
        _ => b",",
    }
}
