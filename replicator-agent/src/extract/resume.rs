//! Where reading the binlog begins again.

use super::recorder::Recorder;
use crate::agent::Agent;
use crate::server::binlog_files;
use crate::trouble::{Result, Trouble};
use scheelite_proto::{BinlogPosition, Generation};

/// After the log's last record, or after a crash's remains that follow it.
pub struct Resumption<'a> {
    agent: &'a Agent,
    reign: Generation,
    past_crash: Option<BinlogPosition>,
}

impl<'a> Resumption<'a> {
    pub fn new(agent: &'a Agent, reign: Generation) -> Self {
        Self {
            agent,
            reign,
            past_crash: None,
        }
    }

    pub async fn recorder(&self) -> Result<Recorder> {
        self.agent
            .store
            .run(|vault| vault.discard_partial())
            .await?;
        let (tail, fence) = (
            self.agent.store.tip.borrow().synced.clone(),
            self.agent.fence(),
        );
        let mut recorder = Recorder::resume(tail.as_ref(), &fence.directive.history, self.reign)?;
        if let Some(position) = &self.past_crash {
            recorder.pass_over(position);
        }
        Ok(recorder)
    }

    /// Gives `trouble` back unless a transaction that never committed was its cause.
    pub async fn get_past(&mut self, trouble: Trouble) -> Result<()> {
        let Ok(recorder) = self.recorder().await else {
            return Err(trouble);
        };
        let dir = self.agent.server_files().await?.binlog_dir;
        let search = move || binlog_files::past_crash(&dir, recorder.reached());
        let next = tokio::task::spawn_blocking(search).await?.ok_or(trouble)?;
        tracing::warn!(%next, "passing over a transaction that a crash of the server cut short");
        self.past_crash = Some(next);
        Ok(())
    }
}
