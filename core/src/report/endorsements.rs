//! How many of a transaction's endorsements its policies could have done without.

use std::ops::AddAssign;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::bytes::signature_bytes;
use super::past::Past;
use super::sample::Sample;
use crate::Error;
use crate::channel::{ChannelConfig, Policy, PolicyResult, Signer};

/// Of more endorsers than this, not every subset is tried.
const MAX_ENDORSERS_SEARCHED: usize = 8;
/// Answers are remembered until they name so many policies and endorsers.
const MAX_ADDRESSES: usize = 32_768;

/// Of the transactions that met their policies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Endorsements {
    /// Those whose policies are known. The next four fields are about these.
    pub transactions: u64,
    pub carried: u64,
    pub spare: u64,
    pub spare_bytes: u64,
    pub transactions_with_spare: u64,
    /// Those under a plug-in that was not run, or that a sparse store does not hold whole.
    pub unknown: u64,
}

impl AddAssign for Endorsements {
    fn add_assign(&mut self, other: Self) {
        self.transactions += other.transactions;
        self.carried += other.carried;
        self.spare += other.spare;
        self.spare_bytes += other.spare_bytes;
        self.transactions_with_spare += other.transactions_with_spare;
        self.unknown += other.unknown;
    }
}

#[derive(Clone, Copy, Default)]
struct Spare {
    count: u64,
    identity_bytes: u64,
}

struct Answer {
    spare: Option<Spare>,
    /// So that nothing else comes to lie at their addresses.
    _asked: (Vec<Policy>, Vec<Arc<[u8]>>),
}

/// A few policies and endorsers recur all the time, so answers are kept by their addresses.
#[derive(Default)]
pub(super) struct Needs {
    config: Option<Rc<ChannelConfig>>,
    answers: HashMap<SmallVec<[usize; 8]>, Answer>,
    addresses: usize,
}

impl Needs {
    pub fn weigh(&mut self, sample: &Sample, past: &mut Past) -> Result<Endorsements, Error> {
        if !sample.is_endorsed() {
            return Ok(Endorsements::default());
        }
        let Some(spare) = self.spare(sample, past)? else {
            return Ok(Endorsements { unknown: 1, ..Endorsements::default() });
        };
        Ok(Endorsements {
            transactions: 1,
            carried: sample.call.endorsers.len() as u64,
            spare: spare.count,
            spare_bytes: spare.identity_bytes + signature_bytes(sample.call, spare.count),
            transactions_with_spare: (spare.count > 0).into(),
            unknown: 0,
        })
    }

    fn spare(&mut self, sample: &Sample, past: &mut Past) -> Result<Option<Spare>, Error> {
        let endorsers = &sample.call.endorsers;
        if endorsers.len() <= 1 {
            return Ok(Some(Spare::default()));
        }
        if !sample.is_whole {
            return Ok(None);
        }
        let Some((policies, config)) = past.policies(sample)?.zip(past.config()) else {
            return Ok(None);
        };
        let is_current = self.config.as_ref().is_some_and(|known| Rc::ptr_eq(known, config));
        if !is_current || self.addresses > MAX_ADDRESSES {
            *self = Self { config: Some(config.clone()), ..Self::default() };
        }
        let identities = endorsers.iter().map(|identity| Arc::as_ptr(identity).addr());
        let key = policies.iter().map(Policy::address).chain(identities).collect();
        let answer = self.answers.entry(key).or_insert_with(|| {
            self.addresses += policies.len() + endorsers.len();
            let spare = search(config, &policies, endorsers);
            Answer { spare, _asked: (policies, endorsers.clone()) }
        });
        Ok(answer.spare)
    }
}

/// A store does not say which signatures held, so each endorser is taken to have signed properly.
fn search(config: &ChannelConfig, policies: &[Policy], endorsers: &[Arc<[u8]>]) -> Option<Spare> {
    let identities: Vec<_> = endorsers.iter().map(|bytes| config.identity(bytes)).collect();
    let kept = fewest(endorsers.len(), |kept| {
        let signer =
            |&index: &usize| Signer { identity: &identities[index], signature_holds: true };
        let signers: SmallVec<[_; MAX_ENDORSERS_SEARCHED]> = kept.iter().map(signer).collect();
        policies.iter().all(|policy| config.evaluate(policy, &signers) == PolicyResult::Met)
    })?;
    let dropped = (0..endorsers.len()).filter(|index| !kept.contains(index));
    Some(Spare {
        count: (endorsers.len() - kept.len()) as u64,
        identity_bytes: dropped.map(|index| endorsers[index].len() as u64).sum(),
    })
}

/// The smallest subset of `0..count` that suffices. It keeps one at least, since a client needs an
/// endorser for the result itself. Of many, it is a subset from which no single one can go.
fn fewest(count: usize, suffice: impl Fn(&[usize]) -> bool) -> Option<Vec<usize>> {
    if count <= MAX_ENDORSERS_SEARCHED {
        let members = |set: u32| (0..count).filter(|index| set >> index & 1 == 1).collect();
        let of_size = |size| (1..1_u32 << count).filter(move |set| set.count_ones() == size);
        return (1..=count as u32).flat_map(of_size).map(members).find(|set: &Vec<_>| suffice(set));
    }
    let mut kept = Some(Vec::from_iter(0..count)).filter(|all| suffice(all))?;
    for index in (0..count).rev() {
        kept.remove(index);
        if kept.is_empty() || !suffice(&kept) {
            kept.insert(index, index);
        }
    }
    Some(kept)
}

#[test]
fn the_fewest_are_found_where_dropping_one_at_a_time_would_miss_them() {
    let first_two_or_last =
        |last| move |set: &[usize]| set.starts_with(&[0, 1]) || set.contains(&last);
    assert_eq!(fewest(8, first_two_or_last(7)), Some(vec![7]));
    assert_eq!(fewest(9, first_two_or_last(8)), Some(vec![0, 1]));
    for count in [3, 20] {
        assert_eq!(fewest(count, |_| true), Some(vec![0]));
        assert_eq!(fewest(count, |set| set.len() >= 3), Some(vec![0, 1, 2]));
        assert_eq!(fewest(count, |_| false), None);
    }
}
