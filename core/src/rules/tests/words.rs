//! A reason's text names its evidence.

use super::{EARLIER, HERE};
use crate::rules::{Check, Doubt, Found, PolicyOrigin, RangeChange};
use crate::workload::network::public;

#[test]
fn evidence_is_spelt_out() {
    let change = RangeChange::Key {
        key: public("cc", "k"),
        read: Some(EARLIER),
        found: Found::Deleted(HERE),
    };
    assert_eq!(change.to_string(), r#"it saw key "k" in "cc" at 1:0, which was deleted by 5:0"#);
    assert!(PolicyOrigin::Chaincode { set_at: EARLIER }.to_string().ends_with("set by 1:0"));
    let foreign = Doubt::Foreign { namespace: "cc".into(), check: Check::Reads };
    assert_eq!(foreign.explained(), r#"chaincode "cc" is not among the chaincodes that are held"#);
}
