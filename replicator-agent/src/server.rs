//! The local database server: watching it, and changing what it accepts.

mod activation;
pub mod binlog_files;
pub mod contents;
pub mod depose;
pub mod dialect;
pub mod examine;
pub mod grants;
pub mod gtids;
pub mod long_writes;
pub mod monitor;
pub mod preflight;
pub mod process;
pub mod quoting;
pub mod replay;
mod silence;
pub mod steward;
pub mod tracking;
pub mod words;

use crate::trouble::{Result, Trouble};
use dialect::Dialect;
use mysql_async::{Conn, OptsBuilder, Row, SslOpts, prelude::Queryable};
use scheelite_config::{Config, Database, MOST_CHANNELS, tls};
use scheelite_proto::{BinlogPosition, Incarnation, ServerReport, ServerState};
use std::path::PathBuf;
use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64},
};
use std::time::Instant;
use tokio::sync::{Mutex, MutexGuard, Notify, watch};
use tracking::Tracking;

/// The last probe's result.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    pub report: ServerReport,
    pub scheduler: bool,
    pub logins_blocked: bool,
    pub commits_waiting: bool,
    /// How many commits MariaDB has let go unacknowledged since it started.
    pub escapes: u64,
}

impl Facts {
    pub fn online(&self) -> bool {
        self.report.state == ServerState::Online
    }
}

pub struct Server {
    pub database: Database,
    pub tracking: Tracking,
    pub facts: watch::Sender<Facts>,
    /// About tables that replicate badly.
    pub warnings: watch::Sender<Vec<String>>,
    /// Those that it writes to, as it last told.
    pub directories: watch::Sender<Vec<PathBuf>>,
    /// Of the run of the server that it last reached.
    pub supervision: watch::Sender<Option<activation::Supervision>>,
    pub newest_binlog: watch::Sender<Option<PathBuf>>,
    /// The run of the server that was opened for writes and has not been closed since.
    pub opened: watch::Sender<Option<Incarnation>>,
    /// The packets of the binlog dump, which keep coming when the server is too busy for a login.
    pub dump_packets: Arc<AtomicU64>,
    pub half_deposed: AtomicBool,
    /// When its binlog's disk was last seen full.
    pub last_without_room: watch::Sender<Option<Instant>>,
    /// When the probe behind `facts` began.
    probed: watch::Sender<Option<Instant>>,
    probe_now: Notify,
    admin: Mutex<()>,
    admin_lock: String,
}

/// The sole right to change the server's global state.
pub struct Admin<'a> {
    pub conn: Conn,
    _turn: MutexGuard<'a, ()>,
}

impl Admin<'_> {
    pub async fn set_semi_sync(&mut self, on: bool) -> Result<()> {
        let statement = Dialect::of(&self.conn).set_semi_sync(on);
        Ok(self.conn.query_drop(statement).await?)
    }
}

impl Server {
    pub fn new(database: Database, config: &Config) -> anyhow::Result<Self> {
        config.require_secrets()?;
        database.tls_ca.as_deref().map(tls::trusting).transpose()?;
        let service = &config.service;
        Ok(Self {
            database,
            tracking: Tracking::new(service),
            facts: watch::Sender::default(),
            warnings: watch::Sender::default(),
            directories: watch::Sender::default(),
            supervision: watch::Sender::default(),
            newest_binlog: watch::Sender::default(),
            opened: watch::Sender::default(),
            dump_packets: Arc::default(),
            half_deposed: AtomicBool::default(),
            last_without_room: watch::Sender::default(),
            probed: watch::Sender::default(),
            probe_now: Notify::new(),
            admin: Mutex::default(),
            admin_lock: format!("scheelite_{service}_admin"),
        })
    }

    /// For the connections that are not mysql_async's. Like that, it reads the authorities each time.
    pub fn tls(&self) -> Result<Option<Arc<rustls::ClientConfig>>> {
        let config = self.database.tls_ca.as_deref().map(tls::trusting);
        config.transpose().map_err(Trouble::passing)
    }

    /// A session whose statements stay out of the binlog.
    pub async fn connect(&self) -> mysql_async::Result<Conn> {
        let mut conn = self.connect_as_it_is().await?;
        conn.query_drop(Dialect::of(&conn).own_session()).await?;
        Ok(conn)
    }

    async fn connect_as_it_is(&self) -> mysql_async::Result<Conn> {
        let tls = self.database.tls_ca.clone().map(|file| {
            let trusted = SslOpts::default().with_root_certs(vec![file.into()]);
            trusted.with_disable_built_in_roots(true)
        });
        let options = OptsBuilder::default()
            .ssl_opts(tls)
            .ip_or_hostname(self.database.host.clone())
            .tcp_port(self.database.port)
            .user(Some(self.database.user.clone()))
            .pass(Some(self.database.password.expose()))
            .prefer_socket(false)
            .client_found_rows(true)
            .tcp_nodelay(true);
        Conn::new(options).await
    }

    /// Ends any earlier administrative session first, even one of an agent that has died, so that no
    /// abandoned statement can take effect after ours.
    pub async fn admin(&self) -> Result<Admin<'_>> {
        let turn = self.admin.lock().await;
        let mut conn = self.connect().await?;
        let holder = format!("SELECT IS_USED_LOCK('{}')", self.admin_lock);
        if let Some(Some(id)) = conn.query_first::<Option<u64>, _>(holder).await? {
            depose::kill(&mut conn, id).await?;
        }
        take_lock(&mut conn, &self.admin_lock).await?;
        conn.query_drop(dialect::ADMIN_SESSION).await?;
        Ok(Admin { conn, _turn: turn })
    }

    /// Whatever writes the position does so in such a session, and there is one at a time. So a
    /// statement that an earlier one or its channels left running, such as a long ALTER or a COMMIT,
    /// ends first.
    pub async fn position_session(&self) -> Result<Conn> {
        let mut conn = self.connect().await?;
        self.tracking.ensure_known_format(&mut conn).await?;
        take_lock(&mut conn, &format!("{}_position", self.tracking.schema)).await?;
        let free = (0..MOST_CHANNELS).map(|channel| {
            let name = self.channel_lock(channel);
            format!("GET_LOCK('{name}', 10) AND RELEASE_LOCK('{name}')")
        });
        let query = format!("SELECT {} AS free", free.collect::<Vec<_>>().join(" AND "));
        match conn.query_first(query).await? {
            Some(Some(true)) => Ok(conn),
            _ => Err(Trouble::passing("an earlier applier is still at work")),
        }
    }

    /// For a channel to run while its applier has the position session, which has seen the lock free.
    pub fn take_channel(&self, channel: usize) -> String {
        format!("DO GET_LOCK('{}', 10)", self.channel_lock(channel))
    }

    fn channel_lock(&self, channel: usize) -> String {
        format!("{}_ch{channel}", self.tracking.schema)
    }

    /// Asks for a probe without waiting for it.
    pub fn nudge(&self) {
        self.probe_now.notify_one();
    }

    /// Facts from a probe that began after this call.
    pub async fn refresh(&self) -> Result<Facts> {
        let asked = Some(Instant::now());
        self.nudge();
        self.probed
            .subscribe()
            .wait_for(|began| *began >= asked)
            .await?;
        Ok(self.facts.borrow().clone())
    }

    pub async fn wait_for(&self, condition: impl FnMut(&Facts) -> bool) -> Result<Facts> {
        Ok(self.facts.subscribe().wait_for(condition).await?.clone())
    }
}

/// Waits for a named lock, which the session keeps until it ends.
async fn take_lock(conn: &mut Conn, name: &str) -> Result<()> {
    match conn
        .query_first(format!("SELECT GET_LOCK('{name}', 10)"))
        .await?
    {
        Some(Some(true)) => Ok(()),
        _ => Err(Trouble::Passing(format!(
            "an earlier session still holds the lock {name}"
        ))),
    }
}

/// The binlog's newest file, its length, `binlog_do_db` and `binlog_ignore_db`. None with no binlog.
pub async fn binlog_status(conn: &mut Conn) -> Result<Option<(String, u64, String, String)>> {
    let row: Option<Row> = conn.query_first(dialect::binlog_status(conn)).await?;
    // MySQL has a fifth column.
    Ok(row.and_then(|row| {
        let text = |index| row.get_opt::<String, _>(index)?.ok();
        Some((text(0)?, row.get_opt(1)?.ok()?, text(2)?, text(3)?))
    }))
}

/// The binlog's end. On MariaDB this hangs while commits queue behind one that waits.
pub async fn binlog_end(conn: &mut Conn) -> Result<BinlogPosition> {
    let row = binlog_status(conn).await?;
    let (file, offset, ..) =
        row.ok_or_else(|| Trouble::lasting("log_bin is OFF; it must be ON"))?;
    Ok(BinlogPosition {
        file: file.parse().map_err(Trouble::lasting)?,
        offset,
    })
}

/// The end of each of the binlog's files, oldest first.
pub async fn file_ends(conn: &mut Conn) -> Result<Vec<BinlogPosition>> {
    let rows: Vec<Row> = conn.query("SHOW BINARY LOGS").await?;
    let end = |row: &Row| {
        Some(BinlogPosition {
            file: row.get_opt::<String, _>(0)?.ok()?.parse().ok()?,
            offset: row.get_opt(1)?.ok()?,
        })
    };
    Ok(rows.iter().filter_map(end).collect())
}

/// A position at or after every commit that has completed. It holds up no commit, and does not queue
/// behind those that wait, unless MySQL is changing to a new file.
pub async fn last_commit(conn: &mut Conn) -> Result<BinlogPosition> {
    if Dialect::of(conn) == Dialect::MySql {
        // Its commits let go of the binlog before they wait.
        return binlog_end(conn).await;
    }
    let rows: Vec<(String, String)> = conn.query(dialect::mariadb::LAST_COMMIT).await?;
    let [(_, file), (_, offset)] = rows.as_slice() else {
        return Err(Trouble::lasting(
            "the server does not tell its binlog position; log_bin must be ON",
        ));
    };
    format!("{file}:{offset}").parse().map_err(Trouble::lasting)
}
