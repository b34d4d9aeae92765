//! The reference engine: one transaction after another, and one block after another.

use std::collections::BTreeMap;

use super::claims::Claims;
use super::committed::{Committed, StoreReader, overlay};
use super::intake::Received;
use super::prepare::PreparedBlock;
use super::{Commit, JudgedBlock, Tools};
use crate::ledger::{Entry, Key, KeyRange, KeyRef, Update, Version};
use crate::meters::{Stage, during};
use crate::rules::{Duty, KeyName, Plugins, Verdict, View};
use crate::store::StoreError;

pub(super) fn run(
    received: impl Iterator<Item = Received>,
    tools: Tools,
    helpers: Option<&rayon::ThreadPool>,
    mut commit: impl Commit,
) -> Result<(), StoreError> {
    for prepared in received.flat_map(|block| tools.prepare(vec![block], helpers)) {
        let state = StoreReader::new(tools.store);
        let (verdicts, updates) =
            during(Stage::Judge, || judge_block(&prepared, &state, tools.plugins));
        state.finish()?;
        let contents = during(Stage::Plan, || prepared.contents_for(tools.store));
        let block = JudgedBlock::new(&prepared, verdicts, &updates, contents);
        if during(Stage::Compare, || commit(block))?.is_break() {
            break;
        }
    }
    Ok(())
}

pub(super) fn judge_block(
    block: &PreparedBlock,
    committed: &impl Committed,
    plugins: &Plugins,
) -> (Vec<Verdict>, Vec<Update>) {
    let (mut verdicts, mut updates) = (Vec::new(), Vec::new());
    let Some(mut judge) = block.judge(plugins) else { return (verdicts, updates) };
    let mut view = SerialView {
        position: Version::new(block.number(), 0),
        committed,
        written: BTreeMap::new(),
        claims: Claims::default(),
    };
    for (index, tx) in block.transactions().iter().enumerate() {
        view.position.tx = index as u64;
        if block.duty(index) == Duty::None {
            verdicts.push(Verdict::NOT_VALIDATED);
            continue;
        }
        let decision = judge.decide(&view);
        if decision.holds_id {
            view.claims.hold_id(tx.header.tx_id, view.position);
        }
        view.claims.block_keys(decision.blocked_keys, view.position);
        view.written.extend(decision.updates.iter().cloned().map(|u| (u.key, u.entry)));
        verdicts.push(decision.verdict);
        updates.extend(decision.updates);
    }
    (verdicts, updates)
}

struct SerialView<'a, C> {
    position: Version,
    committed: &'a C,
    /// By this block so far.
    written: BTreeMap<Key, Entry>,
    claims: Claims,
}

impl<C: Committed> View for SerialView<'_, C> {
    fn position(&self) -> Version {
        self.position
    }

    fn latest(&self, key: KeyRef) -> Option<Entry> {
        self.written.get(&key.to_key()).cloned().or_else(|| self.committed.latest(key))
    }

    fn prior(&self, key: KeyRef) -> Option<Entry> {
        self.committed.latest(key)
    }

    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Version)> {
        overlay(self.committed.scan(range), entries_in(&self.written, range), self.position.block)
    }

    fn first_use(&self, id: &str) -> Option<Version> {
        self.committed.first_use(id)
    }

    fn id_holder(&self, id: &str) -> Option<Version> {
        self.claims.id_holder(id, self.position)
    }

    fn policy_setter(&self, key: KeyRef) -> Option<Version> {
        self.claims.policy_setter(key, self.position)
    }
}

pub(super) fn entries_in(map: &BTreeMap<Key, Entry>, range: KeyRange) -> Vec<(KeyName, Entry)> {
    let inside = map.range(range.first_key()..).take_while(|(key, _)| range.covers(key.as_ref()));
    inside.map(|(key, entry)| (key.name.clone(), entry.clone())).collect()
}
