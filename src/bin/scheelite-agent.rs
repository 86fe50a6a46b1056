fn main() -> std::process::ExitCode {
    scheelite::daemon_main(scheelite::Daemon::Agent, scheelite_replicator_agent::run)
}
