//! One host restarts the service by force.

use crate::support::*;

const DAEMONS: [&str; 2] = ["agent", "manager"];

#[test]
fn one_replica_restarts_the_service_and_the_old_majority_cannot_undo_that() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    cluster.wait_until_caught_up("db3");
    let kept = cluster.stored("db3");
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
    cluster.cctrl_fails_saying(command, "no-majority", "set force true");
    let forced = format!("set force true; {command}");
    let loss = format!("Every commit after seqno {kept} is lost");
    cluster.try_cctrl(&forced).exits(1).says(&loss);
    cluster
        .cctrl_with("-y", &forced)
        .succeeds()
        .says("RESTART ON 'db3@alpha' WAS SUCCESSFUL");
    cluster.app("db3").run("INSERT INTO t VALUES (4)");
    assert_eq!(cluster.ls().protection, "UNPROTECTED");

    // The old managers elect a leader of their own before they meet the survivor's.
    cluster.sandbox("kill db3 manager");
    cluster.sandbox("start db1 manager");
    cluster.sandbox("start db2 manager");
    cluster.wait_for_manager_to_name("db1", "db2");
    cluster.sandbox("start db3 manager");
    for node in ["db1", "db2"] {
        cluster.wait_for_manager_to_name(node, "db3");
    }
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
        let well = |node: &str| ls.node(node).is_sound_replica();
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
    cluster.cctrl_fails_saying("recover master using db2", "refused", "set force true");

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

fn start_with_a_row(options: &str) -> Cluster {
    let cluster = Cluster::start_with(options);
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    cluster.assert_same_data();
    cluster
}

fn restart_on(cluster: &Cluster, node: &str) -> Run {
    cluster.cctrl_with(
        "-y",
        &format!("set force true; recover master using {node}"),
    )
}

#[track_caller]
fn wait_for_reason(cluster: &Cluster, node: &str, text: &str) {
    cluster.wait_for_ls(text, |ls| ls.node(node).reasons.join(" ").contains(text));
}

#[test]
fn a_running_replica_that_is_ahead_of_the_survivor_stops_and_is_not_promoted() {
    let cluster = start_with_a_row("");
    cluster.sandbox("kill db3 agent");
    cluster
        .app("db1")
        .run("INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)");
    cluster.wait_until_caught_up("db2");
    cluster.sandbox("kill db2 manager");
    cluster.sandbox("kill db1");
    cluster.sandbox("start db3 agent");
    restart_on(&cluster, "db3").succeeds();
    let mut app = cluster.app("db3");
    (101..120).for_each(|id| app.run(&format!("INSERT INTO t VALUES ({id})")));

    cluster.sandbox("start db2 manager");
    wait_for_reason(&cluster, "db2", "not in this service's history");
    cluster.cctrl_fails("switch to db2", "refused");
    assert_eq!(
        cluster.app("db2").rows::<u32>("SELECT id FROM t"),
        [1, 2, 3]
    );
}

#[test]
fn a_former_primary_that_applied_a_forgotten_reign_does_not_rejoin() {
    let cluster = start_with_a_row("");
    cluster.sandbox("kill db3");
    cluster.cctrl("switch to db2");
    cluster.app("db2").run("INSERT INTO t VALUES (2)");
    cluster.cctrl("switch to db1");
    cluster.sandbox("kill db1");
    cluster.sandbox("kill db2");
    cluster.sandbox("start db3");
    restart_on(&cluster, "db3").succeeds();

    cluster.sandbox("start db1");
    wait_for_reason(&cluster, "db1", "not in this service's history");
    assert_eq!(cluster.ls().node("db1").state, "SHUNNED");
}

#[test]
fn of_two_restarts_that_know_nothing_of_each_other_the_later_prevails() {
    let cluster = start_with_a_row("--nodes 2");
    cluster.sandbox("kill db1");
    restart_on(&cluster, "db2").succeeds();
    cluster.app("db2").run("INSERT INTO t VALUES (2)");
    cluster.sandbox("kill db2");
    cluster.sandbox("start db1");
    restart_on(&cluster, "db1").succeeds();
    cluster.app("db1").run("INSERT INTO t VALUES (3)");

    cluster.sandbox("start db2");
    wait_for_reason(&cluster, "db2", "restore");
    cluster.wait_for_manager_to_name("db2", "db1");
    cluster.app("db1").run("INSERT INTO t VALUES (4)");
    assert!(cluster.is_read_only("db2"));
}

#[test]
fn a_survivor_needs_its_manager_but_not_its_log() {
    let cluster = start_with_a_row("");
    cluster.sandbox("kill db2 agent manager");
    cluster.signal(&["db1", "db3"], &["database", "agent"], Signal::SIGKILL);
    fs_err::remove_dir_all(cluster.node("db2").thl_dir).unwrap();
    cluster.sandbox("start db2 agent");
    restart_on(&cluster, "db2")
        .exits(1)
        .says("its manager does not answer");

    cluster.sandbox("start db2 manager");
    cluster.wait_for_ls("its manager is back", |ls| {
        ls.node("db2").manager == "ONLINE"
    });
    restart_on(&cluster, "db2").succeeds();
    cluster.app("db2").run("INSERT INTO t VALUES (2)");
    assert_eq!(cluster.app("db2").rows::<u32>("SELECT id FROM t"), [1, 2]);
}
