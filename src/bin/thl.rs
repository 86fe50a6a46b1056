fn main() -> std::process::ExitCode {
    scheelite_cctrl::thl_main()
}
