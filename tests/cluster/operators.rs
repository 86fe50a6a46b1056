//! Commands say what really happened, and every state has a way out.

use crate::support::*;

#[test]
fn a_command_that_needs_the_primarys_agent_fails_without_it() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    cluster.sandbox("kill db1 agent");
    cluster.wait_for_ls("the agent is missed", |ls| {
        ls.node("db1").replicator == "STOPPED"
    });
    cluster.cctrl("ls").says("no commit completes");
    cluster.cctrl_fails("wait protected 1s", "timed-out");
    for command in ["replicator db1 offline", "datasource db1 shun"] {
        cluster
            .cctrl_with("-y", command)
            .exits(1)
            .says("the agent of db1 does not answer");
    }

    cluster.sandbox("start db1 agent");
    wait_until("the shun takes effect", || cluster.is_read_only("db1"));
    cluster
        .cctrl("datasource db1 welcome")
        .says("its replicator is offline");
    cluster.app("db1").run("CREATE TABLE t (id INT)");
}

#[test]
fn read_only_set_by_hand_stays_under_maintenance_until_the_operator_asks() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    for way_out in [
        "recover",
        "datasource db1 offline; datasource db1 online",
        "set policy automatic; wait db1 online",
    ] {
        cluster.root("db1").run("SET GLOBAL read_only = ON");
        wait_until("it is noticed", || {
            cluster.cctrl("ls").stdout.contains("read_only was set")
        });
        cluster.cctrl_fails("datasource db1 online", "refused");
        assert!(cluster.is_read_only("db1"));
        cluster.cctrl_with("-y", way_out).succeeds();
        assert!(!cluster.is_read_only("db1"));
    }
}

#[test]
fn failing_the_primary_shows_its_failover_and_ls_says_when_none_is_possible() {
    let cluster = Cluster::start();
    cluster.cctrl("datasource db3 shun");
    cluster
        .cctrl_with("-y", "datasource db1 fail")
        .succeeds()
        .says("FAILOVER TO 'db2@alpha' WAS SUCCESSFUL");
    cluster.wait_for_replica("db1");
    assert!(!cluster.cctrl("ls").stdout.contains("ALARM"));
    cluster
        .cctrl("datasource db1 shun; ls")
        .says("if db2 failed, there would be no failover");
}

#[test]
fn a_backup_of_the_primary_is_refused_unless_it_was_taken_at_rest() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let restore = |backup: &str| cluster.restore("db2", backup);
    let dump = || cluster.backup_now("db1");
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    restore(&dump());
    assert!(
        cluster
            .cctrl_fails("datasource db2 recover", "unsuccessful")
            .contains("backup of a primary")
    );

    cluster
        .cctrl_with(
            "-y",
            "datasource db1 offline; cluster heartbeat; replicator db1 offline",
        )
        .succeeds();
    let backup = dump();
    cluster.cctrl("replicator db1 online; datasource db1 online");
    restore(&backup);
    cluster.root("db2").run(
        "SET sql_log_bin = 0; UPDATE tungsten_alpha.trep_commit_seqno SET trails_data = FALSE",
    );
    cluster.cctrl("datasource db2 recover");
    ledger.wait_for_more(50);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}
