//! Our own arithmetic against the libraries'.

use std::sync::LazyLock;

use fabreplay_crypto::{Crypto, KeyKind, MessageHash, Mode, Signed, SigningKey, verify};

use crate::edits::{choose, edited};

/// Every other claim is forged. The tables last from input to input, so keys pass through each kind.
pub fn verifier(mut data: &[u8]) {
    static TUNED: LazyLock<[Crypto; 2]> =
        LazyLock::new(|| [Mode::Auto, Mode::Portable].map(|mode| Crypto::new(mode, 16 << 20)));
    let key = SigningKey::from_seed(KeyKind::P256, [choose(&mut data, 8) as u8; 32]);
    let count = 1 + choose(&mut data, 40);
    let messages: Vec<_> = (0..count).map(|index| [&[index as u8], data].concat()).collect();
    let sign = |(index, message): (usize, &Vec<u8>)| {
        edited(&key.sign(&[message]), data.get(index..).filter(|_| index % 2 == 1).unwrap_or(&[]))
    };
    let signatures: Vec<_> = messages.iter().enumerate().map(sign).collect();
    let claims = messages.iter().zip(&signatures).map(|(message, signature)| Signed {
        key: key.public_key(),
        hash: MessageHash::Sha256,
        parts: [message, &[], &[]],
        signature,
    });
    let claims: Vec<_> = claims.collect();
    let expected: Vec<_> = claims.iter().map(verify).collect();
    assert!(expected.iter().step_by(2).all(|&holds| holds));
    TUNED.iter().for_each(|crypto| assert_eq!(crypto.verify_batch(&claims), expected));
}
