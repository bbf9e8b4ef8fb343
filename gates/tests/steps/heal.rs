//! The heal's steps, one at a time. Its rules have their table tests in `mills`.

mod change;
mod many;
mod post;
mod pull;
mod review;

use inits::trial::Trial;
use pacts::{
    clock::Timestamp,
    failure::Failure,
    forge::{
        Author, Check, CheckState, Comment, CommentId, Discussion, Home, Place, Pull, PullNumber,
        Side, Thread, ThreadId,
    },
    heal::{HealCommit, Job, JobSource, Options, Plan, Problem, Target, Work},
    project::Task,
    scm::{Branch, CommitId, Destination, Hook, LoggedCommit, TreeId},
};

/// An unattended trial in a project whose gate is `check`.
fn trial() -> Trial {
    attended().unattended()
}

fn attended() -> Trial {
    Trial::new().config("[cabinet]\ngate = 'check'")
}

fn commit(name: &str) -> CommitId {
    CommitId::new(name)
}

fn check(state: CheckState) -> Check {
    Check {
        is_scheduled: false,
        name: "test".into(),
        source: "ci".into(),
        state,
        required: false,
        sequence: 1,
        summary: String::new(),
        url: None,
        job: None,
        run: None,
    }
}

fn job() -> Job {
    Job::new(JobSource::Ci(vec![check(CheckState::Failed)]))
}

fn origin() -> Destination {
    Destination::Remote("origin".into())
}

/// The user's pull request 1, from `topic` at `head` to `main` at `base`.
fn pull() -> Pull {
    Pull {
        number: PullNumber(1),
        title: "A change".into(),
        url: None,
        mine: true,
        author: Author::default(),
        protection: Default::default(),
        updated: Timestamp(0),
        branch: Branch::new("topic"),
        head: commit("head"),
        home: Home::Here(origin()),
        base: Branch::new("main"),
        base_head: commit("base"),
        from_default_branch: false,
        labels: Vec::new(),
        draft: false,
        approved: false,
        auto_merge: false,
        in_merge_queue: false,
        checks: Vec::new(),
    }
}

fn thread() -> Thread {
    let author = Author { can_write: true, ..Author::default() };
    let comment = Comment { id: CommentId::new("1"), author, body: "Why?".into(), url: None };
    Thread {
        id: ThreadId::new("T"),
        place: Place::File { path: "a".into(), line: Some(1), side: Side::Head },
        resolved: false,
        anchor: None,
        comments: vec![comment],
    }
}

fn options() -> Options {
    Options { bound: 3, tasks: Task::DEFAULT.into(), batch: 7, ..Options::default() }
}

/// The work on [`pull`], with no task and nothing done.
fn work() -> Work {
    let plan = Plan {
        target: Target::Pull(Box::new(pull())),
        destination: origin(),
        repairs: Vec::new(),
        posts: Vec::new(),
        notes: Vec::new(),
        record: Box::default(),
        update: Default::default(),
    };
    Work::new(options(), "forge.invalid/trial".into(), plan, TreeId::new("tree"))
}

/// The work, with an agent's green commit `tip` on top of the head.
fn repaired() -> Work {
    let repair = HealCommit {
        id: commit("tip"),
        parent: commit("head"),
        merges: None,
        is_rebase: false,
        fork_point: None,
        by_agent: true,
        message: "Repair it".into(),
        is_signed_off: false,
        account: String::new(),
        problem: Problem::default(),
        gates: Vec::new(),
        accepted: Vec::new(),
        checks: Vec::new(),
        proofs: Vec::new(),
    };
    Work { tip: commit("tip"), commits: vec![repair], ..work() }
}

/// Every commit has the tree `tree`.
fn has_trees(trial: &Trial) {
    trial.git("tree_of(*)").always().returns(TreeId::new("tree"));
}

/// Any two commits meet at `fork_point`.
fn forks_at(trial: &Trial, fork_point: &str) {
    trial.git("merge_base(*)").always().returns(Some(commit(fork_point)));
}

fn has_hooks(trial: &Trial, hooks: &[Hook]) {
    trial.git("hooks()").always().returns(hooks.to_vec());
}

fn has_no_ci_file(trial: &Trial) {
    trial.git("empty_tree()").always().returns(TreeId::new("empty"));
    trial.git("changed_paths(*empty*)").always().returns(Vec::<String>::new());
}

fn keeps_nothing(trial: &Trial) {
    trial.git("kept(*)").always().returns(Vec::<(String, CommitId)>::new());
}

/// The branch's commits show no style, and its pull request has no description.
fn has_no_history(trial: &Trial) {
    trial.git("log(*)").always().returns(Vec::<LoggedCommit>::new());
}

/// What an agent is told of the pull request can be read, and is nothing.
fn has_no_intent(trial: &Trial) {
    has_no_history(trial);
    trial.forge("discussions(*)").always().returns(vec![Ok::<_, Failure>(Discussion::default())]);
}

fn fetches(trial: &Trial) {
    trial.git("fetch(*)").always().returns(Vec::<CommitId>::new());
}

/// The branch differs from its base.
fn has_a_diff(trial: &Trial) {
    has_trees(trial);
    forks_at(trial, "base");
    trial.git("diff(*)").always().returns("diff --git a/a b/a\n@@ -1 +1 @@\n+new".to_owned());
}
