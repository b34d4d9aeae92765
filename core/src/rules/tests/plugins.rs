use super::{Channel, EARLIER};
use crate::rules::{PluginCall, Plugins, Reason, ValidationPlugin};
use crate::workload::network::public;

/// Refuses every call, with what it saw.
struct Witness(Vec<u8>);

impl ValidationPlugin for Witness {
    fn validate(&self, call: &PluginCall) -> Result<(), String> {
        let writes = Vec::from_iter(call.writes().map(|(key, value)| (key, value.is_some())));
        let state = ["k", "read", "unlisted"].map(|key| call.state(key).is_some());
        Err(format!("{} {writes:?} {state:?}", call.creator() == self.0))
    }
}

#[test]
fn a_plugin_sees_the_creator_the_writes_and_only_listed_keys() {
    let mut channel = Channel::new("V2_0");
    channel.define("cc", "witness", 1);
    ["k", "read", "unlisted"].iter().for_each(|key| channel.put(public("cc", key), b"old"));
    let mut call = channel.call(&["cc"]);
    call.rwset.read(public("cc", "read"), Some(EARLIER)).write(public("cc", "emptied"), "");
    let plugins =
        Plugins::default().with("witness", Witness(call.creator.member.serialized.clone()));
    let reason = channel.decide_by([call], None, (&plugins, false)).verdict.reason.unwrap();
    let Reason::PluginRefused { message, .. } = *reason else { panic!("{reason}") };
    assert_eq!(message, r#"true [("emptied", false), ("k", true)] [true, true, false]"#);
}

#[test]
fn only_a_name_that_the_user_bound_to_the_standard_logic_is_taken_on_trust() {
    let plugins = Plugins::default().with("own", Witness(Vec::new()));
    let plugins = plugins.with_standard("renamed").with_standard("vscc");
    assert_eq!(Vec::from_iter(plugins.taken_for_standard()), ["renamed"]);
    assert_eq!(format!("{plugins:?}"), r#"{"own", "renamed", "vscc"}"#);
}
