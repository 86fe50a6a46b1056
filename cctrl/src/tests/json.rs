//! `-json`: one object a command on stdout, and nothing on stderr.

use super::fixtures::troubled;
use super::harness::*;
use scheelite_proto::FailureKind;
use serde_json::json;

#[test]
fn every_command_gives_one_object_up_to_the_first_failure() {
    let cluster = Cluster::new();
    cluster
        .db1
        .will_say([started(1), step("one"), done("switched")]);
    cluster.db1.will_say([done("sent")]);
    cluster
        .db1
        .will_say([step("two"), failed(FailureKind::TimedOut, "too slow")]);
    let script = "use alpha; switch  to DB2 # why\ncluster heartbeat; wait db1 online; ls";
    let objects = cluster.run(&["-json", "-c", script]).objects(1);
    let expected = [
        json!({"command": "use alpha", "ok": true}),
        json!({"command": "switch to DB2", "ok": true, "message": "switched", "steps": ["one"]}),
        json!({"command": "cluster heartbeat", "ok": true, "message": "sent"}),
        json!({"command": "wait db1 online", "ok": false, "steps": ["two"],
               "error": {"kind": "timed-out", "message": "too slow"}}),
    ];
    assert_eq!(objects, expected);
}

#[test]
fn results() {
    let cluster = Cluster::new();
    cluster.db1.change_view(|view| *view = troubled());
    let script = "ls; events 2; members; replicator db3 status; cd ..; ls";
    let objects = cluster.run(&["-json", "-c", script]).objects(0);
    insta::assert_snapshot!(serde_json::to_string_pretty(&objects).unwrap());
}

#[test]
fn failures_of_every_sort_are_objects_too() {
    let mut cluster = Cluster::new();
    cluster.db3.kill();
    let kind = |cluster: &Cluster, flags: &[&str], code| {
        let objects = cluster.run(&[&["-json"], flags].concat()).objects(code);
        let [object] = objects.try_into().unwrap();
        assert_eq!(object["ok"], false);
        assert!(object["error"]["message"].is_string());
        object["error"]["kind"].clone()
    };
    assert_eq!(kind(&cluster, &["-c", "ls; swich"], 2), "syntax");
    assert_eq!(kind(&cluster, &["--nonsense"], 2), "usage");
    assert_eq!(kind(&cluster, &["-admin"], 2), "usage");
    assert_eq!(kind(&cluster, &["-c", "ls db9"], 1), "unknown-host");
    assert_eq!(kind(&cluster, &["-c", "expert"], 1), "refused");
    assert_eq!(
        kind(&cluster, &["-host", "db3", "-c", "ls"], 3),
        "unreachable"
    );
    cluster.db1.will_break();
    assert_eq!(kind(&cluster, &["-c", "switch"], 1), "outcome-unknown");
    cluster.write("scheelite.ini", "nonsense");
    assert_eq!(kind(&cluster, &["-c", "ls"], 2), "configuration");
}

#[test]
fn texts_arrive_exact_with_no_raw_control_character() {
    let cluster = Cluster::new();
    let text = "a\n\x1b[2J\x7f\u{9b}é";
    cluster.db1.will_say([done(text)]);
    let ran = cluster.run(&["-json", "-c", "recover"]);
    assert!(!ran.out.trim_end().contains(char::is_control), "{ran:?}");
    assert_eq!(ran.objects(0)[0]["message"], text);
}
