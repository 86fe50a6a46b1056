//! dsctl: the position in this host's `trep_commit_seqno`.

mod flags;
#[cfg(test)]
mod tests;

use crate::tool::{Common, Error, Site, Terminal, Tool, meaningless, shell_word};
use crate::trepctl::reset::{DATASOURCE, cleared, datasource, reset};
use crate::trepctl::{change::Change, done, remote::Remote};
use flags::Command;
use scheelite_proto::{Adjustment, Bookmark, Erasure, FailureKind, NodeView, Seqno, ServiceView};
use scheelite_replicator_agent::position::{self, ChannelPosition};

pub use flags::Dsctl;

// Tungsten's exit codes.
const USAGE: u8 = 1;
const CONFIGURATION: u8 = 2;
const EXCEPTION: u8 = 3;
const NO_POSITION: u8 = 6;
const SET_FAILED: u8 = 7;

impl Tool for Dsctl {
    fn common(&self) -> &Common {
        &self.common
    }

    fn exit_code(error: &Error) -> u8 {
        match error {
            Error::Usage(_) => USAGE,
            Error::Configuration(_) => CONFIGURATION,
            _ => EXCEPTION,
        }
    }

    async fn run(self, terminal: &mut Terminal) -> Result<u8, Error> {
        if let Some(other) = self.ds.as_ref().filter(|name| *name != DATASOURCE) {
            let why = "a member has one datasource, `global`. Leave the flag out";
            return Err(meaningless(&format!("-ds {other}"), why));
        }
        let bookmark = match self.command {
            Command::Get { .. } if self.yes => {
                return Err(Error::Usage("-y goes with `set` and `reset`".into()));
            }
            Command::Get { ascmd } if self.reset && !ascmd => return Err(misplaced_reset()),
            Command::Get { ascmd } => {
                return get(&self.common.site()?, terminal, ascmd, self.reset).await;
            }
            Command::Reset if self.reset => return Err(misplaced_reset()),
            Command::Reset => {
                let remote = Remote::new(self.common.site()?, 0)?;
                let what = Erasure {
                    log: false,
                    position: true,
                };
                return reset(&remote, terminal, what, self.yes).await.map(|()| 0);
            }
            Command::Set(position) => position.into(),
        };
        let remote = Remote::new(self.common.site()?, 0)?;
        let outcome = set(
            &remote,
            terminal,
            bookmark,
            self.reset || self.yes,
            self.yes,
        )
        .await;
        Ok(outcome.map_or_else(|error| fail(terminal, &error, SET_FAILED), |()| 0))
    }
}

fn misplaced_reset() -> Error {
    Error::Usage("-reset goes with `set` and with `get -ascmd`".into())
}

fn fail(terminal: &mut Terminal, error: &Error, code: u8) -> u8 {
    terminal.fail(Dsctl::ERROR_LABEL, error);
    code
}

/// None while the table is empty, or says that nothing has been applied.
async fn positions(site: &Site) -> Result<Option<Vec<ChannelPosition>>, Error> {
    let rows = position::positions(&site.config, &site.member).await;
    let rows = rows.map_err(|cause| FailureKind::Unsuccessful.because(cause.to_string()))?;
    Ok(rows.iter().any(|row| row.seqno >= 0).then_some(rows))
}

async fn get(site: &Site, terminal: &mut Terminal, ascmd: bool, reset: bool) -> Result<u8, Error> {
    let Some(rows) = positions(site).await? else {
        let none = Error::refused(format!(
            "{} has no position; `dsctl set` or `tprovision` gives it one",
            site.member.name
        ));
        return Ok(fail(terminal, &none, NO_POSITION));
    };
    let commands: Vec<_> = rows.iter().map(|row| as_command(row, reset)).collect();
    match ascmd {
        true => terminal.report(&commands.join("\n"), &commands)?,
        false => terminal.say_json(&rows)?,
    }
    Ok(0)
}

fn as_command(row: &ChannelPosition, reset: bool) -> String {
    if row.seqno < 0 {
        return format!("# channel {} has applied nothing", row.task_id);
    }
    format!(
        "dsctl set {}-seqno {} -epoch {} -event-id {} -source-id {}",
        if reset { "-reset " } else { "" },
        row.seqno,
        row.epoch_number,
        shell_word(row.eventid.as_deref().unwrap_or_default()),
        shell_word(row.source_id.as_deref().unwrap_or_default())
    )
}

async fn set(
    remote: &Remote,
    terminal: &mut Terminal,
    wanted: Bookmark,
    reset: bool,
    yes: bool,
) -> Result<(), Error> {
    let site = &remote.site;
    let change = Change::rehearse(remote, Adjustment::Set(wanted.clone())).await?;
    let rows = positions(site).await?.unwrap_or_default();
    let existing = rows.iter().map(|row| row.seqno).min();
    change.warn(terminal);
    let leads = change.view.primary.as_ref() == Some(&site.member.name);
    if leads {
        left_behind(&change.view, wanted.seqno).for_each(|warning| terminal.warn(&warning));
    }
    // A primary that goes back only extracts again, so a replica's `get -ascmd` works there as printed.
    let goes_back = leads && Some(Seqno::signed(Some(wanted.seqno))) < existing;
    if let Some(seqno) = existing.filter(|_| !reset && !goes_back) {
        let held = format!("{} already has a position, seqno {seqno}", site.member.name);
        if !terminal.has_keyboard() {
            return Err(Error::refused(format!("{held}; add -reset to replace it")));
        }
        (terminal.confirm(&format!("{held}, which this replaces"), false))
            .map_err(|_| Error::refused("not confirmed, so nothing was changed"))?;
    }
    change.make(terminal, yes).await?;
    let mut lines = Vec::from_iter((reset || existing.is_some()).then(|| cleared(site)));
    lines.push(format!(
        "{} position was set to: seqno={} epoch_number={} eventid={} source_id={}",
        datasource(site),
        wanted.seqno,
        wanted.epoch,
        wanted.event_id,
        wanted.source
    ));
    done(terminal, &lines.join("\n"))
}

/// The followers that a log which begins after `seqno` cannot serve.
fn left_behind(view: &ServiceView, seqno: Seqno) -> impl Iterator<Item = String> {
    let followers = view.nodes.iter().filter(|node| !view.is_primary(node));
    followers.filter_map(move |NodeView { name, agent, .. }| {
        let stored = agent.as_ref()?.stored_seqno().filter(|it| *it < seqno)?;
        Some(format!(
            "{name} has only seqno {stored}, so this is too far forward for it: it will refuse a log that begins at {}",
            seqno.next()
        ))
    })
}
