//! The execute phase: runs a contract against some state and records what it touches.

use std::mem;

use super::network::{Draft, RwSet, Scan, public, sequence_key};
use crate::ledger::{Key, KeyRange, KeyRef, Version};

/// In a list of arguments, this one is followed by another chaincode's name and its arguments.
/// Every contract makes that call after its own work.
pub(crate) const THEN_CALL: &str = "then-call";

/// Why a simulation gave no result.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct SimulationError(pub String);

pub(crate) type Simulated<T> = Result<T, SimulationError>;

/// The state at one height, wherever it is kept.
pub(crate) trait StateReader {
    /// A live key's version and value. Of a private key, the value's hash.
    fn get(&self, key: KeyRef) -> Simulated<Option<(Version, Vec<u8>)>>;

    /// The first `limit` live keys of a range, in order.
    fn scan(&self, range: KeyRange, limit: usize) -> Simulated<Vec<(String, Version)>>;
}

pub(crate) trait Contract {
    /// By custom the first argument names a function.
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()>;
}

/// What a running contract sees. As in Fabric, it does not read its own writes.
pub(crate) struct Stub<'a> {
    state: &'a dyn StateReader,
    draft: &'a Draft,
    pub chaincode: &'a str,
    pub rwset: RwSet,
}

/// The read-write set of a draft's call. Every chaincode that it reaches runs `contract`.
pub(crate) fn simulate(
    contract: &dyn Contract,
    state: &dyn StateReader,
    draft: &Draft,
) -> Simulated<RwSet> {
    let arguments: Vec<_> = draft.arguments.iter().map(String::as_str).collect();
    let mut stub = Stub { state, draft, chaincode: &draft.chaincode, rwset: RwSet::default() };
    let mut is_first = true;
    for mut call in arguments.split(|&argument| argument == THEN_CALL) {
        if !mem::take(&mut is_first) {
            (stub.chaincode, call) = match call {
                [chaincode, rest @ ..] => (*chaincode, rest),
                [] => return unknown_call(&arguments),
            };
        }
        stub.read(sequence_key(stub.chaincode))?;
        contract.invoke(&mut stub, call)?;
    }
    Ok(stub.rwset)
}

pub(super) fn unknown_call<T>(arguments: &[&str]) -> Simulated<T> {
    Err(SimulationError(format!("the contract cannot be called with {arguments:?}")))
}

pub(super) fn number<T: std::str::FromStr>(text: &str) -> Simulated<T> {
    text.parse().map_err(|_| SimulationError(format!("{text:?} is not a number")))
}

impl Stub<'_> {
    pub fn transaction_id(&self) -> String {
        self.draft.id()
    }

    pub fn read(&mut self, key: Key) -> Simulated<Option<Vec<u8>>> {
        let (version, value) = self.state.get(key.as_ref())?.unzip();
        self.rwset.read(key, version);
        Ok(value)
    }

    /// Reads a public key of the running chaincode.
    pub fn get(&mut self, name: &str) -> Simulated<Option<Vec<u8>>> {
        self.read(public(self.chaincode, name))
    }

    /// Writes a public key of the running chaincode.
    pub fn put(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        self.rwset.write(public(self.chaincode, name), value);
    }

    /// Steps through a range, and stops early at `limit` keys. An empty `end` is no end.
    pub fn scan(&mut self, start: &str, end: &str, limit: usize) -> Simulated<()> {
        let namespace = self.chaincode;
        let bound = Some(end.as_bytes()).filter(|end| !end.is_empty());
        let range = KeyRange { namespace, start: start.as_bytes(), end: bound };
        let seen = self.state.scan(range, limit)?;
        let stopped_at = seen.last().filter(|_| seen.len() == limit);
        self.rwset.scan(Scan {
            namespace: namespace.into(),
            start: start.into(),
            end: stopped_at.map_or(end, |(key, _)| key).into(),
            exhausted: stopped_at.is_none(),
            seen,
        });
        Ok(())
    }
}
