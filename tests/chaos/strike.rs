//! Causing one fault, holding it, and taking its cause away. No repair is ever asked of cctrl.

use crate::interrupt::{Ambush, FAILOVER, SWITCH};
use crate::network::{self, Cut};
use crate::schedule::{Fault, Hold, Kind};
use crate::support::{Cluster, Ledger, Ls, NODES, Signal, WHOLE_HOST, wait_until};
use crate::{checker, disks};
use std::thread;
use std::time::Duration;

/// Over twice `silence-timeout`, so the writes that count come after the managers have reacted.
const NOTICED: Duration = Duration::from_millis(3500);

/// Says whether it struck as meant, which a signal that an operation outran did not.
pub fn strike(cluster: &Cluster, ledger: &Ledger, fault: &Fault, ls: &Ls) -> bool {
    let victim = fault.victim(ls);
    let blow = Blow {
        cluster,
        ledger,
        fault,
        victim,
    };
    let others = others(victim);
    let both_ways = |a, b| [Cut::Packets(a, b), Cut::Packets(b, a)];
    let one_way = |cut: fn(_, _) -> _| {
        others.map(|other| match fault.outward {
            true => cut(victim, other),
            false => cut(other, victim),
        })
    };
    let primary = ls.primary.as_deref().unwrap();
    match fault.kind {
        Kind::KillServer => blow.kill(&[victim], &["database"]),
        Kind::KillAgent => blow.kill(&[victim], &["agent"]),
        Kind::KillManager => blow.kill(&[victim], &["manager"]),
        Kind::KillHost => blow.kill(&[victim], WHOLE_HOST),
        Kind::KillAll => blow.kill(&NODES, WHOLE_HOST),
        Kind::FreezeServer => blow.freeze(&["database"]),
        Kind::FreezeAgent => blow.freeze(&["agent"]),
        Kind::FreezeManager => blow.freeze(&["manager"]),
        Kind::FreezeHost => blow.freeze(WHOLE_HOST),
        Kind::PartitionFull => blow.partition(others.iter().flat_map(|it| both_ways(victim, it))),
        Kind::PartitionAll => {
            let pairs = [(victim, others[0]), (victim, others[1]), others.into()];
            blow.partition(pairs.into_iter().flat_map(|(a, b)| both_ways(a, b)));
        }
        Kind::PartitionBridged => blow.partition(both_ways(victim, others[fault.second])),
        Kind::PartitionOneWay => blow.partition(one_way(Cut::Packets)),
        Kind::PartitionCalls => blow.partition(one_way(Cut::Calls)),
        Kind::DiskState => blow.fill(disks::STATE),
        Kind::DiskBinlog => blow.fill(disks::BINLOG),
        Kind::MidSwitch => return blow.interrupt_switch(primary),
        Kind::MidFailover => return blow.interrupt_failover(primary),
        Kind::MidThaw => return blow.thaw_during_failover(),
    }
    true
}

fn others(node: &str) -> [&'static str; 2] {
    let mut others = NODES.into_iter().filter(|other| *other != node);
    std::array::from_fn(|_| others.next().unwrap())
}

struct Blow<'a> {
    cluster: &'a Cluster,
    ledger: &'a Ledger<'a>,
    fault: &'a Fault,
    victim: &'a str,
}

impl Blow<'_> {
    fn hold(&self) {
        match self.fault.hold {
            Hold::For(time) => thread::sleep(time),
            Hold::UntilWritesResume => {
                thread::sleep(NOTICED);
                self.ledger.wait_for_more(50);
            }
        }
    }

    fn kill(&self, nodes: &[&str], parts: &[&str]) {
        self.cluster.signal(nodes, parts, Signal::SIGKILL);
        self.hold();
        let killed: Vec<_> = nodes.iter().map(|node| (*node, parts)).collect();
        self.restart(&killed);
    }

    /// Side by side, as hosts boot.
    fn restart(&self, killed: &[(&str, &[&str])]) {
        let cluster = self.cluster;
        thread::scope(|scope| {
            for (node, parts) in killed {
                scope.spawn(move || {
                    let parts = parts.join(" ");
                    // A process that is still dying would be taken for a running one.
                    cluster.sandbox(&format!("kill {node} {parts}"));
                    cluster.sandbox(&format!("start {node} {parts}"));
                });
            }
        });
    }

    fn freeze(&self, parts: &[&str]) {
        self.cluster.signal(&[self.victim], parts, Signal::SIGSTOP);
        self.hold();
        self.cluster.signal(&[self.victim], parts, Signal::SIGCONT);
    }

    fn partition<'a>(&self, cuts: impl IntoIterator<Item = Cut<'a>>) {
        network::cut(cuts);
        wait_until("the partition drops packets", network::has_dropped);
        self.hold();
        network::heal();
    }

    /// A process may end for want of space, even just after there is room again. It is then started
    /// as a supervisor would.
    fn fill(&self, folder: &str) {
        let folder = self.cluster.dir.join(self.victim).join(folder);
        disks::fill(&folder);
        self.hold();
        disks::free(&folder);
        self.ledger.wait_for_more(50);
        let what = "the service is back to full health";
        self.cluster.wait_for_ls(what, |ls| {
            self.cluster.try_sandbox(&format!("start {}", self.victim));
            checker::is_healthy(ls)
        });
    }

    fn interrupt_switch(&self, primary: &str) -> bool {
        let (cluster, fault) = (self.cluster, self.fault);
        let ambush = Ambush::lay(cluster, self.victim, fault.parts);
        let switch = format!("switch to {}", others(primary)[fault.second]);
        thread::scope(|scope| {
            // It may succeed, go back or lose its manager. The checker judges what comes of it.
            scope.spawn(|| {
                let run = cluster.try_cctrl(&switch);
                if run.code != Some(0) {
                    println!("  the switch answered: {}", run.stderr.trim_end());
                }
            });
            let struck = ambush.spring(SWITCH, fault.moment, Signal::SIGKILL);
            self.hold();
            self.restart(&[(self.victim, fault.parts)]);
            struck
        })
    }

    fn interrupt_failover(&self, primary: &str) -> bool {
        let (cluster, fault) = (self.cluster, self.fault);
        let (parts, killed) = if self.victim == primary {
            (&WHOLE_HOST[1..], vec![(primary, WHOLE_HOST)])
        } else {
            let both = vec![(primary, &WHOLE_HOST[..1]), (self.victim, fault.parts)];
            (fault.parts, both)
        };
        let ambush = Ambush::lay(cluster, self.victim, parts);
        cluster.signal(&[primary], &["database"], Signal::SIGKILL);
        let struck = ambush.spring(FAILOVER, fault.moment, Signal::SIGKILL);
        self.hold();
        self.restart(&killed);
        struck
    }

    /// The old primary comes back with commits in hand while it is being replaced: what the seal is for.
    fn thaw_during_failover(&self) -> bool {
        let parts = match self.fault.parts {
            // Its loss alone causes no failover.
            ["manager"] => &WHOLE_HOST[..2],
            parts => parts,
        };
        let ambush = Ambush::lay(self.cluster, self.victim, parts);
        self.cluster.signal(&[self.victim], parts, Signal::SIGSTOP);
        ambush.spring(FAILOVER, self.fault.moment / 2.0, Signal::SIGCONT)
    }
}
