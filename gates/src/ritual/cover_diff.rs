//! Has an agent write tests for the changed lines that no test runs.

use std::collections::BTreeMap;

use pacts::{
    checkout_rituals::{
        CheckoutNotice, CoverMove, CoverProgress, CoverSettings, CoverageGap, CoverageReport,
        DeadCodeChoice, EditTask, Script, Setback,
    },
    prelude::*,
};

use super::editing::{Bound, choose, edit, rules, run_check, run_script, say};

const DEAD_CODE_OPTIONS: [(&str, DeadCodeChoice); 3] = [
    ("remove", DeadCodeChoice::Remove),
    ("test", DeadCodeChoice::Test),
    ("leave", DeadCodeChoice::Leave),
];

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
        let calls_left = self.limit.bound;
        Measure(CoverProgress { calls_left, base: self.base, ..CoverProgress::default() })
    }
}

#[derive(Serialize)]
pub struct Coverage {
    covered: bool,
    remaining: Vec<CoverageGap>,
    dead: BTreeMap<String, String>,
    /// What the guard wants a person to look at in the agent's edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held: Vec<Finding>,
}

/// Runs the coverage command, and finds the gaps in what it printed or in its lcov file.
#[derive(Serialize, Deserialize)]
pub struct Measure(CoverProgress);

impl Step for Measure {
    type Exits = (Weigh,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(progress) = self;
        let settings: CoverSettings = cast.settings(CoverDiff::NAME)?;
        let command = rules(cast).coverage_command(cast.project())?;
        cast.hold_checkout()?;

        let started = run_script(cast, Script::Now).await?.text();
        let run = run_check(cast, &command).await?;
        let gaps = match rules(cast).printed_gaps(&run) {
            Some(gaps) => gaps,
            None => {
                let compare = Script::CompareLcov {
                    file: settings.lcov.as_deref(),
                    base: progress.base.as_deref(),
                    since: &started,
                };
                let comparison = run_script(cast, compare).await?;
                rules(cast).lcov_gaps(&run, &comparison)?
            }
        };
        let report = CoverageReport { gaps, run };
        rules(cast).check_coverable(&progress, &report)?;
        next(Weigh { progress, report, setback: None })
    }
}

/// Asks the user about dead code, and then either ends or has more tests written.
#[derive(Serialize, Deserialize)]
pub struct Weigh {
    #[serde(rename = "work")]
    progress: CoverProgress,
    report: CoverageReport,
    setback: Option<Setback>,
}

impl Weigh {
    fn into_result(self, covered: bool) -> Coverage {
        let CoverProgress { dead, held, .. } = self.progress;
        Coverage { covered, remaining: self.report.gaps, dead, held }
    }
}

impl Step for Weigh {
    type Exits = (WriteTests, Done<Coverage>);

    async fn run(mut self, cast: &Cast) -> Outcome<Self> {
        loop {
            match rules(cast).next_cover_move(&mut self.progress, &self.report) {
                CoverMove::AskAboutDeadCode { gap, reason } => {
                    let path = gap.path.clone();
                    let question = CheckoutNotice::AskAboutDeadCode { gap, reason };
                    let choice = choose(cast, &question, DEAD_CODE_OPTIONS).await?;
                    self.progress.choices.insert(path, choice);
                }
                CoverMove::WriteTests => return next(WriteTests(self)),
                CoverMove::Finish if !self.progress.held.is_empty() => {
                    say(cast, &CheckoutNotice::PassesWithHeldEdits);
                    return gave_up(self.into_result(false));
                }
                CoverMove::Finish => return done(self.into_result(true)),
                CoverMove::GiveUp(notices) => {
                    for notice in &notices {
                        say(cast, notice);
                    }
                    return gave_up(self.into_result(false));
                }
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct WriteTests(Weigh);

impl Step for WriteTests {
    type Exits = (Measure, Weigh);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Weigh { mut progress, report, setback } = self.0;
        let settings = cast.settings(CoverDiff::NAME)?;
        let task = EditTask::Cover { settings: &settings, progress: &progress, report: &report };
        let reply = edit(cast, task, setback.as_ref()).await?;
        match rules(cast).record_cover_reply(&mut progress, reply) {
            None => next(Measure(progress)),
            setback => next(Weigh { progress, report, setback }),
        }
    }
}
