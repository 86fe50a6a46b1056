//! The file's lines, as sections of keys and bare values.
//!
//! General INI parsers do not serve here: they keep no line numbers, and join a line that ends in
//! a backslash to the next, which would silently change a password.

use crate::tungsten::{self, IdleKey};
use crate::{Problem, error::Fault, keys::Key};

const LONGEST_NAME: usize = 200;
const LONGEST_VALUE: usize = 4096;
const QUOTES: [char; 2] = ['"', '\''];
const CURLY_QUOTES: [char; 4] = ['“', '”', '‘', '’'];
const COMMENT: [char; 2] = ['#', ';'];

const NOT_A_LINE: Problem = Problem::Malformed(
    "cannot read this line; write `key = value`, `[section]` or `# comment`, each on one line",
);

/// One heading and what follows it. A name may head several of these.
pub(crate) struct Section<'a> {
    /// In lower case.
    pub name: String,
    pub line: usize,
    pub entries: Vec<Entry<'a>>,
}

pub(crate) struct Entry<'a> {
    pub key: Key,
    /// Without its quotes and comment.
    pub value: &'a str,
    pub line: usize,
    /// The whole line.
    pub text: &'a str,
}

pub(crate) fn read(text: &str) -> Result<(Vec<Section<'_>>, Vec<IdleKey>), Fault> {
    let (mut sections, mut idle) = (Vec::<Section>::new(), Vec::new());
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (line, text) in (1..).zip(lines) {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text.starts_with(COMMENT) {
            continue;
        }
        if let Some(rest) = text.strip_prefix('[') {
            let name = heading(rest).ok_or_else(|| Fault::from(NOT_A_LINE).line(line))?;
            let entries = Vec::new();
            sections.push(Section {
                name,
                line,
                entries,
            });
        } else if let Some(section) = sections.last_mut() {
            if let Some(key) = idle_key(text, &section.name) {
                let section = section.name.clone();
                idle.push(IdleKey { line, section, key });
                continue;
            }
            let entry =
                entry(text, line).map_err(|fault| fault.section(&section.name).line(line))?;
            section.entries.push(entry);
        } else {
            let problem = "this line is in no section; put [defaults] above it, or # before it";
            return Err(Fault::from(Problem::Malformed(problem)).line(line));
        }
    }
    sections.retain(|section| section.name != tungsten::IDLE_SECTION);
    Ok((sections, idle))
}

/// Tungsten's keys need no value.
fn idle_key(text: &str, section: &str) -> Option<String> {
    let name = Some(text.split(['=', ':']).next()?.trim()).filter(|name| is_name(name))?;
    let name = Key::spell(name);
    let idle = match Key::find(&name) {
        _ if section == tungsten::IDLE_SECTION && text.contains('=') => true,
        Err(Problem::UnknownKey { suggestion }) => tungsten::is_idle(&name, suggestion.is_some()),
        _ => false,
    };
    idle.then_some(name)
}

fn heading(after_bracket: &str) -> Option<String> {
    let (name, rest) = after_bracket.split_once(']')?;
    // Tungsten writes [alpha@db1].
    let (name, rest) = (name.trim().replacen('@', ".", 1), rest.trim_start());
    (is_name(&name) && (rest.is_empty() || rest.starts_with(COMMENT)))
        .then(|| name.to_ascii_lowercase())
}

/// Only such text is repeated in a message: anything else may have a password in it.
fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=LONGEST_NAME).contains(&text.len()) && text.chars().all(allowed)
}

fn entry(text: &str, line: usize) -> Result<Entry<'_>, Fault> {
    let (name, written) = text
        .split_once(['=', ':'])
        .map(|(name, written)| (name.trim(), written.trim()))
        .filter(|(name, _)| is_name(name))
        .ok_or(NOT_A_LINE)?;
    let key = Key::find(name).map_err(|problem| Fault::from(problem).key(name))?;
    let value = value(key, written).map_err(|problem| Fault::from(problem).key(key))?;
    Ok(Entry {
        key,
        value,
        line,
        text,
    })
}

fn value(key: Key, written: &str) -> Result<&str, Problem> {
    if written.len() > LONGEST_VALUE {
        return Err(Problem::Malformed(
            "the value is over 4096 bytes long; shorten it",
        ));
    }
    if key == Key::ReplicationPassword {
        return password(written);
    }
    let value = if key.is_free_text() {
        free_text(written)?
    } else {
        let bare = written.split(COMMENT).next().unwrap_or_default();
        unquote(bare.trim_end().trim_end_matches(','))
    };
    if value.contains('=') && value.to_ascii_lowercase().contains("password") {
        return Err(Problem::Malformed(
            "a password follows on this line; give each key its own line",
        ));
    }
    Ok(value)
}

/// A path or a user name, in which a comment begins only after a space or the closing quote.
fn free_text(written: &str) -> Result<&str, Problem> {
    let unclosed =
        Problem::Malformed("the quotes do not enclose the value; write \"value\" or value");
    for quote in QUOTES {
        if let Some(rest) = written.strip_prefix(quote) {
            return match rest.split_once(quote) {
                Some((inside, after)) if after.is_empty() || is_comment(after) => Ok(inside),
                _ => Err(unclosed),
            };
        }
    }
    if written.starts_with(CURLY_QUOTES) {
        return Err(unclosed);
    }
    if is_comment(written) {
        return Ok("");
    }
    Ok(before_comment(written).unwrap_or(written))
}

fn password(written: &str) -> Result<&str, Problem> {
    let ambiguous = |why| Err(Problem::AmbiguousPassword(why));
    for quote in QUOTES {
        if let Some(inside) = enclosed(written, quote) {
            return if inside.split(quote).skip(1).any(is_comment) {
                ambiguous("a quote inside it is followed by what may be a comment")
            } else {
                Ok(inside)
            };
        }
    }
    if written.is_empty() {
        ambiguous("it may be empty (write \"\") or left out by mistake")
    } else if written.starts_with(QUOTES) || written.starts_with(CURLY_QUOTES) {
        ambiguous("it starts with a quote that may or may not be part of it")
    } else if before_comment(written).is_some()
        || (is_comment(written) && written.contains(char::is_whitespace))
    {
        ambiguous("a # or ; after a space may start a comment")
    } else {
        Ok(written)
    }
}

fn is_comment(text: &str) -> bool {
    text.trim_start().starts_with(COMMENT)
}

/// What precedes the first `#` or `;` that follows a space.
fn before_comment(text: &str) -> Option<&str> {
    text.match_indices(COMMENT)
        .filter_map(|(at, _)| text.get(..at))
        .find(|before| before.ends_with(char::is_whitespace))
        .map(str::trim_end)
}

fn enclosed(text: &str, quote: char) -> Option<&str> {
    text.strip_prefix(quote)?.strip_suffix(quote)
}

/// Leaves `"a", "b"` alone, so that a list can be quoted whole or item by item.
pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| enclosed(text, quote).filter(|inside| !inside.contains(quote));
    QUOTES.into_iter().find_map(inside).map_or(text, str::trim)
}
