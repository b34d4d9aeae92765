//! What a transaction touches, and which transactions of one block get in each other's way.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashSet;
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::ledger::{KeyRange, KeyRef};

/// Stands for a key. Two keys with one id would conflict as if they were the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KeyId(u64);

impl KeyId {
    pub fn of(key: KeyRef) -> Self {
        let namespace = xxh3_64(key.namespace.as_bytes());
        let in_collection = |name: &str| xxh3_64_with_seed(name.as_bytes(), namespace);
        Self(xxh3_64_with_seed(key.name, key.collection.map_or(namespace, in_collection)))
    }
}

/// Where a public key lies among the others, for ranges to find it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// Even. The odd number after it is the end of the namespace.
    namespace: u64,
    name: SmallVec<[u8; 24]>,
}

impl Place {
    fn new(namespace: &str, name: &[u8]) -> Self {
        Self { namespace: xxh3_64(namespace.as_bytes()) & !1, name: SmallVec::from_slice(name) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Value,
    Delete,
    /// Sets or clears the key's endorsement policy.
    Policy,
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub key: KeyId,
    /// No range covers a private key.
    pub place: Option<Place>,
    pub effect: Effect,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    pub reads: Vec<KeyId>,
    /// None is empty.
    pub ranges: Vec<Range<Place>>,
    pub writes: Vec<Write>,
}

impl Footprint {
    pub fn read(&mut self, key: KeyRef) {
        self.reads.push(KeyId::of(key));
    }

    /// A range counts as a read of every key in it, present or not.
    pub fn scan(&mut self, KeyRange { namespace, start, end }: KeyRange) {
        let start = Place::new(namespace, start);
        let last = Place { namespace: start.namespace + 1, name: SmallVec::new() };
        let end = end.map_or(last, |end| Place::new(namespace, end));
        if start < end {
            self.ranges.push(start..end);
        }
    }

    pub fn write(&mut self, key: KeyRef, effect: Effect) {
        let place = key.collection.is_none().then(|| Place::new(key.namespace, key.name));
        self.writes.push(Write { key: KeyId::of(key), place, effect });
    }

    /// Those that it names, some perhaps twice.
    pub fn keys(&self) -> impl Iterator<Item = KeyId> + Clone {
        self.reads.iter().copied().chain(self.writes.iter().map(|write| write.key))
    }

    pub fn keys_with(&self, effect: Effect) -> impl Iterator<Item = KeyId> {
        self.writes.iter().filter(move |write| write.effect == effect).map(|write| write.key)
    }

    pub fn accesses(&self) -> usize {
        self.reads.len() + self.ranges.len() + self.writes.len()
    }
}

/// Validates a block in its order, as far as conflicts go.
pub(crate) struct BlockSoFar<'a> {
    written: HashSet<KeyId>,
    /// Kept only for a block that has ranges.
    places: Option<BTreeSet<&'a Place>>,
    new_policies: HashSet<KeyId>,
}

impl<'a> BlockSoFar<'a> {
    /// Nothing of `block` is admitted yet.
    pub fn before(block: impl IntoIterator<Item = &'a Footprint>) -> Self {
        let places = block.into_iter().any(|tx| !tx.ranges.is_empty()).then(BTreeSet::new);
        Self { written: HashSet::default(), places, new_policies: HashSet::default() }
    }

    /// Whether the transaction would be valid next, unless an earlier block has made it stale.
    pub fn allows(&self, tx: &Footprint) -> bool {
        let is_entered = |places: &BTreeSet<&Place>| {
            tx.ranges
                .iter()
                .any(|to| places.range::<&Place, _>(&to.start..&to.end).next().is_some())
        };
        !self.is_locked_out(tx)
            && !tx.reads.iter().any(|key| self.written.contains(key))
            && !self.places.as_ref().is_some_and(is_entered)
    }

    /// Takes the next transaction, and says whether it is valid.
    pub fn admit(&mut self, tx: &'a Footprint, is_stale: bool) -> bool {
        let is_valid = !is_stale && self.allows(tx);
        // Fabric checks endorsements first, so even a conflicting transaction locks its keys.
        if !self.is_locked_out(tx) {
            self.new_policies.extend(tx.keys_with(Effect::Policy));
        }
        if is_valid {
            self.written.extend(tx.writes.iter().map(|write| write.key));
            if let Some(places) = &mut self.places {
                places.extend(tx.writes.iter().flat_map(|write| &write.place));
            }
        }
        is_valid
    }

    /// Nobody may write a key after its policy was changed in the same block.
    fn is_locked_out(&self, tx: &Footprint) -> bool {
        !self.new_policies.is_empty()
            && tx.writes.iter().any(|write| self.new_policies.contains(&write.key))
    }
}
