//! Which policies one namespace of a transaction must meet (`KeyLevelValidator`).

use foldhash::HashSet;

use super::definition::Definition;
use super::reason::PolicyOrigin;
use super::{Doubt, Reason, View};
use crate::channel::{ChannelConfig, Policy, PolicyResult, Signer};
use crate::ledger::proto::{Message, MetadataWrite, SignaturePolicy};
use crate::ledger::{KeyRef, NamespaceSet};

pub(crate) const KEY_POLICY_ENTRY: &str = "VALIDATION_PARAMETER";
const IMPLICIT_COLLECTION_PREFIX: &str = "_implicit_org_";

/// A namespace that is not refused is endorsed, unless a doubt remains.
pub(crate) type Endorsed = Result<Option<Doubt>, Box<Reason>>;

/// The standard validation logic, for one namespace of one transaction.
pub(super) struct EndorsementCheck<'a> {
    pub namespace: &'a str,
    pub config: &'a ChannelConfig,
    pub signers: &'a [Signer<'a>],
    pub policy: &'a Policy,
    pub origin: PolicyOrigin,
    /// Missing where collections have no policies of their own.
    pub collections: Option<&'a Definition>,
    /// Reads a key's policy, which validators of different generations do differently.
    pub key_policy: fn(&SignaturePolicy) -> Policy,
}

#[derive(Default)]
struct Progress<'a> {
    namespace_checked: bool,
    collections_checked: HashSet<&'a str>,
    doubt: Option<Doubt>,
    /// If set, collects the policies and evaluates none.
    listed: Option<Vec<Policy>>,
}

impl EndorsementCheck<'_> {
    pub fn run(&self, set: Option<&NamespaceSet>, view: &impl View) -> Endorsed {
        let mut progress = Progress::default();
        self.require_all(set, view, &mut progress).map(|()| progress.doubt)
    }

    /// The policies that [`Self::run`] would evaluate, unless it would fail whoever signed.
    pub fn policies(&self, set: Option<&NamespaceSet>, view: &impl View) -> Option<Vec<Policy>> {
        let mut progress = Progress { listed: Some(Vec::new()), ..Progress::default() };
        self.require_all(set, view, &mut progress).ok().and(progress.listed)
    }

    /// A key's policy replaces its collection's, and that the namespace's. With no written key,
    /// the namespace's applies.
    fn require_all<'s>(
        &self,
        set: Option<&'s NamespaceSet>,
        view: &impl View,
        progress: &mut Progress<'s>,
    ) -> Result<(), Box<Reason>> {
        let mut keys = set.into_iter().flat_map(NamespaceSet::changes).peekable();
        if keys.peek().is_none() {
            self.require_namespace(progress)?;
        }
        for (key, _) in keys {
            if let Some(setter) = view.policy_setter(key) {
                return Err(Reason::PolicyJustSet { key: key.to_key(), setter }.into());
            }
            if let Some((policy, origin)) = self.policy_of_key(key, view) {
                self.require(&policy, || origin, progress)?;
            } else if let (Some(name), Some(definition)) = (key.collection, self.collections) {
                self.require_collection(name, definition, progress)?;
            } else {
                self.require_namespace(progress)?;
            }
        }
        Ok(())
    }

    fn policy_of_key(&self, key: KeyRef, view: &impl View) -> Option<(Policy, PolicyOrigin)> {
        let entry = view.prior_live(key)?;
        let metadata = MetadataWrite::decode(entry.metadata.as_deref()?).ok()?;
        let bytes = metadata.entries.iter().rfind(|entry| entry.name == KEY_POLICY_ENTRY)?.value;
        if bytes.is_empty() {
            return None;
        }
        let policy = SignaturePolicy::decode(bytes)
            .map_or_else(|_| Policy::unusable("it does not decode"), |p| (self.key_policy)(&p));
        Some((policy, PolicyOrigin::Key { key: key.to_key(), version: entry.version }))
    }

    fn require_collection<'s>(
        &self,
        name: &'s str,
        definition: &Definition,
        progress: &mut Progress<'s>,
    ) -> Result<(), Box<Reason>> {
        if !progress.collections_checked.insert(name) {
            return Ok(());
        }
        let unknown = || Reason::UnknownCollection {
            namespace: self.namespace.into(),
            collection: name.into(),
        };
        if let Some(msp_id) = name.strip_prefix(IMPLICIT_COLLECTION_PREFIX) {
            let policy = self.config.implicit_collection_policy(msp_id).ok_or_else(unknown)?;
            let origin = || PolicyOrigin::ImplicitCollection { name: name.into() };
            return self.require(policy, origin, progress);
        }
        let collection = definition.collection(name).ok_or_else(unknown)?;
        let origin = || PolicyOrigin::Collection { name: name.into(), set_at: collection.set_at };
        match &collection.policy {
            Some(policy) => self.require(policy, origin, progress),
            None => self.require_namespace(progress),
        }
    }

    fn require_namespace(&self, progress: &mut Progress) -> Result<(), Box<Reason>> {
        if std::mem::replace(&mut progress.namespace_checked, true) {
            return Ok(());
        }
        self.require(self.policy, || self.origin.clone(), progress)
    }

    fn require(
        &self,
        policy: &Policy,
        origin: impl FnOnce() -> PolicyOrigin,
        progress: &mut Progress,
    ) -> Result<(), Box<Reason>> {
        if let Some(listed) = &mut progress.listed {
            listed.push(policy.clone());
            return Ok(());
        }
        let namespace = || self.namespace.into();
        match self.config.evaluate(policy, self.signers) {
            PolicyResult::Met => {}
            PolicyResult::Unknown => {
                progress.doubt = Some(Doubt::IdemixEndorser { namespace: namespace() });
            }
            PolicyResult::NotMet => {
                let evidence = self.config.explain(policy, self.signers);
                let reason = Reason::Policy { namespace: namespace(), origin: origin(), evidence };
                return Err(reason.into());
            }
        }
        Ok(())
    }
}
