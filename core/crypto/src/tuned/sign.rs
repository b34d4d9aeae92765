//! Deterministic ECDSA signatures, many at once. **Not in constant time**: for test data only.

use super::backend::Backend;
use super::residue::{Order, Scalar, from_be_array, reduce_once, to_be_bytes};
use super::table::Table;
use crate::der;
use crate::interleaved::Hasher;

/// A P-256 secret and the SHA-256 digest that it is to sign, both big-endian.
pub(super) struct Request {
    pub secret: [u8; 32],
    pub digest: [u8; 32],
}

/// Low-s DER signatures. `None` stands for the rare ones that need a second nonce or a doubling.
pub(super) fn sign(
    backend: &dyn Backend,
    hasher: Hasher,
    generator: &Table,
    requests: &[Request],
) -> Vec<Option<Vec<u8>>> {
    let nonces = first_nonces(hasher, requests);
    let mut inverses: Vec<_> = nonces.iter().map(|nonce| nonce.unwrap_or(Scalar::ONE)).collect();
    let multiples: Vec<_> = inverses.iter().map(|nonce| generator.times(nonce.value())).collect();
    let x = backend.x_of_sums(&[&multiples]);
    Scalar::invert_all(&mut inverses).expect("no nonce is zero");

    let finish = |(i, request): (usize, &Request)| {
        let r = reduce_once::<Order>(nonces[i].and(x[i])?, false);
        let [secret, digest] =
            [&request.secret, &request.digest].map(|bytes| Scalar::new(from_be_array(bytes)));
        let s = inverses[i] * (digest + Scalar::in_range(r)? * secret);
        let low_s = to_be_bytes(s.value()).min(to_be_bytes((-s).value()));
        (s != Scalar::ZERO).then(|| der::integer_pair(&to_be_bytes(r), &low_s))
    };
    requests.iter().enumerate().map(finish).collect()
}

/// For each request, the first candidate of RFC 6979, section 3.2, if it is in range.
fn first_nonces(hasher: Hasher, requests: &[Request]) -> Vec<Option<Scalar>> {
    let (mut keys, mut values) = (vec![[0; 32]; requests.len()], vec![[1; 32]; requests.len()]);
    for separator in [0, 1] {
        let seed = |(value, request): (&[u8; 32], &Request)| {
            let digest = to_be_bytes(reduce_once::<Order>(from_be_array(&request.digest), false));
            let mut seed = [separator; 97];
            seed[..32].copy_from_slice(value);
            seed[33..65].copy_from_slice(&request.secret);
            seed[65..].copy_from_slice(&digest);
            seed
        };
        keys = hmac_each(hasher, &keys, &Vec::from_iter(values.iter().zip(requests).map(seed)));
        values = hmac_each(hasher, &keys, &values);
    }
    let candidates = hmac_each(hasher, &keys, &values);
    candidates.iter().map(|candidate| Scalar::in_range(from_be_array(candidate))).collect()
}

/// HMAC-SHA-256 (RFC 2104) of each message under its key.
fn hmac_each<const N: usize>(
    hasher: Hasher,
    keys: &[[u8; 32]],
    messages: &[[u8; N]],
) -> Vec<[u8; 32]> {
    fn keyed<const N: usize>(
        hasher: Hasher,
        keys: &[[u8; 32]],
        pad: u8,
        messages: &[[u8; N]],
    ) -> Vec<[u8; 32]> {
        let blocks: Vec<_> =
            keys.iter().map(|key| [key.map(|byte| byte ^ pad), [pad; 32]]).collect();
        let parts: Vec<[&[u8]; 2]> =
            blocks.iter().zip(messages).map(|(block, rest)| [block.as_flattened(), rest]).collect();
        hasher.sha256_each(parts.iter().map(|parts| &parts[..]))
    }
    keyed(hasher, keys, 0x5c, &keyed(hasher, keys, 0x36, messages))
}
