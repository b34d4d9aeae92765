//! Turns a list of files into copies of channels.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::copy::{Opening, Origin};
use super::file::SourceFile;
use super::sniff::Content;
use super::{BlockReader, ChainCopy, Layout, SourceError, block_files, shown, singles};

/// The files of one copy, in order.
pub(super) struct Draft {
    pub files: Vec<SourceFile>,
    /// The files that are this copy's own, if it borrows others. They describe it.
    pub own_files: Option<Vec<SourceFile>>,
    pub layout: Layout,
}

/// `files` are sorted by path.
pub(super) fn copies(
    files: Vec<SourceFile>,
    skipped: &mut Vec<String>,
    unread: &mut Vec<String>,
) -> Result<Vec<ChainCopy>, SourceError> {
    let joined: BTreeMap<_, _> = (files.iter())
        .filter_map(|file| match &file.content {
            Content::Bootstrap(info) => Some((file.folder().to_owned(), info.clone())),
            _ => None,
        })
        .collect();
    let (mut drafts, files) = singles::group(files, skipped)?;
    let (in_block_files, strays): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| {
        matches!(file.content, Content::Records(_)) || file.name().series().is_some()
    });
    skipped.extend(strays.iter().filter_map(stray_warning));
    drafts.extend(block_files::group(in_block_files, |folder| joined.contains_key(folder))?);

    let mut copies = Vec::new();
    let mut names = HashSet::new();
    for draft in drafts {
        let first_file = Arc::clone(&draft.own_files.as_ref().unwrap_or(&draft.files)[0].path);
        let folder = draft.files[0].folder().to_owned();
        let is_empty = draft.files.iter().all(|file| file.size_bytes == 0);
        match describe(draft)? {
            Ok(mut copy) => {
                if copy.layout == Layout::BlockFiles {
                    copy.joined_from = joined.get(&folder).cloned();
                }
                if !names.insert((copy.channel.clone(), copy.path.clone())) {
                    copy.path = first_file.to_path_buf();
                }
                copies.push(copy);
            }
            Err(reason) if is_empty => skipped.push(reason),
            Err(reason) => unread.push(reason),
        }
    }
    Ok(copies)
}

fn stray_warning(file: &SourceFile) -> Option<String> {
    let reason = match &file.content {
        Content::Unusable(why) => why,
        Content::Archive(_) if !is_chaincode_package(&file.path) => {
            "an archive inside another is not opened: unpack the outer one"
        }
        Content::Empty if file.name().says_blocks() => "it is empty",
        Content::Unknown if file.name().says_blocks() => "it does not begin as a block does",
        _ => return None,
    };
    Some(format!("{}: {reason}", shown(&file.path)))
}

/// A peer's folder holds these, and each holds a further archive.
fn is_chaincode_package(path: &Path) -> bool {
    path.ends_with("code.tar.gz") || path.parent().is_some_and(|p| p.ends_with("chaincodes"))
}

/// The inner error says why the files are of no use.
fn describe(draft: Draft) -> Result<Result<ChainCopy, String>, SourceError> {
    let Draft { files, own_files, layout } = draft;
    let files: Arc<[SourceFile]> = files.into();
    let own_files = own_files.map_or_else(|| Arc::clone(&files), Arc::from);
    let path = match &*own_files {
        [only] if only.name().series().is_none() => only.path.to_path_buf(),
        files => files[0].folder().to_owned(),
    };
    let open = |files: &Arc<[SourceFile]>| {
        let mut reader = BlockReader::new(Arc::clone(files), layout, 0);
        Opening::read(&mut reader, &path).map(|(opening, _)| opening)
    };
    let mut opening = open(&files)?;
    if let Ok(opening) = &mut opening
        && own_files.len() < files.len()
    {
        opening.has_flags = open(&own_files)?.is_ok_and(|own| own.has_flags);
    }
    // A first block that is too damaged to be read may still show its number.
    let first_number = files[0].start().map_or(u64::MAX, |start| start.number);
    Ok(opening.map(|opening| ChainCopy {
        channel: opening.channel.unwrap_or_else(|| folder_name(files[0].folder())),
        path,
        layout,
        first_block: Some(opening.first_block.min(first_number)),
        has_flags: opening.has_flags,
        joined_from: None,
        size_bytes: Some(files.iter().map(|file| file.size_bytes).sum()),
        origin: Origin::Files(files),
    }))
}

fn folder_name(folder: &Path) -> String {
    let real = || folder.canonicalize().ok()?.file_name().map(PathBuf::from);
    let name = folder.file_name().map(PathBuf::from).or_else(real);
    name.map_or_else(|| "unnamed".to_owned(), |name| shown(&name))
}
