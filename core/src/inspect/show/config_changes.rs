//! How one configuration differs from the one before.

use foldhash::HashSet;

use super::config::{Element, Elements, GROUP, path_text};
use crate::inspect::value::IntoValue;
use crate::inspect::{Fields, Value};

/// A field's name, with dots between its levels, and what it held before and after.
type Difference = (String, Value, Value);

/// A group that comes or goes stands for all that it holds.
pub(super) fn changes(old: &Elements, new: &Elements) -> Vec<Fields> {
    let mut ids: Vec<_> =
        old.keys().chain(new.keys().filter(|id| !old.contains_key(*id))).collect();
    ids.sort();
    let mut rows = Vec::new();
    for id @ (path, kind) in ids {
        let parent = (path[..path.len() - 1].to_vec(), GROUP);
        if old.contains_key(&parent) != new.contains_key(&parent) {
            continue;
        }
        let content = |it: Option<&Element>| it.map(|it| it.content.clone()).into_value();
        let (change, differences) = match (old.get(id), new.get(id)) {
            (Some(before), Some(after)) => ("changed", differences(before, after)),
            (before, after) => {
                let change = if after.is_some() { "added" } else { "removed" };
                (change, vec![(String::new(), content(before), content(after))])
            }
        };
        rows.extend(differences.into_iter().map(|(field, before, after)| {
            let field = Some(field).filter(|field| !field.is_empty());
            fields! {
                "change": change,
                "kind": *kind,
                "path": path_text(path),
                "field": field,
                "before": before,
                "after": after,
            }
        }));
    }
    rows
}

fn differences(old: &Element, new: &Element) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", &old.content, &new.content, &mut found);
    if found.is_empty() && old.bytes != new.bytes {
        found.push(("encoding".into(), Value::Null, Value::Null));
    }
    if old.mod_policy != new.mod_policy {
        found.push(("mod_policy".into(), old.mod_policy.into_value(), new.mod_policy.into_value()));
    }
    found
}

/// Of a list, only the items that went and those that came are given.
fn compare(field: &str, old: &Value, new: &Value, found: &mut Vec<Difference>) {
    let names = |fields: &Fields| fields.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    match (old, new) {
        _ if old == new => {}
        (Value::Fields(old), Value::Fields(new)) if names(old) == names(new) => {
            for ((name, old), (_, new)) in old.iter().zip(new) {
                compare(format!("{field}.{name}").trim_start_matches('.'), old, new, found);
            }
        }
        (Value::List(old_items), Value::List(new_items)) => {
            let (gone, come) = (only_in(old_items, new_items), only_in(new_items, old_items));
            found.push(match gone.is_empty() && come.is_empty() {
                true => (field.into(), old.clone(), new.clone()),
                false => (field.into(), Value::List(gone), Value::List(come)),
            });
        }
        _ => found.push((field.into(), old.clone(), new.clone())),
    }
}

fn only_in(items: &[Value], others: &[Value]) -> Vec<Value> {
    let others: HashSet<_> = others.iter().collect();
    items.iter().filter(|item| !others.contains(item)).cloned().collect()
}
