//! How much of a channel a store holds.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::rules::Filter;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scope {
    #[default]
    Full,
    /// Every id, and the verdicts and state of some chaincodes. It has no commit hashes.
    Sparse(Filter),
    /// Every verdict and commit hash, gathered from a cluster, and no chaincode's state.
    Gathered,
}

impl Scope {
    pub fn is_full(&self) -> bool {
        *self == Self::Full
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self, Self::Sparse(_))
    }

    /// The chaincodes whose state it holds, unless that is all of them.
    pub fn filter(&self) -> Option<Filter> {
        match self {
            Self::Full => None,
            Self::Sparse(filter) => Some(filter.clone()),
            Self::Gathered => Some(Filter::only(&[])),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => write!(f, "a full peer"),
            Self::Sparse(filter) => write!(f, "a sparse peer with {filter}"),
            Self::Gathered => write!(f, "the feeder of a cluster"),
        }
    }
}
