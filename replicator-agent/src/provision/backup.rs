//! A physical copy of MariaDB: mariadb-backup's stream, unpacked and prepared in the data directory.

use super::installation::Installation;
use super::program::{Program, option};
use super::source::{self, Import, Outbox};
use super::{Job, lifecycle};
use crate::agent::Agent;
use crate::restore;
use crate::trouble::{Result, Trouble};
use scheelite_proto::BinlogPosition;
use scheelite_proto::grpc::pb::parcel::Kind;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use tokio::task::block_in_place;

/// Inside the data directory, so that the copy needs no second disk and is moved by renaming.
const STAGING: &str = ".provision";
/// How the names of a server's own files begin. Binlogs, keys and option files are not among them.
const SERVER_FILES: [&str; 12] = [
    "ibdata",
    "ib_logfile",
    "ibtmp",
    "ib_buffer_pool",
    "undo0",
    "undo1",
    "aria_log",
    "ddl_recovery",
    "tc.log",
    "xtrabackup_",
    "mariadb_backup_",
    "backup-my.cnf",
];
/// An erasure that was cut short can leave any of a schema's files.
const TABLE_FILES: [&str; 11] = [
    "frm", "ibd", "par", "MAD", "MAI", "MYD", "MYI", "CSM", "CSV", "TRG", "TRN",
];

fn tool(installation: &Installation) -> Result<PathBuf> {
    installation.program(&["mariadb-backup", "mariabackup"])
}

fn unpacker(installation: &Installation) -> Result<PathBuf> {
    installation.program(&["mbstream"])
}

pub fn ensure_can_give(installation: &Installation) -> Result<()> {
    tool(installation)?;
    let listing = block_in_place(|| fs_err::read_dir(installation.data_dir.join("mysql")));
    listing.map(drop).map_err(|error| {
        Trouble::Lasting(format!(
            "its agent cannot read the server's files ({error}); run the agent as the server's user"
        ))
    })
}

pub fn ensure_can_receive(installation: &Installation) -> Result<()> {
    tool(installation).and(unpacker(installation))?;
    if let Some(variable) = installation.scattered_by.first() {
        return Err(Trouble::Lasting(format!(
            "its {variable} lies outside its data directory; use mysqldump, or restore a backup yourself"
        )));
    }
    let dir = &installation.data_dir;
    block_in_place(|| tempfile::tempfile_in(dir))
        .map(drop)
        .map_err(|error| {
            Trouble::Lasting(format!(
                "its agent cannot write to {} ({error}); run the agent as the server's user",
                dir.display()
            ))
        })
}

/// On the source.
pub async fn send(
    agent: &Agent,
    installation: &Installation,
    threads: u64,
    outbox: &Outbox,
) -> Result<()> {
    let scratch = tempfile::TempDir::with_prefix_in("backup-", &agent.data_dir)?;
    let arguments = [
        "--backup".into(),
        "--stream=xbstream".into(),
        format!("--parallel={}", threads.max(1)).into(),
        option("--datadir", &installation.data_dir),
        option("--target-dir", scratch.path()),
    ];
    let mut program = Program::logged_in(agent, &tool(installation)?, &arguments)?;
    let mut output = program.output()?;
    while let Some(data) = source::read(&mut output).await? {
        source::send(outbox, Kind::Data(data)).await?;
    }
    program.finish().await
}

/// On the target. Gives the copy's place in its source's binlog.
pub async fn receive(job: &Job<'_>) -> Result<BinlogPosition> {
    let (installation, dir) = (&job.installation, job.installation.data_dir.clone());
    let staging = dir.join(STAGING);
    job.enter("stopping the server");
    lifecycle::stop(job.agent).await?;
    job.enter("erasing the old data");
    let old = dir.clone();
    tokio::task::spawn_blocking(move || erase(&old)).await??;

    let import = Import::begin(job).await?;
    let arguments = ["--extract".into(), option("--directory", &staging)];
    let unpacker = Program::start(&unpacker(installation)?, &arguments)?;
    import.feed(unpacker, "").await?;
    job.enter("preparing the backup");
    let arguments = ["--no-defaults", "--prepare"].map(OsString::from);
    let arguments = [&arguments[..], &[option("--target-dir", &staging)]].concat();
    let mut preparer = Program::start(&tool(installation)?, &arguments)?;
    drop(preparer.input()?);
    preparer.finish().await?;
    let at = restore::noted_coordinates(&staging)?;

    tokio::task::spawn_blocking(move || move_in(&staging, &dir)).await??;
    job.enter("starting the server");
    lifecycle::start(job.agent).await?;
    Ok(at)
}

/// Removes only what is known to be the server's, and leaves an empty folder for the copy.
fn erase(dir: &Path) -> io::Result<()> {
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        let is_own = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        if path.is_dir() && (name == STAGING || is_schema(&path)) {
            fs_err::remove_dir_all(path)?;
        } else if path.is_file() && SERVER_FILES.iter().any(is_own) {
            fs_err::remove_file(path)?;
        }
    }
    fs_err::create_dir(dir.join(STAGING))
}

fn is_schema(dir: &Path) -> bool {
    let defines = |path: PathBuf| {
        let extension = path.extension().and_then(|it| it.to_str());
        path.ends_with("db.opt") || extension.is_some_and(|it| TABLE_FILES.contains(&it))
    };
    std::fs::read_dir(dir).is_ok_and(|entries| entries.flatten().any(|it| defines(it.path())))
}

fn move_in(staging: &Path, dir: &Path) -> io::Result<()> {
    for entry in fs_err::read_dir(staging)?.collect::<io::Result<Vec<_>>>()? {
        fs_err::rename(entry.path(), dir.join(entry.file_name()))?;
    }
    fs_err::remove_dir(staging)?;
    // The tools leave some of what they wrote unsynced, and the managers will soon call it complete.
    Ok(rustix::fs::syncfs(fs_err::File::open(dir)?.file())?)
}

#[test]
fn erasing_spares_all_that_is_not_the_servers_data() {
    let dir = tempfile::tempdir().unwrap();
    let gone = [
        "app/db.opt",
        "odd/t.ibd",
        "mysql/db.MAI",
        ".provision/half",
        "ibdata1",
        "undo001",
    ];
    let kept = [
        "mysql-bin.000001",
        "my.cnf",
        "server-key.pem",
        "scheelite/thl/x",
    ];
    for file in gone.iter().chain(&kept).map(|name| dir.path().join(name)) {
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        fs_err::write(file, "x").unwrap();
    }
    erase(dir.path()).unwrap();
    assert_eq!(gone.map(|name| dir.path().join(name).exists()), [false; 6]);
    assert_eq!(kept.map(|name| dir.path().join(name).exists()), [true; 4]);
}
