//! Has tests written for the changed lines that none runs.

mod report;

use std::{collections::BTreeMap, path::Path};

use pacts::prelude::*;

use self::report::{Gap, Report};
use super::editing::{Bound, Setback, checked_by, edit, no_command, say_spent};

const WRITE: &str = "\
Some lines that were changed here are run by no test. Write tests for them. A test must fail if the \
behaviour breaks: running a line is not enough. Write each as its neighbours are written. If the \
coverage command itself fails, repair that first.

Do not test code that nothing can permissions, and remove it only if it is listed as to be removed. If \
all that you leave uncovered in a file is such code, put a line `dead: PATH: WHY` in your reply, \
and the developer will decide.";

/// Write tests for the changed lines that none runs
///
/// Reads diff-cover's report or an lcov file. Works in your checkout, and commits nothing.
#[derive(clap::Args)]
pub struct CoverDiff {
    #[command(flatten)]
    limit: Bound,

    /// With lcov, what the branch left [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
}

impl Ritual for CoverDiff {
    const NAME: &'static str = "cover_diff";
    type First = Measure;

    fn first(self) -> Measure {
        Measure(Work { left: self.limit.bound, base: self.base, ..Work::default() })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    lcov: Option<String>,
    /// By folder, the kind of test that a gap there wants.
    rules: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Work {
    left: u32,
    base: Option<String>,
    edited: bool,
    /// By file, why the agent takes its uncovered lines for dead code.
    dead: BTreeMap<String, String>,
    rulings: BTreeMap<String, Ruling>,
}

/// What the operator wants done with a file's dead code.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Ruling {
    Remove,
    Test,
    Leave,
}

impl Work {
    fn ruling(&self, gap: &Gap) -> Option<Ruling> {
        self.rulings.get(&gap.path).copied()
    }
}

#[derive(Serialize)]
pub struct Coverage {
    covered: bool,
    remaining: Vec<Gap>,
    dead: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Measure(Work);

impl Step for Measure {
    type Exits = (Weigh,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let (Self(work), Settings { lcov, .. }) = (self, cast.settings("cover_diff")?);
        let command = cast.project().tasks.coverage.as_ref();
        let command = command.ok_or_else(|| no_command(cast, "coverage", "coverage", "cabinet"))?;
        cast.hold_checkout()?;
        let report = Report::make(cast, command, lcov, work.base.clone()).await?;
        if !work.edited && !report.run.passed() && report.gaps.is_empty() {
            return Err(Failure::failed(format!("`{command}` fails, and names no uncovered line"))
                .hint("make it pass first, perhaps with `rituals cast fix_tests`"));
        }
        next(Weigh { work, report, setback: None })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Weigh {
    work: Work,
    report: Report,
    setback: Option<Setback>,
}

impl Step for Weigh {
    type Exits = (WriteTests, Done<Coverage>);

    async fn run(mut self, cast: &Cast) -> Outcome<Self> {
        let Self { work, report: Report { gaps, run }, .. } = &mut self;
        work.dead.retain(|path, _| gaps.iter().any(|gap| gap.path == *path));
        for gap in gaps.iter() {
            if let Some(why) = work.dead.get(&gap.path)
                && work.ruling(gap).is_none()
                && work.left > 0
            {
                work.rulings.insert(gap.path.clone(), ask(cast, gap, why).await?);
            }
        }
        let covered = gaps.is_empty() && run.passed();
        let all_left =
            !gaps.is_empty() && gaps.iter().all(|gap| work.ruling(gap) == Some(Ruling::Leave));
        if !covered && !all_left && work.left > 0 {
            return next(WriteTests(self));
        }
        if !run.passed() {
            cast.say(format!("`{}` still fails", run.command));
        }
        if all_left {
            cast.say("only the lines that you chose to leave are uncovered");
        } else if !covered {
            say_spent(cast, "the coverage check is not met");
        }
        let coverage = Coverage { covered, remaining: self.report.gaps, dead: self.work.dead };
        if covered { done(coverage) } else { gave_up(coverage) }
    }
}

async fn ask(cast: &Cast, gap: &Gap, why: &str) -> Result<Ruling> {
    let question = format!("The agent takes {gap} for dead code: {why}\nWhat is to be done?");
    let answer = cast.decide(question).options(["remove", "test", "leave"]).default("leave");
    Ok(match answer.await?.as_str() {
        "remove" => Ruling::Remove,
        "test" => Ruling::Test,
        _ => Ruling::Leave,
    })
}

#[derive(Serialize, Deserialize)]
pub struct WriteTests(Weigh);

impl Step for WriteTests {
    type Exits = (Measure, Weigh);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Weigh { mut work, report, setback } = self.0;
        let prompt = prompt(cast, &work, &report)?;
        let reply = edit(cast, "cover the changed lines", prompt, setback.as_ref()).await?;
        work.left -= 1;
        work.edited |= reply.edited;
        // After an undo, the lines that its tests covered are gaps again, and they are not dead.
        if reply.refused.is_none() {
            work.dead.extend(reply.text.lines().filter_map(dead_code));
        }
        match Setback::of(reply) {
            None => next(Measure(work)),
            setback => next(Weigh { work, report, setback }),
        }
    }
}

fn prompt(cast: &Cast, work: &Work, Report { gaps, run }: &Report) -> Result<Prompt> {
    let Settings { rules, .. } = cast.settings("cover_diff")?;
    let folder_of = |gap: &Gap| {
        let path = Path::new(".").join(&gap.path);
        let around = rules.keys().filter(|folder| path.starts_with(Path::new(".").join(folder)));
        around.max_by_key(|folder| Path::new(".").join(folder).components().count())
    };
    let mut task = WRITE.to_owned();
    for (folder, rule) in &rules {
        if gaps.iter().any(|gap| folder_of(gap) == Some(folder)) {
            task += &format!(
                "\n\nA gap under `{folder}`, unless a deeper folder is named, wants: {rule}"
            );
        }
    }
    let mut prompt = checked_by(cast, &task, &[&run.command]);
    for (ruling, label) in [
        (None, "Lines that no test runs"),
        (Some(Ruling::Test), "Lines that the developer says are not dead, to be tested"),
        (Some(Ruling::Remove), "Dead code, to be removed"),
    ] {
        let ruled = gaps.iter().filter(|gap| work.ruling(gap) == ruling);
        let listed: Vec<_> = ruled.map(Gap::to_string).collect();
        prompt
            .evidence
            .extend((!listed.is_empty()).then(|| Evidence::text(label, listed.join("\n"))));
    }
    prompt.evidence.extend((!run.passed()).then(|| Evidence::from(run)));
    Ok(prompt)
}

/// The path and the reason on a line `dead: PATH: WHY`, which may be marked up as code or an item.
fn dead_code(line: &str) -> Option<(String, String)> {
    let line = line.replace('`', "");
    let (path, why) =
        line.trim_start_matches(['-', ' ']).strip_prefix("dead: ")?.split_once(": ")?;
    Some((path.to_owned(), why.trim().to_owned()))
}
