//! However a log's files are damaged, it gives back only an unbroken run of what was stored.
#![no_main]

use arbitrary::Arbitrary;
use scheelite_proto::{Generation, Seqno, Timestamp};
use scheelite_thl::{Error, Header, Log, Record};
use std::{fs, path::Path};

#[derive(Debug, Arbitrary)]
enum Damage {
    Flip { at: u16, mask: u8 },
    Cut { len: u16 },
    Append(Vec<u8>),
    Remove,
}

type Fragments = [(u8, bool); 8];

libfuzzer_sys::fuzz_target!(|input: (Fragments, Vec<(u8, Damage)>)| {
    let (fragments, damages) = input;
    let root = tempfile::tempdir().unwrap();
    let (dir, marker) = (root.path().join("thl"), root.path().join("marker"));
    let open = || Log::open(&dir, &marker, 400);
    let stored = store(&mut open().unwrap(), &fragments);
    let listed = fs::read_dir(&dir).unwrap();
    let mut files: Vec<_> = listed.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files.push(marker.clone());
    for (file, damage) in &damages {
        damage.apply(&files[usize::from(*file) % files.len()]);
    }
    let log = match open() {
        Err(Error::NewerVersion { .. }) => return,
        log => log.unwrap(),
    };
    let first = log.first().unwrap_or_default();
    let read = log
        .readers()
        .starting_at(first)
        .read(Seqno(u64::MAX), usize::MAX);
    let expected: Vec<_> = stored
        .into_iter()
        .filter(|r| r.header().seqno >= first)
        .collect();
    assert!(expected.starts_with(&read.unwrap_or_default()));
    let last = log.last().cloned();
    drop(log);
    assert_eq!(
        open().unwrap().last(),
        last.as_ref(),
        "recovery is not repeatable"
    );
});

fn store(log: &mut Log, fragments: &[(u8, bool)]) -> Vec<Record> {
    let (mut seqno, mut fragno, mut stored) = (Seqno(0), 0, Vec::new());
    for &(len, last_fragment) in fragments {
        let header = Header {
            seqno,
            fragno,
            last_fragment,
            generation: Generation(1),
            epoch: Seqno(0),
            source: "db1".parse().unwrap(),
            commit_time: Timestamp(0),
            event_id: "b.000001:200;5".parse().unwrap(),
            continues_from: "b.000001:100".parse().unwrap(),
        };
        let record = Record::new(header, &vec![len; len.into()]).unwrap();
        log.append(&record).unwrap();
        stored.push(record);
        (seqno, fragno) = if last_fragment {
            (seqno.next(), 0)
        } else {
            (seqno, fragno + 1)
        };
    }
    log.sync().unwrap();
    stored
}

impl Damage {
    fn apply(&self, path: &Path) {
        let Ok(mut bytes) = fs::read(path) else {
            return;
        };
        let within = |offset: u16| usize::from(offset) % (bytes.len() + 1);
        match self {
            Self::Flip { at, mask } => {
                let at = within(*at);
                bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= mask);
            }
            Self::Cut { len } => bytes.truncate(within(*len)),
            Self::Append(noise) => bytes.extend(noise),
            Self::Remove => return fs::remove_file(path).unwrap(),
        }
        fs::write(path, bytes).unwrap();
    }
}
