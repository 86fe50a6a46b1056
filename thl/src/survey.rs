//! Decides what to keep of the files on disk, and whether anything was lost. It changes nothing.

use crate::{
    Error, Record,
    catalog::Extent,
    marker::Marker,
    scan::scan,
    segment::{self, HEADER_LEN, Segment},
};
use scheelite_proto::Seqno;
use std::{collections::VecDeque, path::Path};

const TO_THE_END: Seqno = Seqno(u64::MAX);

#[derive(Default)]
pub(crate) struct Survey {
    /// The newest unbroken run of files. The last ends with `last`.
    pub kept: VecDeque<Extent>,
    pub last: Option<Record>,
    /// Whether bytes follow `last` in its file.
    pub overhang: bool,
    /// Files after the run, newest first. None starts with a whole transaction.
    pub newer: Vec<Segment>,
    /// Files before a break in the run, oldest first.
    pub older: Vec<Segment>,
    /// The first sign of a loss that was found.
    pub loss: Option<String>,
}

impl Survey {
    pub fn take(dir: &Path, marker: Option<&Marker>) -> Result<Self, Error> {
        let mut segments = segment::list(dir)?;
        let mut survey = Self {
            loss: missing(dir, &segments, marker),
            ..Self::default()
        };
        let named = marker.and_then(|marker| marker.newest);
        while survey.last.is_none()
            && let Some(segment) = segments.pop()
        {
            survey.examine(dir, segment, named)?;
        }
        survey.extend_back(dir, segments);
        survey.index_previous(dir)?;
        Ok(survey)
    }

    pub fn last_seqno(&self) -> Option<Seqno> {
        self.last.as_ref().map(|record| record.header().seqno)
    }

    pub fn lose(&mut self, reason: String) {
        self.loss.get_or_insert(reason);
    }

    /// Looks for the end of the log in `segment`, the newest file not yet ruled out.
    fn examine(&mut self, dir: &Path, segment: Segment, named: Option<u64>) -> Result<(), Error> {
        let path = segment::path(dir, segment.number);
        let Some(first) = segment.first else {
            let still_being_created = Some(segment.number) > named && segment.len <= HEADER_LEN;
            if !still_being_created {
                self.lose(format!("the header of {} is damaged", path.display()));
            }
            self.newer.push(segment);
            return Ok(());
        };
        let found = scan(
            dir,
            Extent::new(segment.number, first, segment.len),
            TO_THE_END,
        )?;
        if let Some(mut flaw) = found.flaw {
            let reason = flaw.error.to_string();
            // A file is synced whole before the next is created, so only the newest can be torn.
            if !self.newer.is_empty() || !flaw.is_torn_tail()? {
                self.lose(reason);
            }
        }
        let next = found
            .last
            .as_ref()
            .map_or(first, |last| last.header().seqno.next());
        let successor = self.newer.last().and_then(|newer| newer.first);
        if successor.is_some_and(|successor| successor != next) {
            self.lose(format!(
                "{} ends before seqno {next}, and the next file does not start there",
                path.display()
            ));
        }
        if found.last.is_some() {
            self.overhang = found.extent.len < segment.len;
            self.kept.push_back(found.extent);
            self.last = found.last;
        } else {
            self.newer.push(segment);
        }
        Ok(())
    }

    /// Takes in older files for as long as their headers fit. Readers verify the rest.
    fn extend_back(&mut self, dir: &Path, mut segments: Vec<Segment>) {
        while let Some((segment, oldest)) = segments.last().zip(self.kept.front()) {
            let adjacent = segment.number + 1 == oldest.number;
            let Some(first) = segment
                .first
                .filter(|first| adjacent && *first < oldest.first)
            else {
                let path = segment::path(dir, segment.number);
                self.lose(format!(
                    "the header of {} is damaged or out of sequence",
                    path.display()
                ));
                break;
            };
            self.kept
                .push_front(Extent::new(segment.number, first, segment.len));
            segments.pop();
        }
        self.older = segments;
    }

    /// Just after a rotation, a seek near the end of the log lands in the file before the newest.
    /// Damage there is left for a reader to meet, as in any older file.
    fn index_previous(&mut self, dir: &Path) -> Result<(), Error> {
        let mut files = self.kept.iter_mut().rev();
        if let (Some(newest), Some(previous)) = (files.next(), files.next())
            && newest.len < previous.len / 4
        {
            let indexed = scan(dir, previous.clone(), TO_THE_END)?.extent;
            *previous = indexed.ending_at(previous.len);
        }
        Ok(())
    }
}

/// A loss that the names alone show.
fn missing(dir: &Path, segments: &[Segment], marker: Option<&Marker>) -> Option<String> {
    let Some(marker) = marker else {
        let reason = format!("the marker for the files in {} is missing", dir.display());
        return (!segments.is_empty()).then_some(reason);
    };
    let present = |number: &u64| segments.iter().any(|segment| segment.number == *number);
    let gap = || {
        let mut pairs = segments.iter().zip(segments.iter().skip(1));
        let (before, _) = pairs.find(|(before, after)| before.number + 1 != after.number)?;
        Some(before.number + 1)
    };
    let number = marker
        .newest
        .filter(|number| !present(number))
        .or_else(gap)?;
    Some(format!(
        "{} is missing",
        segment::path(dir, number).display()
    ))
}
