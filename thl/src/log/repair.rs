//! Brings the files, the marker and the writer into line with a survey.

use super::Log;
use crate::{
    Error,
    disk::{self, Lock},
    marker::Marker,
    segment::{self, HEADER_LEN},
    survey::Survey,
};
use std::{io, path::Path};

impl Log {
    /// Does again what `open` does, after an error or after files were removed underneath. What was
    /// not synced may be gone, so look at `last` and `loss` afterwards. Readers stay valid.
    pub fn recover(&mut self) -> Result<(), Error> {
        let repaired = self.repair();
        self.failure = None;
        self.note_failure(repaired)
    }

    fn repair(&mut self) -> Result<(), Error> {
        self.locks.iter_mut().try_for_each(Lock::renew)?;
        if let (Some(tail), Some(_)) = (&self.tail, &self.failure) {
            tail.rewrite_unsynced()?;
        }
        let dir = self.shared.dir.clone();
        let stored = Marker::load(&self.marker_path)?;
        let mut survey = Survey::take(&dir, stored.as_ref())?;
        if let Some(synced) = self
            .synced
            .filter(|synced| Some(*synced) > survey.last_seqno())
        {
            survey.lose(format!("{} no longer holds seqno {synced}", dir.display()));
        }
        self.record_findings(&survey, stored)?;

        let end = survey.kept.back().map(|file| (file.number, file.len));
        let visible = survey.last_seqno();
        self.shared
            .catalog()
            .replace(std::mem::take(&mut survey.kept), visible);
        self.set_end(survey.last.take());
        clear_away(&dir, &survey, end.map(|(number, _)| number))?;
        self.open_tail(end)?;
        self.synced = visible;
        Ok(())
    }

    /// Comes before any repair, since a repair removes the evidence of a loss.
    fn record_findings(&mut self, survey: &Survey, stored: Option<Marker>) -> Result<(), Error> {
        let recorded = stored.as_ref().and_then(|marker| marker.loss.as_ref());
        if let Some(reason) = survey
            .loss
            .as_ref()
            .or(self.marker.loss.as_ref())
            .or(recorded)
        {
            self.marker.set_loss(&reason.clone());
        }
        // A killed process may have left either directory unsynced.
        disk::sync(&self.shared.dir)?;
        let marker = Marker {
            newest: survey.kept.back().map(|file| file.number),
            loss: self.marker.loss.clone(),
        };
        // An unchanged marker is not written again, so that a log on a full disk still opens.
        if stored.as_ref() != Some(&marker) {
            return self.store(marker);
        }
        self.marker = marker;
        Ok(disk::sync(disk::parent(&self.marker_path))?)
    }
}

/// Leaves only the run that ends with the file `newest`. After a loss, no record is destroyed.
fn clear_away(dir: &Path, survey: &Survey, newest: Option<u64>) -> io::Result<()> {
    let lost = survey.loss.is_some();
    for file in survey.older.iter().chain(&survey.newer) {
        if lost && file.len > HEADER_LEN {
            segment::move_aside(dir, file.number)?;
        } else {
            disk::remove(&segment::path(dir, file.number))?;
        }
    }
    match newest {
        Some(number) if lost && survey.overhang => segment::copy_aside(dir, number),
        _ => Ok(()),
    }
}
