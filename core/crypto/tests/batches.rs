//! Every mode gives the answers of the one-at-a-time library functions.

use fabreplay_crypto::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const MODES: [Mode; 3] = [Mode::Auto, Mode::Portable, Mode::Library];

fn noise(length: usize) -> Vec<u8> {
    (0u64..).flat_map(|i| sha256(&[&i.to_be_bytes()])).take(length).collect()
}

/// The reference is `sha2`, which no mode hashes batches with.
fn assert_digests(messages: &[Vec<&[u8]>]) {
    let mut batch = Messages::default();
    messages.iter().for_each(|parts| batch.push(parts.iter().copied()));
    let digest = |parts: &Vec<&[u8]>| <sha2::Sha256 as sha2::Digest>::digest(parts.concat());
    let expected: Vec<_> = messages.iter().map(digest).collect();
    for mode in MODES {
        let found = Crypto::new(mode, 0).sha256_batch(&batch);
        assert_eq!(found.len(), expected.len());
        for (i, (found, expected)) in found.iter().zip(&expected).enumerate() {
            assert_eq!(found[..], expected[..], "{mode:?}, message {i}");
        }
    }
}

#[test]
fn every_length_and_split_hashes_alike() {
    let bytes = noise(260);
    for length in 0..=bytes.len() {
        let halves = |cut| vec![&bytes[..cut], &bytes[cut..length]];
        assert_digests(&(0..=length).map(halves).collect::<Vec<_>>());
        assert_digests(&[bytes[..length].chunks(1).collect()]);
    }
}

#[test]
fn long_messages_among_short_ones_keep_their_places() {
    let bytes = noise(410_000);
    let message = |i: usize| match i % 97 {
        50 => bytes[i * 20..].chunks(4000 + i).collect(),
        _ => bytes[i..][..1000 + i * 7].chunks(900).collect(),
    };
    assert_digests(&(0..400).map(message).collect::<Vec<_>>());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(180),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn any_mix_of_parts_hashes_alike(
        lengths in vec(vec(prop_oneof![0..70usize, 0..600usize, Just(64)], 0..6), 0..10),
    ) {
        let bytes = noise(32_000);
        let mut rest = &bytes[..];
        let mut take = |&length: &usize| rest.split_off(..length).unwrap();
        assert_digests(&Vec::from_iter(lengths.iter().map(|parts| parts.iter().map(&mut take).collect())));
    }
}

/// Busy and rare P-256 keys, and keys of other kinds.
fn signers() -> Vec<SigningKey> {
    let key = |kind, seed| SigningKey::from_seed(kind, [seed; 32]);
    let mut signers = vec![key(KeyKind::P384, 0), key(KeyKind::Ed25519, 0)];
    signers.extend((0..200u8).map(|i| key(KeyKind::P256, if i % 2 == 0 { 0 } else { i / 4 })));
    signers.extend([key(KeyKind::P256, 255), key(KeyKind::Ed25519, 0)]);
    signers
}

#[test]
fn every_mode_signs_the_same_bytes() {
    let (signers, bytes) = (signers(), noise(600));
    let requests: Vec<_> = (signers.iter().enumerate())
        .map(|(i, signer)| (signer, [&bytes[..i], &[], &bytes[i..3 * i / 2]]))
        .collect();
    let expected: Vec<_> = requests.iter().map(|(signer, parts)| signer.sign(parts)).collect();
    for mode in MODES {
        let crypto = Crypto::new(mode, 1 << 20);
        assert_eq!(crypto.sign_batch(&requests), expected, "{mode:?}");
        assert_eq!(crypto.sign_batch(&requests[..2]), expected[..2]);
        assert!(crypto.sign_batch(&[]).is_empty());
    }
}

#[test]
fn every_mode_and_budget_verifies_alike_on_many_threads() {
    let (signers, bytes) = (signers(), noise(300));
    let signatures: Vec<_> =
        signers.iter().enumerate().map(|(i, signer)| signer.sign(&[&bytes[..i]])).collect();
    let expected: Vec<_> = (0..signers.len()).map(|i| i % 7 != 6).collect();
    let claims: Vec<_> = (0..signers.len())
        .map(|i| Signed {
            key: signers[i].public_key(),
            hash: MessageHash::Sha256,
            parts: [&bytes[..i / 2], &bytes[i / 2..i], if expected[i] { b"" } else { b"!" }],
            signature: &signatures[i],
        })
        .collect();
    for mode in MODES {
        for budget_bytes in [0, 300 << 10, 64 << 20] {
            let crypto = Crypto::new(mode, budget_bytes);
            assert!(crypto.verify_batch(&[]).is_empty());
            std::thread::scope(|scope| {
                for _ in 0..3 {
                    scope.spawn(|| assert_eq!(crypto.verify_batch(&claims), expected, "{mode:?}"));
                }
            });
        }
    }
}

#[test]
fn every_mode_takes_a_high_s_but_no_trailing_byte_on_a_certificate() {
    let issuers = [KeyKind::P256, KeyKind::P384].map(|kind| SigningKey::from_seed(kind, [1; 32]));
    let [sha256, sha384] = [Digest::Sha256, Digest::Sha384].map(CertificateScheme::Ecdsa);
    let mut cases = Vec::new();
    for issuer in &issuers {
        let (key, low) = (issuer.public_key(), issuer.sign(&[b"tbs"]));
        cases.extend([
            (key, sha384, low.clone(), false),
            (key, sha256, high_s_form(key, &low).unwrap(), true),
            (key, sha256, [&low[..], &[0]].concat(), false),
            (key, CertificateScheme::Ed25519, low.clone(), false),
            (key, sha256, issuer.sign(&[b"other"]), false),
            (key, sha256, low, true),
        ]);
    }
    let (claims, expected): (Vec<_>, Vec<_>) = (cases.iter())
        .map(|&(key, scheme, ref signature, holds)| {
            (Issued { key, scheme, tbs: b"tbs", signature }, holds)
        })
        .unzip();
    for mode in MODES {
        let found = Crypto::new(mode, 1 << 20).verify_certificate_batch(&claims.repeat(3));
        assert_eq!(found, expected.repeat(3), "{mode:?}");
    }
}

#[test]
fn each_mode_names_its_code() {
    #[cfg(target_arch = "x86_64")]
    let fastest = match (is_x86_feature_detected!("avx512ifma"), is_x86_feature_detected!("avx2")) {
        (true, _) => "avx512-ifma",
        (false, true) => "avx2",
        (false, false) => "portable",
    };
    #[cfg(not(target_arch = "x86_64"))]
    let fastest = "portable";
    assert_eq!(MODES.map(|mode| Crypto::new(mode, 0).backend()), [fastest, "portable", "library"]);
}
