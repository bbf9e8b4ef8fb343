//! Holds what the adapter really sent, and the stand-in's answers, to GitHub's published schemas.

use std::{collections::BTreeSet, env, fs, process::Command};

use pacts::{
    forge::{CheckState, Rerun},
    scm::Branch,
};
use serde_json::{Value, json};
use tests::{
    forge::{Ci, Fixture, Setup, contract::open, remote},
    github::{Github, TOKEN},
    scratch::Scratch,
    web::{self, Request},
};

/// Makes the adapter send every kind of request that it has.
async fn exercise(github: &Github<'_>) -> Vec<Request> {
    use CheckState::{Cancelled, Failed, NeedsPerson, Passed, Pending, Skipped};
    let (number, head) = open(github, "fix");
    github.set_check(&head, &Ci::job("test", Failed).workflow("red").log("it failed"));
    let states = [Pending, Passed, Failed, Skipped, Cancelled, NeedsPerson];
    for (n, state) in states.into_iter().cycle().take(101).enumerate() {
        github.label("fix", &format!("label-{n}"));
        github.set_check(&head, &Ci::job(&format!("job-{n}"), state));
        github.set_check(&head, &Ci::status(&format!("status-{n}"), state));
    }
    github.edit("fix", |pull| (pull.approved, pull.auto_merge) = (true, true));
    github.commit("forked", &[("a", "")]);
    github.open_from_fork("forked", "fork");
    let mut setup = Setup::of(github);
    setup.project.forge.api_url = None;
    setup.remotes = vec![remote("origin", &format!("{}/author/project", github.url()))];
    setup.env.insert("GH_ENTERPRISE_TOKEN".into(), TOKEN.into());
    let forge = setup.connect().await.unwrap();

    assert_eq!(forge.my_pulls(None).await.unwrap().read.len(), 2);
    let pull = forge.my_pulls(Some(&Branch::new("fix"))).await.unwrap().read.remove(0);
    forge.pull(number).await.unwrap().unwrap();
    forge.checks(&[pull.head.clone(), pull.base_head]).await.unwrap();
    forge.log(&pull.head, &pull.checks[0]).await.unwrap().unwrap();
    assert_eq!(forge.rerun(&pull.head, &pull.checks[0]).await, Ok(Rerun::Started));
    github.requests()
}

fn complaints(scratch: &Scratch, exchanges: &[Value]) -> String {
    let input = scratch.write("exchanges.json", &json!(exchanges).to_string());
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/github_schema.mjs"));
    let output = node.stdin(fs::File::open(input).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn every_query_and_answer_fits_the_graphql_schema() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let port = github.url().rsplit(':').next().unwrap().parse().unwrap();
    let login = [format!("authorization: Bearer {TOKEN}")];
    let mut exchanges = Vec::new();
    let mut names = BTreeSet::new();
    for sent in exercise(&github).await.into_iter().filter(|sent| sent.path == "/api/graphql") {
        let answer = web::call(port, "POST", &sent.path, &login, &sent.body).unwrap().json();
        let query = sent.body["query"].as_str().unwrap();
        names.insert(query.split([' ', '(']).nth(1).unwrap().to_owned());
        let variables = &sent.body["variables"];
        exchanges.push(json!({ "query": query, "variables": variables, "data": answer["data"] }));
    }

    assert_eq!(Vec::from_iter(names), ["Checks", "Labels", "Mine", "Pulls"]);
    assert_eq!(complaints(&scratch, &exchanges), "");

    let wrong = [
        json!({ "query": "{ viewer { nickname } }" }),
        json!({ "query": "{ viewer { login } }", "data": { "viewer": {} } }),
    ];
    assert_eq!(complaints(&scratch, &wrong).lines().count(), 2, "the validator lets anything by");
}

#[tokio::test]
async fn every_rest_call_is_an_operation_of_the_openapi_description() {
    let file = env::var("RITUALS_E2E_GITHUB_OPENAPI").expect("run this with `cargo xtask e2e`");
    let api: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let scratch = Scratch::default();
    let mut called = Vec::new();
    for sent in exercise(&Github::start(&scratch)).await {
        let Some(path) = sent.path.strip_prefix("/api/v3") else { continue };
        let fits = |template: &str| {
            let part_fits = |(wanted, part): (&str, &str)| match wanted {
                _ if wanted.ends_with("_id}") => part.parse::<u64>().is_ok(),
                _ => wanted == part || wanted.starts_with('{'),
            };
            template.split('/').count() == path.split('/').count()
                && template.split('/').zip(path.split('/')).all(part_fits)
        };
        let paths = api["paths"].as_object().unwrap();
        let (_, methods) = paths.iter().find(|(template, _)| fits(template)).expect(path);
        let operation = &methods[sent.method.to_lowercase()];
        let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
        assert_eq!(schema["required"], Value::Null, "{path}");
        assert!(sent.body.is_null() || (sent.body == json!({}) && schema["type"] == "object"));
        assert_ne!(operation["deprecated"], true, "{path}");
        called.push(operation["operationId"].as_str().expect(path));
    }

    let expected = [
        "meta/get",
        "actions/download-job-logs-for-workflow-run",
        "actions/get-workflow-run",
        "actions/re-run-workflow-failed-jobs",
    ];
    assert_eq!(called, expected);
    let run = &api["components"]["schemas"]["workflow-run"]["properties"];
    assert_eq!([&run["run_attempt"]["type"], &run["status"]["type"]], ["integer", "string"]);
}
