//! Both ends of the streams that carry a copy, and what a source checks before it serves one.

use super::installation::Installation;
use super::program::Program;
use super::{Job, backup, clone, dump, is_ordered, while_ordered};
use crate::agent::Agent;
use crate::trouble::{Result, Trouble, within};
use bytes::{Bytes, BytesMut};
use mysql_async::prelude::Queryable;
use scheelite_proto::grpc::pb::{self, parcel::Kind};
use scheelite_proto::grpc::{FromWire, IntoWire};
use scheelite_proto::{Method, NodeName, OperationId};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

const PARCEL_BYTES: usize = 256 << 10;
/// The target may have heard of its operation a moment before this agent.
const CATCH_UP_ON_NEWS: Duration = Duration::from_secs(10);

pub type Outbox = mpsc::Sender<Result<pb::Parcel, Status>>;

pub async fn offer(agent: &Agent, method: Method) -> Result<pb::Donor> {
    let mut conn = agent.server()?.connect().await?;
    let installation = Installation::of(&mut conn).await?;
    installation.ensure_has(method)?;
    match method {
        Method::Dump => dump::ensure_can_give(&installation, &mut conn).await?,
        Method::Backup => backup::ensure_can_give(&installation)?,
        Method::Clone => clone::ensure_can_give(&mut conn).await?,
    }
    let indexes = u8::from(method != Method::Dump);
    let size = format!(
        "SELECT CAST(COALESCE(SUM(data_length + {indexes} * index_length), 0) AS UNSIGNED) \
         FROM information_schema.tables WHERE table_schema <> 'information_schema'"
    );
    Ok(pb::Donor {
        series: installation.series(),
        bytes: conn.query_first(size).await?.unwrap_or(0),
    })
}

pub async fn export(agent: &Agent, request: pb::ExportRequest, outbox: &Outbox) -> Result<()> {
    let work = async {
        let installation = Installation::of(&mut agent.server()?.connect().await?).await?;
        let coordinates = match Method::from_wire(request.method)? {
            Method::Dump => Some(dump::send(agent, &installation, outbox).await?),
            Method::Backup => {
                backup::send(agent, &installation, request.threads, outbox).await?;
                None
            }
            Method::Clone => return Err(Trouble::lasting("a clone is not exported")),
        };
        let coordinates = coordinates.into_wire();
        send(outbox, Kind::End(pb::ExportEnd { coordinates })).await
    };
    for_claim(agent, request.claim.clone(), work).await
}

pub async fn tunnel(
    agent: &Agent,
    mut inbox: Streaming<pb::Parcel>,
    outbox: &Outbox,
) -> Result<()> {
    let claim = match inbox.message().await?.and_then(|parcel| parcel.kind) {
        Some(Kind::Claim(claim)) => Some(claim),
        _ => None,
    };
    let work = async {
        let database = &agent.server()?.database;
        let server = TcpStream::connect((database.host.as_str(), database.port)).await?;
        splice(server, inbox, |data| send(outbox, Kind::Data(data)), drop).await
    };
    for_claim(agent, claim, work).await
}

async fn for_claim(
    agent: &Agent,
    claim: Option<pb::CopyClaim>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let claim = claim.ok_or_else(|| Trouble::lasting("the request names no operation"))?;
    let (target, id) = (
        NodeName::from_wire(claim.target)?,
        OperationId(claim.operation),
    );
    let mut fence = agent.store.fence.clone();
    let news = async {
        fence
            .wait_for(|fence| is_ordered(fence, &target, id))
            .await?;
        Ok(())
    };
    within(CATCH_UP_ON_NEWS, "waiting for news of the operation", news).await?;
    while_ordered(agent, (&target, id), work).await
}

pub async fn send(outbox: &Outbox, kind: Kind) -> Result<()> {
    let sent = outbox.send(Ok(pb::Parcel { kind: Some(kind) })).await;
    sent.map_err(|_| Trouble::passing("the target has gone"))
}

/// None at the end.
pub async fn read(from: &mut (impl AsyncRead + Unpin)) -> Result<Option<Bytes>> {
    let mut data = BytesMut::with_capacity(PARCEL_BYTES);
    Ok((from.read_buf(&mut data).await? > 0).then(|| data.freeze()))
}

/// Joins a connection to a pair of streams, until either side ends. `arrived` hears each size.
pub async fn splice<Sent: Future<Output = Result<()>>>(
    mut connection: TcpStream,
    mut inbox: Streaming<pb::Parcel>,
    send: impl Fn(Bytes) -> Sent,
    arrived: impl Fn(usize),
) -> Result<()> {
    connection.set_nodelay(true)?;
    let (mut from, mut to) = connection.split();
    let outwards = async {
        while let Some(data) = read(&mut from).await? {
            send(data).await?;
        }
        Ok(())
    };
    let inwards = async {
        while let Some(Kind::Data(data)) = inbox.message().await?.and_then(|it| it.kind) {
            to.write_all(&data).await?;
            arrived(data.len());
        }
        Ok(())
    };
    tokio::select! {
        outcome = outwards => outcome,
        outcome = inwards => outcome,
    }
}

/// An export, on its target.
pub struct Import<'a> {
    job: &'a Job<'a>,
    parcels: Streaming<pb::Parcel>,
    next: Kind,
}

impl<'a> Import<'a> {
    /// Returns once the source's tool has begun to deliver.
    pub async fn begin(job: &'a Job<'a>) -> Result<Self> {
        job.enter(&format!("waiting for {}", job.order.source));
        let request = pb::ExportRequest {
            claim: Some(job.claim()),
            method: job.method.into_wire(),
            threads: job.order.threads,
        };
        let mut parcels = job.source()?.export(request).await?.into_inner();
        let next = next(job, &mut parcels).await?;
        Ok(Self { job, parcels, next })
    }

    /// Gives `program` the preamble and then all of the export, and waits for it to end.
    pub async fn feed(mut self, mut program: Program, preamble: &str) -> Result<pb::ExportEnd> {
        self.job.enter("copying");
        let mut input = program.input()?;
        let poured = self.pour(&mut input, preamble).await?;
        drop(input);
        // If it has stopped reading, its own words say why.
        program.finish().await?;
        Ok(poured?)
    }

    async fn pour(
        &mut self,
        input: &mut (impl AsyncWrite + Unpin),
        preamble: &str,
    ) -> Result<std::io::Result<pb::ExportEnd>> {
        let mut written = input.write_all(preamble.as_bytes()).await;
        while written.is_ok() {
            match &self.next {
                Kind::End(end) => return Ok(Ok(end.clone())),
                Kind::Data(data) => {
                    written = input.write_all(data).await;
                    self.job.count(data.len());
                }
                Kind::Claim(_) => {}
            }
            self.next = next(self.job, &mut self.parcels).await?;
        }
        Ok(written.map(|()| pb::ExportEnd::default()))
    }
}

async fn next(job: &Job<'_>, parcels: &mut Streaming<pb::Parcel>) -> Result<Kind> {
    let parcel = async {
        let kind = parcels.message().await?.and_then(|parcel| parcel.kind);
        kind.ok_or_else(|| Trouble::passing("the stream ended early"))
    };
    let source = &job.order.source;
    (parcel.await).map_err(|trouble| trouble.during(format_args!("receiving from {source}")))
}
