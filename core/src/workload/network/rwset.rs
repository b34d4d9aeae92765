//! A read-write set that is being built, and its encoding.

use std::collections::BTreeMap;

use fabreplay_crypto::sha256;

use crate::ledger::proto::{
    CollectionBytes, HashedMetadataWrite, HashedRead, HashedSet, HashedWrite, MerkleSummary,
    Message, MetadataEntry, MetadataWrite, NamespaceBytes, PublicSet, QueryReads, RangeQuery,
    RangeResults, Read, TxReadWriteSet, Write,
};
use crate::ledger::{Hash, Key, KeyRange, KeyRef, Version};
use crate::ordering::{Effect, Footprint};
use crate::rules::summarise;

/// An endorser lists up to this many results of a range query, and summarises more.
const SUMMARY_DEGREE: u32 = 50;

pub(crate) fn public(namespace: &str, name: &str) -> Key {
    KeyRef::public(namespace, name).to_key()
}

/// The key under which the ledger knows `name` of a private collection.
pub(crate) fn private(namespace: &str, collection: &str, name: &str) -> Key {
    KeyRef { namespace, collection: Some(collection), name: &sha256(&[name.as_bytes()]) }.to_key()
}

/// What one transaction read and wrote. As on an endorser, keys are sorted and listed once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RwSet {
    pub reads: BTreeMap<Key, Option<Version>>,
    pub scans: Vec<Scan>,
    pub writes: BTreeMap<Key, Written>,
    /// Key-level endorsement policies, encoded. `None` removes one.
    pub policies: BTreeMap<Key, Option<Vec<u8>>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    /// For a private key, the plaintext.
    Value(Vec<u8>),
    Delete,
    /// A delete that also erases a private key's earlier plaintext.
    Purge,
}

impl Written {
    /// An empty value is a delete too.
    pub fn removes(&self) -> bool {
        !matches!(self, Self::Value(value) if !value.is_empty())
    }
}

/// A range query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scan {
    pub namespace: String,
    pub start: String,
    /// The last key seen, if the scan stopped early.
    pub end: String,
    pub exhausted: bool,
    pub seen: Vec<(String, Version)>,
}

impl RwSet {
    pub fn read(&mut self, key: Key, version: Option<Version>) -> &mut Self {
        self.reads.insert(key, version);
        self
    }

    pub fn scan(&mut self, scan: Scan) -> &mut Self {
        self.scans.push(scan);
        self
    }

    pub fn write(&mut self, key: Key, value: impl Into<Vec<u8>>) -> &mut Self {
        self.writes.insert(key, Written::Value(value.into()));
        self
    }

    pub fn delete(&mut self, key: Key) -> &mut Self {
        self.writes.insert(key, Written::Delete);
        self
    }

    pub fn purge(&mut self, key: Key) -> &mut Self {
        self.writes.insert(key, Written::Purge);
        self
    }

    pub fn set_policy(&mut self, key: Key, policy: Option<Vec<u8>>) -> &mut Self {
        self.policies.insert(key, policy);
        self
    }

    /// Those that it names, some perhaps twice.
    pub fn keys(&self) -> impl Iterator<Item = &Key> + Clone {
        self.reads.keys().chain(self.writes.keys()).chain(self.policies.keys())
    }

    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::default();
        self.reads.keys().for_each(|key| footprint.read(key.as_ref()));
        self.scans.iter().for_each(|scan| scan.with_range(|range| footprint.scan(range)));
        for (key, written) in &self.writes {
            let effect = if written.removes() { Effect::Delete } else { Effect::Value };
            footprint.write(key.as_ref(), effect);
        }
        self.policies.keys().for_each(|key| footprint.write(key.as_ref(), Effect::Policy));
        footprint
    }

    /// As a `TxReadWriteSet`.
    pub fn encode(&self) -> Vec<u8> {
        let value_hashes: Vec<_> = self.writes.iter().map(value_hash).collect();
        let summaries: Vec<_> = self.scans.iter().map(Scan::summary).collect();
        let mut sets = Sets::default();
        for (key, version) in &self.reads {
            let version = version.map(Into::into);
            match sets.of(key) {
                Place::Public(set, key) => set.reads.push(Read { key, version }),
                Place::Hashed(set, key_hash) => set.reads.push(HashedRead { key_hash, version }),
            }
        }
        for (scan, summary) in self.scans.iter().zip(&summaries) {
            sets.0.entry(&scan.namespace).or_default().0.ranges.push(scan.message(summary));
        }
        for ((key, written), hash) in self.writes.iter().zip(&value_hashes) {
            let (is_delete, value) = match written {
                Written::Value(value) => (false, &value[..]),
                Written::Delete | Written::Purge => (true, &[][..]),
            };
            match sets.of(key) {
                Place::Public(set, key) => set.writes.push(Write { key, is_delete, value }),
                Place::Hashed(set, key_hash) => set.writes.push(HashedWrite {
                    key_hash,
                    is_delete,
                    value_hash: hash.as_ref().map_or(&[], |hash| hash),
                    is_purge: *written == Written::Purge,
                }),
            }
        }
        for (key, policy) in &self.policies {
            let entry = |value| MetadataEntry { name: "VALIDATION_PARAMETER", value };
            let entries = policy.as_deref().map(entry).into_iter().collect();
            match sets.of(key) {
                Place::Public(set, key) => set.metadata_writes.push(MetadataWrite { key, entries }),
                Place::Hashed(set, key_hash) => {
                    set.metadata_writes.push(HashedMetadataWrite { key_hash, entries });
                }
            }
        }
        sets.encode()
    }
}

fn value_hash((key, written): (&Key, &Written)) -> Option<Hash> {
    match written {
        Written::Value(value) if key.collection.is_some() => Some(sha256(&[value])),
        _ => None,
    }
}

impl Scan {
    /// The keys on which its results depend.
    pub fn with_range<T>(&self, then: impl FnOnce(KeyRange) -> T) -> T {
        let end = [self.end.as_bytes(), if self.exhausted { b"" } else { b"\0" }].concat();
        let end = Some(&end[..]).filter(|end| !end.is_empty());
        then(KeyRange { namespace: &self.namespace, start: self.start.as_bytes(), end })
    }

    /// The level and hashes that stand for the results, if there are too many to list.
    fn summary(&self) -> Option<(u32, Vec<Hash>)> {
        let seen: Vec<_> = self.seen.iter().map(|(key, at)| (key.as_bytes().into(), *at)).collect();
        summarise(&seen, SUMMARY_DEGREE)
    }

    fn message<'a>(&'a self, summary: &'a Option<(u32, Vec<Hash>)>) -> RangeQuery<'a> {
        let reads = self.seen.iter().map(|(key, at)| Read { key, version: Some((*at).into()) });
        let results = match summary {
            None => RangeResults::Raw(QueryReads { reads: reads.collect() }),
            Some((level, hashes)) => RangeResults::Merkle(MerkleSummary {
                max_degree: SUMMARY_DEGREE,
                max_level: *level,
                hashes: hashes.iter().map(|hash| &hash[..]).collect(),
            }),
        };
        let (start_key, end_key) = (&self.start, &self.end);
        RangeQuery { start_key, end_key, exhausted: self.exhausted, results: Some(results) }
    }
}

/// The messages of each namespace, and of each collection in it.
#[derive(Default)]
struct Sets<'a>(BTreeMap<&'a str, (PublicSet<'a>, BTreeMap<&'a str, HashedSet<'a>>)>);

enum Place<'s, 'a> {
    Public(&'s mut PublicSet<'a>, &'a str),
    Hashed(&'s mut HashedSet<'a>, &'a [u8]),
}

impl<'a> Sets<'a> {
    fn of(&mut self, key: &'a Key) -> Place<'_, 'a> {
        let (public, collections) = self.0.entry(&key.namespace).or_default();
        match &key.collection {
            Some(name) => Place::Hashed(collections.entry(name).or_default(), &key.name),
            None => Place::Public(public, str::from_utf8(&key.name).expect("public keys are text")),
        }
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (name, (public, collections)) in &self.0 {
            // No plaintext is ever sent, so any digest can stand for it.
            let encoded = collections.values().map(Message::encode);
            let encoded: Vec<_> = encoded.map(|bytes| (sha256(&[&bytes]), bytes)).collect();
            let collections = collections.iter().zip(&encoded).map(|((name, set), encoded)| {
                let is_written = !set.writes.is_empty();
                let private_hash = if is_written { &encoded.0[..] } else { &[] };
                CollectionBytes { name, hashed: &encoded.1, private_hash }
            });
            let public = &public.encode();
            let namespace = NamespaceBytes { name, public, collections: collections.collect() };
            TxReadWriteSet { namespaces: vec![namespace] }.write(&mut out);
        }
        out
    }
}
