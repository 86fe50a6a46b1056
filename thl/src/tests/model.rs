//! Random histories, checked against a list of records.

use super::*;
use proptest::{collection::vec, prelude::*};
use std::time::{Duration, SystemTime};

#[derive(Debug, Clone)]
enum Step {
    Append { last: bool, size: usize },
    Flush,
    Sync,
    DiscardPartial,
    Truncate { transactions: u64 },
    Expire { spare: u64 },
    Recover,
    Reopen,
    Read { behind: u64, max_bytes: usize },
}

fn step() -> impl Strategy<Value = Step> {
    let size = prop_oneof![6 => 0..300usize, 2 => 30_000..90_000usize, 1 => Just(300_000)];
    let max_bytes = prop_oneof![0..600usize, Just(usize::MAX)];
    prop_oneof![
        20 => (prop::bool::weighted(0.7), size).prop_map(|(last, size)| Step::Append { last, size }),
        3 => Just(Step::Flush),
        1 => Just(Step::Sync),
        1 => Just(Step::DiscardPartial),
        2 => (0..6u64).prop_map(|transactions| Step::Truncate { transactions }),
        1 => (0..6u64).prop_map(|spare| Step::Expire { spare }),
        1 => Just(Step::Recover),
        1 => Just(Step::Reopen),
        6 => (0..3u64, max_bytes).prop_map(|(behind, max_bytes)| Step::Read { behind, max_bytes }),
    ]
}

struct Model {
    site: Site,
    log: Option<Log>,
    records: Vec<Record>,
    /// How many of `records` readers can see.
    visible: usize,
    /// A long-lived reader, and how many of `records` lie behind it.
    reader: Option<(Reader, usize)>,
    /// Makes a rewritten record differ from the one that it replaces.
    appends: u8,
}

impl Model {
    fn log(&mut self) -> &mut Log {
        self.log.get_or_insert_with(|| self.site.open())
    }

    fn whole(&self) -> &[Record] {
        let last = self
            .records
            .iter()
            .rposition(|record| record.header().last_fragment);
        &self.records[..last.map_or(0, |at| at + 1)]
    }

    fn back(&self, transactions: u64) -> Option<Seqno> {
        self.whole()
            .last()?
            .header()
            .seqno
            .0
            .checked_sub(transactions)
            .map(Seqno)
    }

    fn count_through(&self, seqno: Option<Seqno>) -> usize {
        self.whole()
            .partition_point(|record| Some(record.header().seqno) <= seqno)
    }

    fn keep(&mut self, count: usize) {
        self.records.truncate(count);
        self.visible = count;
        self.reader
            .take_if(|(_, behind)| *behind > count || count == 0);
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Append { last, size } => self.append(last, size),
            Step::Flush => {
                self.log().flush().unwrap();
                self.visible = self.whole().len();
            }
            Step::Sync => {
                self.log().sync().unwrap();
                self.visible = self.whole().len();
            }
            Step::DiscardPartial => {
                self.log().discard_partial().unwrap();
                if self.whole().len() < self.records.len() {
                    self.keep(self.whole().len());
                }
            }
            Step::Truncate { transactions } => {
                let keep = self.back(transactions);
                self.log().truncate_after(keep).unwrap();
                self.keep(self.count_through(keep));
            }
            Step::Expire { spare } => self.expire(self.back(spare).unwrap_or_default()),
            Step::Recover => {
                self.log().recover().unwrap();
                self.keep_survivors();
            }
            Step::Reopen => {
                (self.log, self.reader) = (None, None);
                self.keep_survivors();
            }
            Step::Read { behind, max_bytes } => {
                self.read(self.back(behind).unwrap_or(ALL), max_bytes)
            }
        }
    }

    fn append(&mut self, last: bool, size: usize) {
        self.appends += 1;
        let next = self
            .records
            .last()
            .map(|record| record.header().next_place());
        let (seqno, fragno) =
            next.map_or((self.appends.into(), 0), |next| (next.seqno.0, next.fragno));
        let record = fragment(seqno, fragno, last, &vec![self.appends; size]);
        self.log().append(&record).unwrap();
        self.records.push(record);
    }

    /// What was flushed must survive, and what was not may.
    fn keep_survivors(&mut self) {
        let last = self.log().last().map(|record| record.header().seqno);
        let count = self.count_through(last);
        assert!(count >= self.visible);
        self.keep(count);
    }

    fn expire(&mut self, keep_from: Seqno) {
        let before = self.log().first();
        let later = SystemTime::now() + Duration::from_secs(3600);
        self.log().expire(keep_from, later).unwrap();
        let first = self.log().first();
        assert!(first <= before.max(Some(keep_from)));
        let gone = self.count_through(first.and_then(Seqno::previous));
        self.records.drain(..gone);
        self.visible = self.visible.saturating_sub(gone);
        let reader = self.reader.take();
        self.reader = reader.and_then(|(reader, behind)| Some((reader, behind.checked_sub(gone)?)));
    }

    fn read(&mut self, through: Seqno, max_bytes: usize) {
        let Some(first) = self.log().first() else {
            return;
        };
        let fresh = (self.log().readers().starting_at(first), 0);
        let (mut reader, behind) = self.reader.take().unwrap_or(fresh);
        let end = self.visible.min(self.count_through(Some(through)));
        let mut bytes = 0;
        let fits = |record: &Record| {
            let fits = bytes == 0 || bytes < max_bytes;
            bytes += record.frame().len();
            fits
        };
        let expected: Vec<_> = self.records[..end]
            .iter()
            .skip(behind)
            .cloned()
            .take_while(fits)
            .collect();
        assert_eq!(reader.read(through, max_bytes).unwrap(), expected);
        self.reader = Some((reader, behind + expected.len()));
    }

    fn check(&self) {
        let log = self.log.as_ref().unwrap();
        let newest = self.records.last().map(Record::header);
        assert_eq!(
            log.first(),
            self.whole().first().map(|record| record.header().seqno)
        );
        assert_eq!(log.last(), self.whole().last());
        assert_eq!(log.partial(), newest.filter(|header| !header.last_fragment));
        assert_eq!(log.loss(), None);
    }

    fn check_every_seek(&self) {
        let readers = self.log.as_ref().unwrap().readers();
        for fragments in self
            .whole()
            .chunk_by(|a, b| a.header().seqno == b.header().seqno)
        {
            let seqno = fragments[0].header().seqno;
            assert_eq!(
                readers.starting_at(seqno).read(seqno, usize::MAX).unwrap(),
                fragments
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_log_behaves_like_a_list(
        file_size in prop_oneof![Just(SMALL), Just(200_000), Just(LARGE)],
        steps in vec(step(), 1..80),
    ) {
        let site = Site::new(file_size);
        let log = Some(site.open());
        let mut model = Model { site, log, records: Vec::new(), visible: 0, reader: None, appends: 0 };
        for step in steps.into_iter().chain([Step::Flush]) {
            model.take(step);
            model.check();
        }
        model.check_every_seek();
        model.take(Step::Reopen);
        model.check();
        model.check_every_seek();
    }
}
