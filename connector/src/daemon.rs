//! Opens the ports, takes clients in, and lets them finish at the end.

use crate::managers::{self, Offers};
use crate::route::Port;
use crate::tally::{Incident, Tally};
use crate::{Shared, descriptors, metrics, packet, session};
use anyhow::Context;
use scheelite_config::Config;
use std::convert::Infallible;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// After a failover every client comes back at once. The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// After a failed `accept`, as when the host has no memory left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Runs the local connector until `stop` is cancelled and its clients have finished.
pub async fn run(
    listed: watch::Receiver<Arc<Config>>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let config = listed.borrow().clone();
    let settings = config.daemon_connector()?;
    let advice = |address: SocketAddr, key: &str| {
        let file = config.path.display();
        format!(
            "cannot listen on {address}; check `connector-listen-address` and `{key}` in {file}"
        )
    };
    let open = |port, key| {
        let address = SocketAddr::new(settings.listen_address, port);
        listen(address).with_context(|| advice(address, key))
    };
    let ports = Ports {
        read_write: open(settings.port, "application-port")?,
        read_only: (settings.readonly_port)
            .map(|port| open(port, "application-readonly-port"))
            .transpose()?,
    };
    let metrics = match settings.metrics_port {
        None => scheelite_metrics::Listener::bind(None).await?,
        Some(port) => {
            let address = SocketAddr::new(settings.listen_address, port);
            let bound = scheelite_metrics::Listener::bind(Some(&address.to_string())).await;
            let https = config.https_at(&address.to_string());
            (bound.with_context(|| advice(address, "connector-metrics-port"))?)
                .with_tls(https.map(|keyring| move || keyring.https()))
        }
    };
    serve(listed, ports, metrics, stop).await
}

struct Ports {
    read_write: TcpListener,
    read_only: Option<TcpListener>,
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn serve(
    listed: watch::Receiver<Arc<Config>>,
    ports: Ports,
    metrics: scheelite_metrics::Listener,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let config = listed.borrow().clone();
    let shared = Arc::new(Shared {
        settings: config.daemon_connector()?.clone(),
        grace: config.switch_grace,
        view: watch::Sender::default(),
        tally: Tally::default(),
        tls: config.tls(),
    });
    let settings = &shared.settings;
    let limit = descriptors::make_room(settings.max_connections);
    let door = Door {
        shared: shared.clone(),
        places: Arc::new(Semaphore::new(limit)),
        limit,
    };
    let offers = Offers::default();
    let page = {
        let (shared, offers) = (shared.clone(), offers.clone());
        move || metrics::page(&config.service, &shared, &offers, limit)
    };
    let (name, port, readonly_port) = (&settings.name, settings.port, settings.readonly_port);
    tracing::info!(%name, port, readonly_port, limit, "the connector has started");

    let clients = async {
        tokio::select! {
            never = door.admit(Some(ports.read_write), Port::ReadWrite) => match never {},
            never = door.admit(ports.read_only, Port::ReadOnly) => match never {},
            () = stop.cancelled() => {}
        }
        // Every port is free now, so a successor can start while these clients finish.
        door.drain().await
    };
    let scrapes = async {
        let router = scheelite_metrics::router(page);
        stop.run_until_cancelled(metrics.serve(router)).await;
        std::future::pending::<Infallible>().await
    };
    tokio::select! {
        drained = clients => drained,
        never = managers::follow(&shared, listed, &offers) => match never {},
        never = scrapes => match never {},
    }
}

struct Door {
    shared: Arc<Shared>,
    places: Arc<Semaphore>,
    limit: usize,
}

impl Door {
    async fn admit(&self, listener: Option<TcpListener>, port: Port) -> Infallible {
        let Some(listener) = listener else {
            return std::future::pending().await;
        };
        loop {
            match listener.accept().await {
                Ok((client, _)) => self.take(client, port),
                Err(error) => {
                    tracing::warn!(%error, %port, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    fn take(&self, client: TcpStream, port: Port) {
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            return self.turn_away(client);
        };
        let shared = self.shared.clone();
        tokio::spawn(async move {
            session::run(&shared, client, port).await;
            drop(place);
        });
    }

    /// The error fits a new socket's buffer, so this never waits.
    fn turn_away(&self, client: TcpStream) {
        let (name, limit) = (&self.shared.settings.name, self.limit);
        let text = format!(
            "Too many connections: the connector on {name} has its limit of {limit}; \
             close some, or raise connector-max-connections"
        );
        let count = self.shared.tally.note(Incident::OverLimit);
        if count.is_power_of_two() {
            tracing::warn!(count, "{text}");
        }
        let error = packet::refusal(packet::TOO_MANY_CONNECTIONS, &text);
        let _ = (client.into_std()).and_then(|mut client| client.write_all(&error));
    }

    async fn drain(&self) -> anyhow::Result<()> {
        let open = || self.limit - self.places.available_permits();
        tracing::info!(
            open = open(),
            "stopping once the open transactions have ended"
        );
        self.shared.view.send_modify(|view| view.stopping = true);
        let all_gone = self.places.acquire_many(self.limit.try_into()?);
        if timeout(self.shared.settings.stop_timeout, all_gone)
            .await
            .is_err()
        {
            tracing::warn!(
                open = open(),
                "connector-stop-timeout is over; closing the rest"
            );
        }
        Ok(())
    }
}
