//! The leaves of a policy: descriptions that one identity may satisfy.
//!
//! Follows Fabric v3.1.5, `SatisfiesPrincipal` in `msp/mspimpl.go`.

use std::fmt;

use compact_str::CompactString;

use crate::channel::Identity;
use crate::channel::msp::{Holder, Membership, Role};
use crate::channel::x509::Certificate;
use crate::ledger::proto::{
    AnonymityPrincipal, CombinedPrincipal, Message, PrincipalMessage, RolePrincipal,
    SerializedIdentity, UnitPrincipal,
};

const ROLE: i32 = 0;
const UNIT: i32 = 1;
const IDENTITY: i32 = 2;
const ANONYMITY: i32 = 3;
const COMBINED: i32 = 4;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Principal {
    Role {
        msp_id: CompactString,
        role: Role,
    },
    Unit {
        msp_id: CompactString,
        unit: String,
        chain_identifier: Vec<u8>,
    },
    Identity {
        msp_id: CompactString,
        serialized: Vec<u8>,
    },
    Nominal,
    Anonymous,
    /// One identity must satisfy them all. They are flattened, so none is combined itself.
    Combined(Vec<Principal>),
    /// Nobody satisfies it, but the rest of its policy still works.
    Malformed,
}

impl Principal {
    pub fn read(message: &PrincipalMessage) -> Self {
        let principal = match message.classification {
            COMBINED => Self::read_combined(message),
            _ => Self::read_simple(message),
        };
        principal.unwrap_or(Self::Malformed)
    }

    fn read_simple(message: &PrincipalMessage) -> Option<Self> {
        let bytes = message.principal;
        match message.classification {
            ROLE => {
                let RolePrincipal { msp_id, role } = RolePrincipal::decode(bytes).ok()?;
                let role = *Role::ALL.get(usize::try_from(role).ok()?)?;
                Some(Self::Role { msp_id: msp_id.into(), role })
            }
            UNIT => UnitPrincipal::decode(bytes).ok().map(|given| Self::Unit {
                msp_id: given.msp_id.into(),
                unit: given.unit.into(),
                chain_identifier: given.certifiers_identifier.into(),
            }),
            IDENTITY => {
                let msp_id = SerializedIdentity::decode(bytes).ok()?.msp_id.into();
                Some(Self::Identity { msp_id, serialized: bytes.into() })
            }
            ANONYMITY => match AnonymityPrincipal::decode(bytes).ok()?.anonymity {
                0 => Some(Self::Nominal),
                1 => Some(Self::Anonymous),
                _ => None,
            },
            _ => None,
        }
    }

    /// A loop, because these nest as bytes and so escape the decoder's limit on depth.
    fn read_combined(message: &PrincipalMessage) -> Option<Self> {
        let mut parts = Vec::new();
        let mut pending = vec![message.clone()];
        while let Some(next) = pending.pop() {
            if next.classification == COMBINED {
                let inner = CombinedPrincipal::decode(next.principal).ok()?.principals;
                inner.first()?;
                pending.extend(inner.into_iter().rev());
            } else {
                parts.push(Self::read_simple(&next)?);
            }
        }
        Some(Self::Combined(parts))
    }

    /// `holder` is the X.509 side of `identity`.
    #[inline]
    pub fn admits(&self, identity: &Identity, holder: &Holder, membership: &Membership) -> bool {
        match self {
            Self::Role { msp_id, role } => {
                holder.roles[*role as usize] && *msp_id == identity.msp_id
            }
            Self::Unit { msp_id, unit, chain_identifier } => {
                *msp_id == identity.msp_id
                    && holder.validity.is_ok()
                    && holder.units.contains(unit)
                    && holder.chain_identifier == *chain_identifier
            }
            Self::Identity { msp_id, serialized } => {
                *msp_id == identity.msp_id
                    && holder.validity.is_ok()
                    && membership.identity(serialized).is_same_as(identity)
            }
            Self::Nominal => holder.knows_newer_principals,
            Self::Combined(parts) => {
                holder.knows_newer_principals
                    && parts.iter().all(|part| part.admits(identity, holder, membership))
            }
            Self::Anonymous | Self::Malformed => false,
        }
    }

    /// False if no Idemix identity of this MSP can satisfy it, whatever its proofs show.
    pub fn might_admit_idemix(&self, idemix_msp_id: &str) -> bool {
        match self {
            Self::Role { role: Role::Peer | Role::Orderer, .. } => false,
            Self::Combined(parts) => {
                parts.iter().all(|part| part.might_admit_idemix(idemix_msp_id))
            }
            Self::Anonymous => true,
            _ => self.names_msp(idemix_msp_id),
        }
    }

    pub fn names_msp(&self, wanted: &str) -> bool {
        match self {
            Self::Role { msp_id, .. }
            | Self::Unit { msp_id, .. }
            | Self::Identity { msp_id, .. } => msp_id == wanted,
            Self::Combined(parts) => parts.iter().any(|part| part.names_msp(wanted)),
            Self::Nominal | Self::Anonymous | Self::Malformed => false,
        }
    }
}

/// Text from the ledger is escaped.
impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Role { msp_id, role } => write!(f, "'{}.{}'", msp_id.escape_debug(), role.name()),
            Self::Unit { msp_id, unit, .. } => {
                write!(f, "'{} OU={}'", msp_id.escape_debug(), unit.escape_debug())
            }
            Self::Identity { msp_id, serialized } => {
                let pem = SerializedIdentity::decode(serialized).unwrap_or_default().id_bytes;
                let name = Certificate::from_pem(pem).map(|it| it.common_name).unwrap_or_default();
                write!(f, "'{} CN={}'", msp_id.escape_debug(), name.escape_debug())
            }
            Self::Nominal => f.write_str("any named identity"),
            Self::Anonymous => f.write_str("any anonymous identity"),
            Self::Combined(parts) => parts.iter().enumerate().try_for_each(|(index, part)| {
                write!(f, "{}{part}", if index == 0 { "" } else { " & " })
            }),
            Self::Malformed => f.write_str("a malformed principal"),
        }
    }
}
