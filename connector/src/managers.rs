//! The kept stream to every manager: routes come in, and reports go out.

use crate::{Shared, choice};
use futures::StreamExt;
use futures::future::join_all;
use scheelite_config::{Config, Member};
use scheelite_proto::grpc::pb::routing_client::RoutingClient;
use scheelite_proto::grpc::{Channels, FromWire, IntoWire, VERSION, explain};
use scheelite_proto::{ConnectorReport, NodeName, Offer, Revision, Routes, Writes};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_stream::wrappers::WatchStream;
use tonic::Status;

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// For the counts that operators see. What a switch waits for is reported at once.
const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// The latest word of each manager that answers.
pub type Offers = watch::Sender<BTreeMap<NodeName, Offer>>;

pub async fn follow(
    shared: &Shared,
    listed: watch::Receiver<Arc<Config>>,
    offers: &Offers,
) -> Infallible {
    let reports = watch::Sender::new(current_report(shared));
    tokio::select! {
        never = listen_to_all(listed.clone(), offers, &reports) => never,
        never = obey(shared, &listed, offers) => never,
        never = report(shared, &reports) => never,
    }
}

async fn listen_to_all(
    mut listed: watch::Receiver<Arc<Config>>,
    offers: &Offers,
    reports: &watch::Sender<ConnectorReport>,
) -> Infallible {
    let config = listed.borrow().clone();
    let channels = Channels::new(&config.service, config.tls());
    loop {
        let config = listed.borrow_and_update().clone();
        offers.send_modify(BTreeMap::clear);
        let streams = (config.members.iter()).map(|it| keep_open(&channels, it, offers, reports));
        tokio::select! {
            _ = join_all(streams) => {}
            Ok(()) = listed.changed() => {}
        }
    }
}

async fn keep_open(
    channels: &Channels,
    manager: &Member,
    offers: &Offers,
    reports: &watch::Sender<ConnectorReport>,
) -> Infallible {
    let (node, mut last_cause) = (&manager.name, String::new());
    loop {
        let cause = listen(channels, manager, offers, reports).await;
        let cause = cause.map_or_else(
            |status| explain(&status),
            |()| "it closed the stream".into(),
        );
        let was_heard = offers.send_if_modified(|offers| offers.remove(node).is_some());
        if was_heard || cause != last_cause {
            tracing::warn!(%node, cause, "no contact with the manager");
            last_cause = cause;
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

async fn listen(
    channels: &Channels,
    manager: &Member,
    offers: &Offers,
    reports: &watch::Sender<ConnectorReport>,
) -> Result<(), Status> {
    let channel = channels.to(&manager.name, Some(&manager.manager_address))?;
    let reports = WatchStream::new(reports.subscribe()).map(IntoWire::into_wire);
    let mut stream = RoutingClient::new(channel)
        .follow(reports)
        .await?
        .into_inner();
    while let Some(offer) = stream.message().await? {
        let offer = Offer::from_wire(offer)?;
        offers.send_modify(|offers| drop(offers.insert(manager.name.clone(), offer)));
    }
    Ok(())
}

async fn obey(
    shared: &Shared,
    listed: &watch::Receiver<Arc<Config>>,
    offers: &Offers,
) -> Infallible {
    let mut offers = offers.subscribe();
    let mut held: Option<Routes> = None;
    let mut leaving_ends = None;
    let mut warned = false;
    loop {
        let chosen = choice::choose(held.as_ref(), offers.borrow_and_update().values()).cloned();
        let outruns = chosen.is_none() && offers.borrow().values().any(|offer| offer.confirmed);
        if outruns
            && !warned
            && let Some(held) = &held
        {
            tracing::warn!(
                revision = held.revision.0,
                "every manager that answers is behind the routes in force, and is ignored; \
                 if the service was made anew, restart this connector"
            );
        }
        warned = outruns;
        held = chosen.or(held);
        if let Some(mut routes) = held.clone() {
            let limit = choice::longest_leaving(shared.grace);
            leaving_ends = (routes.writes == Writes::Leaving)
                .then(|| leaving_ends.unwrap_or_else(|| Instant::now() + limit));
            if leaving_ends.is_some_and(|end| end <= Instant::now()) {
                routes.writes = Writes::Open;
            }
            complete_addresses(&mut routes, &listed.borrow());
            publish(shared, routes);
        }
        let stall = leaving_ends.filter(|_| is_leaving(shared));
        tokio::select! {
            _ = offers.changed() => {}
            () = sleep_until(stall.unwrap_or_else(Instant::now)), if stall.is_some() => {}
        }
    }
}

fn is_leaving(shared: &Shared) -> bool {
    (shared.view.borrow().routes.as_ref()).is_some_and(|it| it.writes == Writes::Leaving)
}

/// A slip in one manager's configuration cuts nobody off.
fn complete_addresses(routes: &mut Routes, config: &Config) {
    for route in &mut routes.datasources {
        let own = || {
            Some(
                config
                    .member(&route.node)?
                    .database
                    .as_ref()?
                    .address
                    .clone(),
            )
        };
        route.address = route.address.take().or_else(own);
    }
}

fn publish(shared: &Shared, routes: Routes) {
    let before = shared.view.borrow().routes.clone();
    if before.as_ref() == Some(&routes) {
        return;
    }
    let (writes, primary) = (routes.writes, routes.primary.clone());
    let (revision, reason) = (routes.revision, routes.reason.clone());
    shared.view.send_modify(|view| view.routes = Some(routes));
    if before.is_none_or(|before| (before.writes, &before.primary) != (writes, &primary)) {
        let primary = primary.as_ref().map_or("none", NodeName::as_str);
        tracing::info!(%revision, primary, %writes, reason, "the route for writes has changed");
    }
}

async fn report(shared: &Shared, reports: &watch::Sender<ConnectorReport>) -> Infallible {
    let mut view = shared.view.subscribe();
    loop {
        let report = current_report(shared);
        reports.send_if_modified(|known| std::mem::replace(known, report) != *known);
        tokio::select! {
            _ = view.changed() => {}
            () = shared.tally.last_writer_gone.notified(), if is_leaving(shared) => {}
            () = sleep(REPORT_INTERVAL) => {}
        }
    }
}

/// A session is counted while it holds the view, so the count includes all that earlier views let in.
fn current_report(shared: &Shared) -> ConnectorReport {
    let view = shared.view.borrow();
    let counts = shared.tally.counts();
    ConnectorReport {
        name: shared.settings.name.clone(),
        pid: std::process::id().into(),
        version: VERSION.into(),
        certificate_expiry: shared.tls.as_ref().and_then(|it| it.expiry()),
        revision: (view.routes.as_ref()).map_or(Revision(0), |routes| routes.revision),
        stopping: view.stopping,
        writers: counts.writers,
        connections: counts.by_datasource.values().cloned().collect(),
    }
}
