//! What sparse peers hold, and what their feeder signs.

use ring::signature::{Ed25519KeyPair, KeyPair};

use super::crypto;
use crate::ledger::Block;
use crate::rules::{Filter, Manifest, Peers, Seat, Summary};
use crate::workload::network::Network;

fn only(names: &[&str]) -> Filter {
    Filter::Only(names.iter().map(|&name| name.into()).collect())
}

fn summary(chaincode: &str) -> Summary<'_> {
    let chaincodes = [chaincode].into_iter().collect();
    Summary { id: Some("id"), id_is_derived: false, is_for_all: false, chaincodes }
}

#[test]
fn overlapping_filters_unite_and_are_listed() {
    let united = only(&["a", "b"]).or(&only(&["b", "c"]));
    assert_eq!(united.listed(), r#""a", "b", "c""#);
    assert_eq!(united.opposite().to_string(), r#"every chaincode but "a", "b", "c""#);
}

#[test]
fn no_rank_lies_beyond_the_last() {
    assert!(Peers::one(Peers::MAX - 1).contains(Peers::MAX - 1));
    assert!(!Peers::one(0).contains(Peers::MAX));
}

#[test]
fn a_foreign_twin_is_the_first_copy_of_the_id_that_the_peer_does_not_judge() {
    let roles = Seat::alone(&only(&["own"])).roles(&["own", "other", "own"].map(summary));
    assert_eq!(Vec::from_iter(roles.iter().map(|it| it.foreign_twin)), [None, None, Some(1)]);
}

/// Worked out here from the format's description, since stored sparse blocks depend on it.
#[test]
fn a_manifest_signs_the_merkle_root_of_its_numbered_leaves() {
    const FORMAT: &[u8] = b"fabreplay sparse block, format 1\n";
    let hash = |parts: &[&[u8]]| *blake3::hash(&parts.concat()).as_bytes();
    let key = Ed25519KeyPair::from_seed_unchecked(&[1; 32]).unwrap();
    let leaf = (fabreplay_crypto::sha256(&[b"envelope"]), summary("cc"));
    let leaf = postcard::to_stdvec(&leaf).unwrap();
    let [a, b, c] = [0u64, 1, 2].map(|index| hash(&[&[0], &index.to_be_bytes(), &leaf]));
    for (count, root) in [(0, hash(&[])), (3, hash(&[&[1], &hash(&[&[1], &a, &b]), &c]))] {
        let block: Block = Network::for_test(1).0.block(&vec![b"envelope"; count]);
        let slot = Manifest::sign(block.parts(), &vec![summary("cc"); count], &key, &crypto());
        let signed = [FORMAT, &block.parts().hash(), &(count as u64).to_be_bytes(), &root].concat();
        let public =
            ring::signature::UnparsedPublicKey::new(&ring::signature::ED25519, key.public_key());
        assert!(public.verify(&signed, &slot[FORMAT.len()..][..64]).is_ok(), "{count}");
    }
}
