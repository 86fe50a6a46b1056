//! A torn tail is cut and fetched again, and nothing passes damage further back.

use crate::support::*;
use std::fs;

const FIRST_FILE: &str = "thl.data.0000000001";

#[test]
fn a_torn_tail_is_cut_and_fetched_again() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (v LONGBLOB)");
    // A follower fetches it from the primary, and the primary from its binlog.
    for node in ["db2", "db1"] {
        app.run("INSERT INTO t VALUES (REPEAT('x', 2500000))");
        cluster.assert_same_data();
        cluster.sandbox(&format!("kill {node} agent"));
        let file = cluster.node(node).thl_dir.join(FIRST_FILE);
        let whole = fs::read(&file).unwrap();
        fs::write(&file, &whole[..whole.len() - 100_000]).unwrap();
        cluster.sandbox(&format!("start {node} agent"));

        app.run("INSERT INTO t VALUES ('after')");
        cluster.assert_same_data();
        let refetched = fs::read(&file).unwrap().starts_with(&whole);
        assert!(refetched, "the log of {node} differs from what it was");
    }
    assert_eq!(cluster.app("db2").value::<u32>("SELECT COUNT(*) FROM t"), 4);
}

#[test]
fn a_flipped_byte_in_an_older_file_stops_its_reader_which_says_where() {
    let cluster = Cluster::start_with("--set thl-file-size=65536");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)");
    cluster.cctrl("set policy maintenance; wait db2 caught-up; replicator db2 offline");
    for id in 0..4 {
        app.run(&format!("INSERT INTO t VALUES ({id}, REPEAT('x', 100000))"));
    }
    let file = cluster.node("db1").thl_dir.join("thl.data.0000000002");
    let whole = flip_a_bit(&file, |_| 50_000);

    cluster.try_cctrl("replicator db2 online");
    let reason = wait_for_fault(&cluster, "db2");
    let place = format!("{} is damaged at offset", file.display());
    assert!(
        reason.contains(&place) && reason.contains("checksum"),
        "{reason}"
    );
    app.run("INSERT INTO t VALUES (4, '')");
    assert_eq!(
        cluster
            .app("db2")
            .value::<u32>("SELECT COUNT(*) FROM t WHERE id > 0"),
        0
    );

    fs::write(&file, whole).unwrap();
    cluster.cctrl("replicator db2 online");
    cluster.assert_same_data();
}
