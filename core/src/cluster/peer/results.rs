//! A peer's share of each resolved block, for the feeder that assembles the commit hash.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::cluster::messages::{BlockResult, Results};
use crate::engine::JudgedBlock;
use crate::ledger::{Code, KeyRef, Update};
use crate::rules::Seat;
use crate::store::{ChannelStore, StoreError};

/// What the feeder has not fetched stays in memory up to here. Older results come from the store.
const MAX_RECENT_BYTES: usize = 32 << 20;
const MAX_ANSWER_BYTES: usize = 4 << 20;
/// A question that has no answer yet is held this long.
const HOLD: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct ResultLog {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    recent: VecDeque<BlockResult>,
    bytes: usize,
    /// Why no more will come.
    ended: Option<String>,
}

/// Of the namespaces that all peers hold, one peer reports.
fn reports(seat: &Seat, namespace: &str) -> bool {
    seat.owners.of(namespace) == seat.rank
}

impl BlockResult {
    pub(super) fn of(block: &JudgedBlock, seat: &Seat) -> Self {
        let judged =
            block.verdicts.iter().enumerate().filter(|(_, v)| v.code != Code::NOT_VALIDATED);
        let updates = block.updates.iter().filter(|update| reports(seat, &update.key.namespace));
        Self {
            number: block.prepared.number(),
            hash: block.prepared.hash,
            verdicts: judged
                .map(|(tx, verdict)| (tx, verdict.code.0, verdict.evidence()))
                .collect(),
            updates: updates.cloned().collect(),
        }
    }

    fn from_store(
        number: u64,
        store: &ChannelStore,
        seat: &Seat,
    ) -> Result<Option<Self>, StoreError> {
        let Some(info) = store.block(number)? else { return Ok(None) };
        let (mut verdicts, mut keys) =
            (Vec::new(), BTreeSet::from([KeyRef::CHANNEL_CONFIG.to_key()]));
        for tx in store.transactions(number..=number) {
            let tx = tx?;
            for set in &tx.sets {
                let Ok(set) = set.decode() else { return Err(store.journal()?.undecodable()) };
                keys.extend(set.changes().map(|(key, _)| key.to_key()));
            }
            if tx.verdict.code != Code::NOT_VALIDATED {
                verdicts.push((tx.position.tx as usize, tx.verdict.code.0, tx.verdict.evidence));
            }
        }
        let mut updates = Vec::new();
        for key in keys.into_iter().filter(|key| reports(seat, &key.namespace)) {
            let entry = store.as_of(key.as_ref(), number)?.filter(|e| e.version.block == number);
            updates.extend(entry.map(|entry| Update { key, entry }));
        }
        Ok(Some(Self { number, hash: info.hash, verdicts, updates }))
    }

    fn bytes(&self) -> usize {
        let values = self.updates.iter().filter_map(|update| update.entry.value.as_deref());
        let evidence = self.verdicts.iter().map(|(.., evidence)| &evidence[..]);
        values.chain(evidence).map(<[u8]>::len).sum::<usize>()
            + size_of_val(self)
            + size_of_val(&self.updates[..])
            + size_of_val(&self.verdicts[..])
    }
}

impl State {
    fn forget_while(&mut self, is_unwanted: impl Fn(&Self, u64) -> bool) {
        while let Some(oldest) = self.recent.front().filter(|r| is_unwanted(self, r.number)) {
            self.bytes -= oldest.bytes();
            self.recent.pop_front();
        }
    }
}

impl ResultLog {
    /// The results of the next blocks, which the store has by now.
    pub fn add(&self, results: Vec<BlockResult>) {
        let mut state = self.state.lock();
        state.bytes += results.iter().map(BlockResult::bytes).sum::<usize>();
        state.recent.extend(results);
        state.forget_while(|state, _| state.bytes > MAX_RECENT_BYTES);
        self.changed.notify_all();
    }

    pub fn end(&self, why: String) {
        self.state.lock().ended.get_or_insert(why);
        self.changed.notify_all();
    }

    /// The answer of a peer that has not begun, or could not.
    pub fn none(&self) -> Results {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.ended.is_none(), HOLD);
        Results { obstacle: state.ended.clone(), ..Results::default() }
    }

    /// Asking for a block says that the earlier ones have arrived.
    pub fn from(
        &self,
        first: u64,
        store: &ChannelStore,
        seat: &Seat,
    ) -> Result<Results, StoreError> {
        let mut state = self.state.lock();
        let has_news = |state: &State| state.recent.back().is_some_and(|last| last.number >= first);
        if first >= store.height() {
            self.changed.wait_while_for(&mut state, |s| !has_news(s) && s.ended.is_none(), HOLD);
        }
        state.forget_while(|_, number| number < first);
        let (mut results, mut bytes) = (Results::default(), 0);
        let mut has_room_after = |result: BlockResult| {
            bytes += result.bytes();
            results.blocks.push(result);
            bytes < MAX_ANSWER_BYTES
        };
        if state.recent.front().is_some_and(|oldest| oldest.number == first) {
            _ = state.recent.iter().cloned().all(has_room_after);
            return Ok(results);
        }
        let obstacle = state.ended.clone();
        let end = state.recent.front().map_or(store.height(), |oldest| oldest.number);
        drop(state);
        for number in first..end {
            let Some(result) = BlockResult::from_store(number, store, seat)? else {
                let obstacle = Some(format!("its store lacks block {number}"));
                return Ok(Results { obstacle, ..Results::default() });
            };
            if !has_room_after(result) {
                break;
            }
        }
        Ok(Results { obstacle: obstacle.filter(|_| first >= end), ..results })
    }
}

impl Results {
    /// The answer of a peer that was given chaincodes as of this block, without their past.
    pub(super) fn lacking_history(block: u64) -> Self {
        let obstacle = Some(format!("a move has left it without history up to block {block}"));
        Self { obstacle, ..Self::default() }
    }
}
