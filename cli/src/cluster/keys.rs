//! A plan's keys. Each member has a certificate that it signed itself, and trusts those of the
//! plan's members alone: there is no authority that could admit anyone else.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use fabreplay_core::cluster::FeederKey;
use rcgen::{CertificateParams, DnType, KeyPair};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use super::plan::Plan;
use crate::exit::Failure;

const SIGNING_KEY: &str = "feeder.seed";

/// Whose key a process holds. An operator's commands use the feeder's.
#[derive(Clone, Copy)]
pub enum Holder {
    Feeder,
    Peer(usize),
}

impl Holder {
    /// Its files are called so, and its certificate has this name in place of a host's.
    fn name(self) -> String {
        match self {
            Self::Feeder => "feeder".into(),
            Self::Peer(rank) => format!("peer-{rank}"),
        }
    }

    fn all(peers: usize) -> impl Iterator<Item = Self> {
        (0..peers).map(Self::Peer).chain([Self::Feeder])
    }
}

pub struct Keys<'a> {
    folder: &'a Path,
    peers: usize,
}

impl<'a> Keys<'a> {
    pub fn of(plan: &'a Plan) -> Result<Self, Failure> {
        let hint = "add a line such as keys = \"plan.keys\", and run `fabreplay cluster keys`";
        let none = || Failure::new("the plan names no folder of keys", Some(hint.into()));
        Ok(Self { folder: plan.keys.as_deref().ok_or_else(none)?, peers: plan.peers.len() })
    }

    /// Gives the names of the members that had none.
    pub fn make_missing_certificates(&self) -> Result<Vec<String>, Failure> {
        let names = Holder::all(self.peers).map(Holder::name);
        let missing: Vec<_> = names.filter(|name| !self.path(name, "crt").exists()).collect();
        for name in &missing {
            let (certificate, key) = self_signed(name).map_err(|error| {
                Failure::new(format!("cannot make a certificate for {name}: {error}"), None)
            })?;
            self.write(&self.path(name, "key"), &key, 0o600)?;
            self.write(&self.path(name, "crt"), &certificate, 0o644)?;
        }
        Ok(missing)
    }

    /// The one that is there, or else a new one.
    pub fn make_signing_key(&self) -> Result<FeederKey, Failure> {
        let path = self.folder.join(SIGNING_KEY);
        if !path.exists() {
            self.write(&path, &(hex::encode(FeederKey::generate()?.seed()) + "\n"), 0o600)?;
        }
        self.signing_key()
    }

    pub fn signing_key(&self) -> Result<FeederKey, Failure> {
        let path = self.folder.join(SIGNING_KEY);
        let seed = hex::FromHex::from_hex(read(&path)?.trim()).map_err(|_| {
            Failure::new(format!("{path:?} does not hold 64 hexadecimal digits"), Some(COPY.into()))
        })?;
        Ok(FeederKey::from_seed(seed))
    }

    pub fn for_serving(&self, rank: usize) -> Result<ServerTlsConfig, Failure> {
        let trusted = Holder::all(self.peers).map(|member| self.certificate(member));
        let trusted = trusted.collect::<Result<Vec<_>, _>>()?.join("\n");
        let config = ServerTlsConfig::new().identity(self.identity(Holder::Peer(rank))?);
        Ok(config.client_ca_root(Certificate::from_pem(trusted)))
    }

    pub fn for_calling(&self, caller: Holder, rank: usize) -> Result<ClientTlsConfig, Failure> {
        let peer = Holder::Peer(rank);
        let config = ClientTlsConfig::new().identity(self.identity(caller)?);
        Ok(config
            .ca_certificate(Certificate::from_pem(self.certificate(peer)?))
            .domain_name(peer.name()))
    }

    pub fn unusable(&self, cause: &str) -> Failure {
        Failure::new(
            format!("the keys in {:?} cannot be used: {cause}", self.folder),
            Some(COPY.into()),
        )
    }

    fn certificate(&self, member: Holder) -> Result<String, Failure> {
        let path = self.path(&member.name(), "crt");
        let text = Some(read(&path)?).filter(|text| text.contains("-----BEGIN CERTIFICATE-----"));
        text.ok_or_else(|| {
            Failure::new(format!("{path:?} holds no certificate"), Some(COPY.into()))
        })
    }

    fn identity(&self, member: Holder) -> Result<Identity, Failure> {
        Ok(Identity::from_pem(self.certificate(member)?, read(&self.path(&member.name(), "key"))?))
    }

    fn path(&self, name: &str, extension: &str) -> PathBuf {
        self.folder.join(name).with_extension(extension)
    }

    fn write(&self, path: &Path, text: &str, mode: u32) -> Result<(), Failure> {
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(self.folder)?;
            let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            file.write_all(text.as_bytes()).and_then(|()| file.sync_all())
        };
        write().map_err(|cause| fabreplay_core::Error::Output { path: path.into(), cause }.into())
    }
}

const COPY: &str = "give each member every .crt file of the plan's keys, and its own secret ones";

fn read(path: &Path) -> Result<String, Failure> {
    let failed = |error| Failure::new(format!("cannot read {path:?}: {error}"), Some(COPY.into()));
    fs::read_to_string(path).map_err(failed)
}

/// A certificate and its secret key, as PEM.
fn self_signed(name: &str) -> Result<(String, String), rcgen::Error> {
    let (key, mut fields) = (KeyPair::generate()?, CertificateParams::new([name.to_owned()])?);
    fields.distinguished_name.push(DnType::CommonName, format!("fabreplay {name}"));
    Ok((fields.self_signed(&key)?.pem(), key.serialize_pem()))
}
