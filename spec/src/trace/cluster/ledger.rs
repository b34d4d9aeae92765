//! Puts the ledger together from what each peer saw of it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::mem::take;

use super::event::Event;
use super::history::Step;
use crate::trace::event::{self as pipeline, Decide, Position, Prepare};

#[derive(Default)]
pub(super) struct Ledger {
    /// With, for each transaction, whether a peer that has its envelope has described it.
    blocks: BTreeMap<u64, (Prepare, Vec<bool>)>,
    /// The results of arithmetic, from all of a transaction's voters.
    inputs: BTreeMap<Position, Decide>,
}

impl Ledger {
    /// Takes the descriptions out of the steps.
    pub fn gather(steps: &mut [Step]) -> Self {
        let mut ledger = Self::default();
        for step in steps {
            match &mut step.event {
                Event::TakeBlock { block, judges } => {
                    let (definitions, txs) = (take(&mut block.definitions), take(&mut block.txs));
                    judges.resize(txs.len(), false);
                    ledger.add_block(Prepare { definitions, txs, ..*block }, take(judges));
                }
                Event::Vote(vote) => {
                    let known = ledger.inputs.entry(vote.tx).or_insert_with(|| Decide {
                        tx: vote.tx,
                        code: vote.code.clone(),
                        assumed: false,
                        endorsements: BTreeMap::new(),
                        summaries: Vec::new(),
                        updates: Vec::new(),
                        blocked: Vec::new(),
                        holds_id: false,
                    });
                    if vote.assumed {
                        (known.assumed, known.code) = (true, vote.code.clone());
                    }
                    known.endorsements.append(&mut vote.endorsements);
                    known.summaries.resize(known.summaries.len().max(vote.summaries.len()), None);
                    for (known, told) in known.summaries.iter_mut().zip(take(&mut vote.summaries)) {
                        *known = known.take().or(told);
                    }
                }
                Event::Decide { tx, updates, .. } => {
                    let known = ledger.inputs.get_mut(tx).into_iter();
                    known.for_each(|known| known.updates.extend(updates.iter().cloned()));
                }
                _ => {}
            }
        }
        ledger
    }

    fn add_block(&mut self, mut block: Prepare, judges: Vec<bool>) {
        match self.blocks.entry(block.block) {
            Vacant(slot) => _ = slot.insert((block, judges)),
            Occupied(slot) => {
                let (known, is_described) = slot.into_mut();
                known.definitions.append(&mut block.definitions);
                let told = block.txs.into_iter().zip(judges);
                for ((known, is_described), (tx, is_judge)) in
                    known.txs.iter_mut().zip(is_described).zip(told)
                {
                    if is_judge && !*is_described {
                        (*known, *is_described) = (tx, true);
                    }
                }
            }
        }
    }

    /// The number of blocks from the first on that some peer has taken, and of those that are
    /// described in full.
    pub fn heights(&self) -> (u64, u64) {
        let taken = (0..).map_while(|number| self.blocks.get(&number));
        let taken = taken.take_while(|(block, _)| !block.txs.is_empty());
        let described =
            taken.clone().take_while(|(_, is_described)| !is_described.contains(&false));
        (taken.count() as u64, described.count() as u64)
    }

    /// The blocks before `end`, as a pipeline's trace would tell them.
    pub fn into_events(self, end: u64) -> Vec<pipeline::Event> {
        let blocks = self.blocks.into_values().map(|(block, _)| pipeline::Event::Prepare(block));
        let all = blocks.chain(self.inputs.into_values().map(pipeline::Event::Decide));
        all.filter(|event| event.block().is_some_and(|block| block < end)).collect()
    }
}
