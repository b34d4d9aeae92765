use super::{Channel, EARLIER, lscc_record};
use crate::ledger::proto::{ChaincodeId, ChaincodeSpec, InvocationSpec, Message};
use crate::ledger::{Code, Version};
use crate::rules::{Caveat, KeyName, Plugins, Reason, summarise};
use crate::workload::network::{Draft, RwSet, Signers, public};

const UNENDORSED: Code = Code::ENDORSEMENT_POLICY_FAILURE;
const UNDEFINED: Code = Code::INVALID_CHAINCODE;

/// Real peers take namespaces in random order, and have been seen to record either code.
#[test]
fn of_a_missing_definition_and_an_unmet_policy_the_recorded_one_stands() {
    let mut channel = Channel::new("V2_0");
    channel.define("both", "vscc", 2);
    for chaincodes in [["both", "undefined"], ["undefined", "both"]] {
        for (recorded, expected) in [
            (Some(UNENDORSED), UNENDORSED),
            (Some(UNDEFINED), UNDEFINED),
            (Some(Code::VALID), UNDEFINED),
            (None, UNDEFINED),
        ] {
            let call = channel.call(&chaincodes);
            let verdict = channel.decide(call, recorded).verdict;
            assert_eq!((verdict.code, verdict.caveat), (expected, Some(Caveat::EitherCode.into())));
        }
    }
}

#[test]
fn a_policy_change_blocks_its_key_only_if_its_namespace_was_endorsed() {
    let mut channel = Channel::new("V2_0");
    channel.define("plain", "vscc", 1);
    channel.define("custom", "own", 1);
    channel.define("both", "vscc", 2);
    for (chaincodes, recorded, blocks) in [
        (&["plain", "both"][..], UNENDORSED, true),
        (&["both"], UNENDORSED, false),
        (&["custom"], Code::VALID, true),
        (&["custom"], UNENDORSED, false),
    ] {
        let (mut call, key) = (channel.call(chaincodes), public(chaincodes[0], "k"));
        call.rwset.set_policy(key.clone(), Some(Signers::peers(1, [0]).encode()));
        let decision = channel.decide(call, Some(recorded));
        assert_eq!(decision.verdict.code, recorded);
        assert_eq!(decision.verdict.is_assumed(), chaincodes == ["custom"]);
        assert_eq!(decision.blocked_keys, Vec::from_iter(blocks.then_some(key)), "{chaincodes:?}");
    }
}

#[test]
fn an_id_is_held_only_if_the_other_voters_endorse_too() {
    use crate::rules::hearing::{Hearing, Stage};

    for (stage, holds) in [(Stage::Policy, false), (Stage::Listed, false), (Stage::Conflict, true)]
    {
        let (mut ours, mut theirs) = (Hearing::new(None, false), Hearing::new(None, false));
        ours.holds_id = true;
        ours.blocked_keys.push(((Stage::Listed, 0), public("cc", "k")));
        theirs.object((stage, 0), Reason::NoProposal.into());
        let decision = ours.close([&theirs.vote]);
        assert_eq!((decision.holds_id, !decision.blocked_keys.is_empty()), (holds, holds));
    }
}

#[test]
fn below_v2_only_a_custom_peer_may_have_a_namespace_with_no_record() {
    let mut channel = Channel::new("V1_3");
    channel.deploy("plain", "vscc");
    channel.deploy("custom", "own");
    for (invoked, expected) in [("plain", Code::INVALID_OTHER_REASON), ("custom", Code::VALID)] {
        let call = channel.call(&[invoked, "unrecorded"]);
        assert_eq!(channel.decide(call, Some(Code::VALID)).verdict.code, expected);
    }
}

impl Channel {
    fn upgrade(&mut self, name: &str) -> Draft {
        let chaincode_id = Some(ChaincodeId { path: "", name, version: "2" });
        let spec = Some(ChaincodeSpec { language: 1, chaincode_id, input: None, timeout: 0 });
        let spec = String::from_utf8(InvocationSpec { spec }.encode()).unwrap();
        let mut rwset = RwSet::default();
        rwset.write(public("lscc", name), lscc_record(name, "2", "vscc"));
        let arguments = vec!["upgrade".into(), "test".into(), spec];
        Draft { arguments, ..self.network.draft("lscc", rwset) }
    }
}

#[test]
fn an_upgrade_whose_record_is_blocked_by_a_policy_change_voids_nothing() {
    let mut channel = Channel::new("V1_3");
    ["cc", "other"].iter().for_each(|name| channel.deploy(name, "vscc"));
    for (blocks, expected) in [(false, Code::CHAINCODE_VERSION_CONFLICT), (true, Code::VALID)] {
        let mut drafts = [channel.call(&["cc"]), channel.upgrade("other"), channel.upgrade("cc")];
        if blocks {
            drafts[1].rwset.set_policy(public("lscc", "cc"), Some(Signers::peers(1, [0]).encode()));
        }
        let decision = channel.decide_by(drafts, None, (&Plugins::default(), false));
        assert_eq!(decision.verdict.code, expected);
    }
}

#[test]
fn a_trusted_conflict_gets_evidence_only_of_its_own_kind() {
    let mut channel = Channel::new("V2_0");
    for (flag, has_reason) in
        [(Code::MVCC_READ_CONFLICT, true), (Code::PHANTOM_READ_CONFLICT, false)]
    {
        let mut call = channel.call(&["cc"]);
        call.rwset.read(public("cc", "absent"), Some(EARLIER));
        let verdict = channel.decide_by([call], Some(flag), (&Plugins::default(), true)).verdict;
        assert_eq!((verdict.code, verdict.reason.is_some()), (flag, has_reason));
    }
}

#[test]
fn results_that_fit_the_degree_have_no_summary() {
    let results = [b"a", b"b", b"c"].map(|name| (KeyName::from_slice(name), Version::new(1, 0)));
    assert_eq!(summarise(&results, 3), None);
    assert_eq!(summarise(&results, 2).map(|(level, top)| (level, top.len())), Some((1, 1)));
}
