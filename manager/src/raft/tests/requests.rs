//! Proposals, reads and transfers in a working cluster.

use super::cluster::{Cluster, name, until};
use crate::raft::types::Proposal;
use crate::raft::wire::{FORMAT, Wire};
use crate::raft::{Leadership, MAX_CHANGE_BYTES, RaftError};
use scheelite_proto::grpc::pb;
use tokio_util::sync::CancellationToken;

#[tokio::test]
async fn any_manager_takes_a_change_and_any_other_reads_it() {
    let cluster = Cluster::of_three(1000).await;
    for number in 1..=9 {
        let (writer, reader) = (number % 3, (number + 1) % 3);
        assert_eq!(cluster.write(writer, number).await, number);
        assert_eq!(cluster.lines(writer).len(), number);
        let read = cluster.raft(reader).read().await.unwrap();
        assert_eq!(read.lines, cluster.lines(writer));
    }
}

#[tokio::test]
async fn followers_learn_of_a_commit_without_a_heartbeat() {
    let cluster = Cluster::of_three(1000).await;
    let [leader, follower, _] = cluster.roles().await;
    let Leadership::Leading { term } = cluster.leadership(leader) else {
        panic!("the leader does not lead");
    };
    let node = cluster.raft(leader).node;
    node.core.runtime_config().heartbeat(false);
    let change = r#""quiet""#.to_owned();
    let appended = node.append_unless_declined(term, Proposal { ticket: 1, change });
    assert!(!appended.await.unwrap());
    until("it is applied", || cluster.lines(follower) == ["quiet"]).await;
    let vote = cluster.raft(follower).node.store.contents().vote.clone();
    assert_eq!(vote.unwrap().leader_id.term, term, "it took an election");
}

#[tokio::test]
async fn a_single_member_leads_itself() {
    let mut cluster = Cluster::new(1);
    cluster.start(0).await;
    cluster.leader().await;
    assert_eq!(cluster.write(0, "one").await, 1);
    cluster.stop(0).await;
    cluster.start(0).await;
    cluster.leader().await;
    assert_eq!(cluster.write(0, "two").await, 2);
}

#[tokio::test]
async fn any_manager_can_move_the_leadership() {
    let cluster = Cluster::of_three(1000).await;
    let [first, second, third] = cluster.roles().await;
    let moves = [
        (first, second),
        (first, third),
        (first, first),
        (third, first),
    ];
    for (asked, to) in moves {
        let raft = cluster.raft(asked);
        raft.transfer_leadership(&name(to)).await.unwrap();
        assert_eq!(cluster.leader().await, to);
    }
}

#[tokio::test]
async fn the_leader_does_not_step_aside_for_a_stopped_manager_or_a_stranger() {
    let mut cluster = Cluster::of_three(1000).await;
    let [leader, follower, stopped] = cluster.roles().await;
    cluster.stop(stopped).await;
    let before = cluster.leadership(leader);
    let raft = cluster.raft(follower);

    let refused = raft.transfer_leadership(&name(stopped)).await;
    assert!(matches!(refused, Err(RaftError::NotTransferred { .. })));
    let refused = raft.transfer_leadership(&name(7)).await;
    assert_eq!(refused, Err(RaftError::NotAMember { node: name(7) }));

    cluster.write(follower, "still led").await;
    assert_eq!(cluster.leadership(leader), before);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn changes_made_during_transfers_are_applied_exactly_once() {
    let cluster = Cluster::of_three(1000).await;
    let done = CancellationToken::new();
    let write = async |member| {
        let mut written = Vec::new();
        while !done.is_cancelled() {
            let line = format!("{member}.{}", written.len());
            written.push((cluster.write(member, &line).await, line));
        }
        written
    };
    let transfer = async {
        for round in 1..=6 {
            let raft = cluster.raft(0);
            raft.transfer_leadership(&name(round % 3)).await.unwrap();
        }
        done.cancel();
    };
    let (a, b, c, ()) = tokio::join!(write(0), write(1), write(2), transfer);

    let mut written = [a, b, c].concat();
    written.sort();
    let written: Vec<_> = written.into_iter().map(|(_, line)| line).collect();
    for member in 0..3 {
        assert_eq!(cluster.raft(member).read().await.unwrap().lines, written);
    }
}

#[tokio::test]
async fn what_could_not_be_stored_or_applied_stays_out_of_the_log() {
    let cluster = Cluster::of_three(1000).await;
    let [leader, follower, _] = cluster.roles().await;
    let Leadership::Leading { term } = cluster.leadership(leader) else {
        panic!("the leader does not lead");
    };
    let submit = async |format, term, change: &str| {
        let change = change.to_owned();
        let proposal = Some(Proposal { ticket: 1, change }.pack());
        let request = pb::RaftSubmitRequest {
            format,
            term,
            proposal,
        };
        cluster.client(leader).submit(request).await
    };

    let large = "x".repeat(MAX_CHANGE_BYTES - 1);
    let bytes = MAX_CHANGE_BYTES + 1;
    let refused = cluster.raft(follower).propose(large).await;
    assert_eq!(refused, Err(RaftError::TooLarge { bytes }));
    let refused = submit(FORMAT, term, "[]").await.unwrap_err();
    assert!(refused.message().contains("cannot be stored"), "{refused}");
    let refused = submit(FORMAT + 1, term, r#""new""#).await.unwrap_err();
    assert!(refused.message().contains("not format 2"), "{refused}");
    let late = submit(FORMAT, term - 1, r#""late""#).await.unwrap();
    assert!(late.get_ref().declined);

    let largest = "x".repeat(MAX_CHANGE_BYTES - 2);
    assert_eq!(cluster.write(follower, largest).await, 1);
}
