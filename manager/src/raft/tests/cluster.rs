//! Managers that a test can stop, wipe and cut off.

use super::Journal;
use crate::raft::{Leadership, Raft, Settings};
use scheelite_proto::NodeName;
use scheelite_proto::grpc::{Addressee, listen, pb, server};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use tempfile::TempDir;
use tokio::net::TcpSocket;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::service::InterceptorLayer;

const DEADLINE: Duration = Duration::from_secs(30);

pub async fn within_deadline<T>(what: &str, work: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(DEADLINE, work).await;
    result.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    within_deadline(what, poll).await;
}

pub fn name(member: usize) -> NodeName {
    format!("db{}", member + 1).parse().unwrap()
}

/// In front of a manager's server.
#[derive(Default)]
struct Door {
    shut: AtomicBool,
    knocks: AtomicUsize,
}

struct Running {
    raft: Raft<Journal>,
    stop: CancellationToken,
    server: JoinHandle<()>,
}

struct Host {
    /// Bound but never listening: it keeps the port while the manager is down.
    port: TcpSocket,
    door: Arc<Door>,
    running: Option<Running>,
}

pub struct Cluster {
    hosts: Vec<Host>,
    pub snapshot_entries: u64,
    dir: TempDir,
}

impl Cluster {
    /// None is started.
    pub fn new(members: usize) -> Self {
        let host = |_| {
            let port = TcpSocket::new_v4().unwrap();
            port.set_reuseaddr(true).unwrap();
            port.bind("127.0.0.1:0".parse().unwrap()).unwrap();
            Host {
                port,
                door: Arc::default(),
                running: None,
            }
        };
        Self {
            hosts: (0..members).map(host).collect(),
            snapshot_entries: 1000,
            dir: TempDir::new().unwrap(),
        }
    }

    pub async fn of_three(snapshot_entries: u64) -> Self {
        let mut cluster = Self::new(3);
        cluster.snapshot_entries = snapshot_entries;
        for member in 0..3 {
            cluster.start(member).await;
        }
        cluster.roles().await;
        cluster
    }

    fn address(&self, member: usize) -> String {
        self.hosts[member].port.local_addr().unwrap().to_string()
    }

    pub fn settings(&self, member: usize) -> Settings {
        let peers = (0..self.hosts.len()).map(|peer| (name(peer), self.address(peer)));
        Settings {
            service: "alpha".parse().unwrap(),
            node: name(member),
            tls: None,
            peers: peers.collect(),
            dir: self.dir.path().join(name(member).as_str()),
            snapshot_entries: self.snapshot_entries,
        }
    }

    fn addressee(&self, member: usize) -> Addressee {
        Addressee::node(&self.settings(member).service, &name(member))
    }

    pub fn client(&self, member: usize) -> crate::raft::network::Client {
        let channel = self.addressee(member).channel(&self.address(member), &None);
        pb::raft_client::RaftClient::new(channel.unwrap())
    }

    pub async fn start(&mut self, member: usize) {
        self.start_with(member, self.settings(member)).await;
    }

    pub async fn start_with(&mut self, member: usize, settings: Settings) {
        let incoming = listen(&self.address(member)).await.unwrap();
        let raft = Raft::start(settings).await.unwrap();
        let door = self.hosts[member].door.clone();
        let door = move |request| {
            door.knocks.fetch_add(1, SeqCst);
            match door.shut.load(SeqCst) {
                true => Err(tonic::Status::unavailable("cut off")),
                false => Ok(request),
            }
        };
        let stop = CancellationToken::new();
        let serving = server()
            .layer(InterceptorLayer::new(self.addressee(member).doorkeeper()))
            .layer(InterceptorLayer::new(door))
            .add_service(raft.service())
            .serve_with_incoming_shutdown(incoming, stop.clone().cancelled_owned());
        let server = tokio::spawn(async { serving.await.unwrap() });
        self.hosts[member].running = Some(Running { raft, stop, server });
    }

    pub async fn stop(&mut self, member: usize) {
        let running = self.hosts[member].running.take().unwrap();
        within_deadline("Raft stops", running.raft.shutdown()).await;
        running.stop.cancel();
        let served = within_deadline("the server stops", running.server).await;
        served.unwrap();
    }

    /// Stops the manager and deletes its directory.
    pub async fn wipe(&mut self, member: usize) {
        self.stop(member).await;
        std::fs::remove_dir_all(self.settings(member).dir).unwrap();
    }

    /// A deaf manager takes no calls, but still makes them.
    pub fn set_deaf(&self, member: usize, deaf: bool) {
        self.hosts[member].door.shut.store(deaf, SeqCst);
    }

    /// Waits until `count` more calls have come to `member`.
    pub async fn until_called(&self, member: usize, count: usize) {
        let knocks = || self.hosts[member].door.knocks.load(SeqCst);
        let target = knocks() + count;
        until("the calls arrive", || knocks() >= target).await;
    }

    pub fn raft(&self, member: usize) -> Raft<Journal> {
        self.hosts[member].running.as_ref().unwrap().raft.clone()
    }

    pub fn leadership(&self, member: usize) -> Leadership {
        self.raft(member).leadership().borrow().clone()
    }

    /// The lines applied on `member`.
    pub fn lines(&self, member: usize) -> Vec<String> {
        self.raft(member).state().borrow().lines.clone()
    }

    pub async fn write(&self, member: usize, line: impl ToString) -> usize {
        self.raft(member).propose(line.to_string()).await.unwrap()
    }

    /// The leader, once every running manager agrees on it.
    pub async fn leader(&self) -> usize {
        let running = || (0..self.hosts.len()).filter(|m| self.hosts[*m].running.is_some());
        let leads = |leader: &usize| {
            running().all(|member| match self.leadership(member) {
                Leadership::Leading { .. } => member == *leader,
                Leadership::Following(followed) => followed == name(*leader),
                Leadership::Unknown => false,
            })
        };
        let leader = std::cell::Cell::new(None);
        until("the managers agree on a leader", || {
            leader.set(running().find(leads));
            leader.get().is_some()
        })
        .await;
        leader.get().unwrap()
    }

    /// Of three: the leader, then the two others.
    pub async fn roles(&self) -> [usize; 3] {
        let leader = self.leader().await;
        [leader, (leader + 1) % 3, (leader + 2) % 3]
    }
}
