//! Sections, defaults, and files as people save them.

use crate::*;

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
