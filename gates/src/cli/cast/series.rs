//! The rounds of `--every`. Each is a cast of its own.

use std::{sync::Arc, time::Duration};

use pacts::{
    child::{Ending, Order, RunStatus},
    engine::App,
    failure::{Failure, FailureKind, Result, Signal},
    journal::{CastId, Journal},
    lock::{Held, Locks},
    rounds::{AfterRound, Round, RoundHistory},
};

use crate::background::{self, defer_cancel, mark_repeating};

pub struct Series {
    every: Duration,
    first: CastId,
    journal: Arc<dyn Journal>,
    locks: Arc<dyn Locks>,
    last: Option<(CastId, Ending)>,
    history: RoundHistory,
    has_worked: bool,
    /// Keeps the same ritual from being repeated twice in one project.
    _series_lock: Held,
    /// While a mark is held, `rituals cancel` with that round's id stops the series.
    _first_mark: Option<Held>,
    latest_mark: Option<Held>,
}

impl Series {
    pub fn begin(app: &dyn App, order: &Order, every: Duration) -> Result<Self> {
        let Order { id, ritual, flags, project, .. } = order;
        let locks = app.locks()?;
        let series_lock =
            locks.try_lock(&format!("every {:?} {ritual} {flags:?}", project.root))?;
        let series_lock = series_lock.ok_or_else(|| {
            Failure::setup(format!("`{ritual}` is being repeated here already"))
                .hint("`rituals log` shows that cast, and `rituals cancel ID` stops it")
        })?;
        Ok(Self {
            every,
            first: id.clone(),
            journal: app.journal()?,
            last: None,
            history: RoundHistory::default(),
            has_worked: false,
            _series_lock: series_lock,
            _first_mark: mark_repeating(&*locks, id)?,
            latest_mark: None,
            locks,
        })
    }

    /// A set-up error in the first round will not go away, unless it is a network that is down, as
    /// just after a reboot. In a later round, any may.
    pub fn goes_on_after(&self, ending: &Ending) -> bool {
        match ending.result.as_ref().map_err(|failure| failure.kind) {
            Err(FailureKind::Stopped(_)) => false,
            _ if ending.result.as_ref().is_err_and(Failure::is_temporary) => true,
            Err(FailureKind::Setup) => self.last.is_some(),
            _ if ending.run == RunStatus::Refused => self.last.is_some(),
            _ => true,
        }
    }

    /// What a round is told of its series.
    pub fn round(&self, is_detached: bool) -> Round {
        let series = self.first.clone();
        Round { series, interval: self.every, is_first: !self.has_worked, is_detached }
    }

    /// Takes in how a round has ended.
    pub fn after(&mut self, app: &dyn App, ending: &Ending) -> AfterRound {
        self.has_worked |= ending.result.is_ok() || ending.spend.agent_calls > 0;
        app.round_rules().after(&mut self.history, ending, self.every, app.clock().now())
    }

    /// A round that does not differ from the last replaces it in the journal, so that idle rounds
    /// neither fill the journal nor push other casts out.
    pub fn tidy(
        &mut self,
        app: &dyn App,
        id: &CastId,
        ending: &Ending,
        differs: bool,
    ) -> Result<()> {
        let Some((last_id, last)) = self.last.replace((id.clone(), ending.clone())) else {
            return Ok(());
        };
        // The first round stays, since its folder holds the detached log.
        let is_other_round = last_id != self.first && last_id != *id;
        let is_redundant = !differs && last.spend.agent_calls == 0 && is_other_round;
        if is_redundant && !self.was_resumed(&last_id, &last)? {
            self.journal.forget(&last_id)?;
        }
        background::prune(app)
    }

    /// Whether the journal no longer has the round as it ended.
    fn was_resumed(&self, id: &CastId, ending: &Ending) -> Result<bool> {
        let record = self.journal.cast(id)?;
        Ok(record.is_none_or(|record| record.ended.is_none() || record.spend != ending.spend))
    }

    /// The id of the round after `latest`, unless it has been cancelled meanwhile.
    pub fn next(&mut self, latest: &CastId) -> Result<CastId> {
        let cancelled = || Failure::stopped(Signal::Cancel);
        drop(defer_cancel(&*self.locks, &self.first)?.ok_or_else(cancelled)?);
        let _deferred = defer_cancel(&*self.locks, latest)?.ok_or_else(cancelled)?;
        let id = self.journal.new_id();
        self.latest_mark = mark_repeating(&*self.locks, &id)?;
        Ok(id)
    }
}
