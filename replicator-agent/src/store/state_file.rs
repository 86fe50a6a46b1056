//! The agent's state file: JSON, replaced atomically.

use crate::disks::is_no_space;
use crate::notebook;
use crate::protocol::fence::Fence;
use crate::trouble::{Result, Trouble};
use scheelite_proto::BinlogPosition;
use serde::{Deserialize, Serialize};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;

/// Kept in a file beside the state, so that an agent whose disk is full can still take a seal.
const RESERVE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    pub fence: Fence,
    /// As the server last told, so that its binlog can be drained while it is dead.
    pub server_files: Option<ServerFiles>,
    pub trail: Option<Trail>,
}

/// How far the local binlog has been searched for errant writes, and what it held.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trail {
    pub from: BinlogPosition,
    pub finding: Option<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub id: u64,
    pub count: u64,
    /// The command that displays the binlog from the first of them.
    pub show: String,
    /// Why part of the binlog could not be searched.
    pub unreadable: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerFiles {
    pub binlog_dir: PathBuf,
    /// None if the agent cannot see the server's process.
    pub pid_file: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    node: String,
    state: T,
}

pub fn load(path: &Path, node: &str) -> Result<Option<Saved>> {
    let text = match fs_err::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text?,
    };
    let refuse = |why: String| Trouble::Lasting(format!("{} {why}", path.display()));
    let damaged = |error: serde_json::Error| {
        refuse(format!(
            "is damaged ({error}); move it aside, and the managers will admit this agent anew"
        ))
    };
    let envelope: Envelope<serde_json::Value> = serde_json::from_slice(&text).map_err(damaged)?;
    if envelope.format > FORMAT {
        let found = envelope.format;
        return Err(refuse(format!(
            "has format {found}, and this version reads {FORMAT}; run the newer agent"
        )));
    }
    if envelope.node != node {
        let owner = envelope.node;
        return Err(refuse(format!(
            "belongs to {owner}, not {node}; check `node` and `data-directory`"
        )));
    }
    serde_json::from_value(envelope.state)
        .map(Some)
        .map_err(damaged)
}

pub fn save(path: &Path, node: &str, state: &Saved) -> Result<()> {
    let write = || {
        let envelope = Envelope {
            format: FORMAT,
            node: node.to_owned(),
            state,
        };
        notebook::replace(path, &serde_json::to_vec(&envelope)?)
    };
    let reserve = path.with_extension("reserve");
    let written = write().or_else(|error| match is_no_space(&error) {
        true => std::fs::remove_file(&reserve)
            .or(Err(error))
            .and_then(|()| write()),
        false => Err(error),
    });
    if !std::fs::metadata(&reserve).is_ok_and(|it| it.len() == RESERVE_BYTES as u64) {
        // As much as fits is better than none.
        let _ = std::fs::write(&reserve, vec![1; RESERVE_BYTES]);
    }
    written.map_err(|error| Trouble::Lasting(format!("cannot write {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::{AGENT, directive};

    fn load_text(text: &str, node: &str) -> Result<Option<Saved>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        load(file.path(), node)
    }

    const FORMAT_1: &str = include_str!("state_file_format_1.json");

    #[test]
    fn format_1_opens() {
        let saved = load_text(FORMAT_1, "db3").unwrap().unwrap();
        assert_eq!(
            (saved.fence.agent, saved.fence.directive),
            (AGENT, directive())
        );
        assert_eq!(saved.trail.unwrap().finding.unwrap().count, 2);
    }

    #[test]
    fn a_newer_foreign_or_damaged_file_is_refused_by_name() {
        let refusal = |text: &str, node| load_text(text, node).unwrap_err().to_string();
        assert!(refusal(r#"{"format":2,"node":"db3","state":0}"#, "db3").contains("has format 2"));
        assert!(refusal(FORMAT_1, "db1").contains("belongs to db3"));
        assert!(refusal(&FORMAT_1[..40], "db3").contains("is damaged"));
    }
}
