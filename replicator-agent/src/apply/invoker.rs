//! Statements whose meaning depends on who ran them.
//!
//! The event names that account, but only the server's own replica threads can take it on. Left
//! alone, `ALTER USER CURRENT_USER` would change the agent's account, and `ALTER EVENT` would make
//! the agent the event's definer. So the account is written into the text.

use crate::server::dialect::quote_name;
use bytes::Bytes;
use std::ops::Range;

pub fn spell_out(text: &Bytes, invoker: Option<(&[u8], &[u8])>) -> Bytes {
    let Some((user, host)) = invoker else {
        return text.clone();
    };
    // A role has no host.
    let mut account = quote_name(user);
    if !host.is_empty() {
        account.extend([&b"@"[..], &quote_name(host)].concat());
    }
    let words = words(text);
    let is = |index: usize, any: &[&str]| {
        let word = words.get(index).map_or(&[][..], |word| &text[word.clone()]);
        any.iter()
            .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    };
    if let (true, Some(event)) = (is(0, &["ALTER"]) && is(1, &["EVENT"]), words.get(1)) {
        return [
            &text[..event.start],
            b"DEFINER=",
            &account,
            b" ",
            &text[event.start..],
        ]
        .concat()
        .into();
    }
    let object = if is(1, &["OR"]) { 3 } else { 1 };
    let about_accounts = is(0, &["GRANT", "REVOKE", "SET"]) || is(object, &["USER", "ROLE"]);
    let reach = match () {
        () if about_accounts => words.len(),
        () if is(0, &["ALTER"]) && is(1, &["DEFINER"]) => 3,
        () => 0,
    };
    let (mut result, mut copied) = (Vec::new(), 0);
    for (index, word) in words.iter().enumerate().take(reach) {
        if is(index, &["CURRENT_USER", "CURRENT_ROLE"]) && word.start >= copied {
            result.extend([&text[copied..word.start], b" ", &account, b" "].concat());
            copied = word.end + empty_brackets(&text[word.end..]);
            // ALTER USER answers OK to a password for CURRENT_USER, logs it, and does not set it.
            if is(0, &["ALTER"]) && is(index + 1, &["IDENTIFIED"]) {
                let ends_password = |at: &usize| {
                    is(*at, &[",", "REQUIRE", "ACCOUNT"])
                        || (is(*at, &["WITH"]) && *at > index + 2)
                        || (is(*at, &["PASSWORD"]) && is(at + 1, &["EXPIRE"]))
                };
                let next = (index + 2..words.len()).find(ends_password);
                copied = next.map_or(text.len(), |next| words[next].start);
            }
        }
    }
    [&result, &text[copied..]].concat().into()
}

/// The length of a leading `( )`, or 0.
fn empty_brackets(text: &[u8]) -> usize {
    let rest = || {
        text.trim_ascii_start()
            .strip_prefix(b"(")?
            .trim_ascii_start()
            .strip_prefix(b")")
    };
    rest().map_or(0, |rest| text.len() - rest.len())
}

/// The bare words and commas: those outside quotes and comments.
fn words(text: &[u8]) -> Vec<Range<usize>> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let (mut words, mut at) = (Vec::new(), 0);
    while let Some(rest @ [first, ..]) = text.get(at..) {
        let through = |end: &[u8]| {
            rest.windows(end.len())
                .position(|w| w == end)
                .map_or(rest.len(), |at| at + end.len())
        };
        at += match rest {
            [b'\'' | b'"' | b'`', ..] => quoted_length(rest, *first),
            // The server runs what such a comment holds.
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => rest
                .iter()
                .take_while(|byte| b"/*M!".contains(byte) || byte.is_ascii_digit())
                .count(),
            [b'/', b'*', ..] => through(b"*/"),
            [b'#', ..] | [b'-', b'-', b' ' | b'\t' | b'\n', ..] => through(b"\n"),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn as_bob(text: &'static str) -> String {
        let spelt = spell_out(&Bytes::from(text), Some((b"b`ob", b"%")));
        String::from_utf8(spelt.to_vec())
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn the_account_is_written_in() {
        for (text, expected) in [
            ("drop user current_user ( )", "drop user `b``ob`@`%`"),
            (
                "ALTER USER CURRENT_USER() IDENTIFIED BY 'x,y'",
                "ALTER USER `b``ob`@`%`",
            ),
            (
                "ALTER USER CURRENT_USER IDENTIFIED WITH p USING PASSWORD('x') PASSWORD EXPIRE",
                "ALTER USER `b``ob`@`%` PASSWORD EXPIRE",
            ),
            (
                "ALTER USER CURRENT_USER IDENTIFIED BY 'x', a IDENTIFIED BY 'y'",
                "ALTER USER `b``ob`@`%` , a IDENTIFIED BY 'y'",
            ),
            (
                "/* why */ GRANT ALL ON a.* TO CURRENT_USER, x",
                "/* why */ GRANT ALL ON a.* TO `b``ob`@`%` , x",
            ),
            (
                "ALTER EVENT e DISABLE",
                "ALTER DEFINER=`b``ob`@`%` EVENT e DISABLE",
            ),
            (
                "ALTER DEFINER=CURRENT_USER EVENT e DO SELECT CURRENT_USER",
                "ALTER DEFINER= `b``ob`@`%` EVENT e DO SELECT CURRENT_USER",
            ),
        ] {
            assert_eq!(as_bob(text), expected);
        }
    }

    #[test]
    fn quoted_text_and_stored_code_are_left_alone() {
        for text in [
            r"CREATE USER a IDENTIFIED BY 'it\'s CURRENT_USER'",
            "GRANT ALL ON `CURRENT_USER`.* TO a # CURRENT_USER",
            "CREATE DEFINER=`a`@`%` VIEW v AS SELECT CURRENT_USER()",
            "GRANT 'unterminated\\",
        ] {
            assert_eq!(as_bob(text), text);
        }
    }
}
