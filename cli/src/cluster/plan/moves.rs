//! How moves change a plan. The one in force lies in the cluster's folder.

use std::path::{self, Path};

use fabreplay_core::Error;
use fabreplay_core::cluster::Division;
use fabreplay_core::scratch::replace_file;

use super::{Address, Member, Plan};
use crate::cluster::folder;
use crate::exit::Failure;

impl Plan {
    pub fn from_text(text: &str) -> Result<Self, Failure> {
        Self::parse(text).map_err(|(cause, hint)| Failure::new(cause, Some(hint)))
    }

    /// With what later moves have made of it, if the folder knows of any.
    pub fn in_force(self, folder: &Path) -> Result<Self, Failure> {
        let kept = Some(folder::plan(folder)).filter(|path| path.exists());
        match kept.map(|path| Self::read(&path)).transpose()? {
            Some(kept) if kept.channel == self.channel && kept.moves > self.moves => {
                self.updated_by(&kept)
            }
            _ => Ok(self),
        }
    }

    /// With the owners of a later plan, and the addresses of the peers that it has added.
    pub fn updated_by(&self, later: &Self) -> Result<Self, Failure> {
        let mut peers = later.peers.clone();
        peers
            .iter_mut()
            .zip(&self.peers)
            .for_each(|(peer, own)| peer.address = own.address.clone());
        Self { others: later.others, moves: later.moves, peers, ..self.clone() }.checked()
    }

    /// It must have an address for each rank.
    pub fn divided_as(&self, division: &Division) -> Self {
        let addresses = self.peers.iter().map(|peer| peer.address.clone());
        let Self { others, moves, peers, .. } = Self::of_division(division, addresses);
        let unknown = self.peers.iter().skip(peers.len()).cloned();
        Self { others, moves, peers: peers.into_iter().chain(unknown).collect(), ..self.clone() }
    }

    pub fn with_standby(&self, address: Address) -> Result<Self, Failure> {
        let mut plan = self.clone();
        plan.peers.push(Member { address, chaincodes: Vec::new(), standby: true });
        plan.checked()
    }

    fn checked(self) -> Result<Self, Failure> {
        self.check().map(|()| self).map_err(|(cause, hint)| Failure::new(cause, Some(hint)))
    }

    /// For the members, and for the commands that are given the folder.
    pub fn save_in(&self, folder: &Path) -> Result<(), Failure> {
        let keys = self.keys.clone().map(|keys| path::absolute(&keys).unwrap_or(keys));
        let (path, text) = (folder::plan(folder), Self { keys, ..self.clone() }.to_toml(&[]));
        let saved =
            std::fs::create_dir_all(folder).and_then(|()| replace_file(&path, text.as_bytes()));
        saved.map_err(|cause| Error::Output { path, cause }.into())
    }
}
