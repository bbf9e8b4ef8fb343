//! A heal of three pull requests that is killed at a chosen point of its progress, and resumed.
//!
//! The product has no hooks for this. A *tick* is a point that can be seen from outside: before and
//! after each run of git or of the gate, inside the agent's edit, inside the remote as it takes a
//! push, and at each answer of the forge. Ticks are counted, never timed, so a point is the same
//! on any machine.

mod choices;
mod points;

use std::{
    fs::File,
    io::Write,
    path::Path,
    sync::{Arc, Mutex},
};

use pacts::heal::UpdateStyle;
use rustix::process::Signal;
use serde_json::Value;

pub use self::{
    choices::Choice,
    points::{Orphan, Point, chosen},
};
use crate::{
    binary::{Background, Ran, Run, eventually},
    forge::Fixture,
    github::{Github, ORIGIN},
    heal::{HealFixture, failed, passed},
    programs::running_in,
};

/// Each with the agent calls that it takes, in the order of their numbers.
const PULLS: [(&str, usize); 3] = [("conflicting", 1), ("red", 2), ("both", 1)];

/// What it leaves when cut short would show in the final tree, and so would a second pass.
const AGENT: &str = r#"
note "agents-$CRASH_RUN" "$(branch)"; cat > /dev/null
tick "agent begins"
echo half > "src/half-$$"; echo pass >> src/passes
tick "agent edits"
rm "src/half-$$"
if grep -qs bug src/first; then echo fine > src/first; else mend; fi
tick "agent ends""#;

const GATE: &str = r#"tick "gate begins"; tests; code=$?; tick "gate ends"; exit $code"#;

const GIT: &str = r#"
for word; do
  case $previous in -c | -C | --git-dir | --work-tree) ;; *) [[ $word = -* ]] || break ;; esac
  previous=$word
done
[[ $* != *--dry-run* ]] || word=dry-run
tick "before $word"; git "$@"; code=$?; tick "after $word"; exit $code"#;

/// An uninterrupted heal, which every interrupted one must equal.
pub struct Reference {
    pub jobs: usize,
    pub ticks: Vec<String>,
    /// The arguments of `rituals`.
    words: String,
    outcome: String,
}

impl Reference {
    pub fn new(jobs: usize, update: UpdateStyle) -> Self {
        let mut heal = Heal::new();
        let words = format!("cast heal.mine --jobs {jobs} --update {update}");
        let ran = heal.run(&words, None, Orphan::GoesOn).unwrap();
        assert_eq!(heal.agent_calls(), PULLS.map(|(_, calls)| calls), "{}", ran.exits(0).stdout);
        let fixture = &heal.fixture;
        assert_eq!(fixture.file("conflicting", "src/conflicting"), "ours\ntheirs");
        assert_eq!(fixture.file("red", "src/passes"), "pass\npass");
        assert_eq!(
            [fixture.file("red", "src/code"), fixture.file("both", "src/code")],
            ["fix", "fix"]
        );

        let is_merged = fixture.tip("conflicting", "%P").contains(' ');
        assert_eq!(is_merged, update == UpdateStyle::Merge);

        let outcome = heal.outcome();
        assert!(outcome.starts_with("reruns: 1\n"), "{outcome}");
        assert_eq!(outcome.matches("pushes: 1\n").count(), PULLS.len(), "{outcome}");
        let ticks = heal.noted("ticks").into_iter();
        let ticks = ticks.map(|line| line.split_once(' ').unwrap().1.to_owned()).collect();
        Self { jobs, ticks, words, outcome }
    }

    /// Kills a heal at `point` and resumes it. Panics unless it ends as this one did.
    pub fn survives(&self, point: Point) {
        let mut heal = Heal::new();
        let checkout = heal.fixture.checkout();
        let ended = heal.run(&self.words, Some(point.tick), point.orphan);
        if ended.is_some() {
            // Reads that run side by side may share a call to git, so a run can be a little shorter.
            let last = heal.noted("ticks").len();
            let is_just_past_the_end = (last + 1..last + 10).contains(&point.tick);
            assert!(is_just_past_the_end, "{point:?} was never reached: {ended:?}");
            return self.survives(Point { tick: last, ..point });
        }
        let place = format!("{point:?}, {:?}, in `{}`", heal.noted("reached"), self.words);
        println!("killed at {place}");

        let (mut again, mut paid) = (point.again, 0);
        let ran = loop {
            let journaled = heal.journaled_agent_calls();
            paid += heal.agent_calls().iter().sum::<usize>();
            let ended = heal.run("cast --continue", again.take(), point.orphan);
            for (at, made) in heal.agent_calls().into_iter().enumerate() {
                let (branch, needed) = PULLS[at];
                let left = needed - journaled[at];
                assert!(made == left || (made < left && ended.is_none()), "{place}: {branch}");
            }
            if let Some(ran) = ended {
                break ran;
            }
        };
        assert_eq!(ran.code, Some(0), "{place}\n{}{}", ran.stdout, ran.stderr);
        assert_eq!(running_in(heal.fixture.scratch), [""; 0], "{place}");
        assert_eq!(heal.outcome(), self.outcome, "{place}\n{}", ran.stdout);
        assert_eq!(heal.fixture.checkout(), checkout, "{place}");
        assert!(!ran.stdout.contains("differs from the journal"), "{place}\n{}", ran.stdout);

        // A kill costs at most the calls that were under way, and the report counts those too.
        paid += heal.agent_calls().iter().sum::<usize>();
        let needed: usize = PULLS.iter().map(|(_, calls)| calls).sum();
        let report = ran.result();
        let reported = usize::try_from(report["agent_calls"].as_u64().unwrap()).unwrap();
        let most = needed + self.jobs * (heal.runs - 1);
        assert!((paid..=most).contains(&reported), "{place}: {paid} made, {reported} reported");
        let outcomes = report["pulls"].as_array().unwrap().iter().map(|row| &row["outcome"]);
        assert_eq!(outcomes.collect::<Vec<_>>(), ["healed"; 3], "{place}\n{}", ran.stdout);
    }
}

struct Heal {
    fixture: HealFixture<Github<'static>>,
    runs: usize,
    /// The current run and the tick to stop at, for the forge's thread.
    aim: Arc<Mutex<(usize, Option<usize>)>>,
}

impl Heal {
    fn new() -> Self {
        let fixture = HealFixture::github();
        fixture.conflicting("conflicting");
        // A rebase has a commit left to apply after the conflict.
        fixture.set_check(&fixture.advance("conflicting", &[("src/more", "")]), &passed("test"));
        let checks = [failed("flaky").workflow("other"), failed("test")];
        fixture.pull_with("red", &[("src/first", "bug\n"), ("src/code", "bug\n")], &checks);
        fixture.pull_with("both", &[("src/both", "ours\n"), ("src/code", "bug\n")], &checks[1..]);
        fixture.advance("main", &[("src/both", "theirs\n")]);
        fixture.set("cabinet.ci.jobs.flaky.rerun = true");
        // Once any job is named, only named ones are repaired.
        fixture.set("cabinet.ci.jobs.test.rerun = false");
        Self::counting_ticks(fixture)
    }

    fn counting_ticks(fixture: HealFixture<Github<'static>>) -> Self {
        fixture.scratch.git(ORIGIN, &["config", "core.logAllRefUpdates", "true"]);
        fixture.set("sandbox.variables = ['CRASH_*']");

        let scripts = [
            ("shared/bin/agent".to_owned(), AGENT),
            ("shared/bin/check".to_owned(), GATE),
            ("shared/ticking/git".to_owned(), GIT),
            (format!("{ORIGIN}/hooks/reference-transaction"), r#"tick "remote has $1""#),
        ];
        for (path, body) in scripts {
            fixture.script(&path, &format!("{}{body}", include_str!("crash/ticks.sh")));
        }
        let shared = fixture.scratch.path("shared");
        let aim = Arc::<Mutex<(usize, Option<usize>)>>::default();
        let aimed = aim.clone();
        fixture.before_each_answer(move |request| {
            let (run, at) = *aimed.lock().unwrap();
            let what = if request.path.contains("/rerun") { "has rerun" } else { "answers" };
            tick(&shared, run, at, &format!("forge {what}"));
        });
        Self { fixture, runs: 0, aim }
    }

    /// Runs `rituals`, and kills it at that tick. `None` if it was killed.
    fn run(&mut self, words: &str, at: Option<usize>, orphan: Orphan) -> Option<Ran> {
        self.runs += 1;
        *self.aim.lock().unwrap() = (self.runs, at);
        let mut command = self.fixture.rituals(words);
        command.env("CRASH_RUN", self.runs.to_string()).env("CRASH_ORPHAN", format!("{orphan:?}"));
        // Counting git's ticks is slow, and a resume that is left to finish has no use for them.
        if at.is_some() || self.runs == 1 {
            let (_, path) = self.fixture.env.iter().rfind(|(name, _)| name == "PATH").unwrap();
            let ticking = self.fixture.scratch.path("shared/ticking");
            command.env("PATH", format!("{}:{path}", ticking.display()));
        }
        let mut cast = Background::start(command.env("CRASH_AT", at.unwrap_or(0).to_string()));
        if at.is_some() {
            let reached = || !self.noted("reached").is_empty();
            // One long wait could run out on a busy machine, so each is for some progress.
            while !reached() && cast.child.try_wait().unwrap().is_none() {
                let ticks = self.noted("ticks").len();
                let mut has_ended = || cast.child.try_wait().unwrap().is_some();
                eventually(|| reached() || self.noted("ticks").len() > ticks || has_ended());
            }
            if reached() {
                cast.signal(Signal::KILL);
                self.fixture.scratch.write(format!("shared/killed-{}", self.runs), "");
                return None;
            }
        }
        Some(cast.wait())
    }

    /// What was noted in the latest run.
    fn noted(&self, name: &str) -> Vec<String> {
        self.fixture.noted(&format!("{name}-{}", self.runs))
    }

    /// Those that began in the latest run, for each pull request.
    fn agent_calls(&self) -> [usize; 3] {
        let calls = self.noted("agents");
        PULLS.map(|(branch, _)| calls.iter().filter(|noted| *noted == branch).count())
    }

    /// Those whose result the journal holds, for each pull request.
    fn journaled_agent_calls(&self) -> [usize; 3] {
        let log = |args: &[&str]| self.fixture.scratch.rituals(args).run().exits(0).result();
        // A program that the cast had only just forked holds the cast's lock until it starts.
        eventually(|| log(&["log", "--json"])[0]["state"] != "running");
        let casts = log(&["log", "--json"]);
        assert_eq!(casts[0]["state"], "killed", "after {:?}", self.noted("reached"));
        let cast = log(&["log", "--json", casts[0]["id"].as_str().unwrap()]);
        let items = |list: &Value| list.as_array().unwrap().clone();
        ["#1", "#2", "#3"].map(|label| {
            let child = items(&cast["children"]).into_iter().filter(|it| it["label"] == label);
            let steps = child.flat_map(|child| items(&child["steps"]));
            let calls = steps.flat_map(|step| items(&step["calls"]));
            calls.filter(|call| call["medium"] == "coding" && !call["result"].is_null()).count()
        })
    }

    /// What the forge holds and what was kept, without the hashes that the time of day goes into.
    fn outcome(&self) -> String {
        let left = self.fixture.bash(&format!(
            r#"git for-each-ref --format='%(refname:rstrip=1) %(tree)' refs/rituals; find .git -name '*.lock'
            cd ../{ORIGIN}; find . -name '*.lock'; git for-each-ref --format='%(refname) %(tree)'
            for branch in {branches}; do
              echo "$branch pushes: $(grep -c '' logs/refs/heads/$branch)"
              git log --topo-order --format='%T %s' $branch
            done"#,
            branches = PULLS.map(|(branch, _)| branch).join(" "),
        ));
        let requests = self.fixture.requests();
        let reruns = requests.iter().filter(|request| request.path.contains("/rerun")).count();
        format!("reruns: {reruns}\n{left}")
    }
}

/// The forge's side of `tick` in `crash/ticks.sh`.
fn tick(shared: &Path, run: usize, at: Option<usize>, name: &str) {
    let file = |name: &str| shared.join(format!("{name}-{run}"));
    let line = format!("{} {name}", uuid::Uuid::new_v4());
    let mut ticks = File::options().create(true).append(true).open(file("ticks")).unwrap();
    ticks.write_all(format!("{line}\n").as_bytes()).unwrap();
    let ticks = std::fs::read_to_string(file("ticks")).unwrap();
    if at.is_some_and(|at| ticks.lines().nth(at - 1) == Some(&line)) {
        std::fs::write(file("reached"), format!("{name}\n")).unwrap();
        eventually(|| file("killed").exists());
    }
}
