//! Fabcoin's clients: they mint coins first, and then pass them on one at a time.

use std::collections::VecDeque;
use std::rc::Rc;

use fabreplay_crypto::SigningKey;

use super::{Coin, Fabcoin, PLUGIN_NAME, Request, json, output_key, signed_parts};
use crate::ledger::KeyRef;
use crate::workload::Settings;
use crate::workload::contracts::balances::some_amount;
use crate::workload::contracts::{Application, Caller};
use crate::workload::network::{Draft, derive_key};
use crate::workload::random::Random;
use crate::workload::simulation::{Simulated, StateReader};

const OWNERS: usize = 16;

pub(in crate::workload::contracts) fn application(settings: &Settings) -> Application {
    let key = |holder: &str| derive_key(settings.seed, "fabcoin", holder);
    let bank = key("bank");
    let owners: Rc<[_]> = (0..OWNERS).map(|index| key(&format!("owner{index}"))).collect();
    let half_the_calls = settings.transactions / 2 / settings.chaincode_count as u64;
    let mut application = Application::new(settings, Fabcoin, |keys| Wallets {
        bank: bank.clone(),
        owners: owners.clone(),
        to_mint: half_the_calls.min(keys as u64),
        coins: VecDeque::new(),
    });
    application.setup.fill(vec![vec!["init".into(), hex::encode(bank.spki())]]);
    if settings.plugin {
        application.plugin = PLUGIN_NAME;
    }
    application
}

struct Wallets {
    bank: SigningKey,
    owners: Rc<[SigningKey]>,
    to_mint: u64,
    /// Unspent coins, oldest first. The newest are not committed yet.
    coins: VecDeque<Held>,
}

struct Held {
    key: String,
    owner: usize,
    amount: u64,
}

impl Caller for Wallets {
    fn call(
        &mut self,
        random: &mut Random,
        draft: &Draft,
        state: &dyn StateReader,
    ) -> Simulated<Vec<String>> {
        let can_spend = match self.coins.front() {
            Some(oldest) if self.to_mint == 0 => {
                state.get(KeyRef::public(&draft.chaincode, &oldest.key))?.is_some()
            }
            _ => false,
        };
        let (function, signer, inputs, amount) = match self.coins.pop_front_if(|_| can_spend) {
            Some(coin) => ("spend", &self.owners[coin.owner], vec![coin.key], coin.amount),
            None => {
                self.to_mint = self.to_mint.saturating_sub(1);
                ("mint", &self.bank, Vec::new(), some_amount(random) as u64)
            }
        };
        let (id, owner) = (draft.id(), random.below(OWNERS));
        self.coins.push_back(Held { key: output_key(&id, 0), owner, amount });
        let coin =
            Coin { amount, owner: hex::encode(self.owners[owner].spki()), label: "FBC".into() };
        let request = json(&Request { inputs, outputs: vec![coin] });
        let signature = hex::encode(signer.sign(&signed_parts(&id, &request, &draft.chaincode)));
        Ok(vec![function.into(), request, signature])
    }
}
