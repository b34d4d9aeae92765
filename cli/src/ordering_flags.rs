//! The flags that `generate` and `whatif` share.

use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fabreplay_core::workload::Order;

#[derive(Args)]
pub struct OrderingFlags {
    /// `reorder` puts readers before writers, and drops what would still conflict inside a block
    #[arg(long, value_parser = order(), default_value = "arrival", help_heading = "Fabric++")]
    pub order: Order,

    /// Drop a transaction as soon as an endorser or the orderer sees that its reads are out of date
    #[arg(long, help_heading = "Fabric++")]
    pub early_abort: bool,
}

fn order() -> impl TypedValueParser<Value = Order> {
    PossibleValuesParser::new(Order::ALL.iter().map(|order| order.name())).try_map(|name| {
        Order::ALL.iter().copied().find(|known| known.name() == name).ok_or("no such order")
    })
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    let unit = units.iter().find(|(name, _)| *name == unit);
    let seconds = number.trim().parse::<f64>().ok().zip(unit).map(|(count, unit)| count * unit.1);
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("write a number and a unit, such as 2s or 250ms")
}
