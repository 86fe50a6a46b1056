//! A shunned node, restored from a backup, is brought to just before a mistake and stays there.

use crate::support::*;

const COUNT: &str = "SELECT COUNT(*) FROM precious";

#[test]
fn a_node_is_recovered_to_just_before_a_drop_table() {
    let cluster = Cluster::start_with("--set channels=4");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE precious (id INT PRIMARY KEY)");
    let backup = cluster.backup("db2");
    let ledger = Ledger::start(&cluster);
    (0..100).for_each(|id| app.run(&format!("INSERT INTO precious VALUES ({id})")));
    cluster.on("db1", "trepctl heartbeat -name filled");
    // The binlog has whole seconds, so the mistake is given one that the rows do not share.
    let now = "SELECT DATE_FORMAT(UTC_TIMESTAMP(), '%Y-%m-%d_%H:%i:%s')";
    let filled: String = app.value(now);
    let time = wait_for("the next second", || {
        Some(app.value::<String>(now)).filter(|time| *time != filled)
    });
    app.run("DROP TABLE precious");
    ledger.wait_for_more(50);
    cluster.wait_until_caught_up("db3");

    let listed = cluster.on(
        "db3",
        "thl list | grep -B20 'DROP TABLE' | grep '^SEQ#' | tail -1",
    );
    let drop: i64 = listed.stdout.split(' ').nth(2).unwrap().parse().unwrap();
    let until_seqno = format!("trepctl online -until-seqno {}", drop - 1);
    cluster.cctrl("datasource db3 shun");
    cluster.on("db3", "trepctl offline");
    (cluster.try_on("db3", &until_seqno).exits(1)).says("restore an earlier backup");
    let recover = |line: &str| {
        cluster.restore("db3", &backup);
        cluster.cctrl("datasource db3 restored");
        cluster.on("db3", line);
        cluster.wait_for_state("db3", "OFFLINE:NORMAL");
        assert_eq!(cluster.app("db3").value::<u32>(COUNT), 100, "{line}");
        cluster.applied("db3")
    };
    let at_heartbeat = recover("trepctl online -until-heartbeat filled");
    let at_time = recover(&format!("trepctl online -until-time {time}"));
    assert!(at_heartbeat <= at_time && at_time < drop);
    let name = "SELECT name FROM tungsten_alpha.heartbeat";
    let event = cluster.replicator("db3")["appliedLastEventId"].clone();
    assert_eq!(
        recover(&format!("trepctl online -until-event '{event}'")),
        at_time
    );
    assert_eq!(cluster.root("db3").value::<String>(name), "filled");

    // The stop outlasts an agent that dies on the way there, in the middle of a wave.
    cluster.restore("db3", &backup);
    let mut blocker = cluster.root("db3");
    blocker.run("SET sql_log_bin = 0; BEGIN; INSERT INTO app.precious VALUES (50)");
    cluster
        .on("db3", &until_seqno)
        .says("will go offline after seqno");
    cluster.wait_for_session("db3", "info LIKE 'BINLOG%'");
    cluster.sandbox("kill db3 agent");
    blocker.run("ROLLBACK");
    cluster.sandbox("start db3 agent");
    cluster.wait_for_state("db3", "OFFLINE:NORMAL");

    cluster.cctrl("set policy maintenance; set policy automatic; recover");
    cluster.sandbox("kill db3 agent");
    cluster.sandbox("start db3 agent");
    cluster.cctrl("datasource db3 welcome");
    cluster.cctrl_fails_saying("switch to db3", "refused", "went offline after seqno");
    cluster.cctrl("datasource db3 shun");
    cluster.sandbox("kill db1 database");
    assert_eq!(cluster.wait_for_successor("db1"), "db2");
    ledger.wait_for_more(20);
    let positions = "SELECT DISTINCT seqno FROM tungsten_alpha.trep_commit_seqno";
    assert_eq!(cluster.root("db3").rows::<i64>(positions), [drop - 1]);
    assert_eq!(cluster.app("db3").value::<u32>(COUNT), 100);

    cluster.sandbox("start db1 database");
    cluster.wait_for_replica("db1");
    cluster.cctrl("datasource db3 recover");
    ledger.verify(&["db1", "db2"]);
    cluster.assert_same_data();
}

#[test]
fn a_stop_outlasts_the_repair_of_the_log_that_leads_there() {
    let cluster = Cluster::start_with("--set thl-file-size=65536");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE precious (id INT PRIMARY KEY)");
    let (backup, at) = cluster.backup_with_coordinates("db1");
    (0..100).for_each(|id| app.run(&format!("INSERT INTO precious VALUES ({id})")));
    let stop = cluster.flush("db1");
    app.run("DROP TABLE precious");
    cluster.fill_files("db1", 8);
    wait_until("no log holds the stop", || {
        cluster.cctrl("purge thl");
        NODES.iter().all(|node| {
            let first = &cluster.replicator(node)["minimumStoredSeqNo"];
            first.parse::<i64>().unwrap() > stop + 1
        })
    });

    cluster.cctrl("datasource db3 shun; replicator db3 offline");
    let stays = || {
        let status = cluster.wait_for_state("db3", "OFFLINE:NORMAL");
        cluster.wait_for_ls("no repair runs", |ls| ls.operation.is_none());
        assert_eq!(cluster.replicator("db3")["state"], "OFFLINE:NORMAL");
        assert_eq!(status["appliedLastSeqno"], stop.to_string());
        assert_eq!(cluster.app("db3").value::<u32>(COUNT), 100);
    };
    let until = format!("trepctl online -until-seqno {stop}");
    for policy in ["manual", "automatic"] {
        cluster.cctrl(&format!("set policy {policy}"));
        cluster.restore("db3", &backup);
        cluster.cctrl(&format!("datasource db3 restored at {at}"));
        cluster.on("db3", "thl purge -y");
        let refused = cluster.try_on("db3", &until);
        if policy == "manual" {
            refused.exits(1).says("It is still to go offline");
            cluster.cctrl("rebuild thl").says("WAS SUCCESSFUL");
        }
        stays();
    }
    cluster.assert_event("from the binlog of db1");

    cluster.on("db3", "thl purge -y");
    cluster.cctrl("datasource db3 welcome");
    (cluster.cctrl("rebuild thl")).says("db3 lacks records, but is at the stop");
    stays();
    cluster.cctrl("datasource db3 recover");
    cluster.assert_same_data();
}
