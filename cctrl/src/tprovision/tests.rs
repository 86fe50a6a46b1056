use super::Tprovision;
use crate::tests::harness::{Cluster, done, failed, started, step};
use crate::tool::testing;
use scheelite_proto::{Command, FailureKind, Method, Progress, Provision};

fn transcript(cluster: &Cluster, words: &str, input: &str) -> String {
    let conf = cluster.path("scheelite.ini");
    let arguments: Vec<_> = ["-conf", &conf]
        .into_iter()
        .chain(words.split_whitespace())
        .collect();
    let ran = testing::run::<Tprovision>(&arguments, input);
    format!(
        "$ tprovision {words}\n{}{}exit {}\n",
        ran.err, ran.out, ran.code
    )
}

fn question() -> [Progress; 1] {
    [Progress::Question(
        "This erases the database of db1.".into(),
    )]
}

#[test]
fn help() {
    insta::assert_snapshot!(transcript(&Cluster::new(), "-help", ""));
}

#[test]
fn outcomes() {
    let cluster = Cluster::new();
    let copy = |end| {
        cluster.db1.will_say(question());
        cluster.db1.will_say([
            started(7),
            step("provisioning db1 from db2"),
            step("db1 is copying; 1.5 MiB copied of about 9.0"),
            end,
        ]);
    };
    let mut runs = Vec::new();
    for (words, input) in [
        ("-s db2 -m xtrabackup -t 4", "y\n"),
        ("--source db2 -y -json", ""),
    ] {
        copy(done("PROVISIONING OF 'db1@alpha' WAS SUCCESSFUL"));
        runs.push(transcript(&cluster, words, input));
    }
    for words in ["-y --mysqldump", "-y -json"] {
        copy(failed(
            FailureKind::Unsuccessful,
            "the provisioning of db1 from db2 failed",
        ));
        runs.push(transcript(&cluster, words, ""));
    }
    cluster
        .db1
        .will_say([failed(FailureKind::Refused, "db1 is the primary")]);
    runs.push(transcript(&cluster, "-y", ""));
    insta::assert_snapshot!(runs.join("\n"));

    let expected = Command::Provision(Provision {
        node: "db1".parse().unwrap(),
        source: "db2".parse().ok(),
        method: Some(Method::Backup),
        threads: 4,
    });
    let requests = cluster.db1.requests();
    assert_eq!(
        (&requests[1].command, requests[1].confirmed),
        (&expected, true)
    );
}

#[test]
fn a_change_of_manager_is_noted_in_plain_text() {
    let mut cluster = Cluster::new();
    cluster.db1.kill();
    cluster.db2.will_say(question());
    cluster.db2.will_say([done("copied")]);
    let text = transcript(&cluster, "-y", "");
    assert!(text.contains("\nNOTE: no answer from db1"), "{text}");
}

#[test]
fn without_a_yes_nothing_is_confirmed() {
    let cluster = Cluster::new();
    for input in ["", "n\n"] {
        cluster.db1.will_say(question());
        assert!(transcript(&cluster, "-s db2", input).ends_with("add -y\nexit 1\n"));
    }
    assert!(cluster.db1.requests().iter().all(|it| !it.confirmed));
}

#[test]
fn mistakes() {
    let cluster = Cluster::new();
    let runs = [
        "-s db2 -p 22",
        "-s db2 -c",
        "-s db2 -r",
        "-s db2 --seed",
        "-s db2 --flush-after-sleep",
        "-s db2 -m rsync",
        "-s db2 -m tar",
        "-s db2 -m mysqldump -t 2",
        "-s db2 -t 0 -json",
    ];
    insta::assert_snapshot!(runs.map(|words| transcript(&cluster, words, "")).join("\n"));
    assert!(cluster.db1.requests().is_empty());
}
