mod diff;
mod explain;
mod export;
mod public;
mod show;

use std::path::Path;

use tempfile::TempDir;

use super::{Answer, Chain, Fields, Value};
use crate::testing::{Ledger, fixture};
use crate::{Options, replay};

fn open(path: &Path) -> Chain {
    Chain::open(&[path.into()], &Options::default()).unwrap()
}

fn store_of(source: &Path) -> TempDir {
    let store = TempDir::new().unwrap();
    replay(&[source.into()], store.path(), &Options::default()).unwrap();
    store
}

fn codes() -> Ledger {
    Ledger::read(&fixture("codes-v2/peer"))
}

/// The rows of one of a fixture's tables, without its header.
fn rows(table: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(fixture(table)).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(Into::into).collect()).collect()
}

fn explained(chain: &Chain, target: &str) -> Answer {
    let [answer] = chain.explain(&target.into()).unwrap().try_into().unwrap();
    answer
}

/// `path` is names and list indexes, with dots between them. What is not there is null.
fn get(fields: &Fields, path: &str) -> Value {
    path.split('.').fold(Value::Fields(fields.clone()), |value, step| {
        let found = match value {
            Value::Fields(all) => all.into_iter().find(|(name, _)| name == step).map(|it| it.1),
            Value::List(all) => all.into_iter().nth(step.parse().unwrap()),
            _ => None,
        };
        found.unwrap_or(Value::Null)
    })
}

fn items(fields: &Fields, path: &str) -> Vec<Fields> {
    let Value::List(items) = get(fields, path) else { return Vec::new() };
    let fields = |item| if let Value::Fields(fields) = item { fields } else { panic!("{item:?}") };
    items.into_iter().map(fields).collect()
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Flag(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Text(text) => text.clone(),
        Value::Bytes(bytes) | Value::Key(bytes) => bytes.escape_ascii().to_string(),
        Value::Time(seconds, _) => seconds.to_string(),
        Value::Position(position) => position.to_string(),
        Value::List(items) => {
            format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", "))
        }
        Value::Fields(all) => all.iter().map(|(_, it)| plain(it)).collect::<Vec<_>>().join(" "),
    }
}

/// The values at these paths, with spaces between them.
fn text(fields: &Fields, paths: &str) -> String {
    paths.split(' ').map(|path| plain(&get(fields, path))).collect::<Vec<_>>().join(" ")
}
