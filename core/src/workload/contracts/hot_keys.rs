//! Fabric++'s configurable transaction: it reads some balances and writes others.

use super::balances::Balances;
use super::{Application, Caller, call};
use crate::workload::Settings;
use crate::workload::network::Draft;
use crate::workload::random::Random;
use crate::workload::simulation::{Contract, Simulated, StateReader, Stub, unknown_call};

const ACCOUNT: &str = "account";

pub(super) fn application(settings: &Settings) -> Application {
    let Settings { accesses, hot_set, hot_reads, hot_writes, .. } = *settings;
    let contract = HotKeys(Balances { digits: settings.value_size });
    Application::new(settings, contract, |accounts| Traders {
        accounts,
        hot_accounts: ((accounts as f64 * hot_set).round() as usize).max((hot_set > 0.0).into()),
        accesses,
        hot_reads,
        hot_writes,
    })
}

struct HotKeys(Balances);

impl Contract for HotKeys {
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()> {
        match *arguments {
            ["open", first, end] => self.0.open(stub, ACCOUNT, first, end),
            // Gives each account of the second half the mean balance of the first half.
            ["level", ref accounts @ ..] => {
                let (read, written) = accounts.split_at(accounts.len() / 2);
                let mut mean = 0;
                for account in read {
                    mean += self.0.get(stub, &[ACCOUNT, account].concat())? / read.len() as i64;
                }
                written.iter().for_each(|to| self.0.set(stub, &[ACCOUNT, to].concat(), mean));
                Ok(())
            }
            _ => unknown_call(arguments),
        }
    }
}

/// The hot accounts are those with the lowest numbers.
struct Traders {
    accounts: usize,
    hot_accounts: usize,
    accesses: usize,
    hot_reads: f64,
    hot_writes: f64,
}

impl Traders {
    /// Different accounts, each hot with the given chance while both kinds last.
    fn choose(&self, random: &mut Random, hot_chance: f64) -> Vec<usize> {
        let wanted = (0..self.accesses).filter(|_| random.chance(hot_chance)).count();
        let cold_accounts = self.accounts - self.hot_accounts;
        let hot = wanted.min(self.hot_accounts).max(self.accesses.saturating_sub(cold_accounts));
        let mut chosen = Vec::with_capacity(self.accesses);
        while chosen.len() < self.accesses {
            let account = match chosen.len() < hot {
                true => random.below(self.hot_accounts),
                false => self.hot_accounts + random.below(cold_accounts),
            };
            if !chosen.contains(&account) {
                chosen.push(account);
            }
        }
        chosen
    }
}

impl Caller for Traders {
    fn call(
        &mut self,
        random: &mut Random,
        _: &Draft,
        _: &dyn StateReader,
    ) -> Simulated<Vec<String>> {
        let accounts = [self.hot_reads, self.hot_writes].map(|chance| self.choose(random, chance));
        Ok(call("level", &accounts.concat()))
    }
}
