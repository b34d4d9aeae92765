//! The commit hash: one SHA-256 chain over every block's codes and net writes.

use fabreplay_crypto::sha256;

use super::proto::{BatchWrite, Message, wire};
use super::{Code, Hash, Update};

/// A block's part of the chain. It does not depend on earlier blocks, so any thread can make it.
pub(crate) struct CommitBytes(Vec<u8>);

impl CommitBytes {
    /// `updates` are those of the block's valid transactions, in any order and from any number of
    /// namespaces; the last version of each key counts.
    pub fn assemble<'a>(codes: &[Code], updates: impl IntoIterator<Item = &'a Update>) -> Self {
        // The empty namespace holds the channel's configuration, which Fabric leaves out.
        let mut net: Vec<_> = updates.into_iter().filter(|u| !u.key.namespace.is_empty()).collect();
        net.sort_unstable_by(|a, b| {
            a.key.as_ref().cmp(&b.key.as_ref()).then(b.entry.version.cmp(&a.entry.version))
        });
        net.dedup_by(|later, first| later.key == first.key);

        let mut bytes = Vec::with_capacity(codes.len() + 64 * net.len());
        wire::put_varint(&mut bytes, codes.len() as u64);
        bytes.extend(codes.iter().map(|code| code.0));
        let mut scope = ("", None);
        for Update { key, entry } in net {
            let key = key.as_ref();
            let opens_namespace = key.namespace != scope.0;
            let opens_collection = opens_namespace || key.collection != scope.1;
            scope = (key.namespace, key.collection);
            let write = BatchWrite {
                namespace: if opens_namespace { key.namespace } else { "" },
                collection: key.collection.filter(|_| opens_collection).unwrap_or_default(),
                key: key.name,
                is_delete: entry.value.is_none(),
                value: entry.value.as_deref().unwrap_or_default(),
                version: &entry.version.to_bytes(),
            };
            wire::put_nested_field(&mut bytes, 1, |out| write.write(out));
        }
        Self(bytes)
    }

    /// The block's commit hash. `previous` is empty for block 1, where the chain starts.
    pub fn chained_to(&self, previous: &[u8]) -> Hash {
        sha256(&[&self.0, previous])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Entry, KeyRef, Version};

    #[test]
    fn a_write_and_a_delete_hash_as_in_fabric() {
        let update = |name, value: Option<&[u8]>| Update {
            key: KeyRef::public("cc", name).to_key(),
            entry: Entry { value: value.map(Into::into), ..Entry::deleted(Version::new(1, 0)) },
        };
        let updates = [update("b", None), update("a", Some(b"1"))];
        let bytes = CommitBytes::assemble(&[Code::VALID, Code::MVCC_READ_CONFLICT], &updates);
        assert_eq!(
            hex::encode(bytes.chained_to(&[])),
            "4b714c7b15e10b254f20d44c5abb5e1545b6ef122307039742b2030239cf7f2b"
        );
    }
}
