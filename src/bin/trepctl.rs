fn main() -> std::process::ExitCode {
    scheelite_cctrl::trepctl_main()
}
