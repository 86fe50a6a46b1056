//! trepctl's command line.

use super::stops::{self, Wanted};
use crate::tool::{Common, Error, Site};
use clap::{Args, Parser, Subcommand, ValueEnum};
use scheelite_proto::{EventId, NodeName, Seqno, Span, Timestamp};
use std::time::Duration;

const AFTER_HELP: &str = "\
Flags take one dash or two. Errors are printed on stdout, and the exit code is then 1.

Examples:
  trepctl qs -r 5
  trepctl -host db2 status -json
  trepctl online -skip-seqno 10,12-14
  trepctl online -until-time 2026-01-05_09:15:00Z
  trepctl wait -state ONLINE -limit 60";

const ONLINE_EXAMPLES: &str = "\
Examples:
  trepctl online
  trepctl online -until-seqno 1041
  trepctl online -from-event mysql-bin.000011:4723";

/// Shows and controls one member's replicator
#[derive(Debug, Parser)]
#[command(name = "trepctl", version, after_help = AFTER_HELP)]
pub struct Trepctl {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) common: Common,
    /// The member that is meant [default: this host]
    #[arg(long, global = true, display_order = 100)]
    host: Option<NodeName>,
    /// Its agent's port, if that is not the configured one
    #[arg(long, global = true, display_order = 100, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Try to reach the agent this many more times, a second apart
    #[arg(
        long,
        global = true,
        display_order = 100,
        value_name = "N",
        default_value_t = 0
    )]
    pub(super) retry: u32,
    /// Say which configuration and agent are used
    #[arg(long, global = true, display_order = 100)]
    pub(super) verbose: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show the replicator's properties
    #[command(after_help = "Example:\n  trepctl status -name stages -r 2 -c 10")]
    Status {
        /// Show one part in detail
        #[arg(long)]
        name: Option<Part>,
        #[command(flatten)]
        repeat: Repeat,
    },
    /// Show the state, the latency and the backlog in a few lines
    Qs {
        #[command(flatten)]
        repeat: Repeat,
    },
    /// Show a summary of the service's replicator
    Services {
        /// With all of its properties
        #[arg(long)]
        full: bool,
    },
    /// Show what each stage has done since the agent started
    Perf {
        #[command(flatten)]
        repeat: Repeat,
    },
    /// Put the replicator online
    #[command(after_help = ONLINE_EXAMPLES)]
    Online(Box<Online>),
    /// Take the replicator offline, and withdraw its stops and skips
    Offline {
        /// Abandon the transactions that are being applied
        #[arg(long)]
        immediate: bool,
        /// The configuration has one service, so this is the default
        #[arg(long = "all-services")]
        _all_services: bool,
        /// Answer any question with yes
        #[arg(short)]
        yes: bool,
    },
    /// Take the replicator offline at the first of some points
    #[command(after_help = "Example:\n  trepctl offline-deferred -at-heartbeat backup")]
    OfflineDeferred {
        #[command(flatten)]
        at: At,
        /// Answer any question with yes
        #[arg(short)]
        yes: bool,
    },
    /// Write a marker transaction on the primary
    Heartbeat {
        /// What -at-heartbeat and -until-heartbeat know it by
        #[arg(long, default_value = "DEFAULT")]
        name: String,
    },
    /// Wait until the primary's log holds all that its database has committed
    Flush {
        /// Give up after this many seconds; 0 is never
        #[arg(long, value_name = "SECONDS", default_value_t = 0)]
        limit: u64,
    },
    /// Wait for a state or a seqno
    #[command(after_help = "Example:\n  trepctl wait -applied 1041 -limit 60")]
    Wait(Wait),
    /// Erase the log and the position of an offline replicator
    Reset(Reset),
    /// List the members that receive the log from this one
    Clients,
    /// Show the version
    Version,
    #[command(external_subcommand)]
    Other(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Part {
    Tasks,
    Stages,
    Stores,
    Watches,
    Services,
    #[value(hide = true)]
    Shards,
    #[value(hide = true)]
    ChannelAssignments,
}

#[derive(Debug, Default, Args)]
pub struct Repeat {
    /// Show it again at this interval
    #[arg(short = 'r', value_name = "SECONDS", value_parser = interval)]
    pub interval: Option<Duration>,
    /// Show it this many times
    #[arg(short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub count: Option<u64>,
}

#[derive(Debug, Args)]
pub struct Online {
    /// On a replica, follow a log that differs. On the primary, accept a new numbering
    #[arg(long)]
    pub force: bool,
    /// On the primary: extract what follows this event
    #[arg(long, value_name = "EVENT")]
    pub from_event: Option<EventId>,
    /// On the primary: give the next transaction seqno N+1
    #[arg(long, value_name = "N", conflicts_with = "from_event", value_parser = seqno)]
    pub base_seqno: Option<Seqno>,
    /// On a replica: do not apply these, such as 10,12-14
    #[arg(long, value_name = "SEQNOS", value_delimiter = ',')]
    pub skip_seqno: Vec<Span>,
    /// Go offline after this transaction
    #[arg(long, value_name = "N", value_parser = seqno)]
    until_seqno: Option<Seqno>,
    /// Go offline after the transaction that ends here
    #[arg(long, value_name = "EVENT")]
    until_event: Option<EventId>,
    /// Go offline after a heartbeat of this name, or of any
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = stops::ANY)]
    until_heartbeat: Option<String>,
    /// Go offline before the first transaction of this time or later
    #[arg(long, value_name = "YYYY-MM-DD_hh:mm:ss", value_parser = stops::time)]
    until_time: Option<Timestamp>,
    /// The configuration has one service, so this is the default
    #[arg(long = "all-services")]
    _all_services: bool,
    /// Answer any question with yes
    #[arg(short)]
    pub yes: bool,
    #[arg(long, hide = true)]
    pub no_checksum: bool,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    pub provision: Option<String>,
}

#[derive(Debug, Args)]
#[group(required = true)]
pub struct At {
    /// After this transaction
    #[arg(long, value_name = "N", value_parser = seqno)]
    at_seqno: Option<Seqno>,
    /// After the transaction that ends here
    #[arg(long, value_name = "EVENT")]
    at_event: Option<EventId>,
    /// After a heartbeat of this name, or of any
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = stops::ANY)]
    at_heartbeat: Option<String>,
    /// Before the first transaction of this time or later
    #[arg(long, value_name = "YYYY-MM-DD_hh:mm:ss", value_parser = stops::time)]
    at_time: Option<Timestamp>,
}

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("condition").required(true))]
pub struct Wait {
    /// Such as ONLINE, OFFLINE:ERROR, or OFFLINE for both of its kinds
    #[arg(long, group = "condition", value_parser = super::watch::state)]
    pub state: Option<String>,
    /// Until this transaction has been applied, or on the primary extracted
    #[arg(long, group = "condition", value_name = "N", value_parser = seqno)]
    pub applied: Option<Seqno>,
    /// Give up after this many seconds. 0 is never, but a state is awaited for at most 1800
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    pub limit: u64,
}

#[derive(Debug, Args)]
pub struct Reset {
    /// Both the log and the position, which is the default
    #[arg(long)]
    pub all: bool,
    /// The log
    #[arg(long)]
    pub thl: bool,
    /// The position in trep_commit_seqno
    #[arg(long)]
    pub db: bool,
    /// Ask no question
    #[arg(short)]
    pub yes: bool,
    #[arg(long, hide = true)]
    pub relay: bool,
}

impl Trepctl {
    pub(super) fn site(&self) -> Result<Site, Error> {
        let config = self.common.config()?;
        let is_this_host = |host: &&NodeName| {
            config.member(host).is_none() && ["localhost", "127.0.0.1"].contains(&host.as_str())
        };
        let mut site = match self.host.as_ref().filter(|host| !is_this_host(host)) {
            Some(host) => Site::of(config, host)?,
            None => Site::local(config)?,
        };
        let address = &mut site.member.agent_address;
        if let Some(port) = self.port {
            *address = scheelite_config::with_port(address, port);
        }
        Ok(site)
    }
}

impl Online {
    pub fn until(&self) -> Wanted {
        Wanted {
            seqno: self.until_seqno,
            event: self.until_event.clone(),
            heartbeat: self.until_heartbeat.clone(),
            time: self.until_time,
        }
    }
}

impl From<At> for Wanted {
    fn from(at: At) -> Self {
        Self {
            seqno: at.at_seqno,
            event: at.at_event,
            heartbeat: at.at_heartbeat,
            time: at.at_time,
        }
    }
}

/// The tracking table's column is signed.
pub fn seqno(text: &str) -> Result<Seqno, String> {
    let number = text.parse::<i64>().ok().filter(|number| *number < i64::MAX);
    let number = number.and_then(|number| u64::try_from(number).ok());
    number
        .map(Seqno)
        .ok_or_else(|| "a seqno is a whole number, from 0".into())
}

fn interval(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds: &f64| *seconds > 0.0);
    (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
        .ok_or_else(|| "an interval is a number of seconds above 0".into())
}
