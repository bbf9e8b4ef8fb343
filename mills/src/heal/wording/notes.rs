//! Notes, as a person reads them.

use pacts::{
    failure::Failure,
    forge::{Lack, TextRule, Unread},
    heal::{
        Accomplishment, Activity, AllClear, Authorship, BlockReason, BrokenRule, CiState, JobName,
        KeptWork, MergeReason, NotPushedReason, Note, PlannedTask, PostTask, SkipReason,
        StaleReason, Tool, UpdateBot, WaitReason,
    },
    project::Task,
    text::{count, shell_word},
};

use super::{
    checks, holds, job, place, repair_subject,
    stops::{needs_you, output, stop_reason},
};

/// What was done, on one line, and then each other note on lines of its own.
pub fn notes(notes: &[Note]) -> String {
    let mut done = Vec::new();
    let mut lines = Vec::new();
    for each in notes {
        match each {
            Note::Did(_) => done.push(note(each)),
            _ => lines.push(note(each)),
        }
    }
    if !done.is_empty() {
        lines.insert(0, done.join("; "));
    }
    lines.join("\n")
}

pub fn note(note: &Note) -> String {
    match note {
        Note::Planned(task) => planned(task),
        Note::Did(done) => accomplishment(done),
        Note::Clear(clear) => all_clear(clear),
        Note::Ci(state) => ci_state(state),
        Note::Waiting(reason) => wait_reason(reason),
        Note::Skipped(reason) => skip_reason(reason),
        Note::Blocked(reason) => block_reason(reason),
        Note::StoodDown { reason, reply, kept } => {
            let mut lines = vec![stop_reason(reason)];
            lines.extend(reply.as_deref().map(agent_reply));
            lines.extend(kept.as_ref().map(kept_work));
            lines.join("\n")
        }
        Note::GaveUpEarlier(earlier) => format!(
            "an earlier cast gave up, and nothing has changed; --retry tries again\n{}",
            earlier.report
        ),
        Note::ReportOfChild(stored) => stored.report.clone(),
        Note::NotPushed { reason, kept } => not_pushed(reason, kept),
        Note::SecondTry => "the branch moved during a first try".into(),
        Note::SetAside { reason, kept } => {
            format!("earlier work was set aside: {}\n{}", stale_reason(reason), kept_work(kept))
        }
        Note::KeptOnWorker(worker) => format!("that is on {worker}"),
        Note::Link(url) => url.clone(),
    }
}

/// Later lines are indented, so that none can pass for a line of ours.
pub(super) fn agent_reply(reply: &str) -> String {
    format!("the agent said: {}", reply.lines().collect::<Vec<_>>().join("\n  "))
}

pub fn kept_work(kept: &KeptWork) -> String {
    match kept {
        KeptWork::Commits { .. } => format!("the green work is kept: {}", command_to_see(kept)),
        KeptWork::Attempt { .. } => format!("the attempt is kept: {}", command_to_see(kept)),
    }
}

fn rejected_work(kept: &KeptWork) -> String {
    format!("you can still see it: {}", command_to_see(kept))
}

fn command_to_see(kept: &KeptWork) -> String {
    match kept {
        KeptWork::Commits { name, head } => {
            format!("git diff {} refs/rituals/{name}", head.short())
        }
        KeptWork::Attempt { name, is_merge: true } => {
            format!("git show --remerge-diff refs/rituals/{name}")
        }
        KeptWork::Attempt { name, .. } => format!("git show refs/rituals/{name}"),
    }
}

fn planned(task: &PlannedTask) -> String {
    match task {
        PlannedTask::Merge(reason) => planned_update("merge the base", reason),
        PlannedTask::Rebase(reason) => planned_update("rebase onto the base", reason),
        PlannedTask::RunGate => "a cast runs the gate, and repairs it if it is red".into(),
        PlannedTask::UseKeptWork(kept) => {
            format!("go on from an earlier cast's work\n{}", kept_work(kept))
        }
        PlannedTask::Rerun(name) => format!("rerun {}, which was cancelled", job(name)),
        PlannedTask::RerunOrRepair(name) => format!("rerun or repair {}", job(name)),
        PlannedTask::AddTests(name) => format!("add tests for {}", job(name)),
        PlannedTask::Repair(name) => format!("repair {}", job(name)),
        PlannedTask::Post(PostTask::Review) => "post a review".into(),
        PlannedTask::Post(PostTask::Answer(0)) => "answer what the review finds".into(),
        PlannedTask::Post(PostTask::Answer(threads)) => {
            format!("answer {}", count(*threads, "thread"))
        }
        PlannedTask::Post(PostTask::Guide) => "post a guide".into(),
    }
}

fn planned_update(verb: &str, reason: &MergeReason) -> String {
    match reason {
        MergeReason::BaseWasRepaired(names) => {
            format!("{verb}, which has since fixed {}", checks(names))
        }
        _ => format!("{verb}: {}", merge_reason(reason)),
    }
}

fn merge_reason(reason: &MergeReason) -> String {
    match reason {
        MergeReason::Conflicts(files) => format!("conflicts in {}", count(*files, "file")),
        MergeReason::BaseWasRepaired(names) => {
            format!("inherited: the base has since fixed {}", checks(names))
        }
        MergeReason::Behind => "the branch is behind".into(),
        MergeReason::MustBeUpToDate => "the forge merges only a branch that is up to date".into(),
        MergeReason::ForgeSeesConflict => "the forge sees a conflict".into(),
        MergeReason::ForgeCannotRebase => {
            "the forge merges only by rebasing, and cannot rebase these commits".into()
        }
        MergeReason::ParentWasRewritten => "its parent has been squashed or rewritten".into(),
        MergeReason::ParentWasHealed => "its parent has been repaired".into(),
    }
}

fn accomplishment(done: &Accomplishment) -> String {
    match done {
        Accomplishment::Merged { base, conflicts: 0, .. } => format!("merged {base}"),
        Accomplishment::Merged { base, conflicts, by } => {
            format!("merged {base}, resolving {}{}", count(*conflicts, "file"), with_tools(by))
        }
        Accomplishment::Rebased { base, conflicts, by, ranges } => {
            let mut text = format!("rebased onto {base}");
            if *conflicts > 0 {
                text += &format!(", resolving {}{}", count(*conflicts, "file"), with_tools(by));
            }
            let [old, new] =
                ranges.each_ref().map(|[start, end]| format!("{}..{}", start.short(), end.short()));
            format!("{text} (git range-diff {old} {new})")
        }
        Accomplishment::Repaired { job: name, by } => {
            format!("repaired {}{}", job(name), with_tools(by))
        }
        Accomplishment::RepairedGate { by } => format!("repaired the gate{}", with_tools(by)),
        Accomplishment::FixedByMerge(name) => format!("that cured {}", job(name)),
        Accomplishment::RewordedMessage => "reworded the commit's message for a hook".into(),
        Accomplishment::AddedTests => "added tests".into(),
        Accomplishment::AcceptedFindings(findings) => {
            format!("you accepted {}", count(*findings, "finding"))
        }
        Accomplishment::GuardNote(finding) => format!("note: {finding}"),
        Accomplishment::LoadedKeptWork { .. } => "took up the kept work".into(),
        Accomplishment::CarriedOver => "carried it over to the new head".into(),
        Accomplishment::GatePassed => "the gate is green".into(),
        Accomplishment::Pushed { commit, awaits_ci: true, .. } => {
            format!("pushed {}, and CI has yet to report", commit.short())
        }
        Accomplishment::Pushed { commit, .. } => format!("pushed {}", commit.short()),
        Accomplishment::MovedBranch(commit) => format!("now at {}", commit.short()),
        Accomplishment::OpenedPull => "opened a pull request, and CI has yet to report".into(),
        Accomplishment::MadeBranch => "merge this branch".into(),
        Accomplishment::PostedReview { findings } => {
            format!("posted a review with {}", super::tables::findings(*findings))
        }
        Accomplishment::ReviewWasThere => "its review was there already".into(),
        Accomplishment::NothingToReview => "there is nothing to review".into(),
        Accomplishment::PostedGuide => "posted a guide".into(),
        Accomplishment::Answered { threads } => format!("answered {}", count(*threads, "thread")),
        Accomplishment::Resolved { threads } => format!("resolved {}", count(*threads, "thread")),
        Accomplishment::CouldNotResolve => Lack::Resolving.to_string(),
        Accomplishment::FoundNothingToDo { threads } => {
            format!("found nothing to do in {}", count(*threads, "thread"))
        }
        Accomplishment::EndedUpdatesBy(bot) => {
            format!("{} no longer updates this branch by itself", bot_name(*bot))
        }
    }
}

fn bot_name(bot: UpdateBot) -> &'static str {
    match bot {
        UpdateBot::Dependabot => "Dependabot",
        UpdateBot::Renovate => "Renovate",
    }
}

/// ` with cargo and mergiraf`, to follow what was done. Empty if no tool helped.
fn with_tools(by: &Authorship) -> String {
    if by.tools.is_empty() {
        return String::new();
    }
    let names = by.tools.iter().map(|tool| match tool {
        Tool::SavedResolution => "an earlier resolution".to_owned(),
        Tool::MergeRules => "the built-in rules".to_owned(),
        Tool::Mergiraf => "mergiraf".to_owned(),
        Tool::PackageManager(manager) => manager.to_string(),
        Tool::Suggestion => "a reviewer's suggestion".to_owned(),
        Tool::Formatter => "the formatter".to_owned(),
        Tool::Linter => "the linter's own fixes".to_owned(),
    });
    let with = if by.agent_was_called { "with the help of" } else { "with" };
    format!(" {with} {}", names.collect::<Vec<_>>().join(" and "))
}

fn all_clear(clear: &AllClear) -> String {
    match clear {
        AllClear::CiIsGreen => "CI is green".into(),
        AllClear::GreenAsFarAsRead(unread) => {
            let unread = unread.iter().map(|part| match part {
                Unread::OtherAppsChecks => "other apps' checks",
                Unread::BaseRules => "the rules of the base",
            });
            format!("green, but the token may not read {}", unread.collect::<Vec<_>>().join(" or "))
        }
        AllClear::RedButNotCounted(names) => format!("red, but not counted: {}", checks(names)),
        AllClear::UnfinishedButNotCounted(names) => {
            format!("unfinished, but not counted: {}", checks(names))
        }
        AllClear::OnlyCoverageIsRed => "only coverage checks are red".into(),
        AllClear::Draft => "a draft gets merge and ci only".into(),
        AllClear::NothingIsDue => "nothing is due".into(),
        AllClear::AlreadyReviewed => {
            "it has been reviewed; --focus or --base gives it another look".into()
        }
        AllClear::AlreadyPushed => "it is pushed already".into(),
        AllClear::NoChanges => "there is nothing to review: no commit changes the base".into(),
    }
}

pub(super) fn ci_state(state: &CiState) -> String {
    match state {
        CiState::NotReported => "no check that counts has reported yet".into(),
        CiState::Expected(names) => format!("yet to report: {}", checks(names)),
        CiState::Running(names) => format!("still running: {}", checks(names)),
        CiState::Cancelled(names) => format!("cancelled: {}", checks(names)),
        CiState::RunningAgain(name) => format!("{} is running again", job(name)),
        CiState::RerunMustWait(name) => {
            format!("{} can run again only when the rest of its run has ended", job(name))
        }
        CiState::MayBeFlaky(name) => {
            format!(
                "{} is red, and was not seen to fail here; a push or a later cast runs it again",
                job(name)
            )
        }
        CiState::BaseIsRunning(names) => format!(
            "inherited: the base failed {} too, and CI is still running on its newest commit",
            checks(names)
        ),
    }
}

fn wait_reason(reason: &WaitReason) -> String {
    match reason {
        WaitReason::MergeNotAsked(MergeReason::Behind) => "behind its base".into(),
        WaitReason::MergeNotAsked(reason) => {
            format!("{}; merging was not asked for", merge_reason(reason))
        }
        WaitReason::RulesAreHidden => "behind a protected base, whose rules only administrators \
             can read; `heal.merge_when = \"behind\"` keeps it up to date"
            .into(),
        WaitReason::ForgeIsUndecided => {
            "the forge has not yet worked out whether it can be merged".into()
        }
        WaitReason::ForgeOnlyRebases => "the forge merges only by rebasing, which a merge of the \
             base does not help; `--update rebase` rebases it"
            .into(),
        WaitReason::LocalBranchNeedsRebase { branch, old, new } => format!(
            "your local branch still has the old commits; to update it, run \
             `git rebase --onto {} {} {}`",
            new.short(),
            old.short(),
            shell_word(branch.as_str())
        ),
        WaitReason::RepairNotAsked(JobName::Gate) => {
            "the gate was not run on the branch as it was".into()
        }
        WaitReason::RepairNotAsked(name) => {
            format!("red: {}; repairs were not asked for", job(name))
        }
        WaitReason::StackedOn(parent) => {
            format!("look again after {parent}, on which it is stacked")
        }
        WaitReason::ParentIsPaused => "it waits for the paused pull request in its stack".into(),
        WaitReason::BotResolvesConflicts(bot) => {
            format!("it has conflicts, which {} resolves by itself", bot_name(*bot))
        }
        WaitReason::ThreadsSkipped(threads) => {
            format!("you skipped {}; --retry asks again", count(*threads, "thread"))
        }
        WaitReason::Paused(pause) => format!("paused: {pause}"),
        WaitReason::MayBeFlaky => {
            "it failed and then passed on the same files, so it may be flaky".into()
        }
        WaitReason::LocalBranchHasOwnCommits => {
            "your local branch was left where it is: it has commits of its own".into()
        }
        WaitReason::LocalBranchNotMoved(failure) => {
            format!("your local branch was left where it is: {failure}")
        }
        WaitReason::TasksLeft(tasks) => {
            let tasks: Vec<_> = tasks.iter().map(Task::to_string).collect();
            format!("left for a later cast: {}", tasks.join(", "))
        }
        WaitReason::PostHeldBack(Task::Guide) => "no guide: --no-push was given".into(),
        WaitReason::PostHeldBack(_) => "not reviewed: --no-push was given".into(),
        WaitReason::PostsNeedAuthorsToken => {
            "reviews, answers and guides need a worker with the author's own token".into()
        }
        WaitReason::GuideWaitsForGreen => "the guide waits until the branch is green".into(),
        WaitReason::RepliesAreKept => "the replies are kept, for a later cast to post".into(),
        WaitReason::ThreadsLeft { threads, parked, attended } => {
            let mut text = format!("{} left to answer", count(*threads, "thread"));
            if *parked > 0 {
                text += &format!(", {parked} parked until the head or the thread changes");
            }
            if !attended {
                text += "; cast from a terminal";
            }
            text
        }
        WaitReason::ThreadsNeedYou(threads) => {
            format!("{} to answer; cast from a terminal", count(*threads, "thread"))
        }
        WaitReason::NotFixed { place: at, reply } => {
            format!("{} is not fixed; {}", place(at), agent_reply(reply))
        }
        WaitReason::ReviewNotPosted => "not posted; --post posts a review without asking".into(),
        WaitReason::RepairIsOpen(base) => format!("it repairs {base}, and waits to be merged"),
        WaitReason::CiTookTooLong => "CI gave no verdict in time".into(),
        WaitReason::WorkIsKept(kept) => kept_work(kept),
        WaitReason::Rejected(kept) => {
            format!("rejected, and it will not come back\n{}", rejected_work(kept))
        }
        WaitReason::HintIsStored => "the next cast tries again, with your hint".into(),
        WaitReason::Reverted(commit) => {
            format!("reverted in {}, and it will not come back", commit.short())
        }
        WaitReason::MovedBack { to, kept, is_on_local_branch } => {
            let to = to.short();
            let mut text = format!(
                "moved back to {to}, and the heal will not come back\n{}",
                rejected_work(kept)
            );
            if *is_on_local_branch {
                text += &format!(
                    "\nyour local branch still has the heal, and a push would bring it back; \
                     if it has nothing newer, run `git reset --keep {to}` on it"
                );
            }
            text
        }
        WaitReason::ConflictsAgain(files) => {
            format!("the base now conflicts in {}; the next cast merges it", count(*files, "file"))
        }
        WaitReason::AlreadyTakenBack => "you have said no to it already".into(),
    }
}

fn stale_reason(reason: &StaleReason) -> String {
    match reason {
        StaleReason::Conflicts(paths) => {
            format!("it conflicts with what was pushed since, in {}", paths.join(", "))
        }
        StaleReason::NotGreen(Some(failure)) => {
            format!("`{}` fails on it now:\n{}", failure.command, output(failure))
        }
        StaleReason::NotGreen(None) => "it no longer passes as it is".into(),
        StaleReason::BaseChanged => "it was made for another base".into(),
        StaleReason::HistoryChanged => {
            "it is a rebase, and the branch's history has changed".into()
        }
        StaleReason::MergeWasChosen => "it is a rebase, and you have asked for a merge".into(),
        StaleReason::NotNeeded => "the branch no longer needs it".into(),
        StaleReason::NewHint => "you have given a hint since".into(),
    }
}

fn skip_reason(reason: &SkipReason) -> String {
    match reason {
        SkipReason::SomebodyElses(login) => {
            format!("it is somebody else's; `--author {}` heals it", shell_word(login))
        }
        SkipReason::Labelled(label) => format!("labelled {label}"),
        SkipReason::InMergeQueue => "it is in the merge queue".into(),
        SkipReason::BranchIsABase => "its branch is a base, and a base is never pushed to".into(),
        SkipReason::ForkIsReadOnly(fork) => {
            format!("its branch is in the fork {fork}, which you may not push to")
        }
        SkipReason::ForkHasNoRemote(fork) => {
            format!("its branch is in the fork {fork}; add that as a git remote to heal it")
        }
        SkipReason::BranchDeleted => "its branch has been deleted".into(),
        SkipReason::NoSharedHistory => "it shares no history with its base".into(),
        SkipReason::UncommittedChanges => {
            "it is checked out with uncommitted changes; commit or stash them".into()
        }
        SkipReason::UnpushedCommits => {
            "your local branch has unpushed commits; push them first".into()
        }
        SkipReason::AnotherCastHasIt => "another cast is working on it".into(),
        SkipReason::LeftOutByUser => "you left it out".into(),
        SkipReason::NoLongerOpen => "it is no longer open".into(),
        SkipReason::BaseChanged(base) => format!("its base is now {base}"),
        SkipReason::RepairWasClosed(None) => "its pull request has been closed".into(),
        SkipReason::RepairWasClosed(Some(kept)) => format!(
            "its repair was closed, and no other is offered until it moves\n{}",
            kept_work(kept)
        ),
        SkipReason::FixBranchExists(branch) => {
            format!("the branch {branch} exists, with no open pull request of yours")
        }
        SkipReason::BaseWasRepaired => "the base has changed the same lines meanwhile".into(),
    }
}

fn block_reason(reason: &BlockReason) -> String {
    match reason {
        BlockReason::Error(activity, failure) => error(activity, failure),
        BlockReason::Unreadable(why) => format!("could not be read: {why}"),
        BlockReason::RepairUnreadable(number, why) => {
            format!("{number} may repair it, and could not be read: {why}")
        }
        BlockReason::CommitMissing(commit) => {
            format!("the remote would not hand over commit {}", commit.short())
        }
        BlockReason::ChecksNeedYou(names) => format!("needs you: {}", checks(names)),
        BlockReason::StayCancelled(name) => {
            format!("cancelled, and only you can start it again: {}", job(name))
        }
        BlockReason::BreaksRule(rule) => {
            format!("{}\nif you may bypass that rule, give --retry", broken_rule(rule))
        }
        BlockReason::PushWasRefused(why) => {
            format!("an earlier cast's work could not be pushed; --retry makes it again\n{why}")
        }
        BlockReason::BaseFailsToo(names) => {
            format!("inherited: the base fails {} too", checks(names))
        }
        BlockReason::NoCoverageCommand(name) => format!(
            "{} wants more tests; set `coverage` under [cabinet] to have them written",
            job(name)
        ),
        BlockReason::PullNotOpened(branch, failure) => format!(
            "{branch} is pushed, but its pull request could not be opened: {}\n\
             casting again opens it, with no agent call",
            failure.in_full()
        ),
        BlockReason::NotKept(tree, failure) => format!("tree {tree} could not be kept: {failure}"),
        BlockReason::NeedsYou(question) => needs_you(question),
        BlockReason::CannotAccept(reason, kept) => format!(
            "not pushed: {}\n{}\nthe next cast starts afresh, unless you reject it",
            stale_reason(reason),
            kept_work(kept)
        ),
        BlockReason::KeepsHanging(casts, limit) => format!(
            "its gate has not ended within {} in {}; `heal.gate_timeout` is that limit\n{}",
            pacts::clock::span(*limit),
            count(*casts, "cast"),
            super::stops::NEW_TRIES
        ),
        BlockReason::StillRedAfter { rounds } => {
            format!("still not green after {}", count(*rounds, "round"))
        }
    }
}

fn broken_rule(rule: &BrokenRule) -> String {
    let demand = |rule: &TextRule| {
        let verb = if rule.is_negated { "does not match" } else { "matches" };
        format!("{verb} `{}`", rule.pattern)
    };
    match rule {
        BrokenRule::Signature => "the forge takes only signed commits; have git sign yours".into(),
        BrokenRule::SignOff => {
            "the forge takes only commits with a sign-off; `heal.sign_off = true` adds yours".into()
        }
        BrokenRule::Message(rule) => format!(
            "the forge takes only a commit message that {}; set `heal.commit_message` to one",
            demand(rule)
        ),
        BrokenRule::Address(rule) => {
            format!("the forge takes only an address that {}; set git's `user.email`", demand(rule))
        }
    }
}

pub(super) fn error(activity: &Activity, failure: &Failure) -> String {
    let consequence = match activity {
        Activity::Checking => return failure.in_full(),
        Activity::MergingBase => "cannot merge the base".into(),
        Activity::Rerunning(name) => format!("cannot rerun {}", job(name)),
        Activity::Resolving(files) => format!("conflicts in {} are left", count(*files, "file")),
        Activity::Repairing(subject) => format!("{} is left red", repair_subject(subject)),
        Activity::Triaging => "cannot triage".into(),
        Activity::Responding => "cannot answer".into(),
        Activity::KeepingReplies => "cannot keep the replies".into(),
        Activity::PostingReplies => {
            "not every reply is posted, and the rest are kept for a later cast".into()
        }
        Activity::PickingThreads => "the answers are unfinished".into(),
        Activity::ReadingThreads => "its threads could not be read".into(),
        Activity::Reviewing => "the review is unfinished".into(),
        Activity::WritingGuide => "the guide is unfinished".to_owned(),
    };
    format!("{consequence}: {}", failure.in_full())
}

pub(super) fn indented<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

fn not_pushed(reason: &NotPushedReason, kept: &KeptWork) -> String {
    let why = match reason {
        NotPushedReason::Held { holds, number, account } => {
            let reasons = holds::reasons(holds, account);
            let commands = holds::commands(*number);
            return format!("held: {reasons}\n{}\n{commands}", kept_work(kept));
        }
        NotPushedReason::Skipped(reason) => skip_reason(reason),
        NotPushedReason::HookRefused(failure) => {
            format!("the pre-push hook refuses it:\n{}", output(failure))
        }
        NotPushedReason::BranchMovedAgain => "the branch moved again".into(),
        NotPushedReason::Error(failure) => failure.in_full(),
    };
    format!("not pushed: {why}\n{}", kept_work(kept))
}
