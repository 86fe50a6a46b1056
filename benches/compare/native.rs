//! The servers' own replication, from db1.

use crate::support::{Cluster, wait_until};
use mysql::Row;

#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    pub threads: u8,
    /// Whether a commit on the replica waits for the disk.
    pub durable: bool,
}

pub struct Native<'a> {
    cluster: &'a Cluster,
    file: String,
    position: u64,
}

impl<'a> Native<'a> {
    /// Replicas will go on from where db1 is now.
    pub fn from_here(cluster: &'a Cluster) -> Self {
        let mut root = cluster.root("db1");
        root.run(
            "SET sql_log_bin = 0; CREATE USER repl@'127.0.0.1'; GRANT REPLICATION SLAVE ON *.* TO repl@'127.0.0.1'",
        );
        let status: Row =
            root.value(cluster.either("SHOW MASTER STATUS", "SHOW BINARY LOG STATUS"));
        Self {
            cluster,
            file: status.get(0).unwrap(),
            position: status.get(1).unwrap(),
        }
    }

    pub fn configure(&self, node: &str, Tuning { threads, durable }: Tuning) {
        let (file, position) = (&self.file, self.position);
        let port = self.cluster.node("db1").port.unwrap();
        // With 1, every event would be handed from one thread to another.
        let threads = if threads == 1 { 0 } else { threads };
        let own = self.cluster.either(
            "slave_parallel_max_queued = 4194304",
            "replica_preserve_commit_order = OFF",
        );
        let sync = u8::from(durable);
        // An agent leaves this on, and whatever the replica logs would wait for it.
        self.run(node, "SET GLOBAL rpl_semi_sync_source_enabled = OFF");
        self.run(
            node,
            &format!(
                "SET GLOBAL replica_parallel_workers = {threads}, {own},
                     innodb_flush_log_at_trx_commit = {sync}, sync_binlog = {sync};
                 CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = 'repl',
                     SOURCE_LOG_FILE = '{file}', SOURCE_LOG_POS = {position}, SOURCE_SSL = 0"
            ),
        );
        // The source's changes to its tracking schema are not the application's.
        self.run(
            node,
            self.cluster.either(
                "SET GLOBAL replicate_wild_ignore_table = 'tungsten_alpha.%'",
                "CHANGE REPLICATION FILTER REPLICATE_WILD_IGNORE_TABLE = ('tungsten_alpha.%')",
            ),
        );
    }

    pub fn start(&self, node: &str) {
        self.run(node, "START REPLICA");
    }

    pub fn stop(&self, node: &str) {
        self.run(node, "STOP REPLICA");
    }

    /// Starts the replicas, and has each commit wait for one of them: a majority of three.
    pub fn start_semi_sync(&self, replicas: &[&str]) {
        for node in replicas {
            if self.cluster.is_mysql() {
                let install = "INSTALL PLUGIN rpl_semi_sync_replica SONAME 'semisync_replica.so'";
                self.run(node, install);
            }
            self.run(node, "SET GLOBAL rpl_semi_sync_replica_enabled = ON");
        }
        self.run("db1", "SET GLOBAL rpl_semi_sync_source_enabled = ON");
        replicas.iter().for_each(|node| self.start(node));
        wait_until("the replicas acknowledge", || {
            self.semi_sync_status("clients") == replicas.len() as u64
        });
    }

    pub fn semi_sync_status(&self, name: &str) -> u64 {
        let query = format!("SHOW GLOBAL STATUS LIKE 'rpl_semi_sync_source_{name}'");
        let mut root = self.cluster.root("db1");
        root.value::<(String, u64)>(&self.in_own_words(&query)).1
    }

    fn run(&self, node: &str, sql: &str) {
        self.cluster.root(node).run(&self.in_own_words(sql));
    }

    fn in_own_words(&self, mysql: &str) -> String {
        let mariadb = [
            ("REPLICATION SOURCE", "MASTER"),
            ("SOURCE_", "MASTER_"),
            ("REPLICA", "SLAVE"),
            ("source_", "master_"),
            ("replica_", "slave_"),
        ];
        let pairs = self.cluster.either(&mariadb[..], &[]).iter();
        pairs.fold(mysql.into(), |text, (from, to)| text.replace(from, to))
    }
}
