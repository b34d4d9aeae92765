//! Agreements between business units: large JSON documents, each inserted once.

use super::{Application, Caller};
use crate::workload::Settings;
use crate::workload::network::Draft;
use crate::workload::random::Random;
use crate::workload::simulation::{
    Contract, Simulated, SimulationError, StateReader, Stub, unknown_call,
};

/// Room for a document's fixed members.
pub(in crate::workload) const SMALLEST_AGREEMENT: usize = 256;
/// What the paper's clients send about the user with each call.
const USER_METADATA_BYTES: usize = 402;

pub(super) fn application(settings: &Settings) -> Application {
    let Settings { value_size, random_keys, .. } = *settings;
    let units = |_| BusinessUnits { value_size, random_keys };
    Application { live_keys: 0, ..Application::new(settings, Agreements, units) }
}

struct Agreements;

impl Contract for Agreements {
    fn invoke(&self, stub: &mut Stub, arguments: &[&str]) -> Simulated<()> {
        let ["create", id, document, _user] = *arguments else { return unknown_call(arguments) };
        if stub.get(id)?.is_some() {
            return Err(SimulationError(format!("agreement {id} exists")));
        }
        stub.put(id, document);
        Ok(())
    }
}

struct BusinessUnits {
    value_size: usize,
    random_keys: bool,
}

impl BusinessUnits {
    fn id(&self, random: &mut Random, draft: &Draft) -> String {
        if !self.random_keys {
            return format!("{:020}", draft.time.as_nanos());
        }
        // The first 64 bits alone never repeat, as the generator's sequence does not.
        let hex = format!("{:016x}{:016x}", random.next(), random.next());
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// A document of exactly the value size: as many recharges as fit, then a description.
    fn document(&self, random: &mut Random, id: &str) -> String {
        const CLOSE_LIST: &str = r#"],"description":""#;
        const CLOSE: &str = r#""}"#;
        let unit = random.text(8);
        let mut json = format!(
            r#"{{"id":"{id}","type":"agreement","localBUName":"{unit}","statuses":[{{"description":"created"}}],"foreignBURechargeDetails":["#
        );
        let room = self.value_size - CLOSE.len();
        loop {
            let comma = if json.ends_with('[') { "" } else { "," };
            let (unit, approver, amount) = (random.text(8), random.text(24), random.below(100_000));
            let detail = format!(
                r#"{comma}{{"foreignBUName":"{unit}","foreignBURecharge":[{{"foreignBUAmount":{amount},"foreignBUApproverId":"{approver}"}}]}}"#
            );
            if json.len() + detail.len() + CLOSE_LIST.len() > room {
                break;
            }
            json += &detail;
        }
        json += CLOSE_LIST;
        json += &random.text(room - json.len());
        json + CLOSE
    }
}

impl Caller for BusinessUnits {
    fn call(
        &mut self,
        random: &mut Random,
        draft: &Draft,
        _: &dyn StateReader,
    ) -> Simulated<Vec<String>> {
        let id = self.id(random, draft);
        let document = self.document(random, &id);
        Ok(vec!["create".into(), id, document, random.text(USER_METADATA_BYTES)])
    }
}
