//! Runs Scheelite and its peers in turn on the same servers, and prints how they compare.
//! `make bench` runs it for each family of servers; docs/performance.md describes the measures.

// As in a test, whatever goes wrong ends the run and shows the logs.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod catch_up;
mod commits;
mod delay;
mod distance;
mod group;
mod growth;
mod native;
mod outage;
mod proxy;
mod restart;
mod rounds;
mod site;
#[path = "../../tests/chaos/support.rs"]
#[allow(unused_imports)]
mod support;
mod sysbench;
mod table;
mod usage;
mod writers;

use clap::{Parser, ValueEnum};
use procfs::Current;
use table::Row;

#[derive(Parser)]
struct Arguments {
    /// What to measure [default: all]
    #[arg(value_delimiter = ',')]
    parts: Vec<Part>,
    /// How often each contender runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Commits,
    CatchUp,
    Outage,
    Restart,
    Proxy,
    Usage,
    Growth,
    Distance,
}

impl Part {
    fn run(self, rounds: rounds::Rounds) -> Vec<Row> {
        match self {
            Self::Commits => commits::run(rounds),
            Self::CatchUp => catch_up::run(rounds),
            Self::Outage => outage::run(rounds),
            Self::Restart => restart::run(rounds),
            Self::Proxy => proxy::run(rounds),
            Self::Usage => usage::run(rounds),
            Self::Growth => growth::run(rounds),
            Self::Distance => distance::run(rounds),
        }
    }
}

fn main() {
    let Arguments { parts, rounds, .. } = Arguments::parse();
    let parts = match &parts[..] {
        [] => Part::value_variants(),
        chosen => chosen,
    };
    let server = site::server_version();
    let rows: Vec<_> = (parts.iter())
        .flat_map(|part| part.run(rounds::Rounds(rounds.into())))
        .collect();
    println!("\n{server}, on {}. Rounds: {rounds}.\n", machine());
    println!("{}", table::markdown(&rows));
}

fn machine() -> String {
    let cpu = procfs::CpuInfo::current().unwrap();
    let model = cpu.model_name(0).unwrap_or("an unknown processor");
    let cores = std::thread::available_parallelism().unwrap();
    let memory = procfs::Meminfo::current().unwrap().mem_total as f64 / f64::from(1 << 30);
    format!("{cores} cores of {model} with {memory:.0} GiB")
}
