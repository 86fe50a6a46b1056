//! Puts names and text into the statements that take no parameters.

use mysql_async::Value;

/// For a session that reads UTF-8, as the agent's own do.
pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The same, for a name that is not known to be text.
pub fn quote_name(name: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = name.split(|byte| *byte == b'`').collect();
    [b"`", pieces.join(&b"``"[..]).as_slice(), b"`"].concat()
}

/// For a session that allows backslash escapes, as the agent's own do.
pub fn literal(text: &str) -> String {
    Value::from(text).as_sql(false)
}

/// For the name of a character set or a collation, which goes unquoted.
pub fn is_bare_word(name: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    !name.is_empty() && name.bytes().all(plain)
}

#[test]
fn nothing_leaves_its_quotes() {
    assert_eq!(quoted("`é``\\"), "```é````\\`");
    assert_eq!(quote_name(b"`\xff``\\"), b"```\xff````\\`");
    assert_eq!(literal("it's\n\\"), r"'it\'s\n\\'");
    assert!(is_bare_word("utf8mb4_0900_ai_ci"));
    assert!(!["", "a b", "a'", "é"].into_iter().any(is_bare_word));
}
