//! Finds the bare words of a statement, without parsing it.

use std::ops::Range;

/// The words and commas outside quotes and comments.
pub struct Words<'a> {
    text: &'a [u8],
    pub spans: Vec<Range<usize>>,
}

impl<'a> Words<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        Self {
            text,
            spans: spans(text),
        }
    }

    pub fn is(&self, index: usize, any: &[&str]) -> bool {
        let word = self
            .spans
            .get(index)
            .map_or(&[][..], |span| &self.text[span.clone()]);
        any.iter()
            .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    }

    pub fn has(&self, word: &str) -> bool {
        (0..self.spans.len()).any(|index| self.is(index, &[word]))
    }
}

fn spans(text: &[u8]) -> Vec<Range<usize>> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let (mut words, mut at) = (Vec::new(), 0);
    while let Some(rest @ [first, ..]) = text.get(at..) {
        let through = |opening: usize, end: &[u8]| {
            let mut inside = rest.windows(end.len()).skip(opening);
            let length = inside.position(|it| it == end);
            length.map_or(rest.len(), |length| opening + length + end.len())
        };
        at += match rest {
            [b'\'' | b'"' | b'`', ..] => quoted_length(rest, *first),
            // The server runs what such a comment holds.
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => rest
                .iter()
                .take_while(|byte| b"/*M!".contains(byte) || byte.is_ascii_digit())
                .count(),
            [b'/', b'*', ..] => through(2, b"*/"),
            [b'#', ..] | [b'-', b'-', ..=b' ' | 0x7f, ..] => through(1, b"\n"),
            _ if in_word(first) => {
                let length = rest.iter().take_while(|byte| in_word(byte)).count();
                words.push(at..at + length);
                length
            }
            [b',', ..] => {
                words.push(at..at + 1);
                1
            }
            _ => 1,
        };
    }
    words
}

fn quoted_length(text: &[u8], quote: u8) -> usize {
    let mut at = 1;
    while let Some(byte) = text.get(at) {
        at += if *byte == b'\\' && quote != b'`' {
            2
        } else {
            1
        };
        if *byte == quote {
            break;
        }
    }
    at
}
