//! How a channel's chaincodes are divided among the peers.

use std::collections::BTreeMap;

use super::ClusterError;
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
        let owners = Owners { peers, by_name, others };
        let bytes = postcard::to_stdvec(&(channel, &owners)).expect("names are plain data");
        let digest = blake3::hash(&bytes).into();
        let division = Self { channel: channel.into(), owners, feeder: None, digest };
        division.seat(others).map(|_| division)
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

    /// How many peers there are.
    pub fn peers(&self) -> usize {
        self.owners.peers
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
