//! What a server that was restored from a primary's files knows of the moment of the backup.
//!
//! Loading a dump leaves all of this as it was, so none of it counts unless the tracking tables are
//! the very ones that the primary had.

use super::search::Mark;
use crate::agent::Agent;
use crate::control::lost_outcomes;
use crate::server::dialect::Dialect;
use crate::server::{binlog_files, tracking::Origin};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::{Error, EventKind, Place};
use scheelite_proto::BinlogPosition;
use std::fmt;
use std::path::{Path, PathBuf};
use tokio::task::block_in_place;

/// What mariadb-backup and XtraBackup put into the data directory that they restore.
const BACKUP_NOTES: [&str; 2] = ["mariadb_backup_info", "xtrabackup_info"];

pub enum Evidence {
    Given(BinlogPosition),
    BackupNote(BinlogPosition),
    /// The end of the primary's binlog, as the server has recovered it.
    Binlog(BinlogPosition),
    Gtids(String),
}

impl Evidence {
    pub fn mark(&self) -> Mark {
        match self {
            Self::Given(at) | Self::BackupNote(at) | Self::Binlog(at) => {
                Mark::Coordinates(at.clone())
            }
            Self::Gtids(set) => Mark::Gtids(set.clone()),
        }
    }

    /// The binlog can lie on another disk, which was copied later or not restored at all.
    pub fn may_outrun_data(&self) -> bool {
        matches!(self, Self::Binlog(_) | Self::Gtids(_))
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Given(_) => "the coordinates given",
            Self::BackupNote(_) => "the backup tool's note",
            Self::Binlog(_) => "its binlog",
            Self::Gtids(_) => "its gtid_executed",
        })
    }
}

/// `start` is where the recorded position ends in the primary's binlog. The inner error says why
/// there is no evidence.
pub async fn gather(
    agent: &Agent,
    conn: &mut Conn,
    origin: Option<&Origin>,
    start: &BinlogPosition,
) -> Result<Result<Evidence, String>> {
    let ids = agent.server()?.tracking.table_ids(conn).await?;
    let Some(origin) = origin.filter(|origin| origin.table_ids == ids && !ids.is_empty()) else {
        return Ok(Err("a dump leaves no sign of how far it goes".into()));
    };
    if has_backup_note(conn).await? {
        let at = noted_coordinates(&data_dir(conn).await?);
        return Ok(at.map(Evidence::BackupNote).map_err(|why| why.to_string()));
    }
    let (dir, from, writer) = (
        agent.server_files().await?.binlog_dir,
        start.clone(),
        origin.server_id,
    );
    let why = match tokio::task::spawn_blocking(move || binlog_end(&dir, from, writer)).await? {
        Ok(end) => {
            lost_outcomes::redo(agent, conn, start).await?;
            return Ok(Ok(Evidence::Binlog(end)));
        }
        Err(why) => why,
    };
    Ok(gtids_of_data(conn).await?.map(Evidence::Gtids).ok_or(why))
}

pub async fn has_backup_note(conn: &mut Conn) -> Result<bool> {
    Ok(!backup_notes(&data_dir(conn).await?).is_empty())
}

/// Once the data has moved on, the note would mislead whoever restores a snapshot of this disk.
pub async fn retire_backup_note(conn: &mut Conn) -> Result<()> {
    for note in backup_notes(&data_dir(conn).await?) {
        if let Err(error) = block_in_place(|| fs_err::rename(&note, note.with_extension("used"))) {
            tracing::warn!(%error, "delete this file, which is out of date");
        }
    }
    Ok(())
}

async fn data_dir(conn: &mut Conn) -> Result<PathBuf> {
    let dir: Option<String> = conn.query_first("SELECT @@datadir").await?;
    let dir = dir.ok_or_else(|| Trouble::passing("the server did not tell its data directory"))?;
    Ok(dir.into())
}

fn backup_notes(dir: &Path) -> Vec<PathBuf> {
    let paths = BACKUP_NOTES.map(|name| dir.join(name));
    block_in_place(|| paths.into_iter().filter(|path| path.exists()).collect())
}

/// Of the backup that a tool has put into `dir`.
pub fn noted_coordinates(dir: &Path) -> Result<BinlogPosition> {
    let note = block_in_place(|| backup_notes(dir).first().map(fs_err::read).transpose())?;
    note.and_then(|note| parse_note(&note)).ok_or_else(|| {
        let dir = dir.display();
        Trouble::Lasting(format!("the backup tool's note in {dir} has no binlog_pos"))
    })
}

/// From the line `binlog_pos = filename 'mysql-bin.000007', position '1234', ...`.
fn parse_note(note: &[u8]) -> Option<BinlogPosition> {
    let note = String::from_utf8_lossy(note);
    let mut lines = note.lines();
    let line = lines.find_map(|line| line.strip_prefix("binlog_pos = filename '"))?;
    let (file, rest) = line.split_once("', position '")?;
    format!("{file}:{}", rest.split_once('\'')?.0).parse().ok()
}

/// The end of the last whole transaction in the files that the server `writer` began.
fn binlog_end(dir: &Path, from: BinlogPosition, writer: u32) -> Result<BinlogPosition, String> {
    enum Stop {
        OtherWriter,
        Unreadable(Error),
    }
    impl From<Error> for Stop {
        fn from(error: Error) -> Self {
            Self::Unreadable(error)
        }
    }
    let mut end = None;
    let outcome = binlog_files::each_piece(dir, &mut from.clone(), |piece, place, _| {
        if piece.event.kind() == EventKind::FormatDescription {
            if piece.event.server_id() != writer {
                return Err(Stop::OtherWriter);
            }
            end.get_or_insert_with(|| from.clone());
        } else if matches!(place, Place::Last { .. }) {
            end = Some(piece.end.clone());
        }
        Ok(())
    });
    match (outcome, end) {
        (Ok(()) | Err(Stop::OtherWriter), Some(end)) => Ok(end),
        (Err(Stop::Unreadable(cause)), Some(_)) => {
            Err(format!("its binlog cannot be read ({cause})"))
        }
        (_, None) => Err("the primary's binlog was not restored with it".into()),
    }
}

/// None if a binlog has added to them, since that need not have come with the data.
async fn gtids_of_data(conn: &mut Conn) -> Result<Option<String>> {
    if Dialect::of(conn) != Dialect::MySql {
        return Ok(None);
    }
    let query = "SELECT @@global.gtid_executed FROM DUAL WHERE @@global.gtid_executed <> '' \
        AND GTID_SUBSET(@@global.gtid_executed, @@global.gtid_purged)";
    Ok(conn.query_first(query).await?)
}

#[test]
fn the_coordinates_are_read_from_a_backup_tools_note() {
    let note = b"name = \xff\nbinlog_pos = filename 'a.b.000007', position '1234', GTID of the last change '0-1-5'\n";
    assert_eq!(parse_note(note), "a.b.000007:1234".parse().ok());
    assert_eq!(parse_note(b"binlog_pos = \n"), None);
}
