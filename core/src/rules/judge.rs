//! The checks of one transaction, in Fabric's order (`validateTx`, then the ledger's own).

use smallvec::SmallVec;

use super::credentials::Signature;
use super::definition::{Definitions, LIFECYCLE, STANDARD_PLUGIN};
use super::endorsement::{Endorsed, EndorsementCheck};
use super::reason::PolicyOrigin;
use super::{Caveat, Credentials, Doubt, Plugins, Reason, Verdict, View, first_conflict, updates};
use crate::channel::{ChannelConfig, Policy, Signer};
use crate::ledger::{Change, Code, Entry, Key, KeyRef, NamespaceSet, Transaction, Update};

/// A verdict, and all that the transaction leaves behind for later ones.
#[derive(Debug)]
pub(crate) struct Decision {
    pub verdict: Verdict,
    /// Empty unless the transaction is valid.
    pub updates: Vec<Update>,
    /// Whether it was endorsed, and so keeps its id for the rest of the block even if invalid.
    pub holds_id: bool,
    /// Keys whose metadata it wrote in an endorsed namespace. No later transaction of the block
    /// may write them, whatever became of this one.
    pub blocked_keys: Vec<Key>,
}

/// Judges transactions of one block, in any order in which their views are complete.
pub(crate) struct Judge<'a> {
    config: &'a ChannelConfig,
    plugins: &'a Plugins,
    transactions: &'a [Transaction<'a>],
    credentials: &'a [Credentials],
    /// The peer's flags. They settle what cannot be checked offline, and nothing else.
    recorded: Option<&'a [u8]>,
    definitions: Definitions,
}

/// A decision in the making.
struct Hearing {
    recorded: Option<Code>,
    decision: Decision,
}

impl<'a> Judge<'a> {
    pub fn new(
        config: &'a ChannelConfig,
        plugins: &'a Plugins,
        transactions: &'a [Transaction<'a>],
        credentials: &'a [Credentials],
        recorded: Option<&'a [u8]>,
    ) -> Self {
        let definitions = Definitions::default();
        Self { config, plugins, transactions, credentials, recorded, definitions }
    }

    /// Decides the transaction at the view's position.
    pub fn decide(&mut self, view: &impl View) -> Decision {
        let index = view.position().tx as usize;
        let mut hearing = Hearing {
            recorded: self.recorded.and_then(|flags| flags.get(index)).map(|&flag| Code(flag)),
            decision: Decision {
                verdict: Verdict::VALID,
                updates: Vec::new(),
                holds_id: false,
                blocked_keys: Vec::new(),
            },
        };
        let outcome = self.hear(index, view, &mut hearing);
        let mut decision = hearing.decision;
        match outcome {
            _ if matches!(decision.verdict.caveat.as_deref(), Some(Caveat::Undecided(_))) => {
                decision.verdict.code = Code::NOT_VALIDATED;
            }
            Ok(updates) => decision.updates = updates,
            Err(reason) => {
                decision.verdict.code = reason.code();
                decision.verdict.reason = Some(reason);
            }
        }
        decision
    }

    fn hear(
        &mut self,
        index: usize,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<Vec<Update>, Box<Reason>> {
        let (tx, credentials) = (&self.transactions[index], &self.credentials[index]);
        if credentials.has_idemix_creator() {
            hearing.settle(Doubt::IdemixCreator)?;
        }
        credentials.envelope_fault.clone().map_or(Ok(()), Err)?;
        if tx.is_config() {
            let entry = Entry { value: Some(tx.data.into()), ..Entry::deleted(view.position()) };
            return Ok(vec![Update { key: KeyRef::CHANNEL_CONFIG.to_key(), entry }]);
        }
        let unused = |first| Err(Box::new(Reason::DuplicateId { first }));
        view.first_use(tx.header.tx_id).map_or(Ok(()), unused)?;
        credentials.action_fault.clone().map_or(Ok(()), Err)?;

        self.check_endorsements(tx, credentials, view, hearing)?;
        view.id_holder(tx.header.tx_id).map_or(Ok(()), unused)?;
        hearing.decision.holds_id = true;

        let namespaces = &tx.action.namespaces;
        first_conflict(namespaces, view).map_or(Ok(()), |conflict| Err(Box::new(conflict)))?;
        Ok(updates(namespaces, view, |namespace, collection| {
            let definition = self.definitions.get(namespace, view);
            definition.collection(collection).map_or(0, |collection| collection.block_to_live)
        }))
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
            match self.check_namespace((namespace, set), tx, &signers, view) {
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

impl Hearing {
    /// Takes the result of a check that we cannot make from the recorded flag.
    fn settle(&mut self, doubt: Doubt) -> Result<(), Box<Reason>> {
        let failure = Reason::Recorded(doubt.clone());
        let caveat =
            if self.recorded.is_some() { Caveat::Assumed(doubt) } else { Caveat::Undecided(doubt) };
        self.decision.verdict.caveat = Some(caveat.into());
        if self.recorded.is_none_or(|code| code == failure.code()) {
            return Err(failure.into());
        }
        Ok(())
    }

    fn block_keys(&mut self, set: Option<&NamespaceSet>) {
        let changes = set.into_iter().flat_map(NamespaceSet::changes);
        let with_metadata = changes.filter(|(_, change)| matches!(change, Change::Metadata(_)));
        self.decision.blocked_keys.extend(with_metadata.map(|(key, _)| key.to_key()));
    }
}
