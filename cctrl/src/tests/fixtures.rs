//! States of a service, as a manager would report them.

use scheelite_proto::*;

/// 2026-01-05 13:20:30 UTC.
const AFTERNOON: Timestamp = Timestamp(1_767_619_230_000);

pub fn name(name: &str) -> NodeName {
    name.parse().unwrap()
}

fn link(seqno: u64) -> Link {
    Link {
        seqno: Seqno(seqno),
        generation: Generation(2),
        source: name("db1"),
        position: "mysql-bin.000007:1234".parse().unwrap(),
    }
}

pub fn node(number: u16, role: Role) -> NodeView {
    let primary = role == Role::Primary;
    let agent = AgentReport {
        standing: Standing::Whole,
        replicator: ReplicatorState::Online,
        first_stored: Some(Seqno(0)),
        last_stored: Some(link(121)),
        committed: Some(Seqno(121)),
        applied: Some(link(if primary { 121 } else { 120 })),
        latency_millis: Some(if primary { 25 } else { 1410 }),
        upstream: (!primary).then(|| name("db1")),
        followers: Vec::from_iter(["db2", "db3"].map(name).into_iter().filter(|_| primary)),
        server: ServerReport {
            state: ServerState::Online,
            writable: primary,
            ..ServerReport::default()
        },
        uptime_millis: 900_100,
        ..AgentReport::default()
    };
    NodeView {
        name: name(&format!("db{number}")),
        role,
        state: DatasourceState::Online,
        cause: None,
        archive: false,
        standby: false,
        since: AFTERNOON,
        status: NodeStatus::Ok,
        reasons: Vec::new(),
        manager_address: format!("127.0.0.{number}:9997"),
        manager_online: true,
        agent: Some(agent),
    }
}

fn connector(host: &str, pid: Option<u64>) -> scheelite_proto::ConnectorView {
    let connections = |(node, created, active)| scheelite_proto::Connections {
        node: name(node),
        created,
        active,
    };
    let report = |pid| scheelite_proto::ConnectorReport {
        name: name(host),
        pid,
        version: "0.1.0".into(),
        certificate_expiry: None,
        revision: scheelite_proto::Revision(9),
        stopping: false,
        writers: 1,
        connections: [("db1", 12, 1), ("db2", 5, 3)].map(connections).into(),
    };
    scheelite_proto::ConnectorView {
        name: name(host),
        report: pid.map(report),
    }
}

pub fn healthy() -> ServiceView {
    ServiceView {
        service: "alpha".parse().unwrap(),
        manager: name("db1"),
        coordinator: Some(name("db2")),
        stale: None,
        policy: Policy::Automatic,
        maintenance: None,
        protection: ProtectionState::Protected,
        protection_reason: None,
        generation: Generation(2),
        epoch: Some(Seqno(100)),
        primary: Some(name("db1")),
        operation: None,
        alarms: Vec::new(),
        nodes: vec![
            node(1, Role::Primary),
            node(2, Role::Replica),
            node(3, Role::Replica),
        ],
        connectors: vec![connector("app1", Some(4242)), connector("app2", None)],
    }
}

pub fn switching(id: u64) -> Option<OperationView> {
    Some(OperationView {
        id: OperationId(id),
        description: "switch from db1 to db2".into(),
        step: "sealing the logs".into(),
    })
}

/// After a failover to db2: db1 has orphans, db3 cannot apply, and the host db4 is gone.
pub fn troubled() -> ServiceView {
    let mut old = NodeView {
        state: DatasourceState::Shunned,
        cause: Some("FAILED-OVER-TO-db2".into()),
        status: NodeStatus::Shunned,
        reasons: vec![
            "its binlog holds 3 transactions after mysql-bin.000007:0000000000001234 that the \
             service does not have. Load it afresh, then run `datasource db1 recover`"
                .into(),
            "its server is read-only".into(),
        ],
        ..node(1, Role::Primary)
    };
    let agent = old.agent.as_mut().unwrap();
    (agent.replicator, agent.latency_millis) = (ReplicatorState::Offline, None);
    agent.server.writable = false;
    let mut faulty = node(3, Role::Replica);
    faulty.status = NodeStatus::Diminished;
    let agent = faulty.agent.as_mut().unwrap();
    (agent.replicator, agent.applied) = (ReplicatorState::Error, None);
    agent.apply_fault = Some(Fault {
        seqno: Some(Seqno(0)),
        message: "error 1146 on the replica: table app.ledger does not exist".into(),
    });
    let gone = NodeView {
        state: DatasourceState::Failed,
        cause: Some("DATASERVER 'db4@alpha' STOPPED".into()),
        status: NodeStatus::Critical,
        manager_online: false,
        agent: None,
        ..node(4, Role::Replica)
    };
    ServiceView {
        policy: Policy::Manual,
        protection: ProtectionState::Unprotected,
        protection_reason: Some("no majority of logs is receiving".into()),
        primary: Some(name("db2")),
        operation: Some(OperationView {
            id: OperationId(4),
            description: "recovery of db3".into(),
            step: "starting its replicator".into(),
        }),
        alarms: vec!["commits are not replicated".into(), "db4 is silent".into()],
        nodes: vec![old, node(2, Role::Primary), faulty, gone],
        ..healthy()
    }
}

pub fn events() -> Vec<Event> {
    let event = |number, actor: &str, operation: Option<u64>, alarm, text: &str| Event {
        number,
        time: Timestamp(AFTERNOON.0 + number * 1000),
        actor: actor.into(),
        operation: operation.map(OperationId),
        alarm,
        text: text.into(),
    };
    vec![
        event(9, "ann@db1", None, false, "policy mode is now AUTOMATIC"),
        event(10, "manager@db2", None, true, "the server on db1 stopped"),
        event(11, "manager@db2", Some(3), false, "db2 is the primary"),
    ]
}
