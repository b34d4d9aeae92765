//! A transaction's code, with the evidence for it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Reason;
use crate::ledger::Code;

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
    IdemixEndorser { namespace: String },
    Plugin { namespace: String, plugin: String },
    SystemChaincode { namespace: String },
}

impl Verdict {
    pub const VALID: Self = Self { code: Code::VALID, reason: None, caveat: None };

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

    /// The reason in some [`Self::evidence`], unless a later release wrote one that is new.
    pub fn reason_in(evidence: &[u8]) -> Option<Reason> {
        postcard::take_from_bytes(evidence).ok().and_then(|(reason, _caveat)| reason)
    }

    /// Likewise for the caveat.
    pub fn caveat_in(evidence: &[u8]) -> Option<Caveat> {
        postcard::from_bytes::<(Option<Reason>, _)>(evidence).ok().and_then(|(_, caveat)| caveat)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IdemixCreator => write!(f, "the creator's Idemix credential"),
            Self::IdemixEndorser { namespace } => {
                write!(f, "an Idemix endorsement for {namespace:?}")
            }
            Self::SystemChaincode { namespace } => {
                write!(f, "whether {namespace:?} is a system chaincode of this custom peer")
            }
            Self::Plugin { namespace, plugin } => {
                write!(f, "the validation plug-in {plugin:?} of {namespace:?}")
            }
        }
    }
}
