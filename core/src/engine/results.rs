//! The result map of one block. It goes by position, since ids can repeat.

use std::mem;

use super::commit_bytes;
use crate::ledger::Update;
use crate::ledger::commit_hash::CommitBytes;
use crate::rules::Verdict;

pub(super) struct Results {
    each: Vec<Option<(Verdict, Vec<Update>)>>,
    undecided: usize,
    gathered: Option<Gathered>,
}

/// A decided block, in the form in which it is committed.
pub(super) struct Gathered {
    pub verdicts: Vec<Verdict>,
    /// In ledger order.
    pub updates: Vec<Update>,
    pub commit_bytes: Option<CommitBytes>,
}

impl Results {
    /// For each transaction, whether this peer has a part in it. The others are decided already.
    pub fn awaiting(has_part: impl Iterator<Item = bool>) -> Self {
        let passed_over = || (Verdict::NOT_VALIDATED, Vec::new());
        let each: Vec<_> = has_part.map(|has_part| (!has_part).then(passed_over)).collect();
        Self { undecided: each.iter().filter(|it| it.is_none()).count(), each, gathered: None }
    }

    pub fn decide(&mut self, index: usize, verdict: Verdict, updates: Vec<Update>) {
        self.undecided -= usize::from(self.each[index].replace((verdict, updates)).is_none());
    }

    /// Lets the worker that decides a block's last transaction do this, and spares the committer.
    pub fn gather_if_decided(&mut self, with_commit_bytes: bool) {
        if self.undecided == 0 && self.gathered.is_none() {
            self.gathered = Some(self.gather(with_commit_bytes));
        }
    }

    pub fn take(&mut self) -> Gathered {
        self.gathered.take().unwrap_or_else(|| self.gather(false))
    }

    fn gather(&mut self, with_commit_bytes: bool) -> Gathered {
        let each = mem::take(&mut self.each);
        let mut verdicts = Vec::with_capacity(each.len());
        let mut updates = Vec::with_capacity(each.iter().flatten().map(|it| it.1.len()).sum());
        for result in each {
            let (verdict, its_updates) = result.expect("a block is committed once it is decided");
            verdicts.push(verdict);
            updates.extend(its_updates);
        }
        let commit_bytes = with_commit_bytes.then(|| commit_bytes(&verdicts, &updates));
        Gathered { verdicts, updates, commit_bytes }
    }
}
