//! The files of a node's log and binlog.

use super::{Cluster, wait_until};
use std::path::{Path, PathBuf};

impl Cluster {
    /// Oldest first.
    pub fn thl_files(&self, node: &str) -> Vec<PathBuf> {
        numbered(&self.node(node).thl_dir, "thl.data.")
    }

    pub fn binlog_files(&self, node: &str) -> Vec<PathBuf> {
        numbered(&self.node(node).binlog_dir.unwrap(), "mysql-bin.0")
    }

    pub fn delete_thl(&self, node: &str) {
        for file in self.thl_files(node) {
            fs_err::remove_file(file).unwrap();
        }
    }

    /// Commits `count` rows to `app.bulk`, each of which fills a log file of 64 KiB and a binlog file.
    pub fn fill_files(&self, primary: &str, count: usize) {
        let mut root = self.root(primary);
        root.run("CREATE TABLE IF NOT EXISTS app.bulk (id SERIAL PRIMARY KEY, v LONGBLOB)");
        for _ in 0..count {
            root.run("INSERT INTO app.bulk (v) VALUES (REPEAT('x', 70000))");
            root.run("FLUSH LOCAL BINARY LOGS");
        }
    }

    /// A primary's tracking table trails its log, and holds back a purge meanwhile.
    pub fn wait_for_checkpoint(&self, primary: &str) {
        let stored = self.stored(primary);
        let mut root = self.root(primary);
        wait_until("the primary has recorded its position", || {
            root.value::<i64>("SELECT seqno FROM tungsten_alpha.trep_commit_seqno") >= stored
        });
    }
}

/// Damages the byte that `offset` picks from the file's length. Gives what the file held.
pub fn flip_a_bit(file: &Path, offset: impl FnOnce(usize) -> usize) -> Vec<u8> {
    let whole = fs_err::read(file).unwrap();
    let mut damaged = whole.clone();
    damaged[offset(whole.len())] ^= 1;
    fs_err::write(file, damaged).unwrap();
    whole
}

fn numbered(dir: &Path, stem: &str) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(dir).unwrap().map(Result::unwrap);
    let named = entries.filter(|it| it.file_name().to_str().unwrap().starts_with(stem));
    let mut files: Vec<_> = named.map(|entry| entry.path()).collect();
    files.sort();
    files
}
