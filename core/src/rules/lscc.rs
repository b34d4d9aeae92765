//! What a deployment or an upgrade through `lscc` must be (`ValidateLSCCInvocation`).

use foldhash::HashMap;

use super::definition::{LSCC, LSCC_COLLECTIONS_SUFFIX, strict_policy_bytes};
use super::endorsement::Endorsed;
use super::legacy::SYSTEM_CHAINCODES;
use super::reason::PolicyOrigin;
use super::{Credentials, Doubt, Reason, View};
use crate::channel::{ApplicationCapabilities, ChannelConfig, PolicyResult};
use crate::ledger::proto::{
    ChaincodeData, ChaincodeId, CollectionPackage, InvocationSpec, Message, Rule, RuleForm, Write,
};
use crate::ledger::{KeyRef, Transaction};

const GOLANG: i32 = 1;
const JAVA: i32 = 4;
const SPEC_ARGUMENT: usize = 2;
const COLLECTIONS_ARGUMENT: usize = 6;

type Refusal = &'static str;

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

struct Call<'a> {
    is_upgrade: bool,
    language: i32,
    chaincode: ChaincodeId<'a>,
    arguments: Vec<&'a [u8]>,
}

impl<'a> Call<'a> {
    fn of(tx: &Transaction<'a>) -> Result<Self, Refusal> {
        let arguments = tx.arguments().unwrap_or_default();
        let is_upgrade = match arguments.first().copied() {
            Some(b"deploy") => false,
            Some(b"upgrade") => true,
            _ => return Err("it is neither a deployment nor an upgrade"),
        };
        // A deployment spec has its chaincode spec in the same field as an invocation has.
        let spec = arguments.get(SPEC_ARGUMENT).and_then(|s| InvocationSpec::decode(s).ok()?.spec);
        let spec = spec.ok_or("it has no deployment spec")?;
        let chaincode = spec.chaincode_id.ok_or("its deployment spec names no chaincode")?;
        Ok(Self { is_upgrade, language: spec.language, chaincode, arguments })
    }
}

/// The chaincode whose other transactions this one voids. Fabric overlooks all languages but Go.
pub(super) fn upgraded_by<'a>(tx: &Transaction<'a>) -> Option<&'a str> {
    let call = (tx.chaincode() == LSCC).then(|| Call::of(tx).ok())??;
    (call.is_upgrade && call.language == GOLANG).then_some(call.chaincode.name)
}

pub(super) fn check(
    tx: &Transaction,
    credentials: &Credentials,
    config: &ChannelConfig,
    view: &impl View,
) -> Endorsed {
    let policies = instantiation_policies(tx, config.capabilities(), view);
    let creator: Vec<_> = credentials.creator.iter().map(|creator| creator.signer()).collect();
    let mut doubt = None;
    for bytes in policies.map_err(|refusal| Reason::Lscc(refusal.into()))? {
        let policy = strict_policy_bytes(&bytes);
        match config.evaluate(&policy, &creator) {
            PolicyResult::Met => {}
            PolicyResult::Unknown => doubt = Some(Doubt::IdemixEndorser { namespace: LSCC.into() }),
            PolicyResult::NotMet => {
                let (origin, evidence) =
                    (PolicyOrigin::Instantiation, config.explain(&policy, &creator));
                return Err(Reason::Policy { namespace: LSCC.into(), origin, evidence }.into());
            }
        }
    }
    Ok(doubt)
}

/// Checks all else, and gives the policies that the creator must meet.
fn instantiation_policies(
    tx: &Transaction,
    capabilities: ApplicationCapabilities,
    view: &impl View,
) -> Result<Vec<Vec<u8>>, Refusal> {
    let call = Call::of(tx)?;
    let ChaincodeId { name, version, .. } = call.chaincode;
    let most_arguments = COLLECTIONS_ARGUMENT + usize::from(capabilities.private_data);
    require(call.arguments.len() <= most_arguments, "it has too many arguments")?;
    require((GOLANG..=JAVA).contains(&call.language), "the chaincode's language is unknown")?;
    let is_name = name.split(['-', '_']).all(|word| consists_of(word, ""));
    require(is_name && !SYSTEM_CHAINCODES.contains(&name), "the chaincode's name is not allowed")?;
    require(consists_of(version, "_.+-"), "the chaincode's version is not allowed")?;

    let sets = &tx.action.namespaces;
    let writes = sets.iter().find(|set| set.name == LSCC).map_or(&[][..], |s| &s.public.writes);
    let first = writes.first().filter(|write| write.key == name);
    let new = first.and_then(|write| ChaincodeData::decode(write.value).ok());
    let new = new.filter(|record| (record.name, record.version) == (name, version));
    let new = new.ok_or("its first write is not the record of that chaincode and version")?;
    let mut written = sets.iter().filter(|set| !set.public.writes.is_empty());
    require(written.all(|set| [LSCC, name].contains(&set.name)), "it writes to another chaincode")?;

    let prior = |key: &str| view.prior_live(KeyRef::public(LSCC, key))?.value;
    let old = prior(name);
    let old = old.as_deref().map(|bytes| ChaincodeData::decode(bytes).unwrap_or_default());
    let (policies, takes_collections) = match (&old, call.is_upgrade) {
        (None, false) => (vec![&new], capabilities.private_data),
        (Some(_), false) => return Err("the chaincode is already deployed"),
        (None, true) => return Err("it upgrades a chaincode that is not deployed"),
        (Some(old), true) => {
            require(old.version != version, "it upgrades to the version that is deployed")?;
            (if capabilities.v1_1 { vec![old, &new] } else { vec![old] }, capabilities.v1_2)
        }
    };
    if takes_collections {
        let key = [name, LSCC_COLLECTIONS_SUFFIX].concat();
        check_collections(&call, (&key, &writes[1..]), prior(&key).as_deref(), capabilities)?;
    } else {
        require(writes.len() == 1, "it writes more than the chaincode's record")?;
    }
    let policies = policies.iter().map(|record| record.instantiation_policy);
    require(
        policies.clone().all(|policy| !policy.is_empty()),
        "an instantiation policy is missing",
    )?;
    Ok(policies.map(Into::into).collect())
}

fn check_collections(
    call: &Call,
    (key, further_writes): (&str, &[Write]),
    old: Option<&[u8]>,
    capabilities: ApplicationCapabilities,
) -> Result<(), Refusal> {
    let written = match further_writes {
        [] => &[][..],
        [write] if write.key == key => write.value,
        _ => return Err("it writes more than the chaincode's record and collections"),
    };
    let argument = call.arguments.get(COLLECTIONS_ARGUMENT).copied();
    require(argument.unwrap_or_default() == written, "it writes other collections than it names")?;
    require(call.is_upgrade || old.is_none(), "the new chaincode already has collections")?;
    let Some(argument) = argument else { return Ok(()) };
    let new = CollectionPackage::decode(argument).map_err(|_| "its collections do not decode")?;
    if !capabilities.v1_2 {
        return Ok(());
    }
    let mut lifetimes = HashMap::default();
    for collection in &new.collections {
        let collection = collection.fixed.as_ref().ok_or("a collection is of an unknown kind")?;
        require(consists_of(collection.name, "_-"), "a collection's name is not allowed")?;
        let is_first = lifetimes.insert(collection.name, collection.block_to_live).is_none();
        require(is_first, "two collections have one name")?;
        let counts_fit = (0..=collection.maximum_peers).contains(&collection.required_peers);
        require(counts_fit, "a collection's peer counts do not fit")?;
        let members = collection.members.as_ref().and_then(|m| m.policy.as_ref()?.rule.as_ref());
        require(members.is_some_and(is_any_of), "a collection's members are not an OR of members")?;
    }
    let old = CollectionPackage::decode(old.unwrap_or_default()).unwrap_or_default().collections;
    let mut old = old.iter().map(|collection| collection.fixed.as_ref());
    let all_stay = old.all(|c| c.is_some_and(|c| lifetimes.get(c.name) == Some(&c.block_to_live)));
    require(all_stay, "it removes a collection or changes its block-to-live")
}

fn is_any_of(rule: &Rule) -> bool {
    match &rule.form {
        Some(RuleForm::OutOf(choice)) => choice.n == 1 && choice.rules.iter().all(is_any_of),
        _ => true,
    }
}

/// Whether `text` is one or more ASCII letters, digits and `punctuation`.
fn consists_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
