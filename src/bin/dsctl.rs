fn main() -> std::process::ExitCode {
    scheelite_cctrl::dsctl_main()
}
