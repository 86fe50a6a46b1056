//! The daemons of the service, as the two commands call them.

use crate::Conf;
use crate::calls::{answer, channel, refusal};
use anyhow::{Context, Result, anyhow, bail};
use scheelite_config::{Config, Member};
use scheelite_proto::grpc::pb::adopt::{
    Operator, Survey, custody_client::CustodyClient, native_client::NativeClient,
};
use scheelite_proto::grpc::pb::{Empty, manager_client::ManagerClient};
use scheelite_proto::grpc::{Channel, FromWire, IntoWire, explain};
use scheelite_proto::{Command, CommandRequest, NodeName, Progress, ServiceView};
use std::time::Duration;
use tokio::time::timeout;
use tonic::{Response, Status};

/// A manager with no majority needs about half of this to say so.
const STATUS_LIMIT: Duration = Duration::from_secs(6);

pub struct Site {
    pub config: Config,
    /// `user@host`, for the audit log.
    pub actor: String,
}

impl Site {
    pub fn open(conf: &Conf) -> Result<Self> {
        Ok(Self {
            config: conf.load()?,
            actor: scheelite_cctrl::actor(),
        })
    }

    pub fn operator(&self) -> Operator {
        let actor = self.actor.clone();
        Operator { actor }
    }

    pub fn member(&self, node: &NodeName) -> Result<&Member> {
        let unlisted = || format!("{node} is not in {}", self.config.path.display());
        self.config.member(node).with_context(unlisted)
    }

    /// Makes one call to the agent of `node`. An error names the node.
    pub async fn ask<T>(
        &self,
        node: &NodeName,
        call: impl AsyncFnOnce(NativeClient<Channel>) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        let member = self.member(node)?;
        let address = &member.agent_address;
        let reply = call(NativeClient::new(channel(&self.config, member, address)?)).await;
        let unanswered = |status: &Status| std::error::Error::source(status).is_some();
        reply.map(Response::into_inner).map_err(|status| {
            let cause = explain(&status);
            match unanswered(&status) {
                true => anyhow!("{node}: its agent at {address} does not answer ({cause})"),
                false => anyhow!("{node}: {cause}"),
            }
        })
    }

    pub async fn survey(&self, node: &NodeName) -> Result<Survey> {
        self.ask(node, async |mut it| it.describe(Empty {}).await)
            .await
    }

    /// The first manager that a majority confirms, and what it says.
    async fn manager(&self) -> Result<(Channel, ServiceView)> {
        let mut causes = Vec::new();
        for member in &self.config.members {
            let channel = channel(&self.config, member, &member.manager_address)?;
            let mut client = ManagerClient::new(channel.clone());
            let cause = match timeout(STATUS_LIMIT, client.status(Empty {})).await {
                Ok(Ok(view)) => match ServiceView::from_wire(view.into_inner())? {
                    ServiceView {
                        stale: Some(why), ..
                    } => why,
                    view => return Ok((channel, view)),
                },
                Ok(Err(status)) => explain(&status),
                Err(_) => "no answer".into(),
            };
            causes.push(format!("{}: {cause}", member.name));
        }
        bail!(
            "no manager with a majority answers ({}); start scheelite-manager on every member",
            causes.join("; ")
        )
    }

    pub async fn view(&self) -> Result<ServiceView> {
        Ok(self.manager().await?.1)
    }

    pub async fn custody(&self) -> Result<CustodyClient<Channel>> {
        Ok(CustodyClient::new(self.manager().await?.0))
    }

    /// Runs a command of cctrl's to its end.
    pub async fn execute(&self, command: Command) -> Result<()> {
        let request = CommandRequest {
            command,
            actor: self.actor.clone(),
            force: false,
            confirmed: false,
        };
        let request: scheelite_proto::grpc::pb::CommandRequest = request.into_wire();
        let mut client = ManagerClient::new(self.manager().await?.0);
        let mut replies = answer(client.execute(request).await)?;
        while let Some(reply) = replies.message().await.map_err(refusal)? {
            match Progress::from_wire(reply)? {
                Progress::Started(_) | Progress::Step(_) => {}
                Progress::Done(_) => return Ok(()),
                Progress::Failed(failure) => bail!(failure),
                Progress::Question(question) => bail!(question),
            }
        }
        bail!("the manager's reply ended early")
    }
}
