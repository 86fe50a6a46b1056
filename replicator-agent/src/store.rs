//! What the agent keeps on disk: the fence and the log.
//!
//! One thread does all writing, in the order asked. So a seal, once done, has seen every append that
//! was let in before it, and lets in none after.

mod fresh;
pub mod purge;
mod state_file;
mod vault;

pub use state_file::{Finding, ServerFiles, Trail};
pub use vault::Vault;

use crate::protocol::fence::Fence;
use crate::trouble::{Result, Trouble};
use fresh::Fresh;
use scheelite_config::Member;
use scheelite_proto::{Directive, Generation, Link, Seqno, Standing};
use scheelite_thl::{Error, Header, Reader, Readers, Record};
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot, watch};

/// The ends of the log. An empty log ends at the position that it continues from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tip {
    pub first: Option<Seqno>,
    /// Readable, so that it can be shipped while it is being synced.
    pub written: Option<Link>,
    pub synced: Option<Link>,
    /// The last record synced, and its checksum.
    pub last: Option<(Header, u32)>,
    pub standing: Standing,
}

impl Tip {
    /// Unlike `synced`, it is none for an empty log.
    pub fn last_link(&self) -> Option<Link> {
        self.last.as_ref().map(|(header, _)| header.link())
    }

    pub fn written_seqno(&self) -> Option<Seqno> {
        self.written.as_ref().map(|link| link.seqno)
    }

    pub fn synced_seqno(&self) -> Option<Seqno> {
        self.synced.as_ref().map(|link| link.seqno)
    }
}

type Job = Box<dyn FnOnce(&mut Vault) + Send>;

pub struct Store {
    jobs: mpsc::Sender<Job>,
    readers: Readers,
    fresh: Fresh,
    /// A new fence is published only after the log has been cut to its history.
    pub fence: watch::Receiver<Arc<Fence>>,
    pub tip: watch::Receiver<Tip>,
    unreadable: watch::Sender<Option<Seqno>>,
}

impl Store {
    pub fn open(member: &Member, file_size: u64) -> Result<Self> {
        let mut vault = Vault::open(member, file_size)?;
        let (fence, tip, readers) = vault.outlets();
        let (unreadable, fresh) = (vault.unreadable.clone(), vault.fresh.clone());
        let (jobs, mut queue) = mpsc::channel::<Job>(16);
        std::thread::Builder::new()
            .name("store".into())
            .spawn(move || {
                while let Some(job) = queue.blocking_recv() {
                    job(&mut vault);
                }
            })?;
        Ok(Self {
            jobs,
            readers,
            fresh,
            fence,
            tip,
            unreadable,
        })
    }

    /// A job that has been queued runs even if its caller has gone.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Vault) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stopped = || Trouble::lasting("the store has stopped; restart the agent");
        let (reply, answer) = oneshot::channel();
        let job = Box::new(|vault: &mut Vault| drop(reply.send(job(vault))));
        self.jobs.send(job).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }

    pub async fn adopt(&self, directive: Directive) -> Result<()> {
        if directive.revision <= self.fence.borrow().directive.revision {
            return Ok(());
        }
        self.run(|vault| vault.adopt(directive)).await
    }

    /// Tells an empty log what it continues from.
    pub async fn anchor(&self, link: Option<Link>) -> Result<()> {
        self.run(|vault| {
            vault.anchor(link);
            Ok(())
        })
        .await
    }

    /// Gives up the log, so that it can be refilled from an earlier place.
    pub async fn discard(&self, generation: Generation) -> Result<()> {
        self.run(move |vault| vault.discard(generation)).await?;
        self.unreadable.send_replace(None);
        Ok(())
    }

    /// The latest seqno that a reader has found gone or damaged, and none has read since.
    pub fn unreadable(&self) -> Option<Seqno> {
        *self.unreadable.borrow()
    }

    /// As [`Cursor::read`], for a cursor that keeps up with the log: from memory where it can be.
    pub async fn read_on(
        &self,
        cursor: &mut Cursor,
        through: Option<Seqno>,
        max_bytes: usize,
    ) -> Result<Vec<Record>> {
        let through_fresh = through.filter(|_| cursor.reached_end);
        let fresh = through_fresh.map_or_else(Vec::new, |it| self.fresh.between(cursor.next, it));
        let records = match fresh.last() {
            Some(last) => {
                *cursor = self.cursor(last.header().seqno.next());
                fresh
            }
            None => cursor.read(through, max_bytes).await?,
        };
        cursor.reached_end = Some(cursor.next) > through;
        Ok(records)
    }

    pub fn cursor(&self, from: Seqno) -> Cursor {
        Cursor {
            reader: Some(self.readers.starting_at(from)),
            next: from,
            reached_end: false,
            unreadable: self.unreadable.clone(),
        }
    }
}

/// Reads the log off the async threads.
pub struct Cursor {
    reader: Option<Reader>,
    next: Seqno,
    reached_end: bool,
    unreadable: watch::Sender<Option<Seqno>>,
}

impl Cursor {
    /// The first transaction that has not been read to its end.
    pub fn next(&self) -> Seqno {
        self.next
    }

    /// About `max_bytes` of records up to `through`; the last may be in the middle of a transaction.
    pub async fn read(&mut self, through: Option<Seqno>, max_bytes: usize) -> Result<Vec<Record>> {
        let Some(through) = through.filter(|through| *through >= self.next) else {
            return Ok(Vec::new());
        };
        let mut reader = self
            .reader
            .take()
            .ok_or_else(|| Trouble::passing("a read was cut short"))?;
        let read = move || (reader.read(through, max_bytes), reader);
        let (records, reader) = tokio::task::spawn_blocking(read).await?;
        self.reader = Some(reader);
        self.note_outcome(&records);
        let records = records?;
        let Some(last) = records.last().map(Record::header) else {
            return Err(Trouble::Passing(format!(
                "seqno {} is no longer in the log",
                self.next
            )));
        };
        self.next = if last.last_fragment {
            last.seqno.next()
        } else {
            last.seqno
        };
        Ok(records)
    }

    fn note_outcome(&self, outcome: &Result<Vec<Record>, Error>) {
        let next = Some(self.next);
        self.unreadable.send_modify(|unreadable| match outcome {
            Ok(records) => {
                let read = next..=records.last().map(|record| record.header().seqno);
                unreadable.take_if(|seqno| read.contains(&Some(*seqno)));
            }
            Err(error) if error.is_loss() => *unreadable = next.max(*unreadable),
            Err(_) => {}
        });
    }
}
