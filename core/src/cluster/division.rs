//! How a channel's chaincodes are divided among the peers.

use std::collections::BTreeMap;

use super::{ClusterError, Order};
use crate::Error;
use crate::ledger::Hash;
use crate::rules::{FeederPublicKey, Filter, Owners, Peers, Seat, is_shared};

/// Gives every chaincode exactly one owner. All members of a cluster must have the same one.
#[derive(Clone, Debug)]
pub struct Division {
    channel: String,
    pub(super) owners: Owners,
    pub(super) feeder: Option<FeederPublicKey>,
    /// Goes with each message, so that a member with another division is refused.
    pub(super) digest: Hash,
    /// The ranks that take blocks. Any other is on standby: yet to join, or retired.
    members: Peers,
    ranks: usize,
    moves: u64,
}

impl Division {
    /// `chaincodes` has a list for each rank. The peer `others` also owns all that are not listed.
    pub fn new(channel: &str, chaincodes: &[Vec<String>], others: usize) -> Result<Self, Error> {
        let peers = chaincodes.len();
        if !(1..=Peers::MAX).contains(&peers) {
            return Err(ClusterError::PeerCount(peers).into());
        }
        let mut by_name = BTreeMap::new();
        for (second, names) in chaincodes.iter().enumerate() {
            for name in names {
                if is_shared(name) {
                    return Err(ClusterError::SharedNamespace(name.clone()).into());
                }
                if let Some(first) = by_name.insert(name.clone(), second).filter(|f| *f != second) {
                    let chaincode = name.clone();
                    return Err(ClusterError::TwoOwners { chaincode, first, second }.into());
                }
            }
        }
        by_name.retain(|_, owner| *owner != others);
        let (owners, digest) = (Owners { peers, by_name, others }, Hash::default());
        let (channel, members) = (channel.into(), Peers::default());
        let division =
            Self { channel, owners, feeder: None, digest, members, ranks: peers, moves: 0 };
        division.require_rank(others).map(|()| division.with_members(0..peers))
    }

    /// Peers on standby are no part of the digest, so the members need not know of them.
    fn with_members(mut self, members: impl Iterator<Item = usize>) -> Self {
        let members: Vec<_> = members.collect();
        self.members = members.iter().fold(Peers::default(), |all, &rank| all | Peers::one(rank));
        self.owners.peers = members.iter().max().map_or(1, |last| last + 1);
        let bytes = postcard::to_stdvec(&(&self.channel, &self.owners, members));
        Self { digest: blake3::hash(&bytes.expect("names are plain data")).into(), ..self }
    }

    /// As it is after so many moves, with these ranks on standby.
    pub fn after_moves(self, moves: u64, standby: &[usize]) -> Result<Self, Error> {
        if let Some(&rank) = standby.iter().find(|&&rank| !self.filter(rank).is_empty()) {
            return Err(ClusterError::BusyStandby(rank).into());
        }
        let members = (0..self.ranks).filter(|rank| !standby.contains(rank));
        Ok(Self { moves, ..self }.with_members(members))
    }

    /// The one that the move leads to.
    pub(super) fn after(&self, order: &Order) -> Self {
        let (mut next, taker) = (self.clone(), order.taker);
        let Owners { by_name, others, .. } = &mut next.owners;
        match &order.chaincodes {
            Filter::Only(names) => by_name.extend(names.iter().map(|name| (name.clone(), taker))),
            Filter::AllBut(_) => *others = taker,
        }
        by_name.retain(|_, owner| owner != others);
        (next.ranks, next.moves) = (self.ranks.max(taker + 1), order.number);
        let staying = self.members().filter(|&rank| !(order.giver_retires && rank == order.giver));
        let members = staying.fold(Peers::one(taker), |all, rank| all | Peers::one(rank));
        next.with_members(members.iter())
    }

    /// The peers then accept sparse blocks that this key signed, as well as full ones.
    #[must_use]
    pub fn fed_by(self, public_key: [u8; 32]) -> Self {
        Self { feeder: Some(public_key), ..self }
    }

    /// The channel's name.
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// How many ranks there are, with those on standby.
    pub fn peers(&self) -> usize {
        self.ranks
    }

    /// The ranks that take blocks.
    pub fn members(&self) -> impl Iterator<Item = usize> + use<> {
        self.members.iter()
    }

    /// Whether that rank does.
    pub fn is_member(&self, rank: usize) -> bool {
        self.members.contains(rank)
    }

    /// How many moves have led to it.
    pub fn moves(&self) -> u64 {
        self.moves
    }

    /// What a peer holds.
    pub fn filter(&self, rank: usize) -> Filter {
        self.owners.filter(rank)
    }

    /// Refuses a rank that no peer has.
    pub fn require_rank(&self, rank: usize) -> Result<(), Error> {
        match rank < self.peers() {
            true => Ok(()),
            false => Err(ClusterError::NoSuchRank { rank, peers: self.peers() }.into()),
        }
    }

    pub(super) fn seat(&self, rank: usize) -> Result<Seat, Error> {
        self.require_rank(rank)?;
        Ok(Seat { owners: self.owners.clone(), rank, is_alone: false, feeder: self.feeder })
    }
}
