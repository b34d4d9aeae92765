//! What `split` and `merge` print.

use fabreplay_core::regroup::Regrouped;
use fabreplay_core::{ChannelReport, Code};
use serde::Serialize;

use super::json::{ChannelJson, channel, pretty};
use super::summary::{caveats as caveats_of, ends, row};
use super::{counted, joined};

/// The stores of one channel share what is in doubt, so each thing is said once.
pub fn caveats(made: &Regrouped) -> Vec<String> {
    let mut caveats = made.warnings.clone();
    for store in &made.channels {
        // That a store is sparse is the point here, and no warning.
        let mut store = store.clone();
        store.filter = None;
        for caveat in caveats_of(&store) {
            caveats.extend(Some(caveat).filter(|new| !caveats.contains(new)));
        }
    }
    caveats
}

pub fn describe(made: &Regrouped, as_json: bool) -> String {
    #[derive(Serialize)]
    struct Json<'a> {
        channels: Vec<ChannelJson<'a>>,
        warnings: &'a [String],
    }
    if as_json {
        let channels = made.channels.iter().map(channel).collect();
        return pretty(&Json { channels, warnings: &made.warnings });
    }
    let lines = made.channels.chunk_by(|a, b| a.channel == b.channel).flat_map(|stores| {
        let heading = format!("Channel {}", stores[0].channel);
        let commit_hash = stores.iter().find_map(|store| store.commit_hash);
        let commit_hash = commit_hash.map(|hash| row("commit hash", hex::encode(hash)));
        let stores_made = stores.iter().map(|store| row("made", content(store)));
        [heading].into_iter().chain(ends(&stores[0])).chain(commit_hash).chain(stores_made)
    });
    joined(lines)
}

fn content(store: &ChannelReport) -> String {
    let judged = store.codes.iter().filter(|(code, _)| **code != Code::NOT_VALIDATED);
    let verdicts = counted(judged.map(|(_, count)| count).sum(), "verdict", "verdicts");
    let chaincodes = store.filter.as_ref().map_or("every chaincode".into(), ToString::to_string);
    format!("{}: {verdicts}, and the state of {chaincodes}", store.path.display())
}
