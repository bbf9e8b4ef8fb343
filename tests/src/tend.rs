//! Rituals as an author writes them, which use each thing that the prelude offers.

use rituals::prelude::*;

/// Have the agent edit each of your pull requests, and push what the guard accepts
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Tend {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    task: String,
    #[serde(default)]
    check: Vec<String>,
}

impl Ritual for Tend {
    const NAME: &'static str = "tend";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for Tend {
    type Exits = (Done<Value>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Settings { task, check } = cast.settings("tend")?;
        let mut told = Vec::new();
        for pull in cast.forge().my_pulls().await?.read {
            let files = cast.git().checkout_pull(&pull).await?;
            let edited = cast.coding(&task).on(&files).await?;
            let files = files.with(&edited.tree);
            let findings = cast.guard(&files).await?;
            let checked = cast.shell(check.join(" ")).on(&files).await?;
            if findings.is_empty() && checked.passed() {
                let commit = cast.git().commit(&files, &task).await?;
                cast.git().push(&pull, &commit).await?;
            }
            let found: Vec<_> = findings.iter().map(|finding| &finding.path).collect();
            told.push(json!([pull.branch, cast.git().changed_paths(&files).await?, found]));
        }
        told.sort_by_key(Value::to_string);
        let old = cast.git().checkout("main~0").await?;
        let branch = cast.shell("git branch --show-current").on(&old).await?.text();
        let plan: Value = cast.child("heal.mine").flags(["--plan-only"]).output().await?;
        done(
            json!({ "told": told, "branch": branch, "planned": plan["pulls"].as_array().map(Vec::len) }),
        )
    }
}

/// Comment on a pull request, label it and file an issue, then tell what the forge holds
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Remark {
    text: String,
}

impl Ritual for Remark {
    const NAME: &'static str = "remark";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for Remark {
    type Exits = (Done<Value>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let forge = cast.forge();
        let number = forge.my_pulls().await?.read[0].number;
        forge.comment(number, "remark", &self.text).await?;
        forge.open_issue("remark", &self.text, "Details").await?;
        forge.add_label(Subject::Pull(number), "kept").await?;
        forge.add_label(Subject::Pull(number), "dropped").await?;
        forge.remove_label(Subject::Pull(number), "dropped").await?;

        let comments = forge.discussion(number).await?.comments;
        let issues = forge.my_issues().await?.read;
        done(json!({
            "comments": Vec::from_iter(comments.iter().map(|comment| comment.text())),
            "issues": Vec::from_iter(issues.iter().map(|issue| &issue.title)),
            "labels": forge.pull(number).await?.map(|pull| pull.labels),
        }))
    }
}

/// Have the agent edit each of your pull requests, and push what lands
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Edit {}

impl Ritual for Edit {
    const NAME: &'static str = "edit";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for Edit {
    type Exits = (Done<Value>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let mut results = json!({});
        for pull in cast.forge().my_pulls().await?.read {
            let files = cast.git().checkout_pull(&pull).await?;
            let edited = cast.coding("Edit it.").on(&files).await?;
            let landing = cast.land(&files.with(&edited.tree), "Edit it").await?;
            results[pull.branch.as_str()] = json!(match landing.result {
                Landed::Committed(commit) => {
                    cast.git().push(&pull, &commit).await?;
                    "committed"
                }
                Landed::Held(_) => "held",
                Landed::Refused(_) => "refused",
                Landed::GateFailed(_) => "gate failed",
                _ => "something else",
            });
        }
        done(results)
    }
}
