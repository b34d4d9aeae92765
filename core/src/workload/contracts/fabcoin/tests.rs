//! The paper's rules for minting and spending, each broken once.

use fabreplay_crypto::SigningKey;

use super::*;
use crate::engine::MemoryPeer;
use crate::ledger::{Code, Version};
use crate::rules::Plugins;
use crate::workload::network::{Definition, Draft, Network, Policy, RwSet, Signers, derive_key};

const REFUSED: Code = Code::ENDORSEMENT_POLICY_FAILURE;

fn key(holder: &str) -> SigningKey {
    derive_key(0, "test", holder)
}

fn coin(amount: u64, owner: &str) -> Coin {
    Coin { amount, owner: hex::encode(key(owner).spki()), label: "FBC".into() }
}

/// A channel on which Alice holds a coin of 7 and Bob one of 3.
struct Economy {
    network: Network,
    peer: MemoryPeer,
    coins: Vec<String>,
}

impl Economy {
    fn new() -> Self {
        let (mut network, genesis) = Network::for_test(1);
        let mut peer = MemoryPeer::new(Plugins::default().with(PLUGIN_NAME, FabcoinPlugin));
        peer.apply(&genesis).unwrap();
        let definition = Definition::new("coins", Policy::Signers(Signers::peers(1, [0])));
        let define = network.define(&Definition { plugin: PLUGIN_NAME, ..definition }, None);
        let mut economy = Self { network, peer, coins: Vec::new() };
        let init = economy.init("bank", None);
        let mint = economy.call("mint", &[], &[coin(7, "alice"), coin(3, "bob")], &["bank"]);
        economy.coins = (0..2).map(|index| output_key(&mint.id(), index)).collect();
        for draft in [define, init, mint] {
            assert_eq!(economy.commit([draft]), [Code::VALID]);
        }
        economy
    }

    fn init(&mut self, bank: &str, named_at: Option<Version>) -> Draft {
        let (name, bank) = (public("coins", CENTRAL_BANK), hex::encode(key(bank).spki()));
        let rwset = RwSet::default().read(name.clone(), named_at).write(name, &*bank).clone();
        Draft { arguments: vec!["init".into(), bank], ..self.network.draft("coins", rwset) }
    }

    fn call(&mut self, function: &str, inputs: &[usize], outputs: &[Coin], by: &[&str]) -> Draft {
        let mut draft = self.network.draft("coins", RwSet::default());
        let id = draft.id();
        let inputs: Vec<_> = inputs.iter().map(|&index| self.coins[index].clone()).collect();
        draft.rwset.read(public("coins", CENTRAL_BANK), Some(Version::new(2, 0)));
        for input in inputs.iter().map(|name| public("coins", name)) {
            draft.rwset.read(input.clone(), Some(Version::new(3, 0))).delete(input);
        }
        for (index, coin) in outputs.iter().enumerate() {
            draft.rwset.write(public("coins", &output_key(&id, index)), json(coin));
        }
        let request = json(&Request { inputs, outputs: outputs.into() });
        let sign =
            |holder: &&str| hex::encode(key(holder).sign(&signed_parts(&id, &request, "coins")));
        draft.arguments = vec![function.into(), request.clone()];
        draft.arguments.extend(by.iter().map(sign));
        draft
    }

    fn commit(&mut self, drafts: impl IntoIterator<Item = Draft>) -> Vec<Code> {
        self.peer.apply(&self.network.order(drafts)).unwrap().codes
    }
}

#[test]
fn only_the_bank_mints_and_only_coins_of_some_value() {
    let mut economy = Economy::new();
    let mut under_another_id = economy.call("mint", &[], &[coin(1, "bob")], &["bank"]);
    under_another_id.nonce = u64::MAX;
    let drafts = [
        economy.call("mint", &[], &[coin(1, "bob")], &["bob"]),
        economy.call("mint", &[], &[coin(1, "bob")], &[]),
        economy.call("mint", &[], &[coin(0, "bob")], &["bank"]),
        economy.call("mint", &[0], &[coin(1, "bob")], &["bank"]),
        economy.init("bob", Some(Version::new(2, 0))),
        under_another_id,
    ];
    assert_eq!(economy.commit(drafts), [REFUSED; 6]);
}

#[test]
fn a_spend_balances_and_is_signed_by_each_owner() {
    let mut economy = Economy::new();
    let alices = public("coins", &economy.coins[0]);
    let [mut unread, mut kept, mut with_extra, mut freezing] =
        [(); 4].map(|()| economy.call("spend", &[0], &[coin(7, "bob")], &["alice"]));
    unread.rwset.reads.remove(&alices);
    kept.rwset.writes.remove(&alices);
    let nobody = Signers::peers(2, [0]).encode();
    freezing.rwset.set_policy(public("coins", &economy.coins[1]), Some(nobody));
    with_extra.rwset.write(public("coins", "extra"), json(&coin(9, "bob")));
    let drafts = [
        economy.call("spend", &[0], &[coin(7, "bob")], &["bob"]),
        economy.call("spend", &[0, 1], &[coin(10, "alice")], &["alice"]),
        economy.call("spend", &[0], &[coin(8, "bob")], &["alice"]),
        economy.call("spend", &[0], &[coin(u64::MAX, "bob"), coin(8, "bob")], &["alice"]),
        economy.call("spend", &[0, 0], &[coin(14, "bob")], &["alice", "alice"]),
        economy.call("spend", &[0], &[Coin { label: "EUR".into(), ..coin(7, "bob") }], &["alice"]),
        economy.call("spend", &[], &[], &[]),
        unread,
        kept,
        with_extra,
        freezing,
    ];
    assert_eq!(economy.commit(drafts), [REFUSED; 11]);
    let joint =
        economy.call("spend", &[0, 1], &[coin(4, "eve"), coin(6, "bob")], &["alice", "bob"]);
    assert_eq!(economy.commit([joint]), [Code::VALID]);
}

#[test]
fn a_coin_is_spent_once() {
    let mut economy = Economy::new();
    let [first, second, later] =
        ["bob", "eve", "eve"].map(|to| economy.call("spend", &[0], &[coin(7, to)], &["alice"]));
    assert_eq!(economy.commit([first, second]), [Code::VALID, Code::MVCC_READ_CONFLICT]);
    assert_eq!(economy.commit([later]), [REFUSED]);
}

#[test]
fn a_second_currency_takes_neither_a_coin_as_its_bank_nor_the_firsts_signatures() {
    let mut economy = Economy::new();
    let definition = Definition::new("other", Policy::Signers(Signers::peers(1, [0])));
    let define = economy.network.define(&Definition { plugin: PLUGIN_NAME, ..definition }, None);
    assert_eq!(economy.commit([define]), [Code::VALID]);

    let name = public("other", CENTRAL_BANK);
    let inits = [json(&coin(9, "eve")), hex::encode(key("bank").spki())].map(|bank| {
        let rwset = RwSet::default().read(name.clone(), None).write(name.clone(), &*bank).clone();
        Draft { arguments: vec!["init".into(), bank], ..economy.network.draft("other", rwset) }
    });
    assert_eq!(economy.commit(inits), [REFUSED, Code::VALID]);

    let mut twice = economy.call("mint", &[], &[coin(1, "bob")], &["bank"]);
    let output = public("other", &output_key(&twice.id(), 0));
    twice.rwset.read(name, Some(Version::new(5, 1))).write(output, json(&coin(1, "bob")));
    assert_eq!(economy.commit([twice]), [REFUSED]);
}
