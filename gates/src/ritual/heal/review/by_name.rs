//! `review` as a ritual: it prints its findings, and posts only when told to.

use std::path::{Component, Path};

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Discussion, ForgeKind, Pull, PullNumber},
    heal::{self, Critique, Due, Lens, Reading, Report, Reviewed, Row},
    pool::Checkout,
    project::Task,
    ritual::Ritual,
    scm::Branch,
    step::{Done, Outcome, Step, done, next},
};
use serde::{Deserialize, Serialize};

use super::{examine, submit, talk};

/// Review this branch's pull request, or any other
///
/// Prints the findings, and posts them only on your yes or with --post. After a posted review it
/// reads only what has changed since.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Review {
    /// Review this pull request, whoever wrote it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=i32::MAX as u64))]
    number: Option<u64>,

    /// Review the commits since this branch or commit, with no forge
    #[arg(long, value_name = "REF", conflicts_with_all = ["number", "post"])]
    base: Option<String>,

    /// Report only what bears on this concern
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    focus: Option<String>,

    /// Read only this file or folder, named from the repository's root; may be repeated
    #[arg(long, value_name = "PATH", value_parser = inside_the_repository)]
    only: Vec<String>,

    /// Post the review without asking
    #[arg(long)]
    post: bool,

    /// Say whether a review is due, and do no more
    #[arg(long)]
    plan_only: bool,

    /// Where the pull request is [default: wherever the remote is]
    #[arg(long)]
    forge: Option<ForgeKind>,

    // cabinet's configs may set these two for every ritual. A review has no rounds.
    #[arg(long, hide = true)]
    bound: Option<u32>,

    #[arg(long, hide = true)]
    batch: Option<u32>,
}

fn inside_the_repository(path: &str) -> Result<String, String> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    let names = names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty());
    names
        .map(|names| names.join("/"))
        .ok_or_else(|| "name a path below the root, as src/api".into())
}

impl Review {
    fn lens(&self) -> Lens {
        Lens { focus: self.focus.clone(), only: self.only.clone() }
    }
}

impl Ritual for Review {
    const NAME: &'static str = "review";
    const FOR_ONE_PULL_REQUEST: bool = true;
    type First = FindChange;

    fn first(self) -> FindChange {
        FindChange(self)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FindChange(Review);

impl Step for FindChange {
    type Exits = (Examine,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(flags) = self;
        cast.project().talk.check_skill(Task::Review)?;
        if let Some(base) = &flags.base {
            let checkout = working_branch(cast, base).await?;
            return next(Examine { flags, checkout, pull: None });
        }
        let pull = pull(cast, &flags).await?;
        let scm = cast.services().scm().await?;
        if let Some(remote) = cast.services().forge(flags.forge).await?.remote()
            && let Some(commit) =
                scm.fetch(remote, &[pull.head.clone(), pull.base_head.clone()]).await?.first()
        {
            return Err(Failure::failed(format!("{remote} would not hand over commit {commit}")));
        }
        let checkout = Checkout {
            tree: scm.tree_of(&pull.head).await?,
            head: pull.head.clone(),
            branch: pull.branch.clone(),
            merging: None,
            base: pull.base.clone(),
            base_head: pull.base_head.clone(),
        };
        next(Examine { flags, checkout, pull: Some(pull) })
    }
}

async fn working_branch(cast: &Cast, base: &str) -> Result<Checkout> {
    let scm = cast.services().scm().await?;
    let base_head = scm.commit_named(base).await?.ok_or_else(|| {
        Failure::setup(format!("`{base}` names no commit"))
            .hint("give --base a branch or a commit, such as `main` or `HEAD~3`")
    })?;
    let head = scm.commit_named("HEAD").await?;
    let head = head.ok_or_else(|| Failure::setup("this branch has no commit yet"))?;
    if !scm.is_clean(&cast.project().root).await? {
        cast.say("uncommitted changes are not reviewed");
    }
    Ok(Checkout {
        tree: scm.tree_of(&head).await?,
        branch: scm.current_branch().await?.unwrap_or_else(|| Branch::new(head.short())),
        head,
        merging: None,
        // What was typed need not be fit for a branch's name.
        base: Branch::new(format!("base-{}", base_head.short())),
        base_head,
    })
}

async fn pull(cast: &Cast, flags: &Review) -> Result<Pull> {
    const NO_FORGE: &str = "`--base main` reviews the branch with no forge, and `--number N` any \
                            pull request";
    let forge = cast.services().forge(flags.forge).await?;
    let name = forge.name();
    if let Some(number) = flags.number.map(PullNumber) {
        return forge.pull(number).await?.ok_or_else(|| {
            Failure::setup(format!("there is no open pull request {number} on {name}"))
                .hint("`rituals cast heal.mine --plan-only` lists yours")
        });
    }
    let scm = cast.services().scm().await?;
    let branch = scm.current_branch().await?;
    let branch = branch.ok_or_else(|| Failure::setup("no branch is checked out").hint(NO_FORGE))?;
    let mut pulls = forge.my_pulls(Some(&branch)).await?;
    if let Some(pull) = pulls.unreadable.first() {
        return Err(Failure::failed(format!("{} could not be read: {}", pull.number, pull.why)));
    }
    let pull = pulls.read.pop().ok_or_else(|| {
        Failure::setup(format!("you have no open pull request from {branch} on {name}"))
            .hint(NO_FORGE)
    })?;
    if scm.local_branch(&branch).await?.is_some_and(|local| local.head != pull.head) {
        cast.say(format!("your branch differs from {}, which is what is reviewed", pull.number));
    }
    Ok(pull)
}

#[derive(Serialize, Deserialize)]
pub struct Examine {
    flags: Review,
    checkout: Checkout,
    pull: Option<Pull>,
}

impl Step for Examine {
    type Exits = (Offer, Done<Reviewed>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        use heal::Outcome::{Healthy, Planned};
        let Self { flags, checkout, pull } = self;
        let (kind, lens) = (flags.forge, flags.lens());
        let unread = |outcome, note: &str| {
            cast.say(note);
            result(cast, pull.as_ref(), outcome, note, Critique::default())
        };
        let (discussion, due) = match &pull {
            Some(pull) => {
                let discussion = talk::discussion(cast, kind, pull.number).await?;
                let due = match lens.is_whole() {
                    true => cast.services().surveyor(kind).await?.review(pull, &discussion).await?,
                    false if lens.last_used(&discussion).as_ref() == Some(&pull.head) => {
                        Due::Nothing
                    }
                    false => Due::Whole,
                };
                (discussion, due)
            }
            None => (Discussion::default(), Due::Whole),
        };
        let since = match due {
            Due::Nothing | Due::Label => {
                let note = "it has been reviewed; --focus or --base gives it another look";
                return done(unread(Healthy, note));
            }
            Due::Whole => None,
            Due::Since(tree) => Some(tree),
        };
        let is_update = since.is_some();
        let diff = talk::diff(cast, &checkout, since, &lens.only).await?;
        if diff.is_empty() && !lens.only.is_empty() {
            return Err(Failure::setup(format!("nothing changes in {}", lens.only.join(", ")))
                .hint("give --only a changed file or folder, named from the repository's root"));
        }
        if diff.is_empty() {
            return done(unread(Healthy, "there is nothing to review: no commit changes the base"));
        }
        if flags.plan_only {
            return done(unread(Planned, "a review is due"));
        }

        let (subject, title) = match &pull {
            Some(pull) => (format!("{} {}", pull.number, pull.branch), pull.title.clone()),
            None => (checkout.branch.to_string(), checkout.branch.to_string()),
        };
        let reading =
            Reading { checkout, title, discussion, diff, is_update, lens, known: Vec::new() };
        let critique = examine(cast, &reading).await?;
        cast.report(critique.table(&subject));
        match pull {
            Some(pull) => next(Offer { flags, pull, critique }),
            None => done(result(cast, None, Healthy, "", critique)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Offer {
    flags: Review,
    pull: Pull,
    critique: Critique,
}

impl Step for Offer {
    type Exits = (Done<Reviewed>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        use heal::Outcome::{Healed, Waiting};
        let Self { flags, pull, critique } = self;
        let question = format!("Post this review on {}?", pull.number);
        let post = flags.post || (cast.attended() && cast.decide(question).default(false).await?);
        if !post {
            let note = "not posted; --post posts a review without asking";
            cast.say(note);
            return done(result(cast, Some(&pull), Waiting, note, critique));
        }
        let posted = submit(cast, flags.forge, &pull, &flags.lens(), &critique).await?;
        posted.url.into_iter().for_each(|url| cast.say(url));
        let note = format!("posted a review with {}", critique.tally());
        done(result(cast, Some(&pull), Healed, &note, critique))
    }
}

fn result(
    cast: &Cast,
    pull: Option<&Pull>,
    outcome: heal::Outcome,
    note: &str,
    critique: Critique,
) -> Reviewed {
    let todos = Vec::from_iter((outcome != heal::Outcome::Healthy).then_some(Task::Review));
    let row = pull.map(|pull| Row { todos, ..Row::new(pull, outcome, note) });
    let report = Report::new(Vec::from_iter(row), cast.spend());
    Reviewed { report, critique, posted: outcome == heal::Outcome::Healed }
}
