//! Stopping a replica's applier, also at the worst moment: its work done, and its position not recorded.

use super::{Cluster, Session};

const AT_POSITION: &str = "info LIKE 'UPDATE tungsten_alpha.trep_commit_seqno%'";

impl Cluster {
    /// The applier gets as far as the position of the next transaction, until the session ends.
    #[track_caller]
    pub fn block_position(&self, node: &str) -> Session {
        self.wait_until_caught_up(node);
        let mut blocker = self.root(node);
        blocker.run("BEGIN; SELECT * FROM tungsten_alpha.trep_commit_seqno FOR UPDATE");
        blocker
    }

    /// Waits until the applier has got there.
    #[track_caller]
    pub fn wait_until_at_position(&self, node: &str) {
        self.wait_for_session(node, AT_POSITION);
    }

    /// Kills `process` once the applier has got there, and starts it again.
    #[track_caller]
    pub fn kill_before_position(&self, node: &str, process: &str, blocker: Session) {
        self.wait_until_at_position(node);
        self.sandbox(&format!("kill {node} {process}"));
        if process == "agent" {
            // Left alone, the dead agent's statement would complete when the lock is released.
            let mut root = self.root(node);
            for id in root.rows::<u64>(&format!(
                "SELECT id FROM information_schema.processlist WHERE {AT_POSITION}"
            )) {
                let _ = root.try_run(&format!("KILL {id}"));
            }
        }
        drop(blocker);
        self.sandbox(&format!("start {node} {process}"));
    }
}

/// Waits for the replicator to stop, and gives its reasons.
#[track_caller]
pub fn wait_for_fault(cluster: &Cluster, node: &str) -> String {
    let ls = cluster.wait_for_ls("the replicator stops", |ls| {
        ls.node(node).replicator == "SUSPECT"
    });
    ls.node(node).reasons.join("\n")
}
