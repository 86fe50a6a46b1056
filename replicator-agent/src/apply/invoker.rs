//! Statements whose meaning depends on who ran them.
//!
//! The event names that account, but only the server's own replica threads can take it on. Left
//! alone, `DROP USER CURRENT_USER` would remove the agent's account, and `ALTER EVENT` would make the
//! agent the event's definer. So the account is written into the text.

use crate::server::dialect::Dialect;
use crate::server::quoting::quote_name;
use crate::server::words::Words;
use crate::trouble::{Result, Trouble};
use bytes::Bytes;
use scheelite_binlog::Charset;

const BINARY_COLLATION: u16 = 63;

/// `collation` tells the character set that the server will read `text` in.
pub fn spell_out(
    text: &Bytes,
    invoker: Option<(&[u8], &[u8])>,
    collation: Option<u16>,
    dialect: Dialect,
) -> Result<Bytes> {
    let Some((user, host)) = invoker else {
        return Ok(text.clone());
    };
    // A role has no host.
    let mut account = quote_name(user);
    if !host.is_empty() {
        account.extend([&b"@"[..], &quote_name(host)].concat());
    }
    let spelt = with_account(text, &account, dialect);
    if would_be_misread(&account, collation) && spelt != text {
        return Err(Trouble::Lasting(format!(
            "it depends on the account {}, which cannot be written in the statement's character set",
            String::from_utf8_lossy(&account)
        )));
    }
    Ok(spelt)
}

/// The account is in UTF-8, whatever the statement is in. In some character sets, such as gbk, its
/// last letter would even swallow the closing quote.
fn would_be_misread(account: &[u8], collation: Option<u16>) -> bool {
    let reads_alike = |id| {
        let read = Charset::of(id).and_then(|it| it.decode(account));
        id == BINARY_COLLATION || read.is_some_and(|it| it.as_bytes() == account)
    };
    !account.is_ascii() && !collation.is_none_or(reads_alike)
}

fn with_account(text: &Bytes, account: &[u8], dialect: Dialect) -> Bytes {
    let words = Words::of(text);
    let object = if words.is(1, &["OR"]) { 3 } else { 1 };
    let spelt = match words.spans.get(1) {
        Some(event) if words.is(0, &["ALTER"]) && words.is(1, &["EVENT"]) => [
            &text[..event.start],
            b"DEFINER=",
            account,
            b" ",
            &text[event.start..],
        ]
        .concat(),
        _ if dialect == Dialect::MariaDb
            && words.is(0, &["CREATE"])
            && words.is(object, &["ROLE"])
            && !words.has("WITH") =>
        {
            [&text[..], b"\nWITH ADMIN ", account].concat()
        }
        _ if words.is(0, &["GRANT", "REVOKE"])
            || words.is(object, &["USER", "ROLE", "PASSWORD", "DEFAULT"]) =>
        {
            replace_current_user(text, &words, words.spans.len(), account, dialect)
        }
        _ if words.is(0, &["ALTER"]) && words.is(1, &["DEFINER"]) => {
            replace_current_user(text, &words, 3, account, dialect)
        }
        _ => return text.clone(),
    };
    spelt.into()
}

/// `GRANT role TO ...` or its `REVOKE`, as against privileges `ON` something.
pub fn grants_roles(text: &[u8]) -> bool {
    let words = Words::of(text);
    words.is(0, &["GRANT", "REVOKE"]) && !words.has("ON")
}

/// Among the first `reach` words.
fn replace_current_user(
    text: &[u8],
    words: &Words,
    reach: usize,
    account: &[u8],
    dialect: Dialect,
) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::new(), 0);
    for (index, word) in words.spans.iter().enumerate().take(reach) {
        if !words.is(index, &["CURRENT_USER", "CURRENT_ROLE"]) || word.start < copied {
            continue;
        }
        result.extend([&text[copied..word.start], b" ", account, b" "].concat());
        copied = word.end + empty_brackets(&text[word.end..]);
        // MariaDB's ALTER USER answers OK to a password for CURRENT_USER, logs it, and does not set it.
        if dialect == Dialect::MariaDb
            && words.is(0, &["ALTER"])
            && words.is(index + 1, &["IDENTIFIED"])
        {
            copied = end_of_password(words, index + 2).unwrap_or(text.len());
        }
    }
    [&result, &text[copied..]].concat()
}

/// Where the clause ends whose word after IDENTIFIED is at `first`.
fn end_of_password(words: &Words, first: usize) -> Option<usize> {
    let ends = |at: usize| {
        words.is(at, &[",", "REQUIRE", "ACCOUNT"])
            || (words.is(at, &["WITH"]) && at > first)
            || (words.is(at, &["PASSWORD"]) && words.is(at + 1, &["EXPIRE"]))
    };
    let mut later = words.spans.iter().enumerate().skip(first);
    later.find(|(at, _)| ends(*at)).map(|(_, span)| span.start)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn as_bob(text: &'static str) -> String {
        let spelt = spell_out(&text.into(), Some((b"b`ob", b"%")), None, Dialect::MariaDb);
        String::from_utf8(spelt.unwrap().to_vec())
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn the_account_is_written_in() {
        for (text, expected) in [
            (
                "CREATE ROLE r # why",
                "CREATE ROLE r # why WITH ADMIN `b``ob`@`%`",
            ),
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
    fn comments_end_where_the_server_ends_them() {
        for text in [
            "/*/ why */ DROP USER CURRENT_USER",
            "--\r why\nDROP USER CURRENT_USER",
        ] {
            assert!(as_bob(text).ends_with("DROP USER `b``ob`@`%`"), "{text}");
        }
    }

    #[test]
    fn an_account_that_would_be_misread_is_refused() {
        let (gbk, gbk_no_pad, utf8mb4) = (28, 1052, 45);
        let passes = |text: &'static str, user: &str, collation| {
            let invoker = Some((user.as_bytes(), &b"%"[..]));
            spell_out(&text.into(), invoker, Some(collation), Dialect::MariaDb).is_ok()
        };
        let alter = "ALTER EVENT e DISABLE";
        assert!(!passes(alter, "中", gbk) && !passes(alter, "中", gbk_no_pad));
        assert!(passes(alter, "中", utf8mb4) && passes(alter, "bob", gbk));
        assert!(passes("GRANT ALL ON a.* TO b", "中", gbk));
        let (latin1, utf8mb4_uca1400) = (8, 2304);
        assert!(!passes(alter, "josé", latin1) && passes(alter, "josé", utf8mb4_uca1400));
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
