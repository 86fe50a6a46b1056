use super::*;
use crate::protocol::fixtures::*;
use scheelite_proto::{Admission, Revision, Seqno, Standing};
use tempfile::TempDir;

fn open(dir: &TempDir) -> Result<Vault> {
    let member = Member {
        precedence: 99,
        hooks: Default::default(),
        name: node("db3"),
        manager_address: String::new(),
        agent_address: String::new(),
        http_address: None,
        agent_metrics_address: None,
        data_dir: dir.path().join("data"),
        thl_dir: dir.path().join("thl"),
        database: None,
    };
    Vault::open(&member, 1 << 20)
}

/// The fixture's directive, admitting this vault's agent.
fn admitting(vault: &Vault) -> Directive {
    let mut directive = directive();
    directive.members[2].admission = Some(Admission {
        agent: vault.saved.fence.agent,
        founding: true,
    });
    directive
}

fn records(generation: u64, seqnos: std::ops::Range<u64>) -> Vec<Record> {
    seqnos
        .map(|seqno| Record::new(header(generation, seqno), b"events").unwrap())
        .collect()
}

/// A log that followed db1 up to seqno 11, two past what the history will keep.
fn follower_of_generation_1(dir: &TempDir) -> Vault {
    let mut vault = open(dir).unwrap();
    let mut first = Directive {
        revision: Revision(1),
        generation: Generation(1),
        ..admitting(&vault)
    };
    first.history.reigns.truncate(1);
    first.history.reigns[0].end = None;
    vault.adopt(first).unwrap();
    vault.append(Generation(1), &records(1, 0..12)).unwrap();
    vault
}

#[test]
fn a_promotion_cuts_the_log_and_shuts_out_the_old_primary_for_good() {
    let dir = TempDir::new().unwrap();
    let mut vault = follower_of_generation_1(&dir);
    vault.adopt(admitting(&vault)).unwrap();
    assert_eq!(vault.tip.borrow().synced_seqno(), Some(Seqno(9)));
    drop(vault);

    let mut vault = open(&dir).unwrap();
    assert!(vault.append(Generation(1), &records(1, 10..11)).is_err());
    vault.append(Generation(3), &records(3, 10..11)).unwrap();
    assert_eq!(vault.tip.borrow().synced, Some(link(3, 10)));
    assert_eq!(vault.tip.borrow().standing, Standing::Whole);
}

#[test]
fn a_log_deleted_under_a_running_agent_takes_no_more_and_is_not_whole() {
    let dir = TempDir::new().unwrap();
    let mut vault = follower_of_generation_1(&dir);
    std::fs::remove_file(dir.path().join("thl/thl.data.0000000001")).unwrap();
    assert!(vault.append(Generation(1), &records(1, 12..13)).is_err());
    assert_eq!(vault.tip.borrow().synced_seqno(), Some(Seqno(11)));
    vault.settle().unwrap();
    assert_eq!(vault.tip.borrow().standing, Standing::Refilling);
    assert_eq!(vault.tip.borrow().synced, None);
}

#[test]
fn losing_the_log_with_its_marker_keeps_the_seal_but_not_the_admission() {
    let dir = TempDir::new().unwrap();
    drop(follower_of_generation_1(&dir));
    std::fs::remove_dir_all(dir.path().join("thl")).unwrap();
    std::fs::remove_file(dir.path().join("data/agent/thl-marker.json")).unwrap();
    let vault = open(&dir).unwrap();
    assert_eq!(vault.tip.borrow().standing, Standing::Unadmitted);
    assert_eq!(vault.fence.borrow().sealed(), Generation(1));
}

#[test]
fn an_agent_that_stored_nothing_yet_keeps_its_identity() {
    let dir = TempDir::new().unwrap();
    let agent = open(&dir).unwrap().saved.fence.agent;
    assert_eq!(open(&dir).unwrap().saved.fence.agent, agent);
}

#[test]
fn a_second_agent_is_refused() {
    let dir = TempDir::new().unwrap();
    let _first = open(&dir).unwrap();
    assert!(
        open(&dir)
            .err()
            .unwrap()
            .to_string()
            .contains("another agent")
    );
}

#[test]
fn memory_holds_only_the_nodes_own_records_that_the_log_still_has() {
    let dir = TempDir::new().unwrap();
    let mut vault = follower_of_generation_1(&dir);
    let fresh = |vault: &Vault, from, through| {
        let records = vault.fresh.between(Seqno(from), Seqno(through));
        Vec::from_iter(records.iter().map(|it| it.header().seqno.0))
    };
    assert!(fresh(&vault, 11, 11).is_empty());

    vault.node = header(1, 0).source;
    vault.append(Generation(1), &records(1, 12..15)).unwrap();
    assert_eq!(fresh(&vault, 13, 20), [13, 14]);
    assert_eq!(fresh(&vault, 12, 13), [12, 13]);
    assert!(fresh(&vault, 11, 14).is_empty());

    vault.cut(&directive().history).unwrap();
    assert!(fresh(&vault, 13, 14).is_empty());
}
