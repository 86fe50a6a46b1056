fn main() -> std::process::ExitCode {
    scheelite::daemon_main(scheelite::Daemon::Manager, scheelite_manager::run)
}
