fn main() -> std::process::ExitCode {
    scheelite::daemon_main(scheelite::Daemon::Connector, scheelite_connector::run)
}
