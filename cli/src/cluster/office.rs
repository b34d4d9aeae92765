//! Where a feeder gets its orders to move chaincodes, and where each member keeps the new plan.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use fabreplay_core::cluster::{Division, MoveEnd, MoveProgress, Office, Order, PlanKeeper};

use super::grpc::Client;
use super::keys::{Holder, Keys};
use super::lock;
use super::orders::{Filed, News, Orders};
use super::plan::{Address, Plan};
use super::supervisor::Supervisor;
use crate::exit::Failure;

pub struct FeedersOffice {
    orders: Orders,
    client: Arc<Client>,
    /// Under `cluster run`.
    supervisor: Option<Arc<Supervisor>>,
    plan: Mutex<Plan>,
    in_hand: Mutex<Option<(Filed, Option<MoveProgress>)>>,
    attendance: OnceLock<File>,
}

impl FeedersOffice {
    pub fn new(
        folder: &Path,
        plan: Plan,
        client: Arc<Client>,
        supervisor: Option<Arc<Supervisor>>,
    ) -> Arc<Self> {
        let (orders, plan) = (Orders(folder.into()), Mutex::new(plan));
        let (in_hand, attendance) = Default::default();
        Arc::new(Self { orders, client, supervisor, plan, in_hand, attendance })
    }

    /// After the moves so far.
    pub fn division(&self) -> Result<Division, Failure> {
        lock(&self.plan).division()
    }

    /// Only a feeder that has its store may replace the folder's plan, so this waits to be asked.
    fn open(&self) -> Result<(), Failure> {
        if self.attendance.get().is_none() {
            let folder = self.orders.attend();
            let failed =
                |error| Failure::new(format!("cannot lock {:?}: {error}", self.orders.0), None);
            _ = self.attendance.set(folder.map_err(failed)?);
            lock(&self.plan).save_in(&self.orders.0)?;
        }
        Ok(())
    }

    /// Gives a new taker its place in the plan, and under `cluster run` its process.
    fn engage(&self, Filed { order, address, .. }: &Filed) -> Result<(), Failure> {
        let mut plan = lock(&self.plan);
        if order.taker == plan.peers.len() {
            let address = match (&self.supervisor, address) {
                (Some(supervisor), _) => supervisor.add_socket()?,
                (None, Some(text)) => {
                    Address::try_from(text.clone()).map_err(|e| Failure::new(e, None))?
                }
                (None, None) => return Err(Failure::new("a new peer needs an --address", None)),
            };
            let next = plan.with_standby(address)?;
            if next.tls {
                Keys::of(&next)?.make_missing_certificates()?;
            }
            self.client.reach(&next)?;
            next.save_in(&self.orders.0).map(|()| *plan = next)?;
        }
        if let Some(supervisor) = &self.supervisor {
            [order.giver, order.taker].into_iter().for_each(|rank| supervisor.start(rank));
        }
        Ok(())
    }

    fn post(&self, progress: MoveProgress, end: Option<MoveEnd>) {
        if let Some((Filed { order, .. }, _)) = &*lock(&self.in_hand) {
            self.orders.post(&News { order: order.clone(), progress, end });
        }
    }
}

impl Office for FeedersOffice {
    fn order(&self) -> Result<Option<Order>, String> {
        self.open()?;
        let Some(filed) = self.orders.pending()? else { return Ok(None) };
        *lock(&self.in_hand) = Some((filed.clone(), None));
        match self.engage(&filed).map_err(String::from) {
            Ok(()) => Ok(Some(filed.order)),
            // No peer has heard of it yet.
            Err(why) if filed.order.as_of.is_none() => {
                self.close(&filed.order, &MoveEnd::Failed(why)).map(|()| None)
            }
            Err(why) => self.close(&filed.order, &MoveEnd::Suspended(why.clone())).and(Err(why)),
        }
    }

    fn keep(&self, order: &Order) -> Result<(), String> {
        let mut in_hand = lock(&self.in_hand);
        let (filed, _) = in_hand.as_mut().expect("the order came from here");
        filed.order = order.clone();
        self.orders.update(filed)
    }

    fn is_cancelled(&self) -> bool {
        lock(&self.in_hand)
            .as_ref()
            .is_some_and(|(filed, _)| self.orders.is_cancelled(&filed.order))
    }

    fn plan_for(&self, division: &Division) -> String {
        lock(&self.plan).divided_as(division).to_toml(&[])
    }

    fn publish(&self, division: &Division) -> Result<(), String> {
        let mut plan = lock(&self.plan);
        let next = plan.divided_as(division);
        Ok(next.save_in(&self.orders.0).map(|()| *plan = next)?)
    }

    fn tell(&self, progress: &MoveProgress) {
        self.post(progress.clone(), None);
        let pauses = lock(&self.in_hand).as_mut().is_some_and(|(filed, told)| {
            let before = told.replace(progress.clone());
            filed.is_stepwise && before.is_none_or(|before| before.phase != progress.phase)
        });
        if pauses {
            self.orders.pause_at(progress.phase);
        }
    }

    fn close(&self, order: &Order, end: &MoveEnd) -> Result<(), String> {
        if !matches!(end, MoveEnd::Suspended(_)) {
            self.orders.remove()?;
            let plan = lock(&self.plan);
            let is_idle = |rank: &usize| plan.peers.get(*rank).is_some_and(|peer| peer.standby);
            for rank in [order.giver, order.taker].into_iter().filter(is_idle) {
                self.supervisor.as_ref().inspect(|supervisor| supervisor.dismiss(rank));
            }
        }
        let told = lock(&self.in_hand).as_ref().and_then(|(_, told)| told.clone());
        self.post(told.unwrap_or_default(), Some(end.clone()));
        Ok(())
    }
}

/// A peer keeps its own keys and addresses, and takes the rest from the feeder.
pub struct PeersOffice {
    pub folder: PathBuf,
    pub plan: Plan,
    pub rank: usize,
}

impl PlanKeeper for PeersOffice {
    fn consider(&self, plan: &str) -> Result<(), String> {
        let next = self.plan.updated_by(&Plan::from_text(plan)?)?;
        Ok(Client::new(&next, Holder::Peer(self.rank)).map(drop)?)
    }

    fn adopt(&self, plan: &str) -> Result<(), String> {
        let next = self.plan.updated_by(&Plan::from_text(plan)?)?;
        // In a folder that it shares with the feeder, the plan is there already.
        if self.plan.clone().in_force(&self.folder)?.moves < next.moves {
            next.save_in(&self.folder)?;
        }
        Ok(())
    }
}
