//! Single commands: what is sent, questions, modes and Ctrl-C.

use super::fixtures::{name, switching};
use super::harness::*;
use scheelite_proto::{Command, DatasourceAction, FailureKind, Progress};
use std::io::ErrorKind;

fn question() -> Progress {
    Progress::Question("This fails the primary.".into())
}

fn answering(answer: bool) -> Setup {
    Setup {
        person: Some(Box::new(move || Ok(answer))),
        ..Setup::default()
    }
}

fn confirmations(cluster: &Cluster) -> Vec<bool> {
    cluster.db1.requests().iter().map(|r| r.confirmed).collect()
}

#[test]
fn a_switch_prints_the_managers_words_and_names_its_actor() {
    let cluster = Cluster::new();
    let end = done("SWITCH TO 'db2@alpha' WAS SUCCESSFUL");
    cluster
        .db1
        .will_say([started(1), step("one"), step("two"), step("one"), end]);
    let out = cluster.run(&["-c", "SWITCH TO DB2@Alpha"]).succeeded();
    assert_eq!(out, "one\ntwo\none\nSWITCH TO 'db2@alpha' WAS SUCCESSFUL\n");
    let [request] = cluster.db1.requests().try_into().unwrap();
    assert_eq!(request.command, Command::Switch(Some(name("db2"))));
    assert!(!request.force && !request.confirmed);
    let (user, host) = request.actor.rsplit_once('@').unwrap();
    assert!(!user.is_empty());
    assert_eq!(host, gethostname::gethostname());
}

#[test]
fn a_question_that_nobody_can_answer_is_a_refusal() {
    let cluster = Cluster::new();
    cluster.db1.will_say([question()]);
    let ran = cluster.pipe(&[], "datasource db1 fail\ny\n");
    assert!(ran.err.contains("This fails the primary."), "{ran:?}");
    ran.failed(1, "run cctrl with -y");
    assert_eq!(confirmations(&cluster), [false]);
    cluster
        .run(&["-c", "expert"])
        .failed(1, "run cctrl with -y");
}

#[test]
fn a_yes_sends_the_command_again_confirmed_and_counts_only_once() {
    let cluster = Cluster::new();
    cluster.db1.will_say([question()]);
    cluster.db1.will_say([done("failed it")]);
    cluster.db1.will_say([done("recovered")]);
    let ran = cluster.start(&["-c", "datasource db1 fail; recover"], answering(true));
    let ran = ran.finish();
    assert_eq!(ran.err, "WARNING: This fails the primary.\n");
    assert_eq!(ran.succeeded(), "failed it\nrecovered\n");
    let fail = Command::Datasource(name("db1"), DatasourceAction::Fail);
    assert_eq!(
        commands(&cluster.db1),
        [fail.clone(), fail, Command::Recover]
    );
    assert_eq!(confirmations(&cluster), [false, true, false]);
}

#[test]
fn a_no_sends_nothing_more() {
    let cluster = Cluster::new();
    cluster.db1.will_say([question()]);
    for script in ["datasource db1 fail; recover", "expert; recover"] {
        let running = cluster.start(&["-c", script], answering(false));
        running.finish().failed(1, "nothing was changed");
    }
    assert_eq!(confirmations(&cluster), [false]);
}

#[test]
fn expert_mode_and_y_confirm_from_the_start() {
    let cluster = Cluster::new();
    (0..3).for_each(|_| cluster.db1.will_say([done("ok")]));
    cluster.run(&["-y", "-c", "expert; recover"]).succeeded();
    cluster.run(&["-expert", "-c", "recover"]).succeeded();
    let running = cluster.start(&["-c", "expert; recover"], answering(true));
    running.finish().succeeded();
    assert_eq!(confirmations(&cluster), [true; 3]);
}

#[test]
fn a_question_to_a_confirmed_command_does_not_loop() {
    let cluster = Cluster::new();
    cluster.db1.will_say([question()]);
    let ran = cluster.run(&["-y", "-c", "failover"]);
    ran.failed(1, "This fails the primary.");
    assert_eq!(confirmations(&cluster), [true]);
}

#[test]
fn force_lasts_until_it_is_unset() {
    let cluster = Cluster::new();
    (0..3).for_each(|_| cluster.db1.will_say([done("ok")]));
    let script = "set force true; failover; recover; set force false; failover";
    let out = cluster.run(&["-c", script]).succeeded();
    assert_eq!(out, "FORCE: true\nok\nok\nFORCE: false\nok\n");
    let forced: Vec<_> = cluster.db1.requests().iter().map(|r| r.force).collect();
    assert_eq!(forced, [true, true, false]);
}

#[test]
fn an_unknown_host_gets_the_members() {
    let cluster = Cluster::new();
    for script in [
        "ls db9",
        "replicator db9 status",
        "switch to 'db2'",
        "datasource db2@beta shun",
        "wait * online",
    ] {
        let ran = cluster.run(&["-c", script]);
        ran.failed(1, "not a member of 'alpha'. The members are db1, db2, db3");
    }
    assert_eq!(commands(&cluster.db1), []);
}

#[test]
fn ls_of_one_host_shows_only_its_box() {
    let out = Cluster::new().run(&["-c", "ls db2@alpha"]).succeeded();
    assert!(out.contains("COORDINATOR[") && out.contains("|db2(slave:ONLINE"));
    assert!(!out.contains("|db1(") && !out.contains("|db3("));
}

#[test]
fn stale_answers_say_so_first_and_succeed() {
    let cluster = Cluster::new();
    cluster
        .db1
        .change_view(|view| view.stale = Some("no majority".into()));
    for script in ["ls", "members", "events", "replicator db1 status"] {
        let out = cluster.run(&["-c", script]).succeeded();
        assert!(out.starts_with("LAST KNOWN STATE: no majority\n"), "{out}");
    }
}

#[test]
fn the_status_of_a_dead_replicator_is_a_failure() {
    let cluster = Cluster::new();
    cluster.db1.change_view(|view| view.nodes[1].agent = None);
    let ran = cluster.run(&["-c", "replicator db2 status"]);
    ran.failed(1, "the replicator on 'db2' does not answer");
}

#[test]
fn outside_the_service_only_ls_works() {
    let cluster = Cluster::new();
    let out = cluster.run(&["-multi", "-c", "ls"]).succeeded();
    assert!(out.contains("|DATA SERVICES: ") && out.ends_with("+\nalpha\n"));
    for script in ["cd ..; switch", "cd /; members"] {
        cluster.run(&["-c", script]).failed(1, "`use alpha`");
    }
    cluster
        .run(&["-c", "use beta"])
        .failed(1, "The only one is 'alpha'");
    assert_eq!(commands(&cluster.db1), []);
    for script in ["use ALPHA; ls", "cd /alpha; ls"] {
        let out = cluster.run(&["-multi", "-c", script]).succeeded();
        assert!(out.starts_with("\nCOORDINATOR["), "{out}");
    }
}

#[test]
fn ctrl_c_leaves_the_command_running_and_says_how_to_watch_it() {
    let cluster = Cluster::new();
    cluster
        .db1
        .change_view(|view| view.operation = switching(1));
    for script in ["switch; recover", "wait operation; recover"] {
        cluster.db1.will_say([started(1), step("sealing")]);
        let running = cluster.start(&["-c", script], Setup::default());
        running.await_output("sealing\n");
        running.press_ctrl_c();
        running
            .finish()
            .failed(130, "Watch it with `wait operation` or `ls`");
    }
    assert!(!commands(&cluster.db1).contains(&Command::Recover));
}

#[test]
fn ctrl_c_in_a_plain_wait_leaves_nothing_running() {
    let cluster = Cluster::new();
    cluster.db1.will_say([step("waiting")]);
    let running = cluster.start(&["-c", "wait db2 online"], Setup::default());
    running.await_output("waiting\n");
    running.press_ctrl_c();
    running.finish().failed(130, "ERROR: interrupted\n");
}

#[test]
fn control_characters_in_replies_are_spelled_out() {
    let cluster = Cluster::new();
    let failure = failed(FailureKind::Unsuccessful, "a\x1b]0;title\x07\nb");
    cluster.db1.will_say([step("\x1b[2J\u{9b}x\ry"), failure]);
    let ran = cluster.run(&["-c", "recover"]);
    let out = ran.failed(1, "ERROR: a\\u{1b}]0;title\\u{7}\nb\n");
    assert_eq!(out, "\\u{1b}[2J\\u{9b}x y\n");
}

#[test]
fn a_closed_pipe_stops_nothing_but_a_full_disk_does() {
    let cluster = Cluster::new();
    cluster.db1.will_say([done("ok")]);
    let run = |error| {
        let setup = Setup {
            stdout_error: Some(error),
            ..Setup::default()
        };
        cluster.start(&["-c", "ls; recover"], setup).finish()
    };
    run(ErrorKind::StorageFull).failed(1, "cannot write the output");
    assert_eq!(commands(&cluster.db1), []);
    let ran = run(ErrorKind::BrokenPipe);
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
    assert_eq!(commands(&cluster.db1), [Command::Recover]);
}
