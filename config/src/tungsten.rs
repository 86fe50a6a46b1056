//! The keys of `tungsten.ini` that have no effect here.

use crate::keys::Key;
use std::fmt;

const KEYS: &str = "user install-directory home-directory profile-script application-user application-password \
    application-schema auto-enable auto-recovery-delay-interval auto-recovery-max-attempts \
    auto-recovery-reset-interval start start-and-report install property remove-property preferred-path \
    slaves relay relay-source relay-directory role composite-datasources log log-slave-updates temp-directory \
    buffer-size consistency-policy directory hosts net-ssh-option privileged-master privileged-slave \
    rest-api deploy-systemd deploy-current-package root-command-prefix sudo delete-service host-name \
    metadata-directory security-directory track-schema-changes use-relative-latency \
    thl-port thl-protocol thl-interface thl-log-fsync thl-log-file-size thl-do-checksum thl-ssl \
    thl-log-connection-timeout connector-affinity connector-autoreconnect connector-autoreconnect-killed-connections \
    connector-bridge-mode connector-default-schema connector-delete-user-map connector-disconnect-timeout \
    connector-drop-after-max-connections connector-enable-proxy-protocol connector-listen-interface \
    connector-max-slave-latency connector-password connector-readonly connector-reset-when-affinity-back \
    connector-ro-addresses connector-rw-addresses connector-smartscale connector-smartscale-sessionid connector-user";

/// Of whole families of keys. None begins one of ours.
const BEGINNINGS: &str = "svc- repl- mgr- java- jmx- rmi- rest-api- replicator- manager-rest- manager-java- \
    manager-ssl datasource- dataservice- mysql- disable- enable- skip- backup- executable- router- \
    connector-rest- connector-ssl connector-client-ssl connector-server-ssl connector-driver connector-java- \
    connector-api";

/// Those whose work a key of ours does, though not always with the same values.
const SUCCESSORS: [(&str, Key); 6] = [
    (
        "connector-enable-proxy-protocol",
        Key::ConnectorProxyProtocol,
    ),
    ("connector-listen-interface", Key::ConnectorListenAddress),
    ("connector-max-slave-latency", Key::MaxAppliedLatency),
    ("connector-disconnect-timeout", Key::ConnectorSwitchGrace),
    ("thl-log-file-size", Key::ThlFileSize),
    ("thl-port", Key::AgentPort),
];

/// A line of the file that is passed over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdleKey {
    pub line: usize,
    pub section: String,
    pub key: String,
}

impl fmt::Display for IdleKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, section, key } = self;
        write!(
            f,
            "line {line}: [{section}] {key} is Tungsten's, and has no effect here"
        )?;
        let successor = SUCCESSORS.iter().find(|(theirs, _)| theirs == key);
        successor.map_or(Ok(()), |(_, ours)| write!(f, "; see `{ours}`"))
    }
}

/// `name` is in lower case, with dashes. One that is near a key of ours is more likely a slip.
pub(crate) fn is_idle(name: &str, near_ours: bool) -> bool {
    let in_family = BEGINNINGS.split(' ').any(|start| name.starts_with(start));
    KEYS.split(' ').any(|key| key == name) || (in_family && !near_ours)
}

/// It is for replicators outside a cluster.
pub(crate) const IDLE_SECTION: &str = "defaults.replicator";
