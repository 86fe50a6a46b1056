//! Where reading the binlog begins again.

use super::numbering::Detour;
use super::recorder::Recorder;
use crate::agent::Agent;
use crate::server::binlog_files;
use crate::trouble::{Result, Trouble};
use scheelite_proto::{BinlogPosition, Generation};
use scheelite_thl::Record;

/// Reading a larger transaction again would keep commits waiting for too long.
const MOST_FRAGMENTS: u64 = 64;

/// After the log's last record, or after a crash's remains that follow it.
pub struct Resumption<'a> {
    agent: &'a Agent,
    reign: Generation,
    past_crash: Option<BinlogPosition>,
    pub detour: Option<Detour>,
}

impl<'a> Resumption<'a> {
    pub fn new(agent: &'a Agent, reign: Generation) -> Self {
        Self {
            agent,
            reign,
            past_crash: None,
            detour: None,
        }
    }

    pub async fn recorder(&self) -> Result<Recorder> {
        self.agent
            .store
            .run(|vault| vault.discard_partial())
            .await?;
        self.verify_last_record().await?;
        let (mut tail, fence) = (
            self.agent.store.tip.borrow().synced.clone(),
            self.agent.fence(),
        );
        if let (Some(tail), Some(detour)) = (&mut tail, &self.detour)
            && *tail == detour.last
        {
            tail.position = detour.from.clone();
        }
        let mut recorder = Recorder::resume(tail.as_ref(), &fence.directive.history, self.reign)?;
        if let Some(position) = &self.past_crash {
            recorder.pass_over(position);
        }
        Ok(recorder)
    }

    /// After RESET MASTER the same names and offsets come round again, holding other transactions.
    async fn verify_last_record(&self) -> Result<()> {
        let last = self
            .agent
            .store
            .run(|vault| Ok(vault.last_record()))
            .await?;
        let checkable = |last: &Record| {
            last.header().generation == self.reign && last.header().fragno < MOST_FRAGMENTS
        };
        let Some(last) = last.filter(checkable) else {
            return Ok(());
        };
        let (dir, header) = (
            self.agent.server_files().await?.binlog_dir,
            last.header().clone(),
        );
        let end = header.event_id.position;
        let file_start = binlog_files::start_of(&end.file);
        let (from, place) = (header.continues_from.max(file_start), end.clone());
        let compare = move || binlog_files::still_holds(&dir, &from, &place, &last.payload());
        if tokio::task::spawn_blocking(compare).await? == Some(false) {
            return Err(Trouble::Lasting(format!(
                "the binlog no longer holds seqno {} at {end}: it was reset or cut short, and what the server \
                 wrote meanwhile cannot be replicated. Fail over, and restore this database from a replica",
                header.seqno
            )));
        }
        Ok(())
    }

    /// Gives `trouble` back unless a transaction that never committed was its cause.
    pub async fn get_past(&mut self, trouble: Trouble) -> Result<()> {
        let Ok(recorder) = self.recorder().await else {
            return Err(trouble);
        };
        let dir = self.agent.server_files().await?.binlog_dir;
        let search = move || binlog_files::past_crash(&[dir], recorder.reached());
        let next = tokio::task::spawn_blocking(search).await?.ok_or(trouble)?;
        tracing::warn!(%next, "passing over a transaction that a crash of the server cut short");
        self.past_crash = Some(next);
        Ok(())
    }
}
