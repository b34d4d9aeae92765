//! The work that the pipeline's state machine hands out. Any thread may do any of it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::claims::Claims;
use super::committed::{Committed, StoreReader, overlay};
use super::dirty::DirtyState;
use super::footprint::{footprints, repeated_ids};
use super::intake::Received;
use super::prepare::PreparedBlock;
use super::results::{Gathered, Results};
use super::trace::{self, Event, Look, MemberTrace, Moment, Witness};
use super::{Commit, JudgedBlock, Tools};
use crate::ledger::{Entry, KeyRange, KeyRef, Update, Version};
use crate::protocol::{Batch, Footprints};
use crate::rules::{Decision, Duty, Endorsed, Hearing, Judge, KeyName, Verdict, View};
use crate::store::{BlockContents, StoreError};

pub(crate) struct Workbench<'a> {
    tools: Tools<'a>,
    pub(super) dirty: DirtyState,
    blocks: Mutex<BTreeMap<u64, Arc<OpenBlock>>>,
}

/// A block between preparation and commit.
pub(super) struct OpenBlock {
    pub prepared: PreparedBlock,
    contents: Mutex<Option<BlockContents>>,
    is_repeated: Vec<bool>,
    claims: Mutex<Claims>,
    /// Spares most blocks the lock on `claims`.
    has_blocked_keys: AtomicBool,
    results: Mutex<Results>,
}

/// A committed block, which takes a while to free.
pub(super) struct Remains(#[expect(dead_code)] (Arc<OpenBlock>, Vec<Update>));

impl<'a> Workbench<'a> {
    pub fn new(tools: Tools<'a>) -> Self {
        Self { tools, dirty: DirtyState::default(), blocks: Mutex::default() }
    }

    /// Gives the number and the footprints of each block.
    pub fn prepare(&self, received: Vec<Received>) -> Vec<(u64, Footprints)> {
        let blocks = self.tools.prepare(received, None).into_iter().map(|prepared| {
            let (number, transactions) = (prepared.number(), prepared.judged_transactions());
            let use_ids = || {
                for (index, tx) in (0..).zip(transactions) {
                    tx.id.iter().for_each(|id| self.dirty.use_id(id, Version::new(number, index)));
                }
            };
            trace::step(self.tools.trace, || trace::prepared(&prepared), use_ids);
            let is_repeated = repeated_ids(transactions);
            let footprints = footprints(&prepared, &is_repeated);
            let has_part = (0..transactions.len()).map(|index| prepared.duty(index) != Duty::None);
            let block = OpenBlock {
                contents: Mutex::new(prepared.contents_for(self.tools.store)),
                results: Mutex::new(Results::awaiting(has_part)),
                prepared,
                is_repeated,
                claims: Mutex::default(),
                has_blocked_keys: AtomicBool::new(false),
            };
            self.blocks.lock().insert(number, block.into());
            (number, footprints)
        });
        blocks.collect()
    }

    /// Decides each transaction of the batch in turn. After an error nothing may be committed.
    pub fn judge(&self, batch: &Batch) -> Result<(), StoreError> {
        let store = StoreReader::new(self.tools.store);
        self.judge_over(batch, &store);
        store.finish()
    }

    pub(super) fn judge_over(&self, batch: &Batch, store: &dyn Committed) {
        let positions: Vec<_> = batch.positions().collect();
        for of_one_block in positions.chunk_by(|a, b| a.block == b.block) {
            let block = self.block(of_one_block[0].block);
            let Some(mut judge) = block.prepared.judge(self.tools.plugins) else { continue };
            let has_part = |at: &&Version| block.prepared.duty(at.tx as usize) != Duty::None;
            for &position in of_one_block.iter().filter(has_part) {
                let witness = Witness::new(self.tools.trace, position);
                let (block, dirty) = (&*block, &self.dirty);
                let view = DirtyView { position, block, dirty, store, witness };
                let decision = judge.decide(&view);
                match self.tools.trace {
                    None => self.publish(block, position, decision),
                    Some(trace) => {
                        let event = view.describe(&decision);
                        trace.step(event, || self.publish(block, position, decision));
                    }
                }
            }
            // A sparse peer has no commit hash.
            block.results.lock().gather_if_decided(block.prepared.seat.is_none());
        }
    }

    /// A block that is prepared, and not yet committed.
    pub(super) fn block(&self, number: u64) -> Arc<OpenBlock> {
        self.blocks.lock()[&number].clone()
    }

    pub(super) fn judge_of<'b>(&'b self, block: &'b OpenBlock) -> Option<Judge<'b>> {
        block.prepared.judge(self.tools.plugins)
    }

    /// Checks this peer's share of a transaction, and publishes nothing.
    pub(super) fn hear(
        &self,
        (block, judge): (&OpenBlock, &mut Judge),
        position: Version,
        store: &dyn Committed,
        trace: Option<&mut MemberTrace>,
    ) -> Hearing {
        let view = |witness| DirtyView { position, block, dirty: &self.dirty, store, witness };
        let unseen = view(Witness::new(None, position));
        let Some(trace) = trace else { return judge.hear(&unseen) };
        let seen = view(Witness::of_endorsements(position));
        let (hearing, endorsements) = (judge.hear(&seen), seen.witness.into_endorsements());
        trace.voted(position, trace::vote(&block.prepared, &unseen, &hearing, endorsements));
        hearing
    }

    pub(super) fn publish(&self, block: &OpenBlock, position: Version, decision: Decision) {
        let index = position.tx as usize;
        decision.updates.iter().for_each(|update| self.dirty.publish(update));
        if decision.holds_id && block.is_repeated[index] {
            let id = block.prepared.transactions()[index].header.tx_id;
            block.claims.lock().hold_id(id, position);
        }
        if !decision.blocked_keys.is_empty() {
            block.claims.lock().block_keys(decision.blocked_keys, position);
            block.has_blocked_keys.store(true, Ordering::Release);
        }
        // A peer that has not judged the envelope keeps no verdict for it.
        let is_judge = block.prepared.duty(index) == Duty::Judge;
        let verdict = if is_judge { decision.verdict } else { Verdict::NOT_VALIDATED };
        block.results.lock().decide(index, verdict, decision.updates);
    }

    /// Commits a block that is fully decided, and only then evicts it from the dirty state.
    pub fn commit(
        &self,
        number: u64,
        commit: &mut impl Commit,
    ) -> Result<ControlFlow<()>, StoreError> {
        self.commit_leaving(number, commit).map(|(flow, _)| flow)
    }

    /// The same, for a caller that has the block freed elsewhere.
    pub(super) fn commit_leaving(
        &self,
        number: u64,
        commit: &mut impl Commit,
    ) -> Result<(ControlFlow<()>, Remains), StoreError> {
        let block = self.blocks.lock().remove(&number).expect("an admitted block is prepared");
        let Gathered { verdicts, updates, commit_bytes } = block.results.lock().take();
        let (prepared, contents) = (&block.prepared, block.contents.lock().take());
        let flow =
            commit(JudgedBlock { prepared, verdicts, updates: &updates, contents, commit_bytes })?;

        let evict = || {
            updates.iter().for_each(|update| self.dirty.evict(&update.key, number));
            let ids = prepared.judged_transactions().iter().filter_map(|tx| tx.id.as_deref());
            ids.for_each(|id| self.dirty.evict_id(id));
        };
        // A block that ends the run may not be in the store, and workers are still reading.
        if flow.is_continue() {
            trace::step(self.tools.trace, || Event::Evict { block: number }, evict);
        }
        Ok((flow, Remains((block, updates))))
    }
}

/// Every read asks the dirty state first. The other way round, a block could be committed and
/// evicted between the two questions, and be missed in both places.
struct DirtyView<'a> {
    position: Version,
    block: &'a OpenBlock,
    dirty: &'a DirtyState,
    store: &'a dyn Committed,
    witness: Witness<'a>,
}

impl DirtyView<'_> {
    fn entry(&self, moment: Moment, key: KeyRef, before: Version) -> Option<Entry> {
        let tell = |saw: &_| Look::key(moment, key, saw);
        let in_flight = self.witness.in_dirty(|| self.dirty.get(key, before), tell);
        in_flight.or_else(|| self.witness.in_store(self.store.latest(key), tell))
    }

    fn describe(self, decision: &Decision) -> Event<'static> {
        let endorsements = self.witness.into_endorsements();
        let unseen = Self { witness: Witness::new(None, self.position), ..self };
        trace::decision(&unseen.block.prepared, &unseen, decision, endorsements)
    }
}

impl View for DirtyView<'_> {
    fn position(&self) -> Version {
        self.position
    }

    fn latest(&self, key: KeyRef) -> Option<Entry> {
        self.entry(Moment::Latest, key, self.position)
    }

    fn prior(&self, key: KeyRef) -> Option<Entry> {
        self.entry(Moment::Prior, key, Version::new(self.position.block, 0))
    }

    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Version)> {
        let scan = || self.dirty.scan(range, self.position);
        let dirty = self.witness.in_dirty(scan, |saw| Look::scan(range, saw, &[]));
        let tell = |saw: &Vec<_>| Look::scan(range, saw, &dirty);
        let stored = self.witness.in_store(self.store.scan(range), tell);
        overlay(stored, dirty, self.position.block)
    }

    fn first_use(&self, id: &str) -> Option<Version> {
        let earlier = || self.dirty.first_use(id).filter(|first| first.block < self.position.block);
        let tell = |saw: &_| Look::id(id, saw);
        match self.witness.in_dirty(earlier, tell) {
            None => self.witness.in_store(self.store.first_use(id), tell),
            // The id is used, and the store can only name a still earlier use as evidence.
            in_flight => self.store.first_use(id).or(in_flight),
        }
    }

    fn id_holder(&self, id: &str) -> Option<Version> {
        let is_repeated = self.block.is_repeated[self.position.tx as usize];
        is_repeated.then(|| self.block.claims.lock().id_holder(id, self.position))?
    }

    fn policy_setter(&self, key: KeyRef) -> Option<Version> {
        let has_any = self.block.has_blocked_keys.load(Ordering::Acquire);
        has_any.then(|| self.block.claims.lock().policy_setter(key, self.position))?
    }

    fn note_endorsement(&self, namespace: &str, result: &Endorsed) {
        self.witness.endorsed(namespace, result);
    }
}
