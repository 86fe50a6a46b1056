//! What the agent notes about its reign outside the database, each in a small file of its own.

use crate::agent::Agent;
use crate::notebook;
use crate::trouble::Result;
use scheelite_proto::Generation;
use std::io::{ErrorKind, Write};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Note {
    /// A seqno that the tracking table has. One that is behind this has been restored from a backup.
    Checkpoint,
    /// How many of the commits that the server has let go are known to be on a majority of logs.
    EscapesSettled,
    /// 1 from when more are seen to have been let go until they are settled.
    EscapesPending,
    /// 1 if the server showed signs of letting commits go when it was deposed.
    EscapesAtEnd,
}

impl Note {
    fn file(self) -> &'static str {
        match self {
            Self::Checkpoint => "checkpoint",
            Self::EscapesSettled => "escapes-settled",
            Self::EscapesPending => "escapes-pending",
            Self::EscapesAtEnd => "escapes-at-end",
        }
    }

    /// Whatever called for the note matters more than the note, so a failure is only logged.
    pub async fn write(self, agent: &Agent, reign: Generation, value: u64) {
        let (path, text) = (
            agent.data_dir.join(self.file()),
            format!("{reign} {value}\n"),
        );
        let write = move || {
            // It is written every second, so not synced. Written in place, a power cut leaves an older one.
            if self == Self::Checkpoint {
                let mut file = std::fs::File::options();
                let mut file = file.write(true).create(true).truncate(false).open(path)?;
                return file.write_all(format!("{text:48}").as_bytes());
            }
            notebook::replace(&path, text.as_bytes())
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
            tracing::warn!(%error, note = self.file(), "cannot write a note");
        }
    }

    /// None if it was not written for this reign.
    pub async fn read(self, agent: &Agent, reign: Generation) -> Result<Option<u64>> {
        let text = match tokio::fs::read_to_string(agent.data_dir.join(self.file())).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let value = text.strip_prefix(&format!("{reign} "));
        Ok(value.and_then(|value| value.trim().parse().ok()))
    }
}
