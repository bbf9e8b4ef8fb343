//! The forge and git, answering from the script.

use std::{collections::BTreeMap, path::Path};

use async_trait::async_trait;
use pacts::{clock::Timestamp, failure::Result, forge::*, scm::*};

use super::{
    doubles::{Doubles, EDITED},
    script::{Party, locked},
};

impl Doubles {
    fn play<T: Clone + 'static>(&self, party: Party, method: &str, args: &[String]) -> Result<T> {
        let call = format!("{method}({})", args.join(", "));
        match party {
            Party::Forge => self.script.calls().forge_calls.push(call.clone()),
            _ => self.script.calls().git_calls.push(call.clone()),
        }
        self.script.take(party, &call)
    }

    /// The changes between two trees, where they are a scripted agent's.
    fn edits_between(&self, from: &TreeId, to: &TreeId) -> Option<Vec<FileChange>> {
        if from == to {
            return Some(Vec::new());
        }
        if to.as_str().starts_with(EDITED) {
            return Some(locked(&self.edits).clone());
        }
        None
    }
}

/// Implements a port: the methods in braces as written, and each of the rest from the script.
macro_rules! scripted {
    ($port:ident as $party:ident { $($written:tt)* } $($method:ident($($arg:ident: $kind:ty),*) -> $reply:ty;)*) => {
        #[async_trait]
        impl $port for Doubles {
            $($written)*
            $(async fn $method(&self, $($arg: $kind),*) -> Result<$reply> {
                self.play(Party::$party, stringify!($method), &[$(format!("{:?}", $arg)),*])
            })*
        }
    };
}

scripted! {
    Forge as Forge {
        fn name(&self) -> String {
            "forge.invalid/trial".to_owned()
        }

        fn kind(&self) -> ForgeKind {
            ForgeKind::Github
        }

        fn remote(&self) -> Option<&str> {
            Some("origin")
        }
    }
    lacks() -> Vec<Lack>;
    my_pulls(branch: Option<&Branch>) -> Pulls;
    pull(number: PullNumber) -> Option<Pull>;
    branch(name: Option<&Branch>) -> Option<BranchHead>;
    open_pull(pull: &NewPull) -> Opened<PullNumber>;
    checks(commits: &[CommitId]) -> BTreeMap<CommitId, Vec<Check>>;
    log(head: &CommitId, check: &Check) -> Option<String>;
    rerun(head: &CommitId, check: &Check) -> Rerun;
    discussions(pulls: &[PullNumber]) -> Vec<Result<Discussion>>;
    submit_review(pull: &Pull, review: &NewReview) -> Posted;
    reply(pull: PullNumber, thread: &Thread, post: &Post) -> Posted;
    resolve(pull: PullNumber, thread: &Thread) -> WriteResult;
    comment(pull: PullNumber, marker: &Marker, post: &Post) -> Posted;
    labels() -> Vec<Label>;
    put_label(label: &Label) -> WriteResult;
    add_labels(subject: Subject, labels: &[Label]) -> WriteResult;
    remove_label(subject: Subject, name: &str) -> WriteResult;
    ticket(subject: Subject) -> Option<Ticket>;
    my_issues() -> Issues;
    issue_marked(marker: &Marker) -> Option<Opened<IssueNumber>>;
    open_issue(issue: &NewIssue) -> Opened<IssueNumber>;
    linked(issue: IssueNumber, link: Link) -> Vec<IssueNumber>;
    link(issue: IssueNumber, link: Link, other: IssueNumber) -> WriteResult;
}

scripted! {
    Scm as Git {
        fn location(&self) -> &Path {
            Path::new(".git")
        }

        async fn files(&self, _: &CommitId, paths: &[&str]) -> Result<Vec<Option<String>>> {
            Ok(vec![None; paths.len()])
        }

        /// A trial's repository is no shallow clone, has no merge driver, and holds no stack.
        async fn deepen(&self, _: &str, _: &[[CommitId; 2]]) -> Result<()> {
            Ok(())
        }

        /// A trial's remote has no shared record.
        async fn kept_on(&self, _: &str, _: &str) -> Result<Vec<(String, CommitId)>> {
            Ok(Vec::new())
        }

        async fn driver_merges(&self, _: &CommitId, _: &CommitId) -> Result<Vec<DriverMerge>> {
            Ok(Vec::new())
        }

        async fn history(&self, head: &CommitId, _: &[CommitId], _: &[String], _: usize) -> Result<Vec<HistoryCommit>> {
            if !self.script.has_reply(Party::Git, &format!("history({head:?})")) {
                return Ok(Vec::new());
            }
            self.play(Party::Git, "history", &[format!("{head:?}")])
        }

        /// The forge's merge is git's. Without a scripted one, nothing conflicts.
        async fn merge_plainly(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
            if !self.script.has_reply(Party::Git, &format!("merge({ours:?}, {theirs:?})")) {
                let tree = TreeId::new("merged");
                return Ok(Merge { tree, conflicts: Vec::new(), messages: String::new() });
            }
            self.merge(ours, theirs).await
        }

        /// The engine looks for unfinished edits before an agent call, which no test should have
        /// to script.
        async fn kept(&self, folder: &str) -> Result<Vec<(String, CommitId)>> {
            if !self.script.has_reply(Party::Git, &format!("kept({folder:?})")) {
                return Ok(Vec::new());
            }
            self.play(Party::Git, "kept", &[format!("{folder:?}")])
        }

        async fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
            match self.edits_between(from, to) {
                Some(edits) => Ok(edits.into_iter().map(|edit| edit.path).collect()),
                None => self.play(Party::Git, "changed_paths", &[format!("{from:?}, {to:?}")]),
            }
        }

        async fn changes(&self, from: &TreeId, to: &TreeId, _: &[String]) -> Result<Vec<FileChange>> {
            let scripted = || self.play(Party::Git, "changes", &[format!("{from:?}, {to:?}")]);
            self.edits_between(from, to).map_or_else(scripted, Ok)
        }
    }
    remotes() -> Vec<Remote>;
    current_branch() -> Option<Branch>;
    local_branch(branch: &Branch) -> Option<LocalBranch>;
    is_clean(worktree: &Path) -> bool;
    hooks() -> Vec<Hook>;
    fetch(remote: &str, commits: &[CommitId]) -> Vec<CommitId>;
    commit_named(name: &str) -> Option<CommitId>;
    parents(commit: &CommitId) -> Vec<CommitId>;
    message(commit: &CommitId) -> String;
    diff(from: &TreeId, to: &TreeId, only: &[String]) -> String;
    log(head: &CommitId, other: Option<&CommitId>, limit: usize) -> Vec<LoggedCommit>;
    identity() -> String;
    rewind(to: &Destination, branch: &Branch, from: &CommitId, commit: &CommitId) -> Pushed;
    commit_time(commit: &CommitId) -> Timestamp;
    add_worktree(folder: &Path, commit: &CommitId) -> bool;
    empty_tree() -> TreeId;
    tree_of(commit: &CommitId) -> TreeId;
    merge_base(a: &CommitId, b: &CommitId) -> Option<CommitId>;
    merge(ours: &CommitId, theirs: &CommitId) -> Merge;
    merge_texts(ours: &str, before: &str, theirs: &str) -> Option<String>;
    with_texts(tree: &TreeId, texts: &[(String, String)]) -> TreeId;
    with_files(tree: &TreeId, source: &TreeId, paths: &[String]) -> TreeId;
    with_exact_files(tree: &TreeId, source: &TreeId, paths: &[String]) -> TreeId;
    earlier_fork_points(branch: &Branch, head: &CommitId) -> Vec<CommitId>;
    heads_containing(commit: &CommitId) -> Vec<CommitId>;
    range_diff(old: &[CommitId; 2], new: &[CommitId; 2]) -> String;
    stand_in(tree: &TreeId, parents: &[CommitId]) -> CommitId;
    copy_commit(original: &CommitId, tree: &TreeId, parent: &CommitId) -> CommitId;
    replace(to: &Destination, branch: &Branch, from: &CommitId, commit: &CommitId) -> Pushed;
    signs_commits() -> bool;
    check_committing() -> ();
    check_pushing(to: &Destination, branch: &Branch, head: &CommitId) -> ();
    commit(commit: &NewCommit) -> CommitId;
    push(to: &Destination, branch: &Branch, from: &CommitId, commit: &CommitId) -> Pushed;
    start_branch(to: &Destination, branch: &Branch, commit: &CommitId) -> Pushed;
    keep(name: &str, commit: &CommitId) -> ();
    forget(name: &str) -> ();
    keep_on(remote: &str, name: &str, from: Option<CommitId>, commit: Option<CommitId>) -> Pushed;
}
