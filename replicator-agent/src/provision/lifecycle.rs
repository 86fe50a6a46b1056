//! Stops and starts the local server, with the operator's commands.

use crate::agent::Agent;
use crate::server::process;
use crate::trouble::{Result, Trouble, within};
use scheelite_proto::ServerState;
use std::path::Path;
use std::time::Duration;

/// A large server takes long to shut down, and to read its files when it starts.
pub const LIMIT: Duration = Duration::from_secs(20 * 60);
const REHEARSAL_LIMIT: Duration = Duration::from_secs(30);
pub const LOOK_AGAIN: Duration = Duration::from_millis(100);
const START_KEY: &str = "database-start-command";
const STOP_KEY: &str = "database-stop-command";

/// The words of the start command, and of the stop command.
fn commands(agent: &Agent) -> Result<(Vec<String>, Vec<String>)> {
    let hooks = agent.listed_member(&agent.name).map(|member| member.hooks);
    let both = hooks.and_then(|hooks| hooks.start_database.zip(hooks.stop_database));
    both.ok_or_else(|| {
        Trouble::Lasting(format!(
            "this method restarts its server; set `{START_KEY}` and `{STOP_KEY}`, or use mysqldump"
        ))
    })
}

pub fn ensure_configured(agent: &Agent) -> Result<()> {
    commands(agent).map(drop)
}

/// Finds out, while nothing is lost by it, whether the server can be stopped and started. Starting
/// one that runs changes nothing, and takes the same rights.
pub async fn rehearse(agent: &Agent) -> Result<()> {
    let start = commands(agent)?.0;
    ensure_stays_stopped(agent).await?;
    if !agent.server()?.refresh().await?.online() {
        return Ok(());
    }
    let trial = run(agent, START_KEY, &start);
    within(REHEARSAL_LIMIT, "trying its start command", trial).await
}

async fn ensure_stays_stopped(agent: &Agent) -> Result<()> {
    let supervision = agent.server()?.supervision.borrow().clone();
    if let Some(supervision) = supervision
        && let Some(socket) = supervision.socket().await
    {
        return Err(Trouble::Lasting(format!(
            "{}; {}",
            socket.problem(),
            socket.fix()
        )));
    }
    Ok(())
}

/// Returns only once nothing can be using the server's files.
pub async fn stop(agent: &Agent) -> Result<()> {
    let stop = async {
        let process = process_id(agent).await?;
        run(agent, STOP_KEY, &commands(agent)?.1).await?;
        while !is_gone(agent, process).await? {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        ensure_stays_stopped(agent).await
    };
    within(LIMIT, "waiting for its server to stop", stop).await
}

pub async fn start(agent: &Agent) -> Result<()> {
    let start = async {
        run(agent, START_KEY, &commands(agent)?.0).await?;
        let server = agent.server()?;
        server.refresh().await?;
        server.wait_for(|facts| facts.online()).await.map(drop)
    };
    within(
        LIMIT,
        "waiting for its server to start; its error log says why",
        start,
    )
    .await
}

pub async fn process_id(agent: &Agent) -> Result<Option<u32>> {
    let pid_file = agent.server_files().await?.pid_file;
    Ok(pid_file.and_then(|file| process::id(&file)))
}

/// `earlier` is its process from before it began to stop. That outlives the pid file, and until it
/// has ended a start command would find nothing to do.
pub async fn is_gone(agent: &Agent, earlier: Option<u32>) -> Result<bool> {
    let refuses = agent.server()?.refresh().await?.report.state == ServerState::Stopped;
    let mut processes = earlier.into_iter().chain(process_id(agent).await?);
    Ok(refuses && processes.all(process::has_ended))
}

async fn run(agent: &Agent, key: &str, words: &[String]) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else {
        return Err(Trouble::Lasting(format!("`{key}` is empty")));
    };
    let facts = [
        ("SERVICE", agent.config.service.to_string()),
        ("NODE", agent.name.to_string()),
    ];
    // The caller's deadline comes first, and says what was being waited for.
    let outcome = scheelite_hooks::run_with(Path::new(program), arguments, &facts, LIMIT * 2).await;
    outcome.map_err(|failure| {
        Trouble::Lasting(format!(
            "`{key}`, {program}, {failure}; its output is in the agent's log"
        ))
    })
}
