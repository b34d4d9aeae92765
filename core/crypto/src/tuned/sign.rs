//! Deterministic ECDSA signatures, many at once. **Not in constant time**: for test data only.

use ring::hmac;

use super::backend::Backend;
use super::residue::{Order, Scalar, from_be_array, reduce_once, to_be_bytes};
use super::table::Table;
use crate::der;

/// A P-256 secret and the SHA-256 digest that it is to sign, both big-endian.
pub(super) struct Request {
    pub secret: [u8; 32],
    pub digest: [u8; 32],
}

/// Low-s DER signatures. `None` stands for the rare ones that need a second nonce or a doubling.
pub(super) fn sign(
    backend: &dyn Backend,
    generator: &Table,
    requests: &[Request],
) -> Vec<Option<Vec<u8>>> {
    let initial_key = hmac::Key::new(hmac::HMAC_SHA256, &[0; 32]);
    let nonces: Vec<_> =
        requests.iter().map(|request| first_nonce(&initial_key, request)).collect();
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

/// The first candidate of RFC 6979, section 3.2, if it is in range.
fn first_nonce(initial_key: &hmac::Key, request: &Request) -> Option<Scalar> {
    let digest = to_be_bytes(reduce_once::<Order>(from_be_array(&request.digest), false));
    let rekey = |key: &hmac::Key, value: &[u8], separator: u8| {
        let mut context = hmac::Context::with_key(key);
        for part in [value, &[separator], &request.secret, &digest] {
            context.update(part);
        }
        let key = hmac::Key::new(hmac::HMAC_SHA256, context.sign().as_ref());
        (hmac::sign(&key, value), key)
    };
    let (value, key) = rekey(initial_key, &[1; 32], 0);
    let (value, key) = rekey(&key, value.as_ref(), 1);
    Scalar::in_range(from_be_array(hmac::sign(&key, value.as_ref()).as_ref().first_chunk()?))
}
