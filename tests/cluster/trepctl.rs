//! trepctl and dsctl, beyond what the runbooks type.

use crate::support::*;

#[test]
fn a_replicator_is_watched_stopped_skipped_and_reset() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.cctrl("set policy maintenance");
    watching(&cluster);
    deferring(&cluster, &mut app);
    skipping(&cluster, &mut app);
    impossible_positions(&cluster);
    resetting(&cluster);
    cluster.assert_same_data();
    renumbering(&cluster, &mut app);
    cluster.assert_same_data();

    cluster.sandbox("kill db2 manager");
    cluster.sandbox("kill db3 manager");
    cluster.sandbox("kill db1 manager");
    cluster.on("db2", "trepctl qs").says("State: alpha Online");
    cluster
        .try_on("db2", "trepctl offline")
        .exits(1)
        .says("no manager");
    cluster.sandbox("kill db2 agent");
    cluster
        .try_on("db2", "trepctl status")
        .exits(1)
        .says("does not answer");
}

fn watching(cluster: &Cluster) {
    let seqno = cluster.flush("db1");
    cluster.on("db2", &format!("trepctl wait -applied {seqno} -limit 90"));
    let (primary, replica) = (cluster.replicator("db1"), cluster.replicator("db2"));
    assert_eq!(primary["appliedLastEventId"], replica["appliedLastEventId"]);
    assert_eq!((&*primary["role"], &*replica["role"]), ("master", "slave"));
    assert_eq!(primary["masterListenUri"], replica["masterConnectUri"]);
    cluster
        .on("db2", "trepctl -host db1 clients")
        .says("db2:")
        .says("db3:");
    cluster
        .try_on("db2", "trepctl heartbeat")
        .exits(1)
        .says("-host db1");
    let never = cluster.try_on("db2", "trepctl wait -state OFFLINE -limit 1");
    assert!(never.exits(1).stdout.contains("Wait timed out!"));
    for node in ["db1", "db2"] {
        let rounds = cluster
            .on(node, "trepctl perf --json -r 0.1 -c 2")
            .json_lines();
        assert_eq!(rounds.len(), 2);
        let stages = rounds[1].as_array().unwrap();
        let count = (seqno + 1).to_string();
        assert!(
            stages.iter().all(|it| it["eventCount"] == count),
            "{stages:?}"
        );
    }
}

fn deferring(cluster: &Cluster, app: &mut Session) {
    let name = shell_words::quote(AWKWARD);
    cluster.on(
        "db2",
        &format!("trepctl offline-deferred -at-heartbeat={name}"),
    );
    cluster
        .on("db2", "trepctl status -name watches")
        .says(&format!("'{AWKWARD}'"));
    let too_long = format!("trepctl heartbeat -name {}", "x".repeat(129));
    (cluster.try_on("db1", &too_long).exits(1)).says("at most 128 characters");
    cluster.on("db1", "trepctl heartbeat -name other");
    app.run("INSERT INTO t VALUES (1)");
    cluster.on("db1", &format!("trepctl heartbeat -name={name}"));
    app.run("INSERT INTO t VALUES (2)");
    cluster.on("db2", "trepctl wait -state OFFLINE:NORMAL -limit 90");
    assert_eq!(cluster.app("db2").rows::<u32>("SELECT id FROM t"), [1]);
    let stored: String = cluster
        .root("db2")
        .value("SELECT name FROM tungsten_alpha.heartbeat");
    assert_eq!(stored, AWKWARD);
    cluster.on("db2", "trepctl online");

    // On the primary it ends extraction, and the application goes on.
    let stop = cluster.flush("db1") + 2;
    cluster.on("db1", &format!("trepctl offline-deferred -at-seqno {stop}"));
    (3..8).for_each(|id| app.run(&format!("INSERT INTO t VALUES ({id})")));
    let status = cluster.wait_for_state("db1", "OFFLINE:NORMAL");
    assert_eq!(status["maximumStoredSeqNo"], stop.to_string());
    cluster.cctrl("set policy automatic; wait protected; set policy maintenance");

    // -immediate does not wait for a statement that is held up.
    cluster.wait_until_caught_up("db2");
    let mut blocker = cluster.root("db2");
    blocker.run("LOCK TABLES app.t READ");
    app.run("INSERT INTO t VALUES (8)");
    cluster.wait_for_session("db2", "info LIKE 'BINLOG%'");
    cluster.on("db2", "trepctl offline -immediate");
    assert_eq!(cluster.replicator("db2")["state"], "OFFLINE:NORMAL");
    drop(blocker);
    cluster.on("db2", "trepctl online");
}

fn skipping(cluster: &Cluster, app: &mut Session) {
    cluster.wait_until_caught_up("db2");
    (cluster.root("db2")).run("SET sql_log_bin = 0; INSERT INTO app.t VALUES (20), (21)");
    (20..23).for_each(|id| app.run(&format!("INSERT INTO t VALUES ({id})")));
    let status = cluster.wait_for_state("db2", "OFFLINE:ERROR");
    assert_eq!(status["pendingErrorCode"], "1062");
    assert_ne!(status["pendingErrorEventId"], "NONE");
    let seqno: i64 = status["pendingErrorSeqno"].parse().unwrap();
    let skip = format!("trepctl online -skip-seqno {seqno}-{}", seqno + 1);
    cluster.on("db2", &skip);
    cluster.wait_for_alarm(&format!("db2 is put online, to skip seqno {seqno}-"));
    wait_until("the skip is over", || {
        cluster.replicator("db2")["skipRequests"] == "NONE"
    });
    cluster
        .try_on("db2", &skip)
        .exits(1)
        .says("already at seqno");
}

fn impossible_positions(cluster: &Cluster) {
    cluster.cctrl("wait db2 caught-up; replicator db2 offline; replicator db1 offline");
    let status = cluster.replicator("db2");
    let (seqno, event) = (&status["appliedLastSeqno"], &status["appliedLastEventId"]);
    let (file, rest) = event.split_once(':').unwrap();
    let offset: u64 = rest.split(';').next().unwrap().parse().unwrap();
    let (inside, beyond) = (
        format!("{file}:{}", offset - 1),
        format!("{file}:{}", offset * 9),
    );
    let stem = file.split('.').next().unwrap();
    let before = ["db1", "db2"].map(|node| cluster.on(node, "dsctl get").stdout);
    for (node, seqno, epoch, event, source, why) in [
        (
            "db1",
            &**seqno,
            0,
            &format!("{stem}.000099:400"),
            "db1",
            "000099 is not in",
        ),
        (
            "db1",
            seqno,
            0,
            &inside,
            "db1",
            "is not a transaction boundary",
        ),
        (
            "db1",
            seqno,
            0,
            &beyond,
            "db1",
            "past the end of the binlog",
        ),
        ("db1", seqno, 0, event, "db2", "not in that of db2"),
        ("db1", seqno, 3, event, "db1", "epoch 3 is not in"),
        ("db2", seqno, 0, &inside, "db1", "in the log of db2"),
        ("db2", "999999", 0, event, "db1", "there is no seqno 999999"),
    ] {
        let set = format!(
            "dsctl set -seqno {seqno} -epoch {epoch} -reset -event-id '{event}' -source-id {source}"
        );
        cluster.try_on(node, &set).exits(7).says(why);
    }
    for (node, flags, why) in [
        (
            "db1",
            format!("-from-event {inside}"),
            "not a transaction boundary",
        ),
        ("db1", "-base-seqno 5000".into(), "`thl purge` first"),
        (
            "db2",
            format!("-from-event '{event}'"),
            "is not the primary",
        ),
    ] {
        let online = format!("trepctl online {flags}");
        cluster.try_on(node, &online).exits(1).says(why);
        assert_eq!(cluster.replicator(node)["state"], "OFFLINE:NORMAL");
    }
    assert_eq!(
        ["db1", "db2"].map(|node| cluster.on(node, "dsctl get").stdout),
        before
    );
}

/// db1 and db2 are offline.
fn resetting(cluster: &Cluster) {
    cluster
        .try_on("db3", "trepctl reset -y")
        .exits(1)
        .says("take it offline first");
    let saved = cluster.on("db2", "dsctl get -ascmd").stdout;
    cluster
        .try_on("db2", "dsctl reset")
        .exits(3)
        .says("not confirmed");
    cluster
        .on("db2", "echo y | trepctl reset")
        .says("the only record");
    cluster.try_on("db2", "dsctl get").exits(6);
    assert_eq!(cluster.replicator("db2")["minimumStoredSeqNo"], "-1");
    cluster.wait_for_alarm("db2 is reset, and loses its log");
    // The primary extracts its whole reign again.
    cluster.on("db1", "trepctl reset -all -y && trepctl online");
    cluster
        .try_on("db2", "trepctl online")
        .exits(1)
        .says("has no position");
    cluster.flush("db1");
    cluster.on("db2", &saved);
    cluster.on("db2", "trepctl online");
    cluster.cctrl("wait protected");
    assert_eq!(cluster.replicator("db1")["minimumStoredSeqNo"], "0");
}

/// The primary numbers its last two transactions as one.
fn renumbering(cluster: &Cluster, app: &mut Session) {
    for node in NODES {
        cluster.wait_until_caught_up(node);
    }
    let last = cluster.flush("db1");
    for node in ["db2", "db3"] {
        cluster.on(
            node,
            &format!("trepctl wait -applied {last} && trepctl offline"),
        );
    }
    cluster.on(
        "db1",
        "trepctl heartbeat && trepctl offline && trepctl reset -thl -y",
    );
    let base = format!("trepctl online -base-seqno {last}");
    cluster.on("db1", &base).says("would lose transactions");
    app.run("INSERT INTO t VALUES (30)");
    for node in ["db2", "db3"] {
        cluster
            .try_on(node, "trepctl online")
            .exits(1)
            .says("misnumbered");
    }
    // It stays so across a restart, and protects nothing.
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("start db1 agent");
    let status = cluster.wait_for_state("db1", "ONLINE");
    assert!(status["logFlaw"].contains("misnumbered") && status["logStanding"] != "WHOLE");
    assert_eq!(status["committedSeqno"], "-1");
    assert_eq!(cluster.ls().protection, "UNPROTECTED");

    cluster.on(
        "db1",
        &format!("trepctl offline && trepctl reset -thl -y && {base} -force"),
    );
    cluster.flush("db1");
    for node in ["db2", "db3"] {
        let refusal = cluster.try_on(node, "trepctl online").exits(1);
        refusal.says("Log epoch numbers do not match");
        let unasked = cluster.try_on(node, "trepctl online -force </dev/null");
        unasked.exits(1).says("not confirmed");
        cluster
            .on(node, "trepctl online -force -y")
            .says("cluster check");
        cluster.wait_for_alarm(&format!("{node} is forced to follow"));
    }
    cluster.cctrl("wait protected");
}
