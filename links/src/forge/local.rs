//! The forge that needs no server: each local branch that would change the base is a pull request.

mod git;
mod history;
mod landed;
mod numbers;
mod refs;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use pacts::{
    failure::{Failure, Result},
    forge::{Check, Forge, Home, Pull, PullNumber, Pulls, Rerun, Unreadable},
    process::Processes,
    project::Project,
    scm::{Branch, CommitId, Destination},
};

use self::{
    git::Git,
    history::History,
    numbers::Numbers,
    refs::{Config, Refs, Tip},
};
use super::time::timestamp;

/// A branch that has not moved for this long is left alone, unless it is named.
const RECENT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Local {
    git: Git,
    numbers: Numbers,
    remote: Option<String>,
    base: Option<Branch>,
}

#[derive(Clone, Copy, PartialEq)]
enum Authors {
    Me,
    Anybody,
}

impl Local {
    /// `remote` only helps to find the base.
    pub async fn open(
        project: &Project,
        remote: Option<String>,
        processes: Arc<dyn Processes>,
    ) -> Result<Self> {
        let git = Git::find(&project.root, processes).await?;
        let numbers = Numbers::under(git.common_dir());
        Ok(Self { git, numbers, remote, base: project.forge.base.clone() })
    }

    /// Starts the same few programs however many branches there are.
    async fn survey(&self, only: Option<&Branch>, authors: Authors) -> Result<Pulls> {
        let (config, refs) = tokio::try_join!(Config::read(&self.git), Refs::read(&self.git))?;
        let email = config.last("user.email").ok_or_else(|| {
            Failure::setup("git has no `user.email`, so no branch can be told to be yours")
                .hint("set it with `git config --global user.email ADDRESS`")
        })?;
        let remote = self.remote.as_deref();
        let default = refs.default_branch(remote, &config);
        let Some(base) = self.base.as_ref().or(default.as_ref()) else {
            return Err(Failure::setup("cannot tell the base: there is no branch main or master")
                .hint("set `base` under [cabinet] in .vekna.toml"));
        };
        let base_tip = refs.base(base, remote, &self.git).await?;

        let since = timestamp(SystemTime::now()).minus(RECENT);
        let mut tips: Vec<_> = refs.branches().filter(|(name, _)| name != base).collect();
        tips.retain(|(name, tip)| only.map_or(tip.moved >= since, |only| only == name));
        let history = History::read(&self.git, base_tip, tips.iter().map(|(_, tip)| *tip)).await?;
        let mut open: Vec<(Branch, &Tip, history::Added)> = tips
            .into_iter()
            .filter_map(|(name, tip)| Some((name, tip, history.added(&tip.commit, email)?)))
            .filter(|(.., added)| added.mine || authors == Authors::Anybody)
            .collect();
        let tips: Vec<_> = open.iter().map(|(_, tip, _)| *tip).collect();
        let landed = landed::among(&self.git, base_tip, &tips).await?;
        open.retain(|(_, tip, _)| !landed.contains(&tip.commit));

        let truncated = open.len() > Pulls::LIMIT;
        if truncated {
            open.sort_by_key(|(_, tip, _)| std::cmp::Reverse(tip.moved));
            open.truncate(Pulls::LIMIT);
        }
        let numbers = self.numbers.assign(open.iter().map(|(name, ..)| name.clone())).await?;
        let mut pulls = Pulls { truncated, ..Pulls::default() };
        for ((branch, tip, added), number) in open.into_iter().zip(numbers) {
            if branch.as_str().contains(char::REPLACEMENT_CHARACTER) {
                let why = "its name is not UTF-8".to_owned();
                pulls.unreadable.push(Unreadable { number, branch, url: None, why });
                continue;
            }
            pulls.read.push(Pull {
                number,
                title: added.title,
                url: None,
                mine: added.mine,
                updated: tip.moved,
                head: tip.commit.clone(),
                home: Home::Here(Destination::Local),
                base: base.clone(),
                base_head: base_tip.commit.clone(),
                from_default_branch: default.as_ref() == Some(&branch),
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

    fn remote(&self) -> Option<&str> {
        None
    }

    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls> {
        self.survey(branch, Authors::Me).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>> {
        let Some(branch) = self.numbers.branch(number).await? else { return Ok(None) };
        Ok(self.survey(Some(&branch), Authors::Anybody).await?.read.pop())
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
}
