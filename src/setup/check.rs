//! `scheelite check`: asks every host and server, and changes nothing.

mod judge;

use crate::calls::{answer_within, channel};
use crate::{Conf, say};
use anyhow::{Context, Result, ensure};
use futures::future::{join_all, select_ok};
use judge::{Answer, Seen};
use mysql_async::{Conn, OptsBuilder};
use scheelite_config::{Config, Database, Member};
use scheelite_proto::grpc::FromWire;
use scheelite_proto::grpc::pb::{
    Empty, about_client::AboutClient, manager_client::ManagerClient,
    replicator_client::ReplicatorClient,
};
use scheelite_proto::{Holder, ServiceView, Timestamp};
use scheelite_replicator_agent::setup;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

const PATIENCE: Duration = Duration::from_secs(15);
const CONNECTOR_GRACE: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(200);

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
            let visits = join_all(config.members.iter().map(|it| visit(config, it)));
            let (seen, view) = tokio::join!(visits, view(config));
            judge::with_view(seen, view)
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
    // A firewall need let no other host through to it.
    let may_reach = config.connector.is_some() || config.local.as_ref() == Some(&member.name);
    let wanted = may_reach && examination.server.is_some() && !config.connectors.is_empty();
    let closed_port = match member.database.as_ref().filter(|_| wanted) {
        Some(database) => knock(member, database).await.err(),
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

/// The first that a manager gives with every connector in it, or else the last. Connectors that have
/// just started need a moment to be heard.
async fn view(config: &Config) -> Option<ServiceView> {
    let ask = async |member: &Member| {
        let mut manager = ManagerClient::new(channel(config, member, &member.manager_address)?);
        let view = answer_within(PATIENCE, manager.status(Empty {})).await?;
        anyhow::Ok(ServiceView::from_wire(view)?)
    };
    let is_whole = |view: &ServiceView| view.connectors.iter().all(|it| it.report.is_some());
    let deadline = Instant::now() + CONNECTOR_GRACE;
    loop {
        let first = select_ok(config.members.iter().map(|it| Box::pin(ask(it))));
        let (view, _) = first.await.ok()?;
        if is_whole(&view) || Instant::now() >= deadline {
            return Some(view);
        }
        sleep(LOOK_AGAIN).await;
    }
}

/// By a login that is denied, since a server blocks a host whose handshakes are cut short.
async fn knock(member: &Member, database: &Database) -> Result<()> {
    let login = OptsBuilder::default()
        .ip_or_hostname(member.host())
        .tcp_port(database.port)
        .prefer_socket(false)
        .user(Some("scheelite-check"));
    let connect = async {
        match timeout(PATIENCE, Conn::new(login)).await? {
            Err(error @ mysql_async::Error::Io(_)) => Err(error.into()),
            _ => anyhow::Ok(()),
        }
    };
    (connect.await).with_context(|| format!("its server cannot be reached at {}", database.address))
}
