//! Validation logic that users bring.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::definition::STANDARD_PLUGIN;
use super::endorsement::Endorsed;
use super::{Doubt, Reason, View};
use crate::ledger::{KeyRef, NamespaceSet, Transaction};

/// Checks that a chaincode's transactions must pass besides their endorsement policies.
///
/// A definition chooses its plug-in by name. The answer must depend on the call alone: it is asked
/// from many threads, and in no fixed order.
pub trait ValidationPlugin: Send + Sync {
    /// An error makes the transaction `ENDORSEMENT_POLICY_FAILURE`, and is kept as the evidence.
    fn validate(&self, call: &PluginCall) -> Result<(), String>;
}

/// One namespace of one transaction, as a [`ValidationPlugin`] sees it.
pub struct PluginCall<'a> {
    namespace: &'a str,
    tx: &'a Transaction<'a>,
    set: Option<&'a NamespaceSet<'a>>,
    view: &'a dyn View,
}

impl<'a> PluginCall<'a> {
    /// The chaincode whose definition names the plug-in.
    pub fn namespace(&self) -> &'a str {
        self.namespace
    }

    /// The transaction's id, which has been checked against its nonce and creator.
    pub fn transaction_id(&self) -> &'a str {
        self.tx.header.tx_id
    }

    /// The serialised identity that signed the transaction.
    pub fn creator(&self) -> &'a [u8] {
        self.tx.signature_header.creator
    }

    /// The arguments of the call, the function's name first. Empty if they do not decode.
    pub fn arguments(&self) -> Vec<&'a [u8]> {
        self.tx.arguments().unwrap_or_default()
    }

    /// The public keys that the transaction read in this namespace.
    pub fn reads(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.set.into_iter().flat_map(|set| &set.public.reads).map(|read| read.key)
    }

    /// The public keys that it writes in this namespace, with `None` for a delete.
    pub fn writes(&self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> + use<'a> {
        let writes = self.set.into_iter().flat_map(|set| &set.public.writes);
        writes.map(|w| (w.key, Some(w.value).filter(|value| !w.is_delete && !value.is_empty())))
    }

    /// Whether it also writes what [`Self::writes`] leaves out: key metadata, such as a key's own
    /// endorsement policy, or private data.
    pub fn has_other_writes(&self) -> bool {
        self.set.is_some_and(|set| set.changes().count() > set.public.writes.len())
    }

    /// The value, before this block, of a key that the transaction reads or writes here.
    ///
    /// Any other key gives `None`. Transactions are ordered only by the keys that they list, so
    /// its value would depend on timing.
    pub fn state(&self, key: &str) -> Option<Vec<u8>> {
        let key = KeyRef::public(self.namespace, key);
        let set = self.set?;
        let is_listed = set.public_reads().any(|(read, _)| read == key)
            || set.changes().any(|(written, _)| written == key);
        Some(self.view.prior_live(Some(key).filter(|_| is_listed)?)?.value?.to_vec())
    }
}

/// The validation plug-ins that are known by name.
///
/// What an unknown plug-in decided is taken from the recorded flag, and reported as assumed.
#[derive(Clone, Default)]
pub struct Plugins(BTreeMap<String, Option<Arc<dyn ValidationPlugin>>>);

impl Plugins {
    /// Binds `name` to Fabric's standard logic followed by `plugin`.
    #[must_use]
    pub fn with(mut self, name: &str, plugin: impl ValidationPlugin + 'static) -> Self {
        self.0.insert(name.into(), Some(Arc::new(plugin)));
        self
    }

    /// Binds `name` to Fabric's standard logic alone.
    #[must_use]
    pub fn with_standard(mut self, name: &str) -> Self {
        self.0.insert(name.into(), None);
        self
    }

    /// The names that are bound to the standard logic on the user's word alone.
    pub(crate) fn taken_for_standard(&self) -> impl Iterator<Item = &String> {
        let bare = self.0.iter().filter(|(name, it)| it.is_none() && *name != STANDARD_PLUGIN);
        bare.map(|(name, _)| name)
    }

    pub(super) fn knows(&self, name: &str) -> bool {
        name == STANDARD_PLUGIN || self.0.contains_key(name)
    }

    /// Runs the plug-in called `name`, given the standard logic.
    pub(super) fn run(
        &self,
        name: &str,
        (namespace, set): (&str, Option<&NamespaceSet>),
        tx: &Transaction,
        view: &impl View,
        standard: impl FnOnce() -> Endorsed,
    ) -> Endorsed {
        match self.0.get(name) {
            Some(Some(plugin)) => {
                let doubt = standard()?;
                plugin.validate(&PluginCall { namespace, tx, set, view }).map_err(|message| {
                    let (namespace, plugin) = (namespace.into(), name.into());
                    Reason::PluginRefused { namespace, plugin, message }
                })?;
                Ok(doubt)
            }
            _ if !self.knows(name) => {
                Ok(Some(Doubt::Plugin { namespace: namespace.into(), plugin: name.into() }))
            }
            _ => standard(),
        }
    }
}

impl fmt::Debug for Plugins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
