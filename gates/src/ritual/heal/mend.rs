//! Repairs that need no agent. What they make goes through `land`, as an agent's work does, and
//! what they cannot make is left to one.

use std::{path::Path, time::Duration};

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    heal::{Draft, Means, Misformat, Relocking},
    pool::Checkout,
    shell::Shell,
    step::{Outcome, Step, next},
    text::{command_title, count},
};
use serde::{Deserialize, Serialize};

use super::{
    land::RunHooks,
    repair::{Judge, Repair},
    vet,
};

/// These are tries, and must not hold a heal up as long as a gate may.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Takes paths on its input. A file that was added or renamed has no three versions, and is left.
const MERGIRAF: &str = r#"fork=$(git merge-base HEAD MERGE_HEAD) && t=$(mktemp -d) || exit
while IFS= read -rd '' path; do
  git cat-file blob "$fork:$path" > "$t/fork" && git cat-file blob "HEAD:$path" > "$t/ours" &&
    git cat-file blob "MERGE_HEAD:$path" > "$t/theirs" &&
    mergiraf merge "$t/fork" "$t/ours" "$t/theirs" -p "./$path" -o "$t/merged" < /dev/null &&
    cat "$t/merged" > "./$path"
done
true"#;

/// Where a project's own tools are when its task runner does not start them.
const OWN_TOOLS: &str = r#"PATH="$PWD/node_modules/.bin:$PWD/.venv/bin:$RITUALS_VENV/bin:$PATH""#;

fn tool<'a>(cast: &'a Cast, command: &str, checkout: &Checkout) -> Shell<'a> {
    cast.shell(command).title(command_title(command)).timeout(PATIENCE).on(checkout)
}

/// Resolves the conflicts that precedents, mergiraf and the package managers can.
pub async fn conflicts(cast: &Cast, draft: &mut Draft) -> Result<()> {
    if draft.unresolved.is_empty() {
        return Ok(());
    }
    let mender = cast.services().mender().await?;
    if !draft.work.options.retry {
        let tree = mender.follow_precedents(draft).await?;
        if draft.mend(Means::Precedent, Some(tree)) {
            vet::recount_conflicts(cast, draft).await?;
        }
    }
    let paths = mender.for_mergiraf(draft).await?;
    if !paths.is_empty() {
        let run = tool(cast, MERGIRAF, &draft.checkout())
            .title(format!("mergiraf on {}", count(paths.len(), "file")))
            .stdin(paths.join("\0") + "\0")
            .unprepared()
            .await?;
        if draft.mend(Means::Mergiraf, run.tree) {
            vet::recount_conflicts(cast, draft).await?;
        }
    }
    lockfiles(cast, draft).await
}

/// Has each conflicted lockfile resolved by its manager, once no other conflict is left.
pub async fn lockfiles(cast: &Cast, draft: &mut Draft) -> Result<()> {
    if draft.unresolved.is_empty() || !draft.has_only_lockfiles_left() {
        return Ok(());
    }
    let mender = cast.services().mender().await?;
    for path in draft.unresolved.clone() {
        let Some(Relocking { manager, tree, command }) = mender.relocking(draft, &path).await?
        else {
            continue;
        };
        let run = tool(cast, command, &Checkout { tree, ..draft.checkout() })
            .title(format!("resolve {path} with {}", manager.name()))
            .cwd(Path::new(&path).parent().unwrap_or(Path::new("")))
            .unprepared()
            .await?;
        if run.passed() {
            draft.mend(Means::Manager(manager), run.tree);
        }
    }
    vet::recount_conflicts(cast, draft).await
}

/// Formats the branch's own files: with the project's task, or else with the tool that complained.
#[derive(Serialize, Deserialize)]
pub struct Format(pub Draft, pub Misformat);

impl Step for Format {
    type Exits = (RunHooks, Judge, Repair);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(draft, Misformat { cure }) = self;
        let mut draft = Draft { formatted: true, ..draft };
        let project = cast.project();
        for command in project.tasks.format.iter().chain(&cure) {
            let run = tool(cast, &format!("{OWN_TOOLS}; {command}"), &draft.checkout())
                .title(command_title(command))
                .env("RITUALS_VENV", project.root.join(".venv").to_string_lossy())
                .await?;
            // Some formatters fail to say that they have changed a file.
            let Some(formatted) = run.tree else { continue };
            let tree = cast.services().mender().await?.own_part(&draft, &formatted).await?;
            if draft.mend(Means::Formatter, Some(tree)) {
                return next(RunHooks(draft));
            }
        }
        Self::go_on(draft)
    }

    fn recover(self, _: Failure) -> Outcome<Self> {
        Self::go_on(Draft { formatted: true, ..self.0 })
    }
}

impl Format {
    fn go_on(draft: Draft) -> Outcome<Self> {
        if draft.red.is_some() { next(Judge(draft)) } else { next(Repair(draft)) }
    }
}
