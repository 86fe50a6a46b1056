//! What a manager answers to the other managers, and to a primary that holds a lease.

use super::{Api, Reply};
use futures::{StreamExt, stream::BoxStream};
use scheelite_proto::grpc::pb;
use std::time::Duration;
use tonic::{Request, Response, Status};

/// An opinion is repeated this often, which also shows this manager to be alive.
const OPINION_INTERVAL: Duration = Duration::from_millis(200);

#[tonic::async_trait]
impl pb::peer_server::Peer for Api {
    type OpinionsStream = BoxStream<'static, Result<pb::Opinion, Status>>;

    async fn renew_lease(&self, request: Request<pb::LeaseRequest>) -> Reply<pb::Empty> {
        let state = self.0.raft.read().await;
        let current = state
            .map_err(|error| Status::unavailable(error.to_string()))?
            .generation;
        if current.0 != request.get_ref().generation {
            return Err(Status::failed_precondition(format!(
                "generation {current} is in force"
            )));
        }
        Ok(Response::new(pb::Empty {}))
    }

    async fn opinions(&self, _: Request<pb::Empty>) -> Reply<Self::OpinionsStream> {
        let mut opinion = self.0.observer.opinion.subscribe();
        opinion.mark_changed();
        let opinions = futures::stream::unfold(opinion, |mut opinion| async {
            tokio::time::timeout(OPINION_INTERVAL, opinion.changed())
                .await
                .unwrap_or(Ok(()))
                .ok()?;
            let silent = opinion
                .borrow_and_update()
                .iter()
                .map(ToString::to_string)
                .collect();
            Some((Ok(pb::Opinion { silent }), opinion))
        });
        Ok(Response::new(opinions.boxed()))
    }
}
