//! The forge contract against the repository that `cargo xtask live` names, or else on a Gitea.

use std::env;

use serde_json::json;
use tests::{
    forge::{Fixture, REPO, User},
    gitea::Gitea,
    live::{DESCRIPTION, Target, run_contract},
    scratch::Scratch,
};

#[tokio::test]
async fn the_contract_holds_in_a_scratch_repository() {
    let variables =
        ["REPOSITORY", "API", "TOKEN"].map(|name| env::var(format!("RITUALS_LIVE_{name}")));
    if let [Ok(repository), Ok(api), Ok(token)] = variables {
        return run_contract(&Target { repository: repository.parse().unwrap(), api, token }).await;
    }
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    gitea.api(User::Author, "PATCH", "", json!({ "description": DESCRIPTION }));
    let repository = scratch.git(REPO, &["remote", "get-url", "origin"]).parse().unwrap();
    let (api, token) = (gitea.api_url().unwrap(), gitea.token(User::Author).to_owned());
    run_contract(&Target { repository, api, token }).await;
}
