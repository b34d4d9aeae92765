//! Fabric++ in the generator's loop: what is aborted early, and how a block is reordered.

use std::collections::{BTreeSet, VecDeque};

use super::network::{Draft, RwSet};
use super::run::{Content, Endorser};
use super::simulation::Simulated;
use super::{GenerateError, Settings};
use crate::ledger::{Block, Code, Key};
use crate::ordering::{Aborts, Candidate, KeyId, Order, outdated, reorder};

pub(super) struct Pruning<E> {
    /// It commits each block as soon as that is cut, so the orderer knows who is stale.
    pub peer: E,
    pub aborts: Aborts,
    order: Order,
    aborts_early: bool,
    /// The keys that each of the newest blocks changed, as far back as the endorser may lag.
    changes: VecDeque<BTreeSet<Key>>,
    lag: usize,
}

impl<E: Endorser> Pruning<E> {
    pub fn of(settings: &Settings) -> Option<Self> {
        let Settings { order, early_abort, lag, .. } = *settings;
        (early_abort || order != Order::Arrival).then(|| Self {
            peer: E::default(),
            aborts: Aborts::default(),
            order,
            aborts_early: early_abort,
            changes: VecDeque::new(),
            lag,
        })
    }

    /// Takes each block that the endorser falls behind by, or the lack of one.
    pub fn commit(&mut self, newest: Option<&(Block, Content)>) -> Result<(), GenerateError> {
        let mut changed = BTreeSet::new();
        if let Some((block, content)) = newest {
            let drafts = content.drafts().iter().zip(self.peer.commit(block, content)?);
            for (Draft { rwset, .. }, _) in drafts.filter(|(_, code)| *code == Code::VALID) {
                let keys = rwset.writes.keys().chain(rwset.policies.keys());
                changed.extend(keys.filter(|_| self.aborts_early).cloned());
            }
        }
        self.changes.push_front(changed);
        self.changes.truncate(self.lag);
        Ok(())
    }

    /// An endorser that is `behind` by some blocks is busy committing the first of them, and gives
    /// up a simulation that reads what this changes.
    pub fn aborts_simulation(&mut self, rwset: &RwSet, behind: usize) -> bool {
        let Some(changed) = behind.checked_sub(1).and_then(|age| self.changes.get(age)) else {
            return false;
        };
        let is_overtaken = rwset.reads.keys().any(|key| changed.contains(key))
            || rwset.scans.iter().any(|scan| {
                scan.with_range(|range| {
                    let next = changed.range(range.first_key()..).next();
                    next.is_some_and(|key| range.covers(key.as_ref()))
                })
            });
        self.aborts.in_simulation += u64::from(is_overtaken);
        is_overtaken
    }

    /// Leaves the transactions that are to make the block, in its order.
    pub fn arrange<T>(&mut self, mut batch: Vec<(Draft, T)>) -> Simulated<Vec<(Draft, T)>> {
        if self.aborts_early {
            let mut doomed = outdated(&batch, |(draft, _)| {
                let reads = draft.visible_rwset().into_iter().flat_map(|rwset| &rwset.reads);
                reads.map(|(key, version)| (KeyId::of(key.as_ref()), *version))
            })
            .into_iter();
            let before = batch.len();
            batch.retain(|_| doomed.next() == Some(false));
            self.aborts.in_ordering += (before - batch.len()) as u64;
        }
        if self.order == Order::Arrival {
            return Ok(batch);
        }
        let rwsets = batch.iter().map(|(draft, _)| draft.visible_rwset());
        let footprints: Vec<_> =
            rwsets.clone().map(|rwset| rwset.map(RwSet::footprint).unwrap_or_default()).collect();
        let candidates = rwsets.zip(&footprints).map(|(rwset, footprint)| {
            Ok(Candidate { footprint, is_stale: rwset.map_or(Ok(false), |r| self.is_stale(r))? })
        });
        let order = reorder(&candidates.collect::<Simulated<Vec<_>>>()?);
        self.aborts.in_reordering += (batch.len() - order.len()) as u64;
        let mut batch: Vec<_> = batch.into_iter().map(Some).collect();
        Ok(order.into_iter().filter_map(|index| batch[index].take()).collect())
    }

    fn is_stale(&self, rwset: &RwSet) -> Simulated<bool> {
        for (key, read) in &rwset.reads {
            if self.peer.get(key.as_ref())?.map(|(version, _)| version) != *read {
                return Ok(true);
            }
        }
        for scan in &rwset.scans {
            if scan.with_range(|range| self.peer.scan(range, scan.seen.len() + 1))? != scan.seen {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
