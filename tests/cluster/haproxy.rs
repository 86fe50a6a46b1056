//! The probes, through a real HAProxy with the example configuration.

use crate::support::{Background, Cluster, NODES, wait_for, wait_until};
use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder};

const EXAMPLE: &str = include_str!("../../examples/haproxy.cfg");
const WRITES: &str = "5000";
const READS: &str = "5001";

struct HaProxy<'a> {
    cluster: &'a Cluster,
    _process: Background,
}

impl<'a> HaProxy<'a> {
    /// Only addresses and paths differ from the example. It listens on sockets named after its ports.
    fn start(cluster: &'a Cluster) -> Self {
        let mut text = EXAMPLE.replace("bind :", &format!("bind {}/", cluster.scratch.display()));
        for node in NODES.map(|name| cluster.node(name)) {
            let (port, http) = (node.port.unwrap(), node.http_port);
            let example = format!("{}:3306 check port 8090", node.name);
            text = text.replace(&example, &format!("127.0.0.1:{port} check port {http}"));
        }
        text = text.replace("/etc/scheelite", cluster.dir.to_str().unwrap());
        assert!(!text.contains(":3306"));
        let file = cluster.scratch.join("haproxy.cfg");
        std::fs::write(&file, text).unwrap();
        let _process = Background::haproxy(&file);
        Self { cluster, _process }
    }

    /// Waits until a new connection to that port reaches that node.
    #[track_caller]
    fn reaches(&self, port: &str, node: &str) -> Conn {
        let socket = self.cluster.scratch.join(port);
        let login: OptsBuilder = self.cluster.app_login(node).socket(socket.to_str());
        let wanted = self.cluster.node(node).port;
        wait_for(&format!("port {port} reaches {node}"), || {
            let mut connection = Conn::new(login.clone()).ok()?;
            (connection.query_first("SELECT @@port").ok()? == wanted).then_some(connection)
        })
    }
}

#[test]
fn haproxy_follows_a_failover_and_leaves_out_a_replica_that_lags() {
    // As it is off loopback, which is what the example is written for.
    let cluster = Cluster::start_with("--set http-tls=true");
    let codes = |line: &str| NODES.map(|node| cluster.http(node).code(line));
    wait_until("every manager has heard its agent", || {
        codes("GET /primary") == [200, 503, 503] && codes("OPTIONS /replica") == [503, 200, 200]
    });
    assert_eq!(codes("HEAD /health"), [200; 3]);
    assert_eq!(codes("GET /replica?lag=16kB"), [400; 3]);
    assert_eq!(codes("GET /throttle?lags=1"), [400; 3]);
    let haproxy = HaProxy::start(&cluster);
    let mut first = haproxy.reaches(WRITES, "db1");
    first
        .query_drop("CREATE TABLE t (id INT PRIMARY KEY)")
        .unwrap();

    cluster.wait_until_caught_up("db3");
    let mut lock = cluster.app("db3");
    lock.run("LOCK TABLES t READ");
    first.query_drop("INSERT INTO t VALUES (1)").unwrap();
    wait_until("db3 lags", || {
        codes("GET /replica?lag=200ms") == [503, 200, 503]
            && codes("HEAD /throttle?lag=0.2") == [503; 3]
    });
    let why = cluster.http("db2").json("/throttle?lag=0.2");
    assert!(
        why["reason"].as_str().unwrap().starts_with("db3: it is"),
        "{why}"
    );
    assert_eq!(codes("GET /replica?lag=1h"), [503, 200, 200]);
    drop(lock);
    // Its last transaction was late, and no other follows.
    wait_until("db3 has caught up", || {
        codes("HEAD /throttle?lag=0.1") == [200; 3]
    });

    cluster.sandbox("kill db1 database");
    let primary = cluster.wait_for_successor("db1");
    let other = if primary == "db2" { "db3" } else { "db2" };
    let mut second = haproxy.reaches(WRITES, &primary);
    second.query_drop("INSERT INTO t VALUES (2)").unwrap();
    assert_eq!(second.query::<u8, _>("SELECT id FROM t").unwrap(), [1, 2]);
    wait_until("db1 is unwell", || codes("GET /health") == [503, 200, 200]);
    haproxy.reaches(READS, other);
    cluster.cctrl(&format!("datasource {other} shun"));
    haproxy.reaches(READS, &primary);

    // Losing the managers' majority stops no writes. Losing the logs' majority too does.
    let http = cluster.http(&primary);
    let kill = |part| ["db1", other].map(|node| cluster.sandbox(&format!("kill {node} {part}")));
    kill("manager");
    wait_until("its view is stale", || http.code("GET /throttle") == 503);
    assert_eq!(http.code("GET /primary"), 200);
    second.query_drop("INSERT INTO t VALUES (3)").unwrap();
    kill("agent");
    wait_until("it is cut off", || {
        http.text("/primary").contains("cut off")
    });
    wait_until("its sessions end", || second.ping().is_err());
}
