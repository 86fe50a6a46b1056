//! Where the local server keeps its programs and data. It is also kept on disk, since the server that
//! most needs a new copy is one that does not start.

use crate::agent::Agent;
use crate::notebook;
use crate::server::{Server, dialect::Dialect};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::Method;
use serde::{Deserialize, Serialize};
use std::convert::Infallible;
use std::path::{Path, PathBuf};

const NOTE: &str = "server.json";
const FOLDERS: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('innodb_data_home_dir', \
    'innodb_log_group_home_dir', 'innodb_undo_directory', 'aria_log_dir_path')";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installation {
    version: (u16, u16, u16),
    base_dir: PathBuf,
    pub data_dir: PathBuf,
    /// The variables that put some of its files outside the data directory.
    pub scattered_by: Vec<String>,
}

impl Installation {
    pub async fn of(conn: &mut Conn) -> Result<Self> {
        let dirs: Option<(String, String)> =
            conn.query_first("SELECT @@basedir, @@datadir").await?;
        let (base_dir, data_dir) =
            dirs.ok_or_else(|| Trouble::passing("the server did not tell its directories"))?;
        let data_dir = PathBuf::from(data_dir);
        let folders: Vec<(String, Option<String>)> = conn.query(FOLDERS).await?;
        let elsewhere = |(name, dir): (String, Option<String>)| {
            (data_dir.join(dir?) != data_dir).then_some(name)
        };
        Ok(Self {
            version: conn.server_version(),
            base_dir: base_dir.into(),
            scattered_by: folders.into_iter().filter_map(elsewhere).collect(),
            data_dir,
        })
    }

    pub async fn last_known(agent: &Agent) -> Result<Self> {
        let server = agent.server()?;
        if server.refresh().await?.online() {
            return Self::of(&mut server.connect().await?).await;
        }
        let note = tokio::fs::read(agent.data_dir.join(NOTE)).await.ok();
        let known = note.and_then(|note| serde_json::from_slice(&note).ok());
        known.ok_or_else(|| {
            Trouble::lasting("its agent has never seen its server, and does not know its files; start the server")
        })
    }

    pub fn dialect(&self) -> Dialect {
        Dialect::of_version(self.version)
    }

    pub fn series(&self) -> String {
        let (major, minor, _) = self.version;
        format!("{} {major}.{minor}", self.dialect().words().name)
    }

    pub fn ensure_has(&self, method: Method) -> Result<()> {
        let physical = match self.dialect() {
            Dialect::MariaDb => Method::Backup,
            Dialect::MySql => Method::Clone,
        };
        if [Method::Dump, physical].contains(&method) {
            return Ok(());
        }
        let (series, dump) = (self.series(), Method::Dump);
        Err(Trouble::Lasting(format!(
            "{series} is not copied with {method}; use {physical} or {dump}"
        )))
    }

    /// The first of these names that is beside the server's own programs, or else in PATH.
    pub fn program(&self, names: &[&str]) -> Result<PathBuf> {
        let (own, path) = (self.base_dir.join("bin"), std::env::var_os("PATH"));
        let others = path.iter().flat_map(std::env::split_paths);
        let dirs = std::iter::once(own.clone()).chain(others.filter(|dir| dir.is_absolute()));
        let mut paths = dirs.flat_map(|dir| names.iter().map(move |name| dir.join(name)));
        paths.find(|path| path.is_file()).ok_or_else(|| {
            Trouble::Lasting(format!(
                "there is no {} in {} or the agent's PATH; install it, or name another method",
                names.join(" or "),
                own.display()
            ))
        })
    }

    fn save(&self, dir: &Path) -> std::io::Result<()> {
        let (path, text) = (dir.join(NOTE), serde_json::to_vec(self)?);
        if std::fs::read(&path).is_ok_and(|known| known == text) {
            return Ok(());
        }
        notebook::replace(&path, &text)
    }
}

/// Notes each run of the server.
pub async fn keep_note(agent: &Agent, server: &Server) -> Result<Infallible> {
    let mut noted = None;
    loop {
        let facts = server.wait_for(|it| it.online() && Some(it.report.incarnation) != noted);
        noted = Some(facts.await?.report.incarnation);
        let note = async {
            let installation = Installation::of(&mut server.connect().await?).await?;
            let dir = agent.data_dir.clone();
            tokio::task::spawn_blocking(move || installation.save(&dir)).await??;
            Ok::<_, Trouble>(())
        };
        if let Err(cause) = note.await {
            tracing::warn!(%cause, "cannot note where the server's files are");
        }
    }
}
