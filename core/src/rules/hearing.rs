//! From the checks that each peer makes to one verdict.
//!
//! A peer's vote lists what it objects to, each with its rank in Fabric's order of checks, and the
//! lowest failure of all the votes is the verdict. A full peer is the case of a single vote.

use serde::{Deserialize, Serialize};

use super::{Caveat, Doubt, Reason, Verdict};
use crate::ledger::{Change, Code, Key, NamespaceSet, Update};

/// Fabric's checks, in its order. Votes are stored, and hold these by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Stage {
    Envelope,
    UsedId,
    Structure,
    /// From V2_0 on Fabric takes namespaces in random order, so the order of these three is ours.
    Policy,
    OpenPolicy,
    Definition,
    /// Below V2_0: definition and policy together, for each namespace in the order listed.
    Listed,
    Superseded,
    HeldId,
    Upgraded,
    WriteSet,
    Conflict,
    Passed,
}

/// A stage, and a place in it: mostly that of a namespace.
pub(super) type Rank = (Stage, usize);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Objection {
    Caveat(Box<Caveat>),
    Failure(Box<Reason>),
}

/// What one peer found in its share of a transaction. It is empty if all of that passed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Vote(Vec<(Rank, Objection)>);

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

/// No later check can change the vote.
pub(super) struct Failed;

/// One peer's vote, and what the transaction would leave behind there if the others agree.
pub(crate) struct Hearing {
    /// The peer's flag. It settles what cannot be checked offline, and nothing else.
    pub(super) recorded: Option<Code>,
    is_legacy: bool,
    pub vote: Vote,
    pub(super) updates: Vec<Update>,
    pub(super) holds_id: bool,
    /// Each counts unless the transaction fails at or before its rank.
    pub(super) blocked_keys: Vec<(Rank, Key)>,
}

impl Hearing {
    pub(super) fn new(recorded: Option<Code>, is_legacy: bool) -> Self {
        let (vote, updates, blocked_keys) = Default::default();
        Self { recorded, is_legacy, vote, updates, holds_id: false, blocked_keys }
    }

    pub(super) fn object(&mut self, rank: Rank, reason: Box<Reason>) -> Failed {
        self.vote.0.push((rank, Objection::Failure(reason)));
        Failed
    }

    pub(super) fn require<T>(
        &mut self,
        rank: Rank,
        check: Result<T, Box<Reason>>,
    ) -> Result<T, Failed> {
        check.map_err(|reason| self.object(rank, reason))
    }

    /// Takes the result of a check that we cannot make from the recorded flag.
    pub(super) fn settle(&mut self, rank: Rank, doubt: Doubt) -> Result<(), Failed> {
        let failure = Reason::Recorded(doubt.clone());
        let caveat =
            if self.recorded.is_some() { Caveat::Assumed(doubt) } else { Caveat::Undecided(doubt) };
        self.vote.0.push((rank, Objection::Caveat(caveat.into())));
        if self.recorded.is_none_or(|code| code == failure.code()) {
            return Err(self.object(rank, failure.into()));
        }
        Ok(())
    }

    pub(super) fn block_keys(&mut self, rank: Rank, set: Option<&NamespaceSet>) {
        let changes = set.into_iter().flat_map(NamespaceSet::changes);
        let with_metadata = changes.filter(|(_, change)| matches!(change, Change::Metadata(_)));
        self.blocked_keys.extend(with_metadata.map(|(key, _)| (rank, key.to_key())));
    }

    /// What the verdict would be if no other voter objected.
    pub fn own_verdict(&self) -> Verdict {
        weigh(self.vote.0.clone(), self.recorded).1
    }

    /// The decision, given the votes of all the other voters.
    pub fn close<'v>(self, others: impl IntoIterator<Item = &'v Vote>) -> Decision {
        let mut objections = self.vote.0;
        objections.extend(others.into_iter().flat_map(|vote| vote.0.iter().cloned()));
        let (rank, mut verdict) = weigh(objections, self.recorded);
        if self.is_legacy && verdict.code == Code::INVALID_CHAINCODE {
            verdict.code = Code::INVALID_OTHER_REASON;
        }
        let blocked = self.blocked_keys.into_iter().filter(|(since, _)| *since < rank);
        Decision {
            updates: if rank.0 == Stage::Passed { self.updates } else { Vec::new() },
            holds_id: self.holds_id && rank.0 > Stage::Listed,
            blocked_keys: blocked.map(|(_, key)| key).collect(),
            verdict,
        }
    }
}

/// The first failure, with the last caveat before it.
fn weigh(mut objections: Vec<(Rank, Objection)>, recorded: Option<Code>) -> (Rank, Verdict) {
    objections.sort_by_key(|(rank, _)| *rank);
    let (mut caveat, mut objections) = (None, objections.into_iter());
    while let Some((rank, objection)) = objections.next() {
        let mut reason = match objection {
            Objection::Failure(reason) => reason,
            Objection::Caveat(new) => {
                caveat = Some(new);
                continue;
            }
        };
        if matches!(caveat.as_deref(), Some(Caveat::Undecided(_))) {
            return (rank, Verdict { caveat, ..Verdict::NOT_VALIDATED });
        }
        // A peer may meet either failure first. The missing definition stands unless the peer
        // recorded the other code.
        if rank.0 == Stage::Policy
            && let Some((_, Objection::Failure(undefined))) =
                objections.find(|(rank, _)| rank.0 == Stage::Definition)
        {
            caveat.get_or_insert(Caveat::EitherCode.into());
            if recorded != Some(reason.code()) {
                reason = undefined;
            }
        }
        return (rank, Verdict { code: reason.code(), reason: Some(reason), caveat });
    }
    ((Stage::Passed, 0), Verdict { caveat, ..Verdict::VALID })
}
