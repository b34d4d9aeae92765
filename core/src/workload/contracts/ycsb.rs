//! YCSB's read-modify-write, on two records at a time.

use super::{Application, Caller, call};
use crate::workload::Settings;
use crate::workload::network::Draft;
use crate::workload::random::{Choice, Random};
use crate::workload::simulation::{Contract, Simulated, StateReader, Stub, number, unknown_call};

pub(super) fn application(settings: &Settings) -> Application {
    let Settings { value_size, skew, .. } = *settings;
    let users = |keys| Users { records: Choice::zipf(keys, skew), value_size };
    Application::new(settings, Ycsb { value_size }, users)
}

struct Ycsb {
    value_size: usize,
}

impl Contract for Ycsb {
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()> {
        match *arguments {
            ["open", first, end] => {
                for record in number::<u64>(first)?..number(end)? {
                    stub.put(&format!("user{record}"), Random::new(record).text(self.value_size));
                }
            }
            ["update", first, second, first_value, second_value] => {
                for (record, value) in [(first, first_value), (second, second_value)] {
                    let key = format!("user{record}");
                    stub.get(&key)?;
                    stub.put(&key, value);
                }
            }
            _ => return unknown_call(arguments),
        }
        Ok(())
    }
}

struct Users {
    records: Choice,
    value_size: usize,
}

impl Caller for Users {
    fn call(
        &mut self,
        random: &mut Random,
        _: &Draft,
        _: &dyn StateReader,
    ) -> Simulated<Vec<String>> {
        let mut arguments = call("update", &self.records.two(random));
        arguments.extend([random.text(self.value_size), random.text(self.value_size)]);
        Ok(arguments)
    }
}
