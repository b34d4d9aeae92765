//! Why a configuration or an identity is refused.

use serde::{Deserialize, Serialize};

use crate::ledger::proto::DecodeError;

/// Why a configuration cannot be used. Paths hold legal names only, so they are safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("{what} does not decode: {error}")]
    Undecodable { what: String, error: DecodeError },
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0:?} is not a legal channel name")]
    IllegalChannelId(String),
    #[error("{group} has a member with the illegal name {name:?}")]
    IllegalName { group: String, name: String },
    #[error("{path} {fault}")]
    Malformed { path: String, fault: &'static str },
    #[error("the MSP {id:?} cannot be set up: {fault}")]
    Msp { id: String, fault: MspFault },
    #[error("{group} needs the capability {name:?}, which this version does not know")]
    UnknownCapability { group: &'static str, name: String },
    #[error("the sequence number goes from {old} to {new}")]
    Sequence { old: u64, new: u64 },
    #[error("the last update has header type {0}, which is not a configuration update")]
    NotAnUpdate(i32),
    #[error("the update is for the channel {0:?}")]
    OtherChannel(String),
    #[error("the update read {element} at version {version}, which is not the current one")]
    StaleRead { element: String, version: u64 },
    #[error("the update changes nothing")]
    NoChange,
    #[error("the update gives {element} the illegal mod_policy {mod_policy:?}")]
    IllegalModPolicy { element: String, mod_policy: String },
    #[error("the update sets {element} to version {version}, which is not the next one")]
    WrongVersion { element: String, version: u64 },
    #[error("the change to {element} is not authorised: {why}")]
    Unauthorised { element: String, why: String },
    #[error("whether the change to {0} is authorised depends on an Idemix signature")]
    HingesOnIdemix(String),
    #[error("the new configuration is not what its update produces: they differ at {0}")]
    NotTheResult(String),
    #[error("{path} {change}, which no update may do")]
    Forbidden { path: String, change: &'static str },
}

impl ConfigError {
    /// True if a peer may well accept the configuration; false if it is wrong.
    pub fn cannot_judge(&self) -> bool {
        matches!(
            self,
            Self::UnknownCapability { .. }
                | Self::HingesOnIdemix(_)
                | Self::Undecodable { error: DecodeError::TooDeep, .. }
                | Self::Msp { fault: MspFault::Sha1RevocationList, .. }
        )
    }

    /// For `map_err` on the decoding of `what`.
    pub(super) fn decoding(what: &str) -> impl Fn(DecodeError) -> Self {
        move |error| Self::Undecodable { what: what.to_owned(), error }
    }
}

/// Why an MSP's definition is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum MspFault {
    #[error("two organisations define it differently")]
    DefinedTwice,
    #[error("Idemix needs a channel capability from V1_1 to V2_0")]
    IdemixNotAllowed,
    #[error("its identifier hash function is unknown")]
    UnknownHash,
    #[error("it has no root certificate")]
    NoRoot,
    #[error("one of its CA certificates is not a CA's, or has no subject key identifier")]
    NotACa,
    #[error("one of its CAs is refused: {0}")]
    Ca(IdentityProblem),
    #[error("one of its revocation lists is malformed")]
    BadRevocationList,
    #[error("one of its revocation lists is signed with SHA-1, which this version cannot check")]
    Sha1RevocationList,
    #[error("an OU names a certificate that is not one of its issuing CAs")]
    UnitCertificate,
    #[error("its node OUs do not name both client and peer")]
    IncompleteNodeUnits,
    #[error("it has no administrator, and no admin OU")]
    NoAdmin,
    #[error("one of its administrators is refused: {0}")]
    Admin(IdentityProblem),
    #[error("one of its administrators does not have the OU of a client or an admin")]
    AdminRole,
}

/// Why an identity is not a valid member of a channel. Stored by position: add at the end only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum IdentityProblem {
    #[error("its bytes are not an identity")]
    Malformed,
    #[error("its MSP is not one of the channel's")]
    UnknownMsp,
    #[error("its certificate is malformed")]
    BadCertificate,
    #[error("its certificate is not signed by a CA of its MSP")]
    UnknownCa,
    #[error("its certificate has more than one chain to a root")]
    SeveralChains,
    #[error("a certificate of its chain was not in force when its own came into force")]
    OutsideValidity,
    #[error("a certificate of its chain has an unknown critical extension")]
    UnknownCriticalExtension,
    #[error("a certificate of its chain has an extended key usage without serverAuth")]
    ExtendedKeyUsage,
    #[error("its certificate breaks a CA's constraints on path length, names or policies")]
    ChainConstraint,
    #[error("the channel does not allow its kind of key")]
    KeyAlgorithm,
    #[error("its certificate is a CA's")]
    IsCa,
    #[error("its issuer has intermediate CAs, and only those may issue identities")]
    IssuerHasIntermediates,
    #[error("its certificate is revoked")]
    Revoked,
    #[error("a revocation list of its MSP has no authority key identifier")]
    UnusableRevocationList,
    #[error("it has none of the OUs that its MSP lists")]
    UnlistedUnit,
    #[error("it has no node OU")]
    NoNodeUnit,
    #[error("it has more than one node OU")]
    SeveralNodeUnits,
    #[error("its node OU is reserved for another CA")]
    NodeUnitOfOtherCa,
    /// Not a refusal: a peer may accept it.
    #[error("it is an Idemix identity, which cannot be checked")]
    Idemix,
}
