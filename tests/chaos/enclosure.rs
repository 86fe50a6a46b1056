//! Namespaces around the whole run: its own network, mounts and process ids.
//!
//! The kernel ends every process in them, and frees every link, rule and mount, when the first
//! process ends. So nothing is left behind however the run ends, and the machine is never changed.

use crate::support::{AGENT, CCTRL, CONNECTOR, MANAGER, Run, SCHEELITE, command, slot_locks};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const INSIDE: &str = "SCHEELITE_CHAOS_INSIDE";
/// A folder of programs to test instead of those that cargo built.
const PROGRAMS: &str = "SCHEELITE_PROGRAMS";

const NEEDS: &str = "a chaos run needs root on Linux, and iproute2, nftables, mount and util-linux, \
    which `scripts/install-packages.sh chaos` installs";

/// Runs `test` again in new namespaces, where this calls `body`. A failure's logs take `name`.
pub fn run(test: &str, name: String, body: impl FnOnce() + Send) {
    if std::env::var_os(INSIDE).is_none() {
        return run_again(test);
    }
    assert_eq!(
        nix::unistd::getppid().as_raw(),
        1,
        "{INSIDE} is not for setting by hand"
    );
    furnish();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name(name);
        let outcome = thread.spawn_scoped(scope, body).unwrap().join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

fn run_again(test: &str) {
    assert!(nix::unistd::geteuid().is_root(), "{NEEDS}");
    for program in ["ip", "nft", "mount", "nsenter", "setpriv", "unshare"] {
        let found = Command::new(program).arg("-V").output();
        assert!(found.is_ok(), "{program} is missing; {NEEDS}");
    }
    let status = Command::new("setpriv")
        .args("--pdeathsig KILL unshare --net --mount --pid --mount-proc --kill-child".split(' '))
        // The shell stays as the first process, to reap the daemons that are killed.
        .args(["sh", "-c", r#""$@"; exit"#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", test, "--ignored", "--nocapture"])
        .args(["--quiet", "--test-threads=1"])
        .env(INSIDE, "1")
        .env("TMPDIR", "/run")
        .status()
        .unwrap();
    assert!(status.success(), "the run failed, as it says above");
}

fn furnish() {
    // It holds the sandbox, and the names that `ip netns` makes.
    system("mount -t tmpfs chaos /run", &[]);

    // A build during the run must not change the programs that it restarts.
    let built = Path::new(SCHEELITE).parent().unwrap();
    let source = std::env::var_os(PROGRAMS).map_or(built.to_owned(), PathBuf::from);
    let copies = Path::new("/run/programs");
    fs::create_dir(copies).unwrap();
    for program in [SCHEELITE, CCTRL, AGENT, MANAGER, CONNECTOR] {
        let name = Path::new(program).file_name().unwrap();
        fs_err::copy(source.join(name), copies.join(name)).unwrap();
    }
    system("mount --bind", &[copies, built]);

    // The cluster tests take turns through these files, and must not queue behind a long run.
    for shared in slot_locks() {
        let own = Path::new("/run").join(shared.file_name().unwrap());
        for file in [&shared, &own] {
            fs::File::create(file).unwrap();
        }
        system("mount --bind", &[&own, &shared]);
    }
}

/// Runs a program, which must succeed, with these words and then these paths.
#[track_caller]
pub fn system(words: &str, paths: &[&Path]) {
    let mut words = words.split_whitespace();
    let mut program = command(words.next().unwrap());
    Run::of(program.args(words).args(paths)).succeeds();
}
