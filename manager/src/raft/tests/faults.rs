//! Managers that stop, stall and return.

use super::POISON;
use super::cluster::{Cluster, until, within_deadline};
use crate::raft::timing::{HEARTBEAT, LEASE, PATIENCE};
use crate::raft::{Leadership, RaftError};

fn term(cluster: &Cluster, member: usize) -> u64 {
    cluster.raft(member).node.store.contents().reach().term
}

fn last_index(cluster: &Cluster, member: usize) -> u64 {
    let reach = cluster.raft(member).node.store.contents().reach();
    reach.last.unwrap().index
}

#[tokio::test]
async fn the_state_is_back_after_a_restart_before_any_majority() {
    // Seven changes leave some in the snapshot and some only in the log.
    let mut cluster = Cluster::of_three(5).await;
    for line in 0..7 {
        cluster.write(0, line).await;
    }
    let lines = cluster.lines(0);
    for member in 0..3 {
        cluster.raft(member).read().await.unwrap();
    }
    for member in 0..3 {
        cluster.stop(member).await;
    }
    for member in 0..3 {
        cluster.start(member).await;
        assert_eq!(cluster.lines(member), lines);
        assert_eq!(cluster.leadership(member), Leadership::Unknown);
        cluster.stop(member).await;
    }

    cluster.start(2).await;
    cluster.start(1).await;
    cluster.leader().await;
    assert_eq!(cluster.write(1, "again").await, 8);
}

#[tokio::test]
async fn a_change_rides_out_the_death_of_the_leader() {
    let mut cluster = Cluster::of_three(1000).await;
    let [leader, follower, other] = cluster.roles().await;
    cluster.stop(leader).await;
    assert_eq!(cluster.write(follower, "once").await, 1);
    assert_eq!(cluster.raft(other).read().await.unwrap().lines, ["once"]);
}

#[tokio::test]
async fn a_change_that_dies_with_its_leader_is_sent_again() {
    let mut cluster = Cluster::of_three(1000).await;
    let [leader, follower, other] = cluster.roles().await;
    let raft = cluster.raft(follower);
    raft.read().await.unwrap();
    let end = last_index(&cluster, leader);

    // Once it has confirmed its majority, the leader reaches nobody.
    let confirmed = raft.node.catch_up().await.unwrap();
    cluster.set_deaf(follower, true);
    cluster.set_deaf(other, true);
    let deadline = tokio::time::Instant::now() + PATIENCE;
    let proposal = raft
        .node
        .propose_to(confirmed, r#""once""#.into(), deadline);
    let death = async {
        until("it is appended", || last_index(&cluster, leader) > end).await;
        cluster.stop(leader).await;
        assert_eq!(last_index(&cluster, follower), end);
        cluster.set_deaf(follower, false);
        cluster.set_deaf(other, false);
    };
    let (outcome, ()) = tokio::join!(proposal, death);
    assert_eq!(outcome.unwrap().unwrap(), "1");

    cluster.start(leader).await;
    assert_eq!(cluster.raft(leader).read().await.unwrap().lines, ["once"]);
}

#[tokio::test]
async fn without_a_majority_requests_fail_and_leave_nothing_behind() {
    let mut cluster = Cluster::of_three(1000).await;
    let [leader, follower, other] = cluster.roles().await;
    cluster.write(leader, "before").await;
    cluster.stop(follower).await;
    cluster.stop(other).await;

    let raft = cluster.raft(leader);
    let (proposed, read) = tokio::join!(raft.propose("refused".into()), raft.read());
    assert!(matches!(read, Err(RaftError::NoMajority { .. })));
    let Err(RaftError::NoMajority { cause }) = proposed else {
        panic!("{proposed:?}");
    };
    assert_eq!(cause.matches("Connection refused").count(), 2, "{cause}");
    assert_eq!(cluster.leadership(leader), Leadership::Unknown);

    cluster.start(follower).await;
    cluster.leader().await;
    cluster.write(leader, "after").await;
    assert_eq!(cluster.lines(leader), ["before", "after"]);
}

#[tokio::test]
async fn a_returning_manager_does_not_depose_the_leader() {
    let cluster = Cluster::of_three(1000).await;
    let [leader, _, cut_off] = cluster.roles().await;
    let before = (cluster.leadership(leader), term(&cluster, cut_off));

    // Only a campaign calls the leader.
    cluster.set_deaf(cut_off, true);
    cluster.until_called(leader, 3).await;
    assert_eq!(cluster.leadership(cut_off), Leadership::Unknown);
    cluster.set_deaf(cut_off, false);

    cluster.write(cut_off, "back").await;
    assert_eq!(
        (cluster.leadership(leader), term(&cluster, cut_off)),
        before
    );
}

#[tokio::test]
async fn slow_disks_delay_a_commit_but_not_the_leadership_or_a_read() {
    let cluster = Cluster::of_three(1000).await;
    let [leader, follower, other] = cluster.roles().await;
    for member in [follower, other] {
        cluster.write(member, "warm").await;
    }
    let raft = cluster.raft(leader);
    let leadership = raft.leadership();
    let stalls = [follower, other].map(|member| cluster.raft(member).node.store.stall());

    let slow = async {
        let beats = LEASE.div_duration_f32(HEARTBEAT) as usize + 3;
        cluster.until_called(follower, beats).await;
        assert_eq!(raft.read().await.unwrap().lines, ["warm", "warm"]);
        drop(stalls);
    };
    let (number, ()) = tokio::join!(cluster.write(leader, "slow"), slow);
    assert_eq!(number, 3);
    assert!(!leadership.has_changed().unwrap());
}

#[tokio::test]
async fn a_change_that_is_appended_but_not_confirmed_has_an_unknown_outcome() {
    let cluster = Cluster::of_three(1000).await;
    let [leader, follower, other] = cluster.roles().await;
    let stalls = [follower, other].map(|member| cluster.raft(member).node.store.stall());
    let proposed = cluster.raft(leader).propose("late".into()).await;
    assert!(matches!(proposed, Err(RaftError::OutcomeUnknown { .. })));
    drop(stalls);
    until("it is applied", || cluster.lines(leader) == ["late"]).await;
}

#[tokio::test]
async fn a_storage_error_stops_the_manager_and_names_the_file() {
    let mut cluster = Cluster::new(1);
    cluster.snapshot_entries = 3;
    cluster.start(0).await;
    cluster.leader().await;
    std::fs::create_dir(cluster.settings(0).dir.join("snapshot")).unwrap();
    let raft = cluster.raft(0);
    raft.propose("third entry".into()).await.ok();

    let reason = within_deadline("it fails", raft.failed()).await;
    assert!(reason.contains("db1/snapshot"), "{reason}");
    let refused = raft.propose("more".into()).await;
    assert_eq!(refused, Err(RaftError::Stopped { cause: reason }));
    until("it resigns", || {
        cluster.leadership(0) == Leadership::Unknown
    })
    .await;
}

#[tokio::test]
async fn a_panic_in_the_machine_stops_the_manager() {
    let mut cluster = Cluster::new(1);
    cluster.start(0).await;
    cluster.leader().await;
    let raft = cluster.raft(0);
    raft.propose(POISON.into()).await.unwrap_err();
    let reason = within_deadline("it fails", raft.failed()).await;
    assert!(reason.contains("applying entry 2 panicked"), "{reason}");
}
