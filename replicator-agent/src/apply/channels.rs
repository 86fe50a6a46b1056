//! The applier's connections, and the order in which they are given records.

use super::parallel::{self, Catalog};
use super::plan::{Planner, Step};
use super::session::Session;
use crate::agent::{Agent, Applied};
use crate::server::Server;
use crate::server::replay::Target;
use crate::server::tracking::{Ahead, Position, Tracking};
use crate::trouble::{Result, Trouble};
use futures::future::join_all;
use mysql_async::Conn;
use scheelite_binlog::Event;
use scheelite_proto::{Orders, Seqno};
use scheelite_thl::{Header, Record};
use std::sync::Arc;
use tokio::sync::Mutex;

/// A wave has at most this many transactions for each channel. In a longer one, more of them would
/// be chained together by conflicts.
const SHARE: usize = 128;
/// Where each transaction commits by itself, and each time lists those before it.
const SHARE_ONE_BY_ONE: usize = 32;

pub struct Channels<'a> {
    agent: &'a Agent,
    tracking: &'a Tracking,
    /// For the agent's own questions and notes. It holds the right to write the position.
    side: Arc<Mutex<Conn>>,
    /// There is at least one, and the first takes whatever goes alone.
    channels: Vec<Channel<'a>>,
    longest_wave: usize,
    keeps_gtids: bool,
    catalog: Catalog,
    /// What a wave that was cut short applied beyond the position.
    ahead: Ahead,
    orders: &'a Orders,
}

struct Channel<'a> {
    session: Session<'a>,
    planner: Planner,
}

impl<'a> Channels<'a> {
    /// Also gives the position, which nothing else can change from then on.
    pub async fn open(
        agent: &'a Agent,
        server: &'a Server,
        orders: &'a Orders,
    ) -> Result<(Self, Option<Position>)> {
        let (tracking, mut conn) = (&server.tracking, server.position_session().await?);
        let target = Target::of(&mut conn, agent.config.preserve_gtid).await?;
        let count = match target.needs_source_order() {
            true => 1,
            false => agent.config.channels,
        };
        let (side, mut channels) = (Arc::new(Mutex::new(conn)), Vec::new());
        for number in 0..count {
            channels.push(Channel {
                session: Session::open(agent, server, side.clone(), target, number).await?,
                planner: Planner::new(&tracking.schema, target.max_packet, target.keeps_gtids),
            });
        }
        // Only now: had the side session died before a channel took its lock, this would fail.
        let mut conn = side.lock().await;
        crate::restore::settle(agent, &mut conn, None, crate::restore::Cause::Backup).await?;
        let position = tracking.position(&mut conn).await?;
        if !agent.config.assume_same_data && tracking.is_unmatched(&mut conn).await? {
            return Err(Trouble::Lasting(format!(
                "at the first start this database could not be known to match the primary's, so nothing is applied to it. \
                 Run `tprovision` on {} to replace it with a copy. Servers that replicate already are for `scheelite adopt`; \
                 for copies of one snapshot, set assume-same-data = true and restart this agent",
                agent.name
            )));
        }
        let ahead = tracking.ahead(&mut conn, position.as_ref()).await?;
        (tracking.fit_rows(&mut conn, count, position.as_ref(), &ahead)).await?;
        // A crash may have come between a commit and the comparison that it asked for.
        crate::check::on_marker(&mut conn, tracking).await?;
        drop(conn);
        let share = match target.keeps_gtids {
            true => SHARE_ONE_BY_ONE,
            false => SHARE,
        };
        let channels = Self {
            agent,
            tracking,
            side,
            channels,
            longest_wave: count * share,
            keeps_gtids: target.keeps_gtids,
            catalog: Catalog::default(),
            ahead,
            orders,
        };
        Ok((channels, position))
    }

    pub fn count(&self) -> usize {
        self.channels.len()
    }

    /// Not where each transaction commits by itself.
    pub fn gain_from_batches(&self) -> bool {
        !self.keeps_gtids
    }

    /// The last transaction that has been applied beyond the position.
    pub fn furthest_ahead(&self) -> Option<Seqno> {
        self.ahead.last().copied()
    }

    /// Those of these records that only move the position.
    fn passed_over(&self, records: &[Record]) -> Ahead {
        let seqnos = records.iter().map(|record| record.header().seqno);
        (seqnos.filter(|it| self.ahead.contains(it) || self.orders.skips(*it))).collect()
    }

    /// The records may begin or end inside a transaction.
    pub async fn apply(&mut self, records: &[Record]) -> Result<()> {
        let oldest = records.first().map(|record| record.header().commit_time);
        (self.agent.applied).send_modify(|applied| applied.working_on = oldest);
        let progress = Progress(self.agent, records);
        // Gaps are closed in order, so that no wave has more to record than its own work.
        let gaps = !self.ahead.is_empty() || !self.passed_over(records).is_empty();
        if self.count() == 1 || records.len() == 1 || gaps {
            return self.in_order(records, progress).await;
        }
        let changes = |record| parallel::row_changes(record, &self.tracking.schema);
        let changes: Vec<_> = records.iter().map(changes).collect();
        let runs = changes.chunk_by(|one, next| one.is_some() == next.is_some());
        let (longest, mut rest) = (self.longest_wave, records);
        for run in runs.flat_map(|run| run.chunks(longest)) {
            let (records, later) = rest.split_at(run.len());
            let wave: Vec<_> = run.iter().filter_map(Option::as_deref).collect();
            match self.share_out(&wave).await? {
                shares if shares.len() < 2 => self.in_order(records, progress).await?,
                shares => self.side_by_side(records, &shares, progress).await?,
            }
            rest = later;
        }
        Ok(())
    }

    async fn share_out(&mut self, wave: &[&[Event]]) -> Result<Vec<Vec<usize>>> {
        if wave.len() < 2 {
            return Ok(Vec::new());
        }
        let (count, mut conn) = (self.count(), self.side.lock().await);
        parallel::share_out(&mut self.catalog, &mut conn, wave, count).await
    }

    async fn in_order(&mut self, records: &[Record], progress: Progress<'_>) -> Result<()> {
        let (passed_over, channel) = (self.passed_over(records), &mut self.channels[0]);
        for step in channel.planner.plan(records, &passed_over)? {
            channel.execute(&step).await?;
            match step {
                Step::BeginApart(..) => self.catalog = Catalog::default(),
                Step::Commit(last) => {
                    self.ahead.retain(|seqno| *seqno > last.seqno);
                    let update = self.tracking.move_to(Some(&(&last).into()), &self.ahead);
                    channel.commit(&update).await?;
                    progress.reached(&last);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A channel's row moves to the wave's end when its share is done, so the lowest row gets there
    /// when all are. Until then, the rows' lists tell what has been applied.
    async fn side_by_side(
        &mut self,
        records: &[Record],
        shares: &[Vec<usize>],
        progress: Progress<'_>,
    ) -> Result<()> {
        let Some(last) = records.last().map(Record::header) else {
            return Ok(());
        };
        let (tracking, end, idle) = (self.tracking, last.into(), shares.len()..self.count());
        let work = self.channels.iter_mut().zip(shares).enumerate();
        let work = work.map(|(number, (channel, share))| {
            let (end, idle) = (&end, idle.clone().filter(move |_| number == 0));
            let rows: Vec<_> = idle.chain([number]).collect();
            let share: Vec<_> = share.iter().map(|index| records[*index].clone()).collect();
            async move {
                let update = |through: Seqno| {
                    let seqnos = share.iter().map(|record| record.header().seqno);
                    let done: Ahead = seqnos.filter(|seqno| *seqno <= through).collect();
                    match done.len() == share.len() {
                        true => tracking.move_rows_to(&rows, end, &done),
                        false => tracking.note_ahead(number, &done),
                    }
                };
                let outcome = channel.apply_share(&share, update).await;
                if outcome.is_err() {
                    // Another channel may be waiting for its locks. A broken connection holds none.
                    let _ = channel.session.execute(&Step::Rollback).await;
                }
                outcome
            }
        });
        join_all(work).await.into_iter().collect::<Result<()>>()?;
        progress.reached(last);
        Ok(())
    }
}

impl Channel<'_> {
    async fn apply_share(
        &mut self,
        share: &[Record],
        update: impl Fn(Seqno) -> String,
    ) -> Result<()> {
        for step in self.planner.plan(share, &Ahead::new())? {
            self.execute(&step).await?;
            if let Step::Commit(last) = step {
                self.commit(&update(last.seqno)).await?;
            }
        }
        Ok(())
    }

    async fn execute(&mut self, step: &Step) -> Result<()> {
        let outcome = self.session.execute(step).await;
        outcome.map_err(|trouble| match step {
            Step::StartRows(_) | Step::Rows(_) => self.name_tables(trouble),
            _ => trouble,
        })
    }

    async fn commit(&mut self, update: &str) -> Result<()> {
        let brings_rows = self.session.holds_brief();
        let outcome = self.session.commit(update).await;
        outcome.map_err(|trouble| match brings_rows {
            true => self.name_tables(trouble),
            false => trouble,
        })
    }

    fn name_tables(&self, trouble: Trouble) -> Trouble {
        trouble.during(format_args!("changing {}", self.planner.tables()))
    }
}

/// Tells the agent how far into these records the database is.
#[derive(Clone, Copy)]
struct Progress<'a>(&'a Agent, &'a [Record]);

impl Progress<'_> {
    fn reached(self, last: &Header) {
        let Self(agent, records) = self;
        let next = records.partition_point(|record| record.header().seqno <= last.seqno);
        agent.applied.send_replace(Applied {
            working_on: records.get(next).map(|record| record.header().commit_time),
            ..Applied::just_now(last.link(), last.commit_time)
        });
    }
}
