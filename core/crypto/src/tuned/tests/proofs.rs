//! Whole claims and signatures against the library, again with no fallback in between.

use std::sync::LazyLock;

use p256::ecdsa::signature::hazmat::PrehashSigner;
use p256::elliptic_curve::PrimeField;
use p256::elliptic_curve::sec1::ToSec1Point;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::backends;
use super::reference::{ORDER, PRIME, seeded};
use crate::interleaved::Hasher;
use crate::tuned::point::Point;
use crate::tuned::table::Window;
use crate::tuned::{Tuned, sign};
use crate::{
    KeyKind, MessageHash, PublicKey, Signed, SigningKey, der, high_s_form, sha3_256, sha256, verify,
};

static SIGNERS: LazyLock<[SigningKey; 3]> =
    LazyLock::new(|| [1, 2, 3].map(|seed| SigningKey::from_seed(KeyKind::P256, [seed; 32])));

/// These last from case to case, so their keys climb from window to window.
static TUNED: LazyLock<Vec<Tuned>> =
    LazyLock::new(|| backends().into_iter().map(|backend| Tuned::new(backend, 64 << 20)).collect());

fn sign_digest(secret: &[u8], digest: &[u8]) -> Vec<u8> {
    let key = p256::ecdsa::SigningKey::from_slice(secret).unwrap();
    let signature: p256::ecdsa::Signature = key.sign_prehash(digest).unwrap();
    let (r, s) = signature.normalize_s().split_bytes();
    der::integer_pair(&r, &s)
}

#[derive(Clone, Debug)]
enum Change {
    None,
    FlipBit(Index, u8),
    Truncate(Index),
    Append(u8),
    HighS,
    OtherKey,
    OtherHash,
    OtherMessage,
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        6 => Just(Change::None),
        4 => (any::<Index>(), 0..8u8).prop_map(|(byte, bit)| Change::FlipBit(byte, bit)),
        1 => any::<Index>().prop_map(Change::Truncate),
        1 => any::<u8>().prop_map(Change::Append),
        1 => Just(Change::HighS),
        1 => Just(Change::OtherKey),
        1 => Just(Change::OtherHash),
        1 => Just(Change::OtherMessage),
    ]
}

/// The signer, whether the hash is SHA-3, and the message.
type Draft = (usize, bool, Vec<u8>);

fn signed_and_changed((mut draft, change): (Draft, Change)) -> (Draft, Vec<u8>) {
    let (signer, sha3, message) = &mut draft;
    let digest = if *sha3 { sha3_256(&[message]) } else { sha256(&[message]) };
    let mut signature = sign_digest(&SIGNERS[*signer].p256_secret().unwrap(), &digest);
    match change {
        Change::None => {}
        Change::FlipBit(byte, bit) => *byte.get_mut(&mut signature) ^= 1 << bit,
        Change::Truncate(length) => signature.truncate(length.index(signature.len())),
        Change::Append(byte) => signature.push(byte),
        Change::HighS => signature = high_s_form(SIGNERS[0].public_key(), &signature).unwrap(),
        Change::OtherKey => *signer = (*signer + 1) % SIGNERS.len(),
        Change::OtherHash => *sha3 = !*sha3,
        Change::OtherMessage => message.push(0),
    }
    (draft, signature)
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_tables_prove_exactly_what_the_library_accepts(
        drafts in vec(
            ((prop_oneof![8 => Just(0), 1 => 1..3usize], any::<bool>(), vec(any::<u8>(), 0..200)), change()),
            1..60,
        ),
    ) {
        let signed: Vec<_> = drafts.into_iter().map(signed_and_changed).collect();
        let claims: Vec<_> = (signed.iter())
            .map(|((signer, sha3, message), signature)| {
                let (head, tail) = message.split_at(message.len() / 3);
                let hash = if *sha3 { MessageHash::Sha3_256 } else { MessageHash::Sha256 };
                Signed { key: SIGNERS[*signer].public_key(), hash, parts: [head, &[], tail], signature }
            })
            .collect();
        let expected: Vec<_> = claims.iter().map(verify).collect();
        for tuned in &*TUNED {
            // Three uses earn a comb, so no key is left to the library.
            assert_eq!(tuned.prove(Hasher::fastest(), &claims.repeat(3), Signed::low_s_signature), expected.repeat(3));
        }
    }
}

#[test]
fn a_sum_of_infinity_proves_nothing() {
    let scalar = |bytes: [u8; 32]| p256::Scalar::from_repr(bytes.into()).unwrap();
    let r = sha256(&[b"any r"]);
    // With this secret, digest * G + r * key is infinity, whatever s is.
    let secret = -scalar(sha256(&[b"text"])) * scalar(r).invert().unwrap();
    let point = (p256::ProjectivePoint::GENERATOR * secret).to_affine().to_sec1_point(false);
    let key = &PublicKey::new(KeyKind::P256, point.as_bytes());
    let honest = sign_digest(&secret.to_bytes(), &sha256(&[b"text"]));
    let signatures = [der::integer_pair(&r, &[1]), honest, der::integer_pair(&r, &[7; 32])];
    let claims = signatures.each_ref().map(|signature| Signed {
        key,
        hash: MessageHash::Sha256,
        parts: [b"text", b"", b""],
        signature,
    });
    assert_eq!(claims.each_ref().map(verify), [false, true, false]);
    for tuned in &*TUNED {
        assert_eq!(
            tuned.prove(Hasher::fastest(), &claims, Signed::low_s_signature),
            [false, true, false]
        );
    }
}

#[test]
fn the_tables_sign_as_the_library_does() {
    let extreme = [[0; 32], ORDER.to_be_bytes().into(), PRIME.to_be_bytes().into(), [0xff; 32]];
    // Among this many, some r and some s have a leading zero byte.
    let digests = (0..1000u32).map(|i| sha256(&[&i.to_be_bytes()])).chain(extreme);
    let requests: Vec<_> = (digests.zip(SIGNERS.iter().cycle()))
        .map(|(digest, signer)| sign::Request { secret: signer.p256_secret().unwrap(), digest })
        .collect();
    let expected: Vec<_> = requests
        .iter()
        .map(|request| Some(sign_digest(&request.secret, &request.digest)))
        .collect();
    assert!(expected.iter().flatten().any(|signature| signature.len() < 70));
    for backend in backends() {
        for window in [Window(8), Window(13)] {
            let generator = backend.build_table(Point::generator(), window);
            assert_eq!(sign::sign(&*backend, Hasher::fastest(), &generator, &requests), expected);
        }
    }
}
