use super::Channel;
use crate::channel::Policy;
use crate::ledger::proto::{Message, StateData, StateValue};
use crate::ledger::{Code, Transaction};
use crate::rules::{Demands, defined_by};
use crate::workload::network::{private, public};

#[test]
fn only_public_keys_of_the_two_lifecycles_define_a_chaincode() {
    let name = "namespaces/metadata/cc";
    assert_eq!(defined_by(public("_lifecycle", name).as_ref()), Some("cc"));
    assert_eq!(defined_by(public("app", name).as_ref()), None);
    assert_eq!(defined_by(private("lscc", "collection", "cc").as_ref()), None);
}

#[test]
fn a_definition_that_names_no_validation_leaves_it_to_lscc() {
    let mut channel = Channel::new("V2_0");
    channel.define("cc", "vscc", 2);
    channel.deploy("cc", "vscc");
    let nothing = StateData { value: Some(StateValue::Bytes(&[])) }.encode();
    channel.put(public("_lifecycle", "namespaces/fields/cc/ValidationInfo"), &nothing);
    let call = channel.call(&["cc"]);
    assert_eq!(channel.decide(call, None).verdict.code, Code::VALID);
}

impl Channel {
    fn demands(&mut self, chaincode: &str, is_assumed: bool) -> Option<Vec<usize>> {
        let call = self.call(&[chaincode]);
        let block = self.network.order([call]);
        let tx = Transaction::decode(block.parts().envelopes[0]);
        let policies = Demands::new(&self.config).of(&tx, is_assumed, &self.config, self)?;
        Some(policies.iter().map(Policy::address).collect())
    }
}

#[test]
fn what_was_demanded_is_unknown_only_without_a_definition_or_with_an_assumed_plugin() {
    let mut channel = Channel::new("V2_0");
    channel.define("plain", "vscc", 1);
    channel.define("custom", "own", 1);
    for (chaincode, is_assumed, is_known) in [
        ("plain", true, true),
        ("custom", false, true),
        ("custom", true, false),
        ("undefined", false, false),
        ("qscc", false, false),
    ] {
        assert_eq!(channel.demands(chaincode, is_assumed).is_some(), is_known, "{chaincode}");
    }
    let lifecycle = channel.config.lifecycle_policy().address();
    assert_eq!(channel.demands("_lifecycle", false), Some(vec![lifecycle]));

    let mut legacy = Channel::new("V1_3");
    let any_member = legacy.config.any_member_policy().address();
    assert_eq!(legacy.demands("qscc", false), Some(vec![any_member]));
    assert_eq!(legacy.demands("_lifecycle", false), None);
}
