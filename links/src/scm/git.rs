//! The `Scm` adapter. It runs the `git` program, so that the user's credentials and signing apply.

mod cache;
mod commits;
mod diff;
mod filters;
mod history;
mod invoke;
mod merge;
pub mod own;
pub mod pool;
mod push;
mod remotes;
mod scratch;
mod shallow;
mod texts;

use std::{
    collections::HashSet,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use pacts::{
    clock::Timestamp,
    failure::{Doing, Failure, FailureKind, Result},
    process::Processes,
    scm::{
        Branch, CommitId, Destination, DriverMerge, FileChange, HistoryCommit, Hook, LocalBranch,
        LoggedCommit, Merge, NewCommit, Pushed, Remote, Scm, TreeId,
    },
};
use tokio::sync::{Mutex, OnceCell};

use self::{
    cache::OutputCache,
    invoke::{Invocation, fields},
    push::Push,
};
use crate::{GitError, git_failure};

/// `merge-tree --stdin`, which the local forge needs, came with this version.
const OLDEST_VERSION: (u32, u32) = (2, 39);
const HOW_TO_INSTALL: &str = "install git 2.39 or newer";

const OUR_REFS: &str = "refs/rituals/";

/// All that is at or under `path` and is no folder. `None` if there is more than `most`.
fn files_under(path: &Path, most: usize) -> Option<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut to_visit = vec![path.to_owned()];
    while let Some(path) = to_visit.pop() {
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            to_visit.extend(path.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
        } else {
            files.push(path);
        }
        if files.len() > most {
            return None;
        }
    }
    Some(files)
}

/// What tools leave behind. Not every project ignores these, and none wants them committed.
const TOOL_OUTPUT: [&str; 9] = [
    "/target/",
    "node_modules/",
    ".venv/",
    "__pycache__/",
    "*.egg-info/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    "/.coverage",
];

#[derive(Clone, Copy)]
pub struct Signing {
    /// False overrides the user's `commit.gpgsign`.
    pub allowed: bool,
    /// How long a signer may wait for a passphrase or a touch.
    pub patience: Duration,
}

impl Signing {
    pub const PATIENCE: Duration = Duration::from_secs(60);
}

pub struct Git {
    processes: Arc<dyn Processes>,
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    signing: Signing,
    cache: OutputCache,
    can_commit: OnceCell<Result<()>>,
    /// One fetch runs at a time, since concurrent casts often need the same commits.
    fetching: Mutex<()>,
    /// The remotes that have accepted a dry run of a push.
    pushable: Mutex<HashSet<String>>,
}

impl Git {
    pub async fn open(
        processes: Arc<dyn Processes>,
        root: &Path,
        signing: Signing,
    ) -> Result<Self> {
        if processes.find("git").is_none() {
            return Err(Failure::setup("git is not installed").hint(HOW_TO_INSTALL));
        }
        let version = Invocation::new(&processes, root).args(["version"]).text().await?;
        let mut numbers = version.split([' ', '.']).filter_map(|part| part.parse().ok());
        let major = numbers.next().unwrap_or(0);
        let minor = numbers.next().unwrap_or(0);
        if (major, minor) < OLDEST_VERSION {
            return Err(Failure::setup(format!("{version} is too old")).hint(HOW_TO_INSTALL));
        }
        let found = Invocation::new(&processes, root)
            .args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"])
            .run()
            .await?;
        let dirs = String::from_utf8_lossy(&found.stdout);
        let Some((git_dir, common_dir)) = dirs.trim_end().split_once('\n') else {
            if GitError::parse(&found.stderr) == Some(GitError::NotARepository) {
                return Err(Failure::setup(format!(
                    "{} is not in a git repository",
                    root.display()
                ))
                .hint("cast from inside your project, or name it with -C DIR")
                .with_source(git_failure("rev-parse", &found)));
            }
            return Err(Failure::setup(found.stderr.trim()));
        };
        Ok(Self {
            root: root.to_owned(),
            git_dir: git_dir.into(),
            common_dir: common_dir.into(),
            processes,
            signing,
            cache: OutputCache::default(),
            can_commit: OnceCell::new(),
            fetching: Mutex::default(),
            pushable: Mutex::default(),
        })
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> Invocation<'_> {
        Invocation::new(&self.processes, &self.root)
            .repository(&self.git_dir, &self.root)
            .args(args)
    }

    /// A command whose output depends only on `objects` and the config. The output is cached,
    /// unless an object is given by a name that can move.
    fn cached<const N: usize>(&self, objects: &[&str], args: [&str; N]) -> Invocation<'_> {
        if objects.iter().all(|id| is_hash(id)) {
            return self.git(args).cached_in(&self.cache);
        }
        self.git(args)
    }

    /// Runs git in another worktree of the user's, whose `.git` can be trusted.
    fn git_in<const N: usize>(&self, worktree: &Path, args: [&str; N]) -> Invocation<'_> {
        Invocation::new(&self.processes, worktree)
            .repository(&worktree.join(".git"), worktree)
            .args(args)
    }

    /// Where the user's hooks are: relative to the checkout if they are in its files.
    async fn hooks_path(&self) -> Result<Option<PathBuf>> {
        let configured = self.cached(&[], ["config", "--type=path", "--get", "core.hooksPath"]);
        let path = configured.without_overrides().text_if_found().await?.map(PathBuf::from);
        let path = path.filter(|path| self.root.join(path) != self.common_dir.join("hooks"));
        Ok(path.map(|path| path.strip_prefix(&self.root).unwrap_or(&path).to_owned()))
    }

    /// The user's hooks that git would run.
    async fn hook_files(&self) -> Result<Vec<(Hook, PathBuf)>> {
        let configured = self.hooks_path().await?.map(|path| self.root.join(path));
        let folder = configured.unwrap_or_else(|| self.common_dir.join("hooks"));
        let is_executable = |path: &Path| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        let all = Hook::ALL.into_iter().map(|hook| (hook, folder.join(hook.name())));
        Ok(all.filter(|(_, path)| is_executable(path)).collect())
    }

    async fn signs(&self) -> Result<bool> {
        let configured = self.cached(&[], ["config", "--type=bool", "--get", "commit.gpgsign"]);
        Ok(self.signing.allowed && configured.text_if_found().await?.as_deref() == Some("true"))
    }

    async fn missing(&self, commits: &[CommitId]) -> Result<Vec<CommitId>> {
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let kinds =
            self.git(["cat-file", "--batch-check=%(objecttype)"]).stdin(input).text().await?;
        let kinds = commits.iter().zip(kinds.lines());
        Ok(kinds.filter(|(_, kind)| *kind != "commit").map(|(id, _)| id.clone()).collect())
    }

    async fn fetch_all(&self, remote: &str, commits: &[CommitId], options: &[&str]) -> Result<()> {
        let wanted: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        self.git(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head"])
            .args(["--refmap=", "--no-recurse-submodules", "--no-auto-maintenance"])
            .args(options.iter().copied())
            .args(["--stdin", "--", remote])
            .stdin(wanted)
            .text()
            .await
            .map(drop)
    }
}

fn is_hash(id: &str) -> bool {
    id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[async_trait]
impl Scm for Git {
    fn location(&self) -> &Path {
        &self.common_dir
    }

    async fn remotes(&self) -> Result<Vec<Remote>> {
        remotes::list(self).await
    }

    async fn current_branch(&self) -> Result<Option<Branch>> {
        let head = self.git(["symbolic-ref", "--quiet", "HEAD"]).text_if_found().await?;
        Ok(head.as_deref().and_then(|head| head.strip_prefix("refs/heads/")).map(Branch::new))
    }

    async fn local_branch(&self, branch: &Branch) -> Result<Option<LocalBranch>> {
        let name = format!("refs/heads/{branch}");
        let format = "--format=%(refname)%00%(objectname)%00%(worktreepath)%00";
        let listed = self.git(["for-each-ref", "--count=1", format, &name]).bytes().await?;
        let fields: Vec<_> = fields(&listed).collect();
        let [found, head, worktree, ..] = &fields[..] else { return Ok(None) };
        // The pattern also matches the branches below `name`.
        if *found != name {
            return Ok(None);
        }
        let worktree = if worktree.is_empty() { None } else { Some(PathBuf::from(&**worktree)) };
        Ok(Some(LocalBranch { head: CommitId::new(&**head), worktree }))
    }

    async fn is_clean(&self, worktree: &Path) -> Result<bool> {
        let status = self.git_in(worktree, ["status", "--porcelain", "--untracked-files=no"]);
        let merging = self.git_in(worktree, ["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]);
        Ok(status.text().await?.is_empty() && merging.text_if_found().await?.is_none())
    }

    async fn hooks(&self) -> Result<Vec<Hook>> {
        Ok(self.hook_files().await?.into_iter().map(|(hook, _)| hook).collect())
    }

    async fn fetch(&self, remote: &str, commits: &[CommitId]) -> Result<Vec<CommitId>> {
        let _one_at_a_time = self.fetching.lock().await;
        let wanted = self.missing(commits).await?;
        if wanted.is_empty() {
            return Ok(wanted);
        }
        match self.fetch_all(remote, &wanted, &[]).await {
            Ok(()) => {}
            // One commit that is gone fails the whole fetch, so fetch them one by one.
            Err(failure) if failure.find_source() == Some(&GitError::CommitNotOnRemote) => {
                for commit in wanted.chunks(1) {
                    let _ = self.fetch_all(remote, commit, &[]).await;
                }
            }
            Err(failure) if failure.is_interruption() => return Err(failure),
            Err(failure) => {
                return Err(failure
                    .with_kind(FailureKind::Setup)
                    .hint(format!("`git fetch {remote}` must work without asking for anything")));
            }
        }
        self.missing(&wanted).await
    }

    async fn deepen(&self, remote: &str, pairs: &[[CommitId; 2]]) -> Result<()> {
        shallow::deepen(self, remote, pairs).await
    }

    async fn commit_named(&self, name: &str) -> Result<Option<CommitId>> {
        let mut name = name.to_owned();
        // In two steps, since a name such as `:/text` would take the suffix as its own.
        for suffix in ["", "^{commit}"] {
            let asked = format!("{name}{suffix}");
            let ran = self
                .git(["rev-parse", "--quiet", "--verify", "--end-of-options", &asked])
                .run()
                .await?;
            name = String::from_utf8_lossy(&ran.stdout).trim().to_owned();
            if !ran.exit.passed() || name.starts_with('^') {
                return Ok(None);
            }
        }
        Ok(Some(CommitId::new(name)))
    }

    async fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        let text = self.git(["cat-file", "commit", commit.as_str()]).text().await?;
        let parents = text.lines().skip(1).map_while(|line| line.strip_prefix("parent "));
        Ok(parents.map(CommitId::new).collect())
    }

    async fn message(&self, commit: &CommitId) -> Result<String> {
        let text = self.git(["cat-file", "commit", commit.as_str()]).text().await?;
        Ok(text.split_once("\n\n").unwrap_or_default().1.to_owned())
    }

    async fn log(
        &self,
        head: &CommitId,
        other: Option<&CommitId>,
        limit: usize,
    ) -> Result<Vec<LoggedCommit>> {
        let listed = self
            .git(["rev-list", "--no-merges", "--no-commit-header", "--encoding=UTF-8"])
            .args(["--format=%H%n%B%x00", &format!("--max-count={limit}"), head.as_str()])
            .args(other.into_iter().flat_map(|other| history::without(head, other)))
            .args(["--"])
            .text()
            .await?;
        let commits = listed.split('\0').filter_map(|entry| {
            let (id, message) = entry.trim_start().split_once('\n')?;
            Some(LoggedCommit { id: CommitId::new(id), message: message.trim_end().to_owned() })
        });
        Ok(commits.collect())
    }

    async fn history(
        &self,
        head: &CommitId,
        others: &[CommitId],
        paths: &[String],
        limit: usize,
    ) -> Result<Vec<HistoryCommit>> {
        history::list(self, head, others, paths, limit).await
    }

    async fn earlier_fork_points(&self, branch: &Branch, head: &CommitId) -> Result<Vec<CommitId>> {
        history::earlier_fork_points(self, branch, head).await
    }

    async fn heads_containing(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        history::heads_containing(self, commit).await
    }

    async fn identity(&self) -> Result<String> {
        // Git puts the time after the address.
        let ident = self.git(["var", "GIT_COMMITTER_IDENT"]).text().await?;
        let end = ident.rfind('>').map_or(ident.len(), |index| index + 1);
        Ok(ident[..end].to_owned())
    }

    async fn commit_time(&self, commit: &CommitId) -> Result<Timestamp> {
        let list = ["rev-list", "--no-commit-header", "--max-count=1", "--format=%ct"];
        let seconds = self.git(list).args([commit.as_str(), "--"]).text().await?;
        // Git prints nothing for a date that it cannot read.
        Ok(Timestamp(seconds.parse::<i64>().unwrap_or(0).saturating_mul(1000)))
    }

    async fn empty_tree(&self) -> Result<TreeId> {
        self.git(["hash-object", "-t", "tree", "--stdin"]).text().await.map(TreeId::new)
    }

    async fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.cached(&[commit.as_str()], ["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
            .text()
            .await
            .map(TreeId::new)
    }

    async fn files(&self, commit: &CommitId, paths: &[&str]) -> Result<Vec<Option<String>>> {
        diff::files(self, commit, paths).await
    }

    async fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        let commits = [a.as_str(), b.as_str()];
        let found =
            self.cached(&commits, ["merge-base", "--"]).args(commits).text_if_found().await?;
        Ok(found.map(CommitId::new))
    }

    async fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
        Ok(merge::as_for_the_user(self, ours, theirs).await?.merge)
    }

    async fn merge_plainly(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
        merge::plainly(self, ours, theirs).await
    }

    async fn driver_merges(&self, ours: &CommitId, theirs: &CommitId) -> Result<Vec<DriverMerge>> {
        merge::for_drivers(self, ours, theirs).await
    }

    async fn range_diff(&self, old: &[CommitId; 2], new: &[CommitId; 2]) -> Result<String> {
        history::range_diff(self, old, new).await
    }

    async fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        diff::paths(self, from.as_str(), to).await
    }

    async fn diff(&self, from: &TreeId, to: &TreeId, only: &[String]) -> Result<String> {
        let unquoted_names = ["core.quotePath=false".to_owned()];
        let diff = self.git(["diff-tree", "-p", "-M", from.as_str(), to.as_str(), "--"]);
        let only: Vec<_> = only.iter().map(|path| format!(":(literal){path}")).collect();
        diff.settings(&unquoted_names).args(only).text().await
    }

    async fn changes(
        &self,
        from: &TreeId,
        to: &TreeId,
        paths: &[String],
    ) -> Result<Vec<FileChange>> {
        diff::contents(self, from, to, paths).await
    }

    async fn merge_texts(&self, ours: &str, before: &str, theirs: &str) -> Result<Option<String>> {
        texts::merge(self, [ours, before, theirs]).await
    }

    async fn with_texts(&self, tree: &TreeId, texts: &[(String, String)]) -> Result<TreeId> {
        texts::with_texts(self, tree, texts).await
    }

    async fn with_files(&self, tree: &TreeId, source: &TreeId, paths: &[String]) -> Result<TreeId> {
        texts::with_files(self, tree, source, paths).await
    }

    async fn with_exact_files(
        &self,
        tree: &TreeId,
        source: &TreeId,
        paths: &[String],
    ) -> Result<TreeId> {
        texts::with_exact_files(self, tree, source, paths).await
    }

    async fn check_committing(&self) -> Result<()> {
        let probe = || async {
            // The trial commit goes to a temporary folder, to leave nothing in the repository.
            let objects = tempfile::tempdir().doing(|| "make a temporary folder".to_owned())?;
            let tree = self.empty_tree().await?;
            let message = "A probe of the identity and the signing key".to_owned();
            let commit = NewCommit { tree, parents: vec![], message, draft: false };
            commits::write(self, &commit, Some(objects.path())).await.map(drop)
        };
        self.can_commit.get_or_init(probe).await.clone()
    }

    async fn signs_commits(&self) -> Result<bool> {
        self.signs().await
    }

    async fn check_pushing(
        &self,
        to: &Destination,
        branch: &Branch,
        head: &CommitId,
    ) -> Result<()> {
        let Destination::Remote(remote) = to else { return Ok(()) };
        let mut pushable = self.pushable.lock().await;
        if !pushable.contains(remote) {
            Push { git: self, branch, from: Some(head), commit: head }.dry_run(remote).await?;
            pushable.insert(remote.clone());
        }
        Ok(())
    }

    async fn commit(&self, commit: &NewCommit) -> Result<CommitId> {
        commits::write(self, commit, None).await
    }

    async fn stand_in(&self, tree: &TreeId, parents: &[CommitId]) -> Result<CommitId> {
        commits::stand_in(self, tree, parents).await
    }

    async fn copy_commit(
        &self,
        original: &CommitId,
        tree: &TreeId,
        parent: &CommitId,
    ) -> Result<CommitId> {
        commits::copy(self, original, tree, parent).await
    }

    async fn push(
        &self,
        to: &Destination,
        branch: &Branch,
        from: &CommitId,
        commit: &CommitId,
    ) -> Result<Pushed> {
        Push { git: self, branch, from: Some(from), commit }.to(to).await
    }

    async fn rewind(
        &self,
        to: &Destination,
        branch: &Branch,
        from: &CommitId,
        commit: &CommitId,
    ) -> Result<Pushed> {
        Push { git: self, branch, from: Some(from), commit }.back(to).await
    }

    async fn replace(
        &self,
        to: &Destination,
        branch: &Branch,
        from: &CommitId,
        commit: &CommitId,
    ) -> Result<Pushed> {
        Push { git: self, branch, from: Some(from), commit }.anywhere(to).await
    }

    async fn start_branch(
        &self,
        to: &Destination,
        branch: &Branch,
        commit: &CommitId,
    ) -> Result<Pushed> {
        Push { git: self, branch, from: None, commit }.to(to).await
    }

    async fn add_worktree(&self, folder: &Path, commit: &CommitId) -> Result<bool> {
        if folder.join(".git").exists() {
            return Ok(false);
        }
        let filters_off = pool::settings::filters_off(self.git([])).await?;
        // `--force` takes the place of a worktree whose folder was deleted. Git still refuses a
        // folder that holds files.
        self.git(["worktree", "add", "--quiet", "--force", "--detach", "--"])
            .args([folder.as_os_str(), commit.as_str().as_ref()])
            .settings(&filters_off)
            .text()
            .await?;
        Ok(true)
    }

    async fn keep(&self, name: &str, commit: &CommitId) -> Result<()> {
        self.git(["update-ref", &format!("{OUR_REFS}{name}"), commit.as_str()])
            .text()
            .await
            .map(drop)
    }

    async fn kept(&self, folder: &str) -> Result<Vec<(String, CommitId)>> {
        let format = "--format=%(refname:lstrip=2) %(objectname)";
        let listed =
            self.git(["for-each-ref", format, &format!("{OUR_REFS}{folder}/")]).text().await?;
        let refs = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(refs.map(|(name, commit)| (name.to_owned(), CommitId::new(commit))).collect())
    }

    async fn forget(&self, name: &str) -> Result<()> {
        self.git(["update-ref", "-d", &format!("{OUR_REFS}{name}")]).text().await?;
        Ok(())
    }

    async fn kept_on(&self, remote: &str, folder: &str) -> Result<Vec<(String, CommitId)>> {
        let pattern = format!("{OUR_REFS}{folder}/*");
        let listed = self.git(["ls-remote", "--refs", "--", remote, &pattern]).text().await?;
        let refs = listed.lines().filter_map(|line| {
            let (commit, name) = line.split_once('\t')?;
            Some((name.strip_prefix(OUR_REFS)?.to_owned(), CommitId::new(commit)))
        });
        Ok(refs.collect())
    }

    async fn keep_on(
        &self,
        remote: &str,
        name: &str,
        from: Option<CommitId>,
        commit: Option<CommitId>,
    ) -> Result<Pushed> {
        let name = format!("{OUR_REFS}{name}");
        push::move_other_ref(self, remote, &name, from.as_ref(), commit.as_ref()).await
    }
}
