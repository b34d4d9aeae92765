//! The checks of one transaction, in Fabric's order (`validateTx`, then the ledger's own).

use smallvec::SmallVec;

use super::credentials::Signature;
use super::definition::{Definitions, LIFECYCLE, STANDARD_PLUGIN};
use super::endorsement::{Endorsed, EndorsementCheck};
use super::hearing::{Decision, Failed, Hearing, Stage};
use super::legacy::Upgrades;
use super::reason::PolicyOrigin;
use super::{
    Check, Credentials, Doubt, Duty, Plugins, Reason, Role, Seat, Summary, View, first_conflict,
    lscc, unstorable_write, updates,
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
    trusts_recorded: bool,
    state_db: StateDb,
    /// A full peer has no seat, and no roles.
    seat: Option<&'a Seat>,
    roles: &'a [Role],
    pub(super) definitions: Definitions,
    pub(super) upgrades: Option<Upgrades>,
}

/// Who checks a namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checker {
    ThisPeer,
    ItsOwner,
    /// A sparse peer that is alone has only the recorded flag to go by.
    Nobody,
}

fn unused(first: Option<Version>) -> Result<(), Box<Reason>> {
    first.map_or(Ok(()), |first| Err(Reason::DuplicateId { first }.into()))
}

fn fails(reason: Option<impl Into<Box<Reason>>>) -> Result<(), Box<Reason>> {
    reason.map_or(Ok(()), |reason| Err(reason.into()))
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
            trusts_recorded: false,
            state_db,
            seat: None,
            roles: &[],
            definitions,
            upgrades: None,
        }
    }

    /// For a sparse peer, with its role in each transaction.
    pub fn seated(self, seat: Option<&'a Seat>, roles: &'a [Role]) -> Self {
        Self { seat, roles, ..self }
    }

    /// If so, [`Self::decide`] gives the recorded flag, and needs no credentials.
    pub fn trusting(self, trusts_recorded: bool) -> Self {
        Self { trusts_recorded, ..self }
    }

    /// Decides the transaction at the view's position, where nobody else votes.
    pub fn decide(&mut self, view: &impl View) -> Decision {
        match self.recorded.filter(|_| self.trusts_recorded) {
            Some(flags) => self.take_as_recorded(Code(flags[view.position().tx as usize]), view),
            None => self.hear(view).close([]),
        }
    }

    /// Checks this peer's share of the transaction at the view's position.
    pub fn hear(&mut self, view: &impl View) -> Hearing {
        let index = view.position().tx as usize;
        let mut hearing = self.open_hearing(index);
        _ = match self.roles.get(index).map_or(Duty::Judge, |role| role.duty) {
            Duty::Judge => self.check(index, view, &mut hearing),
            Duty::Twin => self.check_id(index, view, &mut hearing),
            Duty::None => unreachable!("a peer is given no transaction in which it has no part"),
        };
        hearing
    }

    pub(super) fn open_hearing(&self, index: usize) -> Hearing {
        let recorded = self.recorded.and_then(|flags| flags.get(index)).map(|&flag| Code(flag));
        Hearing::new(recorded, !self.config.capabilities().v2_0)
    }

    pub(super) fn checker(&self, namespace: &str) -> Checker {
        match self.seat.filter(|seat| !seat.holds(namespace)) {
            None => Checker::ThisPeer,
            Some(seat) if seat.is_alone => Checker::Nobody,
            Some(_) => Checker::ItsOwner,
        }
    }

    fn check(
        &mut self,
        index: usize,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Failed> {
        let tx = &self.transactions[index];
        self.check_up_to_endorsement(index, view, hearing)?;
        if tx.is_config() {
            let entry = Entry { value: Some(tx.data.into()), ..Entry::deleted(view.position()) };
            hearing.updates.push(Update { key: KeyRef::CHANNEL_CONFIG.to_key(), entry });
            return Ok(());
        }
        let is_legacy = !self.config.capabilities().v2_0;
        let id_is_free = self.check_id_in_block(index, view, hearing);
        if is_legacy {
            let superseded = self.not_upgraded(lscc::upgraded_by(tx), view);
            hearing.require((Stage::Superseded, 0), superseded)?;
            hearing.require((Stage::Upgraded, 0), self.not_upgraded(Some(tx.chaincode()), view))?;
        }
        id_is_free?;

        let namespaces = &tx.action.namespaces;
        if self.state_db == StateDb::CouchDb {
            hearing.require((Stage::WriteSet, 0), fails(unstorable_write(namespaces)))?;
        }
        self.check_reads(namespaces, view, hearing)?;
        hearing.updates = self.updates_of(namespaces, view);
        Ok(())
    }

    pub(super) fn updates_of(
        &mut self,
        namespaces: &[NamespaceSet],
        view: &impl View,
    ) -> Vec<Update> {
        let seat = self.seat;
        let held = namespaces.iter().filter(|set| seat.is_none_or(|seat| seat.holds(set.name)));
        updates(held, view, |namespace, collection| {
            let definition = self.definitions.get(namespace, view);
            definition.collection(collection).map_or(0, |collection| collection.block_to_live)
        })
    }

    /// The checks that a peer makes side by side for a whole block, on the state before it.
    pub(super) fn check_up_to_endorsement(
        &mut self,
        index: usize,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Failed> {
        let (tx, credentials) = (&self.transactions[index], &self.credentials[index]);
        if credentials.has_idemix_creator() {
            hearing.settle((Stage::Envelope, 0), Doubt::IdemixCreator)?;
        }
        hearing.require((Stage::Envelope, 1), fails(credentials.envelope_fault.clone()))?;
        if tx.is_config() {
            return Ok(());
        }
        hearing.require((Stage::UsedId, 0), unused(view.first_use(tx.header.tx_id)))?;
        hearing.require((Stage::Structure, 0), fails(credentials.action_fault.clone()))?;
        if self.config.capabilities().v2_0 {
            self.check_endorsements(tx, credentials, view, hearing)
        } else {
            self.check_legacy_endorsements(tx, credentials, view, hearing)
        }
    }

    /// All that can be checked without the envelope.
    fn check_id(
        &self,
        index: usize,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Failed> {
        let first = self.transactions[index].id.as_deref().and_then(|id| view.first_use(id));
        hearing.require((Stage::UsedId, 0), unused(first))?;
        self.check_id_in_block(index, view, hearing)
    }

    fn check_id_in_block(
        &self,
        index: usize,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Failed> {
        let holder = self.transactions[index].id.as_deref().and_then(|id| view.id_holder(id));
        hearing.holds_id = holder.is_none();
        let capabilities = self.config.capabilities();
        if !capabilities.v1_1 && !capabilities.v2_0 {
            return Ok(());
        }
        let place = holder.map_or(0, |holder| holder.tx as usize);
        hearing.require((Stage::HeldId, place), unused(holder))?;
        let unheard = self.seat.filter(|seat| seat.is_alone);
        unheard.and_then(|_| self.roles[index].foreign_twin).map_or(Ok(()), |twin| {
            let chaincodes = Summary::of(&self.transactions[twin]).chaincodes;
            // An envelope that names no chaincode is never endorsed.
            let Some(namespace) = chaincodes.first() else { return Ok(()) };
            hearing.settle((Stage::HeldId, twin), Doubt::foreign(namespace, Check::Id))
        })
    }

    /// Each namespace is finished before the next, so a phantom in the first beats a stale read in
    /// the second.
    fn check_reads(
        &self,
        namespaces: &[NamespaceSet],
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Failed> {
        for (place, set) in namespaces.iter().enumerate() {
            let rank = (Stage::Conflict, place);
            match self.checker(set.name) {
                Checker::ThisPeer => hearing.require(rank, fails(first_conflict(set, view)))?,
                Checker::ItsOwner => {}
                Checker::Nobody => {
                    if set.public_reads().chain(set.hashed_reads()).next().is_some() {
                        hearing.settle(rank, Doubt::foreign(set.name, Check::Reads))?;
                    }
                    if set.ranges().next().is_some() {
                        hearing.settle(rank, Doubt::foreign(set.name, Check::Ranges))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Fails if another transaction of the block is the last to upgrade the chaincode.
    fn not_upgraded(
        &mut self,
        chaincode: Option<&str>,
        view: &impl View,
    ) -> Result<(), Box<Reason>> {
        let Some(chaincode) = chaincode else { return Ok(()) };
        let other = self.upgrade_of(chaincode, view).filter(|by| *by != view.position());
        fails(other.map(|by| Reason::Upgraded { chaincode: chaincode.into(), by }))
    }

    /// Fabric takes the namespaces in random order and stops at the first failure. We judge each
    /// by itself.
    fn check_endorsements(
        &mut self,
        tx: &Transaction,
        credentials: &Credentials,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Failed> {
        let signers: SmallVec<[_; 4]> =
            credentials.endorsements.iter().map(Signature::signer).collect();
        let (mut undefined, mut refused, mut doubt) = (None, None, None);
        for (place, (namespace, set)) in tx.endorsed_namespaces().enumerate() {
            if self.checker(namespace) == Checker::ItsOwner {
                continue;
            }
            let result = self.check_namespace((namespace, set), tx, &signers, view);
            view.note_endorsement(namespace, &result);
            match result {
                Err(reason) if reason.code() == Code::INVALID_CHAINCODE => {
                    undefined
                        .get_or_insert_with(|| hearing.object((Stage::Definition, place), reason));
                }
                Err(reason) => {
                    refused.get_or_insert_with(|| hearing.object((Stage::Policy, place), reason));
                }
                Ok(open) => {
                    if open.is_none() || hearing.recorded != Some(Code::ENDORSEMENT_POLICY_FAILURE)
                    {
                        hearing.block_keys((Stage::Structure, 0), set);
                    }
                    doubt = doubt.or(open.map(|open| (place, open)));
                }
            }
        }
        refused.map_or(Ok(()), Err)?;
        doubt.map_or(Ok(()), |(place, doubt)| hearing.settle((Stage::OpenPolicy, place), doubt))?;
        undefined.map_or(Ok(()), Err)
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
        if self.checker(namespace) == Checker::Nobody {
            return Ok(Some(Doubt::foreign(namespace, Check::Policies)));
        }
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
