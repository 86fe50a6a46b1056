//! What an earlier version stored, and restarting the daemons as an upgrade does.

use crate::support::*;
use std::fs;

/// `tests/samples/README.md` says how they were made.
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/format-1");

#[test]
fn the_stores_of_format_1_open_whole_and_a_newer_format_is_refused_by_name() {
    let cluster = Cluster::start_with("--nodes 1");
    cluster.sandbox("stop db1 agent manager");
    let state = cluster.dir.join("db1/state");
    fs::remove_dir_all(&state).unwrap();
    cluster.on(
        "db1",
        &format!(
            "tar -xzf {SAMPLES}/state.tar.gz --no-same-owner -C {}/db1",
            cluster.dir.display()
        ),
    );
    let mut root = cluster.root("db1");
    root.run("SET sql_log_bin = 0; DROP DATABASE tungsten_alpha; CREATE DATABASE tungsten_alpha; USE tungsten_alpha");
    root.run(&fs::read_to_string(format!("{SAMPLES}/tracking.sql")).unwrap());

    cluster.on("db1", "thl verify");
    (cluster.on("db1", "thl list"))
        .says("CREATE TABLE kept")
        .says("a stored row");
    assert_eq!(
        cluster.on("db1", "dsctl get -json").json_lines()[0][0]["seqno"],
        1
    );
    cluster.sandbox("start db1 manager");
    let ls = cluster.ls();
    assert!(ls.is_primary("db1") && ls.policy == "MAINTENANCE", "{ls:?}");
    cluster.assert_event("the service begins with db1");
    cluster.sandbox("stop db1 manager");

    root.run("UPDATE trep_format SET version = 2");
    let checksum = "CHECKSUM TABLE trep_commit_seqno";
    let before: (String, u64) = root.value(checksum);
    cluster.sandbox("start db1 agent");
    cluster
        .on("db1", "trepctl status")
        .says("maximumStoredSeqNo     : 1");
    cluster.sandbox("stop db1 agent");
    assert_eq!(root.value::<(String, u64)>(checksum), before);
    (cluster.try_on("db1", "dsctl get").exits(3)).says("format 2");
}

#[test]
fn the_daemons_restart_one_at_a_time_under_load_with_no_failover() {
    // Longer than any restart, however busy the machine is.
    let cluster = Cluster::start_with("--set silence-timeout=60s");
    let (ledger, generation) = (Ledger::start(&cluster), cluster.ls().generation);
    for node in ["db3", "db2", "db1"] {
        for daemon in ["manager", "agent"] {
            cluster.sandbox(&format!("stop {node} {daemon}"));
            cluster.sandbox(&format!("start {node} {daemon}"));
            cluster.cctrl(&format!("wait {node} online; wait {node} caught-up"));
            ledger.wait_for_more(20);
        }
    }
    let ls = cluster.ls();
    assert!(
        ls.is_primary("db1") && ls.generation == generation,
        "{ls:?}"
    );
    let events = cluster.events();
    assert!(
        events.iter().all(|it| !it.text.contains("UNPROTECTED")),
        "{events:#?}"
    );
    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
}
