//! Whether signers meet a policy.
//!
//! Fabric v3.1.5, `common/cauthdsl`: signers are spent greedily and in order, with no backtracking.
//! A proper matching would meet policies that a peer finds unmet.

use smallvec::SmallVec;

use super::principal::Principal;
use super::rule::Rule;
use super::{Catalog, Form, Policy, PolicyResult, Signer};
use crate::channel::msp::{Membership, Standing};
use crate::channel::{Identity, IdentityProblem};

/// Up to this many signers, an evaluation allocates nothing.
const USUAL_SIGNERS: usize = 8;
/// With more open questions about Idemix signers than this, not every answer is tried.
const MAX_GUESSES: u32 = 12;

/// What a configuration brings to an evaluation.
#[derive(Clone, Copy)]
pub(in crate::channel) struct Judge<'a> {
    pub catalog: &'a Catalog,
    pub membership: &'a Membership,
}

impl<'a> Judge<'a> {
    pub fn evaluate(self, policy: &Policy, signers: &[Signer]) -> PolicyResult {
        let Ok(rule) = self.resolve(policy) else { return PolicyResult::NotMet };
        let mut panel = Panel::new(self.membership);
        for (position, signer) in signers.iter().enumerate() {
            // A signer that is turned away is no error in itself.
            _ = panel.admit(position, signer);
        }
        panel.decide(rule)
    }

    /// The error says why the policy can never be met.
    pub(super) fn resolve(self, policy: &'a Policy) -> Result<&'a Rule, &'a str> {
        match &policy.0 {
            Form::Rule(rule) => Ok(rule),
            Form::Path(path) => {
                Ok(self.catalog.get(path).ok_or("the configuration does not have it")?)
            }
            Form::Unusable(why) => Err(why),
        }
    }
}

/// Why a signature is dropped before any rule sees it.
pub(super) enum Dropped {
    Unreadable(IdentityProblem),
    Repeat { of: usize },
    BadSignature,
}

#[derive(Clone, Copy)]
pub(super) struct Seat<'a> {
    pub identity: &'a Identity,
    /// Among the signatures as they were offered.
    pub position: usize,
    pub was_ever_spent: bool,
    is_spent: bool,
}

/// The signers that rules may spend.
pub(super) struct Panel<'a> {
    membership: &'a Membership,
    pub seats: SmallVec<[Seat<'a>; USUAL_SIGNERS]>,
    /// The seats that are spent, in order, so that a rule that fails can give its own back.
    spent: SmallVec<[usize; USUAL_SIGNERS]>,
    /// Bit n answers the nth question of whether an Idemix signer satisfies a principal.
    guesses: u32,
    questions: u32,
    /// If set, collects the principals that the failed rules found no signer for.
    pub missing: Option<Vec<&'a Principal>>,
}

impl<'a> Panel<'a> {
    #[inline]
    pub fn new(membership: &'a Membership) -> Self {
        let (seats, spent) = (SmallVec::new(), SmallVec::new());
        Self { membership, seats, spent, guesses: 0, questions: 0, missing: None }
    }

    /// Only a signer that was kept makes a later one a repeat. Validity is left to the principals.
    #[inline]
    pub fn admit(&mut self, position: usize, signer: &Signer<'a>) -> Result<(), Dropped> {
        let identity = signer.identity;
        match identity.standing {
            Standing::Unreadable(problem) => return Err(Dropped::Unreadable(problem)),
            Standing::Idemix => {}
            Standing::X509(_) => {
                if let Some(first) = self.seats.iter().find(|it| it.identity.is_same_as(identity)) {
                    return Err(Dropped::Repeat { of: first.position });
                }
                if !signer.signature_holds {
                    return Err(Dropped::BadSignature);
                }
            }
        }
        self.seats.push(Seat { identity, position, was_ever_spent: false, is_spent: false });
        Ok(())
    }

    /// The answer is known if it is the same however the Idemix signers turn out.
    #[inline]
    pub fn decide(&mut self, rule: &'a Rule) -> PolicyResult {
        let is_met = self.run(rule, 0);
        let mut most_questions = self.questions;
        for guesses in 1.. {
            if most_questions > MAX_GUESSES {
                return PolicyResult::Unknown;
            }
            if guesses >> most_questions != 0 {
                break;
            }
            if self.run(rule, guesses) != is_met {
                return PolicyResult::Unknown;
            }
            most_questions = most_questions.max(self.questions);
        }
        if is_met { PolicyResult::Met } else { PolicyResult::NotMet }
    }

    /// One evaluation, from a fresh start.
    #[inline]
    pub fn run(&mut self, rule: &'a Rule, guesses: u32) -> bool {
        (self.guesses, self.questions) = (guesses, 0);
        self.give_back(0);
        self.meets(rule)
    }

    fn meets(&mut self, rule: &'a Rule) -> bool {
        let spent_before = self.spent.len();
        let missing_before = self.missing.as_ref().map_or(0, Vec::len);
        let is_met = match rule {
            Rule::SignedBy(principal) => return self.spend_on(principal),
            // Every rule is tried, and spends what it can, even once enough are met.
            Rule::OutOf { count, rules } => {
                rules.iter().filter(|it| self.meets(it)).count() >= *count
            }
            Rule::Meta { quorum, groups } => {
                let mut met = 0;
                for rule in groups.iter().flat_map(|(_, rule)| rule) {
                    met += usize::from(self.meets(rule));
                    self.give_back(spent_before);
                }
                quorum.is_reached(met, groups.len())
            }
        };
        if !is_met {
            self.give_back(spent_before);
        } else if let Some(missing) = &mut self.missing {
            missing.truncate(missing_before);
        }
        is_met
    }

    /// Spends the first free signer that satisfies the principal.
    #[inline]
    fn spend_on(&mut self, principal: &'a Principal) -> bool {
        for (index, seat) in self.seats.iter_mut().enumerate().filter(|(_, seat)| !seat.is_spent) {
            let satisfies = match seat.identity.holder() {
                Some(holder) => principal.admits(seat.identity, holder, self.membership),
                None if principal.might_admit_idemix(&seat.identity.msp_id) => {
                    let guess = self.guesses.unbounded_shr(self.questions) & 1 == 1;
                    self.questions = self.questions.saturating_add(1);
                    guess
                }
                None => false,
            };
            if satisfies {
                (seat.is_spent, seat.was_ever_spent) = (true, true);
                self.spent.push(index);
                return true;
            }
        }
        if let Some(missing) = &mut self.missing {
            missing.push(principal);
        }
        false
    }

    /// Frees all but the first `kept` of the spent seats.
    #[inline]
    pub fn give_back(&mut self, kept: usize) {
        for &index in &self.spent[kept..] {
            self.seats[index].is_spent = false;
        }
        self.spent.truncate(kept);
    }
}
