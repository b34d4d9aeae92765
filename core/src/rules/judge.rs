//! The checks of one transaction, in Fabric's order (`validateTx`, then the ledger's own).

use smallvec::SmallVec;

use super::credentials::Signature;
use super::definition::{Definitions, LIFECYCLE, STANDARD_PLUGIN};
use super::endorsement::{Endorsed, EndorsementCheck};
use super::hearing::{Decision, Hearing};
use super::legacy::Upgrades;
use super::reason::PolicyOrigin;
use super::{
    Caveat, Credentials, Doubt, Plugins, Reason, View, first_conflict, lscc, unstorable_write,
    updates,
};
use crate::channel::{ChannelConfig, Policy, Signer};
use crate::ledger::{Code, Entry, KeyRef, NamespaceSet, StateDb, Transaction, Update, Version};

/// Judges transactions of one block, in any order in which their views are complete.
pub(crate) struct Judge<'a> {
    pub(super) config: &'a ChannelConfig,
    pub(super) plugins: &'a Plugins,
    pub(super) transactions: &'a [Transaction<'a>],
    credentials: &'a [Credentials],
    recorded: Option<&'a [u8]>,
    state_db: StateDb,
    pub(super) definitions: Definitions,
    pub(super) upgrades: Option<Upgrades>,
}

fn unused(first: Option<Version>) -> Result<(), Box<Reason>> {
    first.map_or(Ok(()), |first| Err(Reason::DuplicateId { first }.into()))
}

impl<'a> Judge<'a> {
    pub fn new(
        config: &'a ChannelConfig,
        plugins: &'a Plugins,
        transactions: &'a [Transaction<'a>],
        credentials: &'a [Credentials],
        recorded: Option<&'a [u8]>,
        state_db: StateDb,
    ) -> Self {
        let definitions = Definitions::new(config.capabilities());
        Self {
            config,
            plugins,
            transactions,
            credentials,
            recorded,
            state_db,
            definitions,
            upgrades: None,
        }
    }

    /// Decides the transaction at the view's position.
    pub fn decide(&mut self, view: &impl View) -> Decision {
        let index = view.position().tx as usize;
        let mut hearing = self.open_hearing(index);
        let outcome = self.hear(index, view, &mut hearing);
        hearing.close(outcome, self.config.capabilities())
    }

    pub(super) fn open_hearing(&self, index: usize) -> Hearing {
        Hearing::new(self.recorded.and_then(|flags| flags.get(index)).map(|&flag| Code(flag)))
    }

    fn hear(
        &mut self,
        index: usize,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<Vec<Update>, Box<Reason>> {
        let (tx, capabilities) = (&self.transactions[index], self.config.capabilities());
        self.check_up_to_endorsement(index, view, hearing)?;
        if tx.is_config() {
            let entry = Entry { value: Some(tx.data.into()), ..Entry::deleted(view.position()) };
            return Ok(vec![Update { key: KeyRef::CHANNEL_CONFIG.to_key(), entry }]);
        }
        let holder = view.id_holder(tx.header.tx_id);
        hearing.decision.holds_id = holder.is_none();
        if capabilities.v2_0 {
            unused(holder)?;
        } else {
            self.not_upgraded(lscc::upgraded_by(tx), view)?;
            unused(holder.filter(|_| capabilities.v1_1))?;
            self.not_upgraded(Some(tx.chaincode()), view)?;
        }

        let namespaces = &tx.action.namespaces;
        if self.state_db == StateDb::CouchDb {
            unstorable_write(namespaces).map_or(Ok(()), |refusal| Err(Box::new(refusal)))?;
        }
        first_conflict(namespaces, view).map_or(Ok(()), |conflict| Err(Box::new(conflict)))?;
        Ok(updates(namespaces, view, |namespace, collection| {
            let definition = self.definitions.get(namespace, view);
            definition.collection(collection).map_or(0, |collection| collection.block_to_live)
        }))
    }

    /// The checks that a peer makes side by side for a whole block, on the state before it.
    pub(super) fn check_up_to_endorsement(
        &mut self,
        index: usize,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Box<Reason>> {
        let (tx, credentials) = (&self.transactions[index], &self.credentials[index]);
        if credentials.has_idemix_creator() {
            hearing.settle(Doubt::IdemixCreator)?;
        }
        credentials.envelope_fault.clone().map_or(Ok(()), Err)?;
        if tx.is_config() {
            return Ok(());
        }
        unused(view.first_use(tx.header.tx_id))?;
        credentials.action_fault.clone().map_or(Ok(()), Err)?;
        if self.config.capabilities().v2_0 {
            self.check_endorsements(tx, credentials, view, hearing)
        } else {
            self.check_legacy_endorsements(tx, credentials, view, hearing)
        }
    }

    /// Fails if another transaction of the block is the last to upgrade the chaincode.
    fn not_upgraded(
        &mut self,
        chaincode: Option<&str>,
        view: &impl View,
    ) -> Result<(), Box<Reason>> {
        let Some(chaincode) = chaincode else { return Ok(()) };
        let other = self.upgrade_of(chaincode, view).filter(|by| *by != view.position());
        other.map_or(Ok(()), |by| Err(Reason::Upgraded { chaincode: chaincode.into(), by }.into()))
    }

    /// Fabric takes the namespaces in random order and stops at the first failure. We judge each
    /// by itself, and rank a missing definition first unless the peer recorded the other code.
    fn check_endorsements(
        &mut self,
        tx: &Transaction,
        credentials: &Credentials,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Box<Reason>> {
        let signers: SmallVec<[_; 4]> =
            credentials.endorsements.iter().map(Signature::signer).collect();
        let (mut undefined, mut refused, mut doubt) = (None, None, None);
        for (namespace, set) in tx.endorsed_namespaces() {
            let result = self.check_namespace((namespace, set), tx, &signers, view);
            view.note_endorsement(namespace, &result);
            match result {
                Err(reason) if reason.code() == Code::INVALID_CHAINCODE => {
                    undefined.get_or_insert(reason);
                }
                Err(reason) => _ = refused.get_or_insert(reason),
                Ok(open) => {
                    if open.is_none() || hearing.recorded != Some(Code::ENDORSEMENT_POLICY_FAILURE)
                    {
                        hearing.block_keys(set);
                    }
                    doubt = doubt.or(open);
                }
            }
        }
        match (undefined, refused, doubt) {
            (Some(undefined), Some(refused), _) => {
                hearing.decision.verdict.caveat.get_or_insert(Caveat::EitherCode.into());
                Err(if hearing.recorded == Some(refused.code()) { refused } else { undefined })
            }
            (None, Some(refused), _) => Err(refused),
            (undefined, None, doubt) => {
                doubt.map_or(Ok(()), |doubt| hearing.settle(doubt))?;
                undefined.map_or(Ok(()), Err)
            }
        }
    }

    fn check_namespace(
        &mut self,
        (namespace, set): (&str, Option<&NamespaceSet>),
        tx: &Transaction,
        signers: &[Signer],
        view: &impl View,
    ) -> Endorsed {
        let definition = self.definitions.get(namespace, view);
        let (plugin, policy, origin) = match &definition.validation {
            Some(v) => (&*v.plugin, &v.policy, PolicyOrigin::Chaincode { set_at: v.set_at }),
            None if namespace == LIFECYCLE => {
                (STANDARD_PLUGIN, self.config.lifecycle_policy(), PolicyOrigin::Channel)
            }
            None => return Err(Reason::Undefined { namespace: namespace.into() }.into()),
        };
        let standard = EndorsementCheck {
            namespace,
            config: self.config,
            signers,
            policy,
            origin,
            collections: definition.is_lifecycle.then_some(&*definition),
            key_policy: Policy::from_signature_policy,
        };
        self.plugins.run(plugin, (namespace, set), tx, view, || standard.run(set, view))
    }
}
