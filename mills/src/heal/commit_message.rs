//! The messages of a heal's commits. Each commit has several, best first, since a hook may refuse some.

mod style;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use pacts::{
    cast::Cast,
    failure::Result,
    forge::TextRule,
    heal::{Change, Goal, HealCommit, JobSource, Target, Tool, Work},
    land::Gate,
    text::{command_title, count, flat, headline},
};
use regex::Regex;

use self::style::{Style, Subject, ticket_in};
use super::{commit_rules, dependency_update, history::History, refs, wording};
use crate::{
    land::{
        message::{LONGEST_LINE, inert, inert_line},
        trailer,
    },
    log::pattern,
    specs,
};

const SUBJECT_CHARS: usize = 100;

/// A trailer that only refers to a ticket, as `Refs: SHOP-7`.
static TICKET_TRAILER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(Refs?|Ticket|Issue|Jira|JIRA|Task|Story): [A-Z][A-Z0-9]+-[0-9]+$")
});

/// What one commit is to say, before it is put into the project's style.
#[derive(Debug, Default)]
pub struct Content {
    /// The conventional type, for a subject that has none.
    pub kind: &'static str,
    /// Best first.
    pub subjects: Vec<String>,
    /// Git's own subject for a merge or a revert, which a branch with no style of its own gets.
    pub git_subject: Option<String>,
    /// Paragraphs that a hook may find too long, and that can be left out.
    pub details: Vec<String>,
    /// The paragraph that every message has.
    pub origin: String,
}

/// How the project wants its commits written.
#[derive(Debug, Default)]
pub struct Conventions {
    /// The branch's own style, and then others that a hook may want.
    styles: Vec<Style>,
    /// `heal.commit_message`, with all filled in but the subject.
    template: Option<String>,
    ticket_trailer: Option<String>,
    /// The user, if `heal.sign_off` is set.
    signer: Option<String>,
    /// The branch's own commits have a sign-off.
    pub is_signed_off: bool,
    /// What the forge demands of a message.
    rules: Vec<TextRule>,
}

impl Conventions {
    pub async fn read(cast: &Cast, work: &Work) -> Result<Self> {
        let target = work.target();
        let scm = cast.services().scm().await?;
        let messages = async |head, other| -> Result<Vec<String>> {
            let commits = scm.log(head, other, specs::BRANCH_COMMITS).await?;
            Ok(commits.into_iter().map(|commit| commit.message).collect())
        };
        let of_base = messages(target.base_head(), None).await?;
        let mut of_branch = Vec::new();
        if target.pull().is_some() {
            of_branch = messages(target.head(), Some(target.base_head())).await?;
        }
        let mut conventions = Self::of(target, &of_branch, &of_base);

        conventions.rules = work.commit_rules.message.clone();

        let settings = &cast.project().heal;
        conventions.template = settings.commit_message.as_ref().map(|it| filled(it, target));
        if settings.sign_off {
            conventions.signer = Some(scm.identity().await?);
        }
        Ok(conventions)
    }

    /// The messages are newest first.
    fn of(target: &Target, of_branch: &[String], of_base: &[String]) -> Self {
        let of_branch = by_people(of_branch);
        let of_base = by_people(of_base);
        let base_style = usual_style(&of_base);
        let own_style =
            if of_branch.is_empty() { base_style.in_general() } else { usual_style(&of_branch) };

        let mut styles = vec![own_style];
        styles.extend(styles_of(&of_branch).find(|style| !style.is_plain()));
        styles.push(base_style.in_general());
        if let Some(key) = ticket_in(target.branch().as_str()) {
            styles.push(base_style.with_ticket(key));
        }
        styles.push(Style::conventional(None));

        let has_sign_off = |message: &&&str| message.contains("\nSigned-off-by: ");
        let is_signed_off = match target {
            Target::Pull(pull) if dependency_update::bot_of(pull).is_none() => {
                of_branch.iter().any(|message| has_sign_off(&message))
            }
            // Some bots sign off in any project.
            _ => of_base.iter().filter(has_sign_off).count() * 2 > of_base.len(),
        };
        let ticket_trailer = of_branch.iter().find_map(|message| TICKET_TRAILER.find(message));
        Self {
            styles,
            template: None,
            ticket_trailer: ticket_trailer.map(|trailer| trailer.as_str().to_owned()),
            signer: None,
            is_signed_off,
            rules: Vec::new(),
        }
    }

    pub fn signs_off(&self) -> bool {
        self.signer.is_some()
    }

    /// `message` with the user's sign-off, if they give one and it has none.
    pub fn signed(&self, message: &str) -> String {
        let Some(signer) = &self.signer else { return message.to_owned() };
        let sign_off = format!("Signed-off-by: {signer}");
        if message.lines().any(|line| line == sign_off) {
            return message.to_owned();
        }
        trailer::add(message, &sign_off)
    }

    /// The messages to try, best first. There is at least one, if `content` has a subject.
    pub fn messages(&self, content: &Content) -> Vec<String> {
        let mut whole_body = content.details.clone();
        whole_body.push(content.origin.clone());
        let whole_body = whole_body.join("\n\n");
        let bodies = [whole_body.clone(), with_short_lines(&whole_body), content.origin.clone()];
        let mut messages = Vec::new();
        for heading in self.headings(content) {
            for body in &bodies {
                let message = self.message(&heading, body);
                if !messages.contains(&message) {
                    messages.push(message);
                }
            }
        }
        let meets_the_rules = |it: &String| commit_rules::first_unmet(&self.rules, it).is_none();
        if messages.iter().any(meets_the_rules) {
            messages.retain(meets_the_rules);
        }
        messages
    }

    /// Each is a subject, with any further lines of the template.
    fn headings(&self, content: &Content) -> Vec<String> {
        let subjects = content.subjects.iter().map(|subject| one_line(subject));
        let git_subject = content.git_subject.as_deref().map(one_line);
        if let Some(template) = &self.template {
            let has_prefix =
                Subject::read(template.lines().next().unwrap_or_default()).kind.is_some();
            let fill = |subject: String| {
                let subject = if has_prefix { Subject::read(&subject).text } else { subject };
                template.replace("{subject}", &subject)
            };
            return git_subject.into_iter().chain(subjects).map(fill).collect();
        }

        let mut headings = Vec::new();
        if self.styles.first().is_none_or(Style::is_plain) {
            headings.extend(git_subject.clone());
        }
        for line in subjects {
            let subject = Subject::read(&line);
            headings.extend(self.styles.iter().map(|style| style.write(&subject, content.kind)));
            // commitlint refuses a capital at the start, even that of a name such as `CLI`.
            if let Some(style) = self.styles.first().filter(|style| style.is_conventional()) {
                let (first_word, rest) =
                    subject.text.split_once(' ').unwrap_or((&subject.text, ""));
                let text = format!("{} {rest}", first_word.to_lowercase()).trim_end().to_owned();
                headings.push(style.write(&Subject { text, ..subject.clone() }, content.kind));
            }
            headings.push(line);
        }
        headings.extend(git_subject);
        // The last resort is for a hook that wants a scope, on a branch that shows none.
        if let Some(line) = content.subjects.last()
            && self.styles.iter().any(Style::is_conventional)
        {
            let subject = Subject::read(&one_line(line));
            headings.push(Style::conventional(Some("ci")).write(&subject, content.kind));
        }
        headings
    }

    fn message(&self, heading: &str, body: &str) -> String {
        let (subject, rest) = heading.split_once('\n').unwrap_or((heading, ""));
        let mut message = format!("{}\n\n{body}\n", subject.trim());
        if !rest.trim().is_empty() {
            message += &format!("\n{}\n", rest.trim());
        }
        if let Some(ticket) = &self.ticket_trailer {
            message = trailer::add(&message, ticket);
        }
        self.signed(&message)
    }
}

/// A line that could not be wrapped, such as a long URL, is cut for a hook that limits their length.
fn with_short_lines(body: &str) -> String {
    let shorten = |line: &str| {
        if line.chars().count() <= LONGEST_LINE {
            return line.to_owned();
        }
        format!("{}…", line.chars().take(LONGEST_LINE - 1).collect::<String>())
    };
    body.lines().map(shorten).collect::<Vec<_>>().join("\n")
}

fn filled(template: &str, target: &Target) -> String {
    // A branch's name may hold braces, so nothing that it brings in may pass for a placeholder.
    let branch = inert_line(target.branch().as_str()).replace(['{', '}'], "");
    let number = refs::stored_number(target).to_string();
    template.trim().replace("{number}", &number).replace("{branch}", &branch)
}

/// The messages that somebody has worded: not ours, and not those that git writes.
fn by_people(messages: &[String]) -> Vec<&str> {
    let is_by_git = |message: &str| {
        ["fixup! ", "squash! ", "amend! ", "Revert \""].iter().any(|it| message.starts_with(it))
    };
    let messages = messages.iter().map(String::as_str);
    messages.filter(|message| !is_by_git(message) && !trailer::is_from_a_heal(message)).collect()
}

fn styles_of<'a>(messages: &'a [&str]) -> impl Iterator<Item = Style> + 'a {
    messages.iter().map(|message| Subject::read(message.lines().next().unwrap_or_default()).style)
}

/// The newest style with a prefix or a ticket, if half of the messages have one. Or else the newest
/// plain style.
fn usual_style(messages: &[&str]) -> Style {
    let (plain, marked): (Vec<_>, Vec<_>) = styles_of(messages).partition(Style::is_plain);
    let usual = if marked.len() >= plain.len() { marked } else { plain };
    usual.into_iter().next().unwrap_or_default()
}

fn one_line(subject: &str) -> String {
    inert_line(&headline(flat(subject).trim_end_matches('.'), SUBJECT_CHARS))
}

/// The merge of `change`. `gates` is empty if a repair follows in a commit of its own.
pub fn of_merge(change: &Change, account: &str, gates: &[Gate]) -> Content {
    let base = change.work.target().base();
    let branch = change.work.target().branch();
    let origin = if !change.had_conflicts() {
        "Rituals merged the base."
    } else if !change.agent_turns().is_empty() {
        "An agent run by Rituals resolved the conflicts."
    } else if change.is_by_agent() {
        "Rituals reused an agent's resolution of the conflicts."
    } else {
        "Rituals resolved the conflicts, with no agent."
    };
    let mut details = details(account, gates);
    if gates.is_empty() {
        details.push("The checks pass with the next commit.".to_owned());
    }
    Content {
        kind: "chore",
        subjects: vec![format!("Merge {base} into {branch}"), "Merge the base".to_owned()],
        git_subject: Some(format!("Merge branch '{base}' into {branch}")),
        details,
        origin: origin.to_owned(),
    }
}

/// The repair that `change` makes to the files at `paths`.
pub fn of_repair(change: &Change, account: &str, gates: &[Gate], paths: &[String]) -> Content {
    let is_by_agent = !change.agent_turns().is_empty();
    let is_linting = !is_by_agent && change.authorship().tools.contains(&Tool::Linter);
    let is_formatting = !is_by_agent && change.authorship().tools.contains(&Tool::Formatter);
    let check = match change.job() {
        Some(job) if job.checks().len() == 1 => wording::job(&job.name()),
        Some(job) if job.source != JobSource::LocalGate => "CI".to_owned(),
        _ => "the gate".to_owned(),
    };
    let files = files(paths);
    let (kind, with_files, general) = match &change.goal {
        _ if is_linting => ("style", format!("Apply lint fixes to {files}"), "Apply lint fixes"),
        _ if is_formatting => ("style", format!("Format {files}"), "Format the code"),
        Goal::Job { job, .. } if job.measures_coverage => {
            ("test", format!("Cover the changed lines in {files}"), "Cover the changed lines")
        }
        Goal::Answers(_) => {
            ("fix", format!("Address review comments in {files}"), "Address review comments")
        }
        Goal::Job { .. } | Goal::Merge(_) | Goal::Rebased => {
            ("fix", format!("Change {files} so that {check} passes"), "Make the checks pass")
        }
    };
    let mut subjects = Vec::from_iter(change.agents_subject());
    if !paths.is_empty() {
        subjects.push(with_files);
    }
    subjects.push(general.to_owned());
    let origin = if is_by_agent {
        "An agent run by Rituals wrote this change."
    } else {
        "Made by Rituals, with no agent."
    };
    let details = details(account, gates);
    Content { kind, subjects, git_subject: None, details, origin: origin.to_owned() }
}

/// For the changes of a branch that a rebase of its single commits would lose.
pub fn of_rebase_leftovers() -> Content {
    Content {
        kind: "chore",
        subjects: vec!["keep the changes that the rebase left out".to_owned()],
        origin: "Rituals rebased this branch. These files are as a merge would leave them."
            .to_owned(),
        ..Content::default()
    }
}

/// The revert of `commits`, which are oldest first.
pub fn of_revert(commits: &[HealCommit]) -> Content {
    let last = commits.last().and_then(|commit| commit.message.lines().next()).unwrap_or_default();
    // Git's own sentence is what tells a later cast, on any machine, of the revert.
    let sentences =
        commits.iter().rev().map(|commit| format!("This reverts commit {}.", commit.id));
    Content {
        kind: "revert",
        subjects: vec![
            format!("Undo \"{}\"", Subject::read(last).text),
            "Undo a repair".to_owned(),
        ],
        git_subject: Some(format!("Revert \"{last}\"")),
        details: Vec::new(),
        origin: sentences.collect::<Vec<_>>().join("\n"),
    }
}

/// The files by name if they are few, or else by number.
fn files(paths: &[String]) -> String {
    let names: Vec<_> = paths.iter().filter_map(|path| path.rsplit('/').next()).collect();
    match &names[..] {
        [one] => (*one).to_owned(),
        [one, other] if one != other => format!("{one} and {other}"),
        _ => count(paths.len(), "file"),
    }
}

fn details(account: &str, gates: &[Gate]) -> Vec<String> {
    let mut paragraphs = Vec::new();
    if account.len() > specs::ACCOUNT_BYTES {
        let start = &account[..account.floor_char_boundary(specs::ACCOUNT_BYTES)];
        paragraphs.push(inert(&format!("{start}…")));
    } else if !account.is_empty() {
        paragraphs.push(inert(account));
    }
    if !gates.is_empty() {
        let commands =
            gates.iter().map(|gate| format!("\n  {}", headline(command_title(gate.shown()), 90)));
        paragraphs.push(inert(&format!("Passed on this tree:{}", commands.collect::<String>())));
    }
    paragraphs
}

/// Stands for the repairs to come, to see whether their style can meet a rule.
pub fn of_any_repair() -> Content {
    Content {
        kind: "fix",
        subjects: vec!["make the checks pass".to_owned()],
        origin: "Rituals made this repair.".to_owned(),
        ..Content::default()
    }
}
