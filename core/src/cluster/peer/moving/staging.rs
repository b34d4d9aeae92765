//! The folder `moving` in a peer's store, which holds all that it keeps of a move under way.
//!
//! No query or vote sees anything in it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::pages::Pages;
use crate::cluster::Order;
use crate::cluster::messages::encode;
use crate::ledger::Hash;
use crate::scratch::replace_file;
use crate::store::{BlockInfo, ChannelStore, Content, ReadOnlyStore, Store, StoreError};

const FOLDER: &str = Store::MOVE_FOLDER;
const MEMO: &str = Store::MOVE_MEMO;
const MEMORY_BYTES: usize = 128 << 20;

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Memo {
    pub order: Order,
    /// The block that this peer will not pass under the division before the move.
    pub fence: Option<u64>,
}

/// A copy of the state that has passed its digest, in a store of its own.
pub(super) struct Installed {
    pub store: ChannelStore,
    pub standing: Standing,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Standing {
    /// The block that the copy has come to.
    pub through: u64,
    /// That block and the giver's record, once it is the giver's last.
    pub bequest: Option<(BlockInfo, Vec<u8>)>,
}

impl Installed {
    pub fn save(&self) -> Result<()> {
        self.store.checkpoint(&encode(&self.standing))
    }
}

pub(super) struct Staging {
    folder: PathBuf,
    pub memo: Option<Memo>,
    pages: BTreeMap<&'static str, Pages>,
    installed: Option<Installed>,
}

fn name_of(content: Content) -> &'static str {
    match content {
        Content::State { .. } | Content::Versions => "state",
        Content::History { .. } => "history",
        Content::Signers => "signers",
    }
}

impl Staging {
    pub fn open(store: &Path) -> Result<Self> {
        let (folder, path) = (store.join(FOLDER), store.join(FOLDER).join(MEMO));
        let memo = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let memo = memo.map_err(failed("read", &path))?;
        Ok(Self { folder, memo, pages: BTreeMap::new(), installed: None })
    }

    /// Makes it the folder of this move. What another has left goes.
    pub fn enter(&mut self, order: &Order) -> Result<()> {
        if self.memo.as_ref().is_none_or(|memo| memo.order.id != order.id) {
            self.clear()?;
            fs::create_dir(&self.folder).map_err(failed("create", &self.folder))?;
            self.keep(Memo { order: order.clone(), fence: None })?;
            self.sync_store_folder()?;
        }
        Ok(())
    }

    pub fn fence(&self) -> Option<u64> {
        self.memo.as_ref()?.fence
    }

    pub fn keep(&mut self, memo: Memo) -> Result<()> {
        let path = self.folder.join(MEMO);
        let write = || replace_file(&path, &serde_json::to_vec(&memo)?);
        write().map_err(failed("write", &path)).map(|()| self.memo = Some(memo))
    }

    /// The memo goes first, so that what a crash leaves of the rest counts for nothing.
    pub fn clear(&mut self) -> Result<()> {
        (self.memo, self.pages, self.installed) = Default::default();
        if self.folder.exists() {
            let removed = if_there(fs::remove_file(self.folder.join(MEMO)))
                .and_then(|()| fs::remove_dir_all(&self.folder));
            removed.map_err(failed("remove", &self.folder))?;
            self.sync_store_folder()?;
        }
        Ok(())
    }

    fn sync_store_folder(&self) -> Result<()> {
        let store = self.folder.parent().expect("it lies in a store");
        File::open(store).and_then(|store| store.sync_all()).map_err(failed("sync", store))
    }

    pub fn pages(&mut self, content: Content) -> Result<&mut Pages> {
        let name = name_of(content);
        Ok(match self.pages.entry(name) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(Pages::open(self.folder.join(format!("{name}.pages")))?)
            }
        })
    }

    /// Makes tables of the pages, in a store with no checkpoint yet. If the pages lack the digest
    /// they go instead.
    pub fn load(&mut self, content: Content, digest: Hash) -> Result<Option<ChannelStore>> {
        let path = self.folder.join(name_of(content));
        if_there(fs::remove_dir_all(&path)).map_err(failed("remove", &path))?;
        let store = Store::open_or_create(&path)?.channel(FOLDER, MEMORY_BYTES)?;
        let pages = self.pages(content)?;
        // Only bytes that are known to be the giver's are taken apart.
        if pages.digest()? != digest {
            return pages.clear().map(|()| None);
        }
        store.load(&mut pages.bodies()).map(|()| Some(store))
    }

    /// This is the one write that installs the copy.
    pub fn install(&mut self, store: ChannelStore, through: u64) -> Result<()> {
        let installed = Installed { store, standing: Standing { through, bequest: None } };
        installed.save().map(|()| self.installed = Some(installed))?;
        self.pages(Content::State { with_common: false })?.clear()
    }

    pub fn installed(&mut self) -> Result<Option<&mut Installed>> {
        let path = self.folder.join(name_of(Content::State { with_common: false }));
        if self.installed.is_none() && ReadOnlyStore::is_at(&path) {
            let store = Store::open_or_create(&path)?.channel(FOLDER, MEMORY_BYTES)?;
            let standing = store.summary().and_then(|bytes| postcard::from_bytes(&bytes).ok());
            self.installed = standing.map(|standing| Installed { store, standing });
        }
        Ok(self.installed.as_mut())
    }
}

fn if_there(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub(super) fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { action, path: path.into(), cause }
}
