//! Gives each transaction of a wave to a channel.

use super::claims::Claim;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

pub struct Work {
    pub bytes: usize,
    pub claims: Vec<Claim>,
}

/// Transactions that conflict stay together and in order. Channels with no work are left out.
pub fn assign(wave: &[Work], channels: usize) -> Vec<Vec<usize>> {
    let bytes = |group: &[usize]| group.iter().map(|index| wave[*index].bytes).sum::<usize>();
    let mut groups = conflicting_groups(wave);
    groups.sort_by_cached_key(|group| Reverse(bytes(group)));
    let mut shares = vec![(0, Vec::new()); channels.min(groups.len())];
    for group in groups {
        if let Some((load, share)) = shares.iter_mut().min_by_key(|(load, _)| *load) {
            *load += bytes(&group);
            share.extend(group);
        }
    }
    shares.iter_mut().for_each(|(_, share)| share.sort());
    shares.into_iter().map(|(_, share)| share).collect()
}

fn conflicting_groups(wave: &[Work]) -> Vec<Vec<usize>> {
    let claims = || {
        let all = wave.iter().enumerate();
        all.flat_map(|(index, work)| work.claims.iter().map(move |claim| (index, claim)))
    };
    let writers: HashMap<_, _> = claims()
        .filter(|(_, claim)| claim.exclusive)
        .map(|(index, claim)| (claim.subject, index))
        .collect();
    let mut leaders: Vec<usize> = (0..wave.len()).collect();
    for (index, claim) in claims() {
        if let Some(writer) = writers.get(&claim.subject) {
            let joining = leader(&mut leaders, index);
            leaders[joining] = leader(&mut leaders, *writer);
        }
    }
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    for index in 0..wave.len() {
        let group = groups.entry(leader(&mut leaders, index));
        group.or_default().push(index);
    }
    groups.into_values().collect()
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
