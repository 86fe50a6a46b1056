//! What must hold after every fault.

use crate::support::{Cluster, Ledger, Ls, NODES, history};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

/// The service just before a fault.
pub struct Before {
    pub ls: Ls,
    last_event: u64,
}

/// Of a fault that passed.
pub struct Findings {
    pub commits: usize,
    /// The nodes that took the writes, in turn.
    pub succession: Vec<String>,
    /// The longest time in which no commit was acknowledged.
    pub pause: Duration,
}

impl Before {
    pub fn note(cluster: &Cluster) -> Self {
        let ls = await_health(cluster);
        let last_event = cluster.events().last().unwrap().number;
        Self { ls, last_event }
    }
}

#[track_caller]
pub fn await_health(cluster: &Cluster) -> Ls {
    cluster.wait_for_ls("the service is back to full health", is_healthy)
}

/// A lost commit stops the replicas that applied it. It is the worse news, so it is told instead.
pub fn await_mending(cluster: &Cluster, ledger: &mut Ledger) {
    let Err(unwell) = catch_unwind(AssertUnwindSafe(|| await_health(cluster))) else {
        return;
    };
    let (acks, primary) = (ledger.finish(), cluster.ls().primary.unwrap());
    let held = ledger.holdings(&primary);
    let succession = held.succession();
    let writers: Vec<_> = succession.iter().map(String::as_str).collect();
    assert_eq!(
        history::check(&acks, &held, &writers),
        Ok(()),
        "on {primary}"
    );
    resume_unwind(unwell);
}

/// The service is protected and idle, and every part of every node is online.
pub fn is_healthy(ls: &Ls) -> bool {
    let well = ls.datasources.iter().all(|node| {
        let states = [
            &node.state,
            &node.manager,
            &node.replicator,
            &node.dataserver,
        ];
        states.iter().all(|state| *state == "ONLINE") && node.reasons.is_empty()
    });
    well && ls.protection == "PROTECTED" && ls.primary.is_some() && ls.operation.is_none()
}

/// Ends the load, judges its history against every node, and removes its tables.
pub fn check(cluster: &Cluster, ledger: &mut Ledger, before: &Before) -> Findings {
    let acks = ledger.finish();
    let primary = await_health(cluster).primary.unwrap();
    let succession = ledger.holdings(&primary).succession();
    let writers: Vec<_> = succession.iter().map(String::as_str).collect();
    for node in NODES {
        let verdict = history::check(&acks, &ledger.holdings(node), &writers);
        assert_eq!(verdict, Ok(()), "on {node}, after {} commits", acks.len());
    }

    // A primary may be replaced before its first write, so some of them may be missing.
    let appointed = appointed(cluster, before);
    let mut turns = appointed.iter();
    assert!(
        succession.iter().all(|node| turns.any(|turn| turn == node)),
        "the writes went to {succession:?}, but the managers appointed {appointed:?}"
    );
    cluster.assert_same_data();
    for node in NODES {
        let closed = cluster.is_read_only(node);
        assert_eq!(closed, node != primary, "whether {node} is read-only");
    }
    (cluster.root(&primary)).run("DROP TABLE app.ledger, app.ledger_copy, app.ledger_count");

    let mut times: Vec<_> = acks.iter().map(|ack| ack.ended).collect();
    times.sort();
    Findings {
        commits: acks.len(),
        succession,
        pause: times.windows(2).map(|two| two[1] - two[0]).max().unwrap(),
    }
}

/// The primaries since `before`, according to the audit log.
fn appointed(cluster: &Cluster, before: &Before) -> Vec<String> {
    let events = cluster.events().into_iter();
    let later = events.filter(|event| event.number > before.last_event);
    let promoted = later.filter_map(|event| {
        let name = event.text.strip_prefix("PUT THE NEW MASTER '")?;
        Some(name.split_once('@')?.0.to_owned())
    });
    before
        .ls
        .primary
        .clone()
        .into_iter()
        .chain(promoted)
        .collect()
}
