//! The judgement in `identify`: which issues to read, and how much of a reading to act on.

mod marks;
mod report;

use pacts::{
    budget::Spend,
    event::Table,
    forge::{Issue, IssueNumber, Marker},
    identify::{
        Candidate, Identifier, Kind, Marks, Page, Readings, Report, Size, issue_labels, part_marker,
    },
    prompt::{Evidence, Prompt},
    text::headline,
};

use crate::{fence::as_seen, specs};

const TASK: &str = include_str!("identify/task.md");
const METHOD: &str = include_str!("identify/method.md");

pub struct IssueRules;

impl Identifier for IssueRules {
    fn page(&self, issues: &[Issue], seen: &[IssueNumber], batch: usize) -> Page {
        let mine = issues.iter().filter(|issue| issue.mine);
        let marked: Vec<_> = mine
            .flat_map(|issue| Marker::all_in(&issue.body).into_iter().map(move |it| (it, issue)))
            .collect();
        let candidate = |issue: &Issue| {
            let opened = (0..specs::PARTS_OF_AN_EPIC).filter_map(|place| {
                let marker = part_marker(issue.number, place);
                let (_, part) = marked.iter().find(|(found, _)| *found == marker)?;
                Some((place, (*part).clone()))
            });
            Candidate { issue: issue.clone(), opened: opened.collect(), attached: Vec::new() }
        };
        let is_wanting = |issue: &&Issue| {
            Kind::among(&issue.labels).is_none() || Size::among(&issue.labels).is_none()
        };
        let mut candidates: Vec<_> = issues.iter().filter(is_wanting).map(candidate).collect();
        // The parts of an unfinished epic are finished with it.
        let parts = candidates.iter().flat_map(|it| &it.opened).map(|(_, part)| part.number);
        let passed_over: Vec<_> = parts.chain(seen.iter().copied()).collect();
        candidates.retain(|it| !passed_over.contains(&it.issue.number));
        candidates.truncate(batch);

        let is_other = |issue: &&Issue| candidates.iter().all(|it| it.issue.number != issue.number);
        let others = issues.iter().rev().filter(is_other).take(specs::OTHER_ISSUES);
        let others = others.map(|issue| (issue.number, headline(&issue.title, 120))).collect();
        Page { candidates, others }
    }

    fn prompt(&self, page: &Page, method: Option<&str>) -> Prompt {
        let labels = issue_labels().into_iter();
        let labels: String =
            labels.map(|it| format!("- {}: {}\n", it.name, it.description)).collect();
        let method = method.unwrap_or(METHOD).trim_end();
        let mut prompt = Prompt::from(format!("{TASK}\nThe types and sizes:\n{labels}\n{method}"));
        prompt.evidence.extend(page.candidates.iter().map(evidence));
        if !page.others.is_empty() {
            let others = page.others.iter().map(|(number, title)| format!("{number} {title}\n"));
            prompt.evidence.push(Evidence::text("Other open issues", others.collect::<String>()));
        }
        prompt
    }

    fn marks(&self, page: &Page, readings: &Readings, mut may_open: usize) -> Vec<Marks> {
        let marks = page.candidates.iter().map(|candidate| {
            let reading = readings.issues.iter().find(|it| it.number == candidate.issue.number.0);
            let marks = marks::of(candidate, reading, page, may_open);
            may_open -= marks.openings();
            marks
        });
        marks.collect()
    }

    fn table(&self, forge: &str, report: &Report, spend: Spend) -> Table {
        report::table(forge, report, spend)
    }
}

fn evidence(Candidate { issue, opened, attached }: &Candidate) -> Evidence {
    let mut lines = vec![format!("title: {}", issue.title)];
    lines.extend(issue.labels.iter().map(|label| format!("label: {label}")));
    lines.extend(opened.iter().map(|(place, part)| {
        format!("part {} was opened for it earlier: {}", place + 1, part.title)
    }));
    let by_others = attached.iter().filter(|&&it| opened.iter().all(|(_, part)| part.number != it));
    lines.extend(by_others.map(|number| format!("attached to it: {number}")));
    let body = as_seen(&issue.body);
    let (body, rest) = body.split_at(body.floor_char_boundary(specs::ISSUE_BYTES));
    let cut = if rest.is_empty() { "" } else { "\n[the rest is left out]" };
    let text = format!("{}\n\n{body}{cut}", lines.join("\n"));
    Evidence::text(format!("Issue {}, to read", issue.number), text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_comment_does_not_show_by_being_cut_short() {
        let body = format!("Seen. <!-- canary {} --> Also seen.", "x".repeat(specs::ISSUE_BYTES));
        let (number, title) = (IssueNumber(1), "A bug".into());
        let issue = Issue { number, title, body, url: None, mine: true, labels: Vec::new() };
        let candidate = Candidate { issue, opened: Vec::new(), attached: Vec::new() };
        assert_eq!(evidence(&candidate).text, "title: A bug\n\nSeen.  Also seen.");
    }
}
