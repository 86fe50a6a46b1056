//! Has a node that an operator has restored find its position.

use crate::decide::{command, restore};
use crate::manager::{Author, Manager};
use crate::operation::calls::{self, ask_through, directive};
use crate::operation::recovery;
use crate::operation::seat::Seat;
use scheelite_proto::grpc::IntoWire;
use scheelite_proto::grpc::pb::{self, restoring_client::RestoringClient};
use scheelite_proto::{CommandRequest, Failure, FailureKind, Restored};
use std::time::Duration;

const PLACE_LIMIT: Duration = Duration::from_secs(600);

/// The agent's part is one transaction, and `recover` repeats the managers', so nothing is journalled.
pub async fn place(
    manager: &Manager,
    request: &CommandRequest,
    restored: &Restored,
) -> Result<(), Failure> {
    manager.raft.read().await?;
    let ready = manager.until(|now| restore::may_place(now, restored).ok());
    let _ = tokio::time::timeout(super::execute::PATIENCE, ready).await;
    let (before, node) = (manager.situation(), &restored.node);
    restore::may_place(&before, restored)?;
    let member = command::member(&before, node)?;
    let place = pb::PlaceRequest {
        rejoin: Some(pb::RejoinRequest {
            directive: Some(directive(&before.state)),
            unprotected: member.left_unprotected,
        }),
        at: restored.at.clone().into_wire(),
    };
    let call = ask_through!(RestoringClient<_>, manager, node, place, place);
    let call = calls::while_alive(manager, node, call);
    let answer = calls::within(PLACE_LIMIT, "finding its position", call).await?;
    if let Some(obstacle) = answer.obstacle {
        return Err(FailureKind::Unsuccessful.because(format!("{node}: {obstacle}")));
    }
    let rejoined = recovery::rejoined(node, &answer);
    let record = manager.commit(Author::Operator(&request.actor), |now| {
        let led = command::member(now, node)?.led;
        Ok::<_, Failure>((led.is_some() && led == member.led).then(|| rejoined.clone()))
    });
    record.await.map(drop)
}
