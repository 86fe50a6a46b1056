//! Metrics, Nagios checks, logs and `ls -w`, through one incident.

use crate::support::{
    Cluster, MANAGER, PROMPT, Run, SCHEELITE, Terminal, command, wait_for_fault, wait_until,
};
use serde_json::Value;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

const RULES: &str = include_str!("../../examples/alerts.yml");
const MANUAL: &str = include_str!("../../docs/monitoring.md");
const ROW: &str = "ann@example.org";

fn monitor(cluster: &Cluster, words: &str) -> Run {
    let mut monitor = command(SCHEELITE);
    monitor.arg("monitor").args(words.split(' '));
    Run::of(monitor.arg("-conf").arg(cluster.config_file("db1")))
}

#[track_caller]
fn assert_check(cluster: &Cluster, words: &str, code: i32, start: &str) {
    let said = monitor(cluster, words).exits(code).stdout;
    assert!(said.starts_with(start), "{said}");
}

fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    words
        .filter(|word| word.starts_with("scheelite_") && *word != "scheelite_")
        .collect()
}

#[test]
fn a_replica_that_stops_shows_everywhere_and_its_row_reaches_no_log() {
    let cluster = Cluster::start_with("--set thl-disk-budget=1G");
    let manager = cluster.http("db2");
    let agent = |node| cluster.http_by_key(node, "agent-metrics-port");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (mail VARCHAR(40) PRIMARY KEY)");
    assert_check(
        &cluster,
        "progress -t 60",
        0,
        "OK: A heartbeat reached every database\n",
    );
    assert_check(&cluster, "online", 0, "OK: All services are online\n");
    assert_check(&cluster, "policy", 0, "OK: Cluster is in AUTOMATIC mode\n");
    assert_check(
        &cluster,
        "latency -w 60 -c 2m --perfdata",
        0,
        "OK: All slaves are running",
    );
    assert_check(&cluster, "latency -w 60", 3, "UNKNOWN: ");
    assert_check(
        &cluster,
        "latency -w 60 -c 5",
        3,
        "UNKNOWN: -w is more than -c",
    );

    let waits = || {
        agent("db1")
            .metric("commit_wait_seconds_count", "")
            .unwrap()
    };
    let before = waits();
    (0..10).for_each(|n| app.run(&format!("INSERT INTO t VALUES ('{n}')")));
    wait_until("the commits are counted", || waits() >= before + 10.0);
    wait_until("the log is measured", || {
        agent("db3").metric("thl_bytes", "") > Some(1000.0)
    });
    assert_eq!(manager.metric("protected", ""), Some(1.0));
    assert_eq!(agent("db3").metric("server_writable", ""), Some(0.0));

    let mut terminal = Terminal::open(cluster.cctrl_command(), &cluster.scratch);
    terminal
        .sees(PROMPT)
        .types("ls -w\r")
        .sees("Every acknowledged commit is safe");
    cluster.cctrl("set policy maintenance for 1h");
    let insert = format!("INSERT INTO app.t VALUES ('{ROW}')");
    cluster
        .root("db3")
        .run(&format!("SET sql_log_bin = 0; {insert}"));
    app.run(&insert);
    assert!(wait_for_fault(&cluster, "db3").contains(ROW));
    terminal
        .sees("SUSPECT")
        .types("\x03")
        .sees(PROMPT)
        .types("quit\r")
        .ends_well();

    assert_check(
        &cluster,
        "online",
        2,
        "CRITICAL: db3 replicator is SUSPECT\n",
    );
    assert_check(
        &cluster,
        "latency -w 60 -c 120",
        2,
        "CRITICAL: db3 is not replicating\n",
    );
    assert_check(&cluster, "progress -t 2", 2, "CRITICAL: ");
    assert_check(
        &cluster,
        "policy",
        1,
        "WARNING: Cluster is in MAINTENANCE mode",
    );
    assert_eq!(agent("db3").metric("replicator_error", ""), Some(1.0));
    assert_eq!(
        manager.metric("datasource_lag_seconds", r#",node="db3""#),
        None
    );
    assert_eq!(manager.metric("datasource_ok", r#",node="db3""#), Some(0.0));

    let pages = [manager, agent("db1"), agent("db3")]
        .map(|http| http.text("/metrics"))
        .concat();
    assert!(!pages.contains(ROW));
    let unserved = |text| {
        Vec::from_iter(
            names(text)
                .into_iter()
                .filter(|it| !names(&pages).contains(it)),
        )
    };
    assert_eq!(unserved(RULES), [""; 0]);
    let declared = pages
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE scheelite_")?.split(' ').next());
    let unlisted = Vec::from_iter(declared.filter(|name| !MANUAL.contains(&format!("`{name}`"))));
    assert_eq!(unlisted, [""; 0]);

    let password = cluster.agent_password();
    let log = |process| cluster.log("db3", process);
    assert!(log("agent").contains("Duplicate entry <hidden> for key"));
    for log in ["agent", "manager"].map(log) {
        assert!(!log.contains(ROW) && !log.contains(&password), "{log}");
    }

    a_manager_logs_json_on_request(&cluster);
    cluster.sandbox("down");
    assert_check(&cluster, "online", 2, "CRITICAL: no manager");
    assert_check(&cluster, "policy", 3, "UNKNOWN: no manager");
}

fn a_manager_logs_json_on_request(cluster: &Cluster) {
    cluster.sandbox("stop db3 manager");
    let mut manager = Command::new(MANAGER);
    manager.arg("-conf").arg(cluster.config_file("db3"));
    manager
        .args(["--log-format", "json"])
        .env_remove("SCHEELITE_LOG");
    let mut manager = manager.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(manager.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let started = lines.find(|line| line.contains("the manager has started"));
    manager.kill().and_then(|()| manager.wait()).unwrap();
    let entry: Value = serde_json::from_str(&started.unwrap()).unwrap();
    assert_eq!([&entry["level"], &entry["node"]], ["INFO", "db3"]);
}
