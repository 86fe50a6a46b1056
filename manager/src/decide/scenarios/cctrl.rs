//! The operator's commands in a story.

use super::world::{World, node};
use crate::decide::command::{self, Objection, Plan, Planned};
use crate::decide::{
    Situation, backoff, designation, drain, errant, explain, maintenance, membership, orders,
    provision,
};
use scheelite_proto::*;
use std::time::Duration;

impl World {
    pub fn command(&mut self, words: &[&str]) {
        match plan(&self.situation(), words) {
            Err(Objection::Final(failure) | Objection::ForNow(failure)) => {
                self.said.push(format!("{}: {failure}", failure.kind))
            }
            Ok(Plan {
                question,
                change,
                done,
                notes,
                ..
            }) => {
                self.said
                    .extend(question.map(|question| format!("question: {question}")));
                match change {
                    Some(change) => self.commit(change),
                    None => (self.said).extend(done.lines().map(|line| format!("done: {line}"))),
                }
                self.said
                    .extend(notes.iter().map(|note| format!("note: {note}")));
            }
        }
    }
}

fn plan(now: &Situation, words: &[&str]) -> Planned {
    match *words {
        ["set", "policy", policy] => Ok(maintenance::set_policy(
            now,
            serde_json::from_value(policy.to_uppercase().into()).unwrap(),
        )),
        ["replicator", name, "online"] => {
            command::replicator(now, &node(name), ReplicatorAction::Online)
        }
        ["replicator", name, "offline"] => {
            command::replicator(now, &node(name), ReplicatorAction::Offline)
        }
        ["provision", name, ref source @ ..] => {
            let order = Provision {
                node: node(name),
                source: source.first().map(|it| node(it)),
                method: None,
                threads: 0,
            };
            provision::provision(now, &order)
        }
        ["drain", name, ref seconds @ ..] => {
            let limit = seconds
                .first()
                .map(|it| Duration::from_secs(it.parse().unwrap()));
            drain::drain(now, &node(name), limit)
        }
        ["cancel", "provision"] => Ok(provision::cancel(now)),
        ["force", "recover", name] => provision::recover(now, &node(name), true),
        [verb @ ("until" | "skip"), name, seqnos] => {
            let span: Span = seqnos.parse().unwrap();
            let (stops, skips) = match verb {
                "until" => (vec![Stop::Seqno(span.last)], vec![]),
                _ => (vec![], vec![span]),
            };
            orders::instruct(now, &node(name), &Instruction::Online { stops, skips })
        }
        ["withdraw", name] => {
            let offline = Instruction::Offline { immediate: false };
            orders::instruct(now, &node(name), &offline)
        }
        ["datasource", name, "welcome"] => errant::welcome(now, &node(name), false),
        ["force", "welcome", name] => errant::welcome(now, &node(name), true),
        ["datasource", name, action] => {
            use DatasourceAction::*;
            let named = |it: &DatasourceAction| format!("{it:?}").eq_ignore_ascii_case(action);
            let action = [Online, Offline, Shun, Recover, Fail]
                .into_iter()
                .find(named)
                .unwrap();
            command::datasource(now, &node(name), action)
        }
        ["maintain", "for", millis, reason] => {
            let (millis, reason) = (millis.parse().ok(), Some(reason.into()));
            Ok(maintenance::begin(now, &Terms { millis, reason }))
        }
        ["datasource", name, verb, what] => {
            let what = serde_json::from_value(what.to_uppercase().into()).unwrap();
            designation::designate(now, &node(name), what, verb == "set")
        }
        ["clear", "backoff"] => Ok(backoff::clear(now)),
        ["explain"] => explain::explain(now, &node("db2")),
        ["dry", "switch"] => command::switch(now, None).map(|it| explain::rehearse(now, it)),
        ["add", name] => membership::add(now, &node(name)),
        ["rm", name] => membership::remove(now, &node(name)),
        ["recover"] => command::recover(now, None),
        ["switch"] => command::switch(now, None),
        ["switch", "to", name] => command::switch(now, Some(&node(name))),
        ["failover"] => command::failover(now, None, false),
        ["force", "failover"] => command::failover(now, None, true),
        _ => panic!("unknown command {words:?}"),
    }
}
