//! The three ways in which a change ends: it lands, it has nothing to commit, or it is given up.

use std::collections::BTreeMap;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    heal::{
        Accomplishment, Activity, Authorship, BlockReason, Change, Finishing, Goal, HistoryEntry,
        KeptAttempt, KeptRebase, KeptWork, LandAttempt, Note, OpenQuestion, StopReason, TrySubject,
        UpdateStyle, WaitReason, Work,
    },
    land::{LandSettings, Landed, Symptom},
    scm::{NewCommit, TreeId},
};

use super::{
    Heal,
    autofix::{saved_resolutions, texts},
    closing_reply, commits, conflicts, dependency_update, findings, give_up,
    history::History,
    holds,
    proof::{self, Doubt},
    quick_check, rebase,
    record::Record,
    refs,
    start::{gates_of, without_repeats},
    test_count, tries, unreached_tests, wording,
};
use crate::land::symptom::Compare;

#[async_trait]
impl Finishing for Heal {
    async fn land(&self, cast: &Cast, mut change: Change) -> Result<LandAttempt> {
        if change.merge().is_some() {
            let sides = texts::Sides::of(&*cast.services().scm().await?, &change).await?;
            change.tree = texts::keep_entries_unreleased(cast, &sides).await?;
        }
        if rebase::is_stopped(&change) {
            return rebase::conclude_commit(cast, change).await;
        }
        let on_update = dependency_update::effect_of(cast, &change).await?;
        if !on_update.objections.is_empty() {
            let refused = undo(cast, &mut change).await?;
            change.record(HistoryEntry::Undone { objections: on_update.objections, tree: refused });
            return Ok(LandAttempt::NotLanded(Box::new(change)));
        }
        let gates = gates_of(cast, &change)?;
        if let Some(entry) = quick_check::run(cast, &change, &gates).await? {
            let has_failed = matches!(entry, HistoryEntry::QuickCheckFailed(_));
            change.record(entry);
            if has_failed {
                return Ok(LandAttempt::NotLanded(Box::new(change)));
            }
        }

        let planned = commits::plan(cast, &change, &gates).await?;
        let mut messages = planned.messages.clone();
        let first_message = messages.remove(0);
        // The memory knows that a gate passed, and not which tests it ran.
        let failures = proof::cured_failures(&change, &gates);
        let has_earlier_results = failures.iter().any(|(_, it)| !it.test_results.is_empty())
            || !change.work.test_results.is_empty();
        let needs_test_results = has_earlier_results && !change.agent_turns().is_empty();
        let settings = LandSettings {
            accepted: change.accepted(),
            passed: change.work.passed.clone(),
            ignore_memory: change.work.options.retry || needs_test_results,
            gate_has_failed: change.latest_failure().is_some(),
            failure_output: failure_output(&change),
            is_heal: true,
            other_messages: messages,
            separate_merge: planned.separate_merge.clone(),
            rewrites: change.rewrites.clone(),
            merge: change.merge().cloned(),
            second_parent: Some(change.work.target().base_head().clone()),
        };
        let gates_to_run = without_repeats(cast.project(), &change, &gates);
        let landing = cast
            .land(&change.checkout(), first_message)
            .gates(gates_to_run.clone())
            .settings(settings)
            .await?;

        change.tree = landing.files.tree;
        change.work.passed = landing.passed;
        change.rewrites = landing.rewrites;
        if let Some(tree) = landing.guarded_tree {
            change.guarded_tree = tree;
        }
        if !landing.accepted.is_empty() {
            change.record(HistoryEntry::Accepted(landing.accepted));
        }
        match landing.result {
            Landed::Committed(_) | Landed::Held(_) => {
                let paths = edited_paths(cast, &change).await?;
                rebase::record(cast, &mut change, &gates).await?;
                let mut results = landing.test_results;
                test_count::complete(cast, &mut change, &results).await?;
                let mut proven = proof::of(&change, &gates, &results);
                let mut loss = findings::lost_since_last_commit(&change, &gates, &results)
                    .or_else(|| test_count::failed_tests_gone(&change, &gates));
                // Each reason is waived by itself, so a loss must not hide a lack of proof.
                if let Err(doubt @ Doubt::TestsLost(..)) = &proven {
                    loss = Some(doubt.clone());
                    proven = proof::of(&change, &gates, &BTreeMap::new());
                }
                if loss.is_none() {
                    loss = unreached_tests::lost(cast, &change, &gates_to_run, &results).await?;
                }
                let proven = proven.and_then(|proofs| {
                    proof::check_languages(&cast.project().tasks, &paths, &proofs)?;
                    Ok(proofs)
                });
                let mut work =
                    commits::add_all(cast, &change, planned, landing.commits, proven).await?;
                work.plan.notes.extend(accomplishments(&change).into_iter().map(Note::from));
                findings::add_to(&mut work, &landing.findings);
                if !on_update.dependency_files.is_empty() {
                    let hold = wording::holds::dependencies_changed(&on_update.dependency_files);
                    holds::add(&mut work.holds, hold);
                }
                if let Some(loss) = loss {
                    holds::add(&mut work.holds, wording::proof::hold(&loss));
                }
                results.retain(|_, results| !results.is_empty());
                work.test_results = results;
                work.answers.to_keep = change.threads().to_vec();
                return keep(cast, &change, work).await;
            }
            Landed::Unchanged if change.goal == Goal::Rebased => {
                rebase::record(cast, &mut change, &gates).await?;
                return keep(cast, &change, change.work.clone()).await;
            }
            Landed::Unchanged => {
                let work = change.work.with(WaitReason::MayBeFlaky);
                return Ok(LandAttempt::Finished(Box::new(work)));
            }
            Landed::HookFailed(failure) => change.record(HistoryEntry::LandingFailed(failure)),
            Landed::GateFailed(failure) => {
                if change.merge().is_some() && change.resolved_tree.is_none() {
                    change.resolved_tree = Some(change.guarded_tree.clone());
                    // The repair that follows has a message of its own.
                    change.has_passing_message = false;
                }
                if change.goal == Goal::Rebased && change.latest_failure().is_none() {
                    change.has_passing_message = false;
                }
                change.record(HistoryEntry::LandingFailed(failure));
            }
            Landed::Unstable(command) => {
                change.record(HistoryEntry::GateKeepsChangingFiles(command))
            }
            Landed::Refused(objections) => {
                let refused = undo(cast, &mut change).await?;
                change.record(HistoryEntry::Undone { objections, tree: refused });
            }
        }
        Ok(LandAttempt::NotLanded(Box::new(change)))
    }

    fn finish(&self, change: Change) -> Work {
        let replies = change.threads().to_vec();
        let mut work = change.work;
        work.answers.to_keep = replies;
        work
    }

    async fn stand_down(
        &self,
        cast: &Cast,
        mut change: Change,
        reason: StopReason,
    ) -> Result<Work> {
        if let StopReason::Error(Activity::Responding, failure) = &reason
            && !change.has_edits()
        {
            let failure = failure.clone();
            return Ok(change.work.after_failed_round(Activity::Responding, failure));
        }

        let mut not_kept = None;
        let kept = match keep_attempt(cast, &change).await {
            Err(failure) if !failure.is_interruption() => {
                not_kept = Some(BlockReason::NotKept(last_attempt(&change).clone(), failure));
                None
            }
            kept => kept?,
        };
        change.work = rebase::work_before(&change);
        let lifetime = give_up::lifetime(&change, &reason, cast.spend().agent_calls > 0);
        if cast.has_timed_out() {
            let hang = TrySubject::Hang(cast.project().heal.gate_timeout);
            tries::add(cast, &change.work, hang, 0).await?;
        }
        record_attempt(cast, &change, &reason, kept.as_ref()).await?;
        let has_question = matches!(reason, StopReason::NeedsYou(_));
        // After an error, the last reply is that of an earlier call.
        let is_error = matches!(reason, StopReason::Error(..));
        let mut reply = if is_error { None } else { last_reply(&change) };
        if is_error
            || matches!(
                reason,
                StopReason::Inherited { .. }
                    | StopReason::SetUp(_)
                    | StopReason::RedOnlyHere { .. }
            )
        {
            // The resolution was not to blame, so the next cast need not pay for it again.
            saved_resolutions::save_unfinished(cast, &change).await?;
        }
        let account = closing_reply::read(reply.as_deref().unwrap_or_default()).account;
        if has_question {
            // The reason has the question, so the report would have it twice.
            reply = Some(account.clone()).filter(|account| !account.is_empty());
        }
        let note = Note::StoodDown { reason, reply, kept };
        if let Some(lifetime) = lifetime {
            give_up::remember(cast, &change, &note, lifetime).await?;
        }

        // An error says nothing about whether the failure can be repaired.
        let symptom = if is_error { None } else { symptom_given_up(&change) };
        let mut work = change.work.with(note);
        work.plan.notes.extend(not_kept.map(Note::from));
        work.given_up.extend(symptom);
        work.accounts.push(account);
        if has_question {
            work.plan.repairs.clear();
        }
        Ok(work)
    }
}

/// Ends a change whose commits are in `work`.
async fn keep(cast: &Cast, change: &Change, mut work: Work) -> Result<LandAttempt> {
    if change.merge().is_some() || change.goal == Goal::Rebased {
        let update = work.plan.update.clone();
        if let Some(doubt) = &update.parent_work.doubt {
            holds::add(&mut work.holds, wording::holds::fork_doubt(doubt));
        }
        if update.forge_only_rebases && update.style == UpdateStyle::Merge {
            work.note(WaitReason::ForgeOnlyRebases);
        }
    }
    // A formatter costs nothing, and can fight a bot all the same.
    if change.agent_turns().is_empty() && change.job().is_some() && change.has_edits() {
        tries::add(cast, &work, tries::failure_of(change), 0).await?;
    }
    Record::of(cast, &work).await?.keep(&work, change.conversation.as_ref()).await?;
    Ok(LandAttempt::Finished(Box::new(work)))
}

/// What the failures of the change have printed, from the first on.
fn failure_output(change: &Change) -> String {
    let outputs: Vec<_> = change.failures().iter().map(|it| it.evidence.text.as_str()).collect();
    outputs.join("\n")
}

/// The files that git did not make by itself. They are read only for a gate that was detected.
async fn edited_paths(cast: &Cast, change: &Change) -> Result<Vec<String>> {
    if cast.project().tasks.gate_languages.is_none() {
        return Ok(Vec::new());
    }
    cast.services().scm().await?.changed_paths(change.start_tree(), &change.tree).await
}

/// Goes back to the last tree that the guard let through, conflicts and all. Gives the refused tree.
pub(super) async fn undo(cast: &Cast, change: &mut Change) -> Result<TreeId> {
    let refused = std::mem::replace(&mut change.tree, change.guarded_tree.clone());
    if !change.has_edits() {
        conflicts::open_all(cast, change).await?;
    }
    Ok(refused)
}

fn accomplishments(change: &Change) -> Vec<Accomplishment> {
    let Authorship { agent_was_called, tools } = change.authorship();
    let (formatters, resolvers) = tools.into_iter().partition(|tool| tool.repairs());
    let mut done = Vec::new();
    if let Some(merge) = change.merge() {
        done.push(Accomplishment::Merged {
            base: change.work.target().base().clone(),
            conflicts: merge.conflicts.len(),
            by: Authorship { agent_was_called, tools: resolvers },
        });
    }
    let by = Authorship { agent_was_called, tools: formatters };
    match &change.goal {
        Goal::Job { job, .. } if job.measures_coverage => done.push(Accomplishment::AddedTests),
        Goal::Job { job, .. } if change.has_edits() => {
            done.push(Accomplishment::Repaired { job: job.name(), by });
        }
        Goal::Job { job, .. } => done.push(Accomplishment::FixedByMerge(job.name())),
        Goal::Merge(_) | Goal::Rebased | Goal::Answers(_) => {
            if change.latest_failure().is_some() {
                done.push(Accomplishment::RepairedGate { by });
            }
        }
    }
    let accepted = change.accepted().len();
    if accepted > 0 {
        done.push(Accomplishment::AcceptedFindings(accepted));
    }
    done
}

/// The files as the last attempt left them, even if that attempt was undone.
fn last_attempt(change: &Change) -> &TreeId {
    if change.has_edits() && !matches!(change.history.last(), Some(HistoryEntry::Undone { .. })) {
        return &change.tree;
    }
    let undone = change.history.iter().rev().find_map(|entry| match entry {
        HistoryEntry::Undone { tree, .. } => Some(tree),
        _ => None,
    });
    undone.or(change.withdrawn_tree.as_ref()).unwrap_or(&change.tree)
}

async fn keep_attempt(cast: &Cast, change: &Change) -> Result<Option<KeptWork>> {
    let tree = last_attempt(change);
    let has_edits = tree != change.start_tree();
    if !has_edits && !rebase::has_called_an_agent(change) {
        return Ok(None);
    }
    let scm = cast.services().scm().await?;
    let commit = match &change.rebase {
        Some(rebase) if rebase::is_stopped(change) => {
            scm.copy_commit(&change.work.tip, tree, &rebase.new_tip).await?
        }
        _ => {
            let mut parents = vec![change.work.tip.clone()];
            parents.extend(change.merge().map(|_| change.work.target().base_head().clone()));
            let message = "An attempt that did not land\n".to_owned();
            scm.commit(&NewCommit { tree: tree.clone(), parents, message, draft: true }).await?
        }
    };
    let name = refs::attempt(change.work.target(), tree);
    scm.keep(&name, &commit).await?;
    let is_merge = change.merge().is_some() && change.rebase.is_none();
    Ok(Some(KeptWork::Attempt { name, is_merge }))
}

/// Leaves in the record what `rituals take` and a later attempt need.
async fn record_attempt(
    cast: &Cast,
    change: &Change,
    reason: &StopReason,
    kept: Option<&KeptWork>,
) -> Result<()> {
    let was_cut_short =
        matches!(reason, StopReason::Error(Activity::Resolving(_) | Activity::Repairing(_), _));
    if change.agent_turns().is_empty() && kept.is_none() && !was_cut_short {
        return Ok(());
    }
    let mut attempt = None;
    if let Some(KeptWork::Attempt { name, .. } | KeptWork::Commits { name, .. }) = kept {
        let root = cast.project().root.clone();
        let conversation = change.conversation.clone();
        let mut rebase = KeptRebase::among(&change.work.commits);
        if let Some(unfinished) = &change.rebase {
            let old_head = change.work.target().head().clone();
            rebase = Some(KeptRebase { old_head, left: unfinished.left.clone() });
        }
        attempt = Some(KeptAttempt { name: name.clone(), root, conversation, rebase });
    }
    Record::of(cast, &change.work).await?.update(|record| {
        record.attempt = attempt.clone();
        record.last_reply = last_reply(change).or(record.last_reply.take());
        if let StopReason::NeedsYou(text) = reason {
            record.question =
                Some(OpenQuestion { text: text.clone(), head: change.work.tip.clone() });
        }
    })
}

fn last_reply(change: &Change) -> Option<String> {
    let turn = change.agent_turns().into_iter().rfind(|turn| !turn.reply.is_empty())?;
    Some(turn.reply.clone())
}

/// The failure that later jobs of this cast need not try again.
fn symptom_given_up(change: &Change) -> Option<Symptom> {
    let failure = match change.history.last() {
        Some(HistoryEntry::RanOnBothSides(Some(shared))) => shared,
        _ => change.latest_failure()?,
    };
    // Silent failures all look alike, so none stands for another.
    if failure.symptom.is_silent() {
        return None;
    }
    Some(failure.symptom.clone())
}
