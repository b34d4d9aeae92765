//! The arguments with which `state` and `history` choose keys and shape their answer.

use std::ffi::OsString;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use fabreplay_core::Hash;
use fabreplay_core::query::{Keys, Ledger};

use crate::notation::parse_key;
use crate::output::{self, Question};

pub const NOTATION_HELP: &str = r#"Keys:
  A composite key is a list, '["type","attribute"]', and a shorter list is a prefix of it.
  \xNN is a byte, \u{N} a character, and \\ a backslash. Keys are shown as they are typed."#;

#[derive(Args)]
pub struct KeyArgs {
    /// The chaincode whose keys to look at
    chaincode: String,

    /// One key [default: every key]
    #[arg(value_parser = key_parser(), conflicts_with_all = ["prefix", "hash"])]
    key: Option<Key>,

    /// The keys that start with P
    #[arg(long, value_name = "P", value_parser = key_parser())]
    #[arg(conflicts_with_all = ["collection", "hash"])]
    prefix: Option<Key>,

    /// Look in this private-data collection, of which a ledger holds only hashes
    #[arg(long, value_name = "NAME")]
    collection: Option<String>,

    /// The private key with this SHA-256
    #[arg(long, value_name = "HEX", requires = "collection", value_parser = hash)]
    hash: Option<Hash>,

    /// List no more than N
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,

    /// Print the answer as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
pub struct Key(pub Vec<u8>);

pub fn key_parser() -> impl TypedValueParser<Value = Key> {
    OsStringValueParser::new().try_map(|text: OsString| parse_key(text.as_encoded_bytes()).map(Key))
}

fn hash(text: &str) -> Result<Hash, &'static str> {
    hex::FromHex::from_hex(text).map_err(|_| "a hash has 64 hexadecimal digits")
}

impl KeyArgs {
    pub fn keys(&self) -> Keys {
        let chaincode = &self.chaincode;
        match (&self.collection, &self.key, &self.hash) {
            (Some(collection), Some(Key(key)), _) => Keys::private(chaincode, collection, key),
            (Some(collection), None, Some(hash)) => Keys::hashed(chaincode, collection, hash),
            (Some(collection), None, None) => Keys::collection(chaincode, collection),
            (None, Some(Key(key)), _) => Keys::one(chaincode, key),
            (None, None, _) => {
                Keys::with_prefix(chaincode, self.prefix.as_ref().map_or(&[], |Key(prefix)| prefix))
            }
        }
    }

    /// Warns first if the names may be misspelt, since an empty answer would not show it.
    pub fn question<'a>(&'a self, ledger: &'a Ledger, block: Option<u64>) -> Question<'a> {
        let (chaincode, chaincodes) = (&self.chaincode, ledger.chaincodes());
        match (chaincodes.get(chaincode), &self.collection) {
            (None, _) => {
                let known: Vec<_> = chaincodes.keys().filter(|name| !name.is_empty()).collect();
                output::warn(&format!(
                    "nothing was written to a chaincode {chaincode:?}; those with keys are {known:?}"
                ));
            }
            (Some(known), Some(collection)) if !known.contains(collection) => {
                output::warn(&format!(
                    "nothing was written to a collection {collection:?} of {chaincode:?}; those \
                     with keys are {known:?}"
                ));
            }
            _ => {}
        }
        Question {
            report: ledger.report(),
            block: block.unwrap_or(*ledger.blocks().end()),
            chaincode,
            collection: self.collection.as_deref(),
            limit: self.limit,
            json: self.json,
        }
    }
}
