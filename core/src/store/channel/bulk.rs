//! What only snapshots need: every id in order, and filling an empty channel.

use std::iter::from_fn;

use super::ChannelStore;
use crate::ledger::{Entry, KeyRef, Version};
use crate::store::Result;
use crate::store::layout::{self, COLLECTION_HISTORY, IdKey, state_section};
use crate::store::tree::{Record, Then, Tree, Versions};

impl ChannelStore {
    /// Each id that was used up to `block`, by length and then by bytes.
    pub fn ids_up_to(&self, block: u64) -> Result<impl Iterator<Item = Result<Vec<u8>>> + use<>> {
        let versions = Versions::NewestUpTo(Version::in_snapshot(block));
        let section = |name, text: fn(&[u8]) -> Vec<u8>| {
            let mut records = self.ids.records(name, &[], None, versions)?;
            let ids = from_fn(move || Some(records.next().transpose()?.map(|id| text(id.key))));
            Result::<_>::Ok(ids.peekable())
        };
        let mut packed = section(layout::PACKED_IDS, layout::unpack_id)?;
        let mut others = section(layout::TEXT_IDS, layout::text_of_id)?;
        Ok(from_fn(move || match (packed.peek(), others.peek()) {
            (Some(Ok(a)), Some(Ok(b))) if (b.len(), b) < (a.len(), a) => others.next(),
            (None, _) | (_, Some(Err(_))) => others.next(),
            _ => packed.next(),
        }))
    }

    /// The keys and values that [`Self::import_collections`] was given.
    pub fn imported_collections(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let mut records = self.main.records(COLLECTION_HISTORY, &[], None, Versions::All)?;
        from_fn(|| Some(records.next().transpose()?.map(|r| (r.key.into(), r.value.into()))))
            .collect()
    }

    pub fn import_entry(&self, key: KeyRef, entry: &Entry) -> Result<()> {
        let mut value = Vec::new();
        layout::write_entry(entry, &mut value);
        let record = Record { key: key.name, version: entry.version, value: &value };
        self.import(&self.main, &state_section(key.namespace, key.collection), record)
    }

    /// An id that was used in `block` or earlier.
    pub fn import_id(&self, id: &str, block: u64) -> Result<()> {
        let (id, version) = (IdKey::new(id), Version::in_snapshot(block));
        self.import(&self.ids, id.section(), Record { key: id.bytes(), version, value: &[] })
    }

    /// An entry of a snapshot's history of collections, which cannot be derived from its state.
    pub fn import_collections(&self, key: &[u8], value: &[u8]) -> Result<()> {
        let record = Record { key, version: Version::default(), value };
        self.import(&self.main, COLLECTION_HISTORY, record)
    }

    /// Each key comes once, and before the first block.
    fn import(&self, tree: &Tree, section: &[u8], record: Record) -> Result<()> {
        assert!(self.tip.lock().is_none(), "a snapshot goes into an empty channel");
        self.write(|writer| {
            writer.current = None;
            tree.batch().insert(section, record);
            if self.make_room(Then::Closing)? {
                tree.compact()?;
            }
            Ok(())
        })
    }
}
