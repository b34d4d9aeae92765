//! Why stores cannot be split or merged.

use std::path::PathBuf;

use crate::ledger::Version;

/// Why a store cannot be split, or some stores cannot be merged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum RegroupError {
    #[error("{0:?} is not a fabreplay store")]
    NotAStore(PathBuf),
    #[error("{out:?} lies inside the store {store:?}, which is never changed")]
    OutputInInput { out: PathBuf, store: PathBuf },
    #[error("{0:?} has no chaincode's state: it is a feeder's store, or a retired peer's")]
    NoState(PathBuf),
    #[error("{first:?} and {second:?} are of different chains: {how}")]
    OtherChain { first: PathBuf, second: PathBuf, how: String },
    #[error("{first:?} and {second:?} were not judged alike: {how}")]
    OtherOrigin { first: PathBuf, second: PathBuf, how: String },
    #[error("{first:?} and {second:?} overlap: both have {chaincodes}")]
    Overlap { first: PathBuf, second: PathBuf, chaincodes: String },
    #[error("{first:?} and {second:?} have different verdicts for transaction {position}")]
    OtherVerdict { first: PathBuf, second: PathBuf, position: Version },
}

impl RegroupError {
    pub(crate) fn hint(&self) -> &'static str {
        match self {
            Self::NotAStore(_) => "make one with `fabreplay replay SOURCE --store DIR`",
            Self::OutputInInput { .. } => "name a new folder beside it",
            Self::NoState(_) => "name the stores of the peers",
            Self::OtherChain { .. } => "name stores that were filled from one channel's blocks",
            Self::OtherOrigin { .. } => "fill them with the same snapshot and --state-db",
            Self::Overlap { .. } => {
                "name each chaincode's store once; `split --plan` can take a chaincode out of one"
            }
            Self::OtherVerdict { .. } => {
                "a sparse peer alone assumes recorded flags, and one may be wrong: audit the blocks"
            }
        }
    }
}
