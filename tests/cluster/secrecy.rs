//! TLS for HTTP and towards the servers, the agent's least privileges, and secrets that stay secret.

use crate::support::*;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

const OBJECTS: &str = "CREATE USER ann@'%' IDENTIFIED BY 'x'; GRANT ALL ON app.* TO ann@'%';
    CREATE ROLE reader; GRANT SELECT, PROCESS ON *.* TO reader; GRANT reader TO ann@'%';
    CREATE DEFINER = ann@'%' VIEW app.shown AS SELECT 1 AS one; CREATE DEFINER = ann@'%' PROCEDURE app.p() SELECT 1";

#[test]
fn the_agents_work_over_tls_with_the_grants_and_the_password_file_from_init() {
    let cluster = Cluster::start();
    let (setup, tls) = (cluster.scratch.join("setup"), cluster.dir.join("tls"));
    let family = cluster.either("mariadb", "mysql");
    let init = format!("scheelite init --server {family} --dir {}", setup.display());
    cluster.on("db1", &format!("{init} --members db1,db2,db3"));
    // The password goes into the grants, and into the option file of each tool that copies a database.
    fs::write(setup.join("replication-password"), AWKWARD).unwrap();
    cluster.on("db1", &init);
    cluster.cctrl("set policy maintenance");
    for node in NODES {
        cluster.sandbox(&format!("stop {node} agent"));
        cluster.root(node).run(&format!(
            "SET sql_log_bin = 0; DROP USER scheelite@'127.0.0.1'; {} ALTER USER scheelite@'127.0.0.1' REQUIRE SSL",
            fs::read_to_string(setup.join("hosts").join(node).join("grants.sql")).unwrap()
        ));
        cluster.on(
            "db1",
            &format!("scheelite certificate issue server {node} --days 9"),
        );
        let file = tls.join(format!("server-{node}.pem"));
        let options = fs::OpenOptions::new()
            .append(true)
            .open(cluster.dir.join(node).join("my.cnf"));
        writeln!(
            options.unwrap(),
            "ssl_ca = {}\nssl_cert = {1}\nssl_key = {1}",
            tls.join("ca.pem").display(),
            file.display()
        )
        .unwrap();
    }
    cluster.sandbox("down");
    let trusting = |folder: &std::path::Path| {
        cluster.reconfigure(|text| {
            let kept = text.lines().filter(|it| {
                !it.starts_with("replication-password") && !it.starts_with("replication-tls")
            });
            format!(
                "{}\n[alpha]\nreplication-password-file = {}\nreplication-tls-ca = {}\n",
                Vec::from_iter(kept).join("\n"),
                setup.join("replication-password").display(),
                folder.join("ca.pem").display()
            )
        });
    };
    trusting(&setup.join("tls"));
    cluster.sandbox("start db1 database");
    (cluster.try_on("db1", "scheelite check --local").exits(1)).says("UnknownIssuer");
    trusting(&tls);
    assert_eq!(cluster.agent_password(), AWKWARD);
    cluster.sandbox("up");
    cluster.cctrl("set policy automatic; wait protected");
    cluster.wait_for_alarm("on db2, the server's certificate expires within 9 days");
    (cluster.try_on("db1", "scheelite check").exits(1)).says("problems found: 3");
    let reload = cluster.either("FLUSH SSL", "ALTER INSTANCE RELOAD TLS");
    for node in NODES {
        cluster.on("db1", &format!("scheelite certificate issue server {node}"));
        cluster
            .root(node)
            .run(&format!("SET sql_log_bin = 0; {reload}"));
    }
    cluster
        .on("db1", "scheelite check")
        .says("No problem found");

    let ledger = Ledger::start(&cluster);
    cluster.root("db1").run(OBJECTS);
    cluster.cctrl("wait db2 caught-up; wait db3 caught-up; cluster check");
    cluster.on("db2", "tprovision -y -m mysqldump");
    cluster.on("db3", "tprovision -y");
    cluster.root("db1").run("CREATE USER boss@localhost");
    for rights in ["ALL ON *.*", "PROXY ON ann@'%'"] {
        (cluster.root("db1")).run(&format!("GRANT {rights} TO boss@localhost"));
        mend_a_grant_of_more_than_the_agents_hold(&cluster);
    }
    cluster.cctrl("switch to db2");
    ledger.wait_for_more(20);
    cluster.sandbox("kill db2 database");
    let successor = cluster.wait_for_successor("db2");
    ledger.wait_for_more(20);
    ledger.verify(&["db1", "db2", &successor]);
}

/// With the statement that the replicas' error gives.
fn mend_a_grant_of_more_than_the_agents_hold(cluster: &Cluster) {
    wait_until("both replicas have stopped", || {
        let check = cluster.try_on("db1", "scheelite check");
        check.stdout.matches("its replicator has stopped").count() == 2
    });
    let check = (cluster.try_on("db1", "scheelite check").exits(1))
        .says("a privilege that the agent's account lacks");
    let (_, advice) = check.stdout.split_once("on each server: ").unwrap();
    let (statements, _) = advice.split_once(". Remove the cause").unwrap();
    for node in NODES {
        cluster.root(node).run(statements);
    }
    cluster.cctrl("replicator db2 online; replicator db3 online");
    cluster.cctrl("wait db2 caught-up; wait db3 caught-up");
}

#[test]
fn http_has_tls_and_no_secret_reaches_a_log_a_status_an_argument_or_the_diagnosis() {
    let cluster = Cluster::start_with("--set http-tls=true");
    let get = |port: u16, path: &str| {
        let mut answer = cluster.http_on(port).send(&format!("GET {path}"), &[], "");
        let body = answer.body_mut().read_to_string().unwrap();
        assert_eq!(answer.status(), 200, "{body}");
        format!("{:?}\n{body}", answer.headers())
    };
    let (status, port) = (cluster.status(), cluster.node("db1").http_port);
    let mut told = vec![
        get(port, "/api/v1/status"),
        get(port, "/metrics"),
        get(status.connector.metrics_port, "/metrics"),
    ];
    let (mut plain, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), Vec::new());
    plain.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    let _ = plain.read_to_end(&mut answer);
    assert!(!answer.starts_with(b"HTTP"));

    // A replica stops on a row, and another's agent is refused by its server.
    cluster
        .app("db1")
        .run("CREATE TABLE t (id VARCHAR(20) PRIMARY KEY)");
    cluster.wait_until_caught_up("db2");
    cluster
        .root("db2")
        .run("SET sql_log_bin = 0; INSERT INTO app.t VALUES ('private-row\\nx')");
    cluster
        .app("db1")
        .run("INSERT INTO t VALUES ('private-row\\nx')");
    wait_for_fault(&cluster, "db2");
    cluster
        .root("db3")
        .run("SET sql_log_bin = 0; ALTER USER scheelite@'127.0.0.1' IDENTIFIED BY 'other'");
    cluster.sandbox("stop db3 manager");
    let scratch = cluster.scratch.display();
    let diag = format!(
        "cd {scratch} && scheelite diag --output d.tgz && tar -tzf d.tgz && tar -xzOf d.tgz"
    );
    let diagnosis = (cluster.on("db1", &diag).says("No db3/manager.log"))
        .says("db2/agent.log")
        .says("the agent has started")
        .says("the service begins with db1")
        .says("replication-password = <hidden>")
        .says("PROBLEM on db3: cannot log in");
    assert!(!diagnosis.stdout.contains("private-row") && !diagnosis.stdout.contains("PRIVATE KEY"));
    told.push(diagnosis.to_string());

    for node in &status.nodes {
        told.extend(["agent", "manager"].map(|process| cluster.log(&node.name, process)));
        let pids = node.pids.values().flatten();
        told.extend(pids.filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()));
    }
    for secret in [&cluster.agent_password(), &status.api_token] {
        assert_eq!(told.iter().find(|text| text.contains(secret)), None);
    }

    let key = cluster.dir.join("tls/node-db3.pem");
    let private = [
        &cluster.config().members[0].data_dir,
        &cluster.thl_files("db1")[0],
        &key,
        &cluster.scratch.join("d.tgz"),
    ];
    for path in private {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
    fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();
    (cluster.try_on("db3", "scheelite-manager").exits(2)).says("open to every user");
}
