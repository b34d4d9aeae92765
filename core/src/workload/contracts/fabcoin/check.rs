//! Fabcoin's rules, as a validation plug-in. It is also the example to copy for one of your own.

use std::collections::{BTreeMap, BTreeSet};

use fabreplay_crypto::{MessageHash, PublicKey, Signed, verify};

use super::{CENTRAL_BANK, Coin, Request, json, output_key, signed_parts};
use crate::rules::{PluginCall, ValidationPlugin};

/// Checks that coins are minted only by the central bank, and spent only by their owners.
///
/// A coin spent twice in one block passes here, and then fails as any stale read does.
///
/// ```
/// use fabreplay_core::Plugins;
/// use fabreplay_core::workload::fabcoin::{FabcoinPlugin, PLUGIN_NAME};
///
/// let plugins = Plugins::default().with(PLUGIN_NAME, FabcoinPlugin);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct FabcoinPlugin;

type Checked<T = ()> = Result<T, String>;

impl ValidationPlugin for FabcoinPlugin {
    fn validate(&self, call: &PluginCall) -> Checked {
        // A key's own policy could freeze somebody else's coin.
        require(!call.has_other_writes(), "it writes key policies or private data")?;
        let arguments: Result<Vec<_>, _> =
            call.arguments().into_iter().map(str::from_utf8).collect();
        let arguments = arguments.map_err(|_| "an argument is not text")?;
        let (function, text, signatures) = match arguments[..] {
            ["init", bank] => return init(call, bank),
            [function @ ("mint" | "spend"), text, ref signatures @ ..] => {
                (function, text, signatures)
            }
            _ => return Err("the call is none of init, mint and spend".into()),
        };
        let request: Request = serde_json::from_str(text)
            .map_err(|error| format!("the request is malformed: {error}"))?;
        require(request.outputs.iter().all(|coin| coin.amount > 0), "an output has no value")?;
        writes_follow(call, &request)?;
        let signers =
            if function == "mint" { mint(call, &request) } else { spend(call, &request) }?;

        require(signatures.len() == signers.len(), "there is not one signature for each party")?;
        let parts = signed_parts(call.transaction_id(), text, call.namespace());
        let mut claims = signers.iter().zip(signatures);
        require(
            claims.all(|(key, signature)| has_signed(key, parts, signature)),
            "a signature fails",
        )
    }
}

fn init(call: &PluginCall, bank: &str) -> Checked {
    require(read(call, CENTRAL_BANK)?.is_none(), "the central bank is named already")?;
    // Or it could be a coin that nobody minted.
    require(public_key(bank).is_some(), "the central bank is not a public key")?;
    let names_the_bank = call.writes().eq([(CENTRAL_BANK, Some(bank.as_bytes()))]);
    require(names_the_bank, "the writes are not those of the request")
}

/// Returns the key that must sign.
fn mint(call: &PluginCall, request: &Request) -> Checked<Vec<String>> {
    require(request.inputs.is_empty(), "a mint has inputs")?;
    let bank = read(call, CENTRAL_BANK)?.ok_or("no central bank is named")?;
    Ok(vec![String::from_utf8_lossy(&bank).into()])
}

/// Returns the keys that must sign.
fn spend(call: &PluginCall, request: &Request) -> Checked<Vec<String>> {
    let distinct: BTreeSet<_> = request.inputs.iter().collect();
    require(!distinct.is_empty(), "a spend has no inputs")?;
    require(distinct.len() == request.inputs.len(), "an input is listed twice")?;
    let mut inputs: Vec<Coin> = Vec::new();
    for key in &request.inputs {
        let coin = read(call, key)?.and_then(|stored| serde_json::from_slice(&stored).ok());
        inputs.push(coin.ok_or("an input is not an unspent coin")?);
    }
    let mut coins = inputs.iter().chain(&request.outputs);
    require(coins.all(|coin| coin.label == inputs[0].label), "the labels differ")?;
    let total = |coins: &[Coin]| coins.iter().map(|coin| u128::from(coin.amount)).sum::<u128>();
    require(total(&inputs) == total(&request.outputs), "the outputs do not add up to the inputs")?;
    Ok(inputs.into_iter().map(|coin| coin.owner).collect())
}

/// The inputs are deleted, the outputs are made under the transaction's id, and that is all.
fn writes_follow(call: &PluginCall, request: &Request) -> Checked {
    let mut due: BTreeMap<_, _> = request.inputs.iter().map(|key| (key.clone(), None)).collect();
    for (index, coin) in request.outputs.iter().enumerate() {
        due.insert(output_key(call.transaction_id(), index), Some(json(coin).into_bytes()));
    }
    let all_due = call.writes().all(|(key, value)| due.remove(key) == Some(value.map(Vec::from)));
    require(all_due && due.is_empty(), "the writes are not those of the request")
}

/// A value is of the previous block. Only a recorded read ensures that it still stands.
fn read(call: &PluginCall, key: &str) -> Checked<Option<Vec<u8>>> {
    require(call.reads().any(|read| read == key), "a key that the request needs was not read")?;
    Ok(call.state(key))
}

fn public_key(text: &str) -> Option<PublicKey> {
    PublicKey::from_spki(&hex::decode(text).ok()?).ok()
}

fn has_signed(key: &str, parts: [&[u8]; 3], signature: &str) -> bool {
    public_key(key).zip(hex::decode(signature).ok()).is_some_and(|(key, signature)| {
        verify(&Signed { key: &key, hash: MessageHash::Sha256, parts, signature: &signature })
    })
}

fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
