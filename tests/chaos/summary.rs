//! The run's report: a line for each fault as it happens, and the counts when it ends.

use crate::checker::Findings;
use crate::schedule::{Fault, Hold, Kind};
use crate::support::Ls;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Default)]
pub struct Summary {
    kinds: BTreeMap<Kind, Counts>,
    total: Counts,
    /// Signals that came only after the operation that they were meant to interrupt.
    late: usize,
    /// The fault that has begun and not passed.
    current: Option<(Kind, String)>,
}

#[derive(Default)]
struct Counts {
    faults: usize,
    commits: usize,
    handovers: usize,
    pause: Duration,
}

impl Summary {
    pub fn begin(&mut self, fault: &Fault, ls: &Ls) {
        let (number, kind, victim) = (self.total.faults + 1, fault.kind, fault.victim(ls));
        let detail = match kind {
            Kind::MidSwitch | Kind::MidFailover | Kind::MidThaw => format!(" {:?}", fault.parts),
            Kind::PartitionOneWay | Kind::PartitionCalls if fault.outward => " outward".into(),
            Kind::PartitionOneWay | Kind::PartitionCalls => " inward".into(),
            _ => String::new(),
        };
        let hold = match fault.hold {
            _ if kind == Kind::MidThaw => "until it is being replaced".into(),
            Hold::For(time) => format!("for {time:.1?}"),
            Hold::UntilWritesResume => "until writes resume".into(),
        };
        let [primary, leader] =
            [&ls.primary, &ls.coordinator].map(|it| it.as_deref().unwrap_or("?"));
        let line = format!(
            "fault {number}: {kind} {victim}{detail} {hold} (primary {primary}, leader {leader})"
        );
        println!("{line}");
        self.current = Some((kind, line));
    }

    pub fn pass(&mut self, findings: &Findings, struck: bool) {
        let (kind, _) = self.current.take().unwrap();
        self.late += usize::from(!struck);
        for counts in [self.kinds.entry(kind).or_default(), &mut self.total] {
            counts.faults += 1;
            counts.commits += findings.commits;
            counts.handovers += findings.succession.len() - 1;
            counts.pause = counts.pause.max(findings.pause);
        }
        let (commits, pause) = (findings.commits, findings.pause);
        let writers = findings.succession.join(" then ");
        println!("  passed: {commits} commits on {writers}, longest pause {pause:.1?}");
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        println!("\nKIND               PASSED  COMMITS  HANDOVERS  LONGEST PAUSE");
        let kinds = self.kinds.iter().map(|(kind, it)| (kind.to_string(), it));
        for (name, counts) in kinds.chain([("total".into(), &self.total)]) {
            let Counts {
                faults,
                commits,
                handovers,
                pause,
            } = counts;
            let pause = pause.as_secs_f64();
            println!("{name:18}{faults:7}{commits:9}{handovers:11}{pause:13.1} s");
        }
        println!("Signals that an operation outran: {}", self.late);
        match &self.current {
            Some((_, line)) => println!("FAILED at {line}"),
            None if std::thread::panicking() => println!("FAILED with no fault under way"),
            None => {
                println!("No acknowledged commit was lost, and there was never a second writer.")
            }
        }
    }
}
