//! Behaviours that TLC's simulator makes of `PipelinePlay.tla`.

use std::ops::RangeInclusive;

use super::pinned_tlc;
use crate::checker::Effort;
use crate::files::Scratch;
use crate::value::Value;

#[derive(Debug)]
pub struct Walk {
    /// Position 1 comes first.
    pub ledger: Vec<Transaction>,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub struct Transaction {
    pub block: u64,
    pub id: u64,
    pub definition: Vec<u64>,
    pub reads: Vec<u64>,
    pub ranges: Vec<RangeInclusive<u64>>,
    pub writes: Vec<u64>,
}

#[derive(Debug)]
pub struct Step {
    pub action: String,
    /// A block, or the limit of a batch.
    pub number: u64,
    pub batch: Vec<u64>,
    /// After the step, whether nothing can be dispatched.
    pub is_idle: bool,
    pub may_admit: bool,
    pub may_commit: bool,
}

pub fn pipeline_walks(count: usize, seed: u64) -> Vec<Walk> {
    let scratch = Scratch::new().expect("there is a temporary folder");
    let options =
        ["-simulate", &format!("num={count}"), "-depth", "300", "-seed", &seed.to_string()];
    let output = pinned_tlc()
        .run(&scratch, "PipelinePlay", "PipelinePlay.cfg", Effort::Brief, &options)
        .unwrap_or_else(|error| panic!("{error}"));
    let walks: Option<Vec<_>> = output.printed("walk").map(|value| walk(&value)).collect();
    let walks = walks.expect("a walk has the fields that the module gives it");
    assert!(walks.len() >= count, "TLC made {} walks:\n{}", walks.len(), output.complaint());
    walks
}

fn walk(value: &Value) -> Option<Walk> {
    let items = |field| (1..).map_while(move |index| value.field(field)?.item(index));
    Some(Walk {
        ledger: items("ledger").map(transaction).collect::<Option<_>>()?,
        steps: items("steps").map(step).collect::<Option<_>>()?,
    })
}

fn transaction(tx: &Value) -> Option<Transaction> {
    let part = tx.field("parts")?.item(1)?;
    let key = |access: &Value| number(access.field("key")?);
    let range =
        |range: &Value| Some(number(range.field("first")?)?..=number(range.field("last")?)?);
    Some(Transaction {
        block: number(tx.field("block")?)?,
        id: number(tx.field("id")?)?,
        definition: each(part.field("definition")?, number)?,
        reads: each(part.field("reads")?, key)?,
        ranges: each(part.field("ranges")?, range)?,
        writes: each(part.field("writes")?, key)?,
    })
}

fn step(step: &Value) -> Option<Step> {
    let holds = |field| Some(*step.field(field)? == Value::Bool(true));
    Some(Step {
        action: step.field("action")?.text()?.to_owned(),
        number: number(step.field("number")?)?,
        batch: each(step.field("batch")?, number)?,
        is_idle: holds("isIdle")?,
        may_admit: holds("mayAdmit")?,
        may_commit: holds("mayCommit")?,
    })
}

fn each<T>(set: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    set.members()?.map(read).collect()
}

fn number(value: &Value) -> Option<u64> {
    value.int()?.try_into().ok()
}
