//! The channel as it was before each block, with as few reads of the store as will do.

use std::cell::OnceCell;
use std::rc::Rc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::sample::Sample;
use crate::Error;
use crate::channel::{Batching, ChannelConfig, Policy};
use crate::ledger::{Change, Entry, Key, KeyRange, KeyRef, NamespaceSet, Version};
use crate::query::Ledger;
use crate::rules::{Demands, KeyName, View, defined_by};
use crate::store::{ChannelStore, StoreError};

/// The versions of so many keys are remembered, in about 60 MiB at most.
const MAX_VERSIONS: usize = 200_000;
/// The version of a longer key is looked up each time.
const MAX_REMEMBERED_KEY_BYTES: usize = 128;

pub(super) struct Past<'a> {
    store: &'a ChannelStore,
    channel: &'a str,
    first_block: u64,
    block: u64,
    /// `None` before the genesis block, and where an audit stored one that is unusable.
    rules: Option<(Rc<ChannelConfig>, Demands)>,
    config_is_outdated: bool,
    /// Whether a key of the chaincode may have a policy of its own.
    has_key_policies: HashMap<CompactString, bool>,
    versions: HashMap<Key, Option<Version>>,
}

impl<'a> Past<'a> {
    pub fn new(ledger: &'a Ledger, first_block: u64) -> Self {
        Self {
            store: ledger.store(),
            channel: &ledger.report().channel,
            first_block,
            block: first_block,
            rules: None,
            config_is_outdated: true,
            has_key_policies: HashMap::default(),
            versions: HashMap::default(),
        }
    }

    /// Moves on to the state before this block.
    pub fn enter(&mut self, block: u64) -> Result<(), StoreError> {
        self.block = block;
        if std::mem::take(&mut self.config_is_outdated) {
            let envelope = prior(self.store, KeyRef::CHANNEL_CONFIG, block)?.and_then(|e| e.value);
            let config = envelope.and_then(|e| ChannelConfig::from_envelope(self.channel, &e).ok());
            self.rules = config.map(|config| {
                let demands = Demands::new(&config);
                (Rc::new(config), demands)
            });
        }
        Ok(())
    }

    /// Takes note of what the block's transactions changed.
    pub fn leave(&mut self, samples: &[Sample]) {
        for sample in samples.iter().filter(|sample| sample.is_valid()) {
            self.config_is_outdated |= sample.call.is_config();
            for (key, change) in sample.sets().iter().flat_map(NamespaceSet::changes) {
                self.note(key, change, sample.stored.position);
            }
        }
    }

    fn note(&mut self, key: KeyRef, change: Change, position: Version) {
        if let Some((config, demands)) = self.rules.as_mut().filter(|_| defined_by(key).is_some()) {
            *demands = Demands::new(config);
        }
        if matches!(change, Change::Metadata(_)) {
            self.has_key_policies.insert(key.namespace.into(), true);
        }
        if self.versions.is_empty() || !is_worth_remembering(key) {
            return;
        }
        let key = key.to_key();
        match (change, self.versions.get_mut(&key)) {
            (Change::Value(_), Some(version)) => *version = Some(position),
            // What a delete or a change of metadata leaves depends on the transaction's other writes.
            (_, Some(_)) => _ = self.versions.remove(&key),
            (_, None) => {}
        }
    }

    pub fn config(&self) -> Option<&Rc<ChannelConfig>> {
        self.rules.as_ref().map(|(config, _)| config)
    }

    pub fn batching(&self) -> Option<Batching> {
        self.config()?.batching()
    }

    /// `None` for a key that was absent.
    pub fn version(&mut self, key: KeyRef) -> Result<Option<Version>, StoreError> {
        let owned = is_worth_remembering(key).then(|| key.to_key());
        if let Some(&version) = owned.as_ref().and_then(|key| self.versions.get(key)) {
            return Ok(version);
        }
        let entry = prior(self.store, key, self.block)?;
        let version = entry.filter(|entry| entry.is_live_in(self.block)).map(|entry| entry.version);
        if self.versions.len() == MAX_VERSIONS {
            self.versions.clear();
        }
        self.versions.extend(owned.map(|key| (key, version)));
        Ok(version)
    }

    /// The policies that the transaction's endorsers had to meet.
    pub fn policies(&mut self, sample: &Sample) -> Result<Option<Vec<Policy>>, Error> {
        for set in sample.sets().iter().filter(|set| set.has_changes()) {
            if !self.has_key_policies.contains_key(set.name) {
                self.has_key_policies.insert(set.name.into(), self.began_with_metadata(set.name)?);
            }
        }
        let Some((config, demands)) = &mut self.rules else { return Ok(None) };
        let view = PolicyView {
            store: self.store,
            position: sample.stored.position,
            has_key_policies: &self.has_key_policies,
            failure: OnceCell::new(),
        };
        let policies = demands.of(&sample.tx, sample.stored.verdict.assumed, config, &view);
        view.failure.into_inner().map_or(Ok(policies), |error| Err(error.into()))
    }

    /// Whether a key was given metadata before the blocks that are read, or in a snapshot.
    fn began_with_metadata(&self, namespace: &str) -> Result<bool, StoreError> {
        let partitions = self.store.partitions().into_iter();
        for (_, collection) in
            partitions.filter(|(name, _)| self.first_block > 0 && name == namespace)
        {
            let all = KeyRange { namespace, start: &[], end: None };
            for entry in self.store.history(all, collection.as_deref())? {
                let (_, entry) = entry?;
                if entry.metadata.is_some() && entry.version.block <= self.first_block {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Private data is left out, since it expires with no write.
fn is_worth_remembering(key: KeyRef) -> bool {
    key.collection.is_none() && key.name.len() <= MAX_REMEMBERED_KEY_BYTES
}

fn prior(store: &ChannelStore, key: KeyRef, block: u64) -> Result<Option<Entry>, StoreError> {
    block.checked_sub(1).map_or(Ok(None), |before| store.as_of(key, before))
}

/// Shows definitions and key policies. It spares the look-up of any key that can have neither.
struct PolicyView<'a> {
    store: &'a ChannelStore,
    position: Version,
    has_key_policies: &'a HashMap<CompactString, bool>,
    failure: OnceCell<StoreError>,
}

impl View for PolicyView<'_> {
    fn position(&self) -> Version {
        self.position
    }

    fn prior(&self, key: KeyRef) -> Option<Entry> {
        if defined_by(key).is_none() && self.has_key_policies.get(key.namespace) != Some(&true) {
            return None;
        }
        let entry = prior(self.store, key, self.position.block);
        entry.map_err(|error| self.failure.set(error)).unwrap_or_default()
    }

    /// Only transactions that were endorsed are asked about.
    fn policy_setter(&self, _: KeyRef) -> Option<Version> {
        None
    }

    fn latest(&self, _: KeyRef) -> Option<Entry> {
        unreachable!("endorsement sees only the prior state")
    }

    fn scan(&self, _: KeyRange) -> Vec<(KeyName, Version)> {
        unreachable!("endorsement runs no range")
    }

    fn first_use(&self, _: &str) -> Option<Version> {
        unreachable!("no policy depends on an id")
    }

    fn id_holder(&self, _: &str) -> Option<Version> {
        unreachable!("no policy depends on an id")
    }
}
