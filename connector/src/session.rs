//! One client, from its arrival to its end.

use crate::dial::{self, Server};
use crate::relay::{End, Relay};
use crate::route::{self, Destination, Fate, Port, View};
use crate::tally::{Incident, Seat};
use crate::{Shared, packet};
use scheelite_proto::NodeName;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, sleep_until};

/// Before a server that could not be reached is tried again. New routes end it at once.
const REDIAL_PAUSE: Duration = Duration::from_millis(100);

pub async fn run(shared: &Shared, mut client: TcpStream, port: Port) {
    let mut view = shared.view.subscribe();
    // Boxed, so that an open connection does not keep the memory that finding its server took.
    let found = Box::pin(find_server(shared, &mut view, &client, port)).await;
    let (seat, server) = match found {
        Ok(found) => found,
        Err(unserved) => return refuse(shared, &mut client, port, unserved).await,
    };
    seat.note_connected();
    let mut relay = Relay::new(client, server.stream, server.greeting);
    if let Some(incident) = attend(shared, &mut view, &seat, &mut relay).await {
        shared.tally.note(incident);
    }
    drop(seat);
    if let Some(server) = relay.into_unanswered_server() {
        shared.tally.note(Incident::LoginAbandoned);
        Box::pin(dial::take_leave(server)).await;
    }
}

enum Unserved {
    Left,
    Stopping,
    Refused(String),
}

async fn find_server<'a>(
    shared: &'a Shared,
    view: &mut Receiver<View>,
    client: &TcpStream,
    port: Port,
) -> Result<(Seat<'a>, Server), Unserved> {
    let _waiting = shared.tally.wait();
    dial::tune(client).map_err(|_| Unserved::Left)?;
    let mut search = Search {
        shared,
        client,
        port,
        unreachable: Vec::new(),
        obstacle: String::new(),
    };
    let limit = shared.settings.wait_timeout;
    tokio::select! {
        biased;
        found = search.run(view) => found,
        () = hangs_up(client) => Err(Unserved::Left),
        () = sleep(limit) => Err(Unserved::Refused(format!("{} (waited {limit:?})", search.obstacle))),
    }
}

/// The server speaks first, so all that a client can do before then is leave.
async fn hangs_up(client: &TcpStream) {
    if let Ok(1..) = client.peek(&mut [0]).await {
        std::future::pending().await
    }
}

struct Search<'a, 'c> {
    shared: &'a Shared,
    client: &'c TcpStream,
    port: Port,
    unreachable: Vec<NodeName>,
    /// What the client is waiting for.
    obstacle: String,
}

impl<'a> Search<'a, '_> {
    /// The client has heard nothing until this returns, so any number of servers can be tried.
    async fn run(&mut self, view: &mut Receiver<View>) -> Result<(Seat<'a>, Server), Unserved> {
        loop {
            let choice = self.choose(&view.borrow_and_update())?;
            if let Some((seat, address)) = choice {
                let retried = self.unreachable.contains(&seat.node);
                if let Some(server) = self.try_server(view, &seat, &address).await {
                    return Ok((seat, server));
                }
                if !retried {
                    continue;
                }
            }
            tokio::select! {
                _ = view.changed() => {}
                () = sleep(REDIAL_PAUSE), if !self.unreachable.is_empty() => {}
            }
            self.unreachable.clear();
        }
    }

    fn choose(&mut self, view: &View) -> Result<Option<(Seat<'a>, String)>, Unserved> {
        let tally = &self.shared.tally;
        let mut counts = tally.counts();
        let load = |node: &NodeName| counts.active(node);
        match route::destination(view, self.port, &self.unreachable, load, counts.turn) {
            Destination::Server(node, address) => {
                let seat = tally.seat(&mut counts, self.port, node);
                Ok(Some((seat, address.to_owned())))
            }
            Destination::Stopping => Err(Unserved::Stopping),
            Destination::Refuse(why) => Err(Unserved::Refused(why.to_owned())),
            // Why a replica could not be reached says more than why there is no primary.
            Destination::Wait(_) if !self.unreachable.is_empty() => Ok(None),
            Destination::Wait(why) => {
                self.obstacle = why.to_owned();
                Ok(None)
            }
        }
    }

    async fn try_server(
        &mut self,
        view: &Receiver<View>,
        seat: &Seat<'_>,
        address: &str,
    ) -> Option<Server> {
        let (shared, node) = (self.shared, &seat.node);
        let fate = |view: &View| route::fate(view, seat.port, node, shared.grace);
        self.obstacle = format!("the server of {node} at {address} does not answer");
        let mut changes = view.clone();
        let is_last_resort =
            (view.borrow().routes.as_ref()).is_some_and(|it| it.primary.as_ref() == Some(node));
        let dial = dial::connect(shared, address, self.client);
        let dial = async {
            match is_last_resort {
                true => dial.await,
                false => dial::if_welcoming(dial).await,
            }
        };
        let dialled = tokio::select! {
            biased;
            _ = changes.wait_for(|view| fate(view) == Fate::Close) => return None,
            dialled = dial => dialled,
        };
        match dialled {
            Ok(server) if fate(&view.borrow()) == Fate::Stay => return Some(server),
            Ok(server) => drop(tokio::spawn(dial::take_leave(server.stream))),
            Err(error) => {
                self.obstacle =
                    format!("the server of {node} at {address} is out of reach: {error}");
                let count = shared.tally.note(Incident::DialFailed);
                if count.is_power_of_two() {
                    tracing::warn!(count, "{}", self.obstacle);
                }
            }
        }
        self.unreachable.push(node.clone());
        None
    }
}

async fn refuse(shared: &Shared, client: &mut TcpStream, port: Port, unserved: Unserved) {
    let name = &shared.settings.name;
    let lacking = match port {
        Port::ReadWrite => "primary",
        Port::ReadOnly => "replica and no primary",
    };
    let text = match unserved {
        Unserved::Left => return,
        Unserved::Stopping => format!("{name}: the connector is stopping; connect again"),
        Unserved::Refused(why) => {
            format!("The connector on {name} has no {lacking}: {why}. See `ls` in cctrl")
        }
    };
    shared.tally.note(Incident::NoServer);
    let _ = client
        .write_all(&packet::refusal(packet::UNAVAILABLE, &text))
        .await;
}

/// Relays for as long as the routes allow. None if the client or the server ended the connection.
async fn attend(
    shared: &Shared,
    view: &mut Receiver<View>,
    seat: &Seat<'_>,
    relay: &mut Relay,
) -> Option<Incident> {
    let (mut fate, mut deadline) = (Fate::Stay, None);
    loop {
        let latest = route::fate(
            &view.borrow_and_update(),
            seat.port,
            &seat.node,
            shared.grace,
        );
        if latest != fate {
            fate = latest;
            deadline = match fate {
                Fate::Close => return Some(Incident::Cut),
                Fate::Stay | Fate::Finish(None) => None,
                Fate::Expire(time) | Fate::Finish(Some(time)) => Instant::now().checked_add(time),
            };
        }
        let finishing = matches!(fate, Fate::Finish(_));
        tokio::select! {
            // Nothing is passed on once the routes forbid it.
            biased;
            _ = view.changed() => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                return Some(Incident::Cut);
            }
            end = relay.run(finishing) => return (end == End::Idle).then_some(Incident::ClosedIdle),
        }
    }
}
