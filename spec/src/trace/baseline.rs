//! What is known of the store before a window's first block.

use std::collections::{BTreeMap, HashSet};

use super::event::{Entry, Event, Key, Look, Position, Span};

/// Keeps memory bounded. Beyond this many keys and ids, all are forgotten and learned again.
const REMEMBERED: usize = 1_000_000;

pub(super) struct Baseline {
    /// The window's first block.
    pub height: u64,
    /// The sequence number of the configuration before that block.
    pub config: Option<u64>,
    entries: BTreeMap<Key, Option<Entry>>,
    ids: HashSet<String>,
    /// Whether what is not listed is absent. Otherwise the first look in the store is believed.
    is_whole: bool,
}

impl Baseline {
    pub fn new(height: u64, config: Option<u64>) -> Self {
        let (entries, ids) = Default::default();
        Baseline { height, config, entries, ids, is_whole: height == 0 }
    }

    pub fn live_entry(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key)?.as_ref().filter(|entry| entry.is_live_in(self.height))
    }

    pub fn live_keys_in<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = &'a Key> {
        let keys = self.entries.range(span.first_key()..).map(|(key, _)| key);
        keys.take_while(|key| span.reaches(key)).filter(|key| self.live_entry(key).is_some())
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    /// Takes from a look in the store what no earlier window or look has told.
    pub fn learn(&mut self, look: &Look) {
        if self.is_whole {
            return;
        }
        match look {
            Look::Prior { key, saw } | Look::Latest { key, saw } => {
                self.learn_entry(key, saw.as_ref());
            }
            Look::Scan { saw, .. } => {
                saw.iter().for_each(|(key, entry)| self.learn_entry(key, Some(entry)));
            }
            Look::Id { id, saw: Some(Position(block, _)) } if *block < self.height => {
                self.ids.insert(id.clone());
            }
            Look::Id { .. } => {}
        }
    }

    fn learn_entry(&mut self, key: &Key, saw: Option<&Entry>) {
        if saw.is_none_or(|entry| entry.version.0 < self.height) {
            self.entries.entry(key.clone()).or_insert_with(|| saw.cloned());
        }
    }

    /// Moves on to `height`, by way of events that the model has accepted.
    pub fn advance<'a>(&mut self, height: u64, events: impl Iterator<Item = &'a Event>) {
        if self.entries.len() + self.ids.len() > REMEMBERED {
            *self = Baseline { is_whole: false, ..Baseline::new(self.height, self.config) };
        }
        // The writers of a key are decided in ledger order, so the last update is the newest.
        for event in events.filter(|event| event.block().is_some_and(|block| block < height)) {
            match event {
                Event::Configure { config, .. } => self.config = Some(*config),
                Event::Prepare(block) => {
                    self.ids.extend(block.txs.iter().filter_map(|tx| tx.id.clone()));
                }
                Event::Decide(decision) => {
                    let updates = decision.updates.iter().cloned();
                    self.entries.extend(updates.map(|(key, entry)| (key, Some(entry))));
                }
                _ => {}
            }
        }
        self.height = height;
    }
}
