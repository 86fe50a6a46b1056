//! Hosts come, go and move while the service takes writes.

use crate::support::*;

fn members(cluster: &Cluster) -> Vec<String> {
    let nodes = cluster.ls().datasources.into_iter();
    nodes.map(|node| node.name).collect()
}

#[test]
fn a_host_that_the_running_daemons_never_knew_is_added_and_then_makes_the_majority() {
    let cluster = Cluster::start_with("--nodes 4");
    cluster
        .cctrl("rm db4")
        .says("REMOVAL OF 'db4@alpha' WAS SUCCESSFUL");
    cluster.wipe("db4");
    let own_file = fs_err::read_to_string(cluster.config_file("db4")).unwrap();
    let section = &own_file[own_file.find("[alpha.db4]").unwrap()..];
    let unlisted = |text: &str| match text.contains("node = db4") {
        true => text.to_owned(),
        false => text.replace(section, "").replace("db3, db4", "db3"),
    };
    cluster.reconfigure(unlisted);
    for node in NODES {
        cluster.sandbox(&format!("stop {node} manager"));
        cluster.sandbox(&format!("start {node} manager"));
    }
    let ledger = Ledger::start(&cluster);
    cluster.cctrl_fails_saying("add db4", "unknown-host", "not in `members`");

    cluster.reconfigure(|text| match text.contains(section) {
        true => text.to_owned(),
        false => text.replace("db2, db3", "db2, db3, db4") + section,
    });
    cluster.restore("db4", &cluster.backup("db3"));
    cluster.sandbox("start db4");
    cluster.wait_for_listing("run `add db4`");
    cluster
        .cctrl("add db4")
        .says("ADDITION OF 'db4@alpha' WAS SUCCESSFUL");

    // Without db3 and then db1, both majorities need db4.
    cluster.sandbox("kill db3");
    cluster.cctrl("rm db3");
    assert_eq!(members(&cluster), ["db1", "db2", "db4"]);
    ledger.wait_for_more(50);
    cluster.sandbox("kill db1");
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);
    assert_eq!(cluster.ls().protection, "PROTECTED");
    cluster.sandbox("start db1");
    cluster.wait_for_replica("db1");
    ledger.verify(&["db1", &successor]);
    cluster.assert_same_data_on(&["db1", "db2", "db4"]);
}

#[test]
fn a_service_shrinks_to_one_host_with_warnings_and_grows_back() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.cctrl_fails_saying("rm db1", "refused", "is the primary");
    cluster.sandbox("kill db2 agent");
    cluster.cctrl_fails_saying("rm db3", "refused", "bring back db2");
    cluster.sandbox("start db2 agent");
    cluster.wait_for_replica("db2");

    cluster.cctrl_fails_saying("rm db3", "refused", "no failover");
    cluster
        .cctrl_with("-y", "rm db3; rm db3")
        .succeeds()
        .says("is not a member");
    assert_eq!(cluster.ls().protection, "PROTECTED");
    cluster.cctrl_with("-y", "rm db2").succeeds();
    assert_eq!(cluster.ls().protection, "UNPROTECTED");
    cluster.cctrl_fails("switch to db2", "unknown-host");
    cluster.sandbox("kill db2");
    cluster.sandbox("kill db3");
    ledger.wait_for_more(50);
    assert_eq!(members(&cluster), ["db1"]);

    for node in ["db3", "db2"] {
        cluster.sandbox(&format!("start {node}"));
        cluster.cctrl(&format!("add {node}; wait protected"));
    }
    cluster.cctrl("switch to db3");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", "db3"]);
    cluster.assert_same_data();
}

#[test]
fn a_former_primary_that_was_removed_while_dead_rejoins_when_it_is_added_again() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.sandbox("kill db1 agent");
    let orphan = cluster.commit_that_waits("db1", "INSERT INTO t VALUES (1)");
    cluster.sandbox("kill db1");
    assert!(orphan.join().unwrap().is_err());
    let successor = cluster.wait_for_successor("db1");
    cluster.cctrl_with("-y", "rm db1").succeeds();
    cluster.app(&successor).run("INSERT INTO t VALUES (2)");

    cluster.sandbox("start db1");
    cluster
        .cctrl_with(&format!("-host {successor}"), "add db1")
        .succeeds();
    cluster.wait_for_replica("db1");
    cluster.wait_for_alarm("1 orphaned transaction(s) saved and undone");
    cluster.assert_same_data();
}

#[test]
fn a_host_whose_disk_is_gone_is_replaced_under_its_name() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.wipe("db1");
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);

    let replica = if successor == "db2" { "db3" } else { "db2" };
    cluster.restore("db1", &cluster.backup(replica));
    cluster.sandbox("start db1");
    cluster.wait_for_ls("db1 is whole", |ls| ls.node("db1").is_sound_replica());
    cluster.sandbox(&format!("kill {successor}"));
    let third = cluster.wait_for_successor(&successor);
    ledger.wait_for_more(50);
    ledger.verify(&["db1", &successor, &third]);
}

#[test]
fn each_host_in_turn_moves_to_another_address_with_no_restart_of_the_others() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    for (node, address) in [
        ("db3", "127.0.0.13"),
        ("db2", "127.0.0.12"),
        ("db1", "127.0.0.11"),
    ] {
        if node == "db1" {
            cluster.cctrl("switch to db2");
        }
        cluster.sandbox(&format!("stop {node} agent manager"));
        cluster.reconfigure(|text| {
            let (before, section) = text.split_at(text.find(&format!("[alpha.{node}]")).unwrap());
            before.to_owned() + &section.replacen("127.0.0.1\n", &format!("{address}\n"), 1)
        });
        cluster.sandbox(&format!("start {node} agent manager"));
        wait_until("every manager hears it there", || {
            NODES.iter().all(|manager| {
                let ls = cluster.ls_with(&format!("-host {manager}"));
                ls.stale.is_none()
                    && ls.node(node).manager == "ONLINE"
                    && ls.node(node).is_online_replica()
            })
        });
        cluster.cctrl("members").says(address);
        ledger.wait_for_more(50);
    }
    ledger.verify(&["db1", "db2"]);
    cluster.assert_same_data();
}
