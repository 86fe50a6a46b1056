fn main() -> std::process::ExitCode {
    scheelite::scheelite_main()
}
