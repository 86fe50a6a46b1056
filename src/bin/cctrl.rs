fn main() -> std::process::ExitCode {
    scheelite_cctrl::cctrl_main()
}
