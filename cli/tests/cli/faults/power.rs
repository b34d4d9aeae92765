//! What a loss of power may leave of a folder, going by the log that `disk.c` keeps.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Of each file, and of each folder's list of names, what was last synced.
pub struct Synced {
    log: PathBuf,
    /// While they are open, no new file gets one of their inodes.
    _pinned: Vec<File>,
}

/// An inode, whether it is a folder, and its name.
type Entry = (u64, bool, String);

fn entries(folder: &Path) -> Vec<Entry> {
    let entry = |found: std::io::Result<fs::DirEntry>| {
        let found = found.unwrap();
        let metadata = found.metadata().unwrap();
        (metadata.ino(), metadata.is_dir(), found.file_name().into_string().unwrap())
    };
    fs::read_dir(folder).unwrap().map(entry).collect()
}

fn inode(path: &Path) -> u64 {
    fs::metadata(path).unwrap().ino()
}

impl Synced {
    /// Takes all that lies in `root` now for synced.
    pub fn all_of(root: &Path, log: &Path) -> Self {
        let (mut pinned, mut waiting) = (Vec::new(), vec![root.to_owned()]);
        while let Some(path) = waiting.pop() {
            let content = fs::read(&path).unwrap_or_else(|_| {
                let line = |(inode, is_folder, name): Entry| {
                    waiting.push(path.join(&name));
                    format!("{inode} {} {name}\n", if is_folder { "folder" } else { "file" })
                };
                entries(&path).into_iter().map(line).collect::<String>().into()
            });
            fs::write(log.join(inode(&path).to_string()), content).unwrap();
            pinned.push(File::open(path).unwrap());
        }
        Self { log: log.into(), _pinned: pinned }
    }

    /// Puts into the new folder `to` what is left of `root`. `is_lucky` says, for one file or list
    /// after another, whether it reached the disk without being synced.
    pub fn survivors(&self, root: &Path, to: &Path, is_lucky: &mut dyn FnMut() -> bool) {
        self.restore((inode(root), true), root, to, is_lucky);
    }

    fn restore(
        &self,
        (wanted, is_folder): (u64, bool),
        from: &Path,
        to: &Path,
        is_lucky: &mut dyn FnMut() -> bool,
    ) {
        let is_current = from.exists() && inode(from) == wanted && is_lucky();
        let synced = fs::read(self.log.join(wanted.to_string())).unwrap_or_default();
        if !is_folder {
            return fs::write(to, if is_current { fs::read(from).unwrap() } else { synced })
                .unwrap();
        }
        let parse = |line: &str| {
            let words: Vec<_> = line.splitn(3, ' ').collect();
            (words[0].parse().unwrap(), words[1] == "folder", words[2].into())
        };
        let listed = match is_current {
            true => entries(from),
            false => String::from_utf8(synced).unwrap().lines().map(parse).collect(),
        };
        fs::create_dir(to).unwrap();
        for (inode, is_folder, name) in listed {
            self.restore((inode, is_folder), &from.join(&name), &to.join(&name), is_lucky);
        }
    }
}
