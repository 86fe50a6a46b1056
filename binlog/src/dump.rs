//! The dump connection: a replica's view of a running server's binlog.

pub(crate) mod login;
pub(crate) mod packets;
mod stream;
#[cfg(test)]
mod tests;

pub use login::Account;

use crate::inflate::Inflater;
use crate::{Error, Located};
use mysql_common::constants::CapabilityFlags;
use mysql_common::packets::{BinlogDumpFlags, ComBinlogDump, SemiSyncAckPacket};
use packets::{Incoming, Outgoing};
use scheelite_proto::BinlogPosition;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, time::Duration};
use stream::Stream;

/// The server sends heartbeats whenever it has nothing else, also while commits wait for us.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// How long a connection may make no progress before it counts as lost.
const DEADLINE: Duration = Duration::from_secs(5);
/// What this bit asks of MariaDB. MySQL always sends them, and takes it as a request for heartbeats
/// with 64-bit positions.
const SEND_ANNOTATIONS: BinlogDumpFlags = BinlogDumpFlags::BINLOG_THROUGH_POSITION;

#[derive(Clone)]
pub struct DumpOptions {
    pub host: String,
    pub port: u16,
    /// An account with the REPLICATION SLAVE privilege.
    pub user: String,
    pub password: String,
    pub tls: Option<Arc<tokio_rustls::rustls::ClientConfig>>,
    pub from: BinlogPosition,
    /// Be the server's semi-synchronous replica. **Opening such a dump acknowledges everything
    /// before `from`.**
    pub semi_sync: bool,
}

/// Leaves out the password.
impl fmt::Debug for DumpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DumpOptions")
            .field("host", &self.host)
            .field("port", &self.port)
            .field("user", &self.user)
            .field("from", &self.from)
            .field("semi_sync", &self.semi_sync)
            .finish_non_exhaustive()
    }
}

/// Opens a dump, and returns once the server has accepted it.
pub async fn dump(options: &DumpOptions) -> Result<(Dump, Acknowledger), Error> {
    let mut stream = Stream::new(&options.from, options.semi_sync);
    let account = Account {
        host: &options.host,
        port: options.port,
        user: &options.user,
        password: &options.password,
        tls: options.tls.as_ref(),
    };
    let from = Some(options.from.clone());
    let mut session = login::log_in(account, CapabilityFlags::empty(), from).await?;
    session.execute(&settings(options.semi_sync)).await?;
    // MariaDB's commits can hang when a dump takes the id of one that is still open.
    let server_id = rand::random_range(1 << 31..=u32::MAX);
    let request = ComBinlogDump::new(server_id)
        .with_filename(options.from.file.to_string().into_bytes())
        .with_pos(Stream::request_offset(&options.from))
        .with_flags(SEND_ANNOTATIONS);
    session.outgoing.send(0, &request).await?;
    stream.accept(session.incoming.receive().await?)?;
    let mut acknowledger = Acknowledger {
        outgoing: options.semi_sync.then_some(session.outgoing),
    };
    if stream.is_skipping() {
        // The request named an earlier position, and so acknowledged too little.
        acknowledger.acknowledge(&options.from).await?;
    }
    let dump = Dump {
        incoming: session.incoming,
        stream,
        inflater: Inflater::default(),
        failure: None,
        packets: Arc::default(),
    };
    Ok((dump, acknowledger))
}

/// Naming any checksum algorithm declares that we understand them all. The choice applies only to
/// the first rotate event: the rest follow their file. Capability 4 asks for GTID events unchanged.
/// Each server ignores the names that it does not know.
fn settings(semi_sync: bool) -> String {
    let (period, semi_sync) = (HEARTBEAT.as_nanos(), u8::from(semi_sync));
    format!(
        "SET @master_binlog_checksum='NONE', @source_binlog_checksum='NONE', \
         @master_heartbeat_period={period}, @source_heartbeat_period={period}, \
         @rpl_semi_sync_slave={semi_sync}, @rpl_semi_sync_replica={semi_sync}, \
         @mariadb_slave_capability=4"
    )
}

/// The receiving side of a dump. The connection closes when both sides have been dropped.
pub struct Dump {
    incoming: Incoming,
    stream: Stream,
    inflater: Inflater,
    failure: Option<Error>,
    packets: Arc<AtomicU64>,
}

impl Dump {
    /// From now on each packet adds to `counter`. An idle server's heartbeats count too.
    pub fn count_packets_in(&mut self, counter: Arc<AtomicU64>) {
        self.packets = counter;
    }

    /// Waits for one event, then adds those that have already arrived, up to about `max_bytes`.
    /// Cancel-safe. The events before a failure come first; after that, every call repeats it.
    ///
    /// The first event is a format description. In a dump that starts mid-file, its `end` is the
    /// starting position. Heartbeats and made-up rotate events are left out.
    pub async fn next_batch(&mut self, max_bytes: usize) -> Result<Vec<Located>, Error> {
        let mut batch = Vec::new();
        if self.failure.is_none() {
            self.failure = self.fill(&mut batch, max_bytes).await.err();
        }
        match &self.failure {
            Some(failure) if batch.is_empty() => Err(failure.clone()),
            _ => Ok(batch),
        }
    }

    /// Awaits only while the batch is empty, so that cancelling loses nothing.
    async fn fill(&mut self, batch: &mut Vec<Located>, max_bytes: usize) -> Result<(), Error> {
        // A large compressed transaction never makes us wait, and must not starve other tasks.
        tokio::task::coop::consume_budget().await;
        let mut bytes = 0;
        while batch.is_empty() || bytes < max_bytes {
            let mut next = self.inflater.next_event()?;
            if next.is_none() {
                let len = self.stream.wanted();
                let packet = match batch.is_empty() {
                    true => Some(self.incoming.receive_part(len).await?),
                    false => self.incoming.try_receive_part(len)?,
                };
                let Some(packet) = packet else { break };
                self.packets.fetch_add(1, Ordering::Relaxed);
                let Some(located) = self.stream.accept(packet)? else {
                    continue;
                };
                next = self.inflater.accept(located)?;
            }
            bytes += next.as_ref().map_or(0, |next| next.piece().len());
            batch.extend(next);
        }
        Ok(())
    }
}

/// The sending side of a dump. Dropping it does not end the dump.
pub struct Acknowledger {
    outgoing: Option<Outgoing>,
}

impl Acknowledger {
    /// Releases every commit that ends at or before `position`, including ones not yet made.
    /// Does nothing on a dump without semi-sync. If cancelled, the next call completes the send.
    ///
    /// A server whose semi-sync is off does not read acknowledgements. Once they have filled the
    /// socket's buffers, this fails with a transient error.
    pub async fn acknowledge(&mut self, position: &BinlogPosition) -> Result<(), Error> {
        let Some(outgoing) = &mut self.outgoing else {
            return Ok(());
        };
        let file = position.file.to_string().into_bytes();
        let packet = SemiSyncAckPacket::new(position.offset, file);
        outgoing.send(0, &packet).await
    }
}
