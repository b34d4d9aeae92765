//! Smallbank: every customer has a checking and a savings balance.

use super::balances::{Balances, some_amount};
use super::{Application, Caller, call};
use crate::workload::Settings;
use crate::workload::network::Draft;
use crate::workload::random::{Choice, Random};
use crate::workload::simulation::{Contract, Simulated, StateReader, Stub, number, unknown_call};

const CHECKING: &str = "check";
const SAVINGS: &str = "save";

pub(super) fn application(settings: &Settings) -> Application {
    let contract = Smallbank(Balances { digits: settings.value_size });
    let application = Application::new(settings, contract, |keys| Customers {
        accounts: Choice::zipf(keys, settings.skew),
        write_share: settings.write_share,
    });
    Application { live_keys: 2 * application.live_keys, ..application }
}

struct Smallbank(Balances);

impl Contract for Smallbank {
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()> {
        let Self(balances) = self;
        let checking = |account| [CHECKING, account].concat();
        let savings = |account| [SAVINGS, account].concat();
        match *arguments {
            ["open", first, end] => {
                balances.open(stub, CHECKING, first, end)?;
                balances.open(stub, SAVINGS, first, end)
            }
            ["transact_savings", account, amount] => {
                balances.add(stub, &savings(account), number(amount)?)
            }
            ["deposit_checking", account, amount] => {
                balances.add(stub, &checking(account), number(amount)?)
            }
            ["write_check", account, amount] => {
                balances.add(stub, &checking(account), -number::<i64>(amount)?)
            }
            ["send_payment", from, to, amount] => {
                balances.add(stub, &checking(from), -number::<i64>(amount)?)?;
                balances.add(stub, &checking(to), number(amount)?)
            }
            ["amalgamate", from, to] => {
                let funds = balances.get(stub, &savings(from))?;
                balances.set(stub, &savings(from), 0);
                balances.add(stub, &checking(to), funds)
            }
            ["query", account] => {
                balances.get(stub, &checking(account))?;
                balances.get(stub, &savings(account)).map(drop)
            }
            _ => unknown_call(arguments),
        }
    }
}

struct Customers {
    accounts: Choice,
    write_share: f64,
}

impl Caller for Customers {
    fn call(
        &mut self,
        random: &mut Random,
        _: &Draft,
        _: &dyn StateReader,
    ) -> Simulated<Vec<String>> {
        let ([account, other], amount) = (self.accounts.two(random), some_amount(random));
        if !random.chance(self.write_share) {
            return Ok(call("query", &[account]));
        }
        Ok(match random.below(5) {
            0 => call("transact_savings", &[account, amount]),
            1 => call("deposit_checking", &[account, amount]),
            2 => call("write_check", &[account, amount]),
            3 => call("send_payment", &[account, other, amount]),
            _ => call("amalgamate", &[account, other]),
        })
    }
}
