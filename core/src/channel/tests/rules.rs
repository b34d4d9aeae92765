//! Rules that have no reference answers: defaults, capabilities and what cannot be judged.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::reference::{CHANNEL, config, inputs};
use crate::channel::PolicyResult::{Met, NotMet, Unknown};
use crate::channel::{
    ApplicationCapabilities, ChannelConfig, ConfigError, IdentityProblem, Policy, PolicyResult,
    Signer,
};
use crate::ledger::proto::{
    Capabilities, Capability, ConfigEnvelope, ConfigGroup, ConfigSignature, ConfigUpdateEnvelope,
    ConfigValue, Envelope, IdemixIdentity, IdemixMspConfig, Message, MspConfig, Payload,
    SerializedIdentity, SignatureHeader,
};

fn kept<'a>(message: &impl Message<'a>) -> &'static [u8] {
    message.encode().leak()
}

/// A case's configuration with a change to its tree.
fn edited(table: &str, name: &str, edit: impl FnOnce(&mut ConfigGroup<'static>)) -> Vec<u8> {
    let mut envelope = ConfigEnvelope::decode(inputs(table, name)[0]).unwrap();
    edit(envelope.config.as_mut().unwrap().channel_group.as_mut().unwrap());
    envelope.encode()
}

/// The organisations A, B and C, after a change.
fn three(edit: impl FnOnce(&mut ConfigGroup<'static>)) -> Result<ChannelConfig, ConfigError> {
    ChannelConfig::from_envelope(CHANNEL, &edited("policies", "three organisations", edit))
}

fn group<'t>(root: &'t mut ConfigGroup<'static>, path: &str) -> &'t mut ConfigGroup<'static> {
    path.split('/').fold(root, |parent, name| parent.groups.get_mut(name).unwrap())
}

fn set<'a>(group: &mut ConfigGroup<'static>, name: &'static str, value: &impl Message<'a>) {
    group.values.insert(name, ConfigValue { version: 0, value: kept(value), mod_policy: "Admins" });
}

fn set_capability(group: &mut ConfigGroup<'static>, name: &'static str) {
    set(group, "Capabilities", &Capabilities { names: BTreeMap::from([(name, Capability {})]) });
}

fn make_idemix(organisation: &mut ConfigGroup<'static>, name: &'static str) {
    set(organisation, "MSP", &MspConfig { kind: 1, config: kept(&IdemixMspConfig { name }) });
}

fn idemix_identity(msp_id: &'static str) -> &'static [u8] {
    kept(&SerializedIdentity {
        msp_id,
        id_bytes: kept(&IdemixIdentity { nym_x: b"x", nym_y: b"y" }),
    })
}

/// A peer of each of A, B and C.
fn peers() -> [&'static [u8]; 3] {
    inputs("policies", "All with 3 of 3")[1..].try_into().unwrap()
}

fn client_of_a() -> &'static [u8] {
    inputs("policies", "a client, a revoked peer and a foreign CA")[1]
}

fn evaluate(config: &ChannelConfig, policy: &Policy, serialized: &[&[u8]]) -> PolicyResult {
    let identities: Vec<_> = serialized.iter().map(|bytes| config.identity(bytes)).collect();
    let signer = |identity| Signer { identity, signature_holds: identity.verifier().is_some() };
    config.evaluate(policy, &identities.iter().map(Arc::as_ref).map(signer).collect::<Vec<_>>())
}

#[test]
fn a_capability_implies_the_lower_ones() {
    for (name, [v1_1, private_data, v1_2, v1_3, v2_0]) in [
        ("V1_1_RESOURCETREE_EXPERIMENTAL", [0, 0, 0, 0, 0]),
        ("V1_1", [1, 0, 0, 0, 0]),
        ("V1_1_PVTDATA_EXPERIMENTAL", [0, 1, 0, 0, 0]),
        ("V1_2", [1, 1, 1, 0, 0]),
        ("V1_3", [1, 1, 1, 1, 0]),
        ("V1_4_2", [1, 1, 1, 1, 0]),
        ("V2_0", [1, 1, 1, 1, 1]),
        ("V2_5", [1, 1, 1, 1, 1]),
    ]
    .map(|(name, bits)| (name, bits.map(|bit| bit == 1)))
    {
        let config = three(|root| set_capability(group(root, "Application"), name)).unwrap();
        let expected = ApplicationCapabilities { v1_1, private_data, v1_2, v1_3, v2_0 };
        assert_eq!(config.capabilities(), expected, "{name}");
    }
}

#[test]
fn an_unknown_capability_is_not_judged_even_beside_unknown_values() {
    let in_channel = three(|root| {
        set_capability(root, "V4_0");
        set(root, "Future", &Capability {});
    });
    assert!(in_channel.unwrap_err().cannot_judge());
    let in_application = three(|root| set_capability(group(root, "Application"), "V4_0"));
    assert!(in_application.unwrap_err().cannot_judge());
}

#[test]
fn a_channel_needs_a_legal_name_and_an_application_or_consortiums() {
    let envelope = inputs("policies", "three organisations")[0];
    for name in ["", "Test", "tesT", "1st", "a_b", "a/b"] {
        let error = ChannelConfig::from_envelope(name, envelope).unwrap_err();
        assert_eq!(error, ConfigError::IllegalChannelId(name.into()));
    }
    let error = three(|root| _ = root.groups.remove("Application")).unwrap_err();
    assert_eq!(error, ConfigError::Missing("/Channel/Application".into()));
    assert!(config("layouts", "consortiums").is_system_channel());
    assert!(!config("layouts", "plain, V2_0").is_system_channel());
}

#[test]
fn the_lifecycle_policy_falls_back_to_members_of_most_organisations() {
    let [a, b, _] = peers();
    let config = three(|_| {}).unwrap();
    assert_eq!(evaluate(&config, config.lifecycle_policy(), &[client_of_a(), b]), Met);
    assert_eq!(evaluate(&config, config.lifecycle_policy(), &[client_of_a(), a]), NotMet);

    let config = three(|root| {
        let policies = &mut group(root, "Application").policies;
        policies.insert("LifecycleEndorsement", policies["Any"].clone());
    })
    .unwrap();
    assert_eq!(evaluate(&config, config.lifecycle_policy(), &[a]), Met);
}

#[test]
fn an_implicit_collection_needs_its_organisations_endorsement_or_else_a_member() {
    let [a, b, _] = peers();
    let results = |config: ChannelConfig| {
        assert!(["O", "OrgA"].iter().all(|id| config.implicit_collection_policy(id).is_none()));
        let policy = config.implicit_collection_policy("A").unwrap();
        [a, client_of_a(), b].map(|signer| evaluate(&config, policy, &[signer]))
    };
    assert_eq!(results(three(|_| {}).unwrap()), [Met, NotMet, NotMet]);
    let without = three(|root| _ = group(root, "Application/OrgA").policies.remove("Endorsement"));
    assert_eq!(results(without.unwrap()), [Met, Met, NotMet]);
}

#[test]
fn any_member_means_a_member_of_an_application_organisation() {
    let [a, _, c] = peers();
    let config = three(|root| {
        let moved = group(root, "Application").groups.remove("OrgC").unwrap();
        group(root, "Orderer").groups.insert("OrgC", moved);
    })
    .unwrap();
    assert_eq!(config.identity(c).validity(), Ok(()));
    assert_eq!(
        [a, c].map(|it| evaluate(&config, config.any_member_policy(), &[it])),
        [Met, NotMet]
    );
}

#[test]
fn an_idemix_signer_matters_only_where_the_answer_hinges_on_it() {
    let ([a, b, _], idemix) = (peers(), idemix_identity("C"));
    let config = three(|root| make_idemix(group(root, "Application/OrgC"), "C")).unwrap();
    assert!(config.identity(idemix).is_idemix());
    let two_of_three = config.lifecycle_policy();
    assert_eq!(evaluate(&config, two_of_three, &[idemix, a, b]), Met);
    assert_eq!(evaluate(&config, two_of_three, &[idemix, a]), Unknown);
    assert_eq!(evaluate(&config, two_of_three, &[idemix, idemix]), NotMet);
    assert_eq!(evaluate(&config, two_of_three, &[idemix; 100]), Unknown);
    let any_peer = Policy::at_path("/Channel/Application/Any");
    assert_eq!(evaluate(&config, &any_peer, &[idemix]), NotMet);
}

#[test]
fn a_certificate_is_no_identity_of_an_idemix_msp() {
    let config = three(|root| make_idemix(group(root, "Application/OrgC"), "C")).unwrap();
    assert_eq!(config.identity(peers()[2]).validity(), Err(IdentityProblem::Malformed));
}

#[test]
fn an_update_that_only_an_idemix_admin_signed_is_not_judged() {
    let with_idemix = |root: &mut _| make_idemix(group(root, "Orderer/OrgO"), "O");
    let before = edited("updates", "before the updates", with_idemix);
    let before = ChannelConfig::from_envelope(CHANNEL, &before).unwrap();
    let signed_by = |case, creator| {
        let unsigned = edited("updates", case, with_idemix);
        let mut envelope = ConfigEnvelope::decode(&unsigned).unwrap();
        let mut payload = Payload::decode(envelope.last_update.unwrap().payload).unwrap();
        let mut update = ConfigUpdateEnvelope::decode(payload.data).unwrap();
        let signature_header = kept(&SignatureHeader { creator, nonce: b"n" });
        update.signatures = vec![ConfigSignature { signature_header, signature: b"s" }];
        payload.data = kept(&update);
        envelope.last_update = Some(Envelope { payload: kept(&payload), signature: b"" });
        before.updated(&envelope.encode()).unwrap_err()
    };
    assert!(signed_by("a changed value", idemix_identity("O")).cannot_judge());
    assert!(!signed_by("a changed value", idemix_identity("A")).cannot_judge());
    assert!(!signed_by("a malformed result", idemix_identity("O")).cannot_judge());
}

#[test]
fn judged_identities_outlive_an_update_only_if_the_msps_are_unchanged() {
    let before = config("updates", "before the updates");
    let [_, _, c] = peers();
    let after = |case| before.updated(inputs("updates", case)[0]).unwrap();
    assert_eq!((before.sequence(), after("a changed value").sequence()), (3, 4));
    assert!(Arc::ptr_eq(&before.identity(c), &after("a changed value").identity(c)));
    assert_eq!(before.identity(c).validity(), Ok(()));
    let removed = after("a removed organisation").identity(c);
    assert_eq!(removed.validity(), Err(IdentityProblem::UnknownMsp));
}
