//! Logical backups, made and loaded as the manual tells operators to.

use super::{Cluster, Run};

impl Cluster {
    /// Once `node` has caught up.
    #[track_caller]
    pub fn backup(&self, node: &str) -> String {
        self.wait_until_caught_up(node);
        self.backup_now(node)
    }

    #[track_caller]
    pub fn backup_now(&self, node: &str) -> String {
        let mut dumper = self.client("mariadb-dump", "mysqldump", node);
        dumper.args(self.either(None, Some("--set-gtid-purged=OFF")));
        dumper.args(["--single-transaction", "--add-drop-database"]);
        let run = Run::of(dumper.args(["--databases", "app", "tungsten_alpha"]));
        run.succeeds().stdout
    }

    #[track_caller]
    pub fn restore(&self, node: &str, backup: &str) {
        let mut client = self.client("mariadb", "mysql", node);
        Run::piped(client.arg("--init-command=SET sql_log_bin = 0"), backup).succeeds();
    }

    /// Stops `node`, and leaves it as a newly installed host: no state, no log and no data.
    #[track_caller]
    pub fn wipe(&self, node: &str) {
        self.sandbox(&format!("kill {node} agent manager"));
        fs_err::remove_dir_all(self.dir.join(node).join("state")).unwrap();
        self.sandbox(&format!("kill {node} database"));
        self.sandbox(&format!("start {node} database"));
        (self.root(node))
            .run("SET sql_log_bin = 0; DROP DATABASE app; DROP DATABASE tungsten_alpha");
    }
}
