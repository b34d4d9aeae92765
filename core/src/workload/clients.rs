//! What all workloads share: who submits, and to which chaincodes.

use rayon::prelude::*;

use super::Settings;
use super::network::{Member, Network, Role};
use super::random::{Choice, Random};

pub(super) struct Clients {
    pub members: Vec<Member>,
    pub chaincodes: Vec<String>,
    load: Choice,
    cross: f64,
}

impl Clients {
    pub fn enrol(settings: &Settings, network: &Network) -> Self {
        let (organisations, count) = (&network.organisations, network.organisations.len());
        let enrol = |index: usize| organisations[index % count].enrol(Role::Client, index / count);
        Self {
            members: (0..settings.clients).into_par_iter().map(enrol).collect(),
            chaincodes: settings.chaincodes(),
            load: match &settings.load[..] {
                [] => Choice::Uniform(settings.chaincode_count),
                weights => Choice::weighted(weights),
            },
            cross: settings.cross,
        }
    }

    /// The index of the chaincode to invoke, and of the one that it is to call, if any.
    pub fn choose_chaincodes(&self, random: &mut Random) -> (usize, Option<usize>) {
        let invoked = self.load.one(random);
        (invoked, random.chance(self.cross).then(|| self.load.other_than(invoked, random)))
    }
}
