//! A tool that rebuilds a table by triggers and a rename leaves the same data on every node.

use crate::support::*;

#[test]
fn pt_online_schema_change_under_load_leaves_equal_data() {
    let cluster = Cluster::with_logging_replicas("");
    let ledger = Ledger::start(&cluster);
    let socket = cluster.node("db1").socket.unwrap();
    // The load inserts into the first, and updates the second.
    for table in ["ledger", "ledger_count"] {
        let mut tool = command("pt-online-schema-change");
        // No option file of the machine's may send it anywhere but to the sandbox.
        tool.args(["--config", "/dev/null", "--defaults-file", "/dev/null"])
            .args(["--no-version-check", "--recursion-method=none", "--execute"])
            .args(["--chunk-size=10", "--sleep=0.02"])
            .args(["--alter", "ADD note INT NOT NULL DEFAULT 7 INVISIBLE"])
            .arg(format!(
                "h=localhost,S={},u=root,D=app,t={table}",
                socket.display()
            ));
        Run::of(&mut tool).succeeds().says("Successfully altered");
        ledger.wait_for_more(50);
    }
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
    for node in NODES {
        let notes = "SELECT note FROM ledger UNION SELECT note FROM ledger_count";
        assert_eq!(cluster.app(node).rows::<u32>(notes), [7], "on {node}");
    }
    assert!(
        cluster
            .ls()
            .datasources
            .iter()
            .all(|node| node.reasons.is_empty())
    );
}
