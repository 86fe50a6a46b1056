//! Saves a former primary's orphans as a binlog file of their own, with a list beside it.
//! These functions block.

use crate::errant::Footprint;
use crate::server::binlog_files;
use crate::trouble::Result;
use atomic_write_file::AtomicWriteFile;
use scheelite_binlog::{Event, EventKind, Located, Place};
use scheelite_proto::{BinlogPosition, Generation};
use std::collections::BTreeSet;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

const FOLDER: &str = "orphans";
const MAGIC: &[u8] = b"\xfebin";
/// More than this is saved, but not kept in memory to be undone.
pub const MOST_BYTES_HELD: usize = 16 << 20;
const MOST_LISTED: u64 = 100;
const MOST_TABLES_NAMED: usize = 5;
const MOST_REIGNS_LISTED: usize = 10;

#[derive(Default)]
pub struct Orphans {
    pub count: u64,
    pub file: PathBuf,
    /// Each after its format description. None if they are too large, or one of their events is.
    pub transactions: Option<Vec<Vec<Event>>>,
    /// The server was shut down cleanly after one of them.
    pub before_shutdown: bool,
}

/// The transaction that is being read.
#[derive(Default)]
struct Reading {
    footprint: Footprint,
    tables: BTreeSet<String>,
    events: Vec<Event>,
    bytes: usize,
}

struct Saver<'a> {
    tracking_schema: &'a str,
    file: BufWriter<AtomicWriteFile>,
    /// How much of the file is whole orphans.
    kept: u64,
    reading: Reading,
    held: usize,
    list: String,
    found: Orphans,
}

/// With none, nothing is written.
pub fn save(
    binlog_dir: &Path,
    from: &BinlogPosition,
    tracking_schema: &str,
    data_dir: &Path,
    reign: Generation,
) -> Result<Orphans> {
    let folder = data_dir.join(FOLDER);
    (std::fs::DirBuilder::new().recursive(true).mode(0o700)).create(&folder)?;
    let path = folder.join(format!("generation-{reign}.binlog"));
    let mut saver = Saver {
        tracking_schema,
        file: BufWriter::new(create_private(&path)?),
        kept: MAGIC.len() as u64,
        reading: Reading::default(),
        held: 0,
        list: String::new(),
        found: Orphans {
            file: path.clone(),
            transactions: Some(Vec::new()),
            ..Orphans::default()
        },
    };
    saver.file.write_all(MAGIC)?;
    let take = |piece: &Located, place: &Place, start: &_| saver.take(piece, place, start);
    binlog_files::each_piece(binlog_dir, &mut from.clone(), take)?;
    let count = saver.found.count;
    if count > 0 {
        let file = saver.file.into_inner().map_err(std::io::Error::from)?;
        file.set_len(saver.kept)?;
        file.commit()?;
        let (shown, mut list) = (path.display(), create_private(&path.with_extension("txt"))?);
        writeln!(
            list,
            "Generation {reign} left {count} orphaned transaction(s), saved in {shown}"
        )?;
        list.write_all(saver.list.as_bytes())?;
        if count > MOST_LISTED {
            writeln!(list, "  and {} more", count - MOST_LISTED)?;
        }
        list.commit()?;
    }
    Ok(saver.found)
}

fn create_private(path: &Path) -> std::io::Result<AtomicWriteFile> {
    AtomicWriteFile::options().mode(0o600).open(path)
}

impl Saver<'_> {
    fn take(&mut self, piece: &Located, place: &Place, start: &BinlogPosition) -> Result<()> {
        let event = &piece.event;
        match place {
            Place::Between => {
                self.found.before_shutdown |=
                    event.kind() == EventKind::Stop && self.found.count > 0;
                return Ok(());
            }
            // Over whatever was no orphan, or was cut short by a crash.
            Place::First { format } => {
                self.file.seek(SeekFrom::Start(self.kept))?;
                self.file.write_all(format.bytes())?;
                self.reading = Reading::default();
                self.reading.events.push(format.clone());
            }
            Place::Middle | Place::Last { .. } => {}
        }
        self.file.write_all(piece.piece())?;
        if piece.completes_event() {
            self.note(event)?;
        }
        if matches!(place, Place::Last { .. }) && self.reading.footprint.changes_data {
            self.keep(event, start)?;
        }
        Ok(())
    }

    fn note(&mut self, event: &Event) -> Result<()> {
        let reading = &mut self.reading;
        reading.footprint.add(event, self.tracking_schema)?;
        if event.kind() == EventKind::TableMap && reading.tables.len() < MOST_TABLES_NAMED {
            let map = event.table_map()?;
            let [schema, table] = [&map.schema, &map.table].map(|it| String::from_utf8_lossy(it));
            reading.tables.insert(format!("{schema}.{table}"));
        }
        reading.bytes += if event.is_abridged() {
            MOST_BYTES_HELD
        } else {
            event.size()
        };
        if reading.bytes < MOST_BYTES_HELD {
            reading.events.push(event.clone());
        }
        Ok(())
    }

    fn keep(&mut self, last: &Event, start: &BinlogPosition) -> Result<()> {
        let (reading, found) = (std::mem::take(&mut self.reading), &mut self.found);
        self.kept = self.file.stream_position()?;
        self.held += reading.bytes;
        found.count += 1;
        found.transactions.take_if(|_| self.held >= MOST_BYTES_HELD);
        if let Some(transactions) = &mut found.transactions {
            transactions.push(reading.events);
        }
        if found.count <= MOST_LISTED {
            let time = UNIX_EPOCH + Duration::from_secs(last.timestamp().into());
            let what = match Vec::from_iter(reading.tables).join(", ") {
                tables if tables.is_empty() => "a statement".to_owned(),
                tables => format!("rows of {tables}"),
            };
            let time = humantime::format_rfc3339_seconds(time);
            self.list += &format!("  {time}  {start}  {what}\n");
        }
        Ok(())
    }
}

pub fn are_saved(data_dir: &Path, reign: Generation) -> bool {
    (data_dir
        .join(FOLDER)
        .join(format!("generation-{reign}.txt")))
    .exists()
}

/// The lists of the latest reigns that left any, oldest first.
pub fn lists(data_dir: &Path) -> Result<String> {
    let folder = data_dir.join(FOLDER);
    if !folder.try_exists()? {
        return Ok(String::new());
    }
    let mut reigns = BTreeSet::new();
    for entry in fs_err::read_dir(&folder)? {
        let name = entry?.file_name();
        let number = name
            .to_str()
            .and_then(|name| name.strip_prefix("generation-")?.strip_suffix(".txt"));
        reigns.extend(number.and_then(|number| number.parse::<u64>().ok()));
    }
    let latest = reigns
        .iter()
        .skip(reigns.len().saturating_sub(MOST_REIGNS_LISTED));
    let read = |reign| {
        Ok(fs_err::read_to_string(
            folder.join(format!("generation-{reign}.txt")),
        )?)
    };
    latest.map(read).collect()
}
