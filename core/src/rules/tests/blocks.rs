//! Blocks that an orderer has signed, and that a peer refuses all the same.

use fabreplay_crypto::sha256;

use super::{config_in, crypto};
use crate::ledger::proto::{Message, Metadata};
use crate::ledger::{BlockParts, Slot, Transaction};
use crate::rules::{BlockFault, Manifest, check_blocks};
use crate::testing::{EditableBlock, Ledger};
use crate::workload::network::{Network, RwSet};

fn fault_in(block: &BlockParts, genesis: &crate::ledger::Block) -> Option<BlockFault> {
    let transactions = Vec::from_iter(block.envelopes.iter().map(|it| Transaction::decode(it)));
    let checked = (block, &transactions[..], Some(&config_in(genesis)));
    check_blocks(&[checked], &[sha256(&block.envelopes)], &crypto()).remove(0)
}

/// Of a block that holds a sound envelope, and then these bytes.
fn fault_with(second: &[u8]) -> Option<BlockFault> {
    let (mut network, genesis) = Network::for_test(1);
    let draft = network.draft("cc", RwSet::default());
    let sound = network.order([draft]);
    fault_in(network.block(&[sound.parts().envelopes[0], second]).parts(), &genesis)
}

/// Of a sound block that is changed after it was signed.
fn fault_after(change: impl FnOnce(&mut EditableBlock)) -> Option<BlockFault> {
    let (mut network, genesis) = Network::for_test(1);
    let draft = network.draft("cc", RwSet::default());
    let mut block = Ledger::of(&[network.order([draft])]).blocks.remove(0);
    change(&mut block);
    fault_in(&block.parts(), &genesis)
}

#[test]
fn an_envelope_must_be_what_go_would_write() {
    for sound in [&b"\x0a\x01p\x12\x01s"[..], b"\x0a\x01p\x12\x01s\x22\x01x\x18\x01"] {
        assert_eq!(fault_with(sound), None);
    }
    for (what, bytes) in [
        ("the signature first", &b"\x12\x01s\x0a\x01p"[..]),
        ("no signature", b"\x0a\x01p"),
        ("an empty signature", b"\x0a\x01p\x12\x00"),
        ("a padded length", b"\x0a\x81\x00p\x12\x01s"),
        ("a second payload", b"\x0a\x01p\x12\x01s\x0a\x01q"),
        ("a padded tag of an unknown field", b"\x0a\x01p\x12\x01s\x98\x00\x01"),
    ] {
        assert_eq!(fault_with(bytes), Some(BlockFault::Envelope { index: 1 }), "{what}");
    }
}

#[test]
fn a_block_needs_a_transaction_and_the_first_must_be_of_its_channel() {
    let (mut network, genesis) = Network::for_test(1);
    let empty = network.block(&[[0; 0]; 0]);
    assert_eq!(fault_in(empty.parts(), &genesis), Some(BlockFault::Empty));
    network.channel = "other".into();
    let draft = network.draft("cc", RwSet::default());
    assert_eq!(fault_in(network.order([draft]).parts(), &genesis), Some(BlockFault::OtherChannel));
}

#[test]
fn a_missing_signature_is_told_from_a_wrong_one() {
    let words = |fault| match fault {
        Some(BlockFault::Signatures(words)) => words,
        other => panic!("{other:?}"),
    };
    let stripped = fault_after(|block| {
        let slot = block.slot(Slot::Signatures);
        *slot = Metadata { signatures: Vec::new(), ..Metadata::decode(slot).unwrap() }.encode();
    });
    assert!(words(stripped).contains("no orderer has signed"));
    assert!(words(fault_after(|block| block.number += 1)).contains("do not meet the orderers'"));
}

#[test]
fn an_emptied_envelope_without_a_manifest_is_no_sparse_block() {
    let fault = fault_after(|block| {
        block.envelopes[0].clear();
        assert!(!Manifest::is_in(&block.parts()));
    });
    assert_eq!(fault, Some(BlockFault::DataHash));
}
