//! Applications behind the connector.

mod alone;
mod load;
mod mocks;

use crate::support::*;
use load::{ClientLoop, Sysbench};
use mysql::{Conn, OptsBuilder};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Stdio};
use std::thread;

#[test]
fn clients_cross_a_switch_and_a_failover_and_lose_nothing() {
    let cluster = Cluster::planned("sandbox");
    // No switch could sit out this grace unnoticed.
    let options = "--set connector-switch-grace=10m --set connector-wait-timeout=10m";
    cluster.sandbox(&format!("up {options} {}", certificate(&cluster)));
    let login = cluster.writer_login();
    let (mut pooled, mut busy) = (Session::open(login.clone()), Session::open(login.clone()));
    busy.run("CREATE TABLE t (id INT PRIMARY KEY)");
    let mut pooled_under_tls = open_under_tls(&cluster);
    let mut sysbench = Sysbench::start(&cluster);
    let clients = ClientLoop::start(&cluster);

    // The switch waits for the one open transaction, and new clients wait for the switch.
    busy.run("BEGIN; INSERT INTO t VALUES (1)");
    thread::scope(|scope| {
        let switch = scope.spawn(|| cluster.cctrl("switch to db2"));
        cluster.wait_for_connector_sample(r#"route{node="db1",port="read-write"} 0.0"#);
        let newcomer = scope.spawn(|| Session::open(login.clone()).server());
        cluster.wait_for_connector_sample(r#"connections{node="db1"} 1.0"#);
        assert_eq!(pooled.server(), None);
        busy.run("INSERT INTO t VALUES (2)");
        busy.run("COMMIT");
        switch
            .join()
            .unwrap()
            .says("the connectors' clients have finished");
        assert_eq!(newcomer.join().unwrap().as_deref(), Some("db2"));
    });
    assert_eq!(busy.server(), None);
    writeln!(pooled_under_tls.stdin.take().unwrap(), "DO 0;").unwrap();
    assert!(!pooled_under_tls.wait().unwrap().success());
    clients.wait_for_more();
    sysbench.wait_for_writes_on(&cluster, "db2");

    // A frozen host closes nothing, so it is the connector that frees this client.
    let mut stuck = Session::open(login.clone());

    cluster.signal(&["db2"], WHOLE_HOST, Signal::SIGSTOP);
    let lost = stuck.try_run("INSERT INTO t VALUES (3)").unwrap_err();
    assert!(!format!("{lost:?}").contains("WouldBlock"), "{lost:?}");
    let successor = Session::open(login.clone()).server().unwrap();
    assert_ne!(successor, "db2");
    cluster.signal(&["db2"], WHOLE_HOST, Signal::SIGCONT);
    assert_eq!(cluster.wait_for_successor("db2"), successor);
    clients.wait_for_more();
    sysbench.wait_for_writes_on(&cluster, &successor);

    sysbench.verify();
    clients.verify(&cluster, &["db1", "db2", &successor]);
    assert_eq!(Session::open(login).rows::<u32>("SELECT id FROM t"), [1, 2]);
    cluster.assert_same_data_on(&["db1", "db3"]);
}

#[test]
fn readers_are_spread_over_the_fit_replicas_and_leave_those_that_are_taken_out() {
    let cluster = Cluster::start_with("--set max-applied-latency=1s");
    let login = cluster.reader_login();
    let route = |node: &str, takes: u8| {
        cluster.wait_for_connector_sample(&format!(
            r#"route{{node="{node}",port="read-only"}} {takes}.0"#
        ));
    };
    let open = || [(); 4].map(|()| Session::open(login.clone()));
    let servers = |sessions: &mut [Session; 4]| {
        let mut servers = sessions
            .each_mut()
            .map(|it| it.server().unwrap_or("-".into()));
        servers.sort();
        servers.join(" ")
    };
    let mut writer = Session::open(cluster.writer_login());
    writer.run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.cctrl("wait db2 caught-up; wait db3 caught-up; set policy maintenance");
    route("db2", 1);
    route("db3", 1);
    let mut first = open();
    assert_eq!(servers(&mut first), "db2 db2 db3 db3");

    let pid = cluster.status().connector.pid.unwrap();
    let router = format!("|connector@connector[{pid}](ONLINE, created=5, active=5)");
    for host in ["-host db1", "-host db2", "-host db3"] {
        wait_until(&router, || {
            cluster.cctrl_with(host, "ls").stdout.contains(&router)
        });
    }
    cluster
        .cctrl("ls db3")
        .says("CONNECTIONS(created=2, active=2)");
    cluster
        .cctrl("datasource db1 connections -l")
        .says("1\nconnector@connector[");

    // A replica that falls behind gets nobody new, and keeps those that it has.
    let mut lock = cluster.root("db3");
    lock.run("LOCK TABLES app.t READ");
    writer.run("INSERT INTO t VALUES (1)");
    route("db3", 0);
    assert_eq!(servers(&mut open()), "db2 db2 db2 db2");
    cluster.cctrl("datasource db2 drain").says("SHUNNED");
    cluster.cctrl("ls db2").says("SHUNNED(DRAIN-CONNECTIONS)");
    assert_eq!(servers(&mut open()), "db1 db1 db1 db1");
    assert_eq!(servers(&mut first), "db2 db2 db3 db3");
    cluster
        .cctrl("datasource db2 drain 1")
        .says("Open connections: 0");
    assert_eq!(servers(&mut first), "- - db3 db3");
    cluster.cctrl_fails_saying("datasource db1 drain", "refused", "`switch` first");

    drop(lock);
    route("db3", 1);
    for (out, back) in [("offline", "online"), ("shun", "welcome")] {
        let mut before = open();
        assert_eq!(servers(&mut before), "db3 db3 db3 db3");
        cluster.cctrl(&format!("datasource db3 {out}"));
        assert_eq!(servers(&mut open()), "db1 db1 db1 db1");
        cluster.wait_for_connector_sample(r#"connections{node="db3"} 0.0"#);
        assert_eq!(servers(&mut before), "- - - -");
        cluster.cctrl(&format!("datasource db3 {back}"));
        route("db3", 1);
    }

    // With no primary, a writer is told so and a reader is served.
    cluster.cctrl_with("-y", "datasource db1 shun").succeeds();
    Run::of(cluster.client_program("mysql")().args(["-e", "DO 0"]))
        .exits(1)
        .says("1053")
        .says("has no primary: db1 is SHUNNED");
    assert_eq!(
        (writer.server(), servers(&mut open())),
        (None, "db3 db3 db3 db3".into())
    );
}

#[test]
fn the_grace_ends_and_the_connector_outlives_its_managers_and_drains_on_sigterm() {
    let options = "--set connector-switch-grace=200ms --set connector-stop-timeout=10m";
    let cluster = Cluster::start_with(options);
    let login = cluster.writer_login();
    let mut forgetful = Session::open(login.clone());
    forgetful.run("CREATE TABLE t (id INT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1)");
    cluster
        .cctrl("switch to db3")
        .says("grace of 200ms is over");
    assert!(forgetful.try_run("COMMIT").is_err());

    cluster.sandbox("kill connector");
    cluster.wait_for_listing("connector@connector[0](STOPPED");
    cluster.sandbox("start connector");
    let mut idle = Session::open(login.clone());
    cluster.signal(&NODES, &["manager"], Signal::SIGKILL);
    cluster.wait_for_connector_sample("managers 0.0");
    let mut busy = Session::open(login.clone());
    busy.run("BEGIN; INSERT INTO t VALUES (2)");
    assert_eq!(idle.server().as_deref(), Some("db3"));

    thread::scope(|scope| {
        let stop = scope.spawn(|| cluster.sandbox("stop connector"));
        wait_until("the idle connection is closed", || {
            idle.try_run("DO 0").is_err()
        });
        assert!(Conn::new(login).is_err());
        busy.run("COMMIT");
        stop.join().unwrap();
    });
    assert_eq!(cluster.status().connector.pid, None);
    assert_eq!(cluster.app("db3").rows::<u32>("SELECT id FROM t"), [2]);
}

#[test]
fn mariadb_learns_each_clients_address_and_sees_no_broken_handshake() {
    let cluster = Cluster::planned("sandbox");
    if cluster.is_mysql() {
        return println!("skipped: MySQL has no PROXY protocol");
    }
    cluster.sandbox(
        "up --nodes 1 --set connector-proxy-protocol=true \
         --server-set proxy_protocol_networks=127.0.0.1 --server-set log_warnings=2",
    );
    let mut root = cluster.root("db1");
    root.run("CREATE USER far@'127.0.0.7'");
    let port = cluster.status().connector.port;
    let far = OptsBuilder::new()
        .ip_or_hostname(Some("127.0.0.1"))
        .tcp_port(port)
        .prefer_socket(false)
        .user(Some("far"));
    assert!(Conn::new(far.clone()).is_err());
    let mut far = Session::open(far.bind_address(Some(([127, 0, 0, 7], 0))));
    assert_eq!(
        far.value::<String>("SELECT CURRENT_USER()"),
        "far@127.0.0.7"
    );

    // A port check. What `max_connect_errors` counts is a connection that ends before it names a user.
    let broken = "SHOW GLOBAL STATUS LIKE 'Aborted_connects_preauth'";
    let before: (String, u64) = root.value(broken);
    let mut check = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    check.read_exact(&mut [0; 4]).unwrap();
    drop(check);
    wait_until("the server has denied a login in its place", || {
        let log = cluster.log("db1", "database");
        log.contains("Access denied for user 'scheelite-client-left'")
    });
    assert_eq!(root.value::<(String, u64)>(broken), before);
}

/// Gives the options of `sandbox up` with which the servers offer TLS.
fn certificate(cluster: &Cluster) -> String {
    let request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
        -subj /CN=sandbox -keyout key.pem -out cert.pem";
    let mut openssl = command("openssl");
    Run::of(
        openssl
            .args(request.split_whitespace())
            .current_dir(&cluster.scratch),
    )
    .succeeds();
    let dir = cluster.scratch.display();
    format!("--server-set ssl_cert={dir}/cert.pem --server-set ssl_key={dir}/key.pem")
}

/// A client that has checked the server's own certificate, and waits for more input.
fn open_under_tls(cluster: &Cluster) -> Child {
    let mut client = cluster.client_program("mysql")();
    client.arg(cluster.either("--ssl", "--ssl-mode=VERIFY_CA"));
    client.arg(format!("--ssl-ca={}/cert.pem", cluster.scratch.display()));
    client.args(["--unbuffered", "--skip-reconnect"]);
    let mut client = (client
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null()))
    .spawn()
    .unwrap();
    writeln!(
        client.stdin.as_ref().unwrap(),
        "SHOW STATUS LIKE 'Ssl_version';"
    )
    .unwrap();
    let mut answer = String::new();
    BufReader::new(client.stdout.as_mut().unwrap())
        .read_line(&mut answer)
        .unwrap();
    assert!(answer.contains("TLSv1"), "{answer:?}");
    client
}
