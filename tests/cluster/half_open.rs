//! A stream that goes silent without closing is noticed and replaced.

use crate::support::*;
use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

#[test]
fn a_silent_stream_shows_unknown_lag_and_is_replaced() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    let relay = Relay::from_db2_to_db1(&cluster);
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.assert_same_data();
    let latency = || cluster.datasource("db2").latency;
    assert!(latency().is_some());

    relay.toggle();
    app.run("INSERT INTO t VALUES (1)");
    wait_until("the lag is unknown", || latency().is_none());
    assert_ne!(cluster.ls().node("db2").replicator, "ONLINE");
    assert_eq!(cluster.app("db2").value::<u32>("SELECT COUNT(*) FROM t"), 0);

    // The old connections stay open and silent.
    relay.toggle();
    cluster.wait_for_replica("db2");
    cluster.assert_same_data();
    assert!(latency().is_some());
}

/// Carries a connection only during the era in which it was opened, and only if that is even.
struct Relay {
    era: Arc<AtomicU32>,
}

impl Relay {
    /// Only db2's agent reads its configuration again, so only its stream goes this way.
    fn from_db2_to_db1(cluster: &Cluster) -> Self {
        let file = cluster.config_file("db2");
        let config = fs::read_to_string(&file).unwrap();
        let mut db1 = config.lines().skip_while(|line| *line != "[alpha.db1]");
        let line = db1.find(|line| line.starts_with("agent-port = ")).unwrap();
        let target: u16 = line.rsplit(' ').next().unwrap().parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let detour = format!("agent-port = {}", listener.local_addr().unwrap().port());

        let era = Arc::<AtomicU32>::default();
        let shared = era.clone();
        thread::spawn(move || -> io::Result<()> {
            loop {
                let (near, far) = (
                    listener.accept()?.0,
                    TcpStream::connect(("127.0.0.1", target))?,
                );
                let born = shared.load(Ordering::SeqCst);
                for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
                    let era = shared.clone();
                    let alive =
                        move || born.is_multiple_of(2) && era.load(Ordering::SeqCst) == born;
                    thread::spawn(move || carry(from, to, alive));
                }
            }
        });
        cluster.sandbox("stop db2 agent");
        fs::write(&file, config.replacen(line, &detour, 1)).unwrap();
        cluster.sandbox("start db2 agent");
        cluster.wait_for_replica("db2");
        Self { era }
    }

    fn toggle(&self) {
        self.era.fetch_add(1, Ordering::SeqCst);
    }
}

/// The opposite direction's thread keeps both sockets open, so a silent relay passes on no close.
fn carry(mut from: TcpStream, mut to: TcpStream, alive: impl Fn() -> bool) -> io::Result<()> {
    let mut buffer = [0; 8192];
    loop {
        match (from.read(&mut buffer)?, alive()) {
            (0, true) => return to.shutdown(Shutdown::Write),
            (0, false) => return Ok(()),
            (len, true) => to.write_all(&buffer[..len])?,
            (_, false) => {}
        }
    }
}
