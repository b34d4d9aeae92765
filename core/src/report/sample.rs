//! A stored transaction, decoded once for every figure.

use crate::ledger::proto::{ChaincodeId, DecodeError, Message, header_kind};
use crate::ledger::{Code, NamespaceSet, Transaction};
use crate::query::Ledger;
use crate::store::{Call, StoredTransaction};

pub(super) struct Sample<'a> {
    pub stored: &'a StoredTransaction,
    pub call: &'a Call,
    /// It has the invoked chaincode and the sets, and nothing else.
    pub tx: Transaction<'a>,
    /// Whether the store has all of its sets, and the state of their chaincodes.
    pub is_whole: bool,
}

impl<'a> Sample<'a> {
    /// `None` for a transaction that a sparse store has no part in.
    pub fn of(stored: &'a StoredTransaction, ledger: &Ledger) -> Result<Option<Self>, DecodeError> {
        let is_judged = stored.verdict.code != Code::NOT_VALIDATED;
        let Some(call) = stored.call.as_ref().filter(|_| is_judged) else { return Ok(None) };
        let mut tx = Transaction::default();
        tx.action.invoked = Some(ChaincodeId { name: &call.chaincode, ..ChaincodeId::default() });
        tx.action.namespaces =
            stored.sets.iter().map(|set| set.decode()).collect::<Result<_, _>>()?;
        let is_whole = ledger.report().filter.is_none()
            || tx.action.namespaces.iter().map(encoded_bytes).sum::<u64>() == call.sizes.set_bytes;
        Ok(Some(Self { stored, call, tx, is_whole }))
    }

    pub fn code(&self) -> Code {
        self.stored.verdict.code
    }

    pub fn is_valid(&self) -> bool {
        self.code() == Code::VALID
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self.code(), Code::MVCC_READ_CONFLICT | Code::PHANTOM_READ_CONFLICT)
    }

    /// Whether it is well formed and met its policies, so that only a conflict could undo it.
    pub fn is_endorsed(&self) -> bool {
        self.call.kind == header_kind::ENDORSER_TRANSACTION
            && (self.is_valid() || self.is_conflict())
    }

    pub fn sets(&self) -> &[NamespaceSet<'a>] {
        &self.tx.action.namespaces
    }
}

/// As the store counts a transaction's sets, with those that it then leaves out.
fn encoded_bytes(set: &NamespaceSet) -> u64 {
    let hashed = set.collections.iter().map(|collection| collection.hashed.encode().len());
    (set.public.encode().len() + hashed.sum::<usize>()) as u64
}

/// Milliseconds since 1970, for a time in the years 0 to 9999.
pub(super) fn millis(time: Option<(i64, i32)>) -> Option<i64> {
    const SECONDS: std::ops::Range<i64> = -62_167_219_200..253_402_300_800;
    let is_sane =
        |(seconds, nanos): &_| SECONDS.contains(seconds) && (0..1_000_000_000).contains(nanos);
    time.filter(is_sane).map(|(seconds, nanos)| seconds * 1000 + i64::from(nanos / 1_000_000))
}
