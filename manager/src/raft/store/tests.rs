//! The store by itself: openraft's conformance suite, reopening, and refusals.

use super::*;
use crate::raft::MAX_CHANGE_BYTES;
use crate::raft::machine::{StateMachine, Typed};
use crate::raft::tests::Journal;
use crate::raft::types::{Member, Proposal, SnapshotMeta};
use crate::raft::wire::Wire;
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, StorageError};
use prost::Message;
use tempfile::TempDir;

/// The suite numbers its nodes.
impl From<u64> for Member {
    fn from(number: u64) -> Self {
        Self(number.to_string().parse().unwrap())
    }
}

fn identity(service: &str, node: &str) -> Identity {
    Identity {
        service: service.parse().unwrap(),
        node: node.parse().unwrap(),
    }
}

fn db1() -> Identity {
    identity("alpha", "db1")
}

fn open(dir: &TempDir) -> Store {
    Store::open(dir.path(), &db1()).unwrap()
}

fn refusal(dir: &TempDir, identity: &Identity) -> String {
    format!("{:#}", Store::open(dir.path(), identity).err().unwrap())
}

fn id(index: u64) -> LogId {
    LogId::new_term_index(3, index)
}

fn entry(index: u64, change: String) -> Entry {
    Entry {
        log_id: id(index),
        payload: EntryPayload::Normal(Proposal { ticket: 7, change }),
    }
}

fn snapshot(index: u64) -> Snapshot {
    Snapshot {
        meta: SnapshotMeta {
            last_log_id: Some(id(index)),
            ..SnapshotMeta::default()
        },
        snapshot: "{}".into(),
    }
}

/// A closed store with a snapshot up to 4, and entries 3 to 7.
async fn compacted() -> TempDir {
    let dir = TempDir::new().unwrap();
    let mut store = open(&dir);
    store.save_vote(&Vote::new(3, 2.into())).await.unwrap();
    let entries = (0..10).map(|index| entry(index, "1".into()));
    store.append(entries, IOFlushed::noop()).await.unwrap();
    store.truncate_after(Some(id(7))).await.unwrap();
    store.save_snapshot(snapshot(4)).await.unwrap();
    store.save_snapshot(snapshot(3)).await.unwrap();
    store.purge(id(2)).await.unwrap();
    store.save_committed(Some(id(6))).await.unwrap();
    store.close().await;
    dir
}

struct Builder;

impl StoreBuilder<Types, Store, StateMachine, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, Store, StateMachine), StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        let store = open(&dir);
        let machine = Box::new(Typed::<Journal>::new().0);
        let machine = StateMachine::new(machine, store.clone(), Arc::default()).unwrap();
        Ok((dir, store, machine))
    }
}

#[tokio::test]
async fn it_passes_the_suite_of_openraft() {
    Suite::test_all(Builder).await.unwrap();
}

#[tokio::test]
async fn what_was_kept_is_read_back_and_what_was_purged_is_gone() {
    let dir = compacted().await;
    let store = open(&dir);
    let contents = store.contents();
    assert_eq!(contents.vote, Some(Vote::new(3, 2.into())));
    assert_eq!(contents.purged, Some(id(2)));
    assert_eq!(contents.committed, Some(id(6)));
    assert_eq!(contents.snapshot.as_ref().unwrap().meta, snapshot(4).meta);
    assert!(contents.entries.keys().copied().eq(3..=7));
}

#[test]
fn the_encoding_of_an_entry_and_a_vote_does_not_change() {
    assert_eq!(
        entry(5, "{}".into()).pack().encode_to_vec(),
        b"\x0a\x04\x08\x03\x10\x05\x1a\x0d\x09\x07\0\0\0\0\0\0\0\x12\x02{}"
    );
    let vote = Vote::new_committed(3, 2.into());
    assert_eq!(vote.pack().encode_to_vec(), b"\x08\x03\x12\x012\x18\x01");
}

#[tokio::test]
async fn the_largest_changes_stay_out_of_the_files_that_sled_never_syncs() {
    let dir = TempDir::new().unwrap();
    let mut store = open(&dir);
    for round in 0..4 {
        let indexes = round * 64..(round + 1) * 64;
        let entries = indexes.map(|index| entry(index, "x".repeat(MAX_CHANGE_BYTES)));
        store.append(entries, IOFlushed::noop()).await.unwrap();
        // Thinning the log out makes sled merge pages.
        store.purge(id(round * 60)).await.unwrap();
        store.sync().await.unwrap();
        let blobs = std::fs::read_dir(dir.path().join("log/blobs")).unwrap();
        assert_eq!(blobs.count(), 0);
    }
}

#[tokio::test]
async fn a_directory_in_use_is_refused_by_name() {
    let dir = TempDir::new().unwrap();
    let store = open(&dir);
    let expected = format!("another manager is using {}", dir.path().display());
    assert!(refusal(&dir, &db1()).starts_with(&expected));
    store.close().await;
    open(&dir);
}

#[tokio::test]
async fn a_foreign_store_is_refused_and_left_alone() {
    let dir = compacted().await;
    for (identity, expected) in [
        (identity("beta", "db1"), "not to db1 of service beta"),
        (identity("alpha", "db2"), "belongs to db1"),
    ] {
        let refusal = refusal(&dir, &identity);
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert_eq!(open(&dir).contents().committed, Some(id(6)));
}

#[test]
fn a_newer_store_is_refused_by_its_format() {
    let dir = TempDir::new().unwrap();
    let identity = r#"{"format": 2, "owner": {"unheard": "of"}}"#;
    std::fs::write(dir.path().join("identity.json"), identity).unwrap();
    let refusal = refusal(&dir, &db1());
    assert!(refusal.contains("has format 2"), "{refusal}");
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_damaged_store_is_refused_with_the_cause() {
    type Damage = fn(&Path) -> io::Result<()>;
    let damages: [(Damage, &str); 5] = [
        (
            |dir| std::fs::remove_file(dir.join("snapshot")),
            "snapshot is missing",
        ),
        (
            |dir| std::fs::write(dir.join("snapshot"), "garbage"),
            "checksum",
        ),
        (
            |dir| std::fs::remove_dir_all(dir.join("log")),
            "log is missing",
        ),
        (
            |dir| std::fs::remove_file(dir.join("identity.json")),
            "identity.json is missing",
        ),
        (
            |dir| std::fs::write(dir.join("identity.json"), ""),
            "identity.json: EOF",
        ),
    ];
    for (damage, cause) in damages {
        let dir = compacted().await;
        damage(dir.path()).unwrap();
        let refusal = refusal(&dir, &db1());
        assert!(refusal.contains("is damaged"), "{refusal}");
        assert!(refusal.contains(cause), "{refusal}");
    }
}
