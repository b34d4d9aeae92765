mod opening;
mod past;
mod peers;
mod stories;

use std::collections::BTreeMap;
use std::path::Path;

use super::{Event, HistoryOptions, KeyState, Keys, Ledger};
use crate::Options;

/// A chaincode, and one of its collections or none.
type Scope = (String, Option<String>);

fn open(path: &Path) -> Ledger {
    Ledger::open(&[path.into()], &Options::default()).unwrap()
}

fn state(ledger: &Ledger, keys: &Keys, at: Option<u64>) -> Vec<KeyState> {
    ledger.state(keys, at).unwrap().map(Result::unwrap).collect()
}

fn history(ledger: &Ledger, keys: &Keys, options: &HistoryOptions) -> Vec<Event> {
    ledger.history(keys, options).unwrap().map(Result::unwrap).collect()
}

fn in_ledger_order() -> HistoryOptions {
    HistoryOptions { oldest_first: true, ..HistoryOptions::default() }
}

fn scopes(ledger: &Ledger) -> Vec<(Scope, Keys)> {
    let mut scopes = Vec::new();
    for (chaincode, collections) in ledger.chaincodes() {
        scopes.push(((chaincode.clone(), None), Keys::with_prefix(&chaincode, b"")));
        for collection in collections {
            let keys = Keys::collection(&chaincode, &collection);
            scopes.push(((chaincode.clone(), Some(collection)), keys));
        }
    }
    scopes
}

/// Without the scopes that are empty.
fn whole_state(ledger: &Ledger, at: Option<u64>) -> BTreeMap<Scope, Vec<KeyState>> {
    let states = scopes(ledger).into_iter().map(|(scope, keys)| (scope, state(ledger, &keys, at)));
    states.filter(|(_, keys)| !keys.is_empty()).collect()
}
