//! The money transfer with which FastFabric was measured.

use super::balances::{Balances, some_amount};
use super::{Application, Caller, call};
use crate::workload::Settings;
use crate::workload::network::Draft;
use crate::workload::random::{Choice, Random};
use crate::workload::simulation::{Contract, Simulated, StateReader, Stub, number, unknown_call};

const ACCOUNT: &str = "account";

pub(super) fn application(settings: &Settings) -> Application {
    let contract = Transfer(Balances { digits: settings.value_size });
    Application::new(settings, contract, |keys| Payers(Choice::zipf(keys, settings.skew)))
}

struct Transfer(Balances);

impl Contract for Transfer {
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()> {
        match *arguments {
            ["open", first, end] => self.0.open(stub, ACCOUNT, first, end),
            ["transfer", from, to, amount] => {
                self.0.add(stub, &[ACCOUNT, from].concat(), -number::<i64>(amount)?)?;
                self.0.add(stub, &[ACCOUNT, to].concat(), number(amount)?)
            }
            _ => unknown_call(arguments),
        }
    }
}

struct Payers(Choice);

impl Caller for Payers {
    fn call(
        &mut self,
        random: &mut Random,
        _: &Draft,
        _: &dyn StateReader,
    ) -> Simulated<Vec<String>> {
        let [from, to] = self.0.two(random);
        Ok(call("transfer", &[from, to, some_amount(random)]))
    }
}
