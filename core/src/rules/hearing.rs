//! A decision in the making.

use super::{Caveat, Doubt, Reason, Verdict};
use crate::channel::ApplicationCapabilities;
use crate::ledger::{Change, Code, Key, NamespaceSet, Update};

/// A verdict, and all that the transaction leaves behind for later ones.
#[derive(Debug)]
pub(crate) struct Decision {
    pub verdict: Verdict,
    /// Empty unless the transaction is valid.
    pub updates: Vec<Update>,
    /// Whether it was endorsed, and so keeps its id for the rest of the block even if invalid.
    pub holds_id: bool,
    /// Keys whose metadata it wrote in an endorsed namespace. No later transaction of the block
    /// may write them, whatever became of this one.
    pub blocked_keys: Vec<Key>,
}

pub(super) struct Hearing {
    /// The peer's flag. It settles what cannot be checked offline, and nothing else.
    pub recorded: Option<Code>,
    pub decision: Decision,
}

impl Hearing {
    pub fn new(recorded: Option<Code>) -> Self {
        let (verdict, updates, blocked_keys) = (Verdict::VALID, Vec::new(), Vec::new());
        Self { recorded, decision: Decision { verdict, updates, holds_id: false, blocked_keys } }
    }

    /// Takes the result of a check that we cannot make from the recorded flag.
    pub fn settle(&mut self, doubt: Doubt) -> Result<(), Box<Reason>> {
        let failure = Reason::Recorded(doubt.clone());
        let caveat =
            if self.recorded.is_some() { Caveat::Assumed(doubt) } else { Caveat::Undecided(doubt) };
        self.decision.verdict.caveat = Some(caveat.into());
        if self.recorded.is_none_or(|code| code == failure.code()) {
            return Err(failure.into());
        }
        Ok(())
    }

    pub fn block_keys(&mut self, set: Option<&NamespaceSet>) {
        let changes = set.into_iter().flat_map(NamespaceSet::changes);
        let with_metadata = changes.filter(|(_, change)| matches!(change, Change::Metadata(_)));
        self.decision.blocked_keys.extend(with_metadata.map(|(key, _)| key.to_key()));
    }

    pub fn close(
        self,
        outcome: Result<Vec<Update>, Box<Reason>>,
        capabilities: ApplicationCapabilities,
    ) -> Decision {
        let mut decision = self.decision;
        match outcome {
            _ if matches!(decision.verdict.caveat.as_deref(), Some(Caveat::Undecided(_))) => {
                decision.verdict.code = Code::NOT_VALIDATED;
            }
            Ok(updates) => decision.updates = updates,
            Err(reason) => {
                decision.verdict.code = match reason.code() {
                    Code::INVALID_CHAINCODE if !capabilities.v2_0 => Code::INVALID_OTHER_REASON,
                    code => code,
                };
                decision.verdict.reason = Some(reason);
            }
        }
        decision
    }
}
