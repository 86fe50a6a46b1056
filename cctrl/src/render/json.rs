//! The `result` objects of `-json`. Scripts rely on these names, so they are spelled out here and
//! do not follow the fields of the types.

use super::replicator::properties;
use super::{manager_word, replicator_word, server_state};
use scheelite_proto::{AgentReport, Event, NodeView, Seqno, ServiceView};
use serde_json::{Value, json};

pub fn ls(view: &ServiceView) -> Value {
    let operation = view.operation.as_ref().map(|operation| {
        json!({"id": operation.id, "description": operation.description, "step": operation.step})
    });
    let maintenance = view.maintenance.as_ref().map(|it| {
        json!({"actor": it.actor, "since": it.since, "until": it.until, "then": it.then, "reason": it.reason})
    });
    json!({
        "service": view.service,
        "manager": view.manager,
        "coordinator": view.coordinator,
        "stale": view.stale,
        "policy": view.policy,
        "maintenance": maintenance,
        "protection": view.protection,
        "protection_reason": view.protection_reason,
        "generation": view.generation,
        "epoch": view.epoch,
        "primary": view.primary,
        "operation": operation,
        "alarms": view.alarms,
        "datasources": Value::from_iter(view.nodes.iter().map(datasource)),
    })
}

fn datasource(node: &NodeView) -> Value {
    let agent = node.agent.as_ref();
    let latency = agent.and_then(|agent| agent.latency_millis);
    json!({
        "name": node.name,
        "role": node.role,
        "state": node.state,
        "cause": node.cause,
        "archive": node.archive,
        "standby": node.standby,
        "since": node.since,
        "status": node.status,
        "reasons": node.reasons,
        "warnings": agent.map_or(&[][..], |agent| &agent.warnings),
        "manager": manager_word(node),
        "replicator": replicator_word(node),
        "dataserver": server_state(node),
        "disk": agent.map(AgentReport::disk_state),
        "writable": agent.is_some_and(|agent| agent.server.writable),
        "progress": Seqno::signed(agent.and_then(AgentReport::applied_seqno)),
        "stored": Seqno::signed(agent.and_then(AgentReport::stored_seqno)),
        "latency": latency.map(|millis| millis as f64 / 1000.0),
    })
}

pub fn services(view: &ServiceView) -> Value {
    json!({"services": [view.service]})
}

pub fn members(view: &ServiceView) -> Value {
    let member = |node: &NodeView| json!({"name": node.name, "manager": manager_word(node), "address": node.manager_address});
    json!({"members": Value::from_iter(view.nodes.iter().map(member)), "stale": view.stale})
}

pub fn events(events: &[Event], stale: Option<&str>) -> Value {
    let event = |event: &Event| {
        json!({
            "number": event.number,
            "time": event.time,
            "actor": event.actor,
            "operation": event.operation,
            "alarm": event.alarm,
            "text": event.text,
        })
    };
    json!({"events": Value::from_iter(events.iter().map(event)), "stale": stale})
}

/// Flat, with strings for values, as Tungsten's `trepctl status -json` is.
pub fn replicator_status(view: &ServiceView, node: &NodeView, agent: &AgentReport) -> Value {
    let properties = properties(view, node, agent).into_iter();
    let properties = properties.map(|(name, value)| (name, Value::String(value)));
    properties.chain([("stale", json!(view.stale))]).collect()
}
