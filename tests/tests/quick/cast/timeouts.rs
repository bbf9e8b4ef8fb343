//! No call waits for ever. These casts run in this process, on a clock that skips long waits.

use std::{future::pending, sync::Arc, time::Duration};

use inits::app::Machine;
use links::clock::system::System;
use pacts::{
    child::Order,
    clock::{Clock, Timestamp},
    engine::App,
    failure::Failure,
    journal::CastId,
    project::Project,
};
use serde_json::json;
use tests::{
    probe::{Op, catalogue, sh},
    scratch::Scratch,
};

use super::replay::Nobody;

struct FastClock;

#[async_trait::async_trait]
impl Clock for FastClock {
    fn now(&self) -> Timestamp {
        System.now()
    }

    async fn sleep(&self, span: Duration) {
        System.sleep(span.min(Duration::from_millis(100))).await;
    }
}

async fn failure_of(step: Op) -> Failure {
    let scratch = Scratch::default();
    let machine = Machine::new(catalogue(), scratch.env().into_iter().collect());
    let project = Arc::new(Project { root: scratch.path("tmp"), ..Project::default() });
    let (id, flags) =
        (CastId::new(uuid::Uuid::new_v4().to_string()), vec![format!("--steps={}", json!([step]))]);
    let order = Order { attended: true, ..Order::new(id, "script", flags, project.clone()) };
    let machine = machine.with_clock(Arc::new(FastClock));
    let engine = machine.engine(&project, Arc::new(Nobody), Arc::new(Nobody), None).unwrap();
    engine.cast(order, Box::pin(pending())).await.result.unwrap_err()
}

#[tokio::test]
async fn a_question_that_nobody_answers_pauses_the_cast() {
    let expected = Failure::paused("no answer in 24h 00m to: Go on?");
    assert_eq!(failure_of(Op::YesNo(Some(true))).await, expected);
}

#[tokio::test]
async fn a_medium_of_the_authors_own_times_out() {
    let endless = Op::Medium("wait".into(), Box::new(sh("sleep 600")));
    assert_eq!(failure_of(endless).await, Failure::failed("probe timed out after 24h 00m"));
}
