//! What an operator can do when no majority answers.

use crate::support::*;

const DAEMONS: [&str; 2] = ["agent", "manager"];

/// db1 is left alone with a commit waiting, and its operator lets commits go.
fn release_on_db1(cluster: &Cluster) {
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.assert_same_data();
    assert!(
        cluster
            .cctrl_fails("release commits", "refused")
            .contains("have a majority")
    );
    cluster.sandbox("kill db2");
    cluster.sandbox("kill db3");
    let waiting = cluster.commit_that_waits("db1", "INSERT INTO t VALUES (1)");
    assert!(
        cluster
            .cctrl_fails("release commits", "refused")
            .contains("two writers")
    );
    assert!(!waiting.is_finished());

    cluster.cctrl_with("-y", "release commits").succeeds();
    waiting.join().unwrap().unwrap();
    cluster.app("db1").run("INSERT INTO t VALUES (2)");
    assert_eq!(cluster.ls_with("").protection, "UNPROTECTED");
}

#[test]
fn released_commits_go_on_across_a_restart_of_the_agent_until_the_majority_is_back() {
    let cluster = Cluster::start_with("--set durability=strict");
    release_on_db1(&cluster);
    cluster.cctrl_fails("set policy manual", "no-majority");
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("start db1 agent");
    cluster.app("db1").run("INSERT INTO t VALUES (3)");

    cluster.sandbox("start db2");
    cluster.wait_for_alarm("UNPROTECTED: an operator has released the commits of db1");
    cluster.cctrl("wait protected");
    assert!(cluster.ls().is_primary("db1"));
    cluster.assert_same_data_on(&["db1", "db2"]);

    cluster.sandbox("kill db2");
    let waiting = cluster.commit_that_waits("db1", "INSERT INTO t VALUES (4)");
    cluster.sandbox("start db3");
    waiting.join().unwrap().unwrap();
    assert_eq!(
        cluster.app("db1").rows::<u32>("SELECT id FROM t"),
        [1, 2, 3, 4]
    );
}

#[test]
fn released_commits_are_saved_and_kept_if_the_others_promoted_meanwhile() {
    let cluster = Cluster::start();
    release_on_db1(&cluster);
    cluster.sandbox("kill db1 agent manager");
    cluster.sandbox("start db2");
    cluster.sandbox("start db3");
    let successor = cluster.wait_for_successor("db1");
    cluster.app(&successor).run("INSERT INTO t VALUES (9)");

    cluster.sandbox("start db1");
    cluster.wait_for_alarm("db1 stays shunned: it holds 2 orphaned transaction(s)");
    assert!(cluster.is_read_only("db1"));
    assert_eq!(cluster.app("db1").rows::<u32>("SELECT id FROM t"), [1, 2]);
    cluster.cctrl("datasource db1 orphans").says("app.t");
}

#[test]
fn one_replica_restarts_the_service_and_the_old_majority_cannot_undo_that() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    cluster.wait_until_caught_up("db3");
    let kept = cluster.ls().node("db3").stored;
    // The others go on without db3, through a promotion that it never hears of.
    cluster.sandbox("kill db3");
    cluster.app("db1").run("INSERT INTO t VALUES (2)");
    cluster.cctrl("switch to db2");
    cluster.app("db2").run("INSERT INTO t VALUES (3)");
    cluster.wait_until_caught_up("db1");
    cluster.signal(&["db1", "db2"], &DAEMONS, Signal::SIGKILL);
    cluster.sandbox("kill db1");
    cluster.sandbox("kill db2");

    cluster.sandbox("start db3");
    let command = "recover master using db3";
    assert!(
        cluster
            .cctrl_fails(command, "no-majority")
            .contains("set force true")
    );
    let forced = format!("set force true; {command}");
    let loss = format!("Every commit after seqno {kept} is lost");
    cluster.try_cctrl(&forced).exits(1).says(&loss);
    cluster
        .cctrl_with("-y", &forced)
        .succeeds()
        .says("RESTART ON 'db3@alpha' WAS SUCCESSFUL");
    cluster.app("db3").run("INSERT INTO t VALUES (4)");
    assert_eq!(cluster.ls().protection, "UNPROTECTED");

    cluster.sandbox("start db1");
    cluster.sandbox("start db2");
    cluster.wait_for_ls("the others are fenced, and say what they need", |ls| {
        let told = |node| ls.node(node).reasons.join(" ").contains("restore");
        ls.is_primary("db3") && told("db1") && told("db2")
    });
    assert!(cluster.is_read_only("db1") && cluster.is_read_only("db2"));
    cluster.app("db3").run("INSERT INTO t VALUES (5)");

    // With no replica left, the first backup is of the primary at rest.
    cluster
        .cctrl_with(
            "-y",
            "rm db1; rm db2; set policy maintenance; datasource db3 offline; \
         cluster heartbeat; replicator db3 offline",
        )
        .succeeds();
    let backup = cluster.backup_now("db3")
        + "UPDATE tungsten_alpha.trep_commit_seqno SET trails_data = FALSE;";
    cluster.cctrl("set policy automatic; wait db3 online");
    for node in ["db1", "db2"] {
        cluster.wipe(node);
        cluster.restore(node, &backup);
        cluster.sandbox(&format!("start {node}"));
        cluster
            .cctrl_with("-host db3", &format!("add {node}"))
            .succeeds();
        cluster.wait_for_replica(node);
    }
    cluster.cctrl("wait protected; switch to db1");
    cluster.assert_same_data();
    assert_eq!(
        cluster.app("db1").rows::<u32>("SELECT id FROM t"),
        [1, 4, 5]
    );
}

#[test]
fn the_primary_restarts_the_service_alone_and_the_others_come_back_by_themselves() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.sandbox("kill db2");
    cluster.sandbox("kill db3");
    cluster
        .cctrl_with("-y", "set force true; recover master using db1")
        .succeeds();
    ledger.wait_for_more(50);

    cluster.sandbox("start db2");
    cluster.sandbox("start db3");
    cluster.wait_for_ls("all have their votes again", |ls| {
        let well =
            |node: &str| ls.node(node).is_online_replica() && ls.node(node).reasons.is_empty();
        well("db2") && well("db3") && ls.operation.is_none() && ls.protection == "PROTECTED"
    });
    cluster.sandbox("kill db1");
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", &successor]);
}

#[test]
fn a_replica_restarts_the_service_when_the_managers_are_there_and_the_other_logs_are_not() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    cluster.assert_same_data();
    cluster.signal(&["db1", "db3"], &["database", "agent"], Signal::SIGKILL);
    let refusal = cluster.cctrl_fails("recover master using db2", "refused");
    assert!(refusal.contains("set force true"), "{refusal}");

    cluster
        .cctrl_with("-y", "set force true; recover master using db2")
        .succeeds();
    cluster.app("db2").run("INSERT INTO t VALUES (2)");
    for node in ["db1", "db3"] {
        cluster.sandbox(&format!("start {node}"));
        cluster.wait_for_replica(node);
    }
    cluster.cctrl("wait protected");
    cluster.assert_same_data();
}
