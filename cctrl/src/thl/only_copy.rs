//! Whether a purge would remove the only copy of something, with no I/O.

use super::select::Seqnos;
use scheelite_proto::{NodeName, NodeView, Role, Seqno, ServiceView, list_names, witness_needs};

/// Sentences on what no other log holds and some member has yet to apply.
pub fn warnings(view: &ServiceView, local: &NodeName, removed: &Seqnos) -> Vec<String> {
    let elsewhere = view.nodes.iter().filter(|node| node.name != *local);
    let held = elsewhere.filter_map(|node| {
        let agent = node.agent.as_ref()?;
        Some(agent.first_stored?..=agent.stored_seqno()?)
    });
    let appliers = view
        .nodes
        .iter()
        .filter(|node| node.role != Role::Witness && !view.is_primary(node));
    let appliers: Vec<_> = appliers.collect();
    let gaps = without(removed, held.collect());
    gaps.iter()
        .flat_map(|gap| describe(gap, &appliers))
        .collect()
}

/// Whether the records up to `last` may leave a log that goes on counting in majorities.
pub fn check_front(
    view: Option<&ServiceView>,
    local: &NodeName,
    last: Seqno,
) -> Result<(), String> {
    const OR_ALL: &str = "or purge the whole log, which is then refilled";
    match view.and_then(|view| relied_on_from(view, local)) {
        Some(first) if first > last => Ok(()),
        Some(first) => Err(format!(
            "seqno {first} and later are still to be applied, and the log of {local} may be what \
             protects them. Give a lower -high, {OR_ALL}"
        )),
        None => Err(format!(
            "no manager tells how far {local} has applied, and its log may be what protects the rest. \
             Start its agent and a manager, {OR_ALL}"
        )),
    }
}

/// The first seqno for which this log may be what makes the majority. None if that is unknown.
pub fn relied_on_from(view: &ServiceView, local: &NodeName) -> Option<Seqno> {
    let lacks = |node: &NodeView| match view.is_primary(node) {
        true => Some(Seqno(u64::MAX)),
        false => Some(Seqno::after(node.agent.as_ref()?.applied_seqno())),
    };
    let own = view.nodes.iter().find(|node| node.name == *local)?;
    if own.role != Role::Witness {
        return lacks(own);
    }
    let databases = view.nodes.iter().filter(|node| node.role != Role::Witness);
    let needs = databases.map(|node| lacks(node).unwrap_or_default());
    Some(witness_needs(view.nodes.len(), needs.collect()))
}

fn describe(gap: &Seqnos, appliers: &[&NodeView]) -> Vec<String> {
    let (mut behind, mut unknown, mut lowest) = (Vec::new(), Vec::new(), *gap.end());
    for node in appliers {
        match node
            .agent
            .as_ref()
            .map(|it| Seqno::after(it.applied_seqno()))
        {
            Some(needed) if needed <= *gap.end() => {
                behind.push(&node.name);
                lowest = lowest.min(needed);
            }
            Some(_) => {}
            None => unknown.push(&node.name),
        }
    }
    let (first, last) = (*gap.start(), gap.end());
    let certain = (!behind.is_empty()).then(|| {
        format!(
            "This is the ONLY COPY of seqnos {} to {last}: no other log is known to hold them, and \
             they are still to be applied on {}. They could then come only from a binlog.",
            lowest.max(first),
            list_names(behind)
        )
    });
    let possible = (!unknown.is_empty()).then(|| {
        format!(
            "This may be the only copy of seqnos {first} to {last}: no other log is known to hold \
             them, and no agent answers on {} to say whether they are applied there.",
            list_names(unknown)
        )
    });
    certain.into_iter().chain(possible).collect()
}

fn without(whole: &Seqnos, mut parts: Vec<Seqnos>) -> Vec<Seqnos> {
    parts.sort_by_key(|part| *part.start());
    let (mut left, mut from) = (Vec::new(), *whole.start());
    for part in parts {
        left.extend((part.start().previous()).map(|before| from..=before.min(*whole.end())));
        from = from.max(part.end().next());
    }
    left.push(from..=*whole.end());
    left.retain(|range| !range.is_empty());
    left
}
