use std::path::PathBuf;

use super::*;
use crate::testing::{fixture, shared};
use crate::workload::{Output, Settings, Workload, generate};
use crate::{Code, ordering};

fn open(path: PathBuf, channel: Option<&str>) -> Ledger {
    let options = crate::Options { channel: channel.map(Into::into), ..Default::default() };
    Ledger::open(&[path], &options).unwrap()
}

fn forecast_of(settings: &Settings, limits: &[Limit]) -> Forecast {
    let folder = tempfile::tempdir().unwrap();
    generate(settings, Output::Folder(folder.path()), |_| {}).unwrap();
    let options = Options { limits: limits.into(), ..Options::default() };
    forecast(&open(folder.path().into(), None), &options, |_| {}).unwrap()
}

/// What `generate` gets with the setting.
fn real_share(settings: &Settings, setting: Setting) -> f64 {
    let Setting { order, early_abort, limit } = setting;
    let mut settings = Settings { order, early_abort, ..settings.clone() };
    match limit {
        Some(Limit::Transactions(count)) => settings.block.transactions = count,
        Some(Limit::Bytes(bytes)) => settings.block.bytes = bytes,
        Some(Limit::Timeout(timeout)) => settings.block.timeout = timeout,
        None => {}
    }
    let summary = generate(&settings, Output::Stream(&mut std::io::sink()), |_| {}).unwrap();
    let submitted = summary.codes.values().sum::<u64>() + summary.aborted.total();
    summary.codes[&Code::VALID] as f64 / submitted as f64
}

fn small(workload: Workload, lag: usize, change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings { transactions: 1000, lag, ..Settings::new(workload) };
    (settings.block.transactions, settings.endorsements) = (40, 1);
    change(&mut settings);
    settings
}

/// `just whatif-accuracy` does the same at full size, over more settings.
#[test]
fn predictions_are_within_five_points_of_what_generate_gets() {
    use Workload::*;
    let limits = [Limit::Transactions(10), Limit::Transactions(150)];
    for settings in [
        small(Smallbank, 1, |s| (s.keys, s.skew) = (2000, 0.9)),
        small(Smallbank, 0, |s| (s.keys, s.preload, s.cross) = (400, true, 0.3)),
        small(Ycsb, 3, |s| (s.keys, s.value_size, s.block.bytes) = (1500, 10, 20_000)),
        small(Transfer, 2, |s| (s.keys, s.rate) = (500, 35.0)),
        small(HotKeys, 1, |s| (s.keys, s.hot_set) = (4000, 0.02)),
        small(Agreement, 1, |s| (s.transactions, s.value_size) = (200, 256)),
        small(Fabcoin, 1, |s| (s.transactions, s.keys) = (400, 100)),
        small(Mixed, 1, |s| s.transactions = 2000),
    ] {
        let forecast = forecast_of(&settings, &limits);
        if settings.workload != Mixed {
            assert_eq!(forecast.modelled, forecast.recorded, "{}", settings.workload);
        }
        for Prediction { setting, tally, .. } in forecast.predictions {
            let (predicted, real) = (tally.valid_share(), real_share(&settings, setting));
            let workload = settings.workload;
            assert!((predicted - real).abs() < 0.05, "{workload} {setting:?}: {predicted} {real}");
        }
    }
}

#[test]
fn the_lag_is_found_and_a_fixed_delay_takes_the_gain_out_of_small_blocks() {
    let settings = small(Workload::Transfer, 3, |s| s.keys = 1000);
    let forecast = forecast_of(&settings, &[Limit::Transactions(40), Limit::Transactions(4)]);
    assert!(forecast.lags[&3] > 950, "{:?}", forecast.lags);
    let [.., same, smaller] = &forecast.predictions[..] else { unreachable!() };
    assert_eq!(same.at_same_delay.unwrap().valid, forecast.recorded.valid);
    // Three blocks of 40 are thirty of 4.
    let real = real_share(&Settings { lag: 30, ..settings }, smaller.setting);
    assert!((smaller.at_same_delay.unwrap().valid_share() - real).abs() < 0.02);
    assert!(smaller.tally.valid_share() > real + 0.1);
}

#[test]
fn the_model_gives_back_what_real_peers_recorded() {
    for (name, channel) in [
        ("codes-v2", None),
        ("mixed-v2", None),
        ("bft-v3", None),
        ("legacy-v1", None),
        ("two-channels", Some("assets")),
    ] {
        let ledger = open(fixture(name).join("peer"), channel);
        let Forecast { recorded, modelled, predictions, .. } =
            forecast(&ledger, &Options::default(), |_| {}).unwrap();
        let report = ledger.report();
        assert_eq!(
            (recorded.valid, recorded.submitted()),
            (report.codes[&Code::VALID], report.transactions)
        );
        assert_eq!(modelled.blocks, recorded.blocks, "{name}");
        let error = modelled.valid_share() - recorded.valid_share();
        assert!(error.abs() < 0.02, "{name}: {modelled:?} {recorded:?}");
        for tally in predictions.iter().flat_map(|p| [p.tally].into_iter().chain(p.at_same_delay)) {
            assert_eq!(tally.submitted(), recorded.submitted(), "{name}");
            assert!(tally.valid <= recorded.valid + recorded.conflicts, "{name}");
        }
    }
}

#[test]
fn a_part_of_a_ledger_keeps_the_conflicts_with_what_came_before() {
    let folder = tempfile::tempdir().unwrap();
    let settings = small(Workload::Transfer, 2, |s| (s.transactions, s.keys) = (400, 300));
    generate(&settings, Output::Folder(folder.path()), |_| {}).unwrap();
    let options = Options { from: Some(6), through: Some(8), ..Options::default() };
    let part = forecast(&open(folder.path().into(), None), &options, |_| {}).unwrap();
    assert_eq!((part.recorded.blocks, part.recorded.submitted()), (3, 120));
    assert_eq!(part.modelled, part.recorded);
}

#[test]
fn reordering_cannot_save_rewrites_of_one_key() {
    let Some(path) = shared("public-ledgers/conflicts-1.4") else { return };
    let forecast = forecast(&open(path, None), &Options::default(), |_| {}).unwrap();
    assert_eq!((forecast.recorded.valid, forecast.recorded.conflicts), (7, 6));
    assert_eq!(forecast.modelled, forecast.recorded);
    let reordered = &forecast.predictions[0];
    assert_eq!((reordered.setting.order, reordered.tally.valid), (ordering::Order::Reorder, 7));
}
