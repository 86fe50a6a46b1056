//! The command line, and the choice of manager.

use super::harness::*;

/// The manager that answers `ls`.
fn answered_by(cluster: &Cluster, flags: &[&str]) -> String {
    let ran = cluster.run(&[flags, &["-json", "-c", "ls"]].concat());
    ran.objects(0)[0]["result"]["manager"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn the_local_manager_is_used_unless_another_is_named() {
    let cluster = Cluster::new();
    cluster.configure("node = db2");
    let port = cluster.db3.port.to_string();
    assert_eq!(answered_by(&cluster, &[]), "db2");
    assert_eq!(answered_by(&cluster, &["-host", "DB3@alpha"]), "db3");
    assert_eq!(
        answered_by(&cluster, &["--host=db1", "-logical", "-no-history"]),
        "db1"
    );
    assert_eq!(answered_by(&cluster, &["-service", "Alpha"]), "db2");
    assert_eq!(
        answered_by(&cluster, &["-host", "db3", "-port", &port]),
        "db3"
    );
    assert_eq!(
        answered_by(&cluster, &["-host", "127.0.0.1", "-port", &port]),
        "db3"
    );
}

#[test]
fn a_port_that_belongs_to_another_member_reaches_nothing() {
    let cluster = Cluster::new();
    let ran = cluster.run(&["-port", &cluster.db3.port.to_string(), "-c", "switch"]);
    ran.failed(3, "this address belongs to \"db3\"");
    assert_eq!(commands(&cluster.db3), []);
}

#[test]
fn host_port_and_service_need_no_configuration() {
    let cluster = Cluster::new();
    let port = cluster.db2.port.to_string();
    let run = |service| {
        let flags = ["-host", "127.0.0.1", "-port", &port, "-service", service];
        start(&[&flags[..], &["-c", "members"]].concat(), Setup::default()).finish()
    };
    assert!(run("alpha").succeeded().starts_with("alpha/db1(ONLINE)"));
    run("beta").failed(3, "this address belongs to \"alpha\"");
}

#[test]
fn flags_that_cannot_be_obeyed_are_refused() {
    let cluster = Cluster::new();
    let refusals: [(&[&str], &str); 9] = [
        (&["-admin"], "-admin means nothing"),
        (&["-physical"], "-physical means nothing"),
        (&["--proxy"], "-proxy means nothing"),
        (&["-host", "db9"], "The members are db1, db2, db3"),
        (&["-host", "a b", "-port", "1"], "is not a host name"),
        (&["-service", "beta"], "the service 'alpha', not 'beta'"),
        (&["-port", "0"], "invalid value '0'"),
        (&["script.txt"], "cannot be used with"),
        (&["--jsno"], "--json"),
    ];
    for (flags, complaint) in refusals {
        let ran = cluster.run(&[flags, &["-c", "help"]].concat());
        assert_eq!(ran.failed(2, complaint), "");
    }
}

#[test]
fn a_bad_configuration_is_named() {
    let cluster = Cluster::new();
    cluster.configure("durabilty = quorum");
    let ran = cluster.run(&["-c", "ls"]);
    assert!(ran.err.contains("durabilty"), "{ran:?}");
    ran.failed(2, &cluster.path("scheelite.ini"));
}

#[test]
fn help_and_version_need_no_configuration() {
    let run = |flag| start(&[flag], Setup::default()).finish().succeeded();
    assert_eq!(
        run("-version"),
        format!("cctrl {}\n", env!("CARGO_PKG_VERSION"))
    );
    insta::assert_snapshot!(run("-help"));
}
