//! Calls to one member's agent, and to the managers on its behalf.

use crate::managers::{PATIENCE, Purpose, within};
use crate::tool::{Error, Site, Terminal, request};
use scheelite_proto::grpc::pb::{self, replicator_client::ReplicatorClient};
use scheelite_proto::grpc::{Channel, FromWire, IntoWire, explain};
use scheelite_proto::{
    AdjustRequest, Adjusted, Command, FailureKind, Inspection, Instruction, Progress, Seqno,
};
use std::time::Duration;
use tonic::{Code, Status};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Remote {
    pub site: Site,
    client: ReplicatorClient<Channel>,
    retries: u32,
}

impl Remote {
    pub fn new(site: Site, retries: u32) -> Result<Self, Error> {
        Ok(Self {
            client: ReplicatorClient::new(site.agent()?),
            site,
            retries,
        })
    }

    pub async fn inspect(&self) -> Result<Inspection, Error> {
        let mut retries = self.retries;
        loop {
            let ask = async {
                let answer = self.client.clone().inspect(pb::Empty {}).await?;
                Ok(Inspection::from_wire(answer.into_inner())?)
            };
            match within(PATIENCE, ask).await {
                Ok(inspection) => return Ok(inspection),
                Err(status) if retries == 0 => {
                    let member = &self.site.member;
                    return Err(Error::Unreachable(format!(
                        "the agent of {} at {} does not answer ({}). Check that scheelite-agent is running there",
                        member.name,
                        member.agent_address,
                        explain(&status)
                    )));
                }
                Err(_) => retries -= 1,
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Writes a heartbeat, and gives a seqno at or after it.
    pub async fn beat(&self, name: &str, limit: Duration) -> Result<i64, Error> {
        self.inspect().await?;
        let (mut client, name) = (self.client.clone(), name.to_owned());
        let late = |_| {
            FailureKind::TimedOut
                .because("Wait timed out! The heartbeat has not reached the log; see `ls` in cctrl")
        };
        let answer = tokio::time::timeout(limit, client.beat(pb::BeatRequest { name })).await;
        let reached = answer.map_err(late)?.map_err(|status| failure(&status))?;
        Ok(Seqno::signed(reached.into_inner().seqno.map(Seqno)))
    }

    /// It reads binlog files, so it has no deadline. The connection's pings notice an agent that hangs.
    pub async fn adjust(&self, request: AdjustRequest) -> Result<Adjusted, Error> {
        let request: pb::AdjustRequest = request.into_wire();
        let ask = async {
            let answer = self.client.clone().adjust(request).await?;
            Ok(Adjusted::from_wire(answer.into_inner())?)
        };
        ask.await.map_err(|status| failure(&status))
    }
}

fn failure(status: &Status) -> Error {
    let kind = match status.code() {
        Code::FailedPrecondition => FailureKind::Refused,
        _ => FailureKind::Unsuccessful,
    };
    kind.because(explain(status)).into()
}

/// Gives the manager's closing words. Only a question makes it send the instruction again.
pub async fn instruct(
    site: &Site,
    terminal: &mut Terminal,
    instruction: Instruction,
    yes: bool,
) -> Result<String, Error> {
    let mut request = request(Command::Instruct(site.member.name.clone(), instruction));
    let mut managers = site.managers();
    loop {
        let mut line = managers.reach(Purpose::Command).await?;
        let manager = line.view.manager.clone();
        let lost = |status: Status| {
            let cause = explain(&status);
            Error::OutcomeUnknown(format!("the manager on {manager} was lost ({cause})"))
        };
        let mut replies = line.execute(request.clone()).await.map_err(lost)?;
        let warning = loop {
            match replies.next().await.map_err(lost)? {
                Progress::Started(_) | Progress::Step(_) => {}
                Progress::Done(text) => return Ok(text),
                Progress::Failed(failure) => return Err(failure.into()),
                Progress::Question(warning) => break warning,
            }
        };
        if request.confirmed {
            return Err(Error::refused(warning));
        }
        terminal.confirm(&warning, yes)?;
        request.confirmed = true;
    }
}
