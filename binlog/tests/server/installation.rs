//! The server under test: its programs, its options and a fresh data directory.

use nix::unistd::geteuid;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use tempfile::TempDir;

/// The folder of `mariadbd` or `mysqld`, for testing another server than the installed one.
const SERVER_DIR: &str = "SCHEELITE_TEST_SERVER_DIR";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let usual = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let dirs: Vec<_> = std::env::var_os(SERVER_DIR).map_or(usual.collect(), |dir| vec![dir.into()]);
    let programs = (dirs.iter()).flat_map(|dir| [dir.join("mariadbd"), dir.join("mysqld")]);
    let mut found = programs.filter_map(|program| program.canonicalize().ok());
    found.next().expect("there is no server; install MariaDB")
});

/// A new data directory's folders, and its files with their contents. Making one is slow.
static FRESH: LazyLock<Vec<(PathBuf, Option<Vec<u8>>)>> = LazyLock::new(|| {
    let dir = TempDir::new().unwrap();
    let installed = installer(dir.path()).output().unwrap();
    assert!(installed.status.success(), "{installed:?}");
    let data = dir.path().join("data");
    let (mut entries, mut unread) = (Vec::new(), vec![data.clone()]);
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(
                fs_err::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        }
        let contents = path.is_file().then(|| fs_err::read(&path).unwrap());
        entries.push((path.strip_prefix(&data).unwrap().to_owned(), contents));
    }
    entries
});

pub fn is_mysql() -> bool {
    PROGRAM.ends_with("mysqld")
}

pub fn by_family<T>(mariadb: T, mysql: T) -> T {
    if is_mysql() { mysql } else { mariadb }
}

pub fn fill(data: &Path) {
    for (path, contents) in &*FRESH {
        match contents {
            Some(contents) => fs_err::write(data.join(path), contents).unwrap(),
            None => fs_err::create_dir(data.join(path)).unwrap(),
        }
    }
}

/// The server, keeping its files in `dir`.
pub fn server(dir: &Path) -> Command {
    let mut command = command(&PROGRAM, dir);
    if is_mysql() {
        command.args([
            "--mysqlx=OFF",
            "--performance-schema=OFF",
            "--secure-file-priv=",
        ]);
        command.args(["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]);
        command.args([
            "--binlog-rows-query-log-events",
            "--plugin-load=semisync_source.so",
        ]);
    }
    command
}

fn installer(dir: &Path) -> Command {
    if is_mysql() {
        let mut command = command(&PROGRAM, dir);
        command.args(["--initialize-insecure", "--skip-log-bin"]);
        return command;
    }
    let paths = ["bin", "scripts"].map(|folder| base().join(folder).join("mariadb-install-db"));
    let program = paths.iter().find(|path| path.exists());
    let mut command = command(program.expect("there is no mariadb-install-db"), dir);
    command.args(["--skip-test-db", "--auth-root-authentication-method=normal"]);
    command
}

/// The folder that holds the server's `sbin` or `bin`, and its `share`.
fn base() -> &'static Path {
    PROGRAM.ancestors().nth(2).unwrap()
}

fn command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(["--no-defaults", "--innodb-buffer-pool-size=64M"]);
    command.arg(by_family(
        "--innodb-log-file-size=16M",
        "--innodb-redo-log-capacity=16M",
    ));
    command.arg(format!("--basedir={}", base().display()));
    command.arg(format!("--datadir={}", dir.join("data").display()));
    // A starting server deletes the temporary tables that it finds, so each needs its own tmpdir.
    command.arg(format!("--tmpdir={}", dir.display()));
    command.args(geteuid().is_root().then_some("--user=root"));
    command
}
