//! Child casts.

use pacts::{
    budget::Usd,
    cast::TypeCheck,
    child::{ChildCall, Order},
    event::{Event, Mark},
    failure::{Failure, Result},
    journal::{CastId, CastRecord},
    step::Finish,
};
use tracing::{Instrument, debug};

use super::{
    budget::Reservation, locked, running::RunningCast, stop::leaves_remote_children_running,
};
use crate::specs;

impl RunningCast {
    pub(super) async fn run_child(
        &self,
        child: ChildCall,
        result_type: Option<TypeCheck>,
    ) -> Result<Finish> {
        let typed = format!("{} {}", child.ritual, child.flags.join(" "));
        let title = match child.title.as_ref().or(child.label.as_ref()) {
            Some(label) => format!("{} {label}", child.ritual),
            None => typed.clone(),
        };
        let call = self.call("cast", &title, &child)?;
        let span = call.span();
        // Adopted before the replay, so that a resumed step adopts the children that it did before.
        let adopted = span.in_scope(|| self.adopt_earlier_child(&child, result_type))?;
        if let Some(result) = call.recall().await {
            return result;
        }

        let is_adopted = adopted.is_some();
        let id = adopted.unwrap_or_else(|| self.order.id.started_by(call.visit, &call.key));
        let record = self.ports().journal.cast(&id)?;
        let is_old_result = is_adopted && record.as_ref().is_some_and(|it| it.finish().is_some());
        let spent_before = record.map(|record| record.spend).unwrap_or_default();
        let mut order = Order {
            id,
            parent: Some(self.order.id.clone()),
            label: child.label.or_else(|| Some(child.ritual.clone())),
            ritual: child.ritual,
            flags: child.flags,
            ..self.order.clone()
        };
        if child.shares_budget_by_label {
            order.budget.max_cost_each =
                order.budget.max_cost_each - self.cost_of_namesakes(&order)?;
        }
        let mut limit = order.budget.max_cost_each;
        if let Some(folder) = &child.folder {
            self.move_to_project(&mut order, folder)?;
            limit = order.budget.max_cost;
        }
        let wanted = limit - spent_before.cost;
        let reservation = self.reserve_for_child(&order.id, wanted).instrument(span).await;
        order.budget.max_cost = spent_before.cost + reservation.amount;

        let rite = call.begin(typed).await?;
        self.show(Event::ChildBegan { rite: rite.id, title: &rite.record.title, child: &order.id });
        let ending = self.engine.run(order, child.subject).await;
        self.budget.charge(ending.spend.less(spent_before));
        let describe = |finish: &Finish| {
            let mut mark = Mark::Passed;
            let mut details = Vec::new();
            if is_old_result {
                details.push("not run again: its result is from before the restart".to_owned());
            }
            if finish.gave_up {
                mark = Mark::Failed;
                details.push("gave up".to_owned());
            }
            if ending.spend.cost > Usd(0.0) {
                details.push(ending.spend.to_string());
            }
            (mark, details.join(", "))
        };
        rite.end_as(ending.result, describe).await
    }

    /// What the other children with the label of `child` have cost.
    fn cost_of_namesakes(&self, child: &Order) -> Result<Usd> {
        if self.budget.spend().cost == Usd(0.0) {
            return Ok(Usd(0.0));
        }
        let mut others = self.ports().journal.children(&self.order.id)?;
        others.retain(|other| other.order.label == child.label && other.order.id != child.id);
        Ok(others.iter().fold(Usd(0.0), |sum, other| sum + other.spend.cost))
    }

    /// After a restart, finds the child that the earlier run started with the same ritual and flags.
    /// That child goes on, or gives its result, so that nothing in it is done or paid for twice.
    ///
    /// A finished child's result may be out of date. So if its ritual is safe to repeat, a new child
    /// takes its place, and reuses those of its agent calls that still apply.
    fn adopt_earlier_child(
        &self,
        child: &ChildCall,
        result_type: Option<TypeCheck>,
    ) -> Result<Option<CastId>> {
        let listing = self.ports().catalogue.find(&child.ritual);
        let is_safe_to_repeat = listing.is_ok_and(|listing| listing.safe_to_repeat);
        let mut state = locked(&self.state);
        let Some(restart) = &mut state.carried.restart else { return Ok(None) };
        for (index, id) in restart.children.iter().enumerate() {
            let Some(record) = self.ports().journal.cast(id)? else { continue };
            if record.order.ritual != child.ritual
                || record.order.flags != child.flags
                || child.folder.is_some()
            {
                continue;
            }
            if is_safe_to_repeat && record.finish().is_some() {
                debug!("child {id} finished before the restart, so its result may be out of date");
                continue;
            }
            if let (Some(finish), Some(check)) = (record.finish(), result_type)
                && check(&finish.value).is_err()
            {
                debug!("the result of child {id}, from before the restart, has another type");
                continue;
            }
            debug!("child {id}, from before the restart, has these flags, so it is reused");
            let id = restart.children.remove(index);
            self.withdraw_paid_calls_of(&id);
            return Ok(Some(id));
        }
        Ok(None)
    }

    /// Children that an earlier run left on workers may still spend what they were given.
    pub(super) fn reserve_for_remote_children(&self) -> Result<()> {
        for child in self.ports().journal.children(&self.order.id)? {
            if child.finish().is_none() && may_still_run(child.failure()) {
                let CastRecord { order, spend, .. } = child;
                self.budget.reserve_for_remote(order.id, order.budget.max_cost - spend.cost);
            }
        }
        Ok(())
    }

    async fn reserve_for_child(&self, child: &CastId, wanted: Usd) -> Reservation<'_> {
        if let Some(reservation) = self.budget.resume_reservation(child, wanted) {
            debug!(%wanted, granted = %reservation.amount, "the child keeps its earlier budget");
            return reservation;
        }
        if !self.budget.reserved_for_remote().is_empty() {
            self.ports().clock.sleep(specs::RESUME_GRACE).await;
        }
        let reservation = self.budget.reserve(wanted).await;
        debug!(%wanted, granted = %reservation.amount, "budget is reserved for the child");
        reservation
    }
}

/// A child that paused or failed has given its budget back, and another may have spent it since.
fn may_still_run(ended_by: Option<&Failure>) -> bool {
    ended_by.is_none_or(leaves_remote_children_running)
}

#[cfg(test)]
mod tests {
    use pacts::failure::Signal;

    use super::*;

    #[test]
    fn only_a_child_that_was_left_running_keeps_its_budget() {
        assert!(may_still_run(None));
        assert!(may_still_run(Some(&Failure::stopped(Signal::Interrupt))));
        for why in [Failure::paused(""), Failure::failed(""), Failure::stopped(Signal::Cancel)] {
            assert!(!may_still_run(Some(&why)), "{why:?}");
        }
    }
}
