//! The forge that needs no server: each local branch that would change the base is a pull request.

mod git;
mod history;
mod issues;
mod labels;
mod merged;
mod numbers;
mod posts;
mod refs;
mod releases;
mod store;

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use pacts::{
    failure::{Failure, Result},
    forge::{
        BranchHead, Check, Discussion, Forge, ForgeKind, Home, IssueNumber, Issues, Label, Lack,
        Link, Marker, NewIssue, NewPull, NewReview, Opened, Post, Posted, Pull, PullNumber, Pulls,
        Rerun, Subject, Thread, Ticket, Unreadable, WriteResult,
    },
    process::Processes,
    project::Project,
    scm::{Branch, CommitId, Destination},
};
use tracing::debug;

use self::{
    git::Git,
    history::History,
    numbers::Numbers,
    refs::{Config, Refs, Tip},
    store::Store,
};
use super::{Notice, no_such_pull};
use crate::timestamp;

/// A branch that has not moved for this long is left alone, unless pull is named.
const RECENT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Local {
    git: Git,
    numbers: Numbers,
    store: Store,
    notice: Notice,
    remote: Option<String>,
    base: Option<Branch>,
}

#[derive(Clone, Copy, PartialEq)]
enum Authors {
    Me,
    Anybody,
}

/// A branch that would change its base.
struct OpenBranch<'a> {
    branch: &'a Branch,
    tip: &'a Tip,
    added: history::Added,
    base: &'a Branch,
    base_tip: &'a Tip,
}

impl Local {
    /// `remote` only helps to find the base.
    pub async fn open(
        project: &Project,
        remote: Option<String>,
        processes: Arc<dyn Processes>,
        notice: Notice,
    ) -> Result<Self> {
        let git = Git::find(&project.root, processes).await?;
        let numbers = Numbers::under(git.common_dir());
        let store = Store::under(git.common_dir());
        Ok(Self { git, numbers, store, notice, remote, base: project.forge.base.clone() })
    }

    fn base<'a>(&'a self, default: Option<&'a Branch>) -> Result<&'a Branch> {
        self.base.as_ref().or(default).ok_or_else(|| {
            Failure::setup("cannot tell the base: there is no branch main or master")
                .hint("set `base` under [cabinet] in .vekna.toml")
        })
    }

    async fn branch_of(&self, number: PullNumber) -> Result<Branch> {
        let branch = self.numbers.branch(number).await?;
        branch.ok_or_else(|| no_such_pull(number))
    }

    async fn open_against<'a>(
        &self,
        base: &'a Branch,
        base_tip: &'a Tip,
        tips: Vec<(&'a Branch, &'a Tip)>,
        email: &str,
    ) -> Result<Vec<OpenBranch<'a>>> {
        let history = History::read(&self.git, base_tip, tips.iter().map(|(_, tip)| *tip)).await?;
        let mut open = Vec::new();
        for (branch, tip) in tips {
            let added = history.added(&tip.commit, email);
            open.extend(added.map(|added| OpenBranch { branch, tip, added, base, base_tip }));
        }
        let tips: Vec<_> = open.iter().map(|pull| pull.tip).collect();
        let already_merged = merged::among(&self.git, base_tip, &tips).await?;
        open.retain(|pull| !already_merged.contains(&pull.tip.commit));
        Ok(open)
    }

    /// Runs the same few git commands for each base, however many branches there are.
    async fn read_pulls(&self, only: Option<&Branch>, authors: Authors) -> Result<Pulls> {
        let (config, refs) = tokio::try_join!(Config::read(&self.git), Refs::read(&self.git))?;
        let email = config.last("user.email").ok_or_else(|| {
            Failure::setup("git has no `user.email`, so no branch can be told to be yours")
                .hint("set it with `git config --global user.email ADDRESS`")
        })?;
        let default = refs.default_branch(self.remote.as_deref(), &config);
        let base = self.base(default.as_ref())?;
        let base_tip = refs.base(base, self.remote.as_deref(), &self.git).await?;

        let since = timestamp(SystemTime::now()).minus(RECENT);
        let all: BTreeMap<_, _> = refs.branches().filter(|(name, _)| name != base).collect();
        let is_wanted = |name: &Branch| only.map_or(all[name].moved >= since, |only| only == name);
        let wanted: Vec<_> = all.keys().filter(|name| is_wanted(name)).collect();
        let parent_of = releases::parents(&self.git, &config, base_tip, &all, &wanted).await?;
        let parents: BTreeSet<_> = parent_of.values().collect();
        let tips = all.iter().filter(|(name, _)| is_wanted(name) || parents.contains(name));
        let tips = tips.map(|(name, tip)| (name, *tip)).collect();
        let mut open = self.open_against(base, base_tip, tips, email).await?;
        // A branch whose parent is merged or gone is compared with the base.
        let parents = open.iter().filter(|pull| parents.contains(pull.branch));
        for (parent, tip) in parents.map(|pull| (pull.branch, pull.tip)).collect::<Vec<_>>() {
            let is_child = |pull: &mut OpenBranch| parent_of.get(pull.branch) == Some(parent);
            let children =
                open.extract_if(.., is_child).map(|pull| (pull.branch, pull.tip)).collect();
            open.extend(self.open_against(parent, tip, children, email).await?);
        }
        open.retain(|pull| is_wanted(pull.branch));
        if authors == Authors::Me {
            for OpenBranch { branch, .. } in open.extract_if(.., |pull| !pull.added.mine) {
                debug!("the branch {branch} is left out: none of its commits is by {email}");
            }
        }
        if only.is_none() {
            let days = RECENT.as_secs() / (24 * 60 * 60);
            for branch in all.keys().filter(|name| !is_wanted(name)) {
                debug!("the branch {branch} is left out: it has not moved for {days} days");
            }
        }

        let truncated = open.len() > Pulls::LIMIT;
        if truncated {
            open.sort_by_key(|pull| std::cmp::Reverse(pull.tip.moved));
            open.truncate(Pulls::LIMIT);
        }
        let numbers = self.numbers.assign(open.iter().map(|pull| pull.branch.clone())).await?;
        let mut titles = self.store.read()?.titles;
        let mut pulls = Pulls { truncated, ..Pulls::default() };
        for (OpenBranch { branch, tip, added, base, base_tip }, number) in
            open.into_iter().zip(numbers)
        {
            let branch = branch.clone();
            if branch.as_str().contains(char::REPLACEMENT_CHARACTER) {
                let why = "its name is not UTF-8".to_owned();
                pulls.unreadable.push(Unreadable { number, branch, url: None, why });
                continue;
            }
            pulls.read.push(Pull {
                number,
                author: Default::default(),
                protection: Default::default(),
                title: titles.remove(&number).unwrap_or(added.title),
                url: None,
                mine: added.mine,
                updated: tip.moved,
                head: tip.commit.clone(),
                home: Home::Here(Destination::Local),
                base: base.clone(),
                base_head: base_tip.commit.clone(),
                from_default_branch: default.as_ref() == Some(&branch)
                    || releases::is_release(&branch, &config),
                labels: config.all(&format!("branch.{branch}.label")).to_vec(),
                branch,
                draft: false,
                approved: false,
                auto_merge: false,
                in_merge_queue: false,
                checks: Vec::new(),
            });
        }
        pulls.read.sort_by_key(|pull| pull.number);
        Ok(pulls)
    }
}

#[async_trait]
impl Forge for Local {
    fn name(&self) -> String {
        "local branches".to_owned()
    }

    fn kind(&self) -> ForgeKind {
        ForgeKind::Local
    }

    fn remote(&self) -> Option<&str> {
        None
    }

    async fn lacks(&self) -> Result<Vec<Lack>> {
        Ok(vec![Lack::Checks, Lack::Reruns])
    }

    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls> {
        self.read_pulls(branch, Authors::Me).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>> {
        let Some(branch) = self.numbers.branch(number).await? else { return Ok(None) };
        Ok(self.read_pulls(Some(&branch), Authors::Anybody).await?.read.pop())
    }

    async fn branch(&self, name: Option<&Branch>) -> Result<Option<BranchHead>> {
        let (config, refs) = tokio::try_join!(Config::read(&self.git), Refs::read(&self.git))?;
        let default = refs.default_branch(self.remote.as_deref(), &config);
        let branch = name.map_or_else(|| self.base(default.as_ref()), Ok)?.clone();
        let tip = refs.newest(&branch, self.remote.as_deref(), &self.git).await?;
        Ok(tip.map(|tip| BranchHead { branch, head: tip.commit.clone(), checks: Vec::new() }))
    }

    /// A branch is a pull request already. This records its base, title and description.
    async fn open_pull(&self, new: &NewPull) -> Result<Opened<PullNumber>> {
        let mut store = self.store.lock().await?;
        let known = self.numbers.number(&new.branch).await?;
        let described =
            known.and_then(|number| Some((number, store.records.discussions.get(&number)?)));
        let open = self.read_pulls(Some(&new.branch), Authors::Anybody).await?.read.pop();
        if let Some((number, discussion)) = described
            && Marker::all_in(&discussion.description).contains(&new.marker)
        {
            return Ok(Opened {
                change: WriteResult::Needless,
                number,
                url: None,
                closed: open.is_none(),
            });
        }
        let Some(Pull { number, base, .. }) = open else {
            return Err(Failure::failed(format!(
                "`{}` would not change `{}`",
                new.branch, new.base
            )));
        };
        if base != new.base {
            let key = format!("branch.{}.base", new.branch);
            self.git.run(&["config", "--replace-all", &key, new.base.as_str()], "").await?;
        }
        let description = new.body.body(slice::from_ref(&new.marker));
        store.records.discussions.entry(number).or_default().description = description;
        store.records.titles.insert(number, new.title.title());
        store.save()?;
        (self.notice)(&format!(
            "{number} {}: {}\n{}",
            new.branch,
            new.title.title(),
            new.body.text()
        ));
        Ok(Opened { change: WriteResult::Made, number, url: None, closed: false })
    }

    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>> {
        Ok(commits.iter().map(|commit| (commit.clone(), Vec::new())).collect())
    }

    async fn log(&self, _head: &CommitId, _check: &Check) -> Result<Option<String>> {
        Ok(None)
    }

    async fn rerun(&self, _head: &CommitId, _check: &Check) -> Result<Rerun> {
        Ok(Rerun::Unsupported)
    }

    async fn discussions(&self, pulls: &[PullNumber]) -> Result<Vec<Result<Discussion>>> {
        let kept = self.store.read()?.discussions;
        let mut read = Vec::new();
        for &pull in pulls {
            read.push(
                self.branch_of(pull).await.map(|_| kept.get(&pull).cloned().unwrap_or_default()),
            );
        }
        Ok(read)
    }

    async fn submit_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted> {
        self.post_review(pull, review).await
    }

    async fn reply(&self, pull: PullNumber, thread: &Thread, post: &Post) -> Result<Posted> {
        self.post_reply(pull, thread, post).await
    }

    async fn resolve(&self, pull: PullNumber, thread: &Thread) -> Result<WriteResult> {
        self.resolve_thread(pull, thread).await
    }

    async fn comment(&self, pull: PullNumber, marker: &Marker, post: &Post) -> Result<Posted> {
        self.put_comment(pull, marker, post).await
    }

    async fn labels(&self) -> Result<Vec<Label>> {
        Ok(self.store.read()?.labels)
    }

    async fn put_label(&self, label: &Label) -> Result<WriteResult> {
        self.define_label(label).await
    }

    async fn add_labels(&self, subject: Subject, labels: &[Label]) -> Result<WriteResult> {
        self.relabel(subject, labels, None).await
    }

    async fn remove_label(&self, subject: Subject, name: &str) -> Result<WriteResult> {
        self.relabel(subject, &[], Some(name)).await
    }

    async fn ticket(&self, subject: Subject) -> Result<Option<Ticket>> {
        self.read_ticket(subject).await
    }

    async fn my_issues(&self) -> Result<Issues> {
        Ok(self.store.read()?.open_issues())
    }

    async fn issue_marked(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>> {
        Ok(self.store.read()?.issue_marked(marker))
    }

    async fn open_issue(&self, issue: &NewIssue) -> Result<Opened<IssueNumber>> {
        self.file_issue(issue).await
    }

    async fn linked(&self, issue: IssueNumber, link: Link) -> Result<Vec<IssueNumber>> {
        let mut records = self.store.read()?;
        let links = records.issue(issue)?.links.iter();
        Ok(links.filter(|(kind, _)| *kind == link).map(|(_, other)| *other).collect())
    }

    async fn link(
        &self,
        issue: IssueNumber,
        link: Link,
        other: IssueNumber,
    ) -> Result<WriteResult> {
        self.add_link(issue, link, other).await
    }
}
