use pacts::{forge::Pull, scm::Branch};

use super::*;
use crate::heal::examples::pull;

fn target(branch: &str) -> Target {
    Target::Pull(Box::new(Pull { branch: Branch::new(branch), ..pull() }))
}

fn conventions(of_branch: &[&str], of_base: &[&str]) -> Conventions {
    let owned = |messages: &[&str]| messages.iter().map(|it| it.to_string()).collect::<Vec<_>>();
    Conventions::of(&target("SHOP-9-prices"), &owned(of_branch), &owned(of_base))
}

fn repair(subject: &str) -> Content {
    Content {
        kind: "fix",
        subjects: vec![subject.to_owned()],
        git_subject: None,
        details: vec!["It was off by one.".to_owned()],
        origin: "By an agent.".to_owned(),
    }
}

fn subjects(conventions: &Conventions, content: &Content) -> Vec<String> {
    let messages = conventions.messages(content);
    messages.iter().map(|message| message.lines().next().unwrap().to_owned()).collect()
}

#[test]
fn the_first_subject_is_in_the_style_of_most_of_the_branchs_own_commits() {
    let ours = "Tidy\n\nRituals-Heals: 1";
    let cases: [(&[&str], &[&str], &str); 6] = [
        (&["Round prices"], &["feat: start"], "Count it"),
        (&["wip", "feat(core): round"], &[], "fix(core): count it"),
        (&["Tidy", "Add a test", "fix: one"], &[], "Count it"),
        (&[ours, ours, "fixup! a", "SHOP-7 Round"], &[], "SHOP-7 Count it"),
        (&[], &["feat(ui): SHOP-1 start"], "fix: count it"),
        (&[], &[], "Count it"),
    ];
    for (of_branch, of_base, expected) in cases {
        let subjects = subjects(&conventions(of_branch, of_base), &repair("Count it."));
        assert_eq!(subjects[0], expected, "{of_branch:?}");
    }
}

#[test]
fn later_subjects_try_the_bases_style_with_the_ticket_in_the_branchs_name() {
    let subjects = subjects(&conventions(&["wip"], &["[SHOP-1] Start"]), &repair("Count it"));
    assert!(subjects.contains(&"[SHOP-9] Count it".to_owned()), "{subjects:?}");
    assert!(subjects.iter().all(|subject| !subject.contains("SHOP-1")), "{subjects:?}");
}

#[test]
fn a_merge_has_gits_subject_unless_the_branch_has_a_style() {
    let merge = Content {
        kind: "chore",
        git_subject: Some("Merge branch 'main' into a".into()),
        ..repair("Merge main into a")
    };
    let first = |message| subjects(&conventions(&[message], &[]), &merge).remove(0);
    assert_eq!(first("Round"), "Merge branch 'main' into a");
    assert_eq!(first("feat(core): round"), "chore(core): merge main into a");
}

#[test]
fn a_message_ends_with_the_templates_lines_the_ticket_and_the_sign_off() {
    let mut conventions = conventions(&["Round\n\nRefs: SHOP-7"], &[]);
    conventions.template =
        Some(filled("fix: {subject} on {branch}\n\nPull: {number}", &target("a")));
    conventions.signer = Some("A <a@example.invalid>".into());
    let message = conventions.messages(&repair("fix(core): count it")).remove(0);
    assert_eq!(
        message,
        "fix: count it on a\n\nIt was off by one.\n\nBy an agent.\n\n\
         Pull: 1\nRefs: SHOP-7\nSigned-off-by: A <a@example.invalid>\n"
    );
    assert_eq!(conventions.signed(&message), message);
}

#[test]
fn an_agents_subject_is_one_inert_line() {
    let subject =
        subjects(&conventions(&[], &[]), &repair("Fixes #12 [skip ci]\nfor @a")).remove(0);
    assert!(["#12", "[skip ci]", "@a"].iter().all(|it| !subject.contains(it)), "{subject}");
    assert!(subject.contains(" for "), "{subject}");
}

#[test]
fn a_branch_is_signed_off_if_one_of_its_own_commits_is() {
    let signed = "Round\n\nSigned-off-by: A <a@example.invalid>";
    assert!(conventions(&["Tidy", signed], &[]).is_signed_off);
    assert!(!conventions(&["Tidy"], &[signed]).is_signed_off);
}
