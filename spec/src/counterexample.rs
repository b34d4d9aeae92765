//! A run that violates a property, told as what each step changes.

use std::fmt;

use crate::value::{State, Value};

/// A run that violates a property. `Display` tells it step by step.
#[derive(Debug, Clone)]
pub struct Counterexample {
    pub(crate) property: String,
    pub(crate) steps: Vec<Step>,
    pub(crate) ending: Ending,
}

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) action: String,
    pub(crate) state: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The last state is itself the violation.
    BadState,
    /// Nothing more has to happen.
    Stutters,
    /// The run returns to the state after this step, again and again.
    Loops { to_step: usize },
}

impl Counterexample {
    /// The property that the run violates, or `deadlock`.
    pub fn property(&self) -> &str {
        &self.property
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "A run that violates {} (zero and empty fields are left out):", self.property)?;
        if let Some(first) = self.steps.first() {
            writeln!(f, "  0. At the start")?;
            for (variable, value) in &first.state {
                write_whole(f, variable, value)?;
            }
        }
        for (number, pair) in (1..).zip(self.steps.windows(2)) {
            writeln!(f, "{number:3}. {}", pair[1].action)?;
            for ((variable, old), new) in pair[0].state.iter().zip(pair[1].state.values()) {
                write_change(f, variable, old, new)?;
            }
        }
        match self.ending {
            Ending::BadState => Ok(()),
            Ending::Stutters => writeln!(f, "Then nothing more happens."),
            Ending::Loops { to_step } => {
                writeln!(f, "Then it returns to the state after step {to_step}, for ever.")
            }
        }
    }
}

const LINE_CHARS: usize = 100;

/// One line if it fits, or else a line for each element.
fn write_whole(f: &mut fmt::Formatter<'_>, path: &str, value: &Value) -> fmt::Result {
    let line = format!("       {path} = {value:#}");
    match value {
        Value::Function(function) if line.len() > LINE_CHARS => function
            .iter()
            .try_for_each(|(key, value)| writeln!(f, "       {} = {value:#}", child(path, key))),
        _ => writeln!(f, "{line}"),
    }
}

/// Names the smallest parts that differ.
fn write_change(f: &mut fmt::Formatter<'_>, path: &str, old: &Value, new: &Value) -> fmt::Result {
    match (old, new) {
        _ if old == new => Ok(()),
        (Value::Function(old), Value::Function(new)) if old.keys().eq(new.keys()) => old
            .iter()
            .zip(new.values())
            .try_for_each(|((key, old), new)| write_change(f, &child(path, key), old, new)),
        (Value::Set(old), Value::Set(new)) => {
            old.difference(new).try_for_each(|lost| writeln!(f, "       {path} loses {lost:#}"))?;
            new.difference(old).try_for_each(|added| writeln!(f, "       {path} gains {added:#}"))
        }
        _ => writeln!(f, "       {path} becomes {new:#}"),
    }
}

fn child(path: &str, key: &Value) -> String {
    match key {
        Value::Text(field) => format!("{path}.{field}"),
        _ => format!("{path}[{key}]"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::parse_state;

    #[test]
    fn a_step_shows_only_what_it_changes() {
        let step = |action: &str, state| Step {
            action: action.to_owned(),
            state: parse_state(state).unwrap(),
        };
        let steps = vec![
            step("Init", r"/\ dirty = <<{1}, {}>> /\ tx = [code |-> 0, id |-> 7]"),
            step("Decide", r"/\ dirty = <<{2}, {}>> /\ tx = [code |-> 11, id |-> 7]"),
        ];
        let run = Counterexample { property: "Ends".into(), steps, ending: Ending::Stutters };
        let expected = "\
A run that violates Ends (zero and empty fields are left out):
  0. At the start
       dirty = <<{1}, {}>>
       tx = [id |-> 7]
  1. Decide
       dirty[1] loses 1
       dirty[1] gains 2
       tx.code becomes 11
Then nothing more happens.
";
        assert_eq!(run.to_string(), expected);
    }
}
