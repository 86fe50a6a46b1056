//! The manager's gRPC services: unpack, call, pack.

mod check;
mod custody;
mod desk;
mod drain;
mod effect;
mod execute;
mod failure;
mod heartbeat;
mod logs;
mod minority;
mod peer;
mod restore;
mod routing;
mod view;
mod wait;

pub use desk::{events, glance, status, submit};
pub use routing::keep_offer;
pub use view::outline;

use crate::manager::Manager;
use futures::{StreamExt, stream::BoxStream};
use scheelite_proto::grpc::{FromWire, IntoWire, pb};
use scheelite_proto::{CommandRequest, FailureKind, Progress, json::Events};
use std::sync::Arc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status};

#[derive(Clone)]
pub struct Api(pub Arc<Manager>);

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl pb::manager_server::Manager for Api {
    type ExecuteStream = BoxStream<'static, Result<pb::Progress, Status>>;

    async fn status(&self, _: Request<pb::Empty>) -> Reply<pb::ServiceView> {
        Ok(Response::new(status(&self.0).await.into_wire()))
    }

    async fn events(&self, request: Request<pb::EventsRequest>) -> Reply<pb::EventList> {
        let Events { events, stale } = events(&self.0, request.get_ref().limit as usize).await;
        let events = events.into_iter().map(IntoWire::into_wire).collect();
        Ok(Response::new(pb::EventList { events, stale }))
    }

    async fn execute(&self, request: Request<pb::CommandRequest>) -> Reply<Self::ExecuteStream> {
        let caller = scheelite_proto::grpc::identity(&request).cloned();
        let actor = scheelite_proto::grpc::actor::of(&request, &request.get_ref().actor);
        let request = CommandRequest {
            actor,
            ..CommandRequest::from_wire(request.into_inner())?
        };
        if let Some(caller) = caller.filter(|it| !it.holder.may_run(&request.command)) {
            let refusal = caller.refusal("change anything; use an operator's");
            let failed = Progress::Failed(FailureKind::Refused.because(refusal));
            let reply = futures::stream::iter([Ok(failed.into_wire())]);
            return Ok(Response::new(reply.boxed()));
        }
        let replies = submit(self.0.clone(), request).map_err(Status::invalid_argument)?;
        Ok(Response::new(
            UnboundedReceiverStream::new(replies)
                .map(|progress| Ok(progress.into_wire()))
                .boxed(),
        ))
    }
}
