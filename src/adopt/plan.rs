//! Decides, from what the agents say of their servers, whether and how these can be adopted.

use scheelite_config::{Config, host_of};
use scheelite_proto::grpc::pb::adopt::{Channel, Mark, Marks, Survey, Tungsten};
use scheelite_proto::{EventId, NodeName};
use std::collections::BTreeMap;

#[cfg(test)]
mod tests;
mod text;

pub type Surveys = BTreeMap<NodeName, Survey>;

/// What has been replicating to a replica, and so knows its position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Native,
    Tungsten,
}

#[derive(Debug)]
pub struct Plan {
    pub primary: NodeName,
    /// Those whose position is known.
    pub replicas: BTreeMap<NodeName, Origin>,
    pub cautions: Vec<String>,
    pub obstacles: Vec<String>,
}

/// The one server that follows no other. `master` settles a doubt, and the plan then names the cause.
pub fn primary(config: &Config, surveys: &Surveys) -> NodeName {
    let leads = |(name, survey): &(&NodeName, &Survey)| {
        let mut rows = survey.tungsten.iter().flat_map(|tungsten| &tungsten.rows);
        survey.channels.is_empty() && rows.all(|row| is_host(&row.source_id, name.as_str()))
    };
    let leaders: Vec<_> = surveys.iter().filter(leads).collect();
    let writable: Vec<_> = leaders.iter().filter(|(_, it)| it.writable).collect();
    match (&leaders[..], &writable[..]) {
        ([(only, _)], _) | (_, [(only, _)]) => (*only).clone(),
        _ => config.first_primary.clone(),
    }
}

pub fn plan(config: &Config, surveys: &Surveys, primary: &NodeName) -> Plan {
    let mut plan = Plan {
        primary: primary.clone(),
        replicas: BTreeMap::new(),
        cautions: Vec::new(),
        obstacles: Vec::new(),
    };
    let Some(source) = surveys.get(primary) else {
        plan.obstacles.push(format!("{primary} has no server"));
        return plan;
    };
    for (name, survey) in surveys {
        let mut obstacles = on_any_server(name, survey, surveys, primary);
        if name == primary {
            obstacles.extend(on_primary(config, survey));
        } else {
            let origin = origin(survey).and_then(|origin| {
                obstacles.extend(on_channels(config, survey, primary, source));
                mark(survey, origin, primary).map(|_| origin)
            });
            match origin {
                Ok(origin) => drop(plan.replicas.insert(name.clone(), origin)),
                Err(why) => obstacles.push(why),
            }
        }
        let named = |text| format!("{name}: {text}");
        plan.obstacles.extend(obstacles.into_iter().map(named));
        let cautions = cautions(config, survey, surveys, name == primary);
        plan.cautions.extend(cautions.into_iter().map(named));
    }
    plan
}

impl Plan {
    pub fn marks(&self, surveys: &Surveys) -> Result<Marks, String> {
        let mut marks = Marks::default();
        for (name, survey) in surveys {
            if let Some(origin) = self.replicas.get(name) {
                let mark = mark(survey, *origin, &self.primary);
                let mark = mark.map_err(|why| format!("{name}: {why}"))?;
                marks.replicas.insert(name.to_string(), mark);
            }
        }
        Ok(marks)
    }

    /// Notes what the search of a replica's binlog and GTIDs has found.
    pub fn note_errant(&mut self, name: &NodeName, signs: &str, accepted: bool) {
        match accepted {
            true => {
                (self.cautions).push(format!("{name}: errant transactions are accepted: {signs}"))
            }
            false => self.obstacles.push(format!(
                "{name}: it has errant transactions: {signs}. If its data is right all the same, \
                 as a former primary's can be, give --accept-errant"
            )),
        }
    }
}

fn on_any_server(name: &NodeName, own: &Survey, all: &Surveys, primary: &NodeName) -> Vec<String> {
    let restart = |it: &String| format!("{it}; see to that in my.cnf, and restart it");
    let mut found: Vec<_> = own.obstacles.iter().map(restart).collect();
    if own.unfinished {
        found.push("an earlier adoption was cut off; run `scheelite adopt --undo`".into());
    }
    if all.get(primary).is_some_and(|it| it.mariadb != own.mariadb) {
        found.push("it is of another family of servers than the primary".into());
    }
    let twin = |(other, it): &(&NodeName, &Survey)| *other < name && it.server_id == own.server_id;
    if let Some((other, _)) = all.iter().find(twin) {
        found.push(format!("its server_id is that of {other}"));
    }
    if own.tungsten.as_ref().is_some_and(|it| it.sessions > 0) {
        found.push("a session is using Tungsten's schema; stop Tungsten on every host".into());
    }
    let members = all.values().filter(|it| it.acknowledges && name == primary);
    let outsiders = (own.semi_sync_readers as usize).saturating_sub(members.count());
    if outsiders > 0 {
        found.push(format!(
            "{outsiders} semi-sync replica(s) that are no members read its binlog, and would release \
             commits that no majority has; make them asynchronous, or KILL what is left of their dumps"
        ));
    }
    found
}

fn on_primary(config: &Config, survey: &Survey) -> Vec<String> {
    let mut found = survey.unalterable_events.clone();
    if !survey.channels.is_empty() {
        found.push("it is to be the primary, but is set up as a replica; remove that with RESET REPLICA ALL".into());
    }
    if !survey.writable {
        found.push("it is to be the primary, but is read-only".into());
    }
    if !survey.enabled_events.is_empty() && survey.scheduler != config.event_scheduler {
        found.push(format!(
            "it has events, and its scheduler is {}; give the service `event-scheduler = {}`",
            if survey.scheduler { "on" } else { "off" },
            survey.scheduler
        ));
    }
    found
}

fn origin(survey: &Survey) -> Result<Origin, String> {
    match (&survey.channels[..], &survey.tungsten) {
        ([], None) => {
            Err("it replicates neither natively nor by Tungsten, so its position is unknown".into())
        }
        ([], Some(_)) => Ok(Origin::Tungsten),
        ([only], Some(_)) if !only.applying => Err(
            "it has a position both as a native replica and from Tungsten; \
             start its replication, or remove that with RESET REPLICA ALL"
                .into(),
        ),
        ([_], _) => Ok(Origin::Native),
        _ => Err("it replicates from several sources".into()),
    }
}

fn on_channels(config: &Config, survey: &Survey, name: &NodeName, primary: &Survey) -> Vec<String> {
    let mut found = Vec::new();
    let harmless = format!("replicate_wild_ignore_table={}", tracking_tables(config));
    for channel in &survey.channels {
        if !follows(config, channel, name, primary) {
            found.push(format!(
                "its source, {}:{}, is not known to be the primary {name}; point it there, and let it connect",
                channel.source_host, channel.source_port
            ));
        }
        for filter in channel.filters.iter().filter(|it| **it != harmless) {
            found.push(format!(
                "it filters by {filter}, and a member holds all data"
            ));
        }
        if channel.delay_seconds > 0 {
            let delay = channel.delay_seconds;
            found.push(format!(
                "it is delayed by {delay} s, and a member cannot be"
            ));
        }
    }
    found
}

/// A replica that has not connected since it started knows its source only by address.
fn follows(config: &Config, channel: &Channel, name: &NodeName, primary: &Survey) -> bool {
    if !channel.source_uuid.is_empty() {
        return channel.source_uuid == primary.uuid;
    }
    if channel.source_id != 0 {
        return channel.source_id == primary.server_id;
    }
    let address = config.member(name).map(|it| host_of(&it.agent_address));
    let mut hosts = [name.as_str(), &primary.hostname]
        .into_iter()
        .chain(address);
    channel.source_port == primary.port && hosts.any(|host| is_host(&channel.source_host, host))
}

fn mark(survey: &Survey, origin: Origin, primary: &NodeName) -> Result<Mark, String> {
    match (origin, &survey.channels[..], &survey.tungsten) {
        (Origin::Native, [channel], _) if channel.temporary_tables > 0 && !channel.applying => Err(
            "its replication has temporary tables open, which later statements need; \
             try again once they are closed"
                .into(),
        ),
        (Origin::Native, [channel], _) => Ok(channel.mark.clone().unwrap_or_default()),
        (Origin::Tungsten, [], Some(tungsten)) => tungsten_mark(tungsten, primary),
        _ => Err("its replication has been changed meanwhile".into()),
    }
}

fn tungsten_mark(tungsten: &Tungsten, primary: &NodeName) -> Result<Mark, String> {
    const WAY_OUT: &str = "put its replicator online, let it catch up, and take it offline cleanly";
    let rows = tungsten.rows.first().zip(tungsten.rows.last());
    let Some((row, highest)) = rows.filter(|(lowest, _)| lowest.seqno >= 0) else {
        return Err(format!("trep_commit_seqno has no position; {WAY_OUT}"));
    };
    let why = if row.seqno != highest.seqno {
        let (low, high) = (row.seqno, highest.seqno);
        format!("its channels stopped between seqnos {low} and {high}, which leaves gaps")
    } else if tungsten.rows.iter().any(|row| !row.last_frag) {
        format!("it stopped inside seqno {}", row.seqno)
    } else if !is_host(&row.source_id, primary.as_str()) {
        format!(
            "its position is in the binlog of {:?}, not {primary}",
            row.source_id
        )
    } else {
        let event_id = row.event_id.parse::<EventId>();
        let event_id = event_id.map_err(|why| format!("in trep_commit_seqno, {why}"))?;
        return Ok(Mark {
            executed: Some(event_id.position.to_string()),
            gtids: None,
        });
    };
    Err(format!("{why}; {WAY_OUT}"))
}

fn cautions(config: &Config, survey: &Survey, all: &Surveys, primary: bool) -> Vec<String> {
    let mut found = Vec::new();
    let channels = all.values().flat_map(|it| &it.channels);
    let members = channels.filter(|it| it.connected && primary).count();
    let outsiders = (survey.readers as usize).saturating_sub(members);
    if outsiders > 0 {
        // The server goes on showing the dump of a replica that has stopped, until it has more to send.
        let mut channels = all.values().flat_map(|it| &it.channels);
        let doubt = primary && channels.any(|it| !it.connected);
        let about = if doubt { "up to " } else { "" };
        found.push(format!(
            "{about}{outsiders} other reader(s) of its binlog will meet changes to the tracking schema; \
             first give each replica among them replicate_wild_ignore_table={}",
            tracking_tables(config)
        ));
    }
    if primary && survey.settings.iter().any(|it| it.name == "binlog_format") {
        found.push("open sessions go on logging statements until they reconnect".into());
    }
    let errors = survey.channels.iter().filter(|it| !it.error.is_empty());
    found.extend(errors.map(|it| format!("its replication reports: {}", it.error)));
    found
}

fn tracking_tables(config: &Config) -> String {
    format!("{}.%", config.service.tracking_schema())
}

/// Either may lack its domain.
fn is_host(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.to_ascii_lowercase() + ".");
    one.starts_with(&other) || other.starts_with(&one)
}
