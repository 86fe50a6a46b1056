//! A network namespace for each node, joined by a bridge that can drop packets between them.
//!
//! The bridge lies in the run's own namespace, from which cctrl reaches every node at all times.

use crate::enclosure::system;
use crate::support::{NODES, Run, command};
use nix::sched::{CloneFlags, setns};
use std::fs::File;

/// Reserved for documentation, and routed nowhere from here.
const SUBNET: &str = "192.0.2";

/// What stops reaching the second node from the first.
pub enum Cut<'a> {
    Packets(&'a str, &'a str),
    /// Only the connections that the first opens, as when a firewall is wrong.
    Calls(&'a str, &'a str),
}

pub fn build() {
    system("ip link set lo up", &[]);
    system("ip link add name hub type bridge", &[]);
    system(&format!("ip address add {SUBNET}.254/24 dev hub"), &[]);
    system("ip link set hub up", &[]);
    for node in NODES {
        for words in [
            format!("netns add {node}"),
            format!("link add name {node} type veth peer name eth0 netns {node}"),
            format!("link set {node} master hub up"),
            format!("-n {node} address add {}/24 dev eth0", address(node)),
            format!("-n {node} link set eth0 up"),
            format!("-n {node} link set lo up"),
        ] {
            system(&format!("ip {words}"), &[]);
        }
    }
    nft("add table bridge chaos
         add chain bridge chaos between { type filter hook forward priority 0; }");
}

pub fn sandbox_options() -> String {
    let option = |node| format!("--netns {node}={}", address(node));
    NODES.map(option).join(" ")
}

/// Moves the calling thread to `node`'s host.
pub fn enter(node: &str) {
    let namespace = File::open(format!("/run/netns/{node}")).unwrap();
    setns(namespace, CloneFlags::CLONE_NEWNET).unwrap();
}

/// The cuts take effect together.
pub fn cut<'a>(cuts: impl IntoIterator<Item = Cut<'a>>) {
    let rule = |cut| {
        let (from, to, which) = match cut {
            Cut::Packets(from, to) => (from, to, ""),
            // A new namespace gives outgoing connections the ports from here up.
            Cut::Calls(from, to) => (from, to, "tcp sport >= 32768 tcp sport <= 60999"),
        };
        let (from, to) = (address(from), address(to));
        format!(
            "add rule bridge chaos between ip saddr {from} ip daddr {to} {which} counter drop\n"
        )
    };
    nft(&cuts.into_iter().map(rule).collect::<String>());
}

/// Whether the cuts have dropped anything yet.
pub fn has_dropped() -> bool {
    let rules = nft("list chain bridge chaos between");
    let mut counts = rules.split("counter packets ").skip(1);
    counts.any(|count| !count.starts_with('0'))
}

pub fn heal() {
    nft("flush chain bridge chaos between");
}

fn address(node: &str) -> String {
    format!("{SUBNET}.{}", node.trim_start_matches("db"))
}

#[track_caller]
fn nft(script: &str) -> String {
    Run::of(command("nft").arg(script)).succeeds().stdout
}
