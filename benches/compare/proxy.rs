//! What the connector costs a short query, beside HAProxy.

use crate::rounds::Rounds;
use crate::site::{self, Logging};
use crate::support::{Background, Cluster, NODES, wait_until};
use crate::sysbench::Sysbench;
use crate::table::{Row, Target};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

const LOAD: &str = "oltp_point_select --threads=16 --time=6";
const HAPROXY: &str = "mode tcp\ntimeout connect 5s\ntimeout client 1h\ntimeout server 1h";

pub fn run(rounds: Rounds) -> Vec<Row> {
    println!(
        "Proxy: `{LOAD}`\n  HAProxy: {HAPROXY:?}, on one thread and on its default of one a core"
    );
    let cluster = site::start(Logging::Off, "");
    let sysbench = Sysbench::prepare(&cluster);
    let haproxies = ["nbthread 1", ""].map(|threads| HaProxy::start(&cluster, threads));
    let ports = [
        ("connector", cluster.status().connector.port),
        ("HAProxy, one thread", haproxies[0].port),
        ("HAProxy", haproxies[1].port),
        ("direct", cluster.node("db1").port.unwrap()),
    ];
    let [[ours], [single], [default], [direct]] = rounds.alternate(&ports, |&(_, port)| {
        [sysbench.through(port).run(LOAD).per_second]
    });
    site::assert_same_checksums(&cluster, &NODES);
    let better = if single.median() > default.median() {
        single
    } else {
        default
    };
    let name = "Point selects/s through the connector";
    vec![
        Row::new(name, &ours, Target::AtLeast(0.95)).beside("HAProxy", &better),
        Row::new(name, &ours, Target::None).beside("No proxy", &direct),
    ]
}

struct HaProxy {
    _process: Background,
    port: u16,
}

impl HaProxy {
    fn start(cluster: &Cluster, global: &str) -> Self {
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
        let (address, server) = (free.unwrap(), cluster.node("db1").port.unwrap());
        let file = cluster
            .scratch
            .join(format!("haproxy-{}.cfg", address.port()));
        let text = format!(
            "global\n{global}\nlisten db\n{HAPROXY}\nbind {address}\nserver db1 127.0.0.1:{server}\n"
        );
        fs_err::write(&file, text).unwrap();
        let haproxy = Self {
            _process: Background::haproxy(&file),
            port: address.port(),
        };
        wait_until("HAProxy listens", || TcpStream::connect(address).is_ok());
        haproxy
    }
}
