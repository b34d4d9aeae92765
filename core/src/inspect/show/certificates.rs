//! The certificates that a channel depends on, by the date on which they expire.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::HashMap;

use super::block::signer_identities;
use super::config::{VALUE, elements};
use crate::Error;
use crate::inspect::identity::Certificate;
use crate::inspect::value::{list, named};
use crate::inspect::{Chain, Fields};
use crate::ledger::Hash;
use crate::ledger::proto::{
    ConsensusType, Consenters, Message, MspConfig, RaftMetadata, SerializedIdentity, X509MspConfig,
};

#[derive(Default)]
struct Uses {
    msps: BTreeSet<String>,
    roles: BTreeSet<&'static str>,
    last_signed_in: Option<u64>,
}

/// Serialized identities, each with the last block in which it signed.
type LastSeen = HashMap<Vec<u8>, u64>;

/// By expiry and fingerprint.
#[derive(Default)]
struct Inventory(BTreeMap<(i64, Hash), (Certificate, Uses)>);

impl Chain {
    /// The certificates in the configuration as of block `at`, by default the last, and those that
    /// have signed up to there. The first to expire comes first, and those that have by `now` are
    /// counted in a warning.
    pub fn certificates(&self, at: Option<u64>, now: SystemTime) -> Result<Vec<Fields>, Error> {
        let (last, mut config, mut inventory) = (self.as_of(at)?, None, Inventory::default());
        self.each_config(last, |found| config = Some(found))?;
        let root = config.as_ref().and_then(|config| config.root());
        for ((path, _), element) in
            elements(root.as_ref()).iter().filter(|((_, kind), _)| *kind == VALUE)
        {
            inventory.add_value(path[path.len() - 1], element.bytes);
        }
        for (role, signers) in self.signers(last)? {
            for (identity, block) in signers {
                let SerializedIdentity { msp_id, id_bytes } =
                    SerializedIdentity::decode(&identity).unwrap_or_default();
                inventory.add(id_bytes, msp_id, role, Some(block));
            }
        }

        let now = now.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64);
        let expired = inventory.0.keys().filter(|(not_after, _)| *not_after < now).count();
        if expired > 0 {
            self.warn(format!(
                "{expired} of these {} certificates {} expired. That changes no verdict, but \
                 running nodes refuse new requests and connections with such a certificate",
                inventory.0.len(),
                if expired == 1 { "has" } else { "have" }
            ));
        }
        let rows = inventory.0.into_values().map(|(certificate, uses)| {
            let lead = fields! {
                "expired": certificate.not_after < now,
                "msps": list(uses.msps),
                "roles": list(uses.roles),
                "last_signed_in": uses.last_signed_in,
                "name": certificate.name.as_deref(),
            };
            [lead, certificate.fields()].concat()
        });
        Ok(rows.collect())
    }

    /// For each role, the identities that had it.
    fn signers(&self, last: u64) -> Result<[(&'static str, LastSeen); 3], Error> {
        let [mut creators, mut endorsers, mut orderers]: [LastSeen; 3] = Default::default();
        for block in self.blocks(0..=last)? {
            let block = block?;
            let note = |all: &mut HashMap<_, _>, identity: &[u8]| match all.get_mut(identity) {
                Some(last) => *last = block.number,
                None => _ = all.insert(identity.to_vec(), block.number),
            };
            for entry in self.entries(&block)? {
                note(&mut creators, entry.creator);
                entry.endorsers.iter().for_each(|identity| note(&mut endorsers, identity));
            }
            let signers = block.raw.iter().flat_map(|(raw, _)| signer_identities(raw.parts()));
            signers.for_each(|identity| note(&mut orderers, identity));
        }
        Ok([("creator", creators), ("endorser", endorsers), ("orderer", orderers)])
    }
}

impl Inventory {
    /// What is no certificate has no date, and is left out.
    fn add(&mut self, pem: &[u8], msp: &str, role: &'static str, signed_in: Option<u64>) {
        let Some(certificate) = Certificate::read(pem) else { return };
        let place = self.0.entry((certificate.not_after, certificate.fingerprint));
        let (_, uses) = place.or_insert((certificate, Uses::default()));
        uses.msps.extend(named(msp).map(Into::into));
        uses.roles.insert(role);
        uses.last_signed_in = uses.last_signed_in.max(signed_in);
    }

    fn add_value(&mut self, name: &str, bytes: &[u8]) -> Option<()> {
        let mut add =
            |all: &[&[u8]], msp, role| all.iter().for_each(|pem| self.add(pem, msp, role, None));
        match name {
            "MSP" => {
                let config = MspConfig::decode(bytes).ok().filter(|it| it.kind == 0)?.config;
                let msp = X509MspConfig::decode(config).ok()?;
                add(&msp.root_certs, msp.name, "root-ca");
                add(&msp.intermediate_certs, msp.name, "intermediate-ca");
                add(&msp.admins, msp.name, "admin");
                add(&msp.tls_root_certs, msp.name, "tls-root-ca");
                add(&msp.tls_intermediate_certs, msp.name, "tls-intermediate-ca");
            }
            "ConsensusType" => {
                let raft = ConsensusType::decode(bytes).ok().filter(|it| it.kind == "etcdraft")?;
                for node in RaftMetadata::decode(raft.metadata).ok()?.consenters {
                    add(&[node.client_tls_cert, node.server_tls_cert], "", "consenter-tls");
                }
            }
            "Orderers" => {
                for node in Consenters::decode(bytes).ok()?.consenters {
                    add(&[node.identity], node.msp_id, "consenter");
                    add(
                        &[node.client_tls_cert, node.server_tls_cert],
                        node.msp_id,
                        "consenter-tls",
                    );
                }
            }
            _ => {}
        }
        Some(())
    }
}
