//! Work that commits apart from its position, and that a replica refuses.

use crate::support::*;

#[test]
fn work_that_cannot_be_rolled_back_is_never_taken_for_done() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE plain (id INT PRIMARY KEY) ENGINE = MyISAM; CREATE TABLE t (id INT PRIMARY KEY)");
    // Stopping is not forgotten, and the operator's repair is enough to go on.
    let mut stops = |tampering: &str, work: &str, message: &str, repair: &str| {
        cluster.wait_until_caught_up("db2");
        let mut db2 = cluster.root("db2");
        db2.run(&format!("SET sql_log_bin = 0; USE app; {tampering}"));
        app.run(work);
        let fault = wait_for_fault(&cluster, "db2");
        assert!(fault.contains(message), "{fault}");
        let progress = cluster.ls().node("db2").progress;
        cluster.sandbox("kill db2 agent");
        cluster.sandbox("start db2 agent");
        cluster.wait_for_ls("db2 stops again", |ls| {
            ls.node("db2").replicator == "SUSPECT" && ls.node("db2").progress == progress
        });
        db2.run(repair);
        drop(db2);
        cluster.cctrl("replicator db2 online");
        cluster.assert_same_data();
    };
    stops(
        "INSERT INTO plain VALUES (2)",
        "INSERT INTO plain VALUES (1), (2), (3)",
        "after changes that cannot be rolled back",
        "DELETE FROM plain; DELETE FROM tungsten_alpha.trep_ddl_intent",
    );
    stops(
        "ALTER TABLE t ADD v INT",
        "ALTER TABLE t ADD v INT",
        "Duplicate column",
        "ALTER TABLE t DROP v",
    );
    let prepare = "XA START 'x'; INSERT INTO t VALUES (1, 1); XA END 'x'; XA PREPARE 'x'";
    cluster.app("db1").run(prepare);
    stops(
        "XA ROLLBACK 'x'",
        "XA COMMIT 'x'",
        "is not prepared on this server",
        &format!(
            "SET sql_log_bin = 1{}; {prepare}",
            cluster.either(", pseudo_slave_mode = 1", "")
        ),
    );
}

#[test]
fn an_interrupted_transaction_that_has_changed_a_table_without_transactions_stops_the_applier() {
    let cluster = Cluster::start();
    if cluster.is_mysql() {
        return eprintln!("SKIPPED: with GTIDs, MySQL refuses to mix the engines");
    }
    let mut root = cluster.root("db1");
    root.run(
        "USE app; CREATE TABLE plain (v INT) ENGINE = MyISAM; CREATE TABLE t (id INT PRIMARY KEY, v INT);
         INSERT INTO t VALUES (1, 0), (2, 0)",
    );
    cluster.wait_until_caught_up("db2");
    let mut blocker = cluster.root("db2");
    blocker.run("BEGIN; SELECT * FROM app.t WHERE id = 2 FOR UPDATE");
    root.run(
        "SET binlog_format = 'STATEMENT'; BEGIN; UPDATE t SET v = 1 WHERE id = 1; INSERT INTO plain VALUES (1);
         UPDATE t SET v = 1 WHERE id = 2; INSERT INTO plain VALUES (2); ROLLBACK",
    );
    cluster.wait_for_session("db2", "info = 'UPDATE t SET v = 1 WHERE id = 2'");
    cluster.sandbox("kill db2 agent");
    drop(blocker);
    cluster.sandbox("start db2 agent");
    assert!(wait_for_fault(&cluster, "db2").contains("it was interrupted"));
}
