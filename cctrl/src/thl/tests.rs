//! Whole runs of thl. tests/cluster/thl_tool.rs has those that need a server or an agent.

mod host;

use super::{Thl, only_copy};
use crate::tests::fixtures::{healthy, name};
use crate::tool::testing::{Failing, run_into};
use host::Host;
use insta::assert_snapshot;
use scheelite_proto::{Role, Seqno};
use serde_json::Value;
use std::io::ErrorKind;

#[test]
fn list() {
    assert_snapshot!(Host::new().transcript(&[
        "list",
        "list -seqno 102 -headers",
        "list -last -specs -charset latin1 -timezone -05:00",
        "list --seqno=101 --hex",
        "list -sizes",
    ]));
}

#[test]
fn script() {
    assert_snapshot!(Host::new().transcript(&["list -sql"]));
}

#[test]
fn summaries() {
    let commands = ["index", "info", "dsctl -seqno 102", "verify", "list"];
    assert_snapshot!("summaries", Host::new().transcript(&commands[..4]));
    assert_snapshot!("empty", Host::empty().transcript(&commands));
}

#[test]
fn json() {
    let commands = [
        "list -json",
        "list -first -headers -json",
        "list -last -sizes -json",
        "index -json",
        "info -json",
        "dsctl -event mysql-bin.000007:10200 -json",
        "verify -json",
        "list -seqno 7 -json",
        "purge -low 104 -y -json",
    ];
    assert_snapshot!(Host::new().transcript(&commands));
    let host = Host::new();
    for command in commands {
        serde_json::from_str::<Value>(&host.thl(command, "").out).expect(command);
    }
}

#[test]
fn help() {
    let commands = ["-help", "list -help", "purge -help", "dsctl -help"];
    assert_snapshot!(Host::empty().transcript(&commands));
}

#[test]
fn mistakes() {
    assert_snapshot!(Host::new().transcript(&[
        "list -seqno 99",
        "list -low 105",
        "list -low 103 -high 101",
        "list -event mysql-bin.000007:10160",
        "list -event nonsense",
        "list -file ../thl.data.0000000001",
        "list -seqno 100 -last",
        "list -headers -hex",
        "list -sql -json",
        "list -no-checksum",
        "list -timezone Nowhere",
        "list -charset klingon",
        "info -service beta",
        "dsctl",
        "purge -low 102 -high 102 -y",
        "purge -high 100 -y",
        "purge",
    ]));
}

#[test]
fn selectors_combine() {
    let host = Host::new();
    for (selectors, expected) in [
        ("-from 101 -to 103", &[101, 102, 103][..]),
        ("-low 0 -high 100", &[100]),
        ("-first 2", &[100, 101]),
        ("-last 18446744073709551615 -low 103", &[103, 104]),
        ("-high 103 -last 2", &[102, 103]),
        ("-file thl.data.0000000002", &[102, 103]),
        ("-file thl.data.0000000001 -last", &[101]),
        ("-event mysql-bin.000007:0000000000010200;55", &[102]),
    ] {
        let ran = host.thl(&format!("list {selectors} -headers -json"), "");
        let records: Vec<Value> = serde_json::from_str(&ran.out).expect(selectors);
        let whole = records.iter().filter(|record| record["lastFrag"] == true);
        let seqnos: Vec<_> = whole.map(|it| it["seqno"].as_u64().unwrap()).collect();
        assert_eq!(seqnos, expected, "{selectors}");
    }
}

#[test]
fn damage() {
    let host = Host::new();
    let file = host.member.thl_dir.join("thl.data.0000000001");
    let mut bytes = fs_err::read(&file).unwrap();
    bytes[500] ^= 1;
    fs_err::write(file, bytes).unwrap();
    assert_snapshot!(host.transcript(&[
        "verify",
        "verify -json",
        "list -headers",
        "dsctl -seqno 103"
    ]));
}

#[test]
fn purge_with_no_agent() {
    let host = Host::new();
    let locked = {
        let _agent = host.open();
        host.transcript(&["purge -y"])
    };
    let rest = host.transcript(&["purge -high 101 -y", "purge -low 103 -y", "index"]);
    assert_snapshot!(locked + "\n" + &rest);
    assert_eq!(
        host.thl("purge", "y\n").out,
        "Purged seqnos 100 to 103 (2 files). The log is empty\n"
    );
    assert_eq!(host.thl("purge", "").out, "The log is already empty\n");
    let notes = fs_err::read_to_string(host.member.purge_notes()).unwrap();
    assert_eq!(notes.matches(" purged seqnos ").count(), 2);
    assert!(
        host.open()
            .loss()
            .unwrap()
            .contains("purged seqnos 100 to 103")
    );
}

#[test]
fn a_closed_pipe_ends_a_list_quietly_and_a_full_disk_fails_it() {
    let host = Host::new();
    let list = |error| run_into::<Thl>(&["list", &host.conf()], "", Failing(error));
    assert_eq!(list(ErrorKind::BrokenPipe), (0, String::new()));
    assert_eq!(list(ErrorKind::StorageFull).0, 1);
}

#[test]
fn a_log_is_relied_on_for_what_its_own_database_or_on_a_witness_the_replica_lacks() {
    let mut view = healthy();
    let db2 = view.nodes[1].agent.as_mut().unwrap();
    db2.applied.as_mut().unwrap().seqno = Seqno(20);
    view.nodes[2].role = Role::Witness;
    let firsts = |view: &_| {
        ["db1", "db2", "db3"].map(|node| Some(only_copy::relied_on_from(view, &name(node))?.0))
    };
    assert_eq!(firsts(&view), [Some(u64::MAX), Some(21), Some(21)]);
    view.nodes[1].agent = None;
    assert_eq!(firsts(&view), [Some(u64::MAX), None, Some(0)]);
}

#[test]
fn the_only_copy_is_what_no_other_log_has_and_someone_needs() {
    // What db2 and db3 each store and have applied, and the warnings for a purge of 0 to 121 on db1.
    let warnings = |others: [Option<(u64, u64, u64)>; 2], witness: bool| {
        let mut view = healthy();
        for (node, state) in view.nodes[1..].iter_mut().zip(others) {
            node.agent = node
                .agent
                .take()
                .zip(state)
                .map(|(mut agent, (first, last, applied))| {
                    agent.first_stored = Some(Seqno(first));
                    agent.last_stored.as_mut().unwrap().seqno = Seqno(last);
                    agent.applied.as_mut().unwrap().seqno = Seqno(applied);
                    agent
                });
        }
        if witness {
            view.nodes[2].role = Role::Witness;
        }
        only_copy::warnings(&view, &name("db1"), &(Seqno(0)..=Seqno(121))).join("\n")
    };
    assert_eq!(
        warnings([Some((0, 121, 121)), Some((0, 20, 20))], false),
        ""
    );
    assert_eq!(
        warnings([Some((100, 121, 121)), Some((110, 121, 99))], false),
        ""
    );
    assert_eq!(warnings([Some((100, 121, 121)), None], true), "");
    assert_eq!(warnings([Some((0, 121, 5)), None], false), "");
    assert_snapshot!(
        [
            warnings([Some((0, 22, 22)), Some((0, 25, 24))], false),
            warnings([Some((100, 121, 121)), Some((0, 50, 40))], false),
            warnings([Some((100, 121, 121)), None], false),
        ]
        .join("\n")
    );
}
