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
    cluster.wait_until_read_only("db1");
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
        cluster.wait_for_listing("read_only was set");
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
