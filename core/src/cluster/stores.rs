//! Holds a division against the stores that its peers have.

use std::path::{Path, PathBuf};

use super::{ClusterError, Division};
use crate::audit::open_store;
use crate::rules::{Filter, Peers};
use crate::store::{ReadOnlyStore, Store};
use crate::{Error, Options};

impl Division {
    /// The division under which these stores, one for each rank, were filled. Gives `None` unless
    /// each has a block.
    pub fn of_stores(stores: &[PathBuf], channel: Option<&str>) -> Result<Option<Self>, Error> {
        let (mut channel, mut filters) = (channel.map(String::from), Vec::new());
        for path in stores {
            let Some((name, filter)) = held_by(path, channel.as_deref())? else { return Ok(None) };
            channel = Some(name);
            filters.push(filter);
        }
        let Some(channel) = channel.filter(|_| !filters.is_empty()) else { return Ok(None) };
        let others = filters.iter().position(|filter| matches!(filter, Filter::AllBut(_)));
        let none = || misfit("none has the chaincodes that are not listed".into());
        let lists = filters.iter().map(|filter| match filter {
            Filter::Only(names) => names.iter().cloned().collect(),
            Filter::AllBut(_) => Vec::new(),
        });
        let division = Self::new(&channel, &lists.collect::<Vec<_>>(), others.ok_or_else(none)?)?;
        filters.iter().enumerate().try_for_each(|(rank, held)| division.require(rank, held))?;
        Ok(Some(division))
    }

    /// Refuses a store that is in use or holds other chaincodes. One that is missing will catch up.
    pub fn check_stores(&self, store_of: impl Fn(usize) -> PathBuf) -> Result<(), Error> {
        (0..Peers::MAX).try_for_each(|rank| match held_by(&store_of(rank), Some(self.channel()))? {
            Some((_, held)) if !Store::is_in_move(&store_of(rank)) => self.require(rank, &held),
            _ => Ok(()),
        })
    }

    fn require(&self, rank: usize, held: &Filter) -> Result<(), Error> {
        match (rank < self.peers()).then(|| self.filter(rank)) {
            Some(due) if due == *held => Ok(()),
            Some(due) => Err(misfit(format!("peer {rank} has {held}, and is to have {due}"))),
            None => Err(misfit(format!("peer {rank} has a store, and no place in the cluster"))),
        }
    }
}

fn misfit(what: String) -> Error {
    ClusterError::NoDivision(what).into()
}

/// The channel and the chaincodes of a sparse store, unless it is missing or empty.
fn held_by(path: &Path, channel: Option<&str>) -> Result<Option<(String, Filter)>, Error> {
    if !ReadOnlyStore::is_at(path) {
        return Ok(None);
    }
    let options = Options { channel: channel.map(Into::into), ..Options::default() };
    match open_store(path, &options) {
        Ok((_, report)) if report.last_block.is_some() => match report.filter {
            Some(filter) => Ok(Some((report.channel, filter))),
            None => Err(misfit(format!("{path:?} is a full peer's"))),
        },
        Ok(_) | Err(Error::NoJudgedBlock { .. }) => Ok(None),
        Err(Error::NoSuchChannel { wanted, found }) => {
            Err(ClusterError::OtherChannel { wanted, whose: "its stores have", found }.into())
        }
        Err(error) => Err(error),
    }
}
