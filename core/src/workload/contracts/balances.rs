//! Sums of money, stored as padded decimal text.

use crate::workload::random::Random;
use crate::workload::simulation::{Simulated, Stub, number};

/// What an account holds until it is first written.
const OPENING_BALANCE: i64 = 10_000;

/// Accounts may be overdrawn, so no call is refused.
pub(super) struct Balances {
    pub digits: usize,
}

impl Balances {
    pub fn get(&self, stub: &mut Stub, key: &str) -> Simulated<i64> {
        let stored = stub.get(key)?;
        stored.map_or(Ok(OPENING_BALANCE), |text| number(&String::from_utf8_lossy(&text)))
    }

    pub fn set(&self, stub: &mut Stub, key: &str, balance: i64) {
        let sign = if balance < 0 { "-" } else { "" };
        let digits = balance.unsigned_abs().to_string();
        let zeros = "0".repeat(self.digits.saturating_sub(sign.len() + digits.len()));
        stub.put(key, [sign, &zeros, &digits].concat());
    }

    pub fn add(&self, stub: &mut Stub, key: &str, amount: i64) -> Simulated<()> {
        let balance = self.get(stub, key)?;
        self.set(stub, key, balance.saturating_add(amount));
        Ok(())
    }

    /// Writes the opening balance under `prefix` and each number from `first` up to `end`.
    pub fn open(&self, stub: &mut Stub, prefix: &str, first: &str, end: &str) -> Simulated<()> {
        for account in number::<usize>(first)?..number(end)? {
            self.set(stub, &format!("{prefix}{account}"), OPENING_BALANCE);
        }
        Ok(())
    }
}

pub(super) fn some_amount(random: &mut Random) -> usize {
    1 + random.below(100)
}
