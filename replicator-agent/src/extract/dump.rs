//! Reads the live server's binlog into the log, as its only semi-synchronous replica.

use super::numbering::Detour;
use super::recorder::Recorder;
use super::resume::Resumption;
use super::{Lead, RETRY_PAUSE};
use crate::agent::{Agent, Applied};
use crate::heartbeats;
use crate::meters::{Load, Station};
use crate::protocol::chain;
use crate::protocol::commit::{acknowledgeable, semi_sync_start};
use crate::server::Server;
use crate::stops::Gate;
use crate::store::Vault;
use crate::trouble::{Result, Trouble};
use scheelite_binlog::{Acknowledger, Dump, DumpOptions};
use scheelite_proto::BinlogPosition;
use scheelite_thl::Record;
use std::convert::Infallible;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

const BATCH_BYTES: usize = 4 << 20;

/// Outlives the server's restarts, so that followers can go on reading the log meanwhile.
pub async fn extract(
    agent: &Agent,
    server: &Server,
    lead: &Lead,
    detour: Option<Detour>,
    mut gate: Gate,
) -> Result<Infallible> {
    let (mut resumption, mut pause) = (Resumption::new(agent, lead.generation), Duration::ZERO);
    resumption.detour = detour;
    loop {
        server.wait_for(|facts| facts.online()).await?;
        match one_dump(agent, server, lead, resumption.recorder().await?, &mut gate).await {
            Ok(()) => pause = Duration::ZERO,
            Err(Trouble::Passing(cause)) => {
                // The dump's end is the first sign that the server has died.
                server.nudge();
                agent.log_stage.connecting();
                tracing::warn!(cause, "the binlog dump ended");
                sleep(pause).await;
                pause = RETRY_PAUSE;
            }
            Err(lasting) => resumption.get_past(lasting).await?,
        }
    }
}

/// Returns `Ok` when a plain dump can give way to a semi-sync one.
async fn one_dump(
    agent: &Agent,
    server: &Server,
    lead: &Lead,
    recorder: Recorder,
    gate: &mut Gate,
) -> Result<()> {
    let resume = recorder.reached().clone();
    let reign_start = recorder.reign_start().clone();
    let safe_start = |resume: &BinlogPosition| {
        let tally = lead.tally.borrow();
        semi_sync_start(lead.generation, &reign_start, resume, tally.confirmed()).cloned()
    };
    let semi_sync_from = safe_start(&resume);
    let options = DumpOptions {
        host: server.database.host.clone(),
        port: server.database.port,
        user: server.database.user.clone(),
        password: server.database.password.expose().to_owned(),
        tls: server.tls()?,
        semi_sync: semi_sync_from.is_some(),
        from: semi_sync_from.unwrap_or(resume.clone()),
    };
    let (mut dump, acknowledger) = scheelite_binlog::dump(&options).await?;
    dump.count_packets_in(server.dump_packets.clone());
    tracing::info!(from = %options.from, options.semi_sync, "extracting");

    let answer_server = async {
        if options.semi_sync {
            return acknowledge(agent, server, lead, acknowledger)
                .await
                .map(|never| match never {});
        }
        let (mut tally, mut tip) = (lead.tally.subscribe(), agent.store.tip.clone());
        loop {
            let tail = tip.borrow_and_update().synced.clone();
            if tail.is_some_and(|tail| safe_start((&tail.position).max(&resume)).is_some()) {
                return Ok(());
            }
            tokio::select! {
                changed = tally.changed() => changed?,
                changed = tip.changed() => changed?,
            }
        }
    };
    tokio::select! {
        outcome = answer_server => outcome,
        Err(trouble) = store(agent, lead, dump, recorder, gate) => Err(trouble),
        Err(trouble) = mark_new_files(agent, server, lead) => Err(trouble),
    }
}

async fn store(
    agent: &Agent,
    lead: &Lead,
    mut dump: Dump,
    mut recorder: Recorder,
    gate: &mut Gate,
) -> Result<Infallible> {
    let is_shut = |gate: &Gate| gate.is_shut(agent.store.tip.borrow().synced.as_ref());
    while !is_shut(gate) {
        let (meters, began) = (&agent.meters, Instant::now());
        let events = dump.next_batch(BATCH_BYTES).await?;
        meters.extracted(Station::BinlogToQueue, began);
        agent.log_stage.running();
        // What precedes an event that cannot be carried is stored all the same.
        let (mut records, began) = (Vec::new(), Instant::now());
        let outcome = events
            .iter()
            .try_for_each(|event| recorder.push(event, &mut records));
        meters.applied(Station::BinlogToQueue, began);
        gate.admit(&mut records).await?;
        meters.count(Station::BinlogToQueue, Load::of(&records));
        append(agent, lead, records).await?;
        if !is_shut(gate) {
            outcome?;
            lead.extracted
                .send_replace(Some(recorder.reached().clone()));
        }
    }
    // Followers are served, and commits acknowledged, until the managers have heard.
    agent.log_stage.halt();
    std::future::pending().await
}

async fn append(agent: &Agent, lead: &Lead, records: Vec<Record>) -> Result<()> {
    let Some(first) = records.first() else {
        return Ok(());
    };
    let (generation, began, load) = (lead.generation, Instant::now(), Load::of(&records));
    let claimed = (lead.misnumbered.as_ref())
        .map(|_| chain::predecessor(first.header(), &agent.fence().directive.history));
    let append = move |vault: &mut Vault| match claimed {
        Some(tail) => vault.append_after(generation, tail, &records),
        None => vault.append(generation, &records),
    };
    lead.waits.begin(load, began);
    agent.store.run(append).await?;
    agent.meters.applied(Station::QueueToLog, began);
    agent.meters.count(Station::QueueToLog, load);
    if let Some((last, _)) = &agent.store.tip.borrow().last {
        agent
            .applied
            .send_replace(Applied::just_now(last.link(), last.commit_time));
    }
    Ok(())
}

async fn acknowledge(
    agent: &Agent,
    server: &Server,
    lead: &Lead,
    mut acknowledger: Acknowledger,
) -> Result<Infallible> {
    let (mut tally, mut fence, mut facts) = (
        lead.tally.subscribe(),
        agent.store.fence.clone(),
        server.facts.subscribe(),
    );
    loop {
        // With semi-sync off the server reads no acknowledgements, and they would fill the socket.
        let wanted = !fence.borrow_and_update().lets_commits_go()
            | facts.borrow_and_update().report.semi_sync;
        let position =
            acknowledgeable(tally.borrow_and_update().confirmed(), lead.generation).cloned();
        if let Some(position) = position.filter(|_| wanted) {
            acknowledger.acknowledge(&position).await?;
        }
        tokio::select! {
            changed = tally.changed() => changed?,
            changed = fence.changed() => changed?,
            changed = facts.changed() => changed?,
        }
    }
}

/// Extraction resumes at the last record. A heartbeat in each new binlog file keeps that place from
/// being purged with the older files while the application is idle.
async fn mark_new_files(agent: &Agent, server: &Server, lead: &Lead) -> Result<Infallible> {
    let mut extracted = lead.extracted.subscribe();
    let file_is_unmarked = |extracted: &Option<BinlogPosition>| {
        let tip = agent.store.tip.borrow();
        let last = acknowledgeable(tip.synced.as_ref(), lead.generation);
        extracted
            .as_ref()
            .zip(last)
            .is_some_and(|(extracted, last)| extracted.file > last.file)
    };
    loop {
        extracted.wait_for(file_is_unmarked).await?;
        let marked = timeout(RETRY_PAUSE, extracted.wait_for(|at| !file_is_unmarked(at)))
            .await
            .is_ok();
        if !marked
            && server.facts.borrow().report.writable
            && let Err(error) = lead.heartbeat(agent, heartbeats::ROTATE).await
        {
            tracing::debug!(%error, "cannot write a heartbeat in the new binlog file");
        }
    }
}
