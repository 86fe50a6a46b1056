//! Calling the daemons from the `scheelite` command.

use anyhow::{Result, anyhow};
use scheelite_config::{Config, Member};
use scheelite_proto::grpc::{Addressee, Channel, explain};
use std::time::Duration;
use tokio::time::timeout;
use tonic::{Response, Status};

/// To the daemon of `member` that has this address.
pub fn channel(config: &Config, member: &Member, address: &str) -> Result<Channel> {
    Ok(Addressee::node(&config.service, &member.name).channel(address, &config.tls())?)
}

pub fn answer<T>(reply: Result<Response<T>, Status>) -> Result<T> {
    reply.map(Response::into_inner).map_err(refusal)
}

pub async fn answer_within<T>(
    limit: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T> {
    let reply = timeout(limit, call).await;
    answer(reply.map_err(|_| anyhow!("silent for {limit:?}"))?)
}

pub fn refusal(status: Status) -> anyhow::Error {
    anyhow!(explain(&status))
}
