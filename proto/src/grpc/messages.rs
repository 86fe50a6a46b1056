//! The structs and enums whose protobuf twins have the same names and members.

use super::pb;
use super::wire::{FromWire, IntoWire, WireError, convert, required};

macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        convert!(
            crate::$name as pb::$name,
            |value| pb::$name { $($field: value.$field.into_wire()),* },
            |wire| Ok(Self { $($field: FromWire::from_wire(wire.$field)?),* })
        );
        required!($name);
    )*};
}

macro_rules! enums {
    ($($name:ident { $($variant:ident),* })*) => {$(
        convert!(
            crate::$name as i32,
            |value| match value { $(Self::$variant => pb::$name::$variant.into()),* },
            |wire| match pb::$name::try_from(wire) {
                $(Ok(pb::$name::$variant) => Ok(Self::$variant),)*
                Ok(pb::$name::Unspecified) | Err(_) => Err(WireError::Unknown(stringify!($name), wire)),
            }
        );
    )*};
}

structs! {
    AdjustRequest { adjustment, generation, rehearse }
    Adjusted { summary, warnings, removed }
    Admission { agent, founding }
    AgentReport {
        agent, revision, sealed, given_up, standing, replicator, log_fault, apply_fault, halted,
        first_stored, last_stored, committed, applied, latency_millis, upstream, followers, server, copy,
        stopping, unmatched, uptime_millis, errant, warnings, backlog_millis, notices, disk, released, clock,
        shortage
    }
    BinlogTerms { expiry_seconds, oldest }
    CommandRequest { command, actor, force, confirmed }
    Bookmark { seqno, epoch, source, event_id, commit_time }
    Connections { node, created, active }
    ConnectorReport { name, pid, revision, stopping, writers, connections, version, certificate_expiry }
    ConnectorView { name, report }
    CopyProgress { phase, bytes, expected }
    Copying { operation }
    Directive { revision, generation, history, policy, members, grant, writes_allowed, leased }
    DiskTrouble { state, text }
    Duty { node, admission, replicator_online, restarts, led, accepted, vote, copying, orders }
    Errant { id, text }
    Event { number, time, actor, operation, alarm, text }
    Failure { kind, message }
    Fault { seqno, message }
    History { reigns }
    Erasure { log, position }
    Holding { applied, first, begins_after, last, feeds_applier }
    Link { seqno, generation, source, position }
    Inspection {
        report, directive, position, furthest, state_millis, channels, meters, misnumbered, witness,
        failed_event
    }
    Meter { stage, seqno, latency_millis, transactions, extraction_micros, applying_micros }
    Mark { id, seqno, rows, after, through, bookmark }
    NodeView {
        name, role, state, cause, since, status, reasons, manager_address, manager_online, agent,
        archive, standby
    }
    Notice { id, text }
    Offer { routes, confirmed, heard }
    Provision { node, source, method, threads }
    Restored { node, at, recover }
    OperationView { id, description, step }
    Purge { binlogs, dry_run }
    Rebuild { dir, dry_run }
    Reign { generation, primary, epoch, start, end }
    RejoinAnswer { obstacle, undone }
    Resumption { from_event, base_seqno, force }
    Route { node, address, reads, drain_millis }
    Routes { revision, primary, writes, reason, datasources }
    Scope { schema, table }
    SealAnswer { standing, last, drained }
    ServerReport { state, error, incarnation, writable, semi_sync, findings, opened }
    ServiceView {
        service, manager, coordinator, stale, policy, protection, protection_reason, generation,
        epoch, primary, operation, alarms, nodes, maintenance, connectors
    }
    Span { first, last }
    TableName { schema, table }
    Terms { millis, reason }
    Trimmed { files, bytes, held }
    Window { actor, since, until, then, reason }
}

enums! {
    DatasourceAction { Online, Offline, Shun, Welcome, Recover, Fail }
    DatasourceState { Online, Offline, Failed, Shunned }
    Designation { Archive, Standby }
    DiskState { Ok, Low, Full, Stuck }
    FailureKind { UnknownHost, Refused, Busy, NoMajority, TimedOut, Unsuccessful }
    Method { Dump, Backup, Clone }
    NodeStatus { Ok, Warn, Diminished, Critical, Shunned, Unknown }
    Policy { Automatic, Manual, Maintenance }
    ProtectionState { Protected, Unprotected, Starting }
    Reads { Take, Keep, Finish, Close }
    ReplicatorAction { Online, Offline, Restart }
    ReplicatorState { Start, Synchronizing, Online, GoingOffline, Offline, Error }
    Role { Primary, Replica, Witness }
    ServerState { Unknown, Online, Stopped, Refusing, Saturated, Unresponsive, Hung }
    Shortage { Upstream, Own }
    Standing { Unadmitted, Refilling, Whole }
    Vote { Full, Without, Gaining, Losing }
    Writes { Open, Opening, Leaving, Moving, Closed }
}
