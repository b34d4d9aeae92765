//! A forecast as JSON. These types are a contract with scripts, so they stand apart from the core's.

use fabreplay_core::ChannelReport;
use fabreplay_core::whatif::{Forecast, Limit, Prediction, Tally};
use serde::Serialize;

use super::words::{assumptions, conclusions, gain, is_rough};
use crate::output::answer::json::to_json;
use crate::output::outcome;

#[derive(Serialize)]
struct ForecastJson<'a> {
    channel: &'a str,
    outcome: &'static str,
    first_block: u64,
    last_block: u64,
    #[serde(flatten)]
    limits: LimitsJson,
    recorded: TallyJson,
    modelled: TallyJson,
    stale: u64,
    lags: Vec<LagJson>,
    predictions: Vec<PredictionJson>,
    conclusions: Vec<String>,
    assumptions: Vec<&'static str>,
}

#[derive(Default, Serialize)]
struct LimitsJson {
    block_transactions: Option<u32>,
    block_bytes: Option<usize>,
    block_timeout_seconds: Option<f64>,
}

#[derive(Serialize)]
struct LagJson {
    blocks: u32,
    transactions: u64,
}

#[derive(Serialize)]
struct PredictionJson {
    order: &'static str,
    early_abort: bool,
    #[serde(flatten)]
    limit: LimitsJson,
    rough: bool,
    gain_points: f64,
    #[serde(flatten)]
    tally: TallyJson,
    at_same_delay: Option<TallyJson>,
}

#[derive(Serialize)]
struct TallyJson {
    valid_share: f64,
    valid_share_of_ledger: f64,
    submitted: u64,
    valid: u64,
    conflicts: u64,
    other_failures: u64,
    aborted_in_simulation: u64,
    aborted_in_ordering: u64,
    aborted_in_reordering: u64,
    blocks: u64,
}

impl From<Tally> for TallyJson {
    fn from(tally: Tally) -> Self {
        Self {
            valid_share: tally.valid_share(),
            valid_share_of_ledger: tally.valid_share_of_ledger(),
            submitted: tally.submitted(),
            valid: tally.valid,
            conflicts: tally.conflicts,
            other_failures: tally.other_failures,
            aborted_in_simulation: tally.aborted.in_simulation,
            aborted_in_ordering: tally.aborted.in_ordering,
            aborted_in_reordering: tally.aborted.in_reordering,
            blocks: tally.blocks,
        }
    }
}

fn prediction(forecast: &Forecast, prediction: &Prediction) -> PredictionJson {
    let Prediction { setting, tally, at_same_delay, .. } = *prediction;
    let mut limit = LimitsJson::default();
    match setting.limit {
        Some(Limit::Transactions(count)) => limit.block_transactions = Some(count),
        Some(Limit::Bytes(bytes)) => limit.block_bytes = Some(bytes),
        Some(Limit::Timeout(timeout)) => limit.block_timeout_seconds = Some(timeout.as_secs_f64()),
        _ => {}
    }
    PredictionJson {
        order: setting.order.name(),
        early_abort: setting.early_abort,
        limit,
        rough: is_rough(prediction),
        gain_points: gain(forecast, &tally),
        tally: tally.into(),
        at_same_delay: at_same_delay.map(Into::into),
    }
}

pub fn json(report: &ChannelReport, forecast: &Forecast) -> String {
    let lag = |(&blocks, &transactions)| LagJson { blocks, transactions };
    let json = ForecastJson {
        channel: &report.channel,
        outcome: outcome(report.outcome()),
        first_block: *forecast.blocks.start(),
        last_block: *forecast.blocks.end(),
        limits: LimitsJson {
            block_transactions: Some(forecast.limits.transactions),
            block_bytes: Some(forecast.limits.bytes),
            block_timeout_seconds: Some(forecast.limits.timeout.as_secs_f64()),
        },
        recorded: forecast.recorded.into(),
        modelled: forecast.modelled.into(),
        stale: forecast.stale,
        lags: forecast.lags.iter().map(lag).collect(),
        predictions: forecast.predictions.iter().map(|it| prediction(forecast, it)).collect(),
        conclusions: conclusions(forecast),
        assumptions: assumptions(forecast),
    };
    to_json(&json) + "\n"
}
