//! cctrl on a terminal.

use crate::support::*;
use std::process::Command;

const QUESTION: &str = "Do you want to continue? (y/n)> ";
const UP_ARROW: &str = "\x1b[A";

#[test]
fn the_shell_completes_hosts_asks_before_a_risky_command_and_remembers_it() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    let open = || {
        let mut cctrl = Command::new(CCTRL);
        cctrl.arg("-conf").arg(cluster.config_file("db1"));
        Terminal::open(cctrl, &cluster.scratch)
    };

    let mut shell = open();
    shell.sees("alpha: session established").sees(PROMPT);
    shell.types("swich\r").sees("switch").sees(PROMPT);
    // The second Tab lists the hosts, and fills in the `b` that they share.
    shell
        .types("datas\td\t")
        .sees("db2")
        .sees("db3")
        .sees(PROMPT);
    shell
        .types("3 fail\r")
        .sees(QUESTION)
        .types("n\r")
        .sees(PROMPT);
    assert_eq!(cluster.ls().node("db3").state, "ONLINE");
    shell.types("\x04").sees("Exiting...").ends_well();

    let mut shell = open();
    shell
        .sees(PROMPT)
        .types(UP_ARROW)
        .sees("datasource db3 fail");
    shell.types("\r").sees(QUESTION).types("y\r").sees(PROMPT);
    assert_eq!(cluster.ls().node("db3").state, "FAILED");
    shell.types("quit\r").ends_well();
}
