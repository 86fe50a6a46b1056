//! Free loopback ports, taken a block at a time.
//!
//! A block is free only if every port in it is, so one running process keeps other sandboxes away
//! from the ports of its stopped neighbours. Until there is one, the block's first port is held.

use super::record::MOST_MEMBERS;
use anyhow::{Context, Result};
use rand::seq::SliceRandom;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::{Range, RangeInclusive};

const PER_NODE: u16 = 5;
const FOR_CONNECTOR: u16 = 3;
const BLOCK: u16 = 1 + FOR_CONNECTOR + PER_NODE * MOST_MEMBERS;
/// Above the ports that databases and their tools use by default.
const LOWEST: u16 = 15_000;
const EPHEMERAL_RANGE: &str = "/proc/sys/net/ipv4/ip_local_port_range";

pub struct Block {
    first: u16,
    _claim: TcpListener,
}

#[derive(Clone, Copy)]
pub struct Ports {
    pub http: u16,
    pub agent_metrics: u16,
    pub database: u16,
    pub agent: u16,
    pub manager: u16,
}

impl Block {
    pub fn reserve(lowest: Option<u16>) -> Result<Self> {
        let mut blocks = candidates(&ephemeral()?, lowest.unwrap_or(LOWEST));
        if lowest.is_some() {
            blocks.sort_by_key(|block| block.start);
        }
        let free = blocks.into_iter().find_map(Self::claim);
        free.with_context(|| format!("127.0.0.1 has no {BLOCK} free ports in a row"))
    }

    fn claim(block: Range<u16>) -> Option<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
        let first = block.start;
        let _claim = bind(first)?;
        let free = block.skip(1).all(|port| bind(port).is_some());
        free.then_some(Self { first, _claim })
    }

    /// Read-write, read-only and metrics.
    pub fn of_connector(&self) -> [u16; FOR_CONNECTOR as usize] {
        [1, 2, 3].map(|offset| self.first + offset)
    }

    /// The ports of the node with this number, counted from 1.
    pub fn of(&self, number: u16) -> Ports {
        let last = self.first + FOR_CONNECTOR + number * PER_NODE;
        Ports {
            http: last - 4,
            agent_metrics: last - 3,
            database: last - 2,
            agent: last - 1,
            manager: last,
        }
    }
}

fn ephemeral() -> Result<RangeInclusive<u16>> {
    let text = fs_err::read_to_string(EPHEMERAL_RANGE)?;
    let (low, high) = (text.trim().split_once('\t'))
        .with_context(|| format!("{EPHEMERAL_RANGE} does not hold two ports"))?;
    Ok(low.parse()?..=high.parse()?)
}

/// Every block in random order, with those in the ephemeral range last: there, any outgoing
/// connection could take the port of a stopped process.
fn candidates(ephemeral: &RangeInclusive<u16>, lowest: u16) -> Vec<Range<u16>> {
    let firsts = (lowest..u16::MAX - BLOCK).step_by(BLOCK.into());
    let mut blocks: Vec<_> = firsts.map(|first| first..first + BLOCK).collect();
    blocks.shuffle(&mut rand::rng());
    blocks.sort_by_key(|block| block.start <= *ephemeral.end() && *ephemeral.start() < block.end);
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_outside_the_ephemeral_range_come_first() {
        let ephemeral = 32_768..=60_999;
        let ports = candidates(&ephemeral, LOWEST).into_iter().flatten();
        let outside = ports.take_while(|port| !ephemeral.contains(port));
        assert!(outside.count() > 22_000);
    }

    #[test]
    fn a_block_is_taken_while_it_is_reserved_or_any_of_its_ports_is_in_use() {
        let reserved = Block::reserve(None).unwrap();
        let ports = reserved.first..reserved.first + BLOCK;
        assert!(Block::claim(ports.clone()).is_none());

        let last = reserved.of(MOST_MEMBERS).manager;
        let _manager = TcpListener::bind((Ipv4Addr::LOCALHOST, last)).unwrap();
        drop(reserved);
        assert!(Block::claim(ports).is_none());
    }
}
