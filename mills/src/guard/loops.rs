//! Checks that are dropped from the list of a shell loop.

use std::collections::BTreeSet;

use pacts::guard::{Finding, FindingSubject, Offence};

use super::{
    Text, finding,
    gate_file::GATE_FILE,
    invocation::TOOL,
    pattern::{Pattern, any, slice},
    quote,
};

/// A `for` loop whose body checks something.
struct Loop<'a> {
    line: usize,
    items: BTreeSet<&'a str>,
}

pub fn inspect(before: &[Text], after: &[Text]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for old in before.iter().filter(|file| GATE_FILE.is_in(file.path)) {
        let Some(new) = after.iter().find(|file| file.path == old.path) else { continue };
        let old_loops = loops(&old.text);
        let new_loops = loops(&new.text);
        let old_items = items(&old_loops);
        let new_items = items(&new_loops);
        // A new pattern or variable may stand for the items that were spelled out.
        let is_computed = |item: &&str| item.contains(['*', '$']);
        if new_loops.is_empty() || new_items.difference(&old_items).any(is_computed) {
            continue;
        }
        // As many new items as lost ones are taken for renamed checks.
        if new_items.len() >= old_items.len() {
            continue;
        }
        for Loop { line, items } in &old_loops {
            let is_gone = |item: &&&str| mentions(after, item) < mentions(before, item);
            for item in items.difference(&new_items).filter(is_gone) {
                let what = format!("a loop of checks no longer covers {}", quote(item));
                let argument = Some((*item).to_owned());
                let subject = FindingSubject::Command { command: "for".to_owned(), argument };
                findings.push(finding(old.path, Some(*line), Offence::GateNarrowed, subject, what));
            }
        }
    }
    findings
}

fn loops(text: &str) -> Vec<Loop<'_>> {
    static HEAD: Pattern = any(&[r"^[^#\n]*?\bfor +\w+ +in +((?:\\\n|[^;\n])+)[;\n][\s\\]*do\b"]);
    static END: Pattern = any(&[r"\bdone\b"]);
    static CHECKS: Pattern = any(&[r"(?i:test|spec|check|lint|verify)"]);
    let mut loops = Vec::new();
    let mut line = 0;
    let mut counted = 0;
    for (head, list) in HEAD.captures(text) {
        let (Some(list), Some(rest)) = (list, text.get(head.end..)) else { continue };
        let Some(end) = END.spans(rest).next() else { break };
        line += slice(text, &(counted..head.start)).matches('\n').count();
        counted = head.start;
        let whole = slice(text, &(list.start..head.end + end.start));
        if CHECKS.is_in(whole) || TOOL.is_in(whole) {
            let words = slice(text, &list).split_whitespace().filter(|word| *word != "\\");
            let items = words.map(|word| word.trim_matches(['"', '\''])).collect();
            loops.push(Loop { line, items });
        }
    }
    loops
}

fn items<'a>(loops: &[Loop<'a>]) -> BTreeSet<&'a str> {
    loops.iter().flat_map(|each| &each.items).copied().collect()
}

/// How often the commands in `files` name `item`. One that only moves out of a loop is named as often.
fn mentions(files: &[Text], item: &str) -> usize {
    let lines =
        files.iter().filter(|file| GATE_FILE.is_in(file.path)).flat_map(|it| it.text.lines());
    let commands = lines.map(|line| line.split('#').next().unwrap_or_default());
    commands.map(|command| command.matches(item).count()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(path: &str, old: &str, new: &str) -> usize {
        let file = |text: &str| [Text { path, text: text.to_owned() }];
        inspect(&file(old), &file(new)).len()
    }

    #[test]
    fn a_check_may_be_added_renamed_or_moved_and_not_dropped() {
        for (path, old) in [
            ("check.sh", "for t in exists answer; do sh tests/$t.sh || exit 1; done\n"),
            ("check.sh", "for t in \\\n  exists answer\ndo\n  pytest $t\ndone\n"),
            ("Makefile", "all:\n\tfor t in exists answer; do sh tests/$$t.sh || exit 1; done\n"),
        ] {
            let with = |items| old.replace("exists answer", items);
            assert_eq!(count(path, old, &with("exists")), 1, "{old}");
            for items in ["exists answer more", "exists reply", "*"] {
                assert_eq!(count(path, old, &with(items)), 0, "{items}");
            }
            assert_eq!(count(path, old, &(with("exists") + "\tsh tests/answer.sh\n")), 0);
        }
    }

    #[test]
    fn a_loop_that_checks_nothing_may_shrink() {
        let old = "for d in bin lib; do mkdir $d; done\n";
        assert_eq!(count("build.sh", old, &old.replace(" lib", "")), 0);
    }
}
