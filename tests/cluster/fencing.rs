//! No client is told that a commit succeeded unless the service has it, or has said UNPROTECTED.

use crate::support::*;

#[test]
fn a_crashed_agent_leaves_commits_waiting_and_a_restarted_one_needs_a_majority() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.sandbox("kill db1 agent");
    let commit = cluster.commit_that_waits("db1", "INSERT INTO t VALUES (1)");
    assert_stays("the commit waits", || {
        !commit.is_finished() && cluster.ls().protection == "PROTECTED"
    });

    // The first run stores the waiting commit, and the second must not take that for a majority.
    cluster.sandbox("kill db2");
    cluster.sandbox("kill db3");
    let stored = || cluster.ls_with("-host db1").node("db1").stored;
    cluster.sandbox("start db1 agent");
    wait_until("the commit is in db1's log", || stored() >= 2);
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("start db1 agent");
    assert_stays("the commit waits", || !commit.is_finished());

    cluster.sandbox("start db2 agent");
    commit.join().unwrap().unwrap();
}

#[test]
fn a_deposed_primarys_waiting_commits_fail_and_keep_it_shunned_until_it_is_restored() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY, v INT)");
    // Minimal images cannot be undone.
    cluster
        .root("db1")
        .run("SET GLOBAL init_connect = 'DO 1', GLOBAL binlog_row_image = 'MINIMAL'");
    cluster.signal(&["db1"], &["agent"], Signal::SIGSTOP);
    let commits: Vec<_> = (1..=8)
        .map(|id| cluster.commit_that_waits("db1", &format!("INSERT INTO t (id) VALUES ({id})")))
        .collect();
    let successor = cluster.wait_for_successor("db1");
    cluster
        .app(&successor)
        .run("INSERT INTO t (id) VALUES (100)");

    cluster.signal(&["db1"], &["agent"], Signal::SIGCONT);
    for commit in commits {
        assert!(commit.join().unwrap().is_err());
    }
    let ls = cluster.wait_for_ls("db1's orphans are found", |ls| {
        ls.operation.is_none()
            && ls
                .node("db1")
                .reasons
                .iter()
                .any(|reason| reason.contains("orphaned transaction"))
    });
    assert_eq!(
        (&*ls.node("db1").role, &*ls.node("db1").state),
        ("master", "SHUNNED")
    );
    assert!(cluster.is_read_only("db1"));
    assert_eq!(
        cluster.root("db1").value::<String>("SELECT @@init_connect"),
        "DO 1"
    );
    cluster.cctrl_fails_saying("datasource db1 recover", "unsuccessful", "orphan");
    cluster.cctrl_fails_saying("datasource db1 welcome", "unsuccessful", "orphan");
    cluster.cctrl_fails("switch to db1", "refused");

    let replica = if successor == "db2" { "db3" } else { "db2" };
    cluster.restore("db1", &cluster.backup(replica));
    cluster.cctrl("recover").says("RECOVERED 1 DATA SOURCES");
    cluster
        .app(&successor)
        .run("INSERT INTO t (id) VALUES (101)");
    cluster.assert_same_data();
}

#[test]
fn logins_that_a_crashed_agent_left_blocked_are_allowed_again() {
    let cluster = Cluster::start();
    cluster.sandbox("kill db2 agent");
    cluster.root("db2").run(
        r#"SET GLOBAL init_connect =
           "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Scheelite is deposing this primary';DO 1""#,
    );
    let gets_in =
        || mysql::Conn::new(cluster.app_login("db2")).is_ok_and(|mut app| app.ping().is_ok());
    assert!(!gets_in());

    cluster.sandbox("start db2 agent");
    wait_until("the application gets in", gets_in);
    assert_eq!(
        cluster.root("db2").value::<String>("SELECT @@init_connect"),
        "DO 1"
    );
}

#[test]
fn a_forced_failover_from_a_busy_primary_loses_nothing() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let mut primaries = vec!["db1"];
    for next in ["db2", "db3", "db1", "db2"] {
        cluster
            .cctrl_with("-y", &format!("set force true; failover to {next}"))
            .succeeds();
        ledger.wait_for_more(50);
        cluster.wait_for_replica(primaries[primaries.len() - 1]);
        primaries.push(next);
    }
    ledger.verify(&primaries);
    cluster.assert_same_data();
}

#[test]
fn a_primarys_agent_that_is_stopped_under_maintenance_lets_the_application_go_on() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy maintenance");
    cluster.sandbox("stop db1 agent");
    assert_eq!(cluster.ls().protection, "UNPROTECTED");
    ledger.wait_for_more(100);

    cluster.sandbox("start db1 agent");
    cluster.cctrl("wait protected");
    ledger.verify(&["db1"]);
}

#[test]
fn an_unprotected_failover_drains_the_whole_binlog() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy manual; replicator db1 offline");
    ledger.wait_for_more(200);
    cluster.sandbox("kill db1 database");
    cluster.cctrl("failover to db3");
    assert_eq!(cluster.ls().protection, "PROTECTED");
    ledger.wait_for_more(50);

    cluster.sandbox("start db1 database");
    cluster.cctrl("recover");
    ledger.verify(&["db1", "db3"]);
    cluster.assert_same_data();
}

#[test]
fn an_unprotected_failover_without_the_primarys_agent_needs_force() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance; replicator db1 offline");
    cluster.sandbox("kill db1");
    cluster.cctrl("set policy automatic");
    cluster.wait_until_failed("db1");
    assert_stays("db1 is not replaced", || cluster.ls().is_primary("db1"));
    cluster.cctrl("ls").says("there is no failover");
    cluster.cctrl_fails_saying("failover", "refused", "UNPROTECTED");

    cluster
        .try_cctrl("set force true; failover")
        .exits(1)
        .says("two writers");
    cluster
        .cctrl_with("-y", "set force true; failover to db2")
        .succeeds();
    cluster.app("db2").run("CREATE TABLE t (id INT)");
}

#[test]
fn the_primarys_settings_are_watched() {
    let cluster = Cluster::start();
    let mut root = cluster.root("db1");
    let semi_sync = cluster.semi_sync_variable();
    root.run("SET GLOBAL sync_binlog = 0");
    cluster.wait_for_ls("the promise is withdrawn", |ls| {
        ls.protection == "UNPROTECTED"
    });
    cluster.cctrl("ls").says("sync_binlog is 0, and must be 1");
    assert!(root.value::<bool>(&format!("SELECT @@{semi_sync}")));
    root.run("SET GLOBAL sync_binlog = 1");
    cluster.cctrl("wait protected");

    root.run(&format!("SET GLOBAL {semi_sync} = 0"));
    wait_until("commits wait again", || {
        root.value(&format!("SELECT @@{semi_sync}"))
    });
    cluster.wait_for_alarm("semi-sync was off on the primary db1");
    cluster.app("db1").run("CREATE TABLE t (id INT)");

    cluster
        .root("db2")
        .run("SET GLOBAL innodb_flush_log_at_trx_commit = 2");
    cluster.wait_for_ls("db2 is unfit", |ls| !ls.node("db2").reasons.is_empty());
    cluster.cctrl_fails_saying("switch to db2", "refused", "innodb_flush_log_at_trx_commit");
}
