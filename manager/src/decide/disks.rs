//! Disks that are filling up, full or stuck.

use super::{Situation, Verdict};
use crate::state::{Action, Member};
use scheelite_proto::DiskTrouble;

/// What keeps this node from writing.
pub fn failure<'a>(situation: &'a Situation, member: &Member) -> Option<&'a DiskTrouble> {
    let trouble = situation.report(member)?.disk.as_ref();
    trouble.filter(|trouble| trouble.stops_writes())
}

/// Puts each change of a disk's state in the audit log.
pub fn record(situation: &Situation, verdict: &mut Verdict) {
    for member in &situation.state.members {
        let news = situation.report(member);
        let Some(report) = news.filter(|report| report.disk_state() != member.disk) else {
            continue;
        };
        let (name, state) = (&member.name, report.disk_state());
        let node = name.clone();
        let note = Action::NoteDisk { node, state };
        verdict.changes.push(match &report.disk {
            Some(trouble) => note.alarming(format!("on {name}, {}", trouble.text)),
            None => note.saying(format!("the disks of {name} are well again")),
        });
    }
}
