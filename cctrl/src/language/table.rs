//! Every command, and every Tungsten command that is refused by name.

use super::{Action, OPERATION_TIMEOUT};
use scheelite_proto::{
    BinlogPosition, Command, Condition, DatasourceAction as Datasource, Designation, Method,
    NodeName, Policy, Provision, Purge, Rebuild, ReplicatorAction as Replicator, Restored, Scope,
    Terms,
};

use std::time::Duration;

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const EVENTS_SHOWN: u32 = 20;

/// One way to spell a command.
pub struct Form {
    /// Words in capitals stand for arguments, and brackets hold what may be left out.
    pub usage: &'static str,
    /// The first sentence is the summary.
    pub help: &'static str,
    /// None only if it needs an argument that `usage` does not require.
    pub build: fn(Arguments) -> Option<Action>,
}

#[derive(Default)]
pub struct Arguments {
    pub host: Option<NodeName>,
    pub source: Option<NodeName>,
    pub method: Option<Method>,
    pub at: Option<BinlogPosition>,
    pub service: Option<String>,
    pub scope: Scope,
    pub count: Option<u32>,
    pub timeout: Option<Duration>,
    pub reason: Option<String>,
    pub dir: Option<String>,
    pub long: bool,
    pub dry_run: bool,
    /// What `help` has to say about COMMAND.
    pub help: Option<String>,
}

pub const FORMS: &[Form] = &[
    Form {
        usage: "ls [-l] [HOST]",
        help: "Show the service, or one datasource. -l adds each replicator's properties. \
               Without a majority of managers it shows the last known state, and says so.",
        build: |Arguments { long, host, .. }| Some(Action::Ls { long, host }),
    },
    Form {
        usage: "ls -w",
        help: "Watch the service until Ctrl-C. Every second it shows the members with their lag, \
               the throughput, the running operation and the newest events.",
        build: |_| Some(Action::Watch),
    },
    Form {
        usage: "members",
        help: "List the managers and their addresses.",
        build: |_| Some(Action::Members),
    },
    Form {
        usage: "events [N]",
        help: "Show the end of the audit log. N is how many entries, 20 unless given.",
        build: |given| Some(Action::Events(given.count.unwrap_or(EVENTS_SHOWN))),
    },
    Form {
        usage: "set policy automatic",
        help: "Fail over and recover unasked. \
               This also puts OFFLINE datasources and replicators online again.",
        build: |_| send(Command::SetPolicy(Policy::Automatic)),
    },
    Form {
        usage: "set policy manual",
        help: "Detect faults, then wait for you.",
        build: |_| send(Command::SetPolicy(Policy::Manual)),
    },
    Form {
        usage: "set policy maintenance [for TIMEOUT] [reason TEXT]",
        help: "Only watch. No role changes and nothing is repaired unless you ask. With a time, \
               such as 2h, the policy before it then comes back. TEXT is a word, or stands in quotes.",
        build: |Arguments {
                    timeout, reason, ..
                }| {
            let millis = timeout.and_then(|time| time.as_millis().try_into().ok());
            send(match (millis, reason) {
                (None, None) => Command::SetPolicy(Policy::Maintenance),
                (millis, reason) => Command::Maintain(Terms { millis, reason }),
            })
        },
    },
    Form {
        usage: "switch [to HOST] [--dry-run]",
        help: "Move the primary role, losing nothing. Writes pause meanwhile. \
               Without a host, the managers choose the replica. A dry run only says what it would do.",
        build: |given| match given.dry_run {
            true => send(Command::DrySwitch(given.host)),
            false => send(Command::Switch(given.host)),
        },
    },
    Form {
        usage: "failover [to HOST] [--dry-run]",
        help: "Replace a FAILED primary. Without a host, the managers choose the replica. \
               A dry run only says what it would do.",
        build: |given| match given.dry_run {
            true => send(Command::DryFailover(given.host)),
            false => send(Command::Failover(given.host)),
        },
    },
    Form {
        usage: "explain",
        help: "Say what would happen if the primary died. If it has, say why nothing is being done.",
        build: |_| send(Command::Explain),
    },
    Form {
        usage: "clear backoff",
        help: "Let the next failover begin at once. Failovers in a row are otherwise held back longer and longer.",
        build: |_| send(Command::ClearBackoff),
    },
    Form {
        usage: "recover",
        help: "Repair every node that is out of service.",
        build: |_| send(Command::Recover),
    },
    Form {
        usage: "recover master using HOST",
        help: "Make it the primary of a service that has none at work. After `set force true` this needs no \
               majority: the service goes on from what that host holds, and the rest is lost. Stop the other hosts first.",
        build: |given| send(Command::RecoverUsing(given.host?)),
    },
    Form {
        usage: "recover primary using HOST",
        help: "The same as `recover master using`.",
        build: |given| send(Command::RecoverUsing(given.host?)),
    },
    Form {
        usage: "release commits",
        help: "Let writes go on UNPROTECTED while no majority answers. It ends when one does. \
               If the others have promoted another node, these commits are left behind.",
        build: |_| send(Command::ReleaseCommits),
    },
    Form {
        usage: "add HOST",
        help: "Make it a member. It must be in every host's configuration, with its daemons running \
               and, unless it is a witness, a backup in its database.",
        build: |given| send(Command::Add(given.host?)),
    },
    Form {
        usage: "rm HOST",
        help: "Remove a member, dead or alive. Its data is left as it is.",
        build: |given| send(Command::Remove(given.host?)),
    },
    Form {
        usage: "datasource HOST online",
        help: "Let it serve clients.",
        build: |given| datasource(given, Datasource::Online),
    },
    Form {
        usage: "datasource HOST offline",
        help: "Mark it as not serving clients. The AUTOMATIC policy undoes this.",
        build: |given| datasource(given, Datasource::Offline),
    },
    Form {
        usage: "datasource HOST shun",
        help: "Take it out of service until told. Replication goes on, and no policy undoes it.",
        build: |given| datasource(given, Datasource::Shun),
    },
    Form {
        usage: "datasource HOST drain [TIMEOUT]",
        help: "Shun a replica, but leave its open connections alone. With a time, wait for them to end, \
               and close those that are left after it.",
        build: |given| send(Command::Drain(given.host?, given.timeout)),
    },
    Form {
        usage: "datasource HOST connections [-l]",
        help: "Count its open connections through the connectors. -l adds a line for each connector.",
        build: |Arguments { long, host, .. }| Some(Action::Connections { long, host: host? }),
    },
    Form {
        usage: "datasource HOST welcome",
        help: "Lift a shun. After `set force true` it also accepts writes that were made \
               directly on a replica, which bar it from promotion.",
        build: |given| datasource(given, Datasource::Welcome),
    },
    Form {
        usage: "datasource HOST recover",
        help: "Repair it and rejoin it as a replica. What a former primary holds and the service does not is \
               saved and undone. Where that cannot be exact, it is refused.",
        build: |given| datasource(given, Datasource::Recover),
    },
    Form {
        usage: "datasource HOST recover at FILE:OFFSET",
        help: "Rejoin it after loading a dump of a primary. \
               The coordinates are those that the dump names in its first lines.",
        build: |given| restored(given, true),
    },
    Form {
        usage: "datasource HOST restored [at FILE:OFFSET]",
        help: "Only record the position of its backup. This is for a shunned node whose replicator is \
               offline, before a recovery to a point in time.",
        build: |given| restored(given, false),
    },
    Form {
        usage: "datasource HOST provision [from SOURCE] [using METHOD]",
        help: "Erase its database, copy a live node's, and rejoin it. Without a source, the managers choose. \
               METHOD is mysqldump, mariadb-backup or mysqlclone.",
        build: |given| {
            send(Command::Provision(Provision {
                node: given.host?,
                source: given.source,
                method: given.method,
                threads: 0,
            }))
        },
    },
    Form {
        usage: "cancel provision",
        help: "End the copy that is under way. Its target stays shunned until it is provisioned again.",
        build: |_| send(Command::CancelProvision),
    },
    Form {
        usage: "datasource HOST fail",
        help: "Mark it FAILED. Under the AUTOMATIC policy, a FAILED primary is replaced.",
        build: |given| datasource(given, Datasource::Fail),
    },
    Form {
        usage: "datasource HOST orphans",
        help: "List the orphans that it has saved. They are what it held as the primary that the service does not have.",
        build: |given| send(Command::Orphans(given.host?)),
    },
    Form {
        usage: "datasource HOST set archive",
        help: "Never promote it.",
        build: |given| send(Command::Designate(given.host?, Designation::Archive, true)),
    },
    Form {
        usage: "datasource HOST clear archive",
        help: "Let it be promoted again.",
        build: |given| send(Command::Designate(given.host?, Designation::Archive, false)),
    },
    Form {
        usage: "datasource HOST set standby",
        help: "Prefer the other replicas. It is promoted if you name it, or if they are unfit or far behind.",
        build: |given| send(Command::Designate(given.host?, Designation::Standby, true)),
    },
    Form {
        usage: "datasource HOST clear standby",
        help: "Make it an ordinary replica again.",
        build: |given| send(Command::Designate(given.host?, Designation::Standby, false)),
    },
    Form {
        usage: "replicator HOST online",
        help: "Start replicating. This also clears an error.",
        build: |given| replicator(given, Replicator::Online),
    },
    Form {
        usage: "replicator HOST offline",
        help: "Stop replicating. On the primary this leaves the service UNPROTECTED. \
               The AUTOMATIC policy undoes it.",
        build: |given| replicator(given, Replicator::Offline),
    },
    Form {
        usage: "replicator HOST restart",
        help: "Stop replicating and start again.",
        build: |given| replicator(given, Replicator::Restart),
    },
    Form {
        usage: "replicator HOST status",
        help: "Show its state, positions and last error.",
        build: |given| Some(Action::ReplicatorStatus(given.host?)),
    },
    Form {
        usage: "cluster heartbeat",
        help: "Write a marker transaction on the primary.",
        build: |_| send(Command::Heartbeat),
    },
    Form {
        usage: "cluster check [TABLES]",
        help: "Compare each replica's data with the primary's. TABLES is `db` or `db.table`; \
               without it, every application schema is compared. It runs under load, changes \
               no data, and fails if a replica differs or cannot be checked.",
        build: |given| send(Command::Check(given.scope)),
    },
    Form {
        usage: "cluster [topology] validate",
        help: "Warn of whatever would defeat a failover or a repair. Each warning is a line that begins with WARNING.",
        build: |_| send(Command::Validate),
    },
    Form {
        usage: "rebuild thl [from DIR] [--dry-run]",
        help: "Give replicas the records that the primary's log has lost. They come from other logs or from \
               binlogs, and nobody is paused. DIR holds restored binlog files. A dry run checks them and shows the plan.",
        build: |Arguments { dir, dry_run, .. }| send(Command::Rebuild(Rebuild { dir, dry_run })),
    },
    Form {
        usage: "purge thl [--dry-run]",
        help: "Remove the log files that no member needs. It says who holds back the rest.",
        build: |given| purge(false, given),
    },
    Form {
        usage: "purge binlogs [--dry-run]",
        help: "Remove the binlog files that no member and no repair needs. It says who holds back the rest.",
        build: |given| purge(true, given),
    },
    Form {
        usage: "wait HOST online [[timeout] TIMEOUT]",
        help: "Wait until it is online. That is its datasource, replicator and server; \
               a primary must also take writes. TIMEOUT is 60s unless given.",
        build: |given| wait(Condition::Online(given.host?), given.timeout),
    },
    Form {
        usage: "wait HOST caught-up [[timeout] TIMEOUT]",
        help: "Wait until it has caught up. It has then applied all that the primary had \
               written when the wait began. TIMEOUT is 60s unless given.",
        build: |given| wait(Condition::CaughtUp(given.host?), given.timeout),
    },
    Form {
        usage: "wait protected [[timeout] TIMEOUT]",
        help: "Wait until the service is PROTECTED. TIMEOUT is 60s unless given.",
        build: |given| wait(Condition::Protected, given.timeout),
    },
    Form {
        usage: "wait operation [[timeout] TIMEOUT]",
        help: "Follow the running operation. It prints the steps of a switch, failover or \
               recovery, and fails if that fails. TIMEOUT is a day unless given.",
        build: |given| {
            wait(
                Condition::Operation,
                given.timeout.or(Some(OPERATION_TIMEOUT)),
            )
        },
    },
    Form {
        usage: "set force true",
        help: "In this session, let `failover` replace a live or unfenced primary, `welcome` accept errant writes, \
               `recover` take a copy that was cut short, and `recover master using` do without a majority.",
        build: |_| Some(Action::Force(true)),
    },
    Form {
        usage: "set force false",
        help: "Obey every safety check again.",
        build: |_| Some(Action::Force(false)),
    },
    Form {
        usage: "expert",
        help: "Stop asking before risky commands. This lasts for the session.",
        build: |_| Some(Action::Expert),
    },
    Form {
        usage: "use SERVICE",
        help: "Enter a service.",
        build: |given| Some(Action::Use(given.service)),
    },
    Form {
        usage: "cd SERVICE",
        help: "Enter a service, or leave it with `cd ..`. At `/`, `ls` lists the services.",
        build: |given| Some(Action::Use(given.service)),
    },
    Form {
        usage: "help [COMMAND]",
        help: "List the commands, or explain one.",
        build: |given| {
            Some(Action::Help(
                given.help.unwrap_or_else(super::help::overview),
            ))
        },
    },
    Form {
        usage: "quit",
        help: "Leave cctrl.",
        build: |_| Some(Action::Quit),
    },
    Form {
        usage: "exit",
        help: "Leave cctrl.",
        build: |_| Some(Action::Quit),
    },
];

fn send(command: Command) -> Option<Action> {
    Some(Action::Send(command))
}

fn purge(binlogs: bool, Arguments { dry_run, .. }: Arguments) -> Option<Action> {
    send(Command::Purge(Purge { binlogs, dry_run }))
}

fn restored(given: Arguments, recover: bool) -> Option<Action> {
    let (node, at) = (given.host?, given.at);
    send(Command::Restored(Restored { node, at, recover }))
}

fn datasource(given: Arguments, action: Datasource) -> Option<Action> {
    send(Command::Datasource(given.host?, action))
}

fn replicator(given: Arguments, action: Replicator) -> Option<Action> {
    send(Command::Replicator(given.host?, action))
}

fn wait(condition: Condition, timeout: Option<Duration>) -> Option<Action> {
    send(Command::Wait(condition, timeout.unwrap_or(WAIT_TIMEOUT)))
}

/// How Tungsten's other commands begin, and what to say about them.
pub const ABSENT: &[(&[&str], &str)] = &[
    (
        &["admin", "logical", "physical"],
        "means nothing in Scheelite, which has one mode with every command in it",
    ),
    (
        &[
            "set master",
            "set primary",
            "recover using",
            "datasource HOST master",
            "datasource HOST primary",
            "datasource HOST slave",
            "datasource HOST replica",
            "replicator HOST master",
            "replicator HOST primary",
            "replicator HOST slave",
            "replicator HOST replica",
        ],
        "is not available: the managers assign roles. \
         Use `switch to HOST`, `failover to HOST` or `datasource HOST recover`",
    ),
    (
        &["replicator HOST start", "replicator HOST stop", "service"],
        "is not available: the managers start and stop no processes. \
         Use the host's service manager, or `replicator HOST online` and `offline`",
    ),
    (
        &[
            "create composite",
            "drop composite",
            "replicator HOST relay",
        ],
        "is not in this version of Scheelite, which has no composite services",
    ),
    (
        &["router"],
        "is not available: connectors obey the datasources' states, and `ls` shows them. \
         SIGTERM drains a connector",
    ),
    (
        &["ls resources", "ls services", "show topology", "ping"],
        "is not in this version of Scheelite. `ls` and `members` show the service's health",
    ),
    (
        &["cluster flush"],
        "is not in this version of Scheelite. Use `wait HOST caught-up`",
    ),
    (
        &["cluster online", "cluster offline"],
        "is not in this version of Scheelite. Use `datasource HOST online` or `offline` on each",
    ),
    (
        &["datasource HOST backup", "datasource HOST restore"],
        "is not in this version of Scheelite. Use `datasource HOST provision`, \
         or restore a backup of your own and run `datasource HOST recover`",
    ),
];
