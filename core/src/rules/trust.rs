//! Applies a transaction by its recorded flag, as FastFabric's endorsers do with validated blocks.

use super::{Caveat, Decision, Doubt, Judge, Verdict, View, first_conflict};
use crate::ledger::Code;

impl Judge<'_> {
    /// A conflict still gets its evidence, which costs no signature.
    pub(super) fn take_as_recorded(&mut self, code: Code, view: &impl View) -> Decision {
        let namespaces = &self.transactions[view.position().tx as usize].action.namespaces;
        let (mut reason, mut updates) = (None, Vec::new());
        match code {
            Code::VALID => updates = self.updates_of(namespaces, view),
            Code::MVCC_READ_CONFLICT | Code::PHANTOM_READ_CONFLICT => {
                let conflict = namespaces.iter().find_map(|set| first_conflict(set, view));
                reason = conflict.filter(|conflict| conflict.code() == code).map(Box::new);
            }
            _ => {}
        }
        let verdict =
            Verdict { code, reason, caveat: Some(Caveat::Assumed(Doubt::Trusted).into()) };
        Decision { verdict, updates, holds_id: false, blocked_keys: Vec::new() }
    }
}
