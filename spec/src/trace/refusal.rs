//! Puts into words what `Allowed` in `PipelineTrace.tla` prints, with the ledger's own names.

use super::event::{Event, Key, Position};
use super::recording::Recording;
use super::run::Numbered;
use super::{Conformance, some_of};
use crate::value::Value;

/// `None` if TLC's words are not of the expected shape.
pub(super) fn explain(
    allowed: &Value,
    events: &[Numbered],
    recording: &Recording,
) -> Option<Conformance> {
    let index = usize::try_from(allowed.field("event")?.int()?).ok()?.checked_sub(1)?;
    let refusal = Refusal { allowed, recording };
    Some(match events.get(index) {
        Some(Numbered { line, event }) => Conformance::Rejected {
            line: *line,
            event: event.to_string(),
            allowed: refusal.of(event)?,
        },
        None => Conformance::Rejected {
            line: events.last()?.line,
            event: "the comparison with Serial that follows this line".to_owned(),
            allowed: refusal.serial_codes()?,
        },
    })
}

struct Refusal<'a> {
    allowed: &'a Value,
    recording: &'a Recording<'a>,
}

impl Refusal<'_> {
    fn of(&self, event: &Event) -> Option<String> {
        let is_in_hand = *self.allowed.field("inHand")? == Value::Bool(true);
        Some(match event {
            Event::Decide(_) if is_in_hand => self.result()?,
            Event::ReadDirty { .. } if is_in_hand => self.looks("the dirty state")?,
            Event::ReadStore { .. } if is_in_hand => self.looks("the store")?,
            Event::Decide(_) | Event::ReadDirty { .. } | Event::ReadStore { .. } => {
                let rule = "a worker judges what it was given, after all that it waits for";
                format!("{rule}; {}", self.standings(|_, _| true)?)
            }
            Event::Dispatch { batch } => {
                let is_outside = |tx: &Position| !batch.contains(tx);
                let standings = self.standings(|status, blockers| {
                    status != "waiting" || blockers.iter().any(is_outside)
                })?;
                format!(
                    "a batch holds waiting transactions and all that they wait for; {standings}"
                )
            }
            Event::Finish { .. } => {
                let standings = self.standings(|status, _| status != "decided")?;
                format!("only decided transactions finish; {standings}")
            }
            _ => {
                let open = self.open_transactions(|status, _| status != "finished")?;
                let open = if open.is_empty() { open } else { format!("; {open}") };
                format!("{}; {}{open}", rule_of(event), self.heights()?)
            }
        })
    }

    fn result(&self) -> Option<String> {
        let result = self.members("results")?.next()?;
        let mut words = format!("the verdict {}", result.field("code")?.text()?);
        let updates = result.field("updates")?.members()?.map(|update| {
            Some(format!("{} ({})", self.key(update.item(1)?)?, self.entry(update.item(2)?)?))
        });
        let blocks = result.field("blocks")?.members()?.map(|key| Some(self.key(key)?.to_string()));
        let lists: [(_, Option<Vec<_>>); 2] =
            [("updating", updates.collect()), ("blocking", blocks.collect())];
        for (verb, keys) in lists {
            let keys = keys?;
            let keys = if keys.is_empty() { "no key".to_owned() } else { some_of(&keys) };
            words += &format!(", {verb} {keys}");
        }
        let holds_id = *result.field("holdsId")? == Value::Bool(true);
        Some(words + if holds_id { ", and holding its id" } else { ", and not holding its id" })
    }

    fn looks(&self, place: &str) -> Option<String> {
        let subject = |look: &Value| match look.item(1)?.text()? {
            "id" => {
                Some(format!("id {:?}", self.recording.numbering.ids.thing(look.item(2)?.int()?)?))
            }
            _ => Some(self.key(look.item(2)?)?.to_string()),
        };
        if let Some(foreign) = self.members("foreign")?.next() {
            return Some(format!("no such look at {}: no edge orders it", subject(foreign)?));
        }
        let Some(look) = self.members("looks")?.next() else {
            return Some("a look in the store only after the same look in the dirty state".into());
        };
        let answer = match look.item(3)? {
            Value::Int(0) | Value::Bool(false) => "nothing".to_owned(),
            Value::Bool(true) => "an earlier use".to_owned(),
            writer @ Value::Int(_) => format!("the version of {}", self.position(writer)?),
            entry => self.entry(entry)?,
        };
        Some(format!("for {}, {place} gives {answer}", subject(look)?))
    }

    fn serial_codes(&self) -> Option<String> {
        let codes = self.members("serial")?.map(|pair| {
            Some(format!("{} is {}", self.position(pair.item(1)?)?, pair.item(2)?.text()?))
        });
        Some(format!("by Serial, {}", some_of(&codes.collect::<Option<Vec<_>>>()?)))
    }

    fn standings(&self, is_told: impl Fn(&str, &[Position]) -> bool) -> Option<String> {
        let told = self.open_transactions(is_told)?;
        Some(if told.is_empty() {
            "this names none, or one that is not in flight".into()
        } else {
            told
        })
    }

    fn open_transactions(&self, is_told: impl Fn(&str, &[Position]) -> bool) -> Option<String> {
        let mut told = Vec::new();
        for standing in self.members("standings")? {
            let (tx, status) = (self.position(standing.item(1)?)?, standing.item(2)?.text()?);
            let blockers = standing.item(3)?.members()?.map(|blocker| self.position(blocker));
            let blockers: Vec<_> = blockers.collect::<Option<_>>()?;
            if is_told(status, &blockers) {
                told.push(match blockers[..] {
                    [] => format!("{tx} is {status}"),
                    _ => format!("{tx} is {status} behind {}", some_of(&blockers)),
                });
            }
        }
        Some(some_of(&told))
    }

    fn heights(&self) -> Option<String> {
        let block = |number: &Value| self.recording.real_block(number.int()?);
        let mut words = Vec::new();
        for stage in ["admitted", "committed", "evicted"] {
            let last = block(self.allowed.field(stage)?);
            words.push(
                last.map_or(format!("no block is {stage}"), |b| format!("{stage} through {b}")),
            );
        }
        for stage in ["durable", "configured"] {
            // Zero says only that the last such block lies before the window.
            let last = self.allowed.field(stage).filter(|last| **last != Value::Int(0));
            words.extend(last.and_then(block).map(|block| format!("{stage} through {block}")));
        }
        let prepared: Vec<_> = self.members("prepared")?.filter_map(block).collect();
        words.extend(
            (!prepared.is_empty()).then(|| format!("prepared ahead: {}", some_of(&prepared))),
        );
        Some(words.join(", "))
    }

    fn entry(&self, entry: &Value) -> Option<String> {
        let Some(version) = self.position(entry.field("version")?) else {
            return Some("no value".to_owned());
        };
        let digest = |field| self.recording.numbering.digests.thing(entry.field(field)?.int()?);
        let policy = digest("policy").map_or("no policy".into(), |p| format!("policy {p:?}"));
        Some(format!("version {version} with value {:?} and {policy}", digest("value")?))
    }

    fn members(&self, field: &str) -> Option<impl Iterator<Item = &Value>> {
        self.allowed.field(field)?.members()
    }

    fn key(&self, number: &Value) -> Option<&Key> {
        self.recording.numbering.keys.thing(number.int()?)
    }

    fn position(&self, number: &Value) -> Option<Position> {
        self.recording.numbering.versions.thing(number.int()?)
    }
}

fn rule_of(event: &Event) -> &'static str {
    match event {
        Event::Configure { .. } => "configuration blocks are judged once each, in order",
        Event::Prepare(_) => "a block is prepared once, under the last configuration before it",
        Event::Admit { .. } => "prepared blocks are admitted in order, while there is room",
        Event::Expose { .. } => "only the updates of the next finished block reach the store",
        Event::Commit { .. } => "the next finished block is committed once its updates are stored",
        Event::Evict { .. } => "committed blocks are evicted in order",
        Event::Checkpoint { .. } => "a checkpoint covers more committed blocks than the last",
        Event::Start(_) => "a restart goes on from the last checkpoint",
        _ => "a run ends at the height that it has committed",
    }
}
