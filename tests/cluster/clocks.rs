//! Wall clocks that are wrong, or jump.

use crate::support::*;

#[test]
fn a_hosts_clock_that_jumps_by_hours_is_pointed_out_and_changes_nothing() {
    let cluster = Cluster::start();
    let offset = cluster.scratch.join("offset");
    let set_clock = |text: &str| {
        let draft = offset.with_extension("new");
        fs_err::write(&draft, text).unwrap();
        fs_err::rename(draft, &offset).unwrap();
    };
    set_clock("+0\n");
    let wrapped = Run::of(command("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]));
    let library = wrapped.succeeds().stdout;
    for node in ["db2", "db3"] {
        cluster.sandbox(&format!("stop {node} agent manager"));
        let mut start = command(SCHEELITE);
        start
            .args(["sandbox", "start", node, "--dir"])
            .arg(&cluster.dir);
        start
            .env("LD_PRELOAD", library.trim())
            .env("FAKETIME_TIMESTAMP_FILE", &offset);
        start.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC"].map(|name| (name, "1")));
        Run::of(&mut start).succeeds();
        cluster.wait_for_replica(node);
    }
    let ledger = Ledger::start(&cluster);
    cluster.wait_for_ls("a manager with such a clock leads", |ls| {
        ls.coordinator.as_deref() != Some("db1")
    });
    cluster.cctrl("switch to db2");
    let generation = cluster.ls().generation;

    for jump in ["-2h\n", "+2h\n"] {
        set_clock(jump);
        cluster.wait_for_listing("the clocks of db2 and db1 differ");
        ledger.wait_for_more(200);
        assert_eq!(cluster.ls().generation, generation);
    }
    cluster.sandbox("kill db2 database");
    let third = cluster.wait_for_successor("db2");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", "db2", &third]);
}
