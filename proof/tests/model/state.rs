//! One state of a service of three nodes.

pub const NODES: usize = 3;
pub const MAJORITY: usize = 2;
pub const MOST_WRITES: usize = 3;
pub const MOST_GENERATIONS: usize = 4;

pub type Generation = u8;
/// 0 is none.
pub type Grant = u8;
/// A set, with one bit for each.
pub type Transactions = u8;

/// One byte for each record: its generation in the upper half, its transaction's bit in the lower.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Log(u32);

impl Log {
    pub fn len(self) -> u8 {
        4 - (self.0.leading_zeros() / 8) as u8
    }

    pub fn prefix(self, len: u8) -> Self {
        Self(self.0 & ((1 << (8 * len)) - 1))
    }

    pub fn with(self, generation: Generation, transaction: Transactions) -> Self {
        Self(self.0 | u32::from(generation << 4 | transaction) << (8 * self.len()))
    }

    pub fn transaction(self, index: u8) -> Transactions {
        (self.0 >> (8 * index)) as u8 & 0xf
    }

    pub fn transactions(self) -> Transactions {
        (self.0 | self.0 >> 8 | self.0 >> 16) as u8 & 0xf
    }

    /// Of its last record.
    pub fn generation(self) -> Generation {
        (self.0 >> (8 * self.len().saturating_sub(1))) as u8 >> 4
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reign {
    pub primary: u8,
    pub epoch: u8,
    /// What its primary's database holds: the history before it, and then its binlog.
    pub data: Log,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Node {
    pub sealed: Generation,
    /// The reign that it knows to be in force, which it stores and, as its primary, acknowledges.
    pub serves: Option<Generation>,
    pub log: Log,
    pub refilling: bool,
    /// Its server's commits do not wait.
    pub grant: Grant,
    pub given_up: Grant,
    /// On a primary, how much each log has reported. A report outlives the log that made it.
    pub tally: [u8; NODES],
    /// To the running promotion.
    pub answer: Option<Answer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Answer {
    pub log: Log,
    pub whole: bool,
    pub drained: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub generation: Generation,
    /// By generation.
    pub history: [Option<Reign>; MOST_GENERATIONS + 1],
    /// The generation of the newest reign.
    pub newest: Generation,
    pub unprotected: Grant,
    pub last_grant: Grant,
    pub nodes: [Node; NODES],
    pub logs_lost: u8,
    pub clients: Clients,
}

/// What the checks judge by. No node reads it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Clients {
    pub writes: u8,
    pub acknowledged: Transactions,
    /// Begun after another node had opened for writes in a later generation.
    pub superseded: Transactions,
    /// The last generation in which a server was opened.
    pub opened: Generation,
    /// A commit did not wait, while Raft said that the service was protected.
    pub unannounced: bool,
}

impl State {
    /// Node 0 takes writes in generation 1.
    pub fn founded() -> Self {
        let mut state = Self {
            generation: 1,
            newest: 1,
            ..Self::default()
        };
        state.history[1] = Some(Reign {
            primary: 0,
            epoch: 0,
            data: Log::default(),
        });
        for node in &mut state.nodes {
            (node.sealed, node.serves) = (1, Some(1));
        }
        state.clients.opened = 1;
        state
    }

    pub fn reign(&self, generation: Generation) -> Reign {
        self.history[generation as usize].unwrap()
    }

    pub fn primary(&self, generation: Generation) -> usize {
        self.reign(generation).primary as usize
    }

    pub fn promoting(&self) -> bool {
        self.newest != self.generation
    }

    /// The generation that `node` believes it is the primary of.
    pub fn leads(&self, node: usize) -> Option<Generation> {
        self.nodes[node]
            .serves
            .filter(|it| self.primary(*it) == node)
    }

    /// The first seqno that is too late for a record of `generation`, if its reign has ended.
    pub fn limit(&self, generation: Generation) -> Option<u8> {
        let later = &self.history[generation as usize + 1..];
        later.iter().flatten().next().map(|reign| reign.epoch)
    }

    /// How many records a majority has reported to `primary`.
    pub fn confirmed(&self, primary: usize) -> u8 {
        let [a, b, c] = self.nodes[primary].tally;
        a.min(b).max(a.max(b).min(c))
    }
}
