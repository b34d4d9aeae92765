//! Who takes part in a transaction. This is `RolesIn` of `spec/Deferred.tla`.

use std::collections::BTreeMap;
use std::ops::BitOr;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::filter::{Filter, is_shared};
use super::manifest::FeederPublicKey;
use crate::ledger::Transaction;

/// A set of ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Peers(u64);

impl Peers {
    pub const MAX: usize = u64::BITS as usize;

    pub fn one(rank: usize) -> Self {
        Self(1 << rank)
    }

    pub fn contains(self, rank: usize) -> bool {
        rank < Self::MAX && self.0 >> rank & 1 == 1
    }

    pub fn without(self, rank: usize) -> Self {
        Self(self.0 & !(1 << rank))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let rank = (!self.is_empty()).then(|| self.0.trailing_zeros() as usize)?;
            self = self.without(rank);
            Some(rank)
        })
    }
}

impl BitOr for Peers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What every peer must know of every transaction. Sparse blocks hold it field by field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Summary<'a> {
    pub id: Option<&'a str>,
    pub id_is_derived: bool,
    /// It is a configuration, or invokes or writes a namespace that every peer holds.
    pub is_for_all: bool,
    /// The other namespaces that it invokes, reads or writes.
    #[serde(borrow)]
    pub chaincodes: SmallVec<[&'a str; 2]>,
}

impl<'a> Summary<'a> {
    pub fn of(tx: &'a Transaction) -> Self {
        let (invoked, sets) = (tx.chaincode(), &tx.action.namespaces);
        let others = sets.iter().map(|set| set.name).filter(|name| *name != invoked);
        Self {
            id: tx.id.as_deref(),
            id_is_derived: tx.header.tx_id.is_empty(),
            is_for_all: tx.is_config()
                || (!invoked.is_empty() && is_shared(invoked))
                || sets.iter().any(|set| is_shared(set.name) && set.has_changes()),
            chaincodes: [invoked].into_iter().chain(others).filter(|n| !is_shared(n)).collect(),
        }
    }
}

/// The one owner of each chaincode.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Owners {
    pub peers: usize,
    pub by_name: BTreeMap<String, usize>,
    /// Owns the chaincodes that are not named, and the envelopes that name none.
    pub others: usize,
}

impl Owners {
    pub fn of(&self, chaincode: &str) -> usize {
        self.by_name.get(chaincode).copied().unwrap_or(self.others)
    }

    pub fn filter(&self, rank: usize) -> Filter {
        let is_listed = |owner: usize| (owner == rank) != (rank == self.others);
        let names = self.by_name.iter().filter(|(_, owner)| is_listed(**owner));
        let names = names.map(|(name, _)| name.clone()).collect();
        if rank == self.others { Filter::AllBut(names) } else { Filter::Only(names) }
    }

    /// The peers that need the transaction's envelope.
    pub fn readers(&self, summary: &Summary) -> Peers {
        if summary.is_for_all { self.everyone() } else { self.owning(summary) }
    }

    fn everyone(&self) -> Peers {
        Peers(u64::MAX >> (Peers::MAX - self.peers))
    }

    fn owning(&self, summary: &Summary) -> Peers {
        let owners = summary.chaincodes.iter().map(|name| Peers::one(self.of(name)));
        let fallback = if summary.is_for_all { Peers::default() } else { Peers::one(self.others) };
        owners.reduce(BitOr::bitor).unwrap_or(fallback)
    }
}

/// One sparse peer's place among the others.
#[derive(Clone, Debug)]
pub(crate) struct Seat {
    pub owners: Owners,
    pub rank: usize,
    /// Nobody else votes, so the recorded flags must stand in for the other chaincodes.
    pub is_alone: bool,
    /// Whose sparse blocks it accepts.
    pub feeder: Option<FeederPublicKey>,
}

/// What one peer has to do with one transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    None,
    /// It judged an earlier use of the id in the block, and votes only on whether that holds it.
    Twin,
    Judge,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Role {
    pub duty: Duty,
    pub voters: Peers,
    pub deciders: Peers,
    /// The first earlier transaction of the block that has this id, and that this peer does not judge.
    pub foreign_twin: Option<usize>,
}

impl Seat {
    pub fn alone(filter: &Filter) -> Self {
        let (names, listed) = match filter {
            Filter::Only(names) => (names, 0),
            Filter::AllBut(names) => (names, 1),
        };
        let by_name = names.iter().map(|name| (name.clone(), listed)).collect();
        let owners = Owners { peers: 2, by_name, others: 1 - listed };
        Self { owners, rank: 0, is_alone: true, feeder: None }
    }

    pub fn holds(&self, namespace: &str) -> bool {
        is_shared(namespace) || self.owners.of(namespace) == self.rank
    }

    /// Its role in each transaction of a block.
    pub fn roles(&self, summaries: &[Summary]) -> Vec<Role> {
        let mut twins = HashMap::<_, (Peers, Option<usize>)>::with_capacity(summaries.len());
        let roles = summaries.iter().enumerate().map(|(index, summary)| {
            let owners = self.owners.owning(summary);
            let has_envelope = summary.is_for_all || owners.contains(self.rank);
            let mut without_id = Default::default();
            let earlier = summary.id.map_or(&mut without_id, |id| twins.entry(id).or_default());
            let (voters, foreign_twin) = (earlier.0 | owners, earlier.1);
            *earlier = (voters, foreign_twin.or((!has_envelope).then_some(index)));
            let duty = match has_envelope {
                true => Duty::Judge,
                false if voters.contains(self.rank) && !self.is_alone => Duty::Twin,
                false => Duty::None,
            };
            let deciders = if summary.is_for_all { self.owners.everyone() } else { voters };
            Role { duty, voters, deciders, foreign_twin }
        });
        roles.collect()
    }
}
