//! Managers that are dead, hung, or lost in the middle of a command.

use super::fixtures::{name, switching};
use super::harness::*;
use scheelite_proto::{Command, Condition, FailureKind};
use std::io::{self, Write};
use std::time::Duration;

const UNKNOWN: &str = "the outcome is unknown";

/// Starts operation 7 on db1, and kills db1 once its first step has been printed.
fn lose_a_switch(cluster: &mut Cluster, flags: &[&str]) -> Ran {
    cluster.db1.will_say([started(7), step("freezing")]);
    let running = cluster.start(&[flags, &["-c", "switch"]].concat(), Setup::default());
    running.await_output("freezing\n");
    cluster.db1.kill();
    let ran = running.finish();
    assert_eq!(commands(&cluster.db1), [Command::Switch(None)]);
    let follows = |command: &Command| matches!(command, Command::Wait(Condition::Operation, _));
    for other in [&cluster.db2, &cluster.db3] {
        assert!(commands(other).iter().all(follows));
    }
    ran
}

fn with_operation(id: u64) -> Cluster {
    let cluster = Cluster::new();
    for manager in [&cluster.db2, &cluster.db3] {
        manager.change_view(|view| view.operation = switching(id));
    }
    cluster
}

#[test]
fn the_next_manager_takes_over_at_any_point_in_a_session() {
    let mut cluster = Cluster::new();
    cluster.db1.will_say([done("first")]);
    cluster.db3.will_say([done("second")]);
    cluster.db2.kill();
    let (reader, mut writer) = io::pipe().unwrap();
    let setup = Setup {
        pipe: Some(Box::new(reader)),
        ..Setup::default()
    };
    let running = cluster.start(&[], setup);
    writer.write_all(b"recover\n").unwrap();
    running.await_output("first\n");
    cluster.db1.kill();
    writer.write_all(b"switch; quit\n").unwrap();
    let ran = running.finish();
    assert!(ran.err.contains("NOTE: no answer from db1 at 127.0.0.1:"));
    assert_eq!(ran.succeeded(), "first\nsecond\n");
    assert_eq!(commands(&cluster.db3), [Command::Switch(None)]);
}

#[test]
fn a_hung_manager_is_passed_over_once_for_the_whole_session() {
    let mut cluster = Cluster::new();
    cluster.db1.hang();
    cluster.db2.will_say([done("switched")]);
    let ran = cluster.run(&["-c", "switch; events; ls"]);
    assert_eq!(ran.err.matches("no answer from db1").count(), 1, "{ran:?}");
    assert!(ran.succeeded().starts_with("switched\n"));
}

#[test]
fn with_no_manager_each_attempt_is_named() {
    let mut cluster = Cluster::new();
    cluster.db1.kill();
    let ran = cluster.run(&["-host", "db1", "-c", "switch"]);
    ran.failed(3, "no manager of 'alpha' answers");
    cluster.db2.kill();
    cluster.db3.kill();
    let ran = cluster.run(&["-c", "events"]);
    assert_eq!(ran.err.matches("refused").count(), 3, "{ran:?}");
    ran.failed(3, &format!("db3 at 127.0.0.1:{}", cluster.db3.port));
    cluster.run(&["-c", "help; use alpha"]).succeeded();
}

#[test]
fn a_command_that_may_have_arrived_is_not_sent_again() {
    let cluster = Cluster::new();
    cluster.db1.will_break();
    cluster.run(&["-c", "switch"]).failed(1, UNKNOWN);
    let sent = [&cluster.db1, &cluster.db2, &cluster.db3].map(|m| commands(m).len());
    assert_eq!(sent, [1, 0, 0]);
}

#[test]
fn an_operation_is_followed_through_other_managers() {
    for flags in [&[][..], &["-host", "db1"]] {
        let mut cluster = with_operation(7);
        cluster.db2.will_break();
        cluster.db3.will_say([
            started(7),
            step("freezing"),
            step("sealing"),
            done("switched"),
        ]);
        let ran = lose_a_switch(&mut cluster, flags);
        assert_eq!(ran.succeeded(), "freezing\nsealing\nswitched\n");
    }
}

#[test]
fn a_followed_operation_can_fail() {
    let mut cluster = with_operation(7);
    cluster
        .db2
        .will_say([failed(FailureKind::Unsuccessful, "went back to db1")]);
    lose_a_switch(&mut cluster, &[]).failed(1, "ERROR: went back to db1");
}

#[test]
fn only_the_operations_own_result_is_believed() {
    for reply in [
        vec![done("no operation is running")],
        vec![
            started(8),
            step("of another"),
            done("FAILOVER WAS SUCCESSFUL"),
        ],
        vec![failed(FailureKind::NoMajority, "no majority")],
    ] {
        let mut cluster = with_operation(7);
        cluster.db2.will_say(reply);
        let ran = lose_a_switch(&mut cluster, &[]);
        assert!(ran.err.contains("See `events`"), "{ran:?}");
        assert_eq!(ran.failed(1, UNKNOWN), "freezing\n");
    }
}

#[test]
fn an_operation_that_has_ended_meanwhile_has_an_unknown_outcome() {
    for mut cluster in [Cluster::new(), with_operation(8)] {
        cluster.db2.will_say([done("FAILOVER WAS SUCCESSFUL")]);
        lose_a_switch(&mut cluster, &[]).failed(1, UNKNOWN);
    }
}

#[test]
fn losing_every_manager_midway_is_not_reported_as_nothing_sent() {
    let mut cluster = Cluster::new();
    cluster.db2.kill();
    cluster.db3.kill();
    lose_a_switch(&mut cluster, &[]).failed(1, "no other manager answers");
}

#[test]
fn a_wait_moves_on_with_the_time_that_is_left() {
    let cluster = Cluster::new();
    cluster.db1.will_break();
    cluster.db2.will_say([done("online")]);
    assert_eq!(
        cluster.run(&["-c", "wait db3 online 5m"]).succeeded(),
        "online\n"
    );
    let (condition, whole) = (Condition::Online(name("db3")), Duration::from_secs(300));
    assert_eq!(
        commands(&cluster.db1),
        [Command::Wait(condition.clone(), whole)]
    );
    let [Command::Wait(again, left)] = &commands(&cluster.db2)[..] else {
        panic!("db2 was not asked to wait");
    };
    assert!(*again == condition && !left.is_zero() && *left < whole);
}

#[test]
fn wait_operation_succeeds_when_idle_but_not_after_losing_sight_of_one() {
    let cluster = Cluster::new();
    cluster.db1.will_say([done("no operation is running")]);
    cluster.run(&["-c", "wait operation"]).succeeded();
    cluster
        .db1
        .change_view(|view| view.operation = switching(7));
    cluster.db1.will_break();
    cluster.db2.will_say([done("no operation is running")]);
    cluster.run(&["-c", "wait operation"]).failed(1, UNKNOWN);
}

#[test]
fn a_wait_ends_even_if_its_manager_never_says_so() {
    let cluster = Cluster::new();
    cluster.db1.will_say([]);
    cluster
        .db2
        .will_say([failed(FailureKind::TimedOut, "not protected")]);
    cluster
        .run(&["-c", "wait protected 0"])
        .failed(1, "not protected");
}

#[test]
fn managers_that_keep_dropping_a_wait_are_given_up() {
    let ran = Cluster::new().run(&["-c", "wait protected"]);
    ran.failed(3, "the test expected no command");
}
