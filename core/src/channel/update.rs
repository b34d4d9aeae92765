//! Whether a new configuration follows from the old one by the update that it carries.
//!
//! Follows Fabric v3.1.5, `common/configtx`.

use std::sync::Arc;

use fabreplay_crypto::{Signed, verify};

use super::tree::{self, Element, ElementId, Elements, Kind, Tree};
use super::{ChannelConfig, ConfigError, Identity, Policy, PolicyResult, Signer, capabilities};
use crate::ledger::proto::{
    ChannelHeader, ConfigUpdate, ConfigUpdateEnvelope, Message, Payload, SignatureHeader,
    header_kind,
};

/// On success, gives an element whose change may or may not be authorised, if there is one.
pub(super) fn check(
    config: &ChannelConfig,
    old: &Tree,
    new: &Tree,
) -> Result<Option<ElementId>, ConfigError> {
    if new.sequence != old.sequence.wrapping_add(1) {
        return Err(ConfigError::Sequence { old: old.sequence, new: new.sequence });
    }
    let signed = signed_update(new)?;
    let update =
        ConfigUpdate::decode(signed.config_update).map_err(ConfigError::decoding("the update"))?;
    if update.channel_id != config.channel_id() {
        return Err(ConfigError::OtherChannel(update.channel_id.into()));
    }
    let mut elements = tree::elements(Some(&old.root))?;
    let read_set = tree::elements(update.read_set.as_ref())?;
    check_reads(&read_set, &elements)?;

    let mut delta = tree::elements(update.write_set.as_ref())?;
    delta.retain(|id, written| version_in(&read_set, id) != Some(written.version()));
    if delta.is_empty() {
        return Err(ConfigError::NoChange);
    }
    let identities = check_signatures(config, &signed)?;
    let signers: Vec<_> = identities
        .iter()
        .map(|(identity, holds)| Signer { identity, signature_holds: *holds })
        .collect();
    // Fabric 1.0 wrote elements with no mod_policy. Only a channel with no orderer capabilities
    // can have been served by it, and the update that adds them repairs those elements.
    let orderer = ElementId::root().member(Kind::Group, "Orderer");
    let capabilities = orderer.member(Kind::Value, capabilities::VALUE_NAME);
    let is_past_1_0 = elements.contains_key(&capabilities) || delta.contains_key(&capabilities);
    let mut doubt = None;
    for (id, &written) in &delta {
        if is_past_1_0 || !written.mod_policy().is_empty() {
            check_mod_policy(id, written.mod_policy())?;
        }
        check_version(id, written.version(), version_in(&elements, id))?;
        // A new element needs no signature of its own: its parent's covers it.
        if let Some(&existing) = elements.get(id)
            && !is_surely_authorised(config, id, existing, &signers)?
        {
            doubt = Some(id.clone());
        }
    }
    elements.append(&mut delta);
    check_result(&elements, new, is_past_1_0)?;
    Ok(doubt)
}

fn version_in(elements: &Elements, id: &ElementId) -> Option<u64> {
    elements.get(id).map(|element| element.version())
}

/// The envelope's own signature, the submitter's, is not checked by a peer.
fn signed_update<'a>(new: &Tree<'a>) -> Result<ConfigUpdateEnvelope<'a>, ConfigError> {
    const WHAT: &str = "the last update";
    let missing = || ConfigError::Missing(WHAT.into());
    let undecodable = ConfigError::decoding(WHAT);
    let envelope = new.last_update.as_ref().ok_or_else(missing)?;
    let payload = Payload::decode(envelope.payload).map_err(&undecodable)?;
    let header = payload.header.ok_or_else(missing)?;
    match ChannelHeader::decode(header.channel_header).map_err(&undecodable)?.kind {
        header_kind::CONFIG_UPDATE => {
            ConfigUpdateEnvelope::decode(payload.data).map_err(undecodable)
        }
        other => Err(ConfigError::NotAnUpdate(other)),
    }
}

fn check_reads(read_set: &Elements, current: &Elements) -> Result<(), ConfigError> {
    for (id, read) in read_set {
        if version_in(current, id) != Some(read.version()) {
            return Err(ConfigError::StaleRead {
                element: id.to_string(),
                version: read.version(),
            });
        }
    }
    Ok(())
}

/// Each signer, and whether its signature holds.
fn check_signatures(
    config: &ChannelConfig,
    signed: &ConfigUpdateEnvelope,
) -> Result<Vec<(Arc<Identity>, bool)>, ConfigError> {
    let mut signers = Vec::new();
    for claim in &signed.signatures {
        let header = SignatureHeader::decode(claim.signature_header)
            .map_err(ConfigError::decoding("a signature header of the update"))?;
        let identity = config.identity(header.creator);
        let holds = identity.verifier().is_some_and(|(key, hash)| {
            let parts = [claim.signature_header, signed.config_update, &[]];
            verify(&Signed { key, hash, parts, signature: claim.signature })
        });
        signers.push((identity, holds));
    }
    Ok(signers)
}

fn check_mod_policy(id: &ElementId, mod_policy: &str) -> Result<(), ConfigError> {
    if !mod_policy.strip_prefix('/').unwrap_or(mod_policy).split('/').all(tree::is_legal_name) {
        let element = id.to_string();
        return Err(ConfigError::IllegalModPolicy { element, mod_policy: mod_policy.into() });
    }
    Ok(())
}

fn check_version(id: &ElementId, version: u64, current: Option<u64>) -> Result<(), ConfigError> {
    if version != current.map_or(0, |current| current.wrapping_add(1)) {
        return Err(ConfigError::WrongVersion { element: id.to_string(), version });
    }
    Ok(())
}

fn is_surely_authorised(
    config: &ChannelConfig,
    id: &ElementId,
    existing: Element,
    signers: &[Signer],
) -> Result<bool, ConfigError> {
    let policy = match existing.mod_policy() {
        absolute if absolute.starts_with('/') => Policy::at_path(absolute),
        relative => Policy::at_path(&format!("{}/{relative}", id.policy_scope())),
    };
    match config.evaluate(&policy, signers) {
        PolicyResult::Met => Ok(true),
        PolicyResult::Unknown => Ok(false),
        PolicyResult::NotMet => Err(ConfigError::Unauthorised {
            element: id.to_string(),
            why: config.explain(&policy, signers).to_string(),
        }),
    }
}

/// Compares the new tree with what can be reached from the root of the updated elements. An
/// element that its group no longer lists has been removed.
fn check_result(updated: &Elements, new: &Tree, repairs: bool) -> Result<(), ConfigError> {
    let mut claimed = tree::elements(Some(&new.root))?;
    let mut pending = vec![ElementId::root()];
    while let Some(id) = pending.pop() {
        match (updated.get(&id), claimed.remove(&id)) {
            (Some(&expected), Some(found)) if is_same(expected, found, repairs) => {
                let members = expected.members().into_iter();
                pending.extend(members.map(|(kind, name, _)| id.member(kind, name)));
            }
            _ => return Err(ConfigError::NotTheResult(id.to_string())),
        }
    }
    claimed.keys().next().map_or(Ok(()), |extra| Err(ConfigError::NotTheResult(extra.to_string())))
}

/// Leaves a group's members aside.
fn is_same(expected: Element, found: Element, repairs_mod_policy: bool) -> bool {
    let mod_policy = match expected.mod_policy() {
        "" if repairs_mod_policy => "Admins",
        given => given,
    };
    let same_content = match (expected, found) {
        (Element::Value(expected), Element::Value(found)) => expected.value == found.value,
        (Element::Policy(expected), Element::Policy(found)) => expected.policy == found.policy,
        _ => true,
    };
    same_content && found.version() == expected.version() && found.mod_policy() == mod_policy
}
