//! What can happen next. Nobody has to take a step, so silence, crashes and partitions need none.

use crate::state::{Answer, Log, MAJORITY, NODES, Reign, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// A client commits on a server that believes it is the primary.
    Write(usize),
    /// A log syncs its reign's next record, and says so. The primary's need not be the first.
    Store(usize),
    /// An agent adopts the newest directive.
    Hear(usize),
    LoseLog(usize),
    Refill(usize),
    RaiseGeneration,
    Seal(usize),
    SealAndDrain(usize),
    CopyTail(usize),
    Appoint(usize),
    Unprotect,
    GiveUp(usize),
    Protect,
}

/// A rule left out, which the checks must catch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    /// An agent answers a seal, and goes on serving the old reign.
    NoSeal,
    /// A primary acknowledges what its own log has.
    EarlyAcknowledgement,
    /// A log that lost records counts in a seal.
    LostLogsCount,
    /// An UNPROTECTED primary is replaced without draining its binlog.
    NoDrain,
    /// Protection is recorded before the logs have caught up.
    NoCatchUp,
    /// Protection is recorded although the grant has not been given up.
    NoGiveUp,
}

/// The bounds of the search.
#[derive(Debug, Clone, Copy)]
pub struct Service {
    pub generations: u8,
    pub writes: u8,
    pub lost_logs: u8,
    pub grants: u8,
    pub sabotage: Option<Sabotage>,
}

impl Service {
    fn has(&self, sabotage: Sabotage) -> bool {
        self.sabotage == Some(sabotage)
    }

    pub fn possible(&self, state: &State, steps: &mut Vec<Step>) {
        let mut offer = |step, possible: bool| {
            if possible {
                steps.push(step);
            }
        };
        let (tail, primary) = (self.tail(state), state.primary(state.newest));
        let all_whole = state.nodes.iter().all(|node| !node.refilling);
        for (n, node) in state.nodes.iter().enumerate() {
            let leads = state.leads(n).is_some();
            offer(Step::Write(n), leads && state.clients.writes < self.writes);
            offer(Step::Hear(n), has_news(state, n));
            offer(Step::GiveUp(n), node.grant > 0);
            // The promise covers the loss of a minority.
            offer(
                Step::LoseLog(n),
                all_whole && state.logs_lost < self.lost_logs,
            );
            if let Some(generation) = node.serves {
                let data = state.reign(generation).data;
                let chains = data.prefix(node.log.len()) == node.log;
                offer(Step::Store(n), chains && node.log != data);
                let served = state.leads(state.primary(generation)) == node.serves;
                offer(
                    Step::Refill(n),
                    node.refilling && served && node.log == data,
                );
            }
            let unanswered = state.promoting() && node.answer.is_none();
            offer(Step::Seal(n), unanswered);
            offer(Step::SealAndDrain(n), unanswered && n == primary);
            if let (Some(tail), Some(answer)) = (tail, node.answer) {
                let source = state.nodes.iter().any(|it| it.log == tail);
                offer(Step::CopyTail(n), source && answer.log != tail);
                offer(Step::Appoint(n), self.may_appoint(state, n, tail));
            }
        }
        offer(Step::RaiseGeneration, state.generation < self.generations);
        if !state.promoting() {
            offer(Step::Unprotect, state.last_grant < self.grants);
            offer(Step::Protect, self.may_protect(state, primary));
        }
    }

    /// The longest log, once a majority of whole ones has answered the seal.
    fn tail(&self, state: &State) -> Option<Log> {
        if !state.promoting() {
            return None;
        }
        let answers = || state.nodes.iter().filter_map(|node| node.answer);
        let counts = |answer: &Answer| answer.whole || self.has(Sabotage::LostLogsCount);
        if answers().filter(counts).count() < MAJORITY {
            return None;
        }
        (answers().map(|answer| answer.log)).max_by_key(|log| (log.generation(), log.len()))
    }

    fn may_appoint(&self, state: &State, candidate: usize, tail: Log) -> bool {
        let holds = |n: &usize| state.nodes[*n].answer.is_some_and(|it| it.log == tail);
        let outgoing = state.primary(state.newest);
        let fenced = state.unprotected == 0
            || candidate == outgoing
            || state.nodes[outgoing].answer.is_some_and(|it| it.drained)
            || self.has(Sabotage::NoDrain);
        fenced && holds(&candidate) && (0..NODES).filter(holds).count() >= MAJORITY
    }

    fn may_protect(&self, state: &State, primary: usize) -> bool {
        let reign = state.reign(state.newest);
        let given_up = state.nodes[primary].given_up >= state.unprotected;
        let caught_up = state.confirmed(primary).max(reign.epoch) >= reign.data.len();
        state.unprotected > 0
            && state.leads(primary) == Some(state.newest)
            && (given_up || self.has(Sabotage::NoGiveUp))
            && (caught_up || self.has(Sabotage::NoCatchUp))
    }

    pub fn take(&self, state: &mut State, step: Step) {
        match step {
            Step::Write(n) => write(state, n),
            Step::Store(n) => self.store(state, n),
            Step::Hear(n) => hear(state, n),
            Step::LoseLog(n) => {
                (state.nodes[n].log, state.nodes[n].refilling) = (Log::default(), true);
                state.logs_lost += 1;
            }
            Step::Refill(n) => state.nodes[n].refilling = false,
            Step::RaiseGeneration => {
                state.generation += 1;
                state.nodes.iter_mut().for_each(|node| node.answer = None);
            }
            Step::Seal(n) => self.seal(state, n, false),
            Step::SealAndDrain(n) => self.seal(state, n, true),
            Step::CopyTail(n) => {
                let tail = self.tail(state).unwrap();
                state.nodes[n].log = tail;
                state.nodes[n].answer.as_mut().unwrap().log = tail;
            }
            Step::Appoint(n) => appoint(state, n, self.tail(state).unwrap()),
            Step::Unprotect => {
                state.last_grant += 1;
                state.unprotected = state.last_grant;
            }
            Step::GiveUp(n) => state.nodes[n].given_up = std::mem::take(&mut state.nodes[n].grant),
            Step::Protect => state.unprotected = 0,
        }
    }

    fn store(&self, state: &mut State, n: usize) {
        let generation = state.nodes[n].serves.unwrap();
        let (data, primary) = (state.reign(generation).data, state.primary(generation));
        let len = state.nodes[n].log.len() + 1;
        state.nodes[n].log = data.prefix(len);
        if state.leads(primary) != Some(generation) {
            return;
        }
        let reported = &mut state.nodes[primary].tally[n];
        *reported = len.max(*reported);
        let through = match self.has(Sabotage::EarlyAcknowledgement) {
            true => state.nodes[primary].log.len(),
            false => state.confirmed(primary),
        };
        let confirmed = data.prefix(through);
        if confirmed.generation() == generation {
            state.clients.acknowledged |= confirmed.transactions();
        }
    }

    fn seal(&self, state: &mut State, n: usize, drained: bool) {
        if self.has(Sabotage::NoSeal) {
            cut(state, n);
        } else {
            hear(state, n);
        }
        if drained {
            state.nodes[n].log = state.reign(state.newest).data;
        }
        let node = &mut state.nodes[n];
        node.answer = Some(Answer {
            log: node.log,
            whole: !node.refilling,
            drained,
        });
    }
}

fn write(state: &mut State, n: usize) {
    let (generation, transaction) = (state.leads(n).unwrap(), 1 << state.clients.writes);
    let reign = state.history[generation as usize].as_mut().unwrap();
    reign.data = reign.data.with(generation, transaction);
    state.clients.writes += 1;
    if state.primary(state.clients.opened) != n {
        state.clients.superseded |= transaction;
    }
    release(state, n);
}

/// Under a grant, every commit succeeds at once.
fn release(state: &mut State, n: usize) {
    if let Some(generation) = state.leads(n).filter(|_| state.nodes[n].grant > 0) {
        let waiting = state.reign(generation).data.transactions() & !state.clients.acknowledged;
        state.clients.acknowledged |= waiting;
        state.clients.unannounced |= waiting != 0 && state.unprotected == 0;
    }
}

fn has_news(state: &State, n: usize) -> bool {
    let node = &state.nodes[n];
    node.sealed < state.generation
        || (!state.promoting() && (node.serves.is_none() || node.grant != usable_grant(state, n)))
}

fn usable_grant(state: &State, n: usize) -> u8 {
    let usable = state.leads(n).is_some() && state.unprotected > state.nodes[n].given_up;
    if usable { state.unprotected } else { 0 }
}

fn hear(state: &mut State, n: usize) {
    let serves = (!state.promoting()).then_some(state.generation);
    let node = &mut state.nodes[n];
    if node.serves != serves {
        node.tally = [0; NODES];
    }
    (node.sealed, node.serves) = (state.generation, serves);
    state.nodes[n].grant = usable_grant(state, n);
    cut(state, n);
    if let Some(generation) = state.leads(n) {
        state.clients.opened = generation;
    }
    release(state, n);
}

fn cut(state: &mut State, n: usize) {
    let log = state.nodes[n].log;
    if let Some(limit) = state.limit(log.generation()) {
        state.nodes[n].log = log.prefix(limit);
    }
}

fn appoint(state: &mut State, candidate: usize, tail: Log) {
    let (outgoing, mut data) = (state.reign(state.newest), tail);
    if candidate == outgoing.primary as usize {
        // It goes on where its log ended, so the rest of its binlog belongs to the new reign.
        for index in tail.len()..outgoing.data.len() {
            data = data.with(state.generation, outgoing.data.transaction(index));
        }
    } else {
        state.unprotected = 0;
    }
    state.history[state.generation as usize] = Some(Reign {
        primary: candidate as u8,
        epoch: tail.len(),
        data,
    });
    state.newest = state.generation;
    state.nodes.iter_mut().for_each(|node| node.answer = None);
}
