//! The extensions of a certificate that Go acts on.

use std::collections::BTreeSet;

use x509_parser::extensions::{ParsedExtension, X509Extension};

use super::names::{AlternativeNames, NameConstraints};
use super::policies::PolicyRules;
use super::signed::{SEQUENCE, take};

const SUBJECT_KEY_ID: &str = "2.5.29.14";
const AUTHORITY_KEY_ID: &str = "2.5.29.35";
const AUTHORITY_INFORMATION: &str = "1.3.6.1.5.5.7.1.1";
const DISTRIBUTION_POINTS: &str = "2.5.29.31";
/// Key usage, alternative names, basic and name constraints, policies, their mappings and
/// constraints, extended key usage, and the inhibition of `anyPolicy`.
const INTERPRETED: [&str; 9] = [
    "2.5.29.15",
    "2.5.29.17",
    "2.5.29.19",
    "2.5.29.30",
    "2.5.29.32",
    "2.5.29.33",
    "2.5.29.36",
    "2.5.29.37",
    "2.5.29.54",
];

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
            let understood = match extension.oid.to_id_string().as_str() {
                SUBJECT_KEY_ID | AUTHORITY_KEY_ID | AUTHORITY_INFORMATION if extension.critical => {
                    return None;
                }
                AUTHORITY_KEY_ID | AUTHORITY_INFORMATION | DISTRIBUTION_POINTS => {
                    take(&mut &*extension.value, SEQUENCE).map(|_| true)?
                }
                id if id == SUBJECT_KEY_ID || INTERPRETED.contains(&id) => {
                    extensions.interpret(extension)?
                }
                _ => false,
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
