//! `trepctl reset` and `dsctl reset`.

use super::change::Change;
use super::done;
use super::remote::Remote;
use crate::tool::{Error, Site, Terminal};
use scheelite_proto::{Adjustment, Erasure};

/// The name of the one that Tungsten keeps its position in.
pub const DATASOURCE: &str = "global";

pub async fn reset(
    remote: &Remote,
    terminal: &mut Terminal,
    what: Erasure,
    yes: bool,
) -> Result<(), Error> {
    let change = Change::rehearse(remote, Adjustment::Erase(what)).await?;
    if change.told.summary.is_some() {
        terminal.confirm(&change.warnings().join("\n"), yes)?;
    }
    change.make(terminal, yes).await?;
    let lines = [
        (what.log).then(|| format!("The log of {} is empty", remote.site.member.name)),
        (what.position).then(|| cleared(&remote.site)),
    ];
    let lines: Vec<_> = lines.into_iter().flatten().collect();
    done(terminal, &lines.join("\n"))
}

/// What Tungsten's messages about a position begin with.
pub fn datasource(site: &Site) -> String {
    format!(
        "Service \"{}\" datasource \"{DATASOURCE}\"",
        site.config.service
    )
}

pub fn cleared(site: &Site) -> String {
    format!("{} catalog information cleared", datasource(site))
}
