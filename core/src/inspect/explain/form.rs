//! Faults in a transaction's own bytes, which its envelope shows more exactly than its verdict.

use crate::inspect::entry::Entry;
use crate::inspect::identity::flaw_of;
use crate::ledger::proto::{
    ChaincodeAction, HashedSet, Message, PublicSet, ResponsePayload, TxReadWriteSet,
};
use crate::ledger::{Part, Transaction};
use crate::rules::Reason;

/// A sentence in place of the reason's own, where there is a better one.
pub(super) fn in_detail(reason: &Reason, entry: &Entry) -> Option<String> {
    if let Reason::WrongId { expected } = reason {
        let given = entry.txid().map_or("empty".into(), |id| format!("{id:?}"));
        return Some(format!(
            "Its id is {given}, and must be {expected}, the hash of its nonce and creator."
        ));
    }
    let tx = Transaction::decode(entry.bytes?);
    let result = ResponsePayload::decode(tx.action.response_payload).unwrap_or_default().extension;
    Some(match reason {
        Reason::CreatorSignature => {
            format!(
                "Its creator's signature is refused: {}.",
                flaw_of(tx.envelope.signature, entry.creator)?
            )
        }
        Reason::NoChaincodeId if tx.action.invoked.is_none() => {
            "Its header names no chaincode.".into()
        }
        Reason::NoChaincodeId => "Its endorsers' response names no chaincode.".into(),
        Reason::NoNonceOrCreator(Part::SignatureHeader) => {
            let lack = if tx.signature_header.nonce.is_empty() { "nonce" } else { "creator" };
            format!("Its signature header has no {lack}.")
        }
        Reason::Undecodable(Part::ChaincodeAction) => match ChaincodeAction::decode(result) {
            Ok(_) => "Its endorsers' response holds no chaincode result.".into(),
            Err(error) => format!("Its chaincode result does not decode: {error}."),
        },
        Reason::Undecodable(Part::ReadWriteSet) => {
            broken_set(ChaincodeAction::decode(result).ok()?.results)?
        }
        _ => return None,
    })
}

fn broken_set(results: &[u8]) -> Option<String> {
    let (place, error) = match TxReadWriteSet::decode(results) {
        Err(error) => (String::new(), error),
        Ok(sets) => sets.namespaces.iter().find_map(|set| {
            let public = PublicSet::decode(set.public)
                .err()
                .map(|error| (format!(" for {:?}", set.name), error));
            public.or_else(|| {
                set.collections.iter().find_map(|it| {
                    let error = HashedSet::decode(it.hashed).err()?;
                    Some((format!(" for collection {:?} in {:?}", it.name, set.name), error))
                })
            })
        })?,
    };
    Some(format!("Its read-write set{place} does not decode: {error}."))
}
