//! What goes wrong, and the clients that write meanwhile. Every fault ends by `calm_from`.

use crate::env::{Host, Millis, Wire};
use crate::node::Agent;
use crate::store::Store;
use crate::world::{Manager, World};
use scheelite_proto::{Incarnation, Standing};

const STORM: Millis = 7000;

/// It is given its victim, and for how long it lasts.
type Fault = fn(&mut World, Host, Millis);

/// Each with its weight.
const FAULTS: [(u32, &str, Fault); 19] = [
    (3, "server crashes", World::crash_server),
    (2, "agent crashes", World::crash_agent),
    (
        2,
        "crashes of every follower's agent",
        World::crash_followers,
    ),
    (2, "manager crashes", World::crash_manager),
    (3, "power cuts", World::cut_power),
    (1, "power cuts of every host", World::cut_all_power),
    (2, "lost logs", World::lose_log),
    (1, "lost disks", World::lose_disk),
    (1, "replicator errors", World::break_replicator),
    (3, "partitions", World::partition),
    (3, "one-way partitions", World::cut_one_way),
    (3, "partitions of the managers alone", World::cut_managers),
    (2, "slow networks", World::slow_down),
    (1, "leader changes", |world, host, _| world.elect(host)),
    (1, "wall-clock jumps", World::jump_clock),
    (8, "operators' commands", World::meddle),
    (6, "changes of membership", World::regroup),
    (3, "removals behind a partition", World::remove_followers),
    (
        4,
        "maintenance of the primary's replicator",
        World::service_primary,
    ),
];

impl World {
    pub fn begin_storm(&mut self) {
        self.calm_from = self.env.now + STORM;
        self.ambushes_left = self.env.rng.u32(..4);
        for _ in 0..self.env.rng.u32(2..8) {
            let delay = self.env.rng.u64(..STORM - 1000);
            self.env.after(delay, Self::write_then_strike);
        }
        self.keep_writing();
    }

    /// Writes and faults at random times would seldom fall between two steps of an operation.
    pub fn maybe_ambush(&mut self) {
        let delay = self.env.rng.u64(..150);
        self.env.after(delay, Self::write);
        let odds = if self.state.unprotected.is_some() {
            2
        } else {
            4
        };
        if self.ambushes_left > 0 && self.env.now < self.calm_from && self.env.one_in(odds) {
            self.ambushes_left -= 1;
            self.write_then_strike();
        }
    }

    /// Clients write to every server that lets them.
    pub fn write(&mut self) {
        for host in 0..self.nodes.len() {
            let server = self.nodes[host].server.as_mut();
            if let Some(server) = server.filter(|server| server.writable.is_some()) {
                server.write(host, &mut self.env);
                self.with_agent(host, |_, _| {});
            }
        }
    }

    fn keep_writing(&mut self) {
        if self.env.now < self.calm_from {
            self.write();
            let pause = self.env.rng.u64(..800);
            self.env.after(pause, Self::keep_writing);
        }
    }

    /// So that the fault meets a commit on its way.
    fn write_then_strike(&mut self) {
        self.write();
        let delay = self.env.rng.u64(..self.env.sluggishness * 2 + 20);
        self.env.after(delay, Self::strike);
    }

    fn strike(&mut self) {
        let Some(left) = self.calm_from.checked_sub(self.env.now) else {
            return;
        };
        let candidate = self.state.promotion().map(|it| self.env.host(&it.to));
        let host = match (self.env.rng.u32(..6), candidate) {
            (0 | 1, _) => self.primary(),
            (2, Some(candidate)) => candidate,
            (3, _) => self.leader,
            _ => self.any_host(),
        };
        let longest = if self.env.one_in(3) { 400 } else { STORM };
        let length = self.env.rng.u64(..longest).min(left);
        let lots = FAULTS.iter().flat_map(|it| (0..it.0).map(move |_| it));
        let (_, kind, fault) = self.env.rng.choice(lots.collect::<Vec<_>>()).unwrap();
        let name = self.env.names[host].clone();
        (self.env).tell(format_args!("{kind}: {name}, {length} ms"));
        self.env.count(kind);
        fault(self, host, length);
    }

    pub fn any_host(&mut self) -> Host {
        self.env.rng.usize(..self.nodes.len())
    }

    fn crash_server(&mut self, host: Host, length: Millis) {
        let Some(server) = self.nodes[host].server.as_mut().filter(|it| it.running) else {
            return;
        };
        server.crash();
        self.with_agent(host, |_, _| {});
        self.env.after(length, move |world| {
            world.nodes[host].server.as_mut().unwrap().boot();
            world.with_agent(host, |node, env| {
                node.agent.incarnation = Incarnation(env.unique());
            });
        });
    }

    /// The kernel closes its streams.
    fn crash_agent(&mut self, host: Host, length: Millis) {
        self.nodes[host].stop_log(&mut self.env);
        for manager in 0..self.managers.len() {
            self.stream_report(host, manager, None);
        }
        self.silence_agent(host, length);
    }

    /// The managers keep their majority, so under `quorum` they let commits go.
    fn crash_followers(&mut self, _: Host, _: Millis) {
        let (primary, left) = (self.primary(), self.calm_from - self.env.now);
        for host in (0..self.nodes.len()).filter(|host| *host != primary) {
            let length = self.env.rng.u64(left / 2..=left);
            self.crash_agent(host, length);
        }
    }

    fn silence_agent(&mut self, host: Host, length: Millis) {
        let Agent { run, .. } = std::mem::take(&mut self.nodes[host].agent);
        if run.is_some() {
            self.env.after(length, move |world| {
                world.nodes[host].start_agent(&mut world.env);
                world.with_agent(host, |_, _| {});
            });
        }
    }

    fn crash_manager(&mut self, host: Host, length: Millis) {
        self.managers[host].term = None;
        if std::mem::take(&mut self.managers[host].running) {
            self.env.after(length, move |world| {
                let state = world.managers[host].situation.state.clone();
                world.managers[host] = Manager::new(host, &world.config, state, world.env.now);
            });
        }
    }

    fn cut_power(&mut self, host: Host, length: Millis) {
        self.silence_agent(host, length);
        self.crash_server(host, length);
        self.crash_manager(host, length);
        self.nodes[host].store.lose_unsynced(&mut self.env);
    }

    fn cut_all_power(&mut self, _: Host, length: Millis) {
        for host in 0..self.nodes.len() {
            let length = self.env.rng.u64(..=length);
            self.cut_power(host, length);
        }
    }

    /// The promise covers the loss of a minority.
    pub fn can_spare_log(&self, host: Host) -> bool {
        self.state.directive().quorum().is_met(|name| {
            let (node, member) = (&self.nodes[self.env.host(name)], self.state.member(name));
            let admitted = member.is_some_and(|it| it.admission.agent == node.store.fence.agent);
            node.host != host && admitted && node.standing() == Standing::Whole
        })
    }

    pub fn lose_log(&mut self, host: Host, length: Millis) {
        if self.can_spare_log(host) {
            self.crash_agent(host, length);
            self.nodes[host].store.lose_log();
        }
    }

    /// The agent's state goes with its log. The database stays.
    fn lose_disk(&mut self, host: Host, length: Millis) {
        if self.can_spare_log(host) {
            self.crash_agent(host, length);
            self.nodes[host].store = Store::blank(&mut self.env);
        }
    }

    fn break_replicator(&mut self, host: Host, _: Millis) {
        self.with_agent(host, |node, env| node.fail("an I/O error", env));
    }

    fn each_wire(
        &mut self,
        mut chosen: impl FnMut(Host, Host) -> bool,
        until: fn(&mut Wire) -> &mut Millis,
        length: Millis,
    ) {
        for (from, wires) in self.env.wires.iter_mut().enumerate() {
            for (to, wire) in wires.iter_mut().enumerate() {
                if from != to && chosen(from, to) {
                    *until(wire) = (self.env.now + length).max(*until(wire));
                }
            }
        }
    }

    /// Cuts off one or two hosts. A third may still reach both sides.
    fn partition(&mut self, host: Host, length: Millis) {
        let [companion, bridge] =
            [(); 2].map(|()| Some(self.any_host()).filter(|_| self.env.one_in(3)));
        let inside = |it| it == host || Some(it) == companion;
        let cut =
            |from, to| inside(from) != inside(to) && ![Some(from), Some(to)].contains(&bridge);
        self.each_wire(cut, |wire| &mut wire.cut_until, length);
    }

    /// Two replicas miss a commit, and then the hosts that have it are removed.
    fn remove_followers(&mut self, host: Host, length: Millis) {
        let (primary, hosts) = (self.primary(), self.nodes.len());
        let others = (0..hosts)
            .map(|it| (it + host) % hosts)
            .filter(|it| *it != primary);
        let others: Vec<_> = others.collect();
        let (lagging, leaving) = others.split_at(2);
        let cut = |from, to| from == primary && lagging.contains(&to);
        self.each_wire(cut, |wire| &mut wire.cut_until, length);
        self.write();
        for (delay, &host) in (100..length).step_by(600).zip(leaving) {
            self.env.after(delay, move |world| world.regroup(host, 0));
        }
    }

    fn cut_one_way(&mut self, host: Host, length: Millis) {
        let (outgoing, mut rng) = (self.env.rng.bool(), self.env.rng.fork());
        let cut = |from, to| host == if outgoing { from } else { to } && rng.u32(..4) > 0;
        self.each_wire(cut, |wire| &mut wire.cut_until, length);
    }

    /// A primary that is cut off in this way goes on committing, and only the seal stops it.
    fn cut_managers(&mut self, host: Host, length: Millis) {
        let cut = |from, to| from == host || to == host;
        self.each_wire(cut, |wire| &mut wire.managers_cut_until, length);
    }

    fn slow_down(&mut self, host: Host, length: Millis) {
        let slow = |from, to| from == host || to == host;
        self.each_wire(slow, |wire| &mut wire.slow_until, length);
    }

    fn jump_clock(&mut self, host: Host, _: Millis) {
        const DAY: i64 = 86_400_000;
        let base = &mut self.managers[host].clock_base;
        *base = base.saturating_add_signed(self.env.rng.i64(-DAY..DAY));
    }
}
