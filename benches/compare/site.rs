//! The sandbox that every contender starts from, and the check of its data afterwards.

use crate::support::{Cluster, Signal, wait_until};
use mysql::Row;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Whether replicas put what they apply in their own binlogs.
#[derive(Debug, Clone, Copy)]
pub enum Logging {
    Off,
    On,
}

/// Beyond these the sandbox's own hold, among them `sync_binlog=1` and `innodb_flush_log_at_trx_commit=1`.
fn settings(cluster: &Cluster, logging: Logging) -> [String; 3] {
    let updates = cluster.replica_logging_variable();
    let redo = cluster.either("innodb_log_file_size", "innodb_redo_log_capacity");
    [
        "innodb_buffer_pool_size=256M".into(),
        format!("{redo}=256M"),
        format!("{updates}={logging:?}"),
    ]
}

/// With these further options of `sandbox up`. No peer's links have TLS, so neither have the daemons'.
pub fn start(logging: Logging, options: &str) -> Cluster {
    let cluster = Cluster::planned("sandbox");
    let settings = settings(&cluster, logging).join(" --server-set ");
    cluster.sandbox(&format!("up --no-tls --server-set {settings} {options}"));
    cluster
}

/// Also prints the settings that all contenders share.
pub fn server_version() -> String {
    let cluster = start(Logging::Off, "--nodes 1");
    let mut root = cluster.root("db1");
    let shared = root.rows::<(String, String)>(
        "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('sync_binlog', 'binlog_format', 'gtid_mode',
         'innodb_flush_log_at_trx_commit', 'innodb_buffer_pool_size', 'innodb_flush_method',
         'innodb_log_file_size', 'innodb_redo_log_capacity', 'sync_relay_log')",
    );
    let version: String = root.value("SELECT SUBSTRING_INDEX(VERSION(), '-', 1)");
    let server = format!("{} {version}", cluster.either("MariaDB", "MySQL"));
    println!("{server}, in {}", std::env::temp_dir().display());
    println!("  No link has TLS");
    for (name, value) in shared {
        println!("  {name} = {value}");
    }
    server
}

/// Leaves the servers to a peer, with no commit waiting for an agent.
pub fn end_daemons(cluster: &Cluster) {
    let nodes = cluster.databases();
    let nodes: Vec<_> = nodes.iter().map(String::as_str).collect();
    for node in &nodes {
        cluster.wait_until_caught_up(node);
    }
    cluster.signal(&nodes, &["manager", "agent"], Signal::SIGKILL);
    cluster.sandbox("kill connector");
    let off = format!("SET GLOBAL {} = OFF", cluster.semi_sync_variable());
    for node in nodes {
        cluster.root(node).run(&off);
    }
}

/// A table made after some load. A replica that has it has applied that load.
pub struct Marker(String);

impl Marker {
    pub fn on(cluster: &Cluster, primary: &str) -> Self {
        let name = format!("marker_{:x}", rand::random::<u64>());
        (cluster.app(primary)).run(&format!("CREATE TABLE {name} (id INT PRIMARY KEY)"));
        Self(name)
    }

    /// The seconds from the call of `start` until `node` has the marker.
    pub fn reaches(&self, cluster: &Cluster, node: &str, start: impl FnOnce()) -> f64 {
        const POLL: Duration = Duration::from_millis(10);
        const LIMIT: Duration = Duration::from_secs(600);
        let mut app = cluster.app(node);
        let began = Instant::now();
        start();
        while app.try_run(&format!("SELECT id FROM {}", self.0)).is_err() {
            assert!(began.elapsed() < LIMIT, "{node} does not catch up");
            sleep(POLL);
        }
        began.elapsed().as_secs_f64()
    }
}

/// Compares every table of the application. The primary must be one of `nodes`, and take no writes.
#[track_caller]
pub fn assert_same_checksums(cluster: &Cluster, nodes: &[impl AsRef<str>]) {
    let checksums = |node: &str| {
        let mut app = cluster.app(node);
        let tables = app.rows::<String>("SHOW TABLES").join(", ");
        let rows = app.rows::<Row>(&format!("CHECKSUM TABLE {tables}"));
        rows.into_iter().map(Row::unwrap).collect::<Vec<_>>()
    };
    let first = nodes[0].as_ref();
    for node in nodes[1..].iter().map(AsRef::as_ref) {
        wait_until(&format!("{node} has the checksums of {first}"), || {
            checksums(node) == checksums(first)
        });
    }
}
