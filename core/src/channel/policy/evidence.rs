//! Why a policy was not met, in a form that is stored with the verdict.
//!
//! The stored form is positional: never reorder fields, and add variants at the end only.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use super::evaluate::{Dropped, Judge, Panel, Seat};
use super::rule::Rule;
use super::{Form, Policy, Signer};
use crate::channel::IdentityProblem;

/// The ledger chooses how long policies and names are, so what is kept of them is bounded.
const MAX_POLICY_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 160;
const MAX_MISSING: usize = 32;
/// Every order of six signers.
const MAX_ORDERS: usize = 720;

/// All its text is escaped and safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PolicyEvidence {
    /// Where the channel configuration sets the policy, if it does.
    pub path: Option<String>,
    /// The policy in full, or why it can never be met.
    pub policy: Result<String, String>,
    /// In the order in which they were offered.
    pub signatures: Vec<SignatureEvidence>,
    /// The principals that the unmet parts found no signer for. Not all of them need be needed.
    pub missing: Vec<String>,
    /// An order in which these signatures would have met the policy, as positions from 0.
    /// Beyond six useful signers the search is not complete.
    pub passing_order: Option<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SignatureEvidence {
    pub msp_id: String,
    /// The certificate's common name, or nothing.
    pub name: String,
    pub outcome: SignatureOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SignatureOutcome {
    Counted,
    BadSignature,
    /// The same identity signed at this earlier position.
    Repeat {
        of: usize,
    },
    Refused(IdentityProblem),
    /// The policy names its MSP, but asks for another role, OU or identity.
    WrongRole,
    NotAskedFor,
    /// An earlier signer took every place that it could fill.
    Surplus,
    /// An Idemix signature.
    Unchecked,
}

impl Judge<'_> {
    pub fn explain(self, policy: &Policy, signers: &[Signer]) -> PolicyEvidence {
        let rule = self.resolve(policy);
        let mut panel = Panel::new(self.membership);
        let mut signatures: Vec<_> = signers
            .iter()
            .enumerate()
            .map(|(position, signer)| SignatureEvidence {
                msp_id: clipped(signer.identity.msp_id.escape_debug(), MAX_NAME_BYTES),
                name: clipped(signer.identity.name.escape_debug(), MAX_NAME_BYTES),
                outcome: match panel.admit(position, signer) {
                    Ok(()) => SignatureOutcome::NotAskedFor,
                    Err(Dropped::Unreadable(problem)) => SignatureOutcome::Refused(problem),
                    Err(Dropped::Repeat { of }) => SignatureOutcome::Repeat { of },
                    Err(Dropped::BadSignature) => SignatureOutcome::BadSignature,
                },
            })
            .collect();

        let (mut missing, mut passing_order) = (Vec::new(), None);
        if let Ok(rule) = rule {
            panel.missing = Some(Vec::new());
            let is_met = panel.run(rule, 0);
            missing = distinct_names(panel.missing.take().unwrap_or_default());
            for seat in &panel.seats {
                signatures[seat.position].outcome = self.outcome(seat, rule);
            }
            if !is_met {
                passing_order = find_passing_order(panel, rule, &signatures);
            }
        }
        PolicyEvidence {
            path: match &policy.0 {
                Form::Path(path) => Some(clipped(path.escape_debug(), MAX_POLICY_BYTES)),
                _ => None,
            },
            policy: rule
                .map(|rule| clipped(rule, MAX_POLICY_BYTES))
                .map_err(|why| clipped(without_controls(why), MAX_POLICY_BYTES)),
            signatures,
            missing,
            passing_order,
        }
    }

    fn outcome(self, seat: &Seat, rule: &Rule) -> SignatureOutcome {
        let identity = seat.identity;
        let Some(holder) = identity.holder() else { return SignatureOutcome::Unchecked };
        if seat.was_ever_spent {
            SignatureOutcome::Counted
        } else if rule.has_principal(&|it| it.admits(identity, holder, self.membership)) {
            SignatureOutcome::Surplus
        } else if let Err(problem) = holder.validity {
            SignatureOutcome::Refused(problem)
        } else if rule.has_principal(&|it| it.names_msp(&identity.msp_id)) {
            SignatureOutcome::WrongRole
        } else {
            SignatureOutcome::NotAskedFor
        }
    }
}

/// Tries the signers that could fill some place in other orders. The rest are put last.
fn find_passing_order<'a>(
    mut panel: Panel<'a>,
    rule: &'a Rule,
    signatures: &[SignatureEvidence],
) -> Option<Vec<usize>> {
    let is_useful = |position: usize| {
        matches!(
            signatures[position].outcome,
            SignatureOutcome::Counted | SignatureOutcome::Surplus
        )
    };
    panel.give_back(0);
    panel.seats.retain(|seat| is_useful(seat.position));
    for _ in 1..MAX_ORDERS {
        next_order(&mut panel.seats)?;
        if panel.run(rule, 0) {
            let others = (0..signatures.len()).filter(|&position| !is_useful(position));
            return Some(panel.seats.iter().map(|seat| seat.position).chain(others).collect());
        }
        panel.give_back(0);
    }
    None
}

/// Steps to the next permutation in lexicographic order, if there is one.
fn next_order(seats: &mut [Seat]) -> Option<()> {
    let pivot = seats.windows(2).rposition(|pair| pair[0].position < pair[1].position)?;
    let larger = seats.iter().rposition(|seat| seat.position > seats[pivot].position)?;
    seats.swap(pivot, larger);
    seats[pivot + 1..].reverse();
    Some(())
}

fn distinct_names(principals: Vec<impl fmt::Display + PartialEq>) -> Vec<String> {
    let mut distinct = Vec::new();
    for principal in principals {
        if distinct.len() < MAX_MISSING && !distinct.contains(&principal) {
            distinct.push(principal);
        }
    }
    distinct.iter().map(|principal| clipped(principal, MAX_NAME_BYTES)).collect()
}

fn without_controls(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Stops formatting at the limit, so that a huge policy costs no more than a long one.
fn clipped(value: impl fmt::Display, max_bytes: usize) -> String {
    struct Bounded(String, usize);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fitting = text.floor_char_boundary(self.1 - self.0.len());
            self.0.push_str(&text[..fitting]);
            if fitting == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut out = Bounded(String::new(), max_bytes);
    if write!(out, "{value}").is_err() {
        out.0.push_str("...");
    }
    out.0
}

/// One line. Signatures are numbered from 1.
impl fmt::Display for PolicyEvidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the policy ")?;
        if let Some(path) = &self.path {
            write!(f, "{path} ")?;
        }
        match &self.policy {
            Ok(policy) => write!(f, "needs {policy}")?,
            Err(why) => return write!(f, "is unusable: {why}"),
        }
        if self.signatures.is_empty() {
            f.write_str("; nobody signed")?;
        }
        for (position, signature) in self.signatures.iter().enumerate() {
            write!(f, "; signature {} {signature}", position + 1)?;
        }
        if let Some(order) = &self.passing_order {
            let order: Vec<_> = order.iter().map(|position| (position + 1).to_string()).collect();
            write!(f, "; only their order is at fault: {} would pass", order.join(", "))?;
        } else if !self.missing.is_empty() {
            write!(f, "; no signer for {}", self.missing.join(", "))?;
        }
        Ok(())
    }
}

impl fmt::Display for SignatureEvidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.name.as_str(), self.msp_id.as_str()) {
            ("", "") => {}
            ("", only) | (only, "") => write!(f, "({only}) ")?,
            (name, msp_id) => write!(f, "({name} of {msp_id}) ")?,
        }
        self.outcome.fmt(f)
    }
}

impl fmt::Display for SignatureOutcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Counted => f.write_str("counted"),
            Self::BadSignature => f.write_str("does not verify"),
            Self::Repeat { of } => write!(f, "repeats the signer of signature {}", of + 1),
            Self::Refused(problem) => write!(f, "is refused: {problem}"),
            Self::WrongRole => f.write_str("has the wrong role"),
            Self::NotAskedFor => {
                f.write_str("is from an organisation that the policy does not name")
            }
            Self::Surplus => f.write_str("adds nothing: its place was already filled"),
            Self::Unchecked => f.write_str("is an Idemix signature, which cannot be checked"),
        }
    }
}
