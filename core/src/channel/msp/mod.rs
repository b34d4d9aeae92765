//! The membership service providers of a channel, and the identities that they vouch for.

mod cache;
mod identity;
mod provider;
mod setup;

use std::collections::BTreeMap;
use std::sync::Arc;

use fabreplay_crypto::Crypto;
use foldhash::HashMap;

use self::cache::IdentityCache;
pub(crate) use self::identity::Identity;
pub(super) use self::identity::{Holder, Role, Standing};
use self::provider::X509Msp;
use super::capabilities::ChannelLevel;
use super::error::{ConfigError, IdentityProblem, MspFault};
use super::x509::{Authorities, Certificate};
use crate::ledger::proto::{
    IdemixIdentity, IdemixMspConfig, Message, MspConfig, SerializedIdentity, X509MspConfig,
};

/// Room for about 45,000 identities of the usual size, until a run gives its own budget.
const CACHE_BYTES: usize = 64 << 20;

/// An MSP as a configuration states it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct MspDefinition<'a> {
    bytes: &'a [u8],
    id: &'a str,
    /// `None` for Idemix.
    x509: Option<X509MspConfig<'a>>,
}

impl<'a> MspDefinition<'a> {
    pub fn decode(value: &MspConfig<'a>, path: &str) -> Result<Self, ConfigError> {
        const X509: i32 = 0;
        const IDEMIX: i32 = 1;
        let bytes = value.config;
        let definition = match value.kind {
            X509 => X509MspConfig::decode(bytes).map(|x509| (x509.name, Some(x509))),
            IDEMIX => IdemixMspConfig::decode(bytes).map(|idemix| (idemix.name, None)),
            _ => {
                let fault = "is neither an X.509 nor an Idemix MSP";
                return Err(ConfigError::Malformed { path: path.into(), fault });
            }
        };
        let (id, x509) = definition.map_err(ConfigError::decoding(path))?;
        Ok(Self { bytes, id, x509 })
    }

    pub fn id(&self) -> &'a str {
        self.id
    }
}

#[derive(Debug)]
enum Msp {
    X509(Box<X509Msp>),
    Idemix,
}

impl Msp {
    fn set_up(level: ChannelLevel, definition: &MspDefinition) -> Result<Self, MspFault> {
        match &definition.x509 {
            Some(config) => Ok(Self::X509(Box::new(X509Msp::set_up(level, config)?))),
            None if (ChannelLevel::V1_1..ChannelLevel::V3_0).contains(&level) => Ok(Self::Idemix),
            None => Err(MspFault::IdemixNotAllowed),
        }
    }
}

/// All the MSPs of one configuration, with the identities that have been judged under them.
#[derive(Debug)]
pub(super) struct Membership {
    /// A digest of everything that the judgement of an identity depends on.
    origin: blake3::Hash,
    msps: BTreeMap<String, Msp>,
    cache: IdentityCache,
}

impl Membership {
    /// Most updates leave the MSPs alone. Then `earlier` is kept, and its cache with it.
    pub fn set_up(
        level: ChannelLevel,
        definitions: &BTreeMap<&str, MspDefinition>,
        earlier: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, ConfigError> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&[level as u8]);
        for definition in definitions.values() {
            hasher.update(&[definition.x509.is_some().into()]);
            hasher.update(blake3::hash(definition.bytes).as_bytes());
        }
        let origin = hasher.finalize();
        if let Some(earlier) = earlier.filter(|earlier| earlier.origin == origin) {
            return Ok(Arc::clone(earlier));
        }
        let mut msps = BTreeMap::new();
        for (&id, definition) in definitions {
            let msp = Msp::set_up(level, definition)
                .map_err(|fault| ConfigError::Msp { id: id.into(), fault })?;
            msps.insert(id.into(), msp);
        }
        Ok(Arc::new(Self { origin, msps, cache: IdentityCache::new(CACHE_BYTES) }))
    }

    pub fn limit_cache(&self, bytes: usize) {
        self.cache.set_budget(bytes);
    }

    pub fn identity(&self, serialized: &[u8]) -> Arc<Identity> {
        self.cache.get_or_judge(serialized, || self.judge(serialized, Presented::read(serialized)))
    }

    /// What [`Self::identity`] gives for each, with new certificates checked in one batch.
    pub fn identities(&self, all: &[&[u8]], crypto: &Crypto) -> Vec<Arc<Identity>> {
        let mut strangers = HashMap::default();
        let mut known = Vec::with_capacity(all.len());
        for &serialized in all {
            let found = self.cache.get(serialized);
            if found.is_none() {
                strangers.entry(serialized).or_insert_with(|| Presented::read(serialized));
            }
            known.push(found);
        }
        let leaves = strangers.values_mut().flatten().filter_map(|presented| {
            let Msp::X509(msp) = self.msps.get(presented.msp_id)? else { return None };
            Some((&msp.authorities, presented.certificate.as_mut()?))
        });
        Authorities::check_ahead(leaves, crypto);
        let mut meet = |serialized| match strangers.remove(serialized) {
            Some(read) => self.cache.get_or_judge(serialized, || self.judge(serialized, read)),
            None => self.identity(serialized),
        };
        known.into_iter().zip(all).map(|(known, &it)| known.unwrap_or_else(|| meet(it))).collect()
    }

    #[cold]
    fn judge(&self, serialized: &[u8], presented: Option<Presented>) -> Identity {
        let Some(Presented { msp_id, id_bytes, certificate }) = presented else {
            return Identity::new(
                serialized,
                "",
                "",
                Standing::Unreadable(IdentityProblem::Malformed),
            );
        };
        let name = certificate.as_ref().map(|c| c.common_name.clone()).unwrap_or_default();
        let standing = match (self.msps.get(msp_id), certificate) {
            (None, _) => Standing::Unreadable(IdentityProblem::UnknownMsp),
            (Some(Msp::Idemix), _) if has_pseudonym(id_bytes) => Standing::Idemix,
            (Some(Msp::Idemix), _) => Standing::Unreadable(IdentityProblem::Malformed),
            (Some(Msp::X509(_)), None) => Standing::Unreadable(IdentityProblem::BadCertificate),
            (Some(Msp::X509(msp)), Some(certificate)) => {
                msp.judge(certificate).map_or_else(Standing::Unreadable, Standing::X509)
            }
        };
        Identity::new(serialized, msp_id, &name, standing)
    }
}

/// A serialised identity that decodes.
struct Presented<'a> {
    msp_id: &'a str,
    id_bytes: &'a [u8],
    certificate: Option<Certificate>,
}

impl<'a> Presented<'a> {
    #[cold]
    fn read(serialized: &'a [u8]) -> Option<Self> {
        let SerializedIdentity { msp_id, id_bytes } =
            SerializedIdentity::decode(serialized).ok()?;
        Some(Self { msp_id, id_bytes, certificate: Certificate::from_pem(id_bytes) })
    }
}

fn has_pseudonym(id_bytes: &[u8]) -> bool {
    IdemixIdentity::decode(id_bytes).is_ok_and(|id| !id.nym_x.is_empty() && !id.nym_y.is_empty())
}
