//! Who may call what.

use crate::{Command, Condition, ServiceName};

/// What a certificate entitles its holder to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Holder {
    /// A member's manager and agent.
    Node,
    Connector,
    Operator,
    Viewer,
    /// A database server, which calls nothing.
    Server,
}

/// The subject of a certificate: its O, OU and CN.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub service: ServiceName,
    pub holder: Holder,
    pub name: String,
}

/// The beginnings of gRPC paths. `Execute` is judged again by its command.
const FOR_VIEWERS: [&str; 9] = [
    "/grpc.health.",
    "/grpc.reflection.",
    "/scheelite.v1.About/Introduce",
    "/scheelite.v1.Manager/Status",
    "/scheelite.v1.Manager/Events",
    "/scheelite.v1.Manager/Execute",
    "/scheelite.v1.Replicator/Inspect",
    "/scheelite.v1.Replicator/Locate",
    "/scheelite.v1.Replicator/Examine",
];
const FOR_OPERATORS: [&str; 5] = [
    "/scheelite.v1.About/",
    "/scheelite.v1.Replicator/",
    "/scheelite.v1.Purging/",
    "/scheelite.v1.adopt.Native/",
    "/scheelite.v1.adopt.Custody/",
];
const FOR_CONNECTORS: [&str; 1] = ["/scheelite.v1.Routing/"];

impl Holder {
    /// A path that no list has is for nodes only.
    pub fn may_call(self, path: &str) -> bool {
        let among = |list: &[&str]| list.iter().any(|start| path.starts_with(start));
        match self {
            Self::Node => true,
            Self::Operator => among(&FOR_VIEWERS) || among(&FOR_OPERATORS),
            Self::Connector => among(&FOR_VIEWERS) || among(&FOR_CONNECTORS),
            Self::Viewer => among(&FOR_VIEWERS),
            Self::Server => false,
        }
    }

    pub fn may_run(self, command: &Command) -> bool {
        use Command::{DryFailover, DrySwitch, Explain, Validate, Wait};
        let only_reads = match command {
            // That one commits a heartbeat.
            Wait(condition, _) => !matches!(condition, Condition::CaughtUp(_)),
            other => matches!(other, DrySwitch(_) | DryFailover(_) | Explain | Validate),
        };
        only_reads || matches!(self, Self::Node | Self::Operator)
    }
}

impl Identity {
    pub fn refusal(&self, what: &str) -> String {
        let Self { holder, name, .. } = self;
        format!("the certificate of {name} has the role {holder}, which may not {what}")
    }
}
