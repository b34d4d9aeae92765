//! Which chaincodes a sparse peer holds.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{LIFECYCLE, LSCC};

/// The chaincodes of a sparse peer. It also holds the configuration and all definitions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Filter {
    /// These and no others.
    Only(BTreeSet<String>),
    /// Every chaincode but these, even one that is yet to be defined.
    AllBut(BTreeSet<String>),
}

/// Whether every peer holds the namespace. The empty one has the configuration.
pub(crate) fn is_shared(namespace: &str) -> bool {
    matches!(namespace, "" | LIFECYCLE | LSCC)
}

impl Filter {
    pub(crate) fn only(names: &[String]) -> Self {
        Self::Only(names.iter().filter(|name| !is_shared(name)).cloned().collect())
    }

    pub(crate) fn everything() -> Self {
        Self::AllBut(BTreeSet::new())
    }

    /// Whether it holds no chaincode.
    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Only(names) if names.is_empty())
    }

    pub(crate) fn opposite(&self) -> Self {
        match self {
            Self::Only(names) => Self::AllBut(names.clone()),
            Self::AllBut(names) => Self::Only(names.clone()),
        }
    }

    /// The chaincodes that both hold.
    pub(crate) fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::AllBut(first), Self::AllBut(second)) => Self::AllBut(first | second),
            (Self::Only(names), other) | (other, Self::Only(names)) => {
                Self::Only(names.iter().filter(|name| other.holds(name)).cloned().collect())
            }
        }
    }

    /// The chaincodes that either holds.
    pub(crate) fn or(&self, other: &Self) -> Self {
        self.opposite().and(&other.opposite()).opposite()
    }

    /// Its chaincodes, as the object of a sentence.
    pub(crate) fn listed(&self) -> String {
        self.to_string().trim_start_matches("only ").into()
    }

    /// Whether the peer judges this namespace and stores its keys.
    pub fn holds(&self, namespace: &str) -> bool {
        is_shared(namespace)
            || match self {
                Self::Only(names) => names.contains(namespace),
                Self::AllBut(names) => !names.contains(namespace),
            }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Only(names) | Self::AllBut(names)) = self;
        let listed = names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ");
        match (self, names.is_empty()) {
            (Self::Only(_), true) => write!(f, "no chaincode"),
            (Self::Only(_), false) => write!(f, "only {listed}"),
            (Self::AllBut(_), true) => write!(f, "every chaincode"),
            (Self::AllBut(_), false) => write!(f, "every chaincode but {listed}"),
        }
    }
}
