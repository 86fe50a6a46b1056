//! Which host a program is on, and what it may do there.

use crate::*;

#[test]
fn the_local_member_is_node_or_has_the_hosts_name() {
    let local = |hostname, lines| {
        let config = parse_on(hostname, &format!("{CLEAN}{lines}")).unwrap();
        config.local.map(String::from)
    };
    assert_eq!(local("DB2.example.com", "").unwrap(), "db2");
    assert_eq!(local("db2.east", "witnesses=db2.east").unwrap(), "db2.east");
    assert_eq!(local("db2", "node=db3").unwrap(), "db3");
    assert_eq!(local("db22", ""), None);
}

#[test]
fn a_daemon_needs_a_member_and_a_safe_or_accepted_network() {
    let error = parse_on("laptop", CLEAN)
        .unwrap()
        .daemon_member()
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("[alpha] node: no member has this host's name; set `node`")
    );

    let two = "[alpha.db1]\naddress=LocalHost\n[alpha.db2]\naddress=::1\n";
    let error = with(two).daemon_member().unwrap_err();
    assert!(
        matches!(error.problem(), Problem::InsecureNetwork { member, .. } if member.as_str() == "db3")
    );
    for rest in [
        "[alpha.db3]\naddress=127.0.0.3",
        "[alpha]\nallow-insecure-network=true",
    ] {
        let config = with(&format!("{two}{rest}"));
        assert_eq!(config.daemon_member().unwrap().name.as_str(), "db1");
    }
}

const WITH_CONNECTORS: &str = "[alpha]\nmaster = db1\nmembers = db1, db2, db3\n\
    connectors = app1, db2\napplication-port = 3307\n";

fn connector_file(more: &str, hostname: &str) -> Result<Config, String> {
    let text = format!("{WITH_CONNECTORS}{more}");
    Config::parse("a.ini".as_ref(), &text, hostname).map_err(|error| error.to_string())
}

#[test]
fn a_connectors_host_need_not_be_a_member_or_know_the_agents_account() {
    let more = "allow-insecure-network = on\nmax-applied-latency = 1.5\n\
        [alpha.app1]\napplication-readonly-port = 3308\n[alpha.db3]\naddress = 10.0.0.3";
    let config = connector_file(more, "app1.example.com").unwrap();
    let connector = config.daemon_connector().unwrap();
    assert_eq!(
        (connector.port, connector.readonly_port),
        (3307, Some(3308))
    );
    assert_eq!(config.max_applied_latency.unwrap().as_millis(), 1500);
    let db3 = config.members[2].database.as_ref().unwrap();
    assert_eq!((&*db3.address, &*db3.host), ("10.0.0.3:3306", "127.0.0.1"));
    assert!(config.daemon_member().is_err());
    assert!(
        connector_file(more, "db2")
            .unwrap_err()
            .contains("replication-user")
    );
}

#[test]
fn a_connector_is_refused_where_it_is_not_listed_or_its_settings_are_wrong() {
    let account = "replication-user = u\nreplication-password = p";
    for (hostname, complaint) in [("db1", "not listed"), ("app1", "allow-insecure-network")] {
        let config = connector_file(account, hostname).unwrap();
        let refusal = config.daemon_connector().unwrap_err().to_string();
        assert!(refusal.contains(complaint), "{refusal}");
    }
    for (line, complaint) in [
        (
            "application-readonly-port = 3307",
            "is the application-port of app1",
        ),
        ("connector-listen-address = app1", "an IP address"),
        ("connector-max-connections = 0", "from 1 to"),
        ("max-applied-latency = soon", "or off"),
        ("[alpha.app2]", "did you mean [alpha.app1]"),
    ] {
        let refusal = connector_file(line, "app1").unwrap_err();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

#[test]
fn nothing_leaves_loopback_in_the_clear_unless_the_file_says_so() {
    let local = "address=127.0.0.1\nhttp-port=off\nagent-metrics-port=off\nconnectors=db1\nconnector-metrics-port=off\n\
        [alpha.db2]\nmanager-port=1\nagent-port=2\n[alpha.db3]\nmanager-port=3\nagent-port=4\n[alpha.db1]\n";
    let starts = |lines: &str| {
        let config = with(&format!("{local}{lines}"));
        config.daemon_member().is_ok() && config.daemon_connector().is_ok()
    };
    assert!(starts(""));
    for (exposure, remedy) in [
        ("listen-address=0.0.0.0", "tls-directory=tls"),
        ("connector-metrics-port=9", "tls-directory=tls"),
        (
            "replication-host=10.0.0.1\ntls-directory=tls",
            "replication-tls-ca=ca.pem",
        ),
    ] {
        assert!(!starts(exposure), "{exposure}");
        assert!(starts(&format!("{exposure}\n{remedy}")));
        assert!(starts(&format!(
            "{exposure}\n[alpha]\nallow-insecure-network=on"
        )));
    }
    let https =
        |lines: &str| ["127.0.0.1:80", "0.0.0.0:80"].map(|at| with(lines).https_at(at).is_some());
    assert_eq!(https("tls-directory=tls"), [false, true]);
    assert_eq!(https("tls-directory=tls\nhttp-tls=on"), [true; 2]);
    assert_eq!(https("tls-directory=tls\nhttp-tls=off"), [false; 2]);
}
