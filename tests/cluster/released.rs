//! An operator lets the primary's commits go while no majority answers.

use crate::support::*;

/// db1 is left alone with a commit waiting, and its operator lets commits go.
fn release_on_db1(cluster: &Cluster) {
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.assert_same_data();
    cluster.cctrl_fails_saying("release commits", "refused", "have a majority");
    cluster.sandbox("kill db2");
    cluster.sandbox("kill db3");
    let waiting = cluster.commit_that_waits("db1", "INSERT INTO t VALUES (1)");
    cluster.cctrl_fails_saying("release commits", "refused", "two writers");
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
