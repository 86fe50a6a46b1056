//! What is refused, and how it is told.

use crate::*;

#[test]
fn a_bad_line_is_refused_with_its_place() {
    for (lines, start) in [
        (
            "memebrs=a",
            "7: [alpha] memebrs: unknown key; did you mean `members`?",
        ),
        (
            "colour=red",
            "7: [alpha] colour: unknown key; correct or remove it",
        ),
        (
            "[defualts]",
            "7: [defualts] unknown section; did you mean [defaults]?",
        ),
        ("[beta]", "7: [beta] unknown section; correct or remove it"),
        (
            "[alpah.db2]",
            "7: [alpah.db2] unknown section; did you mean [alpha.db2]?",
        ),
        (
            "[alpha.db2]\nnode=db2",
            "8: [alpha.db2] node: this key is for the whole service",
        ),
        ("[alpha", "7: cannot read this line"),
        ("db4", "7: [alpha] cannot read this line"),
        (
            "primary=db2",
            "7: [alpha] master: line 5 gives this key another value",
        ),
        (
            "node=db9",
            "7: [alpha] node: db9 is not a member; name one of db1, db2, db3",
        ),
        ("witnesses=db1", "5: [alpha] master: db1 is a witness"),
        (
            "witnesses=db2,db3",
            "6: [alpha] members: a quorum needs at least 3 members",
        ),
        ("witnesses=w,W", "7: [alpha] witnesses: w is listed twice"),
        (
            "witnesses=v w",
            "7: [alpha] witnesses: \"v w\" is not one name",
        ),
        (
            "witnesses=a,b,c,d,e,f,g,h,i,j,k,l,m",
            "7: [alpha] witnesses: a service has at most 15",
        ),
        (
            "durability=eventual",
            "7: [alpha] durability: \"eventual\" is not a durability",
        ),
        (
            "replication-user=\"a",
            "7: [alpha] replication-user: the quotes do not enclose",
        ),
        (
            "agent-port=9997",
            "7: [alpha] agent-port: db1 would listen on db1:9997",
        ),
        (
            "[alpha.db1]\naddress=localhost\n[alpha.db3]\naddress=127.0.0.1",
            " [alpha.db3] manager-port: db3 would listen on 127.0.0.1:9997, which is the manager-port of db1",
        ),
        (
            "agent-port=1\n[defaults]\nagent-port=x",
            "9: [defaults] agent-port: \"x\" is not",
        ),
    ] {
        assert_refused(&format!("{CLEAN}{lines}"), start);
    }
}

#[test]
fn a_bad_value_is_quoted() {
    for (key, values) in [
        ("topology", &["star"][..]),
        ("event-scheduler", &["", "maybe"]),
        (
            "silence-timeout",
            &["1500", "499ms", "25h", "99999999999999999999s"],
        ),
        ("switch-timeout", &["0s", "-1s"]),
        (
            "thl-file-size",
            &["4095", "1,000,000", "5 parsecs", "99999999999999G"],
        ),
        ("raft-snapshot-entries", &["9"]),
        ("hang-timeout", &["1999ms"]),
        ("disk-timeout", &["1999ms"]),
        ("disk-warning", &["10%", "-1"]),
        ("failover-backoff", &["10", "25h"]),
        ("precedence", &["-1", "100"]),
        ("on-alarm", &["", "~/page"]),
        ("channels", &["0", "65", "2.5", "many"]),
        ("manager-port", &["0", "65536"]),
        ("address", &["db1:9997", "0.0.0.0", "10.0.0.256", "a/b"]),
        ("data-directory", &["", "~/data"]),
    ] {
        for value in values {
            let start = format!("7: [alpha] {key}: {value:?} is not");
            assert_refused(&format!("{CLEAN}{key}={value}"), &start);
        }
    }
}

#[test]
fn what_is_missing_is_named() {
    for (from, to, start) in [
        ("master=db1", "", " [alpha] master: this key is required"),
        (
            "members=db1,db2,db3",
            "",
            " [alpha] members: this key is required",
        ),
        (
            "replication-password=s3cret",
            "",
            " [alpha.db1] replication-password: this key is required",
        ),
        (",db3", "", "6: [alpha] members: a quorum needs"),
        ("[alpha]", "", " there is no service section"),
        (
            "[alpha]",
            "[al-pha]",
            "4: [al-pha] \"al-pha\" is not a service name",
        ),
        ("[defaults]", "", "2: this line is in no section"),
        (
            "[defaults]",
            "[default]",
            "1: [default] unknown section; did you mean [defaults]?",
        ),
    ] {
        assert_refused(&CLEAN.replace(from, to), start);
    }
}

#[test]
fn load_reads_a_file_or_says_why_not() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("s.ini");
    let error = Config::load(&path).unwrap_err();
    assert!(matches!(error.problem(), Problem::Unreadable(_)));
    assert!(error.to_string().starts_with(path.to_str().unwrap()));

    let load = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Config::load(&path).map_err(|error| error.problem().clone())
    };
    assert_eq!(load(b"\xff\xfe[\0"), Err(Problem::NotUtf8));
    let mut text = format!("{CLEAN}data-directory=data\n").into_bytes();
    text.resize(1 << 20, b'#');
    assert_eq!(
        load(&text).unwrap().members[0].data_dir,
        dir.path().join("data/alpha")
    );
    text.push(b'#');
    assert_eq!(load(&text), Err(Problem::TooLarge));
}

#[test]
fn one_or_two_members_need_async() {
    let pair = "[alpha]\nmaster=db1\nmembers=db1,db2\nreplication-user=u\nreplication-password=p\n";
    assert_refused(
        pair,
        "3: [alpha] members: a quorum needs at least 3 members",
    );
    let config = Config::parse("s.ini".as_ref(), &format!("{pair}durability=Async"), "db1");
    assert_eq!(
        config.unwrap().durability,
        scheelite_config::Durability::Async
    );
}
