//! A file's text again, with only the lines that count.

use crate::ini::{self, Entry};
use crate::secrets::{PASSWORD, TOKEN};
use crate::{ConfigError, keys::Key};
use std::path::Path;

/// What all hosts can share: no comments, no keys without effect, no `node`, and nothing on where
/// the secrets and certificates are.
pub fn shared_text(path: &Path) -> Result<String, ConfigError> {
    let own = [&PASSWORD[..], &TOKEN, &[Key::Node, Key::TlsDirectory]].concat();
    rewrite(path, |entry| {
        (!own.contains(&entry.key)).then(|| entry.text.to_owned())
    })
}

/// Fit to be sent to someone else.
pub fn redacted_text(path: &Path) -> Result<String, ConfigError> {
    // A command can have a password among its arguments.
    let commands = [Key::DatabaseStartCommand, Key::DatabaseStopCommand];
    let hidden = [&PASSWORD[..], &TOKEN, &commands].concat();
    rewrite(path, |Entry { key, value, .. }| {
        let value = if hidden.contains(key) {
            "<hidden>"
        } else {
            value
        };
        Some(format!("{key} = {value}"))
    })
}

fn rewrite(path: &Path, line: impl Fn(&Entry) -> Option<String>) -> Result<String, ConfigError> {
    let text = crate::read(path)?;
    let (sections, _) = ini::read(&text).map_err(|fault| fault.in_file(path))?;
    let sections = sections.iter().map(|section| {
        let lines = section
            .entries
            .iter()
            .filter_map(|entry| Some(line(entry)? + "\n"));
        format!("[{}]\n{}", section.name, lines.collect::<String>())
    });
    Ok(sections.collect::<Vec<_>>().join("\n"))
}
