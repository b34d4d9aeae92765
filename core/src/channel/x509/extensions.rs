//! The extensions of a certificate that Go acts on.

use std::collections::BTreeSet;

use x509_parser::extensions::{ParsedExtension, X509Extension};

use super::der::Shape::{
    self, Anything, Bits, Boolean, Each, Fields, Identifier, Natural, Optional, Tagged,
};
use super::der::{CONSTRUCTED, OCTET_STRING, PRIMITIVE, SEQUENCE, take};
use super::names::{AlternativeNames, NameConstraints};
use super::policies::PolicyRules;

const SUBJECT_KEY_ID: &str = "2.5.29.14";
const KEY_USAGE: &str = "2.5.29.15";
const ALTERNATIVE_NAMES: &str = "2.5.29.17";
const BASIC_CONSTRAINTS: &str = "2.5.29.19";
const NAME_CONSTRAINTS: &str = "2.5.29.30";
const DISTRIBUTION_POINTS: &str = "2.5.29.31";
const POLICIES: &str = "2.5.29.32";
const POLICY_MAPPINGS: &str = "2.5.29.33";
const AUTHORITY_KEY_ID: &str = "2.5.29.35";
const POLICY_CONSTRAINTS: &str = "2.5.29.36";
const EXTENDED_KEY_USAGE: &str = "2.5.29.37";
const INHIBIT_ANY_POLICY: &str = "2.5.29.54";
const AUTHORITY_INFORMATION: &str = "1.3.6.1.5.5.7.1.1";

/// As much of an extension's value as Go reads, or `None` if Go does not know the extension.
fn shape_of(id: &str) -> Option<Shape> {
    const URI: Shape = Optional(&Tagged(PRIMITIVE + 6));
    const SUBTREE: Shape = Fields(SEQUENCE, &[Anything]);
    const POINT_NAME: Shape = Fields(CONSTRUCTED, &[Fields(CONSTRUCTED, &[URI])]);
    Some(match id {
        SUBJECT_KEY_ID => Tagged(OCTET_STRING),
        KEY_USAGE => Bits,
        ALTERNATIVE_NAMES => Each(SEQUENCE, &Anything),
        BASIC_CONSTRAINTS => Fields(SEQUENCE, &[Optional(&Boolean), Optional(&Natural)]),
        NAME_CONSTRAINTS => Fields(
            SEQUENCE,
            &[Optional(&Each(CONSTRUCTED, &SUBTREE)), Optional(&Each(CONSTRUCTED + 1, &SUBTREE))],
        ),
        DISTRIBUTION_POINTS => Each(SEQUENCE, &Fields(SEQUENCE, &[Optional(&POINT_NAME)])),
        POLICIES => Each(SEQUENCE, &Fields(SEQUENCE, &[Identifier])),
        POLICY_MAPPINGS => Each(SEQUENCE, &Fields(SEQUENCE, &[Identifier, Identifier])),
        AUTHORITY_KEY_ID => Fields(SEQUENCE, &[Optional(&Tagged(PRIMITIVE))]),
        POLICY_CONSTRAINTS => Tagged(SEQUENCE),
        EXTENDED_KEY_USAGE => Each(SEQUENCE, &Identifier),
        INHIBIT_ANY_POLICY => Natural,
        AUTHORITY_INFORMATION => Each(SEQUENCE, &Fields(SEQUENCE, &[Identifier, URI])),
        _ => return None,
    })
}

#[derive(Clone, Debug, Default)]
pub(in crate::channel) struct Extensions {
    pub is_ca: bool,
    pub subject_key_id: Option<Vec<u8>>,
    pub(super) max_intermediates_below: Option<u32>,
    pub(super) forbids_certificate_signing: bool,
    /// Fabric asks Go for no particular usage, and Go's default is a TLS server's.
    pub(super) forbids_server_use: bool,
    pub(super) has_unknown_critical: bool,
    pub(super) alternative_names: Option<AlternativeNames>,
    pub(super) name_constraints: Option<NameConstraints>,
    pub(super) policies: PolicyRules,
}

impl Extensions {
    /// `None` if one is repeated or malformed.
    pub(super) fn read(list: &[X509Extension]) -> Option<Self> {
        let mut extensions = Self::default();
        let mut seen = BTreeSet::new();
        for extension in list {
            seen.insert(extension.oid.as_bytes()).then_some(())?;
            let id = extension.oid.to_id_string();
            let understood = match (id.as_str(), shape_of(&id)) {
                (_, None) => false,
                (_, Some(shape)) if !shape.fits(extension.value) => return None,
                (SUBJECT_KEY_ID | AUTHORITY_KEY_ID | AUTHORITY_INFORMATION, _)
                    if extension.critical =>
                {
                    return None;
                }
                (AUTHORITY_KEY_ID | AUTHORITY_INFORMATION | DISTRIBUTION_POINTS, _) => true,
                _ => extensions.interpret(extension)?,
            };
            extensions.has_unknown_critical |= extension.critical && !understood;
        }
        Some(extensions)
    }

    /// Takes in one extension, and says whether all of it was understood.
    fn interpret(&mut self, extension: &X509Extension) -> Option<bool> {
        match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => self.subject_key_id = Some(id.0.to_vec()),
            ParsedExtension::BasicConstraints(constraints) => {
                self.is_ca = constraints.ca;
                self.max_intermediates_below = constraints.path_len_constraint;
            }
            // A usage extension that lists nothing forbids nothing.
            ParsedExtension::KeyUsage(usage) => {
                self.forbids_certificate_signing = usage.flags != 0 && !usage.key_cert_sign();
            }
            ParsedExtension::ExtendedKeyUsage(usage) => {
                let lists_any = !take(&mut &*extension.value, SEQUENCE)?.is_empty();
                self.forbids_server_use = lists_any && !usage.any && !usage.server_auth;
            }
            ParsedExtension::SubjectAlternativeName(names) => {
                let names = AlternativeNames::read(&names.general_names, extension.value)?;
                return Some(self.alternative_names.insert(names).has_known_kinds());
            }
            ParsedExtension::NameConstraints(constraints) => {
                let constraints = NameConstraints::read(constraints)?;
                return Some(self.name_constraints.insert(constraints).is_fully_understood());
            }
            other => self.policies.absorb(other)?,
        }
        Some(true)
    }
}
