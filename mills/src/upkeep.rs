//! The rules of `rituals clean`, and the summaries of `rituals log`.

mod clean;
mod stats;
mod summary;

use std::path::PathBuf;

use async_trait::async_trait;
use pacts::{
    event::Table,
    failure::Result,
    heal::{PullRecord, RecordKey},
    journal::{CallRecord, CastRecord},
    services::Services,
    upkeep::{UnpushedWork, UpkeepRules},
};

pub struct Rules;

#[async_trait(?Send)]
impl UpkeepRules for Rules {
    async fn unpushed_work(
        &self,
        services: &dyn Services,
        records: Vec<(RecordKey, PullRecord)>,
        checkouts: &[PathBuf],
    ) -> Result<UnpushedWork> {
        clean::unpushed_work(&*services.scm().await?, records, checkouts).await
    }

    fn held_work_warnings(&self, work: &UnpushedWork) -> Vec<String> {
        clean::held_work_warnings(work)
    }

    async fn drop_work(&self, services: &dyn Services, work: &UnpushedWork) -> Result<()> {
        clean::drop_work(services, work).await
    }

    fn outcomes(&self, cast: &CastRecord) -> Option<String> {
        summary::outcomes(cast)
    }

    fn stats(&self, records: &[(RecordKey, PullRecord)]) -> (Table, serde_json::Value) {
        let lines = stats::lines(records);
        (stats::table(&lines), serde_json::json!(lines))
    }

    fn summary(&self, cast: &CastRecord, is_plan: bool, calls: &[CallRecord]) -> Table {
        summary::of(cast, is_plan, calls)
    }
}
