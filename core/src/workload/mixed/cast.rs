//! Who signs in `mixed`, rightly and wrongly, and the policies that they meet.

use crate::workload::network::{
    ConfigChange, Member, Network, Organisation, Policy, Quorum, Role, Signer, Signers, Signs,
    msp_id,
};
use crate::workload::random::Random;

/// The members of each organisation.
pub(super) struct Cast(Vec<Staff>);

struct Staff {
    peer: Member,
    admin: Member,
    /// These two are revoked from time to time.
    spare_peer: Member,
    visitor: Member,
    /// Its certificate has no role.
    unplaced: Member,
    /// Its certificate is from another authority of the same name.
    impostor: Member,
}

impl Cast {
    pub fn new(network: &Network, seed: u64) -> Self {
        let staff = |organisation: &Organisation| Staff {
            peer: organisation.peer.clone(),
            admin: organisation.admin.clone(),
            spare_peer: organisation.enrol(Role::Peer, 1),
            visitor: organisation.enrol(Role::Client, usize::MAX),
            unplaced: organisation.enrol(Role::Member, 0),
            impostor: Organisation::new(!seed, organisation.msp_id().into()).peer,
        };
        Self(network.organisations.iter().map(staff).collect())
    }

    /// Mostly a peer of every organisation, which every policy accepts; otherwise a medley.
    pub fn endorsers(&self, random: &mut Random) -> Vec<Signer> {
        let mut endorsers: Vec<Signer> = if random.chance(0.7) {
            let peer = |staff: &Staff| match random.chance(0.1) {
                true => (&staff.spare_peer).into(),
                false => (&staff.peer).into(),
            };
            self.0.iter().map(peer).collect()
        } else {
            (0..random.below(self.0.len() + 3)).map(|_| self.anyone(random)).collect()
        };
        random.shuffle(&mut endorsers);
        endorsers
    }

    /// A creator whom a peer may or may not accept.
    pub fn doubtful_creator(&self, random: &mut Random) -> Signer {
        if random.chance(0.5) {
            (&random.pick(&self.0).visitor).into()
        } else {
            self.anyone(random)
        }
    }

    fn anyone(&self, random: &mut Random) -> Signer {
        let staff = random.pick(&self.0);
        let member = match random.below(20) {
            0..11 => &staff.peer,
            11..14 => &staff.spare_peer,
            14..17 => &staff.admin,
            17 => &staff.visitor,
            18 => &staff.unplaced,
            _ => &staff.impostor,
        };
        let odd_ways = [Signs::OtherBytes, Signs::WithHighS, Signs::WithTrailingByte];
        let signs = if random.chance(0.2) { *random.pick(&odd_ways) } else { Signs::Properly };
        Signer { member: member.clone(), signs }
    }

    pub fn config_change(&self, random: &mut Random) -> ConfigChange {
        if random.chance(0.3) {
            let quorum = random.pick(&[Quorum::Any, Quorum::All, Quorum::Majority]);
            return ConfigChange::Endorsement(*quorum);
        }
        let organisation = random.below(self.0.len());
        let Staff { spare_peer, visitor, .. } = &self.0[organisation];
        let members = [spare_peer, visitor].into_iter().filter(|_| random.chance(0.6));
        ConfigChange::Revoke { organisation, members: members.cloned().collect() }
    }
}

pub(super) fn some_policy(random: &mut Random, organisations: usize) -> Policy {
    match random.below(8) {
        0 => Policy::Channel("/Channel/Application/Endorsement"),
        1 => Policy::Channel("Application/Org1MSP/Endorsement"),
        _ => Policy::Signers(some_signers(random, organisations)),
    }
}

/// A policy that all organisations' peers together satisfy, so that no key is locked for good.
pub(super) fn some_signers(random: &mut Random, organisations: usize) -> Signers {
    let everyone = Signers::peers(organisations, 0..organisations);
    match random.below(3) {
        0 => Signers::peers(1, [random.below(organisations)]),
        1 => Signers::peers(1 + random.below(organisations), 0..organisations),
        _ => Signers::OutOf(1, vec![tangle(random, organisations, 2), everyone]),
    }
}

/// Nested thresholds over roles that overlap, so that the order of signers matters.
fn tangle(random: &mut Random, organisations: usize, depth: usize) -> Signers {
    if depth == 0 || random.chance(0.25) {
        let roles = [Role::Member, Role::Member, Role::Peer, Role::Peer, Role::Admin, Role::Client];
        return Signers::One(msp_id(random.below(organisations)), *random.pick(&roles));
    }
    let parts = 2 + random.below(2);
    let needed = 1 + random.below(parts);
    Signers::OutOf(needed, (0..parts).map(|_| tangle(random, organisations, depth - 1)).collect())
}
