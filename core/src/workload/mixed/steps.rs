//! Makes up the steps of a call to the script contract.

use std::collections::BTreeMap;

use super::cast::some_signers;
use super::script::{FUNCTION, key};
use crate::ledger::Key;
use crate::workload::Settings;
use crate::workload::network::{RwSet, msp_id};
use crate::workload::random::{Choice, Random};

/// Each chaincode's collections, with their block-to-live.
pub(super) const COLLECTIONS: [(&str, u64); 3] = [("lasting", 0), ("brief", 1), ("short", 4)];
/// Few, so that private keys are read and rewritten around the time that they expire.
const KEYS_PER_COLLECTION: usize = 3;
/// Rarely written keys, enough of them that a scan is recorded as a Merkle summary.
const ROWS: usize = 120;

pub(super) struct Steps<'a> {
    settings: &'a Settings,
    keys: Vec<Choice>,
    /// The number of the block that was open when each key's latest delete was submitted.
    deleted_at: BTreeMap<Key, u64>,
}

impl<'a> Steps<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let keys = |index| Choice::zipf(settings.keys_of(index), settings.skew);
        let keys = (0..settings.chaincode_count).map(keys).collect();
        Self { settings, keys, deleted_at: BTreeMap::new() }
    }

    /// Writes most of the rows, leaving gaps to fill.
    pub fn first_rows() -> Vec<String> {
        script((0..ROWS).filter(|row| row % 12 != 5).map(|row| format!("put row{row:03} {row}")))
    }

    /// Reads and writes of values, in the chaincode with this index.
    pub fn ordinary(&self, random: &mut Random, chaincode: usize) -> Vec<String> {
        script((0..=random.below(3)).map(|_| self.step(random, chaincode)))
    }

    /// A single public write.
    pub fn simplest(&self, random: &mut Random) -> Vec<String> {
        script([format!("put {} 1", self.public_name(random, 0))])
    }

    /// A change of one key's policy, while block `open` is being filled.
    pub fn policy_change(
        &self,
        random: &mut Random,
        (chaincode, namespace): (usize, &str),
        open: u64,
    ) -> Vec<String> {
        let mut steps = self.ordinary(random, chaincode);
        steps.truncate(1 + random.below(2));
        let name = self.name(random, chaincode);
        // A key that has only just gone gets a value along with its policy.
        let has_just_gone =
            self.deleted_at.get(&key(namespace, &name)).is_some_and(|at| open <= at + 1);
        if has_just_gone || random.chance(0.3) {
            steps.push(format!("put {name} {}", random.text(self.settings.value_size)));
        }
        steps.push(match random.chance(0.3) {
            true => format!("clear-policy {name}"),
            false => {
                let policy = some_signers(random, self.settings.organisations).encode();
                format!("set-policy {name} {}", hex::encode(policy))
            }
        });
        steps
    }

    /// Takes note of a transaction that is submitted while block `open` is being filled.
    pub fn note(&mut self, rwset: &RwSet, open: u64) {
        for (key, written) in &rwset.writes {
            if written.removes() {
                self.deleted_at.insert(key.clone(), open);
            }
        }
    }

    fn step(&self, random: &mut Random, chaincode: usize) -> String {
        let name = self.name(random, chaincode);
        match random.below(100) {
            0..30 => format!("get {name}"),
            30..70 => format!("put {name} {}", random.text(self.settings.value_size)),
            70..72 => format!("put {name} "),
            72..80 => format!("delete {name}"),
            80..82 => format!("purge {}", self.private_name(random)),
            82..93 => {
                let mut ends = [(); 2].map(|()| self.public_name(random, chaincode));
                // Now and then a range runs backwards, or lacks a start or an end.
                match random.below(10) {
                    0 => {}
                    1 => ends[random.below(2)].clear(),
                    _ => ends.sort(),
                }
                format!("scan {} {} {}", ends[0], ends[1], random.pick(&[1, 2, 4, 200, 200]))
            }
            93..98 => {
                let (start, end) = (random.below(ROWS / 4), ROWS - random.below(ROWS / 2));
                format!("scan row{start:03} row{end:03} {}", random.pick(&[50, 51, 52, 102, 200]))
            }
            98 => format!("put row{:03} new", random.below(ROWS)),
            _ => format!("{} row{:03}", random.pick(&["get", "delete"]), random.below(ROWS)),
        }
    }

    fn name(&self, random: &mut Random, chaincode: usize) -> String {
        if random.chance(0.3) {
            self.private_name(random)
        } else {
            self.public_name(random, chaincode)
        }
    }

    fn public_name(&self, random: &mut Random, chaincode: usize) -> String {
        format!("key{}", self.keys[chaincode].one(random))
    }

    fn private_name(&self, random: &mut Random) -> String {
        let collection = match random.chance(0.2) {
            true => format!("_implicit_org_{}", msp_id(random.below(self.settings.organisations))),
            false => random.pick(&COLLECTIONS).0.into(),
        };
        format!("{collection}/secret{}", random.below(KEYS_PER_COLLECTION))
    }
}

fn script(steps: impl IntoIterator<Item = String>) -> Vec<String> {
    [FUNCTION.into()].into_iter().chain(steps).collect()
}
