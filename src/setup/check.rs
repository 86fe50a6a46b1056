//! `scheelite check`: asks every host and server, and changes nothing.

mod judge;

use crate::calls::{answer_within, channel};
use crate::{Conf, say};
use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use judge::{Answer, Seen};
use scheelite_config::{Config, Member};
use scheelite_proto::grpc::pb::{
    Empty, about_client::AboutClient, replicator_client::ReplicatorClient,
};
use scheelite_proto::{Holder, Timestamp};
use scheelite_replicator_agent::setup;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    conf: Conf,
    /// Only this host's files and server, as before its daemons are started
    #[arg(long)]
    local: bool,
}

impl Check {
    pub async fn run(self) -> Result<()> {
        let (text, problems) = report(&self.conf.load()?, self.local).await?;
        say!("{text}")?;
        ensure!(problems == 0, "problems found: {problems}");
        Ok(say!("No problem found.")?)
    }
}

/// The text, and how many problems it tells of.
pub async fn report(config: &Config, local_only: bool) -> Result<(String, usize)> {
    let seen = match local_only {
        true => vec![alone(config).await?],
        false => {
            // Or a fault in this program's own certificate would be laid to every host.
            if let Some(keyring) = &config.keyring {
                keyring.identity()?;
            }
            join_all(config.members.iter().map(|it| visit(config, it))).await
        }
    };
    let findings = judge::findings(config, &seen, Timestamp::now());
    let hosts = seen.iter().map(ToString::to_string);
    let notes = config.idle_keys.iter().map(|it| format!("NOTE: {it}"));
    let lines: Vec<_> = hosts
        .chain(notes)
        .chain(findings.iter().map(ToString::to_string))
        .collect();
    Ok((lines.join("\n"), findings.len()))
}

/// As its daemons would find things.
async fn alone(config: &Config) -> Result<Seen> {
    let member = config.daemon_member()?;
    if let Some(keyring) = &config.keyring {
        keyring.take_up(Holder::Node, member.name.as_str())?;
    }
    let examination = match &member.database {
        Some(database) => Some(setup::examine(config, database).await?),
        None => None,
    };
    Ok(Seen {
        examination,
        certificate_expiry: config.tls().and_then(|it| it.expiry()),
        ..Seen::of(&member.name)
    })
}

async fn visit(config: &Config, member: &Member) -> Seen {
    let (manager, agent) = tokio::join!(
        introduce(config, member, &member.manager_address),
        introduce(config, member, &member.agent_address)
    );
    let examination = match (
        &member.database,
        channel(config, member, &member.agent_address),
    ) {
        (Some(_), Ok(channel)) if agent.is_ok() => {
            answer_within(PATIENCE, ReplicatorClient::new(channel).examine(Empty {})).await
        }
        (Some(database), _) if config.local.as_ref() == Some(&member.name) => {
            setup::examine(config, database).await
        }
        _ => Ok(Default::default()),
    };
    let examination = examination.unwrap_or_else(judge::unexamined);
    let wanted = examination.server.is_some() && !config.connectors.is_empty();
    let closed_port = match member.database.as_ref().filter(|_| wanted) {
        Some(database) => knock(&database.address).await.err(),
        None => None,
    };
    let expiries =
        (manager.iter().chain(&agent)).filter_map(|it| it.introduction.certificate_expiry);
    Seen {
        certificate_expiry: expiries.min().map(Timestamp),
        daemons: vec![
            ("manager", member.manager_address.clone(), manager),
            ("agent", member.agent_address.clone(), agent),
        ],
        examination: Some(examination),
        closed_port: closed_port.map(|error| format!("{error:#}")),
        ..Seen::of(&member.name)
    }
}

async fn introduce(config: &Config, member: &Member, address: &str) -> Result<Answer> {
    let channel = channel(config, member, address)?;
    let asked = Timestamp::now();
    let introduction =
        answer_within(PATIENCE, AboutClient::new(channel).introduce(Empty {})).await?;
    Ok(Answer {
        introduction,
        asked,
        answered: Timestamp::now(),
    })
}

async fn knock(address: &str) -> Result<()> {
    let connect = async { anyhow::Ok(timeout(PATIENCE, TcpStream::connect(address)).await??) };
    (connect.await.map(drop)).with_context(|| format!("its server cannot be reached at {address}"))
}
