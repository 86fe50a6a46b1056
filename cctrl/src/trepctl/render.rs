//! What an agent says of its replicator, in Tungsten's layouts.

use super::flags::Part;
use crate::render::replicator::{self, Identity, Properties, or_none};
use crate::render::{one_line, seconds};
use crate::tool::{Error, Site, meaningless};
use scheelite_proto::{Inspection, Meter, NodeName, Orders, ReplicatorState, Role, Seqno};
use serde_json::{Value, json};

const SUMMARY: [&str; 5] = [
    "appliedLastSeqno",
    "appliedLatency",
    "role",
    "serviceName",
    "state",
];
const APPLY_STAGE: &str = "q-to-dbms";

pub struct Shown {
    pub text: String,
    pub json: Value,
}

pub struct Status<'a> {
    site: &'a Site,
    now: &'a Inspection,
}

impl<'a> Status<'a> {
    pub fn new(site: &'a Site, now: &'a Inspection) -> Self {
        Self { site, now }
    }

    fn name(&self) -> &NodeName {
        &self.site.member.name
    }

    fn primary(&self) -> Option<&NodeName> {
        (self.now.directive.history.current()).map(|reign| &reign.primary)
    }

    /// As in `ls`, a former primary reads as one until it has rejoined.
    fn role(&self) -> Role {
        let led = (self.now.directive.duty(self.name())).and_then(|duty| duty.led);
        match self.now.witness {
            true => Role::Witness,
            false if led.is_some() || self.primary() == Some(self.name()) => Role::Primary,
            false => Role::Replica,
        }
    }

    fn orders(&self) -> Orders {
        let duty = self.now.directive.duty(self.name());
        duty.map(|duty| duty.orders.clone()).unwrap_or_default()
    }

    fn applied(&self) -> Option<Seqno> {
        self.now.position.as_ref().map(|position| position.seqno)
    }

    fn since_commit(&self) -> Option<u64> {
        let committed = self.now.position.as_ref()?.commit_time?;
        Some(self.now.report.clock.millis_since(committed))
    }

    /// The member's name, with its agent's port.
    fn endpoint(&self, node: &NodeName) -> String {
        let address = self.site.config.member(node).map(|it| &it.agent_address);
        match address.and_then(|address| scheelite_config::port_of(address)) {
            Some(port) => format!("{node}:{port}"),
            None => node.to_string(),
        }
    }

    fn uri(&self, node: &NodeName) -> String {
        format!("thl://{}/", self.endpoint(node))
    }

    fn source(&self) -> Option<String> {
        let primary = self.primary().filter(|primary| *primary != self.name());
        primary.map(|primary| self.uri(primary))
    }

    fn properties(&self) -> Properties {
        let (now, orders) = (self.now, self.orders());
        let identity = Identity {
            service: &self.site.config.service,
            node: self.name(),
            role: self.role(),
            primary: self.primary(),
            generation: now.directive.generation,
            epoch: now.position.as_ref().map(|position| position.epoch),
        };
        let event_id = now.position.as_ref().map(|position| &position.event_id);
        let stops = (!orders.stops.is_empty() && !orders.reached).then(|| orders.stops_in_words());
        let skips = (!orders.skips.is_empty()).then(|| orders.skips_in_words());
        let mut properties = replicator::of_agent(&identity, &now.report);
        properties.extend([
            ("appliedLastEventId", or_none(event_id)),
            ("appliedLastSeqno", signed(self.applied())),
            ("channels", now.channels.to_string()),
            ("logFlaw", or_none(now.misnumbered.as_ref())),
            ("masterConnectUri", or_none(self.source())),
            ("masterListenUri", self.uri(self.name())),
            ("offlineRequests", or_none(stops)),
            (
                "pendingErrorCode",
                or_none(now.report.fault().and_then(|it| error_code(&it.message))),
            ),
            ("pendingErrorEventId", or_none(now.failed_event.as_ref())),
            ("relativeLatency", seconds(self.since_commit())),
            ("skipRequests", or_none(skips)),
            ("timeInStateSeconds", seconds(Some(now.state_millis))),
        ]);
        properties
    }

    pub fn status(&self) -> Shown {
        let properties = self.properties();
        Shown {
            text: replicator::framed("status command", std::slice::from_ref(&properties)),
            json: json!(properties),
        }
    }

    pub fn named(&self, part: Part) -> Result<Shown, Error> {
        let (name, blocks) = match part {
            Part::Tasks => ("tasks", self.stages()),
            Part::Stages => ("stages", self.stages()),
            Part::Stores => ("stores", vec![self.store()]),
            Part::Watches => ("watches", self.watches()),
            Part::Services => ("services", vec![self.summary()]),
            Part::Shards | Part::ChannelAssignments => {
                return Err(meaningless(
                    "a shard",
                    "channels share out transactions by their rows. `dsctl get` shows each channel's position",
                ));
            }
        };
        Ok(listed(&format!("status command ({name})"), &blocks))
    }

    pub fn services(&self, full: bool) -> Shown {
        let mut properties = self.summary();
        if full {
            properties.extend(self.properties());
        }
        listed("services command", &[properties])
    }

    fn summary(&self) -> Properties {
        let mut summary = self.properties();
        summary.retain(|name, _| SUMMARY.contains(name));
        // The agent that answered runs this one service.
        summary.extend([("serviceType", "local".into()), ("started", "true".into())]);
        summary
    }

    fn stages(&self) -> Vec<Properties> {
        let millis = |micros: Option<u64>| seconds(micros.map(|micros| micros / 1000));
        let stage = |meter: &Meter| {
            Properties::from([
                ("appliedLastSeqno", signed(meter.seqno)),
                ("appliedLatency", seconds(meter.latency_millis)),
                ("applyTime", millis(meter.applying_micros)),
                ("eventCount", meter.transactions.to_string()),
                ("extractTime", millis(meter.extraction_micros)),
                ("stage", meter.stage.clone()),
            ])
        };
        self.now.meters.iter().map(stage).collect()
    }

    fn store(&self) -> Properties {
        let report = &self.now.report;
        Properties::from([
            ("logDir", self.site.member.thl_dir.display().to_string()),
            ("logFileSize", self.site.config.thl_file_size.to_string()),
            ("logStanding", report.standing.to_string()),
            ("maximumStoredSeqNo", signed(self.last_stored())),
            ("minimumStoredSeqNo", signed(report.first_stored)),
            ("name", "thl".into()),
        ])
    }

    fn last_stored(&self) -> Option<Seqno> {
        let report = &self.now.report;
        report.first_stored.and(report.stored_seqno())
    }

    fn watches(&self) -> Vec<Properties> {
        let orders = self.orders();
        let watch = |action: &str, predicate: String, matched: bool| {
            Properties::from([
                ("action", action.to_owned()),
                ("matched", matched.to_string()),
                ("predicate", predicate),
            ])
        };
        let stops = (!orders.stops.is_empty())
            .then(|| watch("offline", orders.stops_in_words(), orders.reached));
        let skips = orders.skips.iter().map(|span| {
            let passed = self.applied() >= Some(span.last);
            watch("skip", format!("seqno {span}"), passed)
        });
        stops.into_iter().chain(skips).collect()
    }

    pub fn clients(&self) -> Shown {
        let followers = &self.now.report.followers;
        let mut lines = vec!["Processing clients command...".to_owned()];
        lines.extend(followers.iter().map(|node| self.endpoint(node)));
        lines.push("Finished clients command...".into());
        let client = |node| json!({"host": node, "uri": self.uri(node)});
        Shown {
            text: lines.join("\n"),
            json: followers.iter().map(client).collect(),
        }
    }

    pub fn quick(&self) -> Shown {
        let report = &self.now.report;
        let word = match report.replicator {
            ReplicatorState::Start => "Starting",
            ReplicatorState::Synchronizing => "Synchronizing",
            ReplicatorState::Online => "Online",
            ReplicatorState::GoingOffline => "Going Offline",
            ReplicatorState::Offline => "Safely Offline",
            ReplicatorState::Error => "Faulty (Offline)",
        };
        let (service, time) = (
            &self.site.config.service,
            short(Some(self.now.state_millis), 1),
        );
        let state = format!("State: {service} {word} for {time}");
        let mut lines = match report.fault() {
            Some(fault) => vec![
                state,
                format!("Error Reason: SEQNO {} did not apply", signed(fault.seqno)),
                format!("    Error: {}", one_line(&fault.message)),
            ],
            None => {
                let uptime = short(Some(report.uptime_millis), 1);
                let mut lines = vec![format!("{state}, running for {uptime}")];
                if report.replicator == ReplicatorState::Online {
                    lines.extend(self.latency_lines());
                }
                lines.push(self.sequence_line());
                lines
            }
        };
        let flaw = self.now.misnumbered.as_ref();
        lines.extend(flaw.map(|flaw| format!("Warning: {}", one_line(flaw))));
        Shown {
            text: lines.join("\n"),
            json: json!(self.properties()),
        }
    }

    fn latency_lines(&self) -> [String; 2] {
        let stored = || self.now.meters.first()?.latency_millis;
        let (latency, target) = match self.now.witness {
            true => (stored(), "THL"),
            false => (self.now.report.latency_millis, "target database"),
        };
        let (latency, since) = (short(latency, 2), short(self.since_commit(), 1));
        match self.source() {
            None => [
                format!(
                    "Latency: {latency} from DB commit time on {} into THL",
                    self.name()
                ),
                format!("         {since} since last database commit"),
            ],
            Some(source) => [
                format!("Latency: {latency} from source DB commit time on {source} into {target}"),
                format!("         {since} since last source commit"),
            ],
        }
    }

    /// The estimate is at the pace that the applier has had so far.
    fn sequence_line(&self) -> String {
        let (applied, last) = (self.applied(), self.last_stored());
        let behind = Seqno::distance(applied, last);
        let applier = self.now.meters.iter().find(|it| it.stage == APPLY_STAGE);
        let pace = applier.and_then(|it| it.applying_micros?.checked_div(it.transactions));
        let estimate = match behind {
            0 => Some(0),
            _ => pace.map(|micros| micros.saturating_mul(behind) / 1000),
        };
        format!(
            "Sequence: {} last applied, {behind} transactions behind ({}-{} stored) estimate {} before synchronization",
            signed(applied),
            signed(self.now.report.first_stored),
            signed(last),
            short(estimate, 2)
        )
    }

    /// There are no filters, and nothing else is timed, so those columns stay empty.
    pub fn perf(&self) -> Shown {
        let time = |micros: Option<u64>| match micros {
            Some(micros) => short(Some(micros / 1000), 3),
            None => "-".into(),
        };
        let row = |meter: &Meter| {
            let parts = [meter.extraction_micros, meter.applying_micros];
            [
                meter.stage.clone(),
                signed(meter.seqno),
                time(
                    meter
                        .latency_millis
                        .map(|millis| millis.saturating_mul(1000)),
                ),
                meter.transactions.to_string(),
                time(meter.extraction_micros),
                time(None),
                time(meter.applying_micros),
                time(None),
                time(parts.into_iter().flatten().reduce(u64::saturating_add)),
            ]
        };
        let heading = [
            "Stage",
            "Seqno",
            "Latency",
            "Events",
            "Extraction",
            "Filtering",
            "Applying",
            "Other",
            "Total",
        ];
        let mut rows = vec![heading.map(String::from)];
        rows.extend(self.now.meters.iter().map(row));
        let uptime = short(Some(self.now.report.uptime_millis), 3);
        let mut lines = vec![format!("Statistics since the agent started {uptime} ago")];
        lines.extend(aligned(&rows));
        Shown {
            text: lines.join("\n"),
            json: json!(self.stages()),
        }
    }
}

/// The first column to the left, and the others to the right.
fn aligned<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; N]| {
        let cells = row.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("{cell:<0$}", width(column)),
            _ => format!("{cell:>0$}", width(column)),
        });
        cells.collect::<Vec<_>>().join(" | ")
    };
    rows.iter().map(line).collect()
}

fn listed(command: &str, blocks: &[Properties]) -> Shown {
    Shown {
        text: replicator::framed(command, blocks),
        json: json!(blocks),
    }
}

fn signed(seqno: Option<Seqno>) -> String {
    Seqno::signed(seqno).to_string()
}

/// Unknown is -1, as in `status`.
fn short(millis: Option<u64>, decimals: usize) -> String {
    let seconds = millis.map_or(-1.0, |millis| millis as f64 / 1000.0);
    format!("{seconds:.decimals$}s")
}

/// The server's number, which a fault quotes as `ERROR 1062`.
fn error_code(message: &str) -> Option<u16> {
    let (_, rest) = message.split_once("ERROR ")?;
    rest.split([' ', ':']).next()?.parse().ok()
}
