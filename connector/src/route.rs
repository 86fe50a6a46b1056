//! Where a new client goes, and how long an open connection may stay. Nothing here does I/O.

#[cfg(test)]
pub mod tests;

use scheelite_proto::{NodeName, Reads, Route, Routes, Writes};
use std::time::Duration;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    /// None until a manager that can be believed has answered.
    pub routes: Option<Routes>,
    /// The connector has been asked to end.
    pub stopping: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Port {
    ReadWrite,
    ReadOnly,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Destination<'a> {
    Server(&'a NodeName, &'a str),
    /// This is expected to pass.
    Wait(&'a str),
    Refuse(&'a str),
    /// The connector takes no more clients.
    Stopping,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Stay,
    /// It is left alone for this long, and then closed.
    Expire(Duration),
    /// It is closed as soon as it is between transactions, or after this long.
    Finish(Option<Duration>),
    Close,
}

const UNHEARD: &str = "no manager with a majority has answered since the connector started";
const UNLISTED: &str = "the primary is missing from `members` in the configuration";

/// `unreachable` holds the replicas that this client has tried in vain. Of the others it gets the
/// one with the lowest `load`, and `turn` chooses among equals.
pub fn destination<'a>(
    view: &'a View,
    port: Port,
    unreachable: &[NodeName],
    load: impl Fn(&NodeName) -> u64,
    turn: usize,
) -> Destination<'a> {
    let routes = match &view.routes {
        _ if view.stopping => return Destination::Stopping,
        None => return Destination::Wait(UNHEARD),
        Some(routes) => routes,
    };
    let takes = |route: &&Route| {
        port == Port::ReadOnly && route.reads == Reads::Take && !unreachable.contains(&route.node)
    };
    let mut replicas: Vec<_> = (routes.datasources.iter().filter(takes))
        .filter_map(|route| Some((&route.node, route.address.as_deref()?)))
        .collect();
    let first = turn.checked_rem(replicas.len()).unwrap_or(0);
    replicas.rotate_left(first);
    match replicas.into_iter().min_by_key(|(node, _)| load(node)) {
        Some((node, address)) => Destination::Server(node, address),
        None => primary(routes),
    }
}

fn primary(routes: &Routes) -> Destination<'_> {
    match routes.writes {
        Writes::Open => (routes.primary.as_ref())
            .and_then(|node| Some((node, routes.datasource(node)?.address.as_deref()?)))
            .map_or(Destination::Refuse(UNLISTED), |(node, address)| {
                Destination::Server(node, address)
            }),
        Writes::Leaving | Writes::Opening | Writes::Moving => Destination::Wait(&routes.reason),
        Writes::Closed => Destination::Refuse(&routes.reason),
    }
}

pub fn fate(view: &View, port: Port, node: &NodeName, grace: Duration) -> Fate {
    let fate = match (&view.routes, port) {
        (None, _) => Fate::Close,
        (Some(routes), Port::ReadWrite) => writers_fate(routes, node),
        (Some(routes), Port::ReadOnly) => readers_fate(routes.datasource(node), grace),
    };
    match fate {
        Fate::Stay | Fate::Expire(_) if view.stopping => Fate::Finish(None),
        fate => fate,
    }
}

fn writers_fate(routes: &Routes, node: &NodeName) -> Fate {
    match routes.writes {
        _ if routes.primary.as_ref() != Some(node) => Fate::Close,
        Writes::Open | Writes::Opening => Fate::Stay,
        // The managers end the grace, by going on with the switch.
        Writes::Leaving => Fate::Finish(None),
        Writes::Moving | Writes::Closed => Fate::Close,
    }
}

fn readers_fate(route: Option<&Route>, grace: Duration) -> Fate {
    let Some(route) = route else {
        return Fate::Finish(Some(grace));
    };
    match route.reads {
        Reads::Take | Reads::Keep => (route.drain_millis).map_or(Fate::Stay, |millis| {
            Fate::Expire(Duration::from_millis(millis))
        }),
        Reads::Finish => Fate::Finish(Some(grace)),
        Reads::Close => Fate::Close,
    }
}
