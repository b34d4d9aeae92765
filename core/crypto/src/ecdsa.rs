//! ECDSA on the NIST curves, by libraries: `ring` where it has the pairing of curve and hash,
//! RustCrypto otherwise.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use ring::signature as ring_signature;

use crate::der::{self, Reader};
use crate::{Digest, KeyKind, PublicKey};

/// What it takes to recognise a curve and to judge the form of a signature on it.
pub(crate) struct Curve {
    pub kind: KeyKind,
    /// The content of its object identifier.
    pub name: &'static [u8],
    /// The group order n, big-endian.
    order: &'static [u8],
}

pub(crate) static P224: Curve = Curve {
    kind: KeyKind::P224,
    name: &[0x2b, 0x81, 0x04, 0x00, 0x21],
    order: &[
        0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x16,
        0xa2, 0xe0, 0xb8, 0xf0, 0x3e, 0x13, 0xdd, 0x29, 0x45, 0x5c, 0x5c, 0x2a, 0x3d,
    ],
};

pub(crate) static P256: Curve = Curve {
    kind: KeyKind::P256,
    name: &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07],
    order: &[
        0xff, 0xff, 0xff, 0xff, 0x00, 0x00, 0x00, 0x00, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
        0xff, 0xbc, 0xe6, 0xfa, 0xad, 0xa7, 0x17, 0x9e, 0x84, 0xf3, 0xb9, 0xca, 0xc2, 0xfc, 0x63,
        0x25, 0x51,
    ],
};

pub(crate) static P384: Curve = Curve {
    kind: KeyKind::P384,
    name: &[0x2b, 0x81, 0x04, 0x00, 0x22],
    order: &[
        0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
        0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xc7, 0x63, 0x4d, 0x81, 0xf4, 0x37,
        0x2d, 0xdf, 0x58, 0x1a, 0x0d, 0xb2, 0x48, 0xb0, 0xa7, 0x7a, 0xec, 0xec, 0x19, 0x6a, 0xcc,
        0xc5, 0x29, 0x73,
    ],
};

pub(crate) static P521: Curve = Curve {
    kind: KeyKind::P521,
    name: &[0x2b, 0x81, 0x04, 0x00, 0x23],
    order: &[
        0x01, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
        0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
        0xff, 0xff, 0xff, 0xfa, 0x51, 0x86, 0x87, 0x83, 0xbf, 0x2f, 0x96, 0x6b, 0x7f, 0xcc, 0x01,
        0x48, 0xf7, 0x09, 0xa5, 0xd0, 0x3b, 0xb5, 0xc9, 0xb8, 0x89, 0x9c, 0x47, 0xae, 0xbb, 0x6f,
        0xb7, 0x1e, 0x91, 0x38, 0x64, 0x09,
    ],
};

static CURVES: [&Curve; 4] = [&P256, &P384, &P521, &P224];

impl Curve {
    pub fn of(kind: KeyKind) -> Option<&'static Curve> {
        CURVES.into_iter().find(|curve| curve.kind == kind)
    }

    pub fn named(name: &[u8]) -> Option<&'static Curve> {
        CURVES.into_iter().find(|curve| curve.name == name)
    }

    /// Whether `point` is an uncompressed point of the curve with reduced coordinates.
    pub fn contains(&self, point: &[u8]) -> bool {
        point.first() == Some(&4)
            && match self.kind {
                KeyKind::P224 => p224::PublicKey::from_sec1_bytes(point).is_ok(),
                KeyKind::P256 => p256::PublicKey::from_sec1_bytes(point).is_ok(),
                KeyKind::P384 => p384::PublicKey::from_sec1_bytes(point).is_ok(),
                KeyKind::P521 => p521::PublicKey::from_sec1_bytes(point).is_ok(),
                KeyKind::Ed25519 | KeyKind::Rsa => false,
            }
    }

    /// Whether `s`, which has no leading zero, is at most half the order.
    pub fn is_low(&self, s: &[u8]) -> bool {
        let order = self.order.iter();
        let half =
            [0].iter().chain(order.clone()).zip(order).map(|(high, low)| high << 7 | low >> 1);
        let Some(padding) = self.order.len().checked_sub(s.len()) else { return false };
        std::iter::repeat_n(0, padding).chain(s.iter().copied()).le(half)
    }

    /// n - s, if `s` lies between 1 and n - 1.
    pub fn negate(&self, s: &[u8]) -> Option<Vec<u8>> {
        let mut difference = left_pad(s, self.order.len())?;
        if *difference >= *self.order {
            return None;
        }
        let mut borrow = false;
        for (digit, order) in difference.iter_mut().zip(self.order).rev() {
            (*digit, borrow) = order.borrowing_sub(*digit, borrow);
        }
        Some(difference)
    }
}

/// Two positive integers, big-endian with no leading zero, not yet compared with the order.
#[derive(Clone, Copy)]
pub(crate) struct Signature<'a> {
    pub r: &'a [u8],
    pub s: &'a [u8],
}

impl<'a> Signature<'a> {
    /// As Go's `asn1.Unmarshal` reads it: bytes after s, in or after the sequence, are ignored.
    pub fn lenient(der: &'a [u8]) -> Option<Self> {
        let mut pair = Reader(der).sequence()?;
        Some(Signature { r: pair.positive_integer()?, s: pair.positive_integer()? })
    }

    /// As Go's `ecdsa.VerifyASN1` reads it: nothing may follow s.
    pub fn strict(der: &'a [u8]) -> Option<Self> {
        Self::lenient(der).filter(|signature| signature.to_der() == der)
    }

    pub fn to_der(self) -> Vec<u8> {
        der::integer_pair(self.r, self.s)
    }

    /// Verifies a signature over the `digest` of `message`, whatever the size of s.
    pub fn verify(self, key: &PublicKey, digest: Digest, message: &[u8]) -> bool {
        let algorithm = match (key.kind(), digest) {
            (KeyKind::P256, Digest::Sha256) => &ring_signature::ECDSA_P256_SHA256_ASN1,
            (KeyKind::P256, Digest::Sha384) => &ring_signature::ECDSA_P256_SHA384_ASN1,
            (KeyKind::P384, Digest::Sha256) => &ring_signature::ECDSA_P384_SHA256_ASN1,
            (KeyKind::P384, Digest::Sha384) => &ring_signature::ECDSA_P384_SHA384_ASN1,
            _ => return self.verify_digest(key, &digest.of(message)),
        };
        let key = ring_signature::UnparsedPublicKey::new(algorithm, key.bytes());
        key.verify(message, &self.to_der()).is_ok()
    }

    /// Verifies a signature over a digest of at most 64 bytes, whatever the size of s.
    pub fn verify_digest(self, key: &PublicKey, digest: &[u8]) -> bool {
        let Some(curve) = Curve::of(key.kind()) else { return false };
        let width = curve.order.len();
        let (Some(r), Some(s)) = (left_pad(self.r, width), left_pad(self.s, width)) else {
            return false;
        };
        let pair = [r, s].concat();
        macro_rules! verify_on {
            ($curve:ident) => {
                $curve::ecdsa::VerifyingKey::from_sec1_bytes(key.bytes())
                    .and_then(|key| {
                        key.verify_prehash(digest, &$curve::ecdsa::Signature::from_slice(&pair)?)
                    })
                    .is_ok()
            };
        }
        match curve.kind {
            KeyKind::P224 => verify_on!(p224),
            KeyKind::P256 => verify_on!(p256),
            KeyKind::P384 => verify_on!(p384),
            KeyKind::P521 => verify_on!(p521),
            KeyKind::Ed25519 | KeyKind::Rsa => false,
        }
    }
}

fn left_pad(bytes: &[u8], width: usize) -> Option<Vec<u8>> {
    let mut padded = vec![0; width.checked_sub(bytes.len())?];
    padded.extend_from_slice(bytes);
    Some(padded)
}
