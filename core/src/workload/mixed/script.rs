//! The contract of `mixed`, which does whatever its arguments say.
//!
//! After the function's name, each argument is one step, such as `put key7 abc`. A key written as
//! `COLLECTION/NAME` is private.

use crate::ledger::Key;
use crate::workload::network::{private, public};
use crate::workload::simulation::{Contract, Simulated, Stub, number, unknown_call};

pub(super) const FUNCTION: &str = "run";

pub(crate) struct Script;

pub(super) fn key(chaincode: &str, name: &str) -> Key {
    match name.split_once('/') {
        Some((collection, name)) => private(chaincode, collection, name),
        None => public(chaincode, name),
    }
}

impl Contract for Script {
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()> {
        let [FUNCTION, steps @ ..] = arguments else { return unknown_call(arguments) };
        let chaincode = stub.chaincode;
        let key = |name| key(chaincode, name);
        for step in steps {
            match step.split(' ').collect::<Vec<_>>()[..] {
                ["get", name] => _ = stub.read(key(name))?,
                ["scan", start, end, limit] => stub.scan(start, end, number(limit)?)?,
                ["put", name, value] => _ = stub.rwset.write(key(name), value),
                ["delete", name] => _ = stub.rwset.delete(key(name)),
                ["purge", name] => _ = stub.rwset.purge(key(name)),
                ["clear-policy", name] => _ = stub.rwset.set_policy(key(name), None),
                ["set-policy", name, policy] if let Ok(policy) = hex::decode(policy) => {
                    stub.rwset.set_policy(key(name), Some(policy));
                }
                _ => return unknown_call(&[step]),
            }
        }
        Ok(())
    }
}
