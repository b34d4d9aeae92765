//! Transactions by the beginning of their id.

use super::ChannelStore;
use crate::ledger::Version;
use crate::store::Result;
use crate::store::layout::{self, IdKey};
use crate::store::tree::Versions;

impl ChannelStore {
    /// Every use of every id that begins with `start`, in no order.
    pub fn uses_of_ids(&self, start: &str) -> Result<Vec<(String, Version)>> {
        let lowest = IdKey::new(&format!("{start:0<64}"));
        let mut uses = Vec::new();
        // Usual ids that begin alike lie together. The others are sorted by length, and are few.
        for kind in [IdKey::Packed([0; 32]), IdKey::Text(Vec::new())] {
            let (from, is_packed) = match (&kind, &lowest) {
                (IdKey::Packed(_), IdKey::Packed(bytes)) => (&bytes[..], true),
                (IdKey::Packed(_), IdKey::Text(_)) => continue,
                (IdKey::Text(_), _) => (&[][..], false),
            };
            let text = if is_packed { layout::unpack_id } else { layout::text_of_id };
            for section in [kind.section(), kind.repeats_section()] {
                let mut records = self.ids.records(section, from, None, Versions::All)?;
                while let Some(record) = records.next()? {
                    let id = text(record.key);
                    if id.starts_with(start.as_bytes()) {
                        uses.push((String::from_utf8_lossy(&id).into(), record.version));
                    } else if is_packed {
                        break;
                    }
                }
            }
        }
        Ok(uses)
    }
}
