//! Text in quotes, inside which nothing separates words or begins a comment.

use scheelite_proto::LONGEST_REASON;
use std::ops::Range;

/// Word processors and chat programs curl them.
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

pub fn separates(c: char) -> bool {
    c == ';' || c.is_whitespace()
}

/// A copy with every byte in quotes replaced by `_`. A quote opens at the start of a word and closes
/// at the end of one, so an apostrophe inside a word does neither.
pub fn masked(line: &str) -> String {
    let (mut mask, mut rest) = (String::with_capacity(line.len()), line);
    // A quote that finds no end finds none later in the line either.
    let mut quotes = QUOTES.to_vec();
    while let Some(first) = rest.chars().next() {
        let starts_word = mask.chars().next_back().is_none_or(separates);
        let opened = quotes
            .iter()
            .position(|(open, _)| starts_word && *open == first);
        match opened.map(|index| (index, quoted_len(rest, quotes[index].1))) {
            Some((_, Some(len))) => mask += &"_".repeat(len),
            Some((index, None)) => drop(quotes.remove(index)),
            None => match backticked_len(rest) {
                Some(len) => mask += &"_".repeat(len),
                None => mask.push(first),
            },
        }
        rest = line.split_at(mask.len()).1;
    }
    mask
}

/// A name in backticks can begin anywhere, as it does after a dot. A doubled one just begins another.
fn backticked_len(text: &str) -> Option<usize> {
    Some(text.strip_prefix('`')?.find('`')? + 2)
}

fn quoted_len(text: &str, close: char) -> Option<usize> {
    let closing = text.match_indices(close).filter(|(at, _)| *at > 0);
    let mut ends = closing.map(|(at, _)| at + close.len_utf8());
    ends.find(|end| text.split_at(*end).1.chars().next().is_none_or(separates))
}

/// The pieces of `text` between the separators that are outside quotes.
pub fn split(text: &str, separator: fn(char) -> bool) -> Vec<&str> {
    let (mask, mut start) = (masked(text), 0);
    let range = |piece: &str| -> Range<usize> {
        let from = start;
        start += piece.len();
        from..from + piece.strip_suffix(separator).unwrap_or(piece).len()
    };
    let pieces = mask.split_inclusive(separator).map(range);
    let pieces = pieces.filter_map(|range| text.get(range));
    pieces.filter(|piece| !piece.trim().is_empty()).collect()
}

pub fn unquoted(word: &str) -> Result<&str, String> {
    let opened = QUOTES
        .iter()
        .find_map(|(open, close)| Some((word.strip_prefix(*open)?, *close)));
    match opened {
        Some((rest, close)) => rest
            .strip_suffix(close)
            .ok_or_else(|| format!("`{word}` lacks its closing quote")),
        None => Ok(word),
    }
}

/// Without its quotes.
pub fn text(word: &str) -> Result<String, String> {
    let text = unquoted(word)?;
    match text.trim().chars().count() {
        1..=LONGEST_REASON => Ok(text.trim().to_owned()),
        _ => Err(format!(
            "a reason has from 1 to {LONGEST_REASON} characters"
        )),
    }
}
