//! Why a cluster cannot go on.

use crate::rules::Peers;

/// Why a cluster cannot be formed, or a member cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum ClusterError {
    #[error("a cluster has from 1 to {most} peers, and not {0}", most = Peers::MAX)]
    PeerCount(usize),
    #[error("there is no peer {rank}: the ranks go from 0 to {}", peers - 1)]
    NoSuchRank { rank: usize, peers: usize },
    #[error("chaincode {chaincode:?} has two owners, peer {first} and peer {second}")]
    TwoOwners { chaincode: String, first: usize, second: usize },
    #[error("{0:?} can have no owner, since every peer holds it")]
    SharedNamespace(String),
    #[error("the feeder's key is not the one that the plan names")]
    OtherFeeder,
    #[error("the system has no random numbers for a key")]
    NoRandomness,
    #[error("peer {peer} cannot be reached: {cause}")]
    Unreachable { peer: usize, cause: String },
    #[error("peer {peer} refuses: {cause}")]
    Refused { peer: usize, cause: String },
    #[error("peer {peer} has another block {block}")]
    OtherBlock { peer: usize, block: u64 },
    #[error("the peers do not give one verdict for transaction {block}:{tx}")]
    Disagreement { block: u64, tx: usize },
    #[error("peer {peer} needs block {block} again, and the source no longer has it as it was")]
    BlockGone { peer: usize, block: u64 },
    #[error("peer {0} has resolved no block yet")]
    NothingResolved(usize),
    #[error("the peers' stores do not make one cluster: {0}")]
    NoDivision(String),
    #[error("the cluster is for channel {wanted:?}, and {whose} {found:?}")]
    OtherChannel { wanted: String, whose: &'static str, found: Vec<String> },
    #[error("the source can be read only once, so its load cannot be looked at first")]
    StreamNeedsPlan,
    #[error("peer {0} is on standby, and so can own nothing")]
    BusyStandby(usize),
    #[error("that cannot be moved: {0}")]
    Unmovable(String),
    #[error("the plan gives this peer chaincodes, and the copy that a move made for it is gone")]
    CopyGone,
}

impl ClusterError {
    pub(crate) fn hint(&self) -> &'static str {
        match self {
            Self::PeerCount(_) | Self::NoSuchRank { .. } => "correct the plan, or the number given",
            Self::TwoOwners { .. } => "list it under one peer",
            Self::SharedNamespace(_) => "take it out of the plan",
            Self::OtherFeeder => "use the key that was made with the plan",
            Self::NoRandomness => "run this where the kernel's random numbers can be read",
            Self::Unreachable { .. } => "start that peer, or correct its address in the plan",
            Self::Refused { .. } | Self::OtherBlock { .. } | Self::Disagreement { .. } => {
                "give all peers the same plan, flags and blocks, and stores that they filled together"
            }
            Self::BlockGone { .. } => "run again on a source that can be read from that block on",
            Self::NoDivision(_) => "keep together the stores that were filled or split together",
            Self::OtherChannel { .. } => {
                "correct `channel` in the plan, or make a plan for this one"
            }
            Self::StreamNeedsPlan => "make a plan from a part of it, and pass that with --plan",
            Self::BusyStandby(_) => "take out its `standby` line, or give its share to another",
            Self::Unmovable(_) => "the plan in the cluster's folder says who has what",
            Self::CopyGone => "put back the store with its folder `moving`, or replay anew",
            Self::NothingResolved(_) => "feed the cluster first",
        }
    }
}
