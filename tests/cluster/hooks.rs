//! The operator's programs, run on a change of role or an alarm.

use crate::support::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const HOOK: &str = r#"#!/bin/sh
cd "$(dirname "$0")"
# The facts are in the environment alone.
[ "$#" = 0 ] || exit 9
if [ -e "hang-$SCHEELITE_EVENT" ]; then sleep 600 & echo $! > sleeper; wait; fi
echo "$SCHEELITE_EVENT $SCHEELITE_SERVICE $SCHEELITE_NODE $SCHEELITE_PRIMARY$SCHEELITE_TEXT" >> calls
[ ! -e "fail-$SCHEELITE_EVENT" ]
"#;

#[test]
fn hooks_hear_of_roles_and_alarms_and_their_failures_are_events_that_stop_nothing() {
    let cluster = Cluster::planned("sandbox");
    // A shell would take this name apart.
    let hook = cluster.scratch.join("hook$(x)&y");
    fs::write(&hook, HOOK).unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    let keys =
        ["promote", "demote", "alarm"].map(|event| format!("--set on-{event}={}", hook.display()));
    cluster.sandbox(&format!("up --set hook-timeout=3s {}", keys.join(" ")));
    let read = |name: &str| fs::read_to_string(cluster.scratch.join(name)).unwrap_or_default();
    let called =
        |call: &str, times| wait_until(call, || read("calls").matches(call).count() >= times);
    let recorded = |text: &str| {
        wait_until(text, || {
            cluster.events().iter().any(|it| it.text.contains(text))
        })
    };
    called("promote alpha db1 db1", 1);
    called("demote alpha db2", 1);
    assert!(!read("calls").contains("demote alpha db1"));

    cluster.cctrl("set policy maintenance");
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("start db1 agent");
    called("promote alpha db1 db1", 2);
    cluster.cctrl("wait db1 online; datasource db3 set archive; set policy automatic");

    for flag in ["hang-demote", "fail-promote", "fail-alarm"] {
        fs::write(cluster.scratch.join(flag), "").unwrap();
    }
    cluster.sandbox("kill db1 database");
    assert_eq!(cluster.wait_for_successor("db1"), "db2");
    cluster.app("db2").run("CREATE TABLE t (id INT)");
    called("promote alpha db2 db2", 1);
    called(
        "failing over from db1 to db2: the server of db1 has stopped",
        1,
    );
    recorded("ended with exit status: 1");
    recorded("the on-promote hook of db2");
    recorded("the on-alarm hook");
    called("was killed after `hook-timeout` (3s)", 1);
    let sleeper: i32 = read("sleeper").trim().parse().unwrap();
    wait_until("what the hook started has gone too", || {
        let stat = procfs::process::Process::new(sleeper).and_then(|it| it.stat());
        !stat.is_ok_and(|stat| stat.state != 'Z')
    });
    assert!(!read("calls").contains("promote alpha db3"));
}
