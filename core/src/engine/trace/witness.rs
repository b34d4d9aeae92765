//! What a view tells the trace while one transaction is judged.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::Trace;
use super::event::{Endorsement, Look};
use crate::ledger::{Code, Version};
use crate::rules::{Endorsed, Reason, Verdict};

/// Without a trace, each method does only what it is given to do.
pub(in crate::engine) struct Witness<'a> {
    trace: Option<&'a Trace<'a>>,
    reader: Version,
    /// Missing if nobody wants to know.
    endorsements: Option<RefCell<Endorsements>>,
}

/// How each namespace's policies fared. `None` is a check that cannot be made offline.
#[derive(Default)]
pub(in crate::engine) struct Endorsements(Vec<(String, Option<Endorsement>)>);

impl<'a> Witness<'a> {
    #[inline]
    pub fn new(trace: Option<&'a Trace<'a>>, reader: Version) -> Self {
        Self { trace, reader, endorsements: trace.map(|_| RefCell::default()) }
    }

    /// Hears how each namespace fares, and nothing of what is read.
    pub fn of_endorsements(reader: Version) -> Self {
        Self { trace: None, reader, endorsements: Some(RefCell::default()) }
    }

    #[inline]
    pub fn in_dirty<T>(&self, look: impl FnOnce() -> T, tell: impl FnOnce(&T) -> Look) -> T {
        match self.trace {
            Some(trace) => trace.in_dirty(self.reader, look, tell),
            None => look(),
        }
    }

    /// Needs no lock: the store cannot change a key that the dirty state has just missed, and if
    /// a fault makes it, the check fails whichever comes first in the trace.
    #[inline]
    pub fn in_store<T>(&self, saw: T, tell: impl FnOnce(&T) -> Look) -> T {
        if let Some(trace) = self.trace {
            trace.in_store(self.reader, tell(&saw));
        }
        saw
    }

    #[inline]
    pub fn endorsed(&self, namespace: &str, result: &Endorsed) {
        let Some(endorsements) = &self.endorsements else { return };
        let endorsement = match result {
            Ok(None) => Some(Endorsement::Met),
            Ok(Some(_)) => None,
            // That is no arithmetic: the model has to find the conflict by itself.
            Err(reason) if matches!(**reason, Reason::PolicyJustSet { .. }) => {
                Some(Endorsement::Met)
            }
            Err(reason) if reason.code() == Code::INVALID_CHAINCODE => Some(Endorsement::Undefined),
            Err(_) => Some(Endorsement::Unmet),
        };
        endorsements.borrow_mut().0.push((namespace.into(), endorsement));
    }

    pub fn into_endorsements(self) -> Endorsements {
        self.endorsements.unwrap_or_default().into_inner()
    }
}

impl Endorsements {
    /// Where the recorded flag had the last word, the model is given that word.
    pub(super) fn settled_by(self, verdict: &Verdict) -> BTreeMap<String, Endorsement> {
        let flag_refuses =
            verdict.caveat.is_some() && verdict.code == Code::ENDORSEMENT_POLICY_FAILURE;
        let settle = |endorsement| match endorsement {
            None | Some(Endorsement::Undefined) if flag_refuses => Endorsement::Unmet,
            _ => endorsement.unwrap_or(Endorsement::Met),
        };
        self.0.into_iter().map(|(namespace, result)| (namespace, settle(result))).collect()
    }
}
