//! Finding a manager that answers, and calling it.

use crate::error::Error;
use scheelite_config::Member;
use scheelite_config::tls::Keyring;
use scheelite_proto::grpc::pb::{self, manager_client::ManagerClient};
use scheelite_proto::grpc::{Addressee, Channel, FromWire, IntoWire, Tls, explain};
use scheelite_proto::{CommandRequest, Event, NodeName, Progress, ServiceName, ServiceView};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tonic::{Response, Status, Streaming};

/// How long a manager may take to tell the state. One without a majority needs about half of it.
pub const PATIENCE: Duration = Duration::from_secs(6);
const LARGEST_ANSWER: usize = 64 * 1024 * 1024;

/// Where a manager is expected.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contact {
    /// None if any member of the service will do.
    pub node: Option<NodeName>,
    pub address: String,
}

impl Contact {
    pub fn of(member: &Member) -> Self {
        Self {
            node: Some(member.name.clone()),
            address: member.manager_address.clone(),
        }
    }
}

impl fmt::Display for Contact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "{node} at {}", self.address),
            None => f.write_str(&self.address),
        }
    }
}

/// The managers of one service that a session may call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Roster {
    pub service: ServiceName,
    /// In order of preference.
    pub contacts: Vec<Contact>,
    /// Only the first takes commands. The others may still tell how an operation ends.
    pub pinned: bool,
    pub keyring: Option<Keyring>,
}

/// Reads the caller's certificate now, so that a fault in it is not taken for a silent daemon.
pub fn tls(keyring: Option<&Keyring>) -> Result<Tls, Error> {
    let Some(keyring) = keyring else {
        return Ok(None);
    };
    (keyring.identity()).map_err(|error| Error::Configuration(error.to_string()))?;
    Ok(Some(Arc::new(keyring.clone())))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Command,
    /// To follow an operation whose manager went away.
    Follow,
}

pub struct Managers {
    roster: Roster,
    /// Who is tried first: the last to answer, so that a hung manager costs one deadline a session.
    current: usize,
    /// As last reported.
    pub members: Vec<NodeName>,
    notes: Vec<String>,
}

/// A connection on which a manager has just answered.
pub struct Line {
    client: ManagerClient<Channel>,
    pub view: ServiceView,
}

impl Managers {
    pub fn new(roster: Roster) -> Self {
        Self {
            roster,
            current: 0,
            members: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn service(&self) -> &ServiceName {
        &self.roster.service
    }

    /// Which managers were passed over since the last call, and why.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    /// Tries the manager that last answered last from now on.
    pub fn pass_over(&mut self) {
        self.current += 1;
    }

    /// A command goes only to a manager that has just answered. A hung one accepts connections,
    /// and would run whatever it found there on waking, long after we had given up on it.
    pub async fn reach(&mut self, purpose: Purpose) -> Result<Line, Error> {
        let line = self.first_answer(purpose, async |mut client| {
            let view = ServiceView::from_wire(client.status(pb::Empty {}).await?.into_inner())?;
            Ok(Line { client, view })
        });
        let line = line.await?;
        self.members = line.view.nodes.iter().map(|n| n.name.clone()).collect();
        Ok(line)
    }

    /// The newest events, and why they may be stale.
    pub async fn events(&mut self, limit: u32) -> Result<(Vec<Event>, Option<String>), Error> {
        let events = self.first_answer(Purpose::Command, async |mut client| {
            let list = client.events(pb::EventsRequest { limit }).await?;
            let pb::EventList { events, stale } = list.into_inner();
            Ok((FromWire::from_wire(events)?, stale))
        });
        events.await
    }

    /// `ask` may reach several managers, so it must change nothing.
    async fn first_answer<T>(
        &mut self,
        purpose: Purpose,
        ask: impl AsyncFn(ManagerClient<Channel>) -> Result<T, Status>,
    ) -> Result<T, Error> {
        let (tls, mut silent) = (tls(self.roster.keyring.as_ref())?, Vec::new());
        for (index, contact) in self.candidates(purpose) {
            let answer = async { ask(self.client(&contact, &tls)?).await };
            match within(PATIENCE, answer).await {
                Ok(answer) => {
                    let note = |why| format!("no answer from {why}; using {contact}");
                    self.notes.extend(silent.iter().map(note));
                    self.current = index;
                    return Ok(answer);
                }
                Err(status) => silent.push(format!("{contact} ({})", explain(&status))),
            }
        }
        Err(Error::Unreachable(format!(
            "no manager of '{}' answers: tried {}. Check that scheelite-manager is running there",
            self.roster.service,
            silent.join(", ")
        )))
    }

    fn candidates(&self, purpose: Purpose) -> Vec<(usize, Contact)> {
        let mut all: Vec<_> = self.roster.contacts.iter().cloned().enumerate().collect();
        if self.roster.pinned && purpose == Purpose::Command {
            all.truncate(1);
        }
        let first = self.current.checked_rem(all.len()).unwrap_or(0);
        all.rotate_left(first);
        all
    }

    /// Always a new connection: one that idled at the prompt may be dead without our knowing.
    fn client(&self, contact: &Contact, tls: &Tls) -> Result<ManagerClient<Channel>, Status> {
        let addressee = Addressee {
            service: self.roster.service.clone(),
            node: contact.node.clone(),
        };
        let channel = addressee.channel(&contact.address, tls);
        let channel = channel.map_err(|error| Status::from_error(error.into()))?;
        Ok(ManagerClient::new(channel).max_decoding_message_size(LARGEST_ANSWER))
    }
}

impl Line {
    pub async fn execute(&mut self, request: CommandRequest) -> Result<Replies, Status> {
        let request: pb::CommandRequest = request.into_wire();
        let replies = self.client.execute(request).await;
        replies.map(Response::into_inner).map(Replies)
    }
}

/// A command's progress. The connection's pings end it if the manager freezes.
pub struct Replies(Streaming<pb::Progress>);

impl Replies {
    pub async fn next(&mut self) -> Result<Progress, Status> {
        let message = self.0.message().await?;
        let message = message.ok_or_else(|| Status::aborted("its reply ended early"))?;
        Ok(Progress::from_wire(message)?)
    }
}

pub async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = Result<T, Status>>,
) -> Result<T, Status> {
    let silent = |_| Status::deadline_exceeded(format!("silent for {deadline:.0?}"));
    tokio::time::timeout(deadline, call).await.map_err(silent)?
}
