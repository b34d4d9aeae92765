//! What transactions leave behind for the rest of their block, even when they are invalid.

use foldhash::HashMap;

use crate::ledger::{Key, KeyRef, Version};

#[derive(Default)]
pub(super) struct Claims {
    ids: HashMap<String, Version>,
    keys: HashMap<Key, Version>,
}

impl Claims {
    pub fn hold_id(&mut self, id: &str, holder: Version) {
        self.ids.entry(id.into()).or_insert(holder);
    }

    pub fn block_keys(&mut self, keys: Vec<Key>, setter: Version) {
        for key in keys {
            self.keys.entry(key).or_insert(setter);
        }
    }

    pub fn id_holder(&self, id: &str, before: Version) -> Option<Version> {
        self.ids.get(id).copied().filter(|holder| *holder < before)
    }

    pub fn policy_setter(&self, key: KeyRef, before: Version) -> Option<Version> {
        self.keys.get(&key.to_key()).copied().filter(|setter| *setter < before)
    }
}
