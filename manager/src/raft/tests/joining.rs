//! Forming a cluster, and catching up with one.

use super::cluster::{Cluster, name, until};
use crate::raft::types::{LogId, Member, Types, Vote};
use crate::raft::wire::Wire;
use crate::raft::{Leadership, RaftError};
use openraft::raft::VoteRequest;

/// Writes until the leader's log no longer holds what it held before.
async fn outrun_the_log(cluster: &Cluster, leader: usize) {
    let store = cluster.raft(leader).node.store.clone();
    let end = store.contents().reach().last;
    for line in 0..4 * cluster.snapshot_entries {
        cluster.write(leader, line).await;
    }
    until("the log is purged", || store.contents().purged > end).await;
}

#[tokio::test]
async fn a_cluster_forms_when_its_last_member_starts() {
    let mut cluster = Cluster::new(3);
    cluster.start(2).await;
    cluster.start(0).await;
    let refused = cluster.raft(0).read().await.unwrap_err().to_string();
    assert!(refused.contains("db2: Connection refused"), "{refused}");
    assert!(refused.contains("db1 has a new Raft store"), "{refused}");

    cluster.start(1).await;
    cluster.leader().await;
    assert_eq!(cluster.write(1, "formed").await, 1);
}

#[tokio::test]
async fn managers_that_disagree_on_the_members_do_not_form_a_cluster() {
    let mut cluster = Cluster::new(3);
    let mut settings = cluster.settings(0);
    settings.peers.pop();
    cluster.start_with(0, settings).await;
    cluster.start(1).await;
    let refused = cluster.raft(0).read().await.unwrap_err().to_string();
    assert!(
        refused.contains("`members` lists db1, db2, db3"),
        "{refused}"
    );
}

#[tokio::test]
async fn a_lagging_manager_catches_up_by_snapshot() {
    let mut cluster = Cluster::of_three(5).await;
    let [leader, _, lagging] = cluster.roles().await;
    cluster.stop(lagging).await;
    outrun_the_log(&cluster, leader).await;

    cluster.start(lagging).await;
    let lines = cluster.lines(leader);
    until("it catches up", || cluster.lines(lagging) == lines).await;
    cluster.stop(lagging).await;
    cluster.start(lagging).await;
    assert_eq!(cluster.lines(lagging), lines);
}

#[tokio::test]
async fn each_manager_in_turn_can_be_wiped_and_lead_again() {
    let mut cluster = Cluster::of_three(5).await;
    for wiped in [1, 2, 0] {
        outrun_the_log(&cluster, cluster.leader().await).await;
        let lines = cluster.raft(wiped).read().await.unwrap().lines.clone();
        cluster.wipe(wiped).await;
        cluster.start(wiped).await;
        until("it catches up", || cluster.lines(wiped) == lines).await;
        let raft = cluster.raft(wiped);
        raft.transfer_leadership(&name(wiped)).await.unwrap();
    }
    cluster.wipe(0).await;
    cluster.start(0).await;
    cluster.leader().await;
    assert_eq!(cluster.write(0, "last").await, 61);
}

#[tokio::test]
async fn a_wiped_manager_does_not_elect_one_that_lacks_committed_changes() {
    let mut cluster = Cluster::of_three(1000).await;
    let [holder, wiped, lagging] = cluster.roles().await;
    cluster.stop(lagging).await;
    cluster.write(holder, "precious").await;
    cluster.stop(holder).await;
    cluster.wipe(wiped).await;

    cluster.start(wiped).await;
    cluster.start(lagging).await;
    let read = cluster.raft(lagging).read().await;
    assert!(matches!(read, Err(RaftError::NoMajority { .. })));
    assert_eq!(cluster.leadership(lagging), Leadership::Unknown);

    cluster.start(holder).await;
    cluster.leader().await;
    for member in 0..3 {
        let read = cluster.raft(member).read().await.unwrap();
        assert_eq!(read.lines, ["precious"]);
    }
}

#[tokio::test]
async fn a_wiped_manager_keeps_to_its_floor_across_a_restart() {
    let mut cluster = Cluster::of_three(1000).await;
    let [leader, wiped, other] = cluster.roles().await;
    cluster.write(leader, "precious").await;
    let reach = cluster.raft(leader).node.store.contents().reach();
    cluster.wipe(wiped).await;

    // It hears how far the others are, and gets none of their entries.
    cluster.set_deaf(wiped, true);
    cluster.start(wiped).await;
    until("it joins", || cluster.raft(wiped).node.gate.is_open()).await;
    for member in [leader, other, wiped] {
        cluster.stop(member).await;
    }
    cluster.set_deaf(wiped, false);
    cluster.start(wiped).await;

    let grants = async |term, last| {
        let vote = Vote::new(term, Member(name(other)));
        let request = VoteRequest::<Types>::new(vote, last).pack();
        let answer = cluster.client(wiped).vote(request).await;
        answer.is_ok_and(|answer| answer.get_ref().granted)
    };
    let shorter = reach.last.map(|id| LogId::new(id.leader_id, id.index - 1));
    assert!(!grants(reach.term + 1, shorter).await);
    assert!(!grants(reach.term, reach.last).await);
    assert!(grants(reach.term + 1, reach.last).await);
}
