//! Which faults a seed gives. It names roles and not nodes, since failovers move the roles.

use crate::support::{Ls, NODES, WHOLE_HOST};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use std::time::Duration;
use strum::IntoEnumIterator;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    KillServer,
    KillAgent,
    KillManager,
    KillHost,
    KillAll,
    FreezeServer,
    FreezeAgent,
    FreezeManager,
    FreezeHost,
    PartitionFull,
    PartitionAll,
    PartitionBridged,
    PartitionOneWay,
    PartitionCalls,
    MidSwitch,
    MidFailover,
    MidThaw,
    DiskState,
    DiskBinlog,
}

impl Kind {
    /// The kinds whose names begin with any of these words, or all if there are none.
    pub fn named(words: &str) -> Vec<Self> {
        let mut kinds = Vec::new();
        for word in words.split(',') {
            let found = Self::iter().filter(|kind| kind.to_string().starts_with(word.trim()));
            let before = kinds.len();
            kinds.extend(found);
            let all: Vec<_> = Self::iter().map(|kind| kind.to_string()).collect();
            assert!(kinds.len() > before, "{word} is not among {all:?}");
        }
        kinds
    }

    /// Whether a majority is left that must take writes while the fault lasts.
    fn leaves_a_service(self) -> bool {
        use Kind::*;
        !matches!(
            self,
            KillAll | PartitionAll | MidSwitch | MidFailover | MidThaw | DiskState | DiskBinlog
        )
    }
}

#[derive(Debug, Clone, Copy)]
enum Role {
    Primary,
    /// The replica whose manager leads, if either does.
    Leader,
    Other,
}

#[derive(Debug, Clone, Copy)]
pub enum Hold {
    /// Often too short for the managers to finish what they begin.
    For(Duration),
    UntilWritesResume,
}

pub struct Fault {
    pub kind: Kind,
    pub hold: Hold,
    victim: Role,
    /// Picks the second node of a bridged partition, or the candidate of a switch.
    pub second: usize,
    /// For one-way partitions, whether it is the victim that goes unheard.
    pub outward: bool,
    /// What a kill in the middle of an operation strikes.
    pub parts: &'static [&'static str],
    /// How far into the operation it strikes, from 0 to 1.
    pub moment: f64,
}

impl Fault {
    pub fn victim(&self, ls: &Ls) -> &'static str {
        let mut nodes = NODES;
        nodes.sort_by_key(|node| {
            (
                !ls.is_primary(node),
                ls.coordinator.as_deref() != Some(node),
            )
        });
        nodes[self.victim as usize]
    }
}

/// Deals every kind once before it deals any again.
pub struct Schedule {
    random: StdRng,
    kinds: Vec<Kind>,
    deck: Vec<Kind>,
}

impl Schedule {
    pub fn new(seed: u64, kinds: Vec<Kind>) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            kinds,
            deck: Vec::new(),
        }
    }
}

impl Iterator for Schedule {
    type Item = Fault;

    fn next(&mut self) -> Option<Fault> {
        let random = &mut self.random;
        if self.deck.is_empty() {
            self.deck.clone_from(&self.kinds);
            self.deck.shuffle(random);
        }
        let kind = self.deck.pop()?;
        let longest = match kind {
            // These reach past `hang-timeout`.
            Kind::FreezeServer | Kind::DiskState | Kind::DiskBinlog => 7000,
            _ => 4000,
        };
        let hold = if kind.leaves_a_service() && random.random() {
            Hold::UntilWritesResume
        } else {
            Hold::For(Duration::from_millis(random.random_range(0..longest)))
        };
        let victims: &[_] = match kind {
            Kind::MidThaw => &[Role::Primary],
            Kind::MidSwitch | Kind::MidFailover => &[Role::Primary, Role::Leader, Role::Other],
            _ => &[
                Role::Primary,
                Role::Primary,
                Role::Primary,
                Role::Leader,
                Role::Other,
            ],
        };
        let parts = [
            &WHOLE_HOST[..1],
            &WHOLE_HOST[1..2],
            &WHOLE_HOST[2..],
            WHOLE_HOST,
        ];
        Some(Fault {
            kind,
            hold,
            victim: *victims.choose(random)?,
            second: random.random_range(0..2),
            outward: random.random(),
            parts: parts.choose(random)?,
            moment: random.random(),
        })
    }
}
