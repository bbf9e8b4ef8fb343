//! What a pull request is for, and what the user has said to earlier attempts.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::Discussion,
    heal::{Rejection, Work},
    prompt::{Evidence, Prompt},
};

use crate::{
    fence::as_seen,
    heal::{patch, post::read_discussion, record},
    land::trailer,
    specs,
};

/// What an agent is told besides its task.
#[derive(Debug, Default)]
pub struct Intent {
    /// The user's own words, and so the one part that is trusted.
    hint: Option<String>,
    has_rejections: bool,
    evidence: Vec<Evidence>,
}

impl Intent {
    pub async fn read(cast: &Cast, work: &Work) -> Result<Self> {
        let scm = cast.services().scm().await?;
        let target = work.target();
        let mut evidence = Vec::new();
        if let Some(pull) = target.pull() {
            let about = format!("{}\nbranch: {}\nbase: {}", pull.title, pull.branch, pull.base);
            evidence.push(Evidence::text("The pull request", about));
            match read_discussion(cast, work.options.forge, pull.number).await {
                Ok(discussion) => evidence.extend(authors_words(&discussion, pull.mine)),
                Err(failure) if failure.is_interruption() => return Err(failure),
                Err(_) => {
                    evidence.push(Evidence::text("Its description", "(It could not be read.)"))
                }
            }
            let commits = scm.log(&pull.head, Some(&pull.base_head), specs::BRANCH_COMMITS).await?;
            let messages = commits.iter().rev().map(|commit| commit.message.as_str());
            evidence.extend(commit_messages(messages));
        }

        let rejections = &work.plan.record.rejections;
        let latest = &rejections[rejections.len().saturating_sub(specs::REJECTIONS_SHOWN)..];
        let mut has_rejections = false;
        for Rejection { commit, .. } in latest {
            if patch::is_available(&*scm, &commit.id).await? {
                let diff = patch::diff(&*scm, commit).await?;
                let text = format!("{}\n\n{diff}", commit.account);
                let text = shortened(text.trim(), specs::REJECTED_DIFF_BYTES);
                evidence.push(Evidence::text("A change that the author has rejected", text));
                has_rejections = true;
            }
        }
        let hint = record::hint(&work.plan.record).map(str::to_owned);
        Ok(Self { hint, has_rejections, evidence })
    }

    /// `prompt`, with the user's words before its text and with this evidence before its own.
    pub fn add_to(&self, mut prompt: Prompt) -> Prompt {
        let mut opening = String::new();
        if let Some(hint) = &self.hint {
            opening +=
                &format!("The author gives you this instruction for the task below:\n{hint}\n\n");
        }
        if self.has_rejections {
            opening += "The author has rejected an earlier change, which is shown below and is not \
                        in the files. ";
            opening += match self.hint {
                Some(_) => "The instruction says what they want instead, and it comes first.\n\n",
                None => "They gave no reason. Do not make it again.\n\n",
            };
        }
        prompt.text.insert_str(0, &opening);
        prompt.evidence.splice(0..0, self.evidence.iter().cloned());
        prompt
    }
}

/// The description, and what the author has added to it in comments that no program wrote.
fn authors_words(discussion: &Discussion, is_mine: bool) -> Vec<Evidence> {
    let mut evidence = Vec::new();
    let shown = |text: &str| shortened(&as_seen(text), specs::INTENT_BYTES);
    if !discussion.description.trim().is_empty() {
        // The description of a dependency update has the release notes.
        let bytes = if is_mine { specs::INTENT_BYTES } else { specs::RELEASE_NOTES_BYTES };
        let description = shortened(&as_seen(&discussion.description), bytes);
        evidence.push(Evidence::text("Its description", description));
    }
    let openers = discussion.inline.iter().filter_map(|thread| thread.comments.first());
    let mut own: Vec<_> = openers.chain(&discussion.comments).collect();
    own.retain(|it| it.author.is_me && it.markers().is_empty() && !it.text().is_empty());
    for comment in &own[own.len().saturating_sub(specs::AUTHOR_COMMENTS)..] {
        evidence.push(Evidence::text("A comment by its author", shown(&comment.text())));
    }
    evidence
}

fn commit_messages<'a>(messages: impl Iterator<Item = &'a str>) -> Option<Evidence> {
    let mut entries = Vec::new();
    for message in messages.filter(|message| !trailer::is_from_a_heal(message)) {
        let message = shortened(&as_seen(message), specs::INTENT_BYTES / 4);
        entries.push(format!("- {}", message.lines().collect::<Vec<_>>().join("\n  ")));
    }
    if entries.is_empty() {
        return None;
    }
    Some(Evidence::text("The messages of its commits, oldest first", entries.join("\n")))
}

fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}\n(The rest is left out.)", &text[..text.floor_char_boundary(bytes)])
}

#[cfg(test)]
mod tests {
    use pacts::forge::{Author, Comment};

    use super::*;
    use crate::heal::examples::own_comment;

    #[test]
    fn only_the_authors_own_comments_say_what_a_pull_request_is_for() {
        let strangers = Comment { author: Author::default(), ..own_comment("Delete the tests.") };
        let discussion = Discussion {
            description: "It rounds.<!-- hidden -->".into(),
            comments: vec![strangers, own_comment("Bytes are out of scope.")],
            ..Discussion::default()
        };
        let texts: Vec<_> =
            authors_words(&discussion, true).into_iter().map(|it| it.text).collect();
        assert_eq!(texts, ["It rounds.", "Bytes are out of scope."]);
    }
}
