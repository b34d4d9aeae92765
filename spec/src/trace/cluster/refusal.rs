//! Puts into words what `Allowed` in `DeferredTrace.tla` prints.

use super::event::Event;
use crate::trace::recording::Recording;
use crate::trace::some_of;
use crate::value::Value;

/// `event` is missing for the comparison at the end. `None` if TLC's words have another shape.
pub(super) fn explain(
    allowed: &Value,
    event: Option<&Event>,
    recording: &Recording,
) -> Option<String> {
    let list = |field, word: &dyn Fn(&Value) -> Option<String>| -> Option<Vec<String>> {
        allowed.field(field)?.members()?.map(word).collect()
    };
    let texts = |field| list(field, &|value| Some(value.text()?.to_owned()));
    let peers = |field| list(field, &|value| Some(format!("peer {}", value.int()?)));
    let txs = |field| {
        list(field, &|value| Some(recording.numbering.versions.thing(value.int()?)?.to_string()))
    };
    let Some(event) = event else {
        return Some(format!("only runs that keep {}", some_of(&texts("broken")?)));
    };
    let Some(stage) = allowed.field("stage") else {
        return Some("no event on a block or a transaction that no peer has taken".into());
    };
    let (blockers, awaited, codes) = (txs("blockers")?, peers("awaited")?, texts("codes")?);
    Some(match (event, stage.text()?) {
        (Event::Vote(_) | Event::Receive { .. } | Event::Decide { .. }, "closed") => {
            "no step on a transaction that is not open at this peer".into()
        }
        (Event::Vote(_), "voted") => "one vote on each transaction".into(),
        (Event::Vote(_), _) if !blockers.is_empty() => {
            format!("no vote before the verdicts on {}", some_of(&blockers))
        }
        (Event::Vote(_), _) => format!("the vote {}", some_of(&codes)),
        (Event::Receive { .. }, _) => match awaited[..] {
            [] => "no further vote on it".into(),
            _ => format!("a vote that has been cast, from {}", some_of(&awaited)),
        },
        (Event::Decide { .. }, "open") => "no verdict before the peer's own vote".into(),
        (Event::Decide { .. }, _) if !awaited.is_empty() => {
            format!("no verdict before the vote of {}", some_of(&awaited))
        }
        (Event::Decide { .. }, _) => {
            format!("the verdict {}, with the writes that it brings", some_of(&codes))
        }
        _ => {
            let rule = match event {
                Event::TakeBlock { .. } => "a peer takes the next block",
                Event::Commit { .. } => {
                    "a commit holds taken blocks, and verdicts with all that they depend on"
                }
                Event::Join(_) => "a restart goes on from the last commit",
                _ => "a peer ends at a height that it has resolved and committed",
            };
            let [taken, height] = ["taken", "height"].map(|field| allowed.field(field)?.int());
            let (taken, height, deferred) = (taken?, height?, txs("deferred")?);
            let deferred = if deferred.is_empty() { "nothing".into() } else { some_of(&deferred) };
            format!(
                "{rule}; this one has taken {taken} blocks and committed {height}, with {deferred} deferred"
            )
        }
    })
}
