//! How a channel's chaincodes are divided among the peers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::ClusterError;
use crate::audit::open_store;
use crate::ledger::Hash;
use crate::rules::{FeederPublicKey, Filter, Owners, Peers, Seat, is_shared};
use crate::store::ReadOnlyStore;
use crate::{Error, Options};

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

    /// The division under which these stores, one for each rank, were filled. Gives `None` unless
    /// each has a block.
    pub fn of_stores(stores: &[PathBuf], channel: Option<&str>) -> Result<Option<Self>, Error> {
        let mut options = Options { channel: channel.map(Into::into), ..Options::default() };
        let mut filters = Vec::new();
        for path in stores {
            if !ReadOnlyStore::is_at(path) {
                return Ok(None);
            }
            let report = match open_store(path, &options) {
                Ok((_, report)) if report.last_block.is_some() => report,
                Ok(_) | Err(Error::NoJudgedBlock { .. }) => return Ok(None),
                Err(error) => return Err(error),
            };
            let is_full = || ClusterError::NoDivision(format!("{path:?} is a full peer's"));
            filters.push(report.filter.ok_or_else(is_full)?);
            options.channel = Some(report.channel);
        }
        let channel = options.channel.filter(|_| !filters.is_empty());
        channel.map(|channel| Self::of_filters(&channel, &filters)).transpose()
    }

    fn of_filters(channel: &str, filters: &[Filter]) -> Result<Self, Error> {
        let others = filters.iter().position(|filter| matches!(filter, Filter::AllBut(_)));
        let none =
            || ClusterError::NoDivision("none has the chaincodes that are not listed".into());
        let lists = filters.iter().map(|filter| match filter {
            Filter::Only(names) => names.iter().cloned().collect(),
            Filter::AllBut(_) => Vec::new(),
        });
        let division = Self::new(channel, &lists.collect::<Vec<_>>(), others.ok_or_else(none)?)?;
        let misfit = filters.iter().enumerate().find(|(rank, has)| division.filter(*rank) != **has);
        match misfit {
            Some((rank, has)) => Err(ClusterError::NoDivision(format!(
                "peer {rank} has {has}, and the others leave it {}",
                division.filter(rank)
            ))
            .into()),
            None => Ok(division),
        }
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
