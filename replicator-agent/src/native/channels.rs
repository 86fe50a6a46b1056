//! A server's own replication: what it says of itself, and the statements that control it.

use super::value;
use crate::server::dialect::Dialect;
use crate::server::quoting::literal;
use crate::trouble::{Result, Trouble, within};
use mysql_async::{Conn, Row, prelude::Queryable};
use scheelite_proto::BinlogPosition;
use scheelite_proto::grpc::pb::adopt::{Channel, Mark, Source};
use std::collections::BTreeMap;
use std::time::Duration;

pub const LOOK_AGAIN: Duration = Duration::from_millis(50);
const GAP_LIMIT: Duration = Duration::from_secs(120);

const FILTERS: [&str; 10] = [
    "replicate_do_db",
    "replicate_ignore_db",
    "replicate_do_table",
    "replicate_ignore_table",
    "replicate_wild_do_table",
    "replicate_wild_ignore_table",
    "replicate_rewrite_db",
    "replicate_ignore_server_ids",
    "replicate_do_domain_ids",
    "replicate_ignore_domain_ids",
];

/// A row of the replica's status, by MySQL's column names in lower case.
struct Status(BTreeMap<String, String>);

impl Status {
    fn of(row: &Row) -> Self {
        let column = |(index, column): (usize, &mysql_async::Column)| {
            let name = column.name_str().to_ascii_lowercase();
            let bytes = row.get_opt::<Vec<u8>, _>(index).and_then(Result::ok);
            (
                name.replace("master", "source").replace("slave", "replica"),
                String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned(),
            )
        };
        Self(row.columns_ref().iter().enumerate().map(column).collect())
    }

    fn text(&self, column: &str) -> String {
        self.0.get(column).cloned().unwrap_or_default()
    }

    fn number<T: std::str::FromStr + Default>(&self, column: &str) -> T {
        self.text(column).parse().unwrap_or_default()
    }

    fn executed(&self) -> Option<BinlogPosition> {
        Some(BinlogPosition {
            file: self.text("relay_source_log_file").parse().ok()?,
            offset: self.number("exec_source_log_pos"),
        })
    }

    fn channel(&self) -> Channel {
        let filter = |name: &&str| {
            let value = self.text(name);
            (!value.is_empty()).then(|| format!("{name}={value}"))
        };
        let errors = ["last_sql_error", "last_io_error"].map(|column| self.text(column));
        Channel {
            name: self.text("connection_name") + &self.text("channel_name"),
            source_host: self.text("source_host"),
            source_port: self.number("source_port"),
            source_id: self.number("source_server_id"),
            source_uuid: self.text("source_uuid"),
            receiving: self.text("replica_io_running") != "No",
            connected: self.text("replica_io_running") == "Yes",
            applying: self.text("replica_sql_running") != "No",
            filters: FILTERS.iter().filter_map(filter).collect(),
            delay_seconds: self.number("sql_delay"),
            error: (errors.into_iter().find(|it| !it.is_empty())).unwrap_or_default(),
            ..Channel::default()
        }
    }
}

async fn statuses(conn: &mut Conn) -> Result<Vec<Status>> {
    let query = match Dialect::of(conn) {
        Dialect::MariaDb => "SHOW ALL SLAVES STATUS",
        Dialect::MySql => "SHOW REPLICA STATUS",
    };
    let rows: Vec<Row> = conn.query(query).await?;
    Ok(rows.iter().map(Status::of).collect())
}

pub async fn any(conn: &mut Conn) -> Result<bool> {
    Ok(!statuses(conn).await?.is_empty())
}

pub async fn read(conn: &mut Conn) -> Result<Vec<Channel>> {
    let mut channels = Vec::new();
    for status in statuses(conn).await? {
        let (mut channel, executed) = (status.channel(), status.executed());
        // Both families record a GTID in the transaction itself, also when they go by position.
        let (by_gtid, gtids) = match (Dialect::of(conn), &*status.text("using_gtid")) {
            (Dialect::MySql, _) => (status.text("auto_position") == "1", gtids(conn).await?),
            (_, "Current_Pos") => (true, value(conn, "SELECT @@gtid_current_pos").await?),
            (_, mode) => (mode != "No", value(conn, "SELECT @@gtid_slave_pos").await?),
        };
        if gtids.is_none() && !channel.applying {
            channel.gaps = workers_beyond(conn, &channel.name, executed.as_ref()).await?;
        }
        let executed = executed.filter(|_| !by_gtid).map(|it| it.to_string());
        // GTIDs that it does not go by may be of any age, so they only add to a position at rest.
        let gtids = gtids.filter(|_| by_gtid || (executed.is_some() && !channel.applying));
        channel.mark = Some(Mark { executed, gtids });
        let open = "SHOW GLOBAL STATUS WHERE Variable_name IN \
            ('Slave_open_temp_tables', 'Replica_open_temp_tables')";
        let open: Option<(String, u64)> = conn.query_first(open).await?;
        channel.temporary_tables = open.map_or(0, |(_, count)| count);
        channels.push(channel);
    }
    Ok(channels)
}

/// All that the server has written or applied. None if it does not use GTIDs.
pub async fn gtids(conn: &mut Conn) -> Result<Option<String>> {
    let query = match Dialect::of(conn) {
        Dialect::MariaDb => "SELECT CONCAT(@@gtid_binlog_state, ',', @@gtid_slave_pos)",
        Dialect::MySql => "SELECT IF(@@gtid_mode = 'ON', @@global.gtid_executed, NULL)",
    };
    value(conn, query).await
}

/// MySQL's executed position is only the last checkpoint of its workers. Each records its own
/// position in the transactions that it commits.
async fn workers_beyond(
    conn: &mut Conn,
    channel: &str,
    executed: Option<&BinlogPosition>,
) -> Result<Vec<String>> {
    let query = "SELECT CONCAT(master_log_name, ':', master_log_pos) \
        FROM mysql.slave_worker_info WHERE channel_name = ? AND master_log_name <> ''";
    let mut ends = Vec::new();
    for text in conn.exec::<String, _, _>(query, (channel,)).await? {
        ends.push(text.parse::<BinlogPosition>().map_err(Trouble::lasting)?);
    }
    ends.retain(|end| Some(end) > executed);
    ends.sort();
    Ok(ends.iter().map(ToString::to_string).collect())
}

/// `verb` is START, STOP or RESET, and `detail` a thread, ALL, or nothing.
pub fn statement(dialect: Dialect, verb: &str, channel: &str, detail: &str) -> String {
    let channel = literal(channel);
    match dialect {
        Dialect::MariaDb => format!("{verb} SLAVE {channel} {detail}"),
        Dialect::MySql => format!("{verb} REPLICA {detail} FOR CHANNEL {channel}"),
    }
}

pub async fn control(conn: &mut Conn, verb: &str, channel: &str, detail: &str) -> Result<()> {
    let statement = statement(Dialect::of(conn), verb, channel, detail);
    Ok(conn.query_drop(statement).await?)
}

/// Has MySQL apply, from its relay logs, just what its workers left out.
pub async fn close_gaps(conn: &mut Conn, channel: &Channel) -> Result<()> {
    let work = async {
        let until = "SQL_THREAD UNTIL SQL_AFTER_MTS_GAPS";
        control(conn, "START", &channel.name, until).await?;
        loop {
            let mut channels = read(conn).await?.into_iter();
            match channels.find(|it| it.name == channel.name) {
                Some(now) if now.applying => tokio::time::sleep(LOOK_AGAIN).await,
                Some(now) if !now.gaps.is_empty() => return Err(Trouble::Lasting(now.error)),
                _ => return Ok(()),
            }
        }
    };
    let outcome = within(GAP_LIMIT, "applying what is missing", work).await;
    outcome.map_err(|cause| {
        let executed = channel.mark.as_ref().and_then(|it| it.executed.as_deref());
        Trouble::Lasting(format!(
            "its workers left gaps: it holds all up to {}, and of what follows only some, such as the \
             transactions that end at {}. They cannot be closed ({cause}), so copy its data afresh",
            executed.unwrap_or("an unknown position"),
            channel.gaps.join(", ")
        ))
    })
}

/// A longer one is refused, by MariaDB in words that quote it.
pub fn longest_password(dialect: Dialect) -> usize {
    match dialect {
        Dialect::MariaDb => 96,
        Dialect::MySql => 32,
    }
}

/// With no position it goes by GTID.
pub fn change_source(dialect: Dialect, source: &Source, from: Option<&BinlogPosition>) -> String {
    let (command, prefix, by_gtid, by_position) = match dialect {
        Dialect::MariaDb => (
            "CHANGE MASTER TO",
            "MASTER",
            "MASTER_USE_GTID = slave_pos",
            "MASTER_USE_GTID = no",
        ),
        Dialect::MySql => (
            "CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1,",
            "SOURCE",
            "SOURCE_AUTO_POSITION = 1",
            "SOURCE_AUTO_POSITION = 0",
        ),
    };
    let place = from.map_or(by_gtid.into(), |BinlogPosition { file, offset }| {
        let file = literal(&file.to_string());
        format!("{by_position}, {prefix}_LOG_FILE = {file}, {prefix}_LOG_POS = {offset}")
    });
    let [host, user, password] =
        [&source.host, &source.user, &source.password].map(|it| literal(it));
    format!(
        "{command} {prefix}_HOST = {host}, {prefix}_PORT = {}, {prefix}_USER = {user}, \
         {prefix}_PASSWORD = {password}, {place}",
        source.port
    )
}

#[test]
fn what_names_a_source_or_a_channel_stays_text() {
    let source = Source {
        host: "h'".into(),
        port: 1,
        user: "u\\".into(),
        password: "p'".into(),
    };
    let from = "b'.000001:4".parse().ok();
    assert_eq!(
        change_source(Dialect::MariaDb, &source, from.as_ref()),
        "CHANGE MASTER TO MASTER_HOST = 'h\\'', MASTER_PORT = 1, MASTER_USER = 'u\\\\', \
         MASTER_PASSWORD = 'p\\'', MASTER_USE_GTID = no, MASTER_LOG_FILE = 'b\\'.000001', MASTER_LOG_POS = 4"
    );
    assert_eq!(
        statement(Dialect::MySql, "RESET", "c'", "ALL"),
        r"RESET REPLICA ALL FOR CHANNEL 'c\''"
    );
}
