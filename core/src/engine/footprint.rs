//! All the state on which a transaction's verdict depends, and all that it may change.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashMapExt};

use super::prepare::PreparedBlock;
use crate::ledger::{KeyRange, KeyRef, Transaction};
use crate::protocol::{Fingerprint, Footprints};
use crate::rules::{Duty, LSCC, defined_by};

#[derive(Clone, Copy)]
pub(crate) enum Touch<'a> {
    Read(KeyRef<'a>),
    Scan(KeyRange<'a>),
    /// A write also reads, since it needs the key's policy and merges with its entry.
    Write(KeyRef<'a>),
    ReadDefinition(&'a str),
    WriteDefinition(&'a str),
}

pub(crate) fn touches<'a>(tx: &'a Transaction, mut visit: impl FnMut(Touch<'a>)) {
    // No chaincode reads this key, but a hand-made read set may.
    if tx.is_config() {
        visit(Touch::Write(KeyRef::CHANNEL_CONFIG));
    }
    tx.endorsed_namespaces().for_each(|(name, _)| visit(Touch::ReadDefinition(name)));
    for set in &tx.action.namespaces {
        set.public_reads().chain(set.hashed_reads()).for_each(|(key, _)| visit(Touch::Read(key)));
        for range in set.ranges() {
            visit(Touch::Scan(range.keys));
            range.last_key.into_iter().for_each(|key| visit(Touch::Read(key)));
        }
        if set.name == LSCC && set.has_changes() {
            visit(Touch::WriteDefinition(LSCC));
        }
        set.changes().for_each(|(key, _)| {
            visit(Touch::Write(key));
            defined_by(key).into_iter().for_each(|name| visit(Touch::WriteDefinition(name)));
        });
    }
}

/// Seeded afresh in each process, so that a ledger cannot be built to collide.
pub(super) fn fingerprint(value: impl Hash) -> Fingerprint {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    SEED.hash_one(value)
}

/// For each transaction, whether another one of the block has the same id.
pub(super) fn repeated_ids(transactions: &[Transaction]) -> Vec<bool> {
    let mut is_repeated = vec![false; transactions.len()];
    let mut last_uses = HashMap::with_capacity(transactions.len());
    for (index, tx) in transactions.iter().enumerate() {
        if let Some(earlier) = last_uses.insert(tx.id.as_deref(), index) {
            (is_repeated[earlier], is_repeated[index]) = (true, true);
        }
    }
    is_repeated
}

pub(super) fn footprints(block: &PreparedBlock, is_repeated: &[bool]) -> Footprints {
    let mut all = Footprints::default();
    // Below V2_0 each verdict depends on the block's upgrades, and those on any record of `lscc`.
    let is_legacy = block.config.as_ref().is_some_and(|config| !config.capabilities().v2_0);
    let may_upgrade = is_legacy && block.transactions().iter().any(|tx| tx.chaincode() == LSCC);
    for (index, tx) in block.judged_transactions().iter().enumerate() {
        let mut note = |touch| match touch {
            Touch::Read(KeyRef { namespace, .. })
            | Touch::Write(KeyRef { namespace, .. })
            | Touch::Scan(KeyRange { namespace, .. })
                if !block.holds(namespace) => {}
            Touch::Read(key) => all.read(fingerprint(key)),
            Touch::Scan(range) => all.scan(fingerprint(range.namespace), range.start, range.end),
            Touch::Write(key) => {
                let place =
                    key.collection.is_none().then(|| (fingerprint(key.namespace), key.name));
                all.write(fingerprint(key), place);
            }
            Touch::ReadDefinition(chaincode) => all.read(fingerprint(chaincode)),
            Touch::WriteDefinition(chaincode) => all.write(fingerprint(chaincode), None),
        };
        let duty = block.duty(index);
        if duty == Duty::Judge {
            touches(tx, &mut note);
            if may_upgrade {
                note(Touch::ReadDefinition(LSCC));
            }
        }
        if is_repeated[index] && duty != Duty::None {
            all.write(fingerprint((block.number(), tx.id.as_deref())), None);
        }
        all.end_transaction();
    }
    all
}
