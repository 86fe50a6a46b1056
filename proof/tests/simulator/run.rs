//! One seed: a service starts, goes through a storm of faults, and has to mend itself.

use crate::env::{Millis, Sabotage};
use crate::oracle::{Transaction, Violation};
use crate::seat::Leader;
use crate::world::World;
use fastrand::Rng;
use scheelite_config::Config;
use scheelite_manager::internals::lead;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

/// The managers' tasks and the rest of the world take turns this long.
const TURN: Millis = 50;
const HEALING_LIMIT: Millis = 180_000;

const MEMBERS: [&str; 6] = [
    "members = db1, db2, db3",
    "members = db1, db2, db3",
    "members = db1, db2, db3",
    "members = db1, db2\nwitnesses = w",
    "members = db1, db2, db3, db4, db5",
    "members = db1, db2, db3, db4\nwitnesses = w",
];

static SERVICES: LazyLock<Vec<(String, Arc<Config>)>> = LazyLock::new(|| {
    let service = |members, durability| {
        let settings = format!("{members}\ndurability = {durability}");
        let text = format!(
            "[alpha]\nmaster = db1\nreplication-user = u\nreplication-password = p\n{settings}"
        );
        let config = Config::parse("simulated.ini".as_ref(), &text, "db1").unwrap();
        (settings.replace('\n', "; "), Arc::new(config))
    };
    let both = |members| ["quorum", "strict"].map(|durability| service(members, durability));
    MEMBERS.into_iter().flat_map(both).collect()
});

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub violations: Vec<Violation>,
    /// Each fault and each change of the replicated state, with its time.
    pub story: Vec<String>,
    pub counts: BTreeMap<&'static str, u64>,
    pub acknowledged: Vec<Transaction>,
}

pub fn run(seed: u64, sabotage: Option<Sabotage>) -> Outcome {
    let (settings, config) = &SERVICES[seed as usize % SERVICES.len()];
    let mut world = World::new(config.clone(), Rng::with_seed(seed), sabotage);
    world.env.tell(settings);
    let world = Arc::new(Mutex::new(world));
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(take_turns(&world, config));

    let mut world = world.lock().unwrap();
    if !world.env.oracle.violations.is_empty() {
        world.describe();
    }
    let env = &mut world.env;
    Outcome {
        violations: std::mem::take(&mut env.oracle.violations),
        story: std::mem::take(&mut env.story),
        counts: std::mem::take(&mut env.counts),
        acknowledged: std::mem::take(&mut env.oracle.acknowledged),
    }
}

async fn take_turns(shared: &Arc<Mutex<World>>, config: &Arc<Config>) {
    let mut leaders: Vec<Option<(Arc<Leader>, AbortOnDropHandle<()>)>> =
        config.members.iter().map(|_| None).collect();
    let mut phase = Phase::Founding;
    for now in (0..).step_by(TURN as usize) {
        {
            let mut world = shared.lock().unwrap();
            world.run_until(now);
            phase = phase.next(&mut world);
            if phase == Phase::Over {
                return;
            }
            for (host, task) in leaders.iter_mut().enumerate() {
                let term = world.term(host);
                task.take_if(|(leader, _)| Some(leader.term) != term);
                let Some(term) = term else { continue };
                let (leader, _) = task.get_or_insert_with(|| {
                    spawn_leader(Leader {
                        world: shared.clone(),
                        config: config.clone(),
                        host,
                        term,
                        news: Arc::new(Notify::new()),
                    })
                });
                if world.managers[host].observe(now) {
                    leader.news.notify_waiters();
                }
            }
        }
        sleep(Duration::from_millis(TURN)).await;
    }
}

fn spawn_leader(leader: Leader) -> (Arc<Leader>, AbortOnDropHandle<()>) {
    let leader = Arc::new(leader);
    let seat = leader.clone();
    let task = tokio::spawn(async move {
        loop {
            lead(&seat).await;
            sleep(Duration::from_millis(250)).await;
        }
    });
    (leader, AbortOnDropHandle::new(task))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Founding,
    Storm,
    /// With the last transaction that began in the storm.
    Healing(Transaction),
    Over,
}

impl Phase {
    fn next(self, world: &mut World) -> Self {
        let now = world.env.now;
        if now > world.calm_from + HEALING_LIMIT {
            world.env.oracle.report(Violation::Stuck);
        }
        match self {
            Self::Founding if world.state.founded() => {
                world.begin_storm();
                Self::Storm
            }
            Self::Storm if now > world.calm_from => Self::Healing(world.env.oracle.begun),
            Self::Founding | Self::Healing(_) if !world.env.oracle.violations.is_empty() => {
                Self::Over
            }
            Self::Healing(before) if world.mended(before) => Self::Over,
            Self::Healing(_) if now.is_multiple_of(1000) => {
                world.tidy_up();
                if world.healthy() {
                    world.write();
                }
                self
            }
            _ => self,
        }
    }
}

impl World {
    /// A commit later than `before` has succeeded, and all databases hold the same.
    fn mended(&mut self, before: Transaction) -> bool {
        if self.env.oracle.acknowledged.last() <= Some(&before) || !self.healthy() {
            return false;
        }
        let mut databases = self.nodes.iter().flat_map(|node| &node.server);
        let first = &databases.next().unwrap().data;
        let same = databases.all(|server| server.data == *first);
        if same {
            self.env.oracle.must_hold_all(first);
        }
        same
    }

    fn describe(&mut self) {
        for node in &self.nodes {
            let data = node.server.as_ref().map(|server| &server.data);
            let report = node.report(&self.env);
            (self.env).tell(format_args!("{} holds {data:?}: {report:?}", node.name));
        }
    }
}
