//! One round of answers: a card for each thread, a decision on each card, and one agent call for
//! the fixes and the replies. The fixes then land as any change does.

use std::collections::BTreeSet;

use async_trait::async_trait;
use pacts::{
    agent::AgentJob,
    cast::Cast,
    coding::Typed,
    failure::Result,
    forge::Thread,
    heal::{
        Accomplishment, Action, AgentTurn, AnswerFlaw, Answering, Cards, Change, Decision, Goal,
        HistoryEntry, PostCall, Response, Responses, Reworded, ThreadItem, TrySubject, TurnKind,
        WaitReason, Work,
    },
    prompt::Evidence,
    scm::TreeId,
    text::count,
};

use super::{
    anchor, as_post, ask_reader, diff, may_take,
    passed_over::{self, Reason},
    pull_of, read_discussion, requests,
};
use crate::heal::{
    Heal,
    history::History,
    prompts::{intent::Intent, posts},
    repair, tries,
    wording::cards,
};
use crate::specs;

#[async_trait]
impl Answering for Heal {
    async fn triage(
        &self,
        cast: &Cast,
        work: &Work,
        threads: &[Thread],
    ) -> Result<Vec<ThreadItem>> {
        let checkout = work.checkout();
        let diff = diff(cast, &checkout, None, &[]).await?;
        let mut prompt = Intent::read(cast, work).await?.add_to(posts::triage(&diff, threads));
        prompt.evidence.extend(anchors(cast, &work.tree, threads.iter().zip(1..).collect()).await?);
        prompt.evidence.extend(overviews(cast, work, threads).await?);
        let title = format!("triage {}", count(threads.len(), "thread"));
        let call = || cast.coding(prompt.clone()).title(&title).job(AgentJob::Plan).on(&checkout);
        let bots = &cast.project().talk.bots;
        if !cast.attended() && threads.iter().any(|thread| requests::ends_with_a_bot(thread, bots))
        {
            tries::add(cast, work, TrySubject::BotsThreads, 0).await?;
        }
        let cards = ask_reader(call, |cards: &Cards| missing_card(cards, threads.len()));
        let cards = tries::for_post(cast, work, PostCall::Triage, cards).await?;
        Ok(items(&cards, threads))
    }

    async fn decide_cards(
        &self,
        cast: &Cast,
        work: &mut Work,
        items: Vec<ThreadItem>,
    ) -> Result<Vec<ThreadItem>> {
        let scm = cast.services().scm().await?;
        let total = items.len();
        let mut chosen = Vec::new();
        let mut needless = 0;
        let mut is_user_away = false;
        for (mut item, number) in items.into_iter().zip(1..) {
            let card = cards::card(&item, number, total);
            if cast.attended() {
                let question = format!("{card}\n{}", cards::DECIDE_CARD);
                let line = if is_user_away { None } else { ask_user(cast, question).await? };
                let Some(line) = line else {
                    is_user_away = true;
                    passed_over::add(&*scm, work, &item.thread, Reason::Unanswered).await?;
                    continue;
                };
                match Input::read(&line) {
                    Input::Yes => {}
                    Input::Text(text) => item.decision = decision(text),
                    Input::Skip => {
                        passed_over::add(&*scm, work, &item.thread, Reason::Skipped).await?;
                        continue;
                    }
                }
            } else {
                cast.say(card);
                // The round may have begun at a terminal, and been resumed without one.
                if !may_take(&cast.project().talk, &item.thread, false) {
                    continue;
                }
            }
            if item.decision == Decision::Take(Action::Nothing) {
                passed_over::add(&*scm, work, &item.thread, Reason::NeedsNothing).await?;
                needless += 1;
            } else {
                chosen.push(item);
            }
        }
        if needless > 0 {
            work.note(Accomplishment::FoundNothingToDo { threads: needless });
        }
        Ok(chosen)
    }

    async fn respond(&self, cast: &Cast, mut change: Change) -> Result<Change> {
        // An undo has taken the applied suggestions out of the files again.
        if change.is_empty()
            && let Goal::Answers(items) = &mut change.goal
        {
            items.iter_mut().for_each(|item| item.is_applied = false);
        }
        let may_edit = may_edit(&change);
        let title = format!("answer {}", count(for_agent(change.threads()).count(), "thread"));
        let mut prompt = posts::answer(cast.project(), &change);
        let threads =
            for_agent(change.threads()).map(|item| (&item.thread, item.card.thread)).collect();
        prompt.evidence.extend(anchors(cast, &change.tree, threads).await?);
        let mut call = repair::call(cast, &change, title, prompt).await?;
        if !may_edit {
            call = call.read_only();
        }
        let call =
            tries::for_post(cast, &change.work, PostCall::Answer, call.output::<Responses>());
        let Typed { value: responses, reply } = call.await?;

        change.conversation = reply.saved_conversation;
        let before = change.tree.clone();
        if may_edit && let Some(tree) = reply.tree {
            change.tree = tree;
        }
        let scm = cast.services().scm().await?;
        let changed_paths = scm.changed_paths(&change.work.tree, &change.tree).await?;
        let flaws = flaws(&responses, change.threads(), &changed_paths);
        if flaws.is_empty() {
            change.goal = Goal::Answers(with_responses(change.threads(), &responses));
        }
        change.record(HistoryEntry::Agent(AgentTurn {
            kind: TurnKind::Answer(flaws),
            changed_files: change.tree != before,
            reply: String::new(),
        }));
        Ok(change)
    }

    async fn approve_replies(&self, cast: &Cast, mut change: Change) -> Result<Change> {
        let mut items = change.threads().to_vec();
        for item in &mut items {
            let Some(response) = item.response.take() else { continue };
            if item.decision == Decision::Take(Action::Fix) && response.files.is_empty() {
                // The reply would close a matter that is still open.
                let place = item.thread.place.clone();
                change.work.note(WaitReason::NotFixed { place, reply: response.reply });
            } else if cast.project().talk.approve_replies {
                item.response = ask_about_reply(cast, &change, item, response).await?;
            } else {
                item.response = Some(response);
            }
        }
        change.goal = Goal::Answers(items);
        change.record(HistoryEntry::RepliesApproved);
        Ok(change)
    }
}

/// The threads that code has not dealt with.
pub fn for_agent(items: &[ThreadItem]) -> impl Iterator<Item = &ThreadItem> {
    items.iter().filter(|item| !item.is_applied)
}

/// The code that each thread was opened on. The threads come with their numbers.
async fn anchors(
    cast: &Cast,
    tree: &TreeId,
    threads: Vec<(&Thread, usize)>,
) -> Result<Vec<Evidence>> {
    let scm = cast.services().scm().await?;
    let mut evidence = Vec::new();
    for (thread, number) in threads {
        match anchor::locate(&*scm, tree, thread).await? {
            Some(located) => evidence.push(located.evidence(number)),
            None => evidence.extend(anchor::on_the_base(thread, number)),
        }
    }
    Ok(evidence)
}

/// The newest overview by each bot that has opened one of the threads.
async fn overviews(cast: &Cast, work: &Work, threads: &[Thread]) -> Result<Vec<Evidence>> {
    let bots = &cast.project().talk.bots;
    let openers = threads.iter().filter_map(|thread| Some(&thread.comments.first()?.author));
    let logins: BTreeSet<_> =
        openers.filter(|it| requests::is_bot(it, bots)).map(|it| &it.login).collect();
    if logins.is_empty() {
        return Ok(Vec::new());
    }
    let discussion = read_discussion(cast, work.options.forge, pull_of(work)?.number).await?;
    let overviews = requests::overviews(&discussion, bots);
    let newest = logins.into_iter().filter_map(|login| {
        let overview =
            overviews.iter().rfind(|it| it.author.login == *login && !it.text().is_empty())?;
        Some(Evidence::text(
            format!("The overview by {login}, which needs no card"),
            overview.text(),
        ))
    });
    Ok(newest.collect())
}

/// `None` if a cast that repeats has waited a whole interval, since the next round is then due.
async fn ask_user(cast: &Cast, question: String) -> Result<Option<String>> {
    let answer = cast.decide(question).free().default("ok").into_future();
    let Some(round) = cast.round() else { return answer.await.map(Some) };
    tokio::select! {
        biased;
        answer = answer => answer.map(Some),
        slept = cast.sleep(round.interval.max(specs::LONG_ANSWER_WAIT)) => slept.map(|()| None),
    }
}

/// What the user typed at a card or at a reply.
enum Input<'a> {
    Yes,
    Skip,
    Text(&'a str),
}

impl<'a> Input<'a> {
    fn read(line: &'a str) -> Self {
        match line.trim().to_lowercase().as_str() {
            "" | "ok" | "y" | "yes" => Self::Yes,
            "skip" | "n" | "no" => Self::Skip,
            _ => Self::Text(line.trim()),
        }
    }
}

fn decision(text: &str) -> Decision {
    match text.to_lowercase().as_str() {
        "fix" => Decision::Take(Action::Fix),
        "reply" => Decision::Take(Action::Reply),
        "file" => Decision::Take(Action::File),
        "nothing" => Decision::Take(Action::Nothing),
        _ => Decision::Instruction(text.to_owned()),
    }
}

pub fn may_edit(change: &Change) -> bool {
    for_agent(change.threads()).any(|item| allows(&item.decision, Action::Fix))
}

fn allows(decision: &Decision, action: Action) -> bool {
    match decision {
        Decision::Take(decided) => *decided == action,
        Decision::Instruction(_) => true,
    }
}

fn missing_card(cards: &Cards, threads: usize) -> Option<String> {
    let has_card = |number: &usize| cards.cards.iter().any(|card| card.thread == *number);
    let missing = (1..=threads).find(|number| !has_card(number))?;
    Some(format!("thread {missing} has no card"))
}

/// Most urgent first. A card for a thread that was not given is dropped.
fn items(cards: &Cards, threads: &[Thread]) -> Vec<ThreadItem> {
    let mut items = Vec::new();
    for (thread, number) in threads.iter().zip(1..) {
        if let Some(card) = cards.cards.iter().find(|card| card.thread == number) {
            items.push(ThreadItem {
                thread: thread.clone(),
                card: card.clone(),
                decision: Decision::Take(card.action),
                response: None,
                is_applied: false,
            });
        }
    }
    items.sort_by_key(|item| item.card.priority);
    items
}

fn response_to<'a>(item: &ThreadItem, responses: &'a Responses) -> Option<&'a Response> {
    responses.responses.iter().find(|response| response.thread == item.card.thread)
}

/// The response claims no change, or one that is among `changed_paths`.
pub(super) fn claims_match_diff(response: &Response, changed_paths: &[String]) -> bool {
    let has_changed =
        |file: &String| changed_paths.iter().any(|path| path == file.trim_start_matches("./"));
    response.files.is_empty() || response.files.iter().any(has_changed)
}

/// What keeps the responses from being a true answer to `items`.
fn flaws(responses: &Responses, items: &[ThreadItem], changed_paths: &[String]) -> Vec<AnswerFlaw> {
    let mut flaws = Vec::new();
    let mut names_a_file = items.iter().any(|item| item.is_applied);
    for item in for_agent(items) {
        let thread = item.card.thread;
        let Some(response) = response_to(item, responses) else {
            flaws.push(AnswerFlaw::NoReply { thread });
            continue;
        };
        names_a_file |= !response.files.is_empty();
        let has_issue = response.issue.as_ref().is_some_and(|it| !it.title.trim().is_empty());
        if response.reply.trim().is_empty() {
            flaws.push(AnswerFlaw::NoReply { thread });
        } else if !claims_match_diff(response, changed_paths) {
            flaws.push(AnswerFlaw::NamesUnchangedFiles { thread });
        } else if item.decision == Decision::Take(Action::File) && !has_issue {
            flaws.push(AnswerFlaw::NoIssue { thread });
        }
    }
    if !changed_paths.is_empty() && !names_a_file {
        flaws.push(AnswerFlaw::UnexplainedChanges);
    }
    flaws
}

/// Gives each item its response, without an issue that the user did not decide on.
fn with_responses(items: &[ThreadItem], responses: &Responses) -> Vec<ThreadItem> {
    let mut items = items.to_vec();
    for item in items.iter_mut().filter(|item| !item.is_applied) {
        item.response = response_to(item, responses).cloned();
        if let Some(response) = &mut item.response
            && !allows(&item.decision, Action::File)
        {
            response.issue = None;
        }
    }
    items
}

/// Shows the reply as it would be posted, and has it reworded as often as the bound allows.
/// `None` if it is not to be posted.
async fn ask_about_reply(
    cast: &Cast,
    change: &Change,
    item: &ThreadItem,
    mut response: Response,
) -> Result<Option<Response>> {
    if !cast.attended() {
        return Ok(None);
    }
    let mut rewordings = 0;
    loop {
        let reply = as_post(cast, &response.reply);
        let issue = response.issue.as_ref();
        let issue = issue.map(|issue| as_post(cast, &format!("{}\n{}", issue.title, issue.body)));
        let question = cards::reply_question(&item.thread, &reply, issue.as_ref());
        let Some(line) = ask_user(cast, question).await? else {
            let scm = cast.services().scm().await?;
            passed_over::add(&*scm, &change.work, &item.thread, Reason::Unanswered).await?;
            return Ok(None);
        };
        let wish = match Input::read(&line) {
            Input::Yes => return Ok(Some(response)),
            Input::Skip => return Ok(None),
            Input::Text(wish) => wish,
        };
        if rewordings == change.work.options.bound {
            cast.say("it has been reworded as often as --bound allows, and is not posted");
            return Ok(None);
        }
        rewordings += 1;

        let prompt = posts::reword(item, &response.reply, wish);
        let checkout = change.checkout();
        let call = || cast.coding(prompt.clone()).title("reword").job(AgentJob::Fix).on(&checkout);
        response.reply = ask_reader(call, blank_rewording).await?.reply;
    }
}

fn blank_rewording(new: &Reworded) -> Option<String> {
    if new.reply.trim().is_empty() {
        return Some("it is blank".to_owned());
    }
    None
}

#[cfg(test)]
mod tests {
    use pacts::heal::FollowUp;

    use super::*;
    use crate::heal::examples::item;

    fn responses(reply: &str, files: &[&str], issue: Option<&str>) -> Responses {
        let response = Response {
            subject: None,
            thread: 1,
            reply: reply.into(),
            files: files.iter().map(|file| file.to_string()).collect(),
            issue: issue.map(|title| FollowUp { title: title.into(), body: "Details.".into() }),
        };
        Responses { responses: vec![response] }
    }

    #[test]
    fn replies_must_agree_with_the_files_and_the_decision() {
        use Action::{File, Fix, Reply};
        use AnswerFlaw::{NamesUnchangedFiles, NoIssue, NoReply, UnexplainedChanges};
        let cases: [(_, _, &[&str], &[AnswerFlaw]); 7] = [
            (Fix, responses("Done.", &["./a"], None), &["a"], &[]),
            (Reply, responses("No.", &[], None), &[], &[]),
            (Reply, responses(" ", &[], None), &[], &[NoReply { thread: 1 }]),
            (Reply, Responses { responses: Vec::new() }, &[], &[NoReply { thread: 1 }]),
            (Fix, responses("Done.", &["b"], None), &["a"], &[NamesUnchangedFiles { thread: 1 }]),
            (Fix, responses("Done.", &[], None), &["a"], &[UnexplainedChanges]),
            (File, responses("Filed.", &[], Some(" ")), &[], &[NoIssue { thread: 1 }]),
        ];
        for (action, responses, changed, expected) in cases {
            let changed: Vec<_> = changed.iter().map(|path| path.to_string()).collect();
            assert_eq!(flaws(&responses, &[item(action)], &changed), expected, "{responses:?}");
        }
    }

    #[test]
    fn an_issue_that_was_not_decided_on_is_dropped() {
        let responses = responses("Filed.", &[], Some("Later"));
        let has_issue = |action| {
            let answered = with_responses(&[item(action)], &responses).remove(0);
            answered.response.unwrap().issue.is_some()
        };
        assert_eq!([Action::File, Action::Reply].map(has_issue), [true, false]);
    }
}
