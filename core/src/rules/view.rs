//! All that the rules can see.

use smallvec::SmallVec;

use super::Endorsed;
use crate::ledger::{Entry, KeyRange, KeyRef, Version};

pub(crate) type KeyName = SmallVec<[u8; 32]>;

/// The ledger as one transaction finds it. This is the `view` of `spec/Serial.tla`.
///
/// A view that cannot read its storage answers "absent" and has its driver discard the verdict.
pub(crate) trait View {
    /// The transaction's own place.
    fn position(&self) -> Version;

    /// The last update of the key before this transaction, even if it deleted or has expired.
    fn latest(&self, key: KeyRef) -> Option<Entry>;

    /// The same, before this block.
    fn prior(&self, key: KeyRef) -> Option<Entry>;

    /// The keys that exist in the range before this transaction, in order.
    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Version)>;

    /// The first use of the id in an earlier block, whatever its code.
    fn first_use(&self, id: &str) -> Option<Version>;

    /// The first endorsed transaction with this id, earlier in this block.
    fn id_holder(&self, id: &str) -> Option<Version>;

    /// The first endorsed metadata write to the key, earlier in this block.
    fn policy_setter(&self, key: KeyRef) -> Option<Version>;

    /// Hears how a namespace fared, which a trace passes on to the model.
    fn note_endorsement(&self, _namespace: &str, _result: &Endorsed) {}

    fn latest_live(&self, key: KeyRef) -> Option<Entry> {
        self.latest(key).filter(|entry| entry.is_live_in(self.position().block))
    }

    fn prior_live(&self, key: KeyRef) -> Option<Entry> {
        self.prior(key).filter(|entry| entry.is_live_in(self.position().block))
    }
}
