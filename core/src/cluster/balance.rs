//! Deals chaincodes out to peers.
//!
//! A transaction is work for every peer that owns one of its chaincodes. The search makes the sum
//! of the squares of the peers' work small, which is least when the work is even and none is done
//! twice.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::rules::Peers;

/// The busiest chaincodes are placed one by one, and the rest together.
const MAX_PLACED: usize = 256;
/// The search ends after looking at this many combinations, however good the result is by then.
const MAX_STEPS: u64 = 200_000_000;

/// Which peer is to own what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// By rank.
    pub chaincodes: Vec<Vec<String>>,
    /// The peer that owns all that are not listed.
    pub others: usize,
    /// How many transactions each peer would have a part in.
    pub loads: Vec<u64>,
    /// How many would need the votes of several peers.
    pub shared: u64,
}

/// `combinations` counts the transactions that use each set of chaincodes.
pub(crate) fn propose(combinations: &BTreeMap<Vec<String>, u64>, peers: usize) -> Proposal {
    let mut uses = BTreeMap::<&str, u64>::new();
    for (names, count) in combinations {
        names.iter().for_each(|name| *uses.entry(name).or_default() += count);
    }
    // No real chaincode has a blank in its name, and a plan could not list it.
    let mut names: Vec<_> = uses.keys().copied().filter(|name| name.trim() == *name).collect();
    names.sort_by_key(|name| Reverse(uses[name]));
    names.truncate(MAX_PLACED);
    let (items, rest): (BTreeMap<_, _>, _) =
        (names.iter().copied().zip(0..).collect(), names.len());

    let mut search = Search::new(rest + 1, peers);
    for (names, count) in combinations {
        search.add(names.iter().map(|name| *items.get(&**name).unwrap_or(&rest)).collect(), *count);
    }
    (0..=rest).for_each(|item| _ = search.place_best(item));
    while search.improve() {}

    let owner = |item: usize| search.owners[item].expect("each was placed");
    let owned_by = |rank| items.iter().filter(move |(_, item)| owner(**item) == rank);
    let is_shared = |group: &&Group| group.peers.iter().nth(1).is_some();
    Proposal {
        chaincodes: (0..peers).map(|r| owned_by(r).map(|(&n, _)| n.into()).collect()).collect(),
        others: owner(rest),
        shared: search.groups.iter().filter(is_shared).map(|group| group.count).sum(),
        loads: search.loads,
    }
}

/// The transactions that use one set of items.
struct Group {
    items: Vec<usize>,
    count: u64,
    peers: Peers,
}

struct Search {
    groups: Vec<Group>,
    /// By item.
    groups_of: Vec<Vec<usize>>,
    owners: Vec<Option<usize>>,
    loads: Vec<u64>,
    steps: u64,
}

impl Search {
    fn new(items: usize, peers: usize) -> Self {
        let (groups_of, owners) = (vec![Vec::new(); items], vec![None; items]);
        Self { groups: Vec::new(), groups_of, owners, loads: vec![0; peers], steps: 0 }
    }

    fn add(&mut self, mut items: Vec<usize>, count: u64) {
        items.sort_unstable();
        items.dedup();
        items.iter().for_each(|&item| self.groups_of[item].push(self.groups.len()));
        self.groups.push(Group { items, count, peers: Peers::default() });
    }

    fn cost(&self) -> u128 {
        self.loads.iter().map(|&load| u128::from(load).pow(2)).sum()
    }

    fn place(&mut self, item: usize, owner: Option<usize>) {
        self.owners[item] = owner;
        for &group in &self.groups_of[item] {
            let Group { items, count, peers } = &mut self.groups[group];
            self.steps += items.len() as u64;
            peers.iter().for_each(|rank| self.loads[rank] -= *count);
            let owners = items.iter().filter_map(|&item| self.owners[item]);
            *peers = owners.fold(Peers::default(), |all, rank| all | Peers::one(rank));
            peers.iter().for_each(|rank| self.loads[rank] += *count);
        }
    }

    /// Says whether that lowered the cost. Of equal places it takes the least busy.
    fn place_best(&mut self, item: usize) -> bool {
        let before = self.cost();
        let best = (0..self.loads.len()).min_by_key(|&rank| {
            self.place(item, Some(rank));
            (self.cost(), self.loads[rank])
        });
        self.place(item, best);
        self.cost() < before
    }

    fn swap_if_better(&mut self, first: usize, second: usize) -> bool {
        let (before, was) = (self.cost(), (self.owners[first], self.owners[second]));
        self.place(first, was.1);
        self.place(second, was.0);
        if self.cost() >= before {
            self.place(first, was.0);
            self.place(second, was.1);
        }
        self.cost() < before
    }

    /// One round of moves and swaps. Says whether another is worth trying.
    fn improve(&mut self) -> bool {
        let mut has_improved = false;
        for first in 0..self.owners.len() {
            has_improved |= self.place_best(first);
            for second in 0..first {
                if self.steps > MAX_STEPS {
                    return false;
                }
                has_improved |=
                    self.owners[first] != self.owners[second] && self.swap_if_better(first, second);
            }
        }
        has_improved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a chaincode.
    fn proposed(load: &[(&str, u64)], peers: usize) -> (Vec<String>, Proposal) {
        let load = load.iter().map(|(names, n)| (names.chars().map(String::from).collect(), *n));
        let proposal = propose(&load.collect(), peers);
        let mut lists: Vec<_> = proposal.chaincodes.iter().map(|names| names.concat()).collect();
        lists.sort();
        (lists, proposal)
    }

    #[test]
    fn an_uneven_load_is_evened_where_the_greedy_order_fails() {
        let (lists, proposal) = proposed(&[("a", 3), ("b", 3), ("c", 2), ("d", 2), ("e", 2)], 2);
        assert_eq!(lists, ["ab", "cde"]);
        assert_eq!((proposal.loads, proposal.shared), (vec![6, 6], 0));
    }

    #[test]
    fn chaincodes_that_call_each_other_stay_together() {
        let alone = [("a", 60), ("b", 60), ("c", 60), ("d", 60)];
        let (lists, proposal) = proposed(&[&alone[..], &[("ab", 40), ("cd", 40)]].concat(), 2);
        assert_eq!(lists, ["ab", "cd"]);
        assert_eq!((proposal.loads, proposal.shared), (vec![160, 160], 0));
    }

    #[test]
    fn a_rare_call_does_not_leave_a_peer_idle() {
        let (lists, proposal) = proposed(&[("a", 100), ("b", 100), ("ab", 1)], 2);
        assert_eq!(lists, ["a", "b"]);
        assert_eq!((proposal.loads, proposal.shared), (vec![101, 101], 1));
    }

    #[test]
    fn what_is_not_listed_goes_to_the_least_busy_peer() {
        let (lists, proposal) = proposed(&[("a", 9), ("b", 1)], 2);
        assert_eq!(lists, ["a", "b"]);
        assert_eq!(proposal.chaincodes[proposal.others], ["b"]);
    }
}
