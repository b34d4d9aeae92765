//! Has TLC follow the one path that a recording lays out.

use std::path::Path;

use crate::checker::Effort;
use crate::files::Scratch;
use crate::value::Value;
use crate::{Error, Tlc};

pub(super) struct Walk<'a> {
    pub model: &'a str,
    /// The name and the text of the module that holds the events.
    pub recording: (&'a str, &'a str),
}

impl Walk<'_> {
    /// Gives `None` if the model takes all the events. Otherwise `explain` reads what it allowed
    /// in place of the first that it did not.
    pub fn follow<T>(
        &self,
        tlc: &Tlc,
        events: usize,
        file: &Path,
        explain: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let (scratch, (name, text)) = (Scratch::new()?, self.recording);
        scratch.write(&format!("{name}.tla"), text)?;
        let config = format!("{}.cfg", self.model);
        let output = tlc.run(&scratch, self.model, &config, Effort::Brief, &[])?;
        let no_answer = |output| {
            let subject = format!("the trace {}", file.display());
            Error::NoAnswer { checker: "TLC", subject, output }
        };
        if output.counterexample(&[]).map_err(no_answer)?.is_some() {
            return Err(no_answer(output.complaint()));
        }
        // A state before each event, and two more around the comparison with Serial.
        if output.distinct_states() == Some(events as u64 + 2) {
            return Ok(None);
        }
        let explained = output.printed("refused").next().and_then(|allowed| explain(&allowed));
        explained.map(Some).ok_or_else(|| no_answer(output.complaint()))
    }
}
