mod archives;
mod build;
mod damage;
mod folders;
mod mistakes;
mod real;

use std::path::{Path, PathBuf};

use super::*;

/// A copy's items as text: runs of block numbers, `damage@OFFSET` and `torn@OFFSET`.
fn outline(items: impl IntoIterator<Item = Item>) -> String {
    let mut words: Vec<String> = Vec::new();
    let mut run = None;
    for item in items {
        let before = run.take();
        words.push(match item {
            Item::Block(block, _) => {
                let number = block.number();
                let first = before.filter(|&(_, last)| number.checked_sub(1) == Some(last));
                run = Some((first.map_or(number, |(first, _)| first), number));
                match first {
                    Some((first, _)) => {
                        *words.last_mut().unwrap() = format!("{first}-{number}");
                        continue;
                    }
                    None => number.to_string(),
                }
            }
            Item::Damage { at, .. } => format!("damage@{}", at.offset),
            Item::TornTail { at, .. } => format!("torn@{}", at.offset),
        });
    }
    words.join(" ")
}

fn items(copy: &ChainCopy) -> Vec<Item> {
    copy.read(0).unwrap().map(Result::unwrap).collect()
}

fn found(path: &Path) -> Discovery {
    discover(&[path.to_owned()]).unwrap()
}

/// Each copy under `path` as `CHANNEL: OUTLINE`.
fn survey(path: &Path) -> Vec<String> {
    let line = |copy: &ChainCopy| format!("{}: {}", copy.channel, outline(items(copy)));
    found(path).copies.iter().map(line).collect()
}

fn refusal(path: &Path) -> String {
    discover(&[PathBuf::from(path)]).unwrap_err().to_string()
}

/// Discovers bytes as if they came on standard input.
fn piped(bytes: &[u8]) -> Result<Discovery, SourceError> {
    let mut listing = Listing::new(Bound::STANDARD);
    listing.add_stream(Path::new("-"), Box::new(std::io::Cursor::new(bytes.to_vec())))?;
    conclude(listing, &["-".into()])
}

/// What the first report of damage or of a torn tail says.
fn complaint(items: Vec<Item>) -> String {
    let what = |item| match item {
        Item::Block(..) => None,
        Item::Damage { what, .. } | Item::TornTail { what, .. } => Some(what),
    };
    items.into_iter().find_map(what).expect("there is a complaint")
}
