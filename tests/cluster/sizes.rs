//! Services of more than three hosts.

use crate::support::*;

#[test]
fn five_hosts_lose_nothing_with_any_two_and_take_no_write_with_three_gone() {
    let cluster = Cluster::start_with("--nodes 5");
    let ledger = Ledger::start(&cluster);

    cluster.signal(&["db1", "db2"], WHOLE_HOST, Signal::SIGKILL);
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);
    assert_eq!(cluster.ls().protection, "PROTECTED");

    let third = if successor == "db5" { "db4" } else { "db5" };
    cluster.app(&successor).run("CREATE TABLE t (id INT)");
    cluster.sandbox(&format!("kill {third}"));
    let (mut app, sql) = (cluster.app(&successor), "INSERT INTO t VALUES (1)");
    let commit = std::thread::spawn(move || app.try_run(sql));
    assert_stays("the commit waits", || !commit.is_finished());

    cluster.sandbox(&format!("start {third}"));
    commit.join().unwrap().unwrap();
    for node in ["db1", "db2"] {
        cluster.sandbox(&format!("start {node}"));
        cluster.wait_for_replica(node);
    }
    ledger.verify(&["db1", &successor]);
    cluster.assert_same_data();
}

#[test]
fn seven_hosts_lose_nothing_with_three_gone_at_once() {
    let cluster = Cluster::start_with("--nodes 4 --witnesses 3");
    let ledger = Ledger::start(&cluster);

    cluster.signal(&["db1", "db2", "db3"], WHOLE_HOST, Signal::SIGKILL);
    assert_eq!(cluster.wait_for_successor("db1"), "db4");
    ledger.wait_for_more(50);
    assert_eq!(cluster.ls().protection, "PROTECTED");
    ledger.verify(&["db1", "db4"]);
}
