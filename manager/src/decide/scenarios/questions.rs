//! What a story can ask, without changing anything.

use super::world::{World, link, node};
use crate::decide::{routes, seal, serving};
use scheelite_proto::*;

impl World {
    pub fn show_routes(&mut self) {
        let now = self.situation();
        let routes = routes::routes(&now, &crate::api::outline(&now, &node("db2")));
        let (primary, writes) = (routes.primary.unwrap(), routes.writes);
        let line = format!("writes: {primary} {writes} {}", routes.reason);
        self.said.push(line.trim_end().into());
        let reads = routes.datasources.iter().map(|route| {
            let limit = route.drain_millis.map(|millis| format!(" for {millis} ms"));
            format!(
                "{} {:?}{}",
                route.node,
                route.reads,
                limit.unwrap_or_default()
            )
        });
        let reads: Vec<_> = reads.collect();
        self.said.push(format!("reads: {}", reads.join(", ")));
    }

    pub fn probe_primary(&mut self, name: &NodeName) {
        let view = crate::api::outline(&self.situation(), name);
        let answer = serving::answer(&view, self.seen.starved, serving::Probe::Primary);
        self.said
            .push(answer.err().unwrap_or("takes writes".into()));
    }

    pub fn show_vouching(&mut self) {
        let vouched = routes::is_vouched_for(&self.situation());
        self.said.push(vouched.to_string());
    }

    /// Each is `node=seqno`, perhaps followed by `,refilling` or `,unadmitted`, and by `,drained`.
    pub fn judge(&mut self, answers: &[&str]) {
        let answer = |text: &&str| {
            let (name, rest) = text.split_once('=').unwrap();
            let (seqno, flag) = rest.split_once(',').unwrap_or((rest, ""));
            let standing = match flag.split(',').next() {
                Some("refilling") => Standing::Refilling,
                Some("unadmitted") => Standing::Unadmitted,
                _ => Standing::Whole,
            };
            (
                node(name),
                SealAnswer {
                    standing,
                    last: Some(link(1, seqno.parse().unwrap())),
                    drained: flag.ends_with("drained"),
                },
            )
        };
        let promotion = self.state.promotion().unwrap();
        self.said.push(
            match seal::judge(
                &self.state,
                promotion,
                &answers.iter().map(answer).collect(),
            ) {
                Err(shortfall) => format!("not enough: {shortfall}"),
                Ok(tail) => format!(
                    "the log ends at {}; copy from {} to [{}]; {}{}",
                    tail.last.unwrap().seqno,
                    tail.source,
                    list_names(&tail.lacking),
                    if seal::copied(&self.state, promotion, &tail.holders) {
                        "enough have it"
                    } else {
                        "too few have it yet"
                    },
                    if tail.lossy { "; lossy" } else { "" },
                ),
            },
        );
    }
}
