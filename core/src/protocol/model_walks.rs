//! Plays behaviours of `spec/Pipeline.tla` into the state machine, which must follow them.

use std::collections::{BTreeMap, BTreeSet};

use fabreplay_spec::testing::{Step, Transaction, Walk, pipeline_walks};

use super::{Batch, Footprints, Pipeline, Window};

const NAMESPACE: u64 = 0;
const UNBOUNDED: Window = Window { transactions: usize::MAX, bytes: usize::MAX };

struct Player<'a> {
    ledger: &'a [Transaction],
    machine: Pipeline,
    /// By the positions that they hold.
    batches: BTreeMap<Vec<u64>, Batch>,
}

impl<'a> Player<'a> {
    fn starting_after(ledger: &'a [Transaction], block: u64) -> Self {
        let mut machine = Pipeline::new(UNBOUNDED);
        for txs in ledger.chunk_by(|a, b| a.block == b.block).filter(|txs| txs[0].block > block) {
            machine.receive(txs[0].block, txs.len(), 1);
        }
        Self { ledger, machine, batches: BTreeMap::new() }
    }

    fn footprints(&self, block: u64) -> Footprints {
        let mut all = Footprints::default();
        for tx in self.ledger.iter().filter(|tx| tx.block == block) {
            tx.reads.iter().chain(&tx.definition).for_each(|&key| all.read(key));
            for range in &tx.ranges {
                all.scan(
                    NAMESPACE,
                    &range.start().to_be_bytes(),
                    Some(&(range.end() + 1).to_be_bytes()),
                );
            }
            tx.writes.iter().for_each(|&key| all.write(key, Some((NAMESPACE, &key.to_be_bytes()))));
            all.write(block << 32 | tx.id, None);
            all.end_transaction();
        }
        all
    }

    fn take(&mut self, step: &Step) -> Result<(), String> {
        let agree =
            |what: &str, same: bool| same.then_some(()).ok_or(format!("{what} at {step:?}"));
        match &*step.action {
            "Prepare" => self.machine.prepared(step.number, self.footprints(step.number)),
            "Admit" => agree("another admission", self.machine.admit() == Some(step.number))?,
            "Dispatch" => {
                let batch = self.machine.dispatch(step.number as usize).ok_or("no batch")?;
                let before = |block| self.ledger.partition_point(|tx| tx.block < block) as u64;
                let positions: Vec<_> =
                    batch.positions().map(|p| before(p.block) + p.tx + 1).collect();
                agree(&format!("the batch {positions:?}"), positions == step.batch)?;
                self.batches.insert(positions, batch);
            }
            "Finish" => {
                self.machine.finish(self.batches.remove(&step.batch).ok_or("no such batch")?)
            }
            "Evict" => {
                agree("another block", self.machine.block_to_commit() == Some(step.number))?;
                self.machine.evicted();
            }
            "Restart" => *self = Self::starting_after(self.ledger, step.number),
            other => panic!("the model has a new action, {other}"),
        }
        agree("a batch too many", !step.is_idle || self.machine.dispatch(1).is_none())?;
        agree("an early admission", step.may_admit || self.machine.admit().is_none())?;
        agree("a commit out of turn", self.machine.block_to_commit().is_some() == step.may_commit)
    }
}

fn play(Walk { ledger, steps }: &Walk) -> Result<(), String> {
    let mut player = Player::starting_after(ledger, 0);
    steps.iter().try_for_each(|step| player.take(step))?;
    player.machine.is_empty().then_some(()).ok_or("blocks are left over".into())
}

#[test]
fn the_state_machine_follows_the_model() {
    let mut walks = pipeline_walks(300, 1);
    for walk in &walks {
        play(walk).unwrap_or_else(|problem| panic!("{problem}, in {walk:#?}"));
    }
    let actions: BTreeSet<_> = walks.iter().flat_map(|w| &w.steps).map(|s| &*s.action).collect();
    assert_eq!(
        Vec::from_iter(actions),
        ["Admit", "Dispatch", "Evict", "Finish", "Prepare", "Restart"]
    );

    // The walks are rich enough to notice a machine that is not told of ranges.
    walks.iter_mut().flat_map(|walk| &mut walk.ledger).for_each(|tx| tx.ranges.clear());
    assert!(walks.iter().any(|walk| play(walk).is_err()));
}
