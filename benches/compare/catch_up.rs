//! How fast a replica fetches and applies a backlog. Each replica of one primary is another
//! contender, and they take the same backlog one after another.

use crate::native::{Native, Tuning};
use crate::rounds::Rounds;
use crate::site::{self, Logging, Marker};
use crate::support::{Cluster, Signal};
use crate::sysbench::Sysbench;
use crate::table::{Row, Series, Target};

const BACKLOG: u32 = 30_000;
/// One fsync for each transaction makes this the slower run.
const LOGGED_BACKLOG: u32 = 10_000;
const CHANNELS: u8 = 4;

#[derive(Debug, Clone, Copy)]
enum Replica {
    Scheelite { channels: u8 },
    Native(Tuning),
}

fn native(threads: u8, durable: bool) -> Replica {
    Replica::Native(Tuning { threads, durable })
}

pub fn run(rounds: Rounds) -> Vec<Row> {
    let [one, many] = [1, CHANNELS].map(|channels| Replica::Scheelite { channels });
    let unlogged = [
        one,
        many,
        native(1, true),
        native(1, false),
        native(4, false),
    ];
    let [one_channel, channels, durable, relaxed @ ..] =
        race(rounds, Logging::Off, BACKLOG, unlogged);
    let relaxed = best(&relaxed);
    let plain = "Catching up, transactions/s";
    let parallel = format!("The same on {CHANNELS} channels");
    let mut rows = vec![
        Row::new(plain, &one_channel, Target::AtLeast(5.0))
            .beside("Native, one durable thread", &durable),
        Row::new(plain, &one_channel, Target::AtLeast(1.2)).beside("Native, best tuning", relaxed),
        Row::new(&parallel, &channels, Target::AtLeast(1.2)).beside("Native, best tuning", relaxed),
    ];

    let logged = [
        one,
        many,
        native(1, true),
        native(4, true),
        native(16, true),
    ];
    let [one_channel, channels, natives @ ..] = race(rounds, Logging::On, LOGGED_BACKLOG, logged);
    let kept = "Catching up with GTIDs and binlog";
    rows.extend([
        Row::new(kept, &one_channel, Target::AtLeast(1.0))
            .beside("Native, one durable thread", &natives[0]),
        // A MariaDB replica that keeps GTIDs uses one channel, however many it is given.
        Row::new(
            &format!("The same with `channels = {CHANNELS}`"),
            &channels,
            Target::AtLeast(1.0),
        )
        .beside("Native, durable, best of 1 to 16 threads", best(&natives)),
    ]);
    rows
}

fn best(all: &[Series]) -> &Series {
    let by_median = |a: &&Series, b: &&Series| a.median().total_cmp(&b.median());
    all.iter().max_by(by_median).unwrap()
}

fn race<const N: usize>(
    rounds: Rounds,
    logging: Logging,
    backlog: u32,
    replicas: [Replica; N],
) -> [Series; N] {
    println!(
        "Catching up: {backlog} transactions of oltp_write_only, replicas' binlog {logging:?}, durability=async"
    );
    // With both replicas away, no commit could wait for a majority.
    let options = format!("--nodes {} --set durability=async", N + 1);
    let cluster = site::start(logging, &options);
    let sysbench = Sysbench::prepare(&cluster);
    cluster.cctrl("set policy maintenance");
    let native = Native::from_here(&cluster);
    let replicas: [_; N] = std::array::from_fn(|i| (format!("db{}", i + 2), replicas[i]));
    for (node, replica) in &replicas {
        // A replica applies only what a majority stores, so the native ones must not be members.
        if let Replica::Native(tuning) = *replica {
            cluster.cctrl(&format!("rm {node}"));
            cluster.signal(&[node], &["manager", "agent"], Signal::SIGKILL);
            native.configure(node, tuning);
        }
    }
    for (node, replica) in &replicas {
        if let Replica::Scheelite { channels } = *replica {
            cluster.sandbox(&format!("stop {node} agent"));
            set_channels(&cluster, node, channels);
        }
    }

    let fill = || {
        sysbench.write(backlog);
        Marker::on(&cluster, "db1")
    };
    let rates = rounds.alternate_after(fill, &replicas, |marker, (node, replica)| {
        let seconds = match replica {
            Replica::Scheelite { .. } => {
                let seconds = with_agent(&cluster, node, marker);
                cluster.sandbox(&format!("stop {node} agent"));
                seconds
            }
            Replica::Native(_) => {
                let seconds = marker.reaches(&cluster, node, || native.start(node));
                native.stop(node);
                seconds
            }
        };
        site::assert_same_checksums(&cluster, &["db1", node]);
        [f64::from(backlog) / seconds]
    });
    rates.map(|[rate]| rate)
}

/// Starts `node`'s agent, and gives the seconds until it has applied the marker.
pub fn with_agent(cluster: &Cluster, node: &str, marker: &Marker) -> f64 {
    marker.reaches(cluster, node, || {
        cluster.sandbox(&format!("start {node} agent"));
    })
}

fn set_channels(cluster: &Cluster, node: &str, channels: u8) {
    let file = cluster.config_file(node);
    let text = fs_err::read_to_string(&file).unwrap();
    let section = format!("[alpha]\nchannels = {channels}\n");
    fs_err::write(file, text.replacen("[alpha]\n", &section, 1)).unwrap();
}
