//! Generated keys and signatures, through the public interface.

use fabreplay_crypto::*;

const KINDS: [KeyKind; 3] = [KeyKind::P256, KeyKind::P384, KeyKind::Ed25519];

#[test]
fn a_signature_holds_for_its_message_alone() {
    for kind in KINDS {
        let signer = SigningKey::from_seed(kind, [7; 32]);
        let key = &PublicKey::from_spki(&signer.spki()).unwrap();
        assert_eq!(key, signer.public_key());
        let signature = &signer.sign(&[b"one two"]);
        let holds = |parts| verify(&Signed { key, hash: MessageHash::Sha256, parts, signature });
        assert!(holds([b"one", b" ", b"two"]), "{kind:?}");
        assert!(!holds([b"one", b"", b"two"]), "{kind:?}");
    }
}

#[test]
fn a_high_s_is_for_certificates_alone() {
    for kind in [KeyKind::P256, KeyKind::P384] {
        let signer = SigningKey::from_seed(kind, [7; 32]);
        let (key, low) = (signer.public_key(), signer.sign(&[b"text"]));
        let high = high_s_form(key, &low).unwrap();
        let parts = [b"text".as_slice(), b"", b""];
        assert!(!verify(&Signed { key, hash: MessageHash::Sha256, parts, signature: &high }));
        assert!(verify_certificate(key, CertificateScheme::Ecdsa(Digest::Sha256), b"text", &high));
        assert_eq!(low_s_form(key, &low), None);
        assert_eq!(high_s_form(key, &high), None);
        assert_eq!(low_s_form(key, &high), Some(low));
    }
}
