//! cctrl as scripts use it.

use crate::support::*;

#[test]
fn a_script_runs_alike_from_a_pipe_a_file_and_the_command_line() {
    let cluster = Cluster::start();
    let script = "# A runbook, as an editor saved it\r\n\r\nUSE alpha; Set Policy Maintenance\r\n\
                  datasource DB3 shun\r\n  ls ;\r\ndatasource db3 welcome;set policy automatic";
    let ways: [&dyn Fn() -> Run; 3] = [
        &|| Run::piped(&mut cluster.cctrl_command(), script),
        &|| Run::redirected(&mut cluster.cctrl_command(), script),
        &|| cluster.try_cctrl(script),
    ];
    for way in ways {
        let run = way().succeeds().says("policy mode is now MAINTENANCE");
        let run = run.says("db3(slave:SHUNNED(MANUALLY-SHUNNED)");
        assert!(
            !run.stdout.contains('\x1b'),
            "colour without a terminal\n{run}"
        );
        assert_eq!(cluster.wait_for_replica("db3").policy, "AUTOMATIC");
    }
}

#[test]
fn a_script_stops_at_its_first_failure_and_the_exit_status_tells_which_kind() {
    let cluster = Cluster::start();
    let script = "set policy manual\ndatasource db9 shun\nset policy maintenance\n";
    Run::piped(&mut cluster.cctrl_command(), script)
        .exits(1)
        .says("db1, db2, db3");
    assert_eq!(cluster.ls().policy, "MANUAL");

    cluster
        .try_cctrl("swich; set policy maintenance")
        .exits(2)
        .says("switch");
    cluster.cctrl_with("-no-such-flag", "ls").exits(2);
    assert_eq!(cluster.ls().policy, "MANUAL");

    cluster.sandbox("down");
    cluster.try_cctrl("ls").exits(3);
}

#[test]
fn json_gives_one_object_for_each_command_that_ran() {
    let cluster = Cluster::start();
    let script = "switch to db2; cluster heartbeat; members; replicator db3 status; ls; \
                  switch to db9; ls";
    let replies = cluster.cctrl_with("-json", script).exits(1).json_lines();

    let outcomes: Vec<_> = replies.iter().map(|reply| &reply["ok"]).collect();
    assert_eq!(outcomes, [true, true, true, true, true, false]);
    assert_eq!(replies[0]["command"], "switch to db2");
    assert!(replies[0]["steps"].as_array().unwrap().len() > 1);
    assert_eq!(replies[4]["result"]["primary"], "db2");
    assert_eq!(replies[5]["error"]["kind"], "unknown-host");

    let events = cluster.events();
    assert!(
        events
            .iter()
            .zip(1..)
            .all(|(event, number)| event.number == number)
    );
    assert!(
        events
            .iter()
            .any(|event| event.text.to_lowercase().contains("switch"))
    );
}

#[test]
fn a_question_that_nobody_can_answer_is_a_refusal() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    cluster.cctrl_fails("datasource db3 fail", "refused");
    cluster.cctrl_fails("datasource db1 shun", "refused");
    assert_eq!(cluster.ls().in_service(), NODES);

    for flag in ["-y", "-expert"] {
        cluster.cctrl_with(flag, "datasource db3 fail").succeeds();
        assert_eq!(cluster.ls().node("db3").state, "FAILED");
        cluster.cctrl("datasource db3 recover");
        cluster.wait_for_replica("db3");
    }
}

#[test]
fn wait_returns_when_its_condition_holds_or_its_time_is_up() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance; replicator db3 offline");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (7)");
    cluster.cctrl_fails("wait db3 online 1s", "timed-out");
    cluster.cctrl_fails("wait db3 caught-up 1s", "timed-out");

    cluster.cctrl("replicator db3 online; wait db3 online 90s; wait db3 caught-up 90s");
    assert_eq!(cluster.app("db3").rows::<u32>("SELECT id FROM t"), [7]);
}
