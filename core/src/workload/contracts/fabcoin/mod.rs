//! Fabcoin, the currency of the Fabric paper: coins that are minted, and spent whole.
//!
//! A call is `mint` or `spend`, a JSON request, and a signature for each party that must agree to
//! it: the central bank, or the owner of each input. `init` names the central bank, once.

mod check;
#[cfg(test)]
mod tests;
mod wallets;

pub use check::FabcoinPlugin;
use serde::{Deserialize, Serialize};
pub(super) use wallets::application;

use crate::workload::network::public;
use crate::workload::simulation::{Contract, Simulated, Stub, unknown_call};

/// The name by which a chaincode definition asks for Fabcoin's validation.
pub const PLUGIN_NAME: &str = "fabcoin";
/// Holds the central bank's public key.
const CENTRAL_BANK: &str = "central-bank";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Coin {
    amount: u64,
    /// A public key, as a `SubjectPublicKeyInfo` in hex.
    owner: String,
    label: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct Request {
    /// The keys of the coins to spend.
    inputs: Vec<String>,
    outputs: Vec<Coin>,
}

fn output_key(transaction_id: &str, index: usize) -> String {
    format!("{transaction_id}.{index}")
}

/// What a party signs. The id depends on the nonce, so a signature serves one transaction only,
/// and with the chaincode's name one currency only. A request's JSON shows where it ends.
fn signed_parts<'a>(
    transaction_id: &'a str,
    request: &'a str,
    chaincode: &'a str,
) -> [&'a [u8]; 3] {
    [transaction_id, request, chaincode].map(str::as_bytes)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("coins and requests hold only numbers, text and lists")
}

/// It only records the effect of a request. Judging it is left to the validation plug-in.
struct Fabcoin;

impl Contract for Fabcoin {
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()> {
        match *arguments {
            ["init", bank] => {
                stub.get(CENTRAL_BANK)?;
                stub.put(CENTRAL_BANK, bank);
            }
            ["mint" | "spend", request, ..] => {
                let Ok(Request { inputs, outputs }) = serde_json::from_str(request) else {
                    return unknown_call(arguments);
                };
                if inputs.is_empty() {
                    stub.get(CENTRAL_BANK)?;
                }
                for input in &inputs {
                    stub.get(input)?;
                    stub.rwset.delete(public(stub.chaincode, input));
                }
                let id = stub.transaction_id();
                for (index, coin) in outputs.iter().enumerate() {
                    stub.put(&output_key(&id, index), json(coin));
                }
            }
            _ => return unknown_call(arguments),
        }
        Ok(())
    }
}
