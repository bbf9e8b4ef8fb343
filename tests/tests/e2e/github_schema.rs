//! Holds what the adapter really sent, and the stand-in's answers, to GitHub's published schemas.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    process::Command,
};

use pacts::{
    forge::{CheckState, Rerun, Subject, WriteResult},
    scm::Branch,
};
use serde_json::{Value, json};
use tests::{
    forge::{
        Ci, Fixture, Setup, User, connect,
        contract::{Stage, Write, open},
        remote,
    },
    github::{Conditions, Github, TOKEN},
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
    forge.merge_rules(&pull.base).await.unwrap();
    forge.parent().await.unwrap();
    forge.pulls_by(&["dependabot".into()]).await.unwrap();
    for of_everybody in [false, true] {
        assert!(forge.fingerprint(of_everybody).await.unwrap().is_some());
    }
    forge.commit_rules(Some(&pull.branch), &pull.base).await.unwrap();
    forge.merged_heads().await.unwrap();
    forge.obstacles(&[number]).await.unwrap();
    forge.checks(&[pull.head.clone(), pull.base_head.clone()]).await.unwrap();
    forge.log(&pull.head, &pull.checks[0]).await.unwrap().unwrap();
    assert_eq!(forge.rerun(&pull.head, &pull.checks[0]).await, Ok(Rerun::Started));

    let stage = Stage::set(github, "posts").await;
    for &write in Write::ROWS.into_iter().flatten() {
        assert_eq!(stage.write(&*connect(github).await, write).await, Ok(WriteResult::Made));
    }
    for n in 1..=101 {
        github.review("fix", User::Reviewer, "Hm.", &[("a", 1, "Why?"), ("b", n, "Why?")]);
        github.say("fix", User::Stranger, "Hello.");
    }
    github.review_as("fix", "linter[bot]", "APPROVED", "", &[]);
    forge.discussion(number).await.unwrap();
    forge.branch(Some(&pull.branch)).await.unwrap().unwrap();
    let issue = forge.my_issues().await.unwrap().read[0].number;
    forge.remove_label(Subject::Issue(issue), "absent").await.unwrap();
    forge.ticket(Subject::Issue(issue)).await.unwrap().unwrap();

    let annotations = [("job-1", "A remark.")].into();
    github.set_conditions(Conditions { annotations, ..Conditions::default() });
    let without_log = pull.checks.iter().find(|check| check.name == "job-1").unwrap();
    forge.log(&pull.head, without_log).await.unwrap().unwrap();
    github.set_conditions(Conditions { has_fine_grained_token: true, ..Conditions::default() });
    let (number, head) = open(github, "small");
    github.set_check(&head, &Ci::job("test", Passed));
    forge.pull(number).await.unwrap().unwrap();
    github.set_conditions(Conditions::default());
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

    assert_eq!(
        Vec::from_iter(names).join(" "),
        "AddBlocker AddPart AllOpen Annotations Checks Defined Discussions FromBranch Head Ids Issues \
         Labels Links Login MergeStates Merged Mine More Parent Pulls Resolve Rules State Writers"
    );
    assert_eq!(complaints(&scratch, &exchanges), "");

    let wrong = [
        json!({ "query": "{ viewer { nickname } }" }),
        json!({ "query": "{ viewer { login } }", "data": { "viewer": {} } }),
    ];
    assert_eq!(complaints(&scratch, &wrong).lines().count(), 2, "the validator lets anything by");
}

/// `schema` with its reference followed.
fn follow<'a>(api: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().map_or(schema, |to| follow(api, api.pointer(&to[1..]).unwrap()))
}

/// Stricter than the schema: a field that it does not name is refused.
fn fits(api: &Value, schema: &Value, value: &Value) -> bool {
    let schema = follow(api, schema);
    if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array())
        && schema["type"].is_null()
    {
        return choices.iter().any(|choice| fits(api, choice, value));
    }
    let is_listed = schema["enum"].as_array().is_none_or(|all| all.contains(value));
    is_listed
        && match (schema["type"].as_str(), value) {
            (Some("object"), Value::Object(fields)) => {
                let mut required = schema["required"].as_array().into_iter().flatten();
                required.all(|name| fields.contains_key(name.as_str().unwrap()))
                    && fields.iter().all(|(name, it)| fits(api, &schema["properties"][name], it))
            }
            (Some("array"), Value::Array(items)) => {
                items.iter().all(|item| fits(api, &schema["items"], item))
            }
            (Some("string"), Value::String(_)) | (Some("integer"), Value::Number(_)) => true,
            _ => false,
        }
}

#[tokio::test]
async fn every_rest_call_is_an_operation_of_the_openapi_description() {
    let file = env::var("RITUALS_E2E_GITHUB_OPENAPI").expect("run this with `cargo xtask e2e`");
    let api: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let scratch = Scratch::default();
    let mut called = BTreeMap::new();
    for sent in exercise(&Github::start(&scratch)).await {
        let Some(path) = sent.path.strip_prefix("/api/v3") else { continue };
        let path = path.split('?').next().unwrap();
        let is_for_path = |template: &str| {
            let part_fits = |(wanted, part): (&str, &str)| match wanted {
                _ if wanted.ends_with("_id}") || wanted.ends_with("_number}") => {
                    part.parse::<u64>().is_ok()
                }
                _ => wanted == part || wanted.starts_with('{'),
            };
            template.split('/').count() == path.split('/').count()
                && template.split('/').zip(path.split('/')).all(part_fits)
        };
        let paths = api["paths"].as_object().unwrap();
        let (_, methods) = paths.iter().find(|(template, _)| is_for_path(template)).expect(path);
        let operation = &methods[sent.method.to_lowercase()];
        let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
        assert!(
            schema.is_null() && sent.body.is_null() || fits(&api, schema, &sent.body),
            "{sent:?}"
        );
        assert!(!fits(&api, schema, &json!({ "unknown": 1 })), "the validator lets anything by");
        assert_ne!(operation["deprecated"], true, "{path}");
        called.insert(operation["operationId"].as_str().expect(path), &operation["responses"]);
    }

    // With the fields that the adapter reads of each answer.
    let expected: [(&str, &[&str]); 21] = [
        ("actions/download-job-logs-for-workflow-run", &[]),
        ("actions/get-workflow-run", &["run_attempt", "status"]),
        ("actions/list-jobs-for-workflow-run", &["jobs"]),
        ("actions/list-workflow-runs-for-repo", &["workflow_runs"]),
        ("actions/re-run-workflow-failed-jobs", &[]),
        ("checks/get", &["output"]),
        ("checks/list-annotations", &[]),
        ("issues/add-labels", &[]),
        ("issues/create", &["number", "html_url"]),
        ("issues/create-comment", &["html_url"]),
        ("issues/create-label", &[]),
        ("issues/get", &["title", "body", "user", "state", "html_url"]),
        ("issues/remove-label", &[]),
        ("issues/update-comment", &["html_url"]),
        ("issues/update-label", &[]),
        ("meta/get", &[]),
        ("pulls/create", &["number", "html_url"]),
        ("pulls/create-reply-for-review-comment", &["html_url"]),
        ("pulls/create-review", &["html_url"]),
        ("rate-limit/get", &[]),
        ("repos/compare-commits-with-basehead", &["files"]),
    ];
    assert_eq!(Vec::from_iter(called.keys().copied()), expected.map(|(name, _)| name));
    for (name, fields) in expected {
        let success = called[name].get("200").unwrap_or(&called[name]["201"]);
        let answer = follow(&api, &success["content"]["application/json"]["schema"]);
        assert!(fields.iter().all(|field| answer["properties"][field].is_object()), "{name}");
    }
    let file = &api["components"]["schemas"]["diff-entry"]["properties"];
    assert_eq!([&file["filename"]["type"], &file["patch"]["type"]], ["string"; 2]);
}
