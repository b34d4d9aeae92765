//! The core's advice in words, each with the figures that it follows from.

use fabreplay_core::report::{Advice, Chaincode, Cut, Figures, HotKey, Period};
use fabreplay_core::{ChannelReport, Code, Outcome, Version};

use super::costs::fill;
use super::page::{Part, Section, Tip};
use super::units::{count, duration, mean, name, percent, size, subject};
use crate::output::counted;

const WHATIF: &str = "fabreplay whatif LEDGER";
/// Their keys are Fabric's own, so no developer can split or move one.
const DEFINITIONS: [&str; 2] = ["_lifecycle", "lscc"];

pub fn section(audit: &ChannelReport, figures: &Figures) -> Section {
    let tips = tips(audit, figures);
    let part = match tips.is_empty() {
        true => Part::Text("Nothing in these figures calls for a change.".into()),
        false => Part::Tips(tips),
    };
    Section { name: "Advice", title: "Advice", parts: vec![part] }
}

pub fn tips(audit: &ChannelReport, figures: &Figures) -> Vec<Tip> {
    let advice = figures.advice().into_iter().map(|advice| worded(advice, figures));
    on_audit(audit).into_iter().chain(advice).collect()
}

fn tip(kind: &'static str, title: &str, text: String) -> Tip {
    Tip { kind, title: title.into(), text, command: None }
}

impl Tip {
    fn running(self, command: &str) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    fn explaining(self, example: Option<Version>) -> Self {
        Self { command: example.map(|at| format!("fabreplay explain LEDGER {at}")), ..self }
    }
}

fn on_audit(audit: &ChannelReport) -> Option<Tip> {
    let tip = match audit.outcome() {
        Outcome::Clean => return None,
        Outcome::Findings => {
            let findings = counted(audit.findings.len() as u64, "finding", "findings");
            let text = format!(
                "The audit has {findings}, so this copy is not what an honest peer would hold. \
                 Compare it with another organisation's before you tune by it."
            );
            tip("findings", "Settle the audit's findings first", text)
                .running("fabreplay diff LEDGER OTHER")
        }
        Outcome::Incomplete => {
            let text = "Not all of this ledger was judged, and the audit above says what and why. \
                        The figures take the recorded flags on trust there, or leave that part out.";
            tip("incomplete", "Read the figures as unconfirmed", text.into())
        }
    };
    Some(tip)
}

/// Such as "120 transactions (4.1% of all)".
fn share(number: u64, figures: &Figures) -> String {
    let share = percent(number, figures.total.codes.total());
    format!("{} ({share} of all)", counted(number, "transaction", "transactions"))
}

fn worded(advice: Advice, figures: &Figures) -> Tip {
    let (total, conflicts) = (&figures.total, &figures.conflicts);
    let of_bytes = |bytes| format!("{} ({})", size(bytes), percent(bytes, total.bytes.total()));
    match advice {
        Advice::HotKeys { keys } => hot_keys(&keys, figures),
        Advice::WithinBlocks => within_blocks(figures),
        Advice::AcrossBlocks => {
            let text = format!(
                "Reads that were stale before their block began cost {}. No reordering wins those \
                 back. Endorse on peers that are up to date, submit at once, and wait for a commit \
                 before building on it. Early abort would tell clients sooner, and keep up to {} \
                 out of the blocks.",
                share(conflicts.lost.across_blocks, figures),
                size(conflicts.bytes_across_blocks),
            );
            tip("across-blocks", "Shorten the time from endorsement to commit", text)
                .running(WHATIF)
        }
        Advice::Phantoms => {
            let code = Code::PHANTOM_READ_CONFLICT;
            let text = format!(
                "Ranges that changed before the commit cost {}. Any write in a range undoes it. \
                 Scan less, or scan in a query and pass the keys to the transaction that writes.",
                share(total.codes.count(code), figures)
            );
            tip("phantoms", "Narrow the range queries", text).explaining(total.codes.first(code))
        }
        Advice::Refused { code, chaincode } => refused(code, chaincode, figures),
        Advice::BlocksTimeOut(period) => blocks_time_out(period),
        Advice::BlocksFillWithBytes(period) => blocks_fill_with_bytes(period),
        Advice::SmallBlocks(period) => {
            let text = format!(
                "{} at only {}, and conflicts are rare. Each block costs a round of consensus and \
                 a commit, so a higher MaxMessageCount should raise throughput.",
                cut_share(period, Cut::Count, "reach the count"),
                counted(period.limits.transactions.into(), "transaction", "transactions")
            );
            tip("small-blocks", "Try larger blocks", text).running(WHATIF)
        }
        Advice::ReadOnly => {
            let text = format!(
                "Nothing is written and no event is set by {}, which take {}. Unless the read \
                 itself must be on record, evaluate such a call and do not submit it.",
                share(total.read_only, figures),
                of_bytes(total.read_only_bytes)
            );
            tip("read-only", "Keep queries off the ledger", text)
        }
        Advice::SpareEndorsements => {
            let all = total.endorsements;
            let text = format!(
                "The policies did not need {} of the endorsements, which take {}. Each costs a \
                 simulation, and a signature check on every peer. The Gateway, or service \
                 discovery, picks only enough endorsers.",
                percent(all.spare, all.carried),
                of_bytes(all.spare_bytes)
            );
            tip("spare-endorsements", "Ask fewer endorsers", text)
        }
        Advice::LargePayloads { bytes } => {
            let text = format!(
                "Arguments, values and events take {}, on every peer and for ever. Keep large \
                 documents elsewhere with their hashes on the ledger, or pass them as transient \
                 data into a private collection with a block-to-live.",
                of_bytes(bytes)
            );
            tip("large-payloads", "Keep large data out of the blocks", text)
        }
        Advice::ThresholdSignatures => {
            let text = format!(
                "One threshold signature for each transaction would save {}, but Fabric has none. \
                 What you can change is the number of endorsers that the policies ask for, and the \
                 size of their certificates.",
                of_bytes(total.bytes.saved_by_threshold)
            );
            tip("endorsement-bytes", "Endorsements take much of the ledger", text)
        }
    }
}

fn hot_keys(keys: &[&HotKey], figures: &Figures) -> Tip {
    let lost: u64 = keys.iter().map(|key| key.lost.total()).sum();
    let rewriters: u64 = keys.iter().map(|key| key.rewriters).sum();
    let worst = &keys[0].subject;
    let remedy = match rewriters * 2 > lost {
        _ if DEFINITIONS.contains(&worst.chaincode()) => {
            "It is part of a chaincode's definition, which every call reads, so a new definition \
             undoes the calls that are under way. Pause the clients for an upgrade, or have them \
             try again."
        }
        true => {
            "Most of the losers read such a key and write it back, and only one of those can \
             succeed at a time. Split the key, write each change under a key of its own and add \
             them up when reading, or queue these calls in the client."
        }
        false => {
            "At least half of the losers only read the key. Move what they need of it into a key \
             that seldom changes."
        }
    };
    let text = format!(
        "{} cost {}, or {} of the conflicts. The worst is {} in {}. {remedy}",
        counted(keys.len() as u64, "key", "keys"),
        share(lost, figures),
        percent(lost, figures.conflicts.lost.total()),
        subject(worst),
        name(worst.chaincode().as_bytes()),
    );
    tip("hot-keys", "Relieve the hot keys", text).explaining(Some(keys[0].example))
}

fn within_blocks(figures: &Figures) -> Tip {
    let conflicts = &figures.conflicts;
    let reordering = match conflicts.readers_within_block {
        0 => "Each also writes the key that it lost on, so reordering is unlikely to help.".into(),
        readers => format!(
            "Of these, {} did not write the key that they lost on, and an orderer that puts \
             readers before writers could save some.",
            count(readers)
        ),
    };
    let text = format!(
        "Earlier transactions of the same block undid {}. {reordering} Smaller blocks help if they \
         get the winner committed before the next call is endorsed.",
        share(conflicts.lost.within_block, figures)
    );
    let title = match conflicts.readers_within_block {
        0 => "Weigh smaller blocks",
        _ => "Weigh reordering and smaller blocks",
    };
    tip("within-blocks", title, text).running(WHATIF)
}

fn refused(code: Code, chaincode: Option<&Chaincode>, figures: &Figures) -> Tip {
    let (kind, title, remedy) = match code {
        Code::ENDORSEMENT_POLICY_FAILURE => (
            "policy-failures",
            "Collect the endorsements that the policies ask for".into(),
            "Let the Gateway or service discovery choose the endorsers, and look for revoked \
             certificates and for keys with policies of their own.",
        ),
        Code::DUPLICATE_TXID => (
            "duplicates",
            "Stop sending ids twice".into(),
            "An id is used up even by an invalid transaction. Ask for the commit status before \
             sending again, and retry with a new proposal.",
        ),
        _ => (
            "refused",
            format!("Find the cause of {code}"),
            "This is no conflict, so no order or size of blocks mends it.",
        ),
    };
    let codes = chaincode.map_or(&figures.total.codes, |chaincode| &chaincode.traffic.codes);
    let place = chaincode.filter(|it| !it.name.is_empty()).map_or(String::new(), |it| {
        let (there, name) = (codes.count(code), name(it.name.as_bytes()));
        match there == figures.total.codes.count(code) {
            true => format!(" in {name}"),
            false => format!(", {} of them in {name}", count(there)),
        }
    });
    let lost = share(figures.total.codes.count(code), figures);
    tip(kind, &title, format!("{code} cost {lost}{place}. {remedy}")).explaining(codes.first(code))
}

/// Such as "Under the latest limits, 80% of the blocks time out".
fn cut_share(period: &Period, cut: Cut, verb: &str) -> String {
    let share = percent(period[cut].blocks, period.total().blocks);
    format!("Under the latest limits, {share} of the blocks {verb}")
}

fn blocks_time_out(period: &Period) -> Tip {
    let (limits, tally) = (period.limits, &period[Cut::Timeout]);
    let setting = if limits.is_bft { "RequestBatchMaxInterval" } else { "BatchTimeout" };
    let text = format!(
        "{} after {}, {} full on average with {} transactions. The first transaction of each waits \
         all that time. A shorter {setting} lowers latency, and higher limits change nothing at \
         this load.",
        cut_share(period, Cut::Timeout, "time out"),
        duration(limits.timeout),
        fill(tally),
        mean(tally.transactions, tally.blocks),
    );
    tip("blocks-time-out", "Blocks wait for their timeout", text).running(WHATIF)
}

fn blocks_fill_with_bytes(period: &Period) -> Tip {
    let (limits, tally) = (period.limits, &period[Cut::Bytes]);
    let setting = if limits.is_bft { "AbsoluteMaxBytes" } else { "PreferredMaxBytes" };
    let text = format!(
        "{} of {} first, with {} transactions on average where {} are allowed. To change their \
         size, set {setting}: a higher MaxMessageCount does nothing.",
        cut_share(period, Cut::Bytes, "reach the limit"),
        size(limits.bytes.into()),
        mean(tally.transactions, tally.blocks),
        count(limits.transactions.into()),
    );
    tip("blocks-fill-with-bytes", "Bytes decide the size of blocks", text).running(WHATIF)
}
