//! One block.

use crate::Error;
use crate::inspect::entry::Entry;
use crate::inspect::identity::who;
use crate::inspect::value::{in_hex, list, named, undecodable};
use crate::inspect::{Chain, Fields};
use crate::ledger::proto::{IdentifierHeader, Message, Metadata, SignatureHeader};
use crate::ledger::{BlockParts, Slot};

impl Chain {
    /// A block, by default the last: its header and computed hashes, its signers, and a line for
    /// each transaction.
    pub fn block(&self, number: Option<u64>) -> Result<Fields, Error> {
        let block = match number {
            Some(number) => self.block_at(number)?,
            None => self.ends()?.ok_or_else(|| self.lacks("block".into()))?.1,
        };
        let (raw, at) = block.raw.as_ref().map(|(raw, at)| (raw.parts(), at)).unzip();
        let computed = block.computed_data_hash();
        let stored_config = block.judged.as_ref().map(|(info, _)| info.config_block);
        Ok(fields! {
            "block": block.number,
            "hash": in_hex(block.hash),
            "previous_hash": in_hex(&block.previous_hash),
            "data_hash": in_hex(&block.data_hash),
            "computed_data_hash": computed.and_then(in_hex),
            "data_hash_holds": computed.map(|hash| hash[..] == block.data_hash),
            "commit_hash": block.commit_hash().and_then(in_hex),
            "recorded_commit_hash": block.recorded_commit_hash.as_ref().and_then(in_hex),
            "config_block": stored_config.or_else(|| raw?.last_config()),
            "size_bytes": block.size_bytes,
            "file": at.map(|at| at.file.to_string_lossy().into_owned()),
            "offset": at.map(|at| at.offset),
            "signers": raw.map(|raw| list(signers(raw))),
            "transactions": list(self.entries(&block)?.iter().map(line)),
        })
    }
}

fn line(entry: &Entry) -> Fields {
    fields! {
        "tx": entry.position.tx,
        "type": entry.kind_name(),
        "code": entry.code(),
        "recorded_code": entry.recorded,
        "chaincode": named(entry.chaincode),
        "function": entry.function,
        "txid": entry.txid(),
    }
}

/// As the block claims. A BFT orderer names itself by its number in the configuration.
fn signers(block: &BlockParts) -> Vec<Fields> {
    let slot = block.slot(Slot::Signatures);
    let Ok(metadata) = Metadata::decode(slot) else { return vec![undecodable("signatures", slot)] };
    let signers = metadata.signatures.iter().map(|signed| {
        let creator = SignatureHeader::decode(signed.signature_header).unwrap_or_default().creator;
        let consenter = IdentifierHeader::decode(signed.identifier_header).ok();
        let consenter = consenter.filter(|_| !signed.identifier_header.is_empty());
        [who(creator), fields! { "consenter": consenter.map(|it| it.identifier) }].concat()
    });
    signers.collect()
}

pub(super) fn signer_identities<'a>(
    block: &BlockParts<'a>,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let signatures = Metadata::decode(block.slot(Slot::Signatures)).unwrap_or_default().signatures;
    signatures
        .into_iter()
        .filter_map(|it| Some(SignatureHeader::decode(it.signature_header).ok()?.creator))
}
