//! A transaction's code, with the evidence for it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Reason;
use crate::ledger::{Code, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub code: Code,
    /// Why the transaction is invalid.
    pub reason: Option<Box<Reason>>,
    pub caveat: Option<Box<Caveat>>,
}

/// Why a code does not follow from the blocks alone. Stored by position: add at the end only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Caveat {
    /// The recorded flag settled the doubt.
    Assumed(Doubt),
    /// There is no flag to settle it, so there is no verdict.
    Undecided(Doubt),
    /// One namespace has no definition and another fails its policy, and a peer may record either.
    EitherCode,
}

/// A check that cannot be made offline. Stored by position: add at the end only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Doubt {
    IdemixCreator,
    IdemixEndorser {
        namespace: String,
    },
    Plugin {
        namespace: String,
        plugin: String,
    },
    SystemChaincode {
        namespace: String,
    },
    /// A sparse peer does not hold the chaincode.
    Foreign {
        namespace: String,
        check: Check,
    },
    /// The run was told to check nothing of the transaction.
    Trusted,
}

/// What a sparse peer cannot check of a chaincode that it does not hold. Stored by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Check {
    Policies,
    /// Whether its transaction, earlier in the block, holds the same id.
    Id,
    Reads,
    Ranges,
}

impl Doubt {
    pub(super) fn foreign(namespace: &str, check: Check) -> Self {
        Self::Foreign { namespace: namespace.into(), check }
    }

    /// Names the doubt, and says why it cannot be settled.
    pub fn explained(&self) -> String {
        match self {
            Self::Foreign { .. } => format!("{self} is not among the chaincodes that are held"),
            Self::Trusted => {
                "a replay with --trust-recorded is no audit, and judges nothing".into()
            }
            _ => format!("{self} cannot be checked offline"),
        }
    }

    /// Why there are no verdicts from the block of a transaction with this doubt on.
    pub fn obstacle(&self, position: Version) -> String {
        let remedy = match self {
            Self::Foreign { namespace, .. } => {
                format!(". Going on needs {namespace:?} added to --chaincodes, or")
            }
            _ => ", which cannot be checked offline. Going on needs".into(),
        };
        format!(
            "verdicts stop before block {}: transaction {position} depends on {self}{remedy} a \
             peer's flags, which say what it decided",
            position.block
        )
    }
}

impl Verdict {
    pub const VALID: Self = Self { code: Code::VALID, reason: None, caveat: None };
    pub const NOT_VALIDATED: Self = Self { code: Code::NOT_VALIDATED, reason: None, caveat: None };

    /// The doubt that leaves the transaction without a verdict.
    pub fn open_doubt(&self) -> Option<&Doubt> {
        match self.caveat.as_deref()? {
            Caveat::Undecided(doubt) => Some(doubt),
            _ => None,
        }
    }

    pub fn is_assumed(&self) -> bool {
        matches!(self.caveat.as_deref(), Some(Caveat::Assumed(_)))
    }

    /// What a store keeps beside the code: nothing for a plainly valid transaction.
    pub fn evidence(&self) -> Vec<u8> {
        if self.reason.is_none() && self.caveat.is_none() {
            return Vec::new();
        }
        postcard::to_stdvec(&(&self.reason, &self.caveat)).expect("evidence is plain data")
    }

    /// The verdict that has this code and this [`Self::evidence`].
    pub fn restore(code: Code, evidence: &[u8]) -> Option<Self> {
        let decoded = (!evidence.is_empty()).then(|| postcard::from_bytes(evidence));
        let (reason, caveat) = decoded.transpose().ok()?.unwrap_or_default();
        Some(Self { code, reason, caveat })
    }

    /// The reason in some [`Self::evidence`], unless a later release wrote one that is new.
    pub fn reason_in(evidence: &[u8]) -> Option<Reason> {
        postcard::take_from_bytes(evidence).ok().and_then(|(reason, _caveat)| reason)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trusted => write!(f, "a check that was left out"),
            Self::IdemixCreator => write!(f, "the creator's Idemix credential"),
            Self::IdemixEndorser { namespace } => {
                write!(f, "an Idemix endorsement for {namespace:?}")
            }
            Self::SystemChaincode { namespace } => {
                write!(f, "whether {namespace:?} is a system chaincode of this custom peer")
            }
            Self::Foreign { namespace, .. } => write!(f, "chaincode {namespace:?}"),
            Self::Plugin { namespace, plugin } => {
                write!(f, "the validation plug-in {plugin:?} of {namespace:?}")
            }
        }
    }
}
