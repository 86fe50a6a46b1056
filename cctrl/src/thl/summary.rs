//! `index`, `info` and `dsctl`, which read next to nothing.

use super::flags::Point;
use super::select::{self, Seqnos};
use super::{failure, unreadable};
use crate::tool::{Error, Site, Terminal, shell_word};
use scheelite_proto::Seqno;
use scheelite_thl::{DataFile, Header, Listing};
use serde_json::{Value, json};

/// With -1 for none.
pub fn ends(seqnos: Option<&Seqnos>) -> (i64, i64) {
    let (first, last) = seqnos.map(|it| (*it.start(), *it.end())).unzip();
    (Seqno::signed(first), Seqno::signed(last))
}

pub fn index(listing: &Listing, terminal: &mut Terminal) -> Result<(), Error> {
    let entry = |file: &DataFile| {
        let (name, (first, last)) = (file.name(), ends(file.seqnos.as_ref()));
        let object = json!({"file": name, "minSeqno": first, "maxSeqno": last, "bytes": file.len});
        (format!("LogIndexEntry {name}({first}:{last})"), object)
    };
    let (lines, objects): (Vec<String>, Vec<Value>) = listing.files().iter().map(entry).unzip();
    match terminal.wants_json() {
        true => terminal.say_json(&objects),
        false => lines.iter().try_for_each(|line| terminal.say(line)),
    }
}

pub fn info(listing: &Listing, terminal: &mut Terminal) -> Result<(), Error> {
    let (dir, files) = (listing.dir().display().to_string(), listing.files());
    let (min, max) = ends(listing.seqnos().as_ref());
    let bytes: u64 = files.iter().map(|file| file.len).sum();
    let ranges = files.iter().filter_map(|file| file.seqnos.as_ref());
    let events: u64 =
        (ranges.map(|it| Seqno::distance(it.start().previous(), Some(*it.end())))).sum();
    let [oldest, newest] = [files.first(), files.last()].map(|file| file.map(DataFile::name));
    let lines = [
        format!("log directory = {dir}"),
        format!("log files = {}", files.len()),
        format!("logs size = {:.2} MB", bytes as f64 / f64::from(1 << 20)),
        format!("min seq# = {min}"),
        format!("max seq# = {max}"),
        format!("events = {events}"),
        format!("oldest file = {}", oldest.as_deref().unwrap_or("NONE")),
        format!("newest file = {}", newest.as_deref().unwrap_or("NONE")),
    ];
    let object = json!({
        "logDirectory": dir, "logFiles": files.len(), "bytes": bytes, "minSeqno": min,
        "maxSeqno": max, "events": events, "oldestFile": oldest, "newestFile": newest,
    });
    terminal.report(&lines.join("\n"), &object)
}

pub fn dsctl(
    site: &Site,
    listing: &Listing,
    point: &Point,
    terminal: &mut Terminal,
) -> Result<(), Error> {
    let Header {
        seqno,
        epoch,
        event_id,
        source,
        ..
    } = find(listing, point)?;
    let command = format!(
        "dsctl -service {} set -reset -seqno {seqno} -epoch {epoch} -event-id {} -source-id \"{source}\"",
        site.config.service,
        shell_word(&event_id.to_string())
    );
    let object = json!({
        "seqno": seqno, "epoch": epoch, "eventId": event_id.to_string(), "sourceId": source,
        "command": command,
    });
    terminal.report(&command, &object)
}

fn find(listing: &Listing, point: &Point) -> Result<Header, Error> {
    let Some(event) = &point.event else {
        let seqno = select::stored(listing, point.seqno.unwrap_or_default())?;
        return listing.last_header(seqno).map_err(unreadable);
    };
    match select::by_event(listing, event)?.as_slice() {
        [only] => Ok(only.clone()),
        several => {
            let name = |header: &Header| format!("seqno {} from {}", header.seqno, header.source);
            let names: Vec<_> = several.iter().map(name).collect();
            Err(failure(format!(
                "several transactions end at {event}: {}. Choose one with -seqno",
                names.join(", ")
            )))
        }
    }
}
