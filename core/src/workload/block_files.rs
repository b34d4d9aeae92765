//! Writes blocks as an orderer stores them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::ledger::Block;
use crate::ledger::proto::wire;

/// Where Fabric starts a new file.
pub(crate) const FILE_BYTES: usize = 64 << 20;

/// A block as it lies in a file, and as it travels in a stream.
pub(crate) fn record(block: &Block) -> Vec<u8> {
    let mut record = Vec::with_capacity(block.size_bytes() + 8);
    wire::put_length_prefixed(&mut record, &block.parts().to_record_body());
    record
}

pub(crate) struct BlockFiles {
    folder: PathBuf,
    file_bytes: usize,
    files: usize,
    /// The newest file, and the bytes in it.
    open: Option<(File, usize)>,
}

impl BlockFiles {
    /// Makes the folder if need be. One that holds anything is refused.
    pub fn create(folder: &Path, file_bytes: usize) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        if fs::read_dir(folder)?.next().is_some() {
            return Err(io::Error::new(
                io::ErrorKind::DirectoryNotEmpty,
                "the folder is not empty",
            ));
        }
        Ok(Self { folder: folder.into(), file_bytes, files: 0, open: None })
    }

    pub fn append(&mut self, block: &Block) -> io::Result<()> {
        self.append_record(&record(block))
    }

    pub fn append_record(&mut self, record: &[u8]) -> io::Result<()> {
        let (file, used) = match &mut self.open {
            Some(open) if open.1 + record.len() <= self.file_bytes => open,
            full => {
                let path = self.folder.join(format!("blockfile_{:06}", self.files));
                self.files += 1;
                full.insert((File::create_new(path)?, 0))
            }
        };
        *used += record.len();
        file.write_all(record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::network::Network;

    #[test]
    fn a_record_that_would_overflow_a_file_starts_the_next() {
        let (mut network, _) = Network::for_test(1);
        let blocks = [10, 20, 30, 9000, 40].map(|bytes| network.block(&[vec![0; bytes]]));
        let records = blocks.each_ref().map(record);
        let folder = tempfile::tempdir().unwrap();
        let mut files = BlockFiles::create(folder.path(), records[..2].concat().len()).unwrap();
        blocks.iter().for_each(|block| files.append(block).unwrap());

        for (name, range) in [("0", 0..2), ("1", 2..3), ("2", 3..4), ("3", 4..5)] {
            let path = folder.path().join(format!("blockfile_00000{name}"));
            assert_eq!(fs::read(path).unwrap(), records[range].concat());
        }
        let again = BlockFiles::create(folder.path(), FILE_BYTES).map(drop);
        assert_eq!(again.unwrap_err().kind(), io::ErrorKind::DirectoryNotEmpty);
    }
}
