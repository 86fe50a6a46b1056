//! `scheelite init` and `check`, the first start, and the generated manuals.

use crate::support::*;
use scheelite_config::tls::Certificate;
use scheelite_proto::Timestamp;
use std::fs;
use std::path::Path;

fn scheelite(dir: &Path, words: &str) -> Run {
    Run::of(command(SCHEELITE).current_dir(dir).args(words.split(' ')))
}

/// Those that anyone but their owner can read are marked with a `!`.
fn files(dir: &Path) -> Vec<String> {
    let find = [
        "-type", "f", "(", "-perm", "/077", "-printf", "!", "-o", "-true", ")", "-printf", "%P\n",
    ];
    let listing = Run::of(command("find").arg(dir).args(find))
        .succeeds()
        .stdout;
    let mut files = Vec::from_iter(listing.lines().map(String::from));
    files.sort();
    files
}

#[test]
fn init_gives_each_host_only_its_own_secrets_and_can_add_a_host_later() {
    let scratch = tempfile::tempdir().unwrap();
    let (here, setup) = (scratch.path(), scratch.path().join("scheelite-setup"));
    for (mistake, code, complaint) in [
        ("--members db1,db2", 1, "at least 3 members"),
        (
            "--members db1,db2,db3=a\nnode=db1",
            2,
            "a host name or an IP address",
        ),
        ("--members db1,db2,../db3", 2, "is not a host name"),
        ("--dir elsewhere", 1, "holds no service yet"),
    ] {
        scheelite(here, &format!("init --server mariadb {mistake}"))
            .exits(code)
            .says(complaint);
    }
    assert_eq!(fs::read_dir(here).unwrap().count(), 0);

    let init = "init --server MariaDB --members DB1=10.0.0.1,db2 --witnesses db3 --connectors app1 --all-privileges";
    scheelite(here, init)
        .succeeds()
        .says("systemctl restart mariadb");
    scheelite(here, init)
        .exits(1)
        .says("already holds a service");
    let of = |host: &str| files(&setup.join("hosts").join(host)).join(" ");
    assert_eq!(
        of("app1"),
        "scheelite.ini tls/ca.pem tls/connector-app1.pem"
    );
    assert_eq!(
        of("db3"),
        "api-token scheelite.ini tls/ca.pem tls/node-db3.pem"
    );
    assert_eq!(
        of("db1"),
        "api-token boot.sql grants.sql replication-password scheelite.cnf scheelite.ini tls/ca.pem tls/node-db1.pem"
    );

    let read = |file: &str| fs::read_to_string(setup.join(file)).unwrap();
    let kept = || {
        ["tls/node-db1.pem", "grants.sql", "scheelite.cnf"]
            .map(|file| read(&format!("hosts/db1/{file}")))
    };
    let before = kept();
    fs::write(
        setup.join("scheelite.ini"),
        read("scheelite.ini").replace("db1, db2", "db0, db1, db2"),
    )
    .unwrap();
    scheelite(here, "init --server mariadb").succeeds();
    assert_eq!(kept(), before);
    assert!(read("hosts/db0/grants.sql").contains("GRANT ALL PRIVILEGES"));
    (scheelite(here, "init --server mysql").exits(1)).says("this service is for MariaDB");
    let id = |host: &str| {
        read(&format!("hosts/{host}/scheelite.cnf"))
            .lines()
            .find(|it| it.starts_with("server_id"))
            .map(String::from)
    };
    assert_ne!(id("db0"), id("db1"));
    let certificate =
        |words: &str| scheelite(&setup, &format!("certificate {words} -conf scheelite.ini"));
    certificate("new-authority").succeeds();
    certificate("retire-authorities")
        .exits(1)
        .says("connector-app1.pem");
    certificate("issue").succeeds();
    certificate("retire-authorities").succeeds();
    for file in ["tls/ca.pem", "tls/node-db1.pem"] {
        assert_eq!(read(&format!("hosts/db1/{file}")), read(file));
    }
    (scheelite(&setup, "certificate list -conf scheelite.ini").succeeds()).says("node db0");
    (scheelite(&setup, "certificate issue -conf hosts/db1/scheelite.ini").exits(1))
        .says("authority.pem: it is missing");
}

#[test]
fn a_renewal_keeps_a_servers_names_and_gives_a_person_no_more_time() {
    let scratch = tempfile::tempdir().unwrap();
    let run = |words: &str| scheelite(scratch.path(), words).succeeds();
    run("init --dir . --server mysql --members db1,db2,db3 --connectors app1");
    let file = scratch.path().join("scheelite.ini");
    let text = fs::read_to_string(&file).unwrap() + "replication-tls-ca = tls/ca.pem\n";
    fs::write(file, text).unwrap();
    run("init --dir . --server mysql");
    let options = fs::read_to_string(scratch.path().join("hosts/db3/scheelite.cnf")).unwrap();
    assert!(options.contains("ssl_cert = /etc/scheelite/tls/server-db3.pem"));

    for words in [
        "server db1 --host db.example --host fd00::1",
        "operator ann --days 90",
        "--days 400",
    ] {
        run(&format!("certificate -conf scheelite.ini issue {words}"));
    }
    let read = |file: &str| {
        Certificate::all_in(&scratch.path().join(file))
            .unwrap()
            .remove(0)
    };
    assert_eq!(
        read("hosts/db1/tls/server-db1.pem").hosts,
        [
            "127.0.0.1",
            "app1",
            "db.example",
            "db1",
            "fd00::1",
            "localhost"
        ]
    );
    let days = |file| read(file).days_left(Timestamp::now());
    assert!((88..=90).contains(&days("tls/operator-ann.pem")));
    assert!((399..=400).contains(&days("tls/operator.pem")));
}

#[test]
fn init_takes_a_tungsten_ini_and_names_what_it_leaves_out() {
    let scratch = tempfile::tempdir().unwrap();
    let text = "\u{feff}[defaults]\r\nuser=tungsten\r\nreplication-user=tungsten\r\nreplication-password=it's\\;\r\n\
        application-password=apps-own\r\nreplication-port=13306\r\nthl-port=12112\r\n\
        [east]\r\ntopology=clustered\r\nmaster=db1\r\nmembers=db1,db2,db3\r\nconnectors=db1\r\n";
    fs::write(scratch.path().join("tungsten.ini"), text).unwrap();
    (scheelite(
        scratch.path(),
        "init --server mysql --from tungsten.ini --dir out",
    )
    .succeeds())
    .says("line 2: [defaults] user is Tungsten's, and has no effect here")
    .says("line 5: [defaults] application-password")
    .says("thl-port is Tungsten's, and has no effect here; see `agent-port`");
    let read = |file| fs::read_to_string(scratch.path().join("out/hosts/db2").join(file)).unwrap();
    assert!(!read("scheelite.ini").contains("apps-own") && !read("scheelite.ini").contains("it's"));
    assert!(read("scheelite.cnf").contains("port = 13306"));
    assert!(read("grants.sql").contains(r"'tungsten'@'127.0.0.1' IDENTIFIED BY 'it\'s\\;';"));
}

#[test]
fn check_names_each_problem_with_its_fix_and_changes_nothing() {
    let cluster = Cluster::start();
    cluster
        .on("db1", "scheelite check")
        .says("db3: manager 0.")
        .says("connector: connector 0.")
        .says("No problem found");
    cluster.cctrl("set policy maintenance");
    cluster.root("db2").run(
        "SET sql_log_bin = 0; SET GLOBAL sync_binlog = 0, server_id = 1; REVOKE EVENT ON *.* FROM scheelite@'127.0.0.1';
         CREATE USER boss@'%'; GRANT SUPER ON *.* TO boss@'%'",
    );
    cluster.sandbox("stop db3 agent database");
    cluster.sandbox("stop connector");
    cluster.wait_for_listing("connector@connector[0](STOPPED");
    let run = (cluster.try_on("db1", "scheelite check").exits(1))
        .says("on db2: sync_binlog is 0, and must be 1\n  Fix: set sync_binlog = 1 in my.cnf")
        .says("on db2: its server_id is 1, as is that of db1")
        .says("on db2: the agent's account lacks EVENT\n")
        .says("on db2: 'boss'@'%' can write to a replica")
        .says("on db3: its agent does not answer")
        .says("on connector: the managers do not hear its connector")
        .says("problems found: 6");
    assert_eq!(run.stdout.matches("\n  Fix: ").count(), 6);
    assert_eq!(cluster.root("db2").value::<u8>("SELECT @@sync_binlog"), 0);
    (cluster.try_on("db3", "scheelite check --local").exits(1)).says("cannot log in to the server");
}

#[test]
fn the_first_start_applies_nothing_to_a_server_whose_data_differs() {
    let cluster = Cluster::start_with("--nodes 4");
    cluster.sandbox("down");
    for (node, row) in [("db1", 1), ("db2", 2), ("db3", 1), ("db4", 4)] {
        fs::remove_dir_all(cluster.dir.join(node).join("state")).unwrap();
        cluster.sandbox(&format!("start {node} database"));
        cluster.root(node).run(&format!(
            "SET sql_log_bin = 0; DROP DATABASE tungsten_alpha;
             CREATE TABLE app.t (id INT PRIMARY KEY); INSERT INTO app.t VALUES ({row})"
        ));
    }
    cluster.sandbox("up");
    cluster.cctrl("wait protected");
    cluster.app("db1").run("INSERT INTO t VALUES (7)");
    let reasons = wait_for_fault(&cluster, "db2");
    assert!(
        reasons.contains("`tprovision`") && reasons.contains("`scheelite adopt`"),
        "{reasons}"
    );
    assert_eq!(cluster.app("db2").rows::<u8>("SELECT id FROM t"), [2]);
    cluster.cctrl_fails("switch to db2", "refused");
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    wait_until("db2 takes no readers", || {
        cluster.http("db2").code("GET /replica") == 503
    });
    (cluster.try_on("db3", "tprovision -y -s db2").exits(1)).says("not known to be the primary's");
    cluster.cctrl("set policy automatic");

    cluster.on("db2", "tprovision -y -m mysqldump");
    cluster.assert_same_data_on(&NODES);

    wait_for_fault(&cluster, "db4");
    cluster.reconfigure(|text| format!("{text}[alpha]\nassume-same-data = true\n"));
    cluster.sandbox("stop db4 agent");
    cluster.sandbox("start db4 agent");
    cluster.wait_for_replica("db4");
    cluster.wait_until_caught_up("db4");
    assert_eq!(cluster.app("db4").rows::<u8>("SELECT id FROM t"), [4, 7]);
}

#[test]
fn the_command_reference_is_what_the_programs_print() {
    let scratch = tempfile::tempdir().unwrap();
    scheelite(scratch.path(), "manuals --dir .").succeeds();
    let generated = fs::read_to_string(scratch.path().join("commands.md")).unwrap();
    assert!(
        generated == include_str!("../../docs/commands.md"),
        "docs/commands.md is out of date; run `make reference`"
    );
    for file in [
        "man/cctrl.1",
        "man/scheelite-init.1",
        "man/scheelite-agent.1",
        "completions/_thl",
        "completions/dsctl.bash",
    ] {
        assert!(scratch.path().join(file).is_file(), "{file}");
    }
}
