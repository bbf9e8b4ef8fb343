//! Values for the tests of the heal's rules.

use pacts::{
    clock::Timestamp,
    forge::{
        Author, Check, CheckState, Comment, CommentId, Home, Place, Pull, PullNumber, Side, Thread,
        ThreadId,
    },
    heal::{
        Action, Card, Conflict, Decision, HealCommit, Job, JobSource, LogReading, Options, Plan,
        PostTask, Priority, Problem, RepairTask, Target, ThreadItem, Work,
    },
    project::Task,
    prompt::Evidence,
    scm::{Branch, CommitId, Destination, TreeId},
};

use crate::{land::failure::symptom_of_log, test_results};

pub fn check(name: &str, state: CheckState) -> Check {
    Check {
        name: name.into(),
        source: "ci".into(),
        state,
        required: false,
        sequence: 1,
        summary: String::new(),
        url: None,
        job: None,
        run: None,
        is_scheduled: false,
    }
}

pub fn failed_check(name: &str) -> Check {
    check(name, CheckState::Failed)
}

/// The red check `test`.
pub fn job() -> Job {
    Job::new(JobSource::Ci(vec![failed_check("test")]))
}

fn origin() -> Destination {
    Destination::Remote("origin".into())
}

/// The user's pull request 1, from `topic` at `head` to `main` at `base`.
pub fn pull() -> Pull {
    Pull {
        number: PullNumber(1),
        title: "A change".into(),
        url: None,
        mine: true,
        author: Author::default(),
        protection: Default::default(),
        updated: Timestamp(0),
        branch: Branch::new("topic"),
        head: CommitId::new("head"),
        home: Home::Here(origin()),
        base: Branch::new("main"),
        base_head: CommitId::new("base"),
        from_default_branch: false,
        labels: Vec::new(),
        draft: false,
        approved: false,
        auto_merge: false,
        in_merge_queue: false,
        checks: Vec::new(),
    }
}

pub fn options() -> Options {
    Options { bound: 3, tasks: Task::DEFAULT.into(), batch: 7, ..Options::default() }
}

pub fn plan(pull: Pull, repairs: &[RepairTask], posts: &[PostTask]) -> Plan {
    Plan {
        target: Target::Pull(Box::new(pull)),
        destination: origin(),
        repairs: repairs.to_vec(),
        posts: posts.to_vec(),
        notes: Vec::new(),
        record: Box::default(),
        update: Default::default(),
    }
}

/// The work on [`pull`], before anything is done.
pub fn work() -> Work {
    Work::new(options(), "forge.invalid".into(), plan(pull(), &[], &[]), TreeId::new("tree"))
}

/// An agent's repair of [`pull`].
pub fn heal_commit(id: &str) -> HealCommit {
    HealCommit {
        id: CommitId::new(id),
        parent: pull().head,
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
    }
}

pub fn ci_log(text: &str) -> LogReading {
    let test_results = test_results::read(text);
    let symptom = symptom_of_log(text, &test_results);
    LogReading::Failure { log: Evidence::log("log", text), symptom, test_results }
}

pub fn conflicts(paths: &[&str]) -> Vec<Conflict> {
    paths.iter().map(|path| Conflict { path: path.to_string(), hunks: 1 }).collect()
}

pub fn own_comment(body: &str) -> Comment {
    let author = Author { is_me: true, ..Author::default() };
    Comment { id: CommentId::new(body), author, body: body.into(), url: None }
}

/// An open thread on `src/a`, by somebody with write access.
pub fn thread(body: &str) -> Thread {
    let author = Author { can_write: true, ..Author::default() };
    Thread {
        id: ThreadId::new(body),
        place: Place::File { path: "src/a".into(), line: Some(1), side: Side::Head },
        resolved: false,
        anchor: None,
        comments: vec![Comment { author, ..own_comment(body) }],
    }
}

pub fn item(action: Action) -> ThreadItem {
    let card = Card {
        thread: 1,
        priority: Priority::P2,
        action,
        request: String::new(),
        if_ignored: String::new(),
        plan: String::new(),
        evidence: String::new(),
        command: None,
        differs_from_suggestion: false,
    };
    ThreadItem {
        thread: thread("Why?"),
        card,
        decision: Decision::Take(action),
        response: None,
        is_applied: false,
    }
}
