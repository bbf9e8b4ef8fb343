//! The repository's branches and config, each read in one go.

use std::collections::BTreeMap;

use pacts::{
    clock::Timestamp,
    failure::{Failure, Result},
    scm::{Branch, CommitId, TreeId},
};

use super::git::Git;

pub struct Config(BTreeMap<String, Vec<String>>);

impl Config {
    pub async fn read(git: &Git) -> Result<Self> {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        let listed = git.run(&["config", "--list", "-z"], "").await?;
        for (key, value) in listed.split('\0').filter_map(|entry| entry.split_once('\n')) {
            values.entry(key.to_owned()).or_default().push(value.to_owned());
        }
        Ok(Self(values))
    }

    /// The section and the last part of `key` are in lower case.
    pub fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn last(&self, key: &str) -> Option<&str> {
        self.all(key).last().map(String::as_str)
    }

    /// The branch that `branch` is stacked on: its `base`, or an upstream that is a local branch.
    pub fn parent(&self, branch: &Branch) -> Option<Branch> {
        let setting = |name| self.last(&format!("branch.{branch}.{name}"));
        let upstream = if setting("remote") == Some(".") { setting("merge") } else { None };
        let parent = setting("base").or(upstream.and_then(|name| name.strip_prefix("refs/heads/")));
        parent.map(Branch::new).filter(|parent| parent != branch)
    }
}

/// The newest commit of a branch.
pub struct Tip {
    pub commit: CommitId,
    pub tree: TreeId,
    pub moved: Timestamp,
    /// The target, if this is a symbolic ref.
    target: Option<String>,
}

/// By full name, so that a tag is never taken for a branch.
pub struct Refs(BTreeMap<String, Tip>);

impl Refs {
    pub async fn read(git: &Git) -> Result<Self> {
        let format = "--format=%(refname) %(objectname) %(tree) %(committerdate:unix) %(symref)";
        let listed = git.run(&["for-each-ref", format, "refs/heads", "refs/remotes"], "").await?;
        let tips = listed.lines().filter_map(|line| {
            let [name, commit, tree, time, target] = *line.split(' ').collect::<Vec<_>>() else {
                return None;
            };
            let tip = Tip {
                commit: CommitId::new(commit),
                tree: TreeId::new(tree),
                moved: Timestamp(time.parse::<i64>().ok()?.saturating_mul(1000)),
                target: if target.is_empty() { None } else { Some(target.to_owned()) },
            };
            Some((name.to_owned(), tip))
        });
        Ok(Self(tips.collect()))
    }

    pub fn branches(&self) -> impl Iterator<Item = (Branch, &Tip)> {
        let real = self.0.iter().filter(|(_, tip)| tip.target.is_none());
        real.filter_map(|(name, tip)| Some((Branch::new(name.strip_prefix("refs/heads/")?), tip)))
    }

    pub fn default_branch(&self, remote: Option<&str>, config: &Config) -> Option<Branch> {
        let of_remote = remote.and_then(|remote| {
            let head = self.tracking(Some(remote), "HEAD")?.target.as_ref()?;
            head.strip_prefix(&format!("refs/remotes/{remote}/"))
        });
        [of_remote, Some("main"), Some("master"), config.last("init.defaultbranch")]
            .into_iter()
            .flatten()
            .find(|name| self.local(name).or(self.tracking(remote, name)).is_some())
            .map(Branch::new)
    }

    pub async fn base(&self, name: &Branch, remote: Option<&str>, git: &Git) -> Result<&Tip> {
        self.newest(name, remote, git).await?.ok_or_else(|| {
            Failure::setup(format!("the base branch `{name}` does not exist"))
                .hint("correct `base` under [cabinet] in .vekna.toml")
        })
    }

    /// The local branch, unless it is missing or merely lags behind what was last fetched.
    pub async fn newest(
        &self,
        name: &Branch,
        remote: Option<&str>,
        git: &Git,
    ) -> Result<Option<&Tip>> {
        match (self.local(name.as_str()), self.tracking(remote, name.as_str())) {
            (Some(local), Some(fetched)) if local.commit != fetched.commit => {
                let ahead = format!("{}..{}", fetched.commit, local.commit);
                let ahead = git.run(&["rev-list", "--max-count=1", &ahead, "--"], "").await?;
                Ok(Some(if ahead.is_empty() { fetched } else { local }))
            }
            (local, fetched) => Ok(local.or(fetched)),
        }
    }

    fn local(&self, name: &str) -> Option<&Tip> {
        self.0.get(&format!("refs/heads/{name}"))
    }

    fn tracking(&self, remote: Option<&str>, name: &str) -> Option<&Tip> {
        self.0.get(&format!("refs/remotes/{}/{name}", remote?))
    }
}
