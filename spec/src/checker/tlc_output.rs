//! Reads what TLC prints under `-tool`: messages, each framed by its number.

use super::last_lines;
use crate::counterexample::{Counterexample, Ending, Step};
use crate::value::{Value, parse_state, parse_value};

// The numbers are those of TLC's class `tlc2.output.EC`.
const INITIAL_STATE_VIOLATES: u32 = 2107;
const INVARIANT_VIOLATED: u32 = 2110;
const ACTION_PROPERTY_VIOLATED: u32 = 2112;
const DEADLOCK: u32 = 2114;
const TEMPORAL_PROPERTY_VIOLATED: u32 = 2116;
const BACK_TO_STATE: u32 = 2122;
const SUCCESS: u32 = 2193;
const STATISTICS: u32 = 2199;
const STATE: u32 = 2217;
const STUTTERING: u32 = 2218;
/// The class that follows a message's number, if the message reports an error.
const ERROR_CLASS: &str = "1";

/// Exit codes for a deadlock, and for a violation of safety or of liveness.
const VIOLATION_EXITS: [i32; 3] = [11, 12, 13];

pub(crate) struct TlcOutput {
    exit: Option<i32>,
    text: String,
}

struct Message<'a> {
    number: u32,
    is_error: bool,
    body: &'a str,
}

impl TlcOutput {
    pub(super) fn new(exit: Option<i32>, text: String) -> Self {
        TlcOutput { exit, text }
    }

    pub(crate) fn distinct_states(&self) -> Option<u64> {
        let (before, _) = self.body(STATISTICS)?.split_once(" distinct states")?;
        before.rsplit(' ').next()?.replace(',', "").parse().ok()
    }

    /// The violation that TLC found, if any. `Err` holds its words if it gave no answer.
    ///
    /// TLC does not say which temporal property failed, so all of `temporal` are named.
    pub(crate) fn counterexample(
        &self,
        temporal: &[&str],
    ) -> Result<Option<Counterexample>, String> {
        match self.exit {
            Some(0) if self.body(SUCCESS).is_some() => Ok(None),
            Some(exit) if VIOLATION_EXITS.contains(&exit) => {
                self.violation(temporal).map(Some).ok_or_else(|| self.complaint())
            }
            _ => Err(self.complaint()),
        }
    }

    /// Each value that the module printed as `PrintT(<<label, value>>)`.
    pub(crate) fn printed(&self, label: &str) -> impl Iterator<Item = Value> {
        let marker = format!("{label:?},");
        let starts: Vec<_> = self.text.match_indices(&marker).map(|(at, _)| at).collect();
        starts.into_iter().filter_map(move |at| parse_value(&self.text[at + marker.len()..]))
    }

    /// Why TLC stopped, in its own words.
    pub(crate) fn complaint(&self) -> String {
        let errors: Vec<_> = self.messages().filter(|m| m.is_error).map(|m| m.body).collect();
        if errors.is_empty() || self.text.contains("*** Errors") || self.text.contains("***Parse") {
            return last_lines(&self.text);
        }
        errors.join("\n").lines().take(30).collect::<Vec<_>>().join("\n")
    }

    fn violation(&self, temporal: &[&str]) -> Option<Counterexample> {
        let mut property = None;
        let mut steps = Vec::new();
        let mut ending = Ending::BadState;
        for Message { number, body, .. } in self.messages() {
            let word = |index| body.split_whitespace().nth(index).map(str::to_owned);
            match number {
                INVARIANT_VIOLATED => property = word(1),
                ACTION_PROPERTY_VIOLATED => property = word(2),
                DEADLOCK => property = Some("deadlock".to_owned()),
                TEMPORAL_PROPERTY_VIOLATED => property = Some(temporal.join(" or ")),
                INITIAL_STATE_VIOLATES => {
                    property = word(1);
                    steps.push(step(body)?);
                }
                STATE => steps.push(step(body)?),
                STUTTERING => ending = Ending::Stutters,
                BACK_TO_STATE => {
                    let state: usize = body.split(':').next()?.parse().ok()?;
                    ending = Ending::Loops { to_step: state.saturating_sub(1) };
                }
                _ => {}
            }
        }
        Some(Counterexample { property: property?, steps, ending })
    }

    fn body(&self, number: u32) -> Option<&str> {
        self.messages().find(|message| message.number == number).map(|message| message.body)
    }

    fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.text.split("@!@!@STARTMSG ").skip(1).filter_map(|message| {
            let (head, rest) = message.split_once(" @!@!@")?;
            let (number, class) = head.split_once(':')?;
            let body = rest.split("@!@!@ENDMSG").next()?.trim();
            Some(Message { number: number.parse().ok()?, is_error: class == ERROR_CLASS, body })
        })
    }
}

/// Reads a heading such as `2: <Admit line 7, col 5 ...>`, and the state below it.
fn step(body: &str) -> Option<Step> {
    let (heading, state) = body.split_once('\n')?;
    let label = heading.split_once('<').map_or("", |(_, label)| label);
    let action = label.split(" line ").next()?.trim_end_matches('>').to_owned();
    Some(Step { action, state: parse_state(state)? })
}
