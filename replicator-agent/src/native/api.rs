//! The `Native` service: unpack, call, pack.

use super::locate::{Bookkeeping, locate};
use super::survey::survey;
use super::{adoption, release, strays};
use crate::api::{Api, Reply};
use crate::trouble::{Result, Trouble};
use scheelite_proto::grpc::pb::Empty;
use scheelite_proto::grpc::pb::adopt::{
    Attachment, Attempt, Conversion, Marks, Placement, Released, Standstill, StrayRequest, Strays,
    Survey, Translation, Trial, native_server::Native,
};
use tonic::{Request, Response};

fn reply<T>(outcome: Result<T>) -> Reply<T> {
    Ok(Response::new(outcome?))
}

fn done(outcome: Result<()>) -> Reply<Empty> {
    reply(outcome.map(|()| Empty {}))
}

#[tonic::async_trait]
impl Native for Api {
    async fn describe(&self, _: Request<Empty>) -> Reply<Survey> {
        let mut conn = self.0.server()?.connect().await.map_err(Trouble::from)?;
        reply(survey(&self.0, &mut conn).await)
    }

    async fn find_strays(&self, request: Request<StrayRequest>) -> Reply<Strays> {
        let found = strays::find(&self.0, request.into_inner()).await;
        reply(found.map(|description| Strays { description }))
    }

    async fn locate(&self, request: Request<Marks>) -> Reply<Placement> {
        let marks = request.into_inner().replicas;
        reply(locate(self.0.server()?, marks, Bookkeeping::PassOver).await)
    }

    async fn halt(&self, request: Request<Attempt>) -> Reply<Survey> {
        reply(adoption::halt(&self.0, request.into_inner()).await)
    }

    async fn convert(&self, request: Request<Conversion>) -> Reply<Empty> {
        done(adoption::convert(&self.0, request.into_inner()).await)
    }

    async fn undo(&self, request: Request<Attempt>) -> Reply<Empty> {
        done(adoption::undo(&self.0, request.into_inner()).await)
    }

    async fn try_source(&self, request: Request<Trial>) -> Reply<Empty> {
        done(release::try_source(&self.0, request.into_inner()).await)
    }

    async fn stand_still(&self, _: Request<Empty>) -> Reply<Standstill> {
        reply(release::stand_still(&self.0).await)
    }

    async fn translate(&self, request: Request<Standstill>) -> Reply<Translation> {
        let found = release::translate(&self.0, request.into_inner()).await;
        reply(found.map(|gtids| Translation { gtids }))
    }

    async fn let_go(&self, request: Request<Released>) -> Reply<Empty> {
        done(release::let_go(&self.0, request.into_inner()).await)
    }

    async fn attach(&self, request: Request<Attachment>) -> Reply<Empty> {
        done(release::attach(&self.0, request.into_inner()).await)
    }

    async fn forget(&self, request: Request<Released>) -> Reply<Empty> {
        done(release::forget(&self.0, request.into_inner()).await)
    }
}
