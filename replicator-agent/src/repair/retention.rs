//! Expires the log by age and by size, and notices what has happened to its files. It needs no manager.

use crate::agent::Agent;
use crate::heartbeats;
use crate::store::Vault;
use crate::trouble::{Result, within};
use futures::future::join_all;
use scheelite_proto::grpc::{FromWire, pb};
use scheelite_proto::{Holding, NodeName, Seqno, list_names, witness_needs};
use scheelite_thl::FileSpan;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

const INTERVAL: Duration = Duration::from_secs(1);
const ANSWER_LIMIT: Duration = Duration::from_secs(2);
/// Lets the warning reach the audit log before the budget takes anything that is needed.
const WARNING_LEAD: Duration = Duration::from_secs(5);

/// The first seqno that each member needs. One that does not say may need all.
type Needs = BTreeMap<NodeName, Seqno>;

/// How far the budget has been pressing on what members need.
#[derive(Default)]
enum Pressure {
    #[default]
    None,
    Warned(Instant),
    Forced,
}

pub async fn run(agent: &Agent) -> Result<Infallible> {
    let (mut pressure, mut last_trouble) = (Pressure::None, None);
    loop {
        let trouble = round(agent, &mut pressure).await.err();
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_trouble) {
            tracing::warn!(%cause, "cannot expire the log; trying again");
        }
        last_trouble = trouble;
        tokio::time::sleep(INTERVAL).await;
    }
}

/// A writer meets the loss of the newest file at its next record, and then begins afresh.
pub async fn notice_deletions(agent: &Agent) -> Result<()> {
    if agent.store.run(Vault::forget_deleted).await? {
        return Ok(());
    }
    if let Ok(_turn) = agent.log_turn.try_lock() {
        return agent.store.run(Vault::settle).await;
    }
    let lead = agent.lead.borrow().clone();
    if let Some(lead) = lead {
        // Extraction ends under it, so it has no answer.
        let heartbeat = lead.during(lead.heartbeat(agent, heartbeats::REFILL));
        let _ = tokio::time::timeout(INTERVAL, heartbeat).await;
    }
    Ok(())
}

async fn round(agent: &Agent, pressure: &mut Pressure) -> Result<()> {
    notice_deletions(agent).await?;
    if let Some(loss) = agent.store.run(|vault| Ok(vault.untold_loss())).await? {
        let name = &agent.name;
        agent.raise(format!(
            "the log of {name} has lost records ({loss}), and counts in no failover until it has been refilled"
        ));
    }
    let look = |vault: &mut Vault| Ok((vault.files(), vault.oldest_write()?));
    let (files, oldest_write) = agent.store.run(look).await?;
    let bytes = files.iter().map(|file| file.bytes).sum();
    agent.meters.log_bytes.store(bytes, Ordering::Relaxed);
    let stale = SystemTime::now().checked_sub(agent.config.thl_retention);
    let aged = stale.filter(|stale| oldest_write.is_some_and(|written| written < *stale));
    let budget = agent.config.thl_budget.unwrap_or(u64::MAX);
    let comfortable = first_within(&files, budget - budget / 5);
    let wanted = aged.map_or(comfortable, |_| Seqno(u64::MAX));
    if removable(&files, wanted).is_empty() {
        *pressure = Pressure::None;
        return Ok(());
    }

    let needs = ask_members(agent).await;
    let needed = needs.values().copied().min().unwrap_or_default();
    if let Some(stale) = aged {
        expire(agent, needed, stale).await?;
    }
    expire(agent, needed.min(comfortable), SystemTime::now()).await?;
    if removable(&files, comfortable).len() <= removable(&files, needed).len() {
        *pressure = Pressure::None;
        return Ok(());
    }
    press(agent, pressure, &files, &needs, (comfortable, budget)).await
}

/// What this node has not applied itself is never given up: this log may be what makes its majority.
async fn press(
    agent: &Agent,
    pressure: &mut Pressure,
    files: &[FileSpan],
    needs: &Needs,
    (comfortable, budget): (Seqno, u64),
) -> Result<()> {
    let name = &agent.name;
    let behind = |seqno| list_names(needs.keys().filter(|node| needs[*node] < seqno));
    let keep_from = first_within(files, budget).min(own_need(agent, needs));
    match *pressure {
        Pressure::None => {
            agent.raise(format!(
                "the log of {name} is near `thl-disk-budget`, and is held back by {}; at the budget, \
                 records that only other nodes need are removed",
                behind(comfortable)
            ));
            *pressure = Pressure::Warned(Instant::now());
            return Ok(());
        }
        Pressure::Warned(at) if at.elapsed() < WARNING_LEAD => return Ok(()),
        Pressure::Warned(_) => {
            let after_removal = files.get(removable(files, keep_from).len());
            let first = after_removal.map_or(Seqno(0), |file| file.first);
            if removable(files, keep_from).is_empty() || behind(first).is_empty() {
                return Ok(());
            }
            agent.raise(format!(
                "`thl-disk-budget` makes {name} remove records that {} may need; keep the binlogs that hold them",
                behind(first)
            ));
            *pressure = Pressure::Forced;
        }
        Pressure::Forced => {}
    }
    expire(agent, keep_from, SystemTime::now()).await
}

fn own_need(agent: &Agent, needs: &Needs) -> Seqno {
    if agent.server.is_some() {
        return needs.get(&agent.name).copied().unwrap_or_default();
    }
    let has_database = |node| (agent.config.member(node)).is_some_and(|it| it.database.is_some());
    let databases = needs.iter().filter(|(node, _)| has_database(node));
    witness_needs(needs.len(), databases.map(|(_, need)| *need).collect())
}

/// Whether another member may need any of the records that this log has now.
pub async fn holds_what_others_need(agent: &Agent) -> bool {
    let tip = agent.store.tip.borrow().clone();
    let needs = |(node, need): (&NodeName, &Seqno)| {
        *node != agent.name && Some(*need) <= tip.synced_seqno()
    };
    tip.first.is_some() && ask_members(agent).await.iter().any(needs)
}

async fn expire(agent: &Agent, keep_from: Seqno, older_than: SystemTime) -> Result<()> {
    let expire = move |vault: &mut Vault| vault.expire(keep_from, older_than);
    agent.store.run(expire).await
}

async fn ask_members(agent: &Agent) -> Needs {
    let ask = async |node: &NodeName| {
        let answer = agent.repairer(node)?.describe(pb::Empty {}).await?;
        Ok(Holding::from_wire(answer.into_inner())?.needs_from())
    };
    let fence = agent.fence();
    let answers = fence.directive.members.iter().map(|duty| async {
        let need = within(ANSWER_LIMIT, "asking", ask(&duty.node)).await;
        (duty.node.clone(), need.unwrap_or_default())
    });
    join_all(answers).await.into_iter().collect()
}

/// The files that lie wholly before `keep_from`, but for the last two.
pub fn removable(files: &[FileSpan], keep_from: Seqno) -> &[FileSpan] {
    let begun = files.partition_point(|file| file.first <= keep_from);
    &files[..begun.saturating_sub(1).min(files.len().saturating_sub(2))]
}

/// Where a log must begin to take no more than `bytes`.
fn first_within(files: &[FileSpan], bytes: u64) -> Seqno {
    let mut taken = 0;
    let fitting = files.iter().rev().take_while(|file| {
        taken += file.bytes;
        taken <= bytes
    });
    fitting.last().map_or(Seqno(u64::MAX), |file| file.first)
}

#[test]
fn only_whole_files_go_and_never_the_last_two() {
    let file = |first| FileSpan {
        first: Seqno(first),
        bytes: 100,
    };
    let files = [10, 20, 30, 40, 50].map(file);
    let gone = [0, 19, 20, 39, 40, 99].map(|keep| removable(&files, Seqno(keep)).len());
    assert_eq!(gone, [0, 0, 1, 2, 3, 3]);
    let firsts = [99, 100, 299, 300, 9999].map(|bytes| first_within(&files, bytes).0);
    assert_eq!(firsts, [u64::MAX, 50, 40, 30, 10]);
    assert!(removable(&[], Seqno(9)).is_empty());
}
