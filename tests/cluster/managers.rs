//! The managers' state outlives them, and writes do not depend on them.

use crate::support::*;

/// Few enough that the tests' commands cause several snapshots and compactions.
const FREQUENT_SNAPSHOTS: &str = "--set raft-snapshot-entries=10";

#[test]
fn policy_roles_and_shuns_survive_the_death_of_every_manager_and_of_everything() {
    let cluster = Cluster::start_with(FREQUENT_SNAPSHOTS);
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("switch to db2; datasource db3 shun");
    ledger.wait_for_more(100);
    // The roles and the shun end up in a snapshot, and the last policy in the log after it.
    fill_the_raft_log(&cluster);
    cluster.cctrl("set policy maintenance");
    let (generation, events) = (cluster.ls().generation, cluster.events());
    let assert_nothing_is_forgotten = || {
        let ls = cluster.ls();
        assert_eq!((&*ls.policy, ls.generation), ("MAINTENANCE", generation));
        assert_eq!(
            NODES.map(|node| &*ls.node(node).role),
            ["slave", "master", "slave"]
        );
        assert_eq!(ls.node("db3").cause.as_deref(), Some("MANUALLY-SHUNNED"));
        assert_eq!(ls.in_service(), ["db1", "db2"]);
        assert!(cluster.events().starts_with(&events));
    };

    crash(&cluster, &["manager"]);
    cluster.try_cctrl("ls").exits(3);
    ledger.wait_for_more(100);
    cluster.sandbox("up");
    assert_nothing_is_forgotten();

    crash(&cluster, &["manager", "agent", "database"]);
    cluster.sandbox("up");
    assert_nothing_is_forgotten();
    ledger.wait_for_more(100);
    ledger.verify(&["db1", "db2"]);
    cluster.assert_same_data();
}

#[test]
fn a_manager_that_was_away_during_a_compaction_catches_up_and_votes() {
    let cluster = Cluster::start_with(FREQUENT_SNAPSHOTS);
    cluster.sandbox("kill db3 manager");
    cluster.wait_for_ls("its absence is noticed", |ls| {
        ls.node("db3").manager == "STOPPED"
    });
    cluster.cctrl("datasource db2 shun");
    fill_the_raft_log(&cluster);

    cluster.sandbox("start db3 manager");
    cluster.sandbox("kill db2 manager");
    cluster.wait_for_ls("db1 and db3 are a majority", |ls| {
        ls.node("db2").manager == "STOPPED"
    });
    cluster.cctrl("set policy maintenance");

    // Alone, it can only tell what it has stored itself.
    cluster.sandbox("kill db1 manager");
    wait_until("db3 knows of the shun", || {
        let ls = cluster.ls_with("-host db3");
        ls.stale.is_some() && ls.node("db2").state == "SHUNNED"
    });
}

#[test]
fn killing_the_raft_leader_does_not_interrupt_writes() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let before = cluster.wait_for_ls("the leader is off the primary's host", |ls| {
        ls.coordinator.is_some() && ls.coordinator != ls.primary
    });
    let leader = before.coordinator.unwrap();

    cluster.sandbox(&format!("kill {leader} manager"));
    ledger.wait_for_more(100);
    let ls = cluster.wait_for_ls("another manager leads", |ls| {
        ls.coordinator.as_ref() != Some(&leader) && ls.node(&leader).manager == "STOPPED"
    });
    ledger.wait_for_more(100);

    assert_eq!(
        (ls.generation, &*ls.protection),
        (before.generation, "PROTECTED")
    );
    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

#[test]
fn without_a_majority_commands_fail_and_ls_is_marked_and_writes_go_on() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);

    cluster.sandbox("kill db2 manager");
    cluster.sandbox("kill db3 manager");
    wait_until("db1 knows that it is alone", || {
        cluster.ls_with("").stale.is_some()
    });
    for command in ["set policy maintenance", "switch to db2"] {
        cluster.cctrl_fails_saying(command, "no-majority", "majority");
    }
    let listing = cluster.try_cctrl("ls").says("db1(master:ONLINE").stdout;
    assert!(
        listing.trim_start().starts_with("LAST KNOWN STATE:"),
        "{listing}"
    );
    ledger.wait_for_more(100);

    // The commands that failed do not take effect late.
    cluster.sandbox("up");
    let ls = cluster.ls();
    assert!(ls.is_primary("db1"));
    assert_eq!(ls.policy, "AUTOMATIC");
    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

#[test]
fn any_manager_takes_any_command_and_cctrl_finds_one_that_runs() {
    let cluster = Cluster::start();
    for (node, policy) in NODES
        .into_iter()
        .zip(["MANUAL", "AUTOMATIC", "MAINTENANCE"])
    {
        let host = format!("-host {node}");
        cluster
            .cctrl_with(&host, &format!("set policy {policy}"))
            .succeeds();
        assert_eq!(cluster.ls_with(&host).manager, node);
        assert_eq!(cluster.ls().policy, policy);
    }

    cluster.sandbox("kill db1 manager");
    assert_ne!(cluster.ls().manager, "db1");
    cluster.cctrl_with("-host db1", "ls").exits(3);
}

/// Forty entries, which leave the policy at MANUAL.
fn fill_the_raft_log(cluster: &Cluster) {
    cluster.cctrl(&"set policy maintenance; set policy manual\n".repeat(20));
}

/// kill -9 of these processes on every node in the same instant.
fn crash(cluster: &Cluster, processes: &[&str]) {
    cluster.signal(&NODES, processes, Signal::SIGKILL);
    wait_until("they are gone", || {
        let nodes = cluster.status().nodes;
        nodes.iter().all(|node| {
            processes
                .iter()
                .all(|process| node.pids[*process].is_none())
        })
    });
}
