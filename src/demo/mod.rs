//! A temporary sandbox under a light load, to try by hand or to watch.

mod load;
mod tour;

use crate::programs::{program, shell_word};
use crate::sandbox::{Options, Sandbox};
use crate::say;
use crate::signals::{HANGUP, INTERRUPT, TERMINATE, cancel_on, unless_stopped};
use anyhow::Result;
use load::Load;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

pub async fn run(server_dir: Option<PathBuf>) -> Result<()> {
    let interrupted = cancel_on(&[INTERRUPT, TERMINATE, HANGUP])?;
    let dir = tempfile::Builder::new()
        .prefix("scheelite-demo-")
        .tempdir()?;
    say!("Starting three database servers, each with an agent and a manager, and a connector ...")?;
    let options = Options::for_servers_in(server_dir);
    let sandbox = Sandbox::up(dir.path(), &options, &interrupted).await?;
    let outcome = play(&sandbox, dir.path(), &interrupted).await;
    sandbox.down().await?;
    dir.close()?;
    outcome?;
    Ok(say!("The demo's processes and files are gone.")?)
}

async fn play(sandbox: &Sandbox, dir: &Path, interrupted: &CancellationToken) -> Result<()> {
    let load = unless_stopped(interrupted, Load::start(sandbox)).await?;
    if let Some(dashboard) = sandbox.dashboard()? {
        say!("Dashboard: {dashboard}")?;
    }
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        // Ctrl-C reaches every process on the terminal, and from here on it is meant for cctrl.
        let ended = cancel_on(&[TERMINATE, HANGUP])?;
        unless_stopped(&ended, explore(sandbox, dir, load)).await
    } else {
        unless_stopped(interrupted, tour::play(sandbox, load)).await
    }
}

async fn explore(sandbox: &Sandbox, dir: &Path, load: Load) -> Result<()> {
    let scheelite = shell_word(&program("scheelite")?);
    let dir = shell_word(dir);
    say!(
        "
A client is writing through the connector, which follows the primary. Things to try:

  ls                         roles, progress and protection
  switch to db2              move the primary, losing nothing
  set policy maintenance     then `replicator db3 offline`, `ls`, `set policy automatic`
  events                     what happened, and who did it
  help                       every command
  quit                       end the demo and remove everything

In another terminal, crash the primary, look at `ls`, and bring it back:

  {scheelite} sandbox kill db1 database --dir {dir}
  {scheelite} sandbox start db1 --dir {dir}
"
    )?;
    // Whatever became of the last command typed, the demo has done its job.
    cctrl(sandbox)?.status().await?;
    Ok(say!("The client made {} commits.", load.finish().len())?)
}

fn cctrl(sandbox: &Sandbox) -> Result<Command> {
    let mut command = Command::new(program("cctrl")?);
    command.arg("-conf").arg(sandbox.node("db1")?.config_file());
    command.kill_on_drop(true);
    Ok(command)
}
