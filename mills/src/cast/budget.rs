//! One cast's budget: what is spent, and what is reserved for its running children.

use std::{collections::BTreeMap, fmt, sync::Mutex};

use pacts::{
    budget::{Spend, Usd},
    child::Order,
    failure::Failure,
    journal::CastId,
};
use tokio::sync::Notify;

use super::locked;

/// The most that a cast may cost, named after the setting that decides it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CostLimit {
    /// `--max-cost`.
    WholeCast(Usd),
    /// `--max-cost-each`.
    Each(Usd),
    /// What was left of the parent's `--max-cost`.
    RestOfParent(Usd),
}

impl CostLimit {
    pub fn of(order: &Order, is_for_one_pull_request: bool) -> Self {
        let budget = order.budget;
        if order.is_child() {
            // The parent has already set `max_cost` to what it reserved for this child.
            if budget.max_cost >= budget.max_cost_each {
                return Self::Each(budget.max_cost);
            }
            return Self::RestOfParent(budget.max_cost);
        }
        if is_for_one_pull_request && budget.max_cost_each < budget.max_cost {
            return Self::Each(budget.max_cost_each);
        }
        Self::WholeCast(budget.max_cost)
    }

    fn amount(self) -> Usd {
        let (Self::WholeCast(amount) | Self::Each(amount) | Self::RestOfParent(amount)) = self;
        amount
    }

    /// The pause of a cast that has reached this limit.
    pub fn reached(self) -> Failure {
        match self {
            Self::WholeCast(amount) => Failure::paused(format!("the budget of {amount} is spent"))
                .hint("raise it with --max-cost"),
            Self::Each(amount) => Failure::paused(format!("its own budget of {amount} is spent"))
                .hint("raise it with --max-cost-each"),
            Self::RestOfParent(_) => {
                Failure::paused("the budget is spent").hint("raise it with --max-cost")
            }
        }
    }
}

impl fmt::Display for CostLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WholeCast(amount) => write!(f, "{amount}, by --max-cost"),
            Self::Each(amount) => write!(f, "{amount}, by --max-cost-each"),
            Self::RestOfParent(amount) => write!(f, "{amount}, the rest of its parent's budget"),
        }
    }
}

pub(super) struct BudgetTracker {
    pub limit: CostLimit,
    account: Mutex<Account>,
    released: Notify,
    /// Children get their budgets in the order in which they ask, so a resume funds the same ones.
    queue: tokio::sync::Mutex<()>,
}

struct Account {
    spend: Spend,
    reserved: Usd,
    /// The budgets of children that an earlier run left on workers, until this run reaches them.
    reserved_for_remote: BTreeMap<CastId, Usd>,
}

/// Money that is reserved for one child, until this is dropped.
pub(super) struct Reservation<'a> {
    tracker: &'a BudgetTracker,
    pub amount: Usd,
}

impl BudgetTracker {
    pub fn new(limit: CostLimit, spend: Spend) -> Self {
        let account = Account { spend, reserved: Usd(0.0), reserved_for_remote: BTreeMap::new() };
        Self {
            limit,
            account: Mutex::new(account),
            released: Notify::new(),
            queue: tokio::sync::Mutex::default(),
        }
    }

    pub fn spend(&self) -> Spend {
        locked(&self.account).spend
    }

    pub fn charge(&self, spend: Spend) {
        let mut account = locked(&self.account);
        account.spend = account.spend + spend;
    }

    /// Replaces the cost so far of a call that is under way.
    pub fn replace_cost(&self, old: Usd, new: Usd) {
        let mut account = locked(&self.account);
        account.spend.cost = account.spend.cost + new - old;
    }

    /// For a total that is known from elsewhere: a cancelled child never reports what it spent.
    pub fn set_spend(&self, spend: Spend) {
        locked(&self.account).spend = spend;
    }

    /// What is neither spent nor reserved.
    pub fn available(&self) -> Usd {
        let account = locked(&self.account);
        let remote = account.reserved_for_remote.values().fold(Usd(0.0), |sum, it| sum + *it);
        self.limit.amount() - account.spend.cost - account.reserved - remote
    }

    pub fn reserve_for_remote(&self, child: CastId, amount: Usd) {
        locked(&self.account).reserved_for_remote.insert(child, amount);
    }

    pub fn reserved_for_remote(&self) -> Vec<CastId> {
        locked(&self.account).reserved_for_remote.keys().cloned().collect()
    }

    /// What an earlier run reserved for this child, raised to `wanted` if the money is there.
    pub fn resume_reservation(&self, child: &CastId, wanted: Usd) -> Option<Reservation<'_>> {
        let available = self.available();
        let mut account = locked(&self.account);
        let earlier = account.reserved_for_remote.remove(child)?;
        let amount = earlier + available.min(wanted - earlier);
        account.reserved = account.reserved + amount;
        Some(Reservation { tracker: self, amount })
    }

    /// Reserves `wanted`, and waits for other children to give back what they did not use. With no
    /// child left to wait for, it reserves whatever remains. So reservations never add up to more
    /// than the limit, wherever the children run.
    pub async fn reserve(&self, wanted: Usd) -> Reservation<'_> {
        let _first_in_queue = self.queue.lock().await;
        loop {
            let released = self.released.notified();
            let amount = self.available().min(wanted);
            {
                let mut account = locked(&self.account);
                if amount >= wanted || account.reserved <= Usd(0.0) {
                    account.reserved = account.reserved + amount;
                    return Reservation { tracker: self, amount };
                }
            }
            tracing::debug!(%wanted, available = %amount, "the child waits for budget");
            released.await;
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut account = locked(&self.tracker.account);
        account.reserved = account.reserved - self.amount;
        self.tracker.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::FutureExt;

    use super::*;

    fn eight_dollars() -> BudgetTracker {
        BudgetTracker::new(CostLimit::WholeCast(Usd(8.0)), Spend::default())
    }

    #[test]
    fn the_limit_is_the_lowest_setting_that_applies() {
        let limit = |max_cost, is_child, is_for_one_pull_request| {
            let mut order = Order::new(CastId::new("a"), "any", Vec::new(), Arc::default());
            order.budget.max_cost = Usd(max_cost);
            order.budget.max_cost_each = Usd(5.0);
            if is_child {
                order.parent = Some(CastId::new("parent"));
            }
            CostLimit::of(&order, is_for_one_pull_request)
        };
        assert_eq!(limit(25.0, false, false), CostLimit::WholeCast(Usd(25.0)));
        assert_eq!(limit(25.0, false, true), CostLimit::Each(Usd(5.0)));
        assert_eq!(limit(5.0, false, true), CostLimit::WholeCast(Usd(5.0)));
        assert_eq!(limit(5.0, true, true), CostLimit::Each(Usd(5.0)));
        assert_eq!(limit(2.0, true, true), CostLimit::RestOfParent(Usd(2.0)));
    }

    #[test]
    fn reservations_never_add_up_to_more_than_the_limit() {
        let budget = eight_dollars();
        let first = budget.reserve(Usd(5.0)).now_or_never().unwrap();
        let mut second = Box::pin(budget.reserve(Usd(5.0)));
        assert!((&mut second).now_or_never().is_none());

        budget.charge(Spend { cost: Usd(4.5), ..Spend::default() });
        drop(first);
        assert_eq!(second.now_or_never().unwrap().amount, Usd(3.5));
    }

    #[test]
    fn the_budget_of_a_child_on_a_worker_is_not_given_to_another() {
        let budget = eight_dollars();
        let remote = CastId::new("remote");
        budget.reserve_for_remote(remote.clone(), Usd(4.0));
        assert!(budget.resume_reservation(&CastId::new("new"), Usd(5.0)).is_none());
        let other = budget.reserve(Usd(3.5)).now_or_never().unwrap();
        assert_eq!(budget.available(), Usd(0.5));
        assert_eq!(budget.reserved_for_remote(), vec![remote.clone()]);

        let resumed = budget.resume_reservation(&remote, Usd(5.0)).unwrap();
        assert_eq!(resumed.amount + other.amount, Usd(8.0));
        assert_eq!(budget.available(), Usd(0.0));
    }
}
