//! Whole files, read as an operator would write them.
#![cfg(test)]

use scheelite_config::{Config, ConfigError, Problem};
use std::{fs, path::Path, time::Duration};

const CLEAN: &str = "\
[defaults]
replication-user=tungsten
replication-password=s3cret
[alpha]
master=db1
members=db1,db2,db3
";

fn parse_on(hostname: &str, text: &str) -> Result<Config, ConfigError> {
    Config::parse(Path::new("/etc/s.ini"), text, hostname)
}

fn with(lines: &str) -> Config {
    parse_on("db1", &format!("{CLEAN}{lines}")).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, start: &str) {
    let message = parse_on("db1", text).unwrap_err().to_string();
    assert!(
        message.starts_with(&format!("/etc/s.ini:{start}")),
        "{message}"
    );
}

fn password(written: &str) -> Result<String, ConfigError> {
    let config = parse_on("db1", &CLEAN.replace("s3cret", written))?;
    let database = config.members[0].database.as_ref().unwrap();
    Ok(database.password.expose().to_owned())
}

#[test]
fn a_minimal_file_gets_the_defaults() {
    let config = with("");
    assert_eq!(config.service.as_str(), "alpha");
    assert_eq!(config.first_primary.as_str(), "db1");
    assert!(config.event_scheduler && !config.allow_insecure_network);
    assert_eq!(config.silence_timeout, Duration::from_millis(1500));
    assert_eq!(config.switch_timeout, Duration::from_secs(10));
    assert_eq!(config.thl_file_size, 100_000_000);
    assert_eq!(config.raft_snapshot_entries, 1000);
    let db2 = &config.members[1];
    assert_eq!(db2.manager_address, "db2:9997");
    assert_eq!(db2.agent_address, "db2:2112");
    assert_eq!(db2.data_dir, Path::new("/var/lib/scheelite/alpha"));
    assert_eq!(db2.thl_dir, Path::new("/var/lib/scheelite/alpha/thl"));
    let database = db2.database.as_ref().unwrap();
    assert_eq!((database.host.as_str(), database.port), ("127.0.0.1", 3306));
    assert_eq!(database.user, "tungsten");
}

#[test]
fn the_more_specific_section_wins_in_any_order() {
    let config = with(
        "[alpha.db2]\nagent-port=3\naddress=[::1]\nthl-directory=logs#1\n\
         [alpha]\nagent-port=2\n[defaults]\nagent-port=1\nmanager-port=4\ndata-directory=\"/a #b\"",
    );
    let [db1, db2, _] = &config.members[..] else {
        panic!("{config:?}")
    };
    assert_eq!(db1.agent_address, "db1:2");
    assert_eq!(db2.agent_address, "[::1]:3");
    assert_eq!(db2.manager_address, "[::1]:4");
    assert_eq!(db2.data_dir, Path::new("/a #b/alpha"));
    assert_eq!(db2.thl_dir, Path::new("/etc/logs#1/alpha"));
}

#[test]
fn witnesses_are_appended_and_need_no_account() {
    let text = "[alpha]\nprimary=a\nmembers=w1,a,b\nwitnesses=w2,w1\n\
        [alpha.a]\nreplication-user=u\nreplication-password=p\n\
        [alpha.b]\nreplication-user=u\nreplication-password=p";
    let members = parse_on("a", text).unwrap().members;
    let seen: Vec<_> = members
        .iter()
        .map(|m| (m.name.as_str(), m.database.is_some()))
        .collect();
    assert_eq!(
        seen,
        [("w1", false), ("a", true), ("b", true), ("w2", false)]
    );
}

#[test]
fn an_untidy_file_reads_like_a_clean_one() {
    let untidy = "\u{feff}# note\n  ; note\n[ Defaults ] # note\n\
        \tReplication_User : 'tungsten' ; note\nREPLICATION-PASSWORD = \"s3cret\"  \n\n\
        [ALPHA]\nTopology = Clustered\nprimary = DB1#note\nmaster=db1\n\
        members = \"db1\", 'db2' ,db3, # note\nmembers=\"db1, db2, db3\"\nwitnesses=\n\
        event_scheduler=ON\nevent-scheduler=yes\nallow-insecure-network=Off\n\
        silence-timeout=1.5 S\nthl-file-size=100 MB\ndata-directory=/var/lib/scheelite/ # note";
    for ending in ["\n", "\r\n", "\r"] {
        assert_eq!(parse_on("db1", &untidy.replace('\n', ending)), Ok(with("")));
    }
}

#[test]
fn sizes_take_units() {
    for (text, bytes) in [
        ("4096", 4096),
        ("4k", 4096),
        ("5kB", 5000),
        ("2GiB", 2 << 30),
    ] {
        assert_eq!(with(&format!("thl-file-size={text}")).thl_file_size, bytes);
    }
}

#[test]
fn a_password_is_literal() {
    for text in [
        "a#b;c",
        "#a",
        "a\\",
        "a\\n=b:c==",
        "it's",
        "a\"",
        "a b,",
        "pässwörd",
    ] {
        assert_eq!(password(text).unwrap(), text);
    }
    for text in ["", " a #b ", "'a'", "a\"b"] {
        assert_eq!(password(&format!("\"{text}\"")).unwrap(), text);
    }
}

#[test]
fn an_ambiguous_password_is_refused() {
    for text in [
        "",
        "a #b",
        "a\t;b",
        "# to do",
        "\"a",
        "'a' # b",
        "\"a\" # \"b\"",
        "“a”",
    ] {
        let error = password(text).unwrap_err();
        assert!(
            matches!(error.problem(), Problem::AmbiguousPassword(_)),
            "{text}"
        );
    }
}

#[test]
fn a_password_is_never_shown() {
    for lines in [
        "replication-password=hunter2 # note",
        "replication-password hunter2",
        "replication-password hunter2=x",
        "replication-pasword=hunter2",
        "replication-password=\nhunter2==",
        "replication-password=hunter2\nreplication-password=hunter22",
        "agent-port=1 replication-password=hunter2",
        "[alpha.db1] replication-password=hunter2",
    ] {
        let error = parse_on("db1", &format!("{CLEAN}{lines}")).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
    }
    assert!(!format!("{:?}", with("")).contains("s3cret"));
}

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
fn a_tungsten_ini_loads_and_each_key_without_effect_is_reported() {
    let tungsten = "[defaults]\nuser=tungsten\nInstall_Directory=/opt/continuent\nstart-and-report\n\
        application-password=a # b\nproperty=x=1\nproperty=y=2\nsvc-parallelization-type=disk\n\
        datasource-port=13306\n[defaults.replicator]\nchannels=9\n[alpha@db2]\nprecedence=1\n";
    let config = with(tungsten);
    let idle = Vec::from_iter(config.idle_keys.iter().map(|it| (it.line, &*it.key)));
    assert_eq!(
        idle,
        [
            (8, "user"),
            (9, "install-directory"),
            (10, "start-and-report"),
            (11, "application-password"),
            (12, "property"),
            (13, "property"),
            (14, "svc-parallelization-type"),
            (17, "channels"),
        ]
    );
    let clean = with("replication-port=13306\n[alpha.db2]\nprecedence=1\n");
    assert_eq!(
        Config {
            idle_keys: Vec::new(),
            ..config
        },
        clean
    );
    assert_refused(
        &format!("{CLEAN}connector-max-conections=5"),
        "7: [alpha] connector-max-conections: unknown key; did you mean `connector-max-connections`?",
    );
}

#[test]
fn a_secret_can_come_from_a_file_or_the_environment_and_only_its_users_need_to_read_it() {
    let dir = tempfile::tempdir().unwrap();
    let parse = |line: &str| {
        let text = CLEAN.replace("replication-password=s3cret", line) + "allow-insecure-network=on";
        Config::parse(&dir.path().join("s.ini"), &text, "db1")
    };
    let password = |line: &str| {
        let config = parse(line).unwrap();
        let member = config.daemon_member().map_err(|error| error.to_string())?;
        Ok::<_, String>(
            member
                .database
                .as_ref()
                .unwrap()
                .password
                .expose()
                .to_owned(),
        )
    };
    let from_file = "replication-password-file = secret";
    assert!(
        password(from_file)
            .unwrap_err()
            .contains("s.ini:3: [defaults] replication-password-file: cannot read")
    );
    for saved in [" p#1 ", " p#1 \n", "\u{feff} p#1 \r\n\r\n"] {
        fs::write(dir.path().join("secret"), saved).unwrap();
        assert_eq!(password(from_file).unwrap(), " p#1 ");
    }
    for saved in ["", "hush\nhush", &"hush".repeat(2000)] {
        fs::write(dir.path().join("secret"), saved).unwrap();
        let refusal = password(from_file).unwrap_err();
        assert!(
            refusal.contains("on one line") && !refusal.contains("hush"),
            "{refusal}"
        );
    }
    assert_eq!(
        password("replication-password-env = PATH"),
        Ok(std::env::var("PATH").unwrap())
    );
    assert!(
        password("replication-password-env = SCHEELITE_UNSET")
            .unwrap_err()
            .contains("not set")
    );
    let twice = parse(&format!("{from_file}\nreplication-password = p")).unwrap_err();
    assert!(matches!(twice.problem(), Problem::SecretTwice(_)));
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
