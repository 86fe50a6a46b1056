//! What each line of a story makes happen.

use super::world::{CONFIG, World, healthy_report, link, node};
use crate::decide::provision;
use crate::state::{Action, Availability, CopyEntry, Custody, Stranded};
use scheelite_config::Config;
use scheelite_proto::*;
use std::sync::Arc;
use std::time::Duration;

impl World {
    pub fn happen(&mut self, line: &str) {
        let words: Vec<_> = line.split_whitespace().collect();
        match words.as_slice() {
            ["cctrl", command @ ..] => self.command(command),
            ["answers", answers @ ..] => self.judge(answers),
            ["promotion", "succeeds"] => self.finish_promotion(),
            ["routes"] => return self.show_routes(),
            ["vouched"] => return self.show_vouching(),
            ["probe", name] => return self.probe_primary(&node(name)),
            ["promotion", "enters", step] => {
                let step = serde_json::from_value((*step).into()).unwrap();
                self.commit(Action::Enter(step).saying(""))
            }
            ["candidate", "starts"] => {
                let position = link(1, 4).position;
                self.commit(Action::Start { position }.saying(""))
            }
            ["service", "is", "released"] => {
                self.commit(Action::Custody(Custody::Release).saying(""))
            }
            ["candidate", "is", "appointed"] => {
                let last = Some(link(1, 9));
                self.commit(Action::Appoint { last }.saying(""))
            }
            [name, "rejoins"] => {
                let (node, obstacle) = (node(name), None);
                self.observe(&node, "booted");
                let availability = Availability::Online;
                self.commit(
                    Action::Rejoin {
                        node: node.clone(),
                        obstacle,
                    }
                    .saying(""),
                );
                self.commit(Action::SetAvailability { node, availability }.saying(""));
            }
            [name, "cannot", "rejoin"] => {
                let (node, obstacle) = (node(name), Some("it holds orphans".into()));
                self.commit(Action::Rejoin { node, obstacle }.saying(""));
            }
            [name, "is", "stranded"] => {
                let asked = self.seen.reports.keys().cloned().collect();
                let (node, stranded) = (node(name), Stranded::new("", asked));
                self.commit(Action::Strand { node, stranded }.saying(""));
            }
            ["copy", "begins"] => {
                let begun = Action::Copy(CopyEntry::Begun(Method::Dump));
                let running = self.state.provisioning().unwrap();
                match provision::may_still_erase(&self.situation(), running) {
                    Ok(()) => self.commit(begun.saying("")),
                    Err(why) => self.said.push(format!("not erased: {why}")),
                }
            }
            [name, "is", "dismissed"] => {
                self.commit(Action::Dismiss(node(name)).saying(""));
                self.commit(Action::Finish { success: true }.saying(""));
            }
            ["operation", "fails"] => self.commit(Action::Finish { success: false }.saying("")),
            ["configure", lines @ ..] => {
                let text = format!("{CONFIG}\n{}", lines.join("\n"));
                self.config = Arc::new(Config::parse("test.ini".as_ref(), &text, "db2").unwrap());
            }
            ["time", "passes"] => {
                let expiring = self
                    .state
                    .maintenance
                    .as_ref()
                    .filter(|it| it.window.until.is_some());
                self.seen.maintenance_over = expiring.map(|it| it.revision);
            }
            [seconds, "seconds", "since", "the", "failover"] => {
                self.seen.since_failover = Duration::from_secs(seconds.parse().unwrap())
            }
            ["starved"] => self.seen.starved = true,
            ["fed"] => self.seen.starved = false,
            [name, facts @ ..] => facts
                .iter()
                .for_each(|fact| self.observe(&node(name), fact)),
            [] => {}
        }
        self.settle();
    }

    pub fn observe(&mut self, name: &NodeName, fact: &str) {
        self.seen.silent.remove(name);
        let report = self
            .seen
            .reports
            .entry(name.clone())
            .or_insert_with(healthy_report);
        let (key, value) = fact.split_once('=').unwrap_or((fact, ""));
        match key {
            "stopped" => report.server.state = ServerState::Stopped,
            "refusing" => report.server.state = ServerState::Refusing,
            "unresponsive" => report.server.state = ServerState::Unresponsive,
            "hung" => report.server.state = ServerState::Hung,
            "saturated" => report.server.state = ServerState::Saturated,
            "disk" => {
                let state = serde_json::from_value(value.to_uppercase().into()).unwrap();
                let text = format!("a disk is {value}");
                report.disk = (state != DiskState::Ok).then_some(DiskTrouble { state, text });
            }
            "backlog" => report.backlog_millis = value.parse().unwrap(),
            "booted" => report.server = healthy_report().server,
            "connecting" => report.replicator = ReplicatorState::Synchronizing,
            "writable" => report.server.writable = true,
            "semi-sync" => report.server.semi_sync = true,
            "made-read-only" => (report.server.writable, report.server.opened) = (false, true),
            "finding" => {
                report.server.findings = value.split_terminator(',').map(String::from).collect()
            }
            "log-fault" => {
                report.log_fault = Some(Fault {
                    seqno: None,
                    message: value.into(),
                })
            }
            "short" => {
                let (seqno, message) = (None, "it lacks records".into());
                report.log_fault = Some(Fault { seqno, message });
                report.shortage = Some(Shortage::Upstream);
            }
            "stored" => report.last_stored = Some(link(1, value.parse().unwrap())),
            "applied" => report.applied = Some(link(1, value.parse().unwrap())),
            "followers" => report.followers = value.split_terminator(',').map(node).collect(),
            "sealed" => report.sealed = Generation(value.parse().unwrap()),
            "gave-up" => report.given_up = Grant(value.parse().unwrap()),
            "errant" => {
                let (id, text) = (value.parse().unwrap(), format!("it holds {value} write(s)"));
                report.errant = Some(Errant { id, text });
            }
            "refilling" => report.standing = Standing::Refilling,
            "new-disk" => report.agent = AgentId(99),
            "released" => report.released = true,
            "stopping" => report.stopping = true,
            "halted" => report.halted = true,
            "unheard" => drop(self.seen.reports.remove(name)),
            "silent" => {
                self.seen.reports.remove(name);
                self.seen.silent.insert(name.clone());
            }
            other => panic!("unknown fact {other}"),
        }
    }
}
