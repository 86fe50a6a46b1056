//! The agent's gRPC services: unpack, call, pack.

use crate::agent::Agent;
use crate::control::{self, primary, promotion, rejoin};
use crate::trouble::{Result, Trouble};
use crate::{check, errant, report, ship};
use scheelite_proto::grpc::{FromWire, IntoWire, pb};
use scheelite_proto::{
    Directive, Generation, Grant, Incarnation, NodeName, Scope, Seqno, TableName,
};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

const ADOPTION_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Api(pub Arc<Agent>);

pub type Reply<T> = Result<Response<T>, Status>;

impl Api {
    /// Adopts the command's directive, then does the work for as long as its generation is in force.
    pub async fn obey<T, Work: Future<Output = Result<T>>>(
        &self,
        directive: Option<pb::Directive>,
        work: impl FnOnce(Generation) -> Work,
    ) -> Reply<T> {
        let directive = Directive::from_wire(directive)?;
        let (generation, revision) = (directive.generation, directive.revision);
        self.0.store.adopt(directive).await?;
        // A fault that the directive clears must not be taken for the command's failure.
        for stage in [&self.0.log_stage, &self.0.apply_stage] {
            stage
                .state
                .subscribe()
                .wait_for(|state| state.revision >= revision)
                .await
                .map_err(Trouble::from)?;
        }
        Ok(Response::new(
            self.0.during(generation, work(generation)).await?,
        ))
    }
}

fn reached(seqno: Option<Seqno>) -> pb::Reached {
    pb::Reached {
        seqno: seqno.into_wire(),
    }
}

pub fn empty((): ()) -> pb::Empty {
    pb::Empty {}
}

#[tonic::async_trait]
impl pb::agent_server::Agent for Api {
    type WatchStream = ReceiverStream<Result<pb::AgentReport, Status>>;

    async fn watch(&self, request: Request<Streaming<pb::Directive>>) -> Reply<Self::WatchStream> {
        let (agent, mut directives) = (self.0.clone(), request.into_inner());
        let (outbox, reports) = mpsc::channel(1);
        tokio::spawn(async move {
            let listen = async {
                while let Some(directive) = directives.message().await? {
                    if let Err(error) = agent.store.adopt(Directive::from_wire(directive)?).await {
                        tracing::error!(%error, "cannot adopt a directive");
                        // Reports go on meanwhile, and tell of the disk. A new stream brings it again.
                        tokio::time::sleep(ADOPTION_PAUSE).await;
                        return Err(error);
                    }
                }
                Ok(())
            };
            let send = |report: scheelite_proto::AgentReport| async {
                outbox
                    .send(Ok(report.into_wire()))
                    .await
                    .map_err(Trouble::passing)
            };
            tokio::select! {
                _ = listen => {}
                _ = report::stream(&agent, send) => {}
            }
        });
        Ok(Response::new(ReceiverStream::new(reports)))
    }

    async fn enrol(&self, request: Request<pb::Enrolment>) -> Reply<pb::Contents> {
        let primary = request.into_inner().primary;
        Ok(Response::new(control::enrol(&self.0, primary).await?))
    }

    async fn find_long_writes(&self, _: Request<pb::Empty>) -> Reply<pb::LongWrites> {
        let descriptions = crate::server::long_writes::find(self.0.server()?).await?;
        Ok(Response::new(pb::LongWrites { descriptions }))
    }

    async fn seal(&self, request: Request<pb::SealRequest>) -> Reply<pb::SealAnswer> {
        let pb::SealRequest {
            directive,
            drain_millis,
        } = request.into_inner();
        let limit = Duration::from_millis(drain_millis);
        let answer = self
            .obey(directive, |generation| {
                promotion::seal(&self.0, generation, limit)
            })
            .await?;
        Ok(answer.map(IntoWire::into_wire))
    }

    async fn fetch(&self, request: Request<pb::FetchRequest>) -> Reply<pb::Empty> {
        let pb::FetchRequest {
            directive,
            source,
            through,
        } = request.into_inner();
        let source = NodeName::from_wire(source)?;
        let fetch = |generation| promotion::fetch(&self.0, generation, &source, Seqno(through));
        Ok(self.obey(directive, fetch).await?.map(empty))
    }

    async fn take_over(&self, request: Request<pb::Directive>) -> Reply<pb::Started> {
        let take_over = |generation| promotion::take_over(&self.0, generation);
        let start = self.obey(Some(request.into_inner()), take_over).await?;
        Ok(start.map(|position| pb::Started {
            position: position.into_wire(),
        }))
    }

    async fn open(&self, request: Request<pb::OpenRequest>) -> Reply<pb::Empty> {
        let pb::OpenRequest {
            directive,
            incarnation,
        } = request.into_inner();
        let open = |generation| primary::open(&self.0, generation, Incarnation(incarnation));
        Ok(self.obey(directive, open).await?.map(empty))
    }

    async fn freeze(&self, request: Request<pb::Directive>) -> Reply<pb::Reached> {
        let freeze = |generation| primary::freeze(&self.0, generation);
        Ok(self
            .obey(Some(request.into_inner()), freeze)
            .await?
            .map(reached))
    }

    async fn heartbeat(&self, request: Request<pb::Directive>) -> Reply<pb::Reached> {
        let heartbeat = |generation| primary::heartbeat(&self.0, generation);
        Ok(self
            .obey(Some(request.into_inner()), heartbeat)
            .await?
            .map(reached))
    }

    async fn protect(&self, request: Request<pb::ProtectRequest>) -> Reply<pb::Empty> {
        let pb::ProtectRequest { directive, grant } = request.into_inner();
        let protect = |generation| primary::protect(&self.0, generation, Grant(grant));
        Ok(self.obey(directive, protect).await?.map(empty))
    }

    async fn confirm_members(&self, request: Request<pb::Directive>) -> Reply<pb::Empty> {
        let confirm = |generation| primary::confirm_members(&self.0, generation);
        Ok(self
            .obey(Some(request.into_inner()), confirm)
            .await?
            .map(empty))
    }

    async fn release_commits(&self, request: Request<pb::Directive>) -> Reply<pb::Empty> {
        let release = |generation| primary::release(&self.0, generation);
        Ok(self
            .obey(Some(request.into_inner()), release)
            .await?
            .map(empty))
    }

    async fn end_release(&self, request: Request<pb::Directive>) -> Reply<pb::Empty> {
        let end = |generation| primary::end_release(&self.0, generation);
        Ok(self.obey(Some(request.into_inner()), end).await?.map(empty))
    }

    async fn recall(&self, _: Request<pb::Empty>) -> Reply<pb::Directive> {
        Ok(Response::new(self.0.fence().directive.clone().into_wire()))
    }

    async fn await_applied(&self, request: Request<pb::Reached>) -> Reply<pb::Empty> {
        let seqno = request.into_inner().seqno.map(Seqno);
        Ok(Response::new(empty(
            control::await_applied(&self.0, seqno).await?,
        )))
    }

    async fn list_orphans(&self, _: Request<pb::Empty>) -> Reply<pb::OrphanList> {
        let dir = self.0.data_dir.clone();
        let read = tokio::task::spawn_blocking(move || crate::orphans::lists(&dir));
        let text = read.await.map_err(Trouble::from)??;
        Ok(Response::new(pb::OrphanList { text }))
    }

    async fn rejoin(&self, request: Request<pb::RejoinRequest>) -> Reply<pb::RejoinAnswer> {
        let pb::RejoinRequest {
            directive,
            unprotected,
        } = request.into_inner();
        let answer = self
            .obey(directive, |_| rejoin::rejoin(&self.0, unprotected))
            .await?;
        Ok(answer.map(IntoWire::into_wire))
    }

    async fn find_errant(&self, _: Request<pb::Empty>) -> Reply<pb::ErrantAnswer> {
        let errant = errant::look(&self.0).await?.into_wire();
        Ok(Response::new(pb::ErrantAnswer { errant }))
    }

    async fn list_tables(&self, request: Request<pb::Scope>) -> Reply<pb::TableList> {
        let scope = Scope::from_wire(request.into_inner())?;
        let tables = check::list_tables(self.0.server()?, &scope)
            .await?
            .into_wire();
        Ok(Response::new(pb::TableList { tables }))
    }

    async fn mark_chunk(&self, request: Request<pb::ChunkRequest>) -> Reply<pb::Marking> {
        let pb::ChunkRequest {
            directive,
            table,
            bookmark,
        } = request.into_inner();
        let table = TableName::from_wire(table)?;
        let mark = |generation| check::mark(&self.0, generation, &table, bookmark.as_deref());
        Ok(self.obey(directive, mark).await?.map(IntoWire::into_wire))
    }

    async fn compare_chunk(
        &self,
        request: Request<pb::ComparisonRequest>,
    ) -> Reply<pb::Comparison> {
        let pb::ComparisonRequest { marker, seqno } = request.into_inner();
        let comparison = check::comparison(&self.0, marker, seqno.map(Seqno)).await?;
        Ok(Response::new(comparison.into_wire()))
    }
}

#[tonic::async_trait]
impl pb::log_server::Log for Api {
    type FollowStream = ReceiverStream<Result<pb::SenderMessage, Status>>;

    async fn follow(
        &self,
        request: Request<Streaming<pb::FollowerMessage>>,
    ) -> Reply<Self::FollowStream> {
        let (agent, (outbox, messages)) = (self.0.clone(), mpsc::channel(2));
        tokio::spawn(
            async move { ship::sender::serve(&agent, request.into_inner(), outbox).await },
        );
        Ok(Response::new(ReceiverStream::new(messages)))
    }
}
