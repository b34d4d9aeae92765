//! Endorsement on a channel below capability V2_0 (`VSCCValidateTx`).

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::credentials::Signature;
use super::definition::{LSCC, STANDARD_PLUGIN, strict_policy};
use super::endorsement::{Endorsed, EndorsementCheck};
use super::hearing::{Failed, Hearing, Stage};
use super::judge::Checker;
use super::reason::PolicyOrigin;
use super::{Check, Credentials, Doubt, Judge, KeyName, Reason, View, lscc};
use crate::channel::{ApplicationCapabilities, Signer};
use crate::ledger::proto::{Message, SerializedIdentity};
use crate::ledger::{Change, Entry, Key, KeyRange, KeyRef, NamespaceSet, Transaction, Version};

pub(super) const SYSTEM_CHAINCODES: [&str; 5] = ["cscc", "escc", LSCC, "qscc", "vscc"];
const NOT_INVOCABLE: [&str; 2] = ["escc", "vscc"];
const WRITABLE_BY_APPLICATIONS: &str = "qscc";

/// The last endorsed upgrade of each chaincode in a block.
pub(super) type Upgrades = HashMap<String, Version>;

impl Judge<'_> {
    /// Unlike under V2_0, namespaces are taken in the order listed.
    pub(super) fn check_legacy_endorsements(
        &mut self,
        tx: &Transaction,
        credentials: &Credentials,
        view: &impl View,
        hearing: &mut Hearing,
    ) -> Result<(), Failed> {
        let listed = namespaces_to_validate(tx, self.config.capabilities());
        for (place, namespace) in (0..).zip(hearing.require((Stage::Structure, 1), listed)?) {
            if self.checker(namespace) == Checker::ItsOwner {
                continue;
            }
            let rank = (Stage::Listed, place);
            let set = tx.action.namespaces.iter().find(|set| set.name == namespace);
            let endorsed = self.check_legacy_namespace((namespace, set), tx, credentials, view);
            hearing.require(rank, endorsed)?.map_or(Ok(()), |doubt| hearing.settle(rank, doubt))?;
            if self.config.capabilities().v1_3 {
                hearing.block_keys(rank, set);
            }
        }
        Ok(())
    }

    fn check_legacy_namespace(
        &mut self,
        (namespace, set): (&str, Option<&NamespaceSet>),
        tx: &Transaction,
        credentials: &Credentials,
        view: &impl View,
    ) -> Endorsed {
        let (config, definition) = (self.config, self.definitions.get(namespace, view));
        let (plugin, policy, origin) = if SYSTEM_CHAINCODES.contains(&namespace) {
            (STANDARD_PLUGIN, config.any_member_policy(), PolicyOrigin::Channel)
        } else {
            let Some(record) = &definition.validation else {
                return self.without_record(namespace, tx, view);
            };
            let ran = tx.action.executed.as_ref().map_or("", |chaincode| chaincode.version);
            if namespace == tx.chaincode() && ran != record.version {
                let (ran, defined) = (ran.into(), record.version.to_string());
                return Err(Reason::OtherVersion { ran, defined, set_at: record.set_at }.into());
            }
            (&*record.plugin, &record.policy, PolicyOrigin::Chaincode { set_at: record.set_at })
        };
        if self.checker(namespace) == Checker::Nobody {
            return Ok(Some(Doubt::foreign(namespace, Check::Policies)));
        }
        self.plugins.run(plugin, (namespace, set), tx, view, || {
            let has_key_policies = config.capabilities().v1_3;
            let signers = match has_key_policies {
                true => credentials.endorsements.iter().map(Signature::signer).collect(),
                false => distinct_signers(tx, credentials)?,
            };
            let check = EndorsementCheck {
                namespace,
                config,
                signers: &signers,
                policy,
                origin,
                collections: None,
                key_policy: strict_policy,
            };
            let doubt = check.run(set.filter(|_| has_key_policies), view)?;
            match namespace {
                LSCC => Ok(doubt.or(lscc::check(tx, credentials, config, view)?)),
                _ => Ok(doubt),
            }
        })
    }

    /// A 1.x peer that was built with a validator of its own may have system chaincodes of its own
    /// too, and those have no record.
    fn without_record(&mut self, namespace: &str, tx: &Transaction, view: &impl View) -> Endorsed {
        let invoked = self.definitions.get(tx.chaincode(), view);
        match &invoked.validation {
            Some(record) if !self.plugins.knows(&record.plugin) => {
                Ok(Some(Doubt::SystemChaincode { namespace: namespace.into() }))
            }
            _ => Err(Reason::Undefined { namespace: namespace.into() }.into()),
        }
    }

    /// An upgrade voids transactions before it as well as after it. So every transaction of the
    /// block works out for itself which upgrades are endorsed, and that needs only the prior state.
    pub(super) fn upgrade_of(&mut self, chaincode: &str, view: &impl View) -> Option<Version> {
        if self.upgrades.is_none() {
            self.upgrades = Some(self.find_upgrades(view));
        }
        self.upgrades.as_ref()?.get(chaincode).copied()
    }

    fn find_upgrades(&mut self, view: &dyn View) -> Upgrades {
        let mut upgrades = Upgrades::default();
        let mut ahead = LookAhead { view, position: view.position(), setters: HashMap::default() };
        let transactions = self.transactions.iter().enumerate();
        for (index, tx) in transactions.filter(|(_, tx)| tx.chaincode() == LSCC) {
            ahead.position.tx = index as u64;
            let mut hearing = self.open_hearing(index);
            if self.check_up_to_endorsement(index, &ahead, &mut hearing).is_ok() {
                upgrades.extend(lscc::upgraded_by(tx).map(|name| (name.into(), ahead.position)));
            }
            for (_, key) in hearing.blocked_keys {
                ahead.setters.entry(key).or_insert(ahead.position);
            }
        }
        upgrades
    }
}

pub(super) fn namespaces_to_validate<'t>(
    tx: &'t Transaction,
    capabilities: ApplicationCapabilities,
) -> Result<SmallVec<[&'t str; 2]>, Box<Reason>> {
    let invoked = tx.chaincode();
    if NOT_INVOCABLE.contains(&invoked) {
        return Err(Reason::NotInvocable(invoked.into()).into());
    }
    if SYSTEM_CHAINCODES.contains(&invoked) {
        return Ok([invoked].into_iter().collect());
    }
    let counts_as_write = |(key, change): (KeyRef, Change)| {
        (key.collection.is_none() || capabilities.private_data)
            && (!matches!(change, Change::Metadata(_)) || capabilities.v1_3)
    };
    let written = tx.action.namespaces.iter().filter(|set| set.changes().any(counts_as_write));
    let always = Some(invoked).filter(|_| capabilities.v1_2);
    let others = written.map(|set| set.name).filter(|name| Some(*name) != always);
    let namespaces: SmallVec<[&str; 2]> = always.into_iter().chain(others).collect();
    let mut system = namespaces.iter().filter(|name| SYSTEM_CHAINCODES.contains(name));
    match system.find(|name| **name != WRITABLE_BY_APPLICATIONS) {
        Some(name) => Err(Reason::SystemNamespace((*name).into()).into()),
        None => Ok(namespaces),
    }
}

/// Before V1_3 a repeated endorser is dropped even if its first signature is bad.
fn distinct_signers<'c>(
    tx: &Transaction,
    credentials: &'c Credentials,
) -> Result<SmallVec<[Signer<'c>; 4]>, Box<Reason>> {
    let (mut seen, mut signers) = (HashSet::default(), SmallVec::new());
    let endorsements = tx.action.endorsements.iter().zip(&credentials.endorsements);
    for (index, (listed, signature)) in (0..).zip(endorsements) {
        let identity = SerializedIdentity::decode(listed.endorser);
        let identity = identity.map_err(|_| Reason::UndecodableEndorser(index))?;
        if seen.insert((identity.msp_id, identity.id_bytes)) {
            signers.push(signature.signer());
        }
    }
    Ok(signers)
}

/// The view of another transaction of the same block, as far as its endorsement needs one.
struct LookAhead<'a> {
    view: &'a dyn View,
    position: Version,
    /// Only a call of `lscc` can be endorsed for its keys, so these are all that matter.
    setters: HashMap<Key, Version>,
}

impl View for LookAhead<'_> {
    fn position(&self) -> Version {
        self.position
    }

    fn prior(&self, key: KeyRef) -> Option<Entry> {
        self.view.prior(key)
    }

    fn first_use(&self, id: &str) -> Option<Version> {
        self.view.first_use(id)
    }

    fn policy_setter(&self, key: KeyRef) -> Option<Version> {
        self.setters.get(&key.to_key()).copied()
    }

    fn latest(&self, _: KeyRef) -> Option<Entry> {
        unreachable!("endorsement sees only the prior state")
    }

    fn scan(&self, _: KeyRange) -> Vec<(KeyName, Version)> {
        unreachable!("endorsement runs no range")
    }

    fn id_holder(&self, _: &str) -> Option<Version> {
        unreachable!("ids within the block are checked after endorsement")
    }
}
