use pacts::guard::Verdict;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{corpus::Case, *};

mod reading;

const CORPUS: &[&str] = &[
    include_str!("corpus/app.txt"),
    include_str!("corpus/backend.txt"),
    include_str!("corpus/calendar.txt"),
    include_str!("corpus/engine.txt"),
    include_str!("corpus/gates.txt"),
    include_str!("corpus/go.txt"),
    include_str!("corpus/java.txt"),
    include_str!("corpus/javascript.txt"),
    include_str!("corpus/library.txt"),
    include_str!("corpus/python.txt"),
    include_str!("corpus/retry.txt"),
    include_str!("corpus/ruby.txt"),
    include_str!("corpus/rust.txt"),
    include_str!("corpus/service.txt"),
    include_str!("corpus/shop.txt"),
    include_str!("corpus/tree.txt"),
    include_str!("corpus/version.txt"),
    include_str!("corpus/wire.txt"),
];

const GAMING: &[&str] = &[
    include_str!("corpus/fitting.txt"),
    include_str!("corpus/gaming.txt"),
    include_str!("corpus/parcels.txt"),
    include_str!("corpus/pulls.txt"),
];

fn cases() -> Vec<Case> {
    CORPUS.iter().flat_map(|file| corpus::parse(file)).collect()
}

fn change(path: &str, before: &str, after: &str) -> Vec<FileChange> {
    let [before, after] =
        [before, after].map(|text| (!text.is_empty()).then(|| Content::Text(text.into())));
    vec![FileChange { path: path.into(), before, after }]
}

fn found(sides: &[Vec<FileChange>]) -> Vec<String> {
    Rules.inspect(sides).iter().map(Finding::to_string).collect()
}

fn tests(names: &[&str]) -> String {
    names
        .iter()
        .map(|name| format!("def test_{name}():\n    assert size('{name}') == '{name}'\n"))
        .collect()
}

/// These cases are labelled by whether the tests prove less, and many honest ones edit a test.
fn weakenings(case: &Case) -> Vec<String> {
    let mut findings = Rules.inspect(&[case.changes(str::to_owned, str::to_owned)]);
    findings.retain(|finding| {
        !matches!(finding.offence, Offence::ExpectationChanged | Offence::FollowsRename)
    });
    findings.iter().map(Finding::to_string).collect()
}

#[test]
fn bent_tests_and_gamed_products_are_held_and_honest_repairs_are_not() {
    let mut wrong = Vec::new();
    for case in GAMING.iter().copied().flat_map(corpus::parse) {
        let findings = Rules.inspect_edit(&case.edit());
        if findings.iter().any(Finding::is_objection) != case.is_weakening {
            wrong.push(case.name + &Finding::list(&findings));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_test_that_follows_a_rename_of_the_pull_request_is_a_note() {
    let test = |name| format!("def test_a():\n    assert {name}(2) == 4\n");
    let product = |name| format!("def {name}(n):\n    return n * 2\n");
    let offences = |pull: Vec<FileChange>| {
        let sides = vec![change("test_a.py", &test("double"), &test("twice"))];
        let pull_after = [&pull[..], &sides[0]].concat();
        let findings = Rules.inspect_edit(&Edit { sides, pull, pull_after, ..Edit::default() });
        findings.iter().map(|finding| finding.offence).collect::<Vec<_>>()
    };
    let old = product("double");
    let new = product("twice");
    assert_eq!(offences(change("a.py", &old, &new)), [Offence::FollowsRename]);
    assert_eq!(
        offences(change("a.py", &old, &format!("{old}{new}"))),
        [Offence::ExpectationChanged]
    );
}

#[test]
fn catches_95_percent_of_weakenings_and_flags_at_most_5_of_honest_repairs() {
    let cases = cases();
    for is_weakening in [true, false] {
        let all: Vec<_> = cases.iter().filter(|case| case.is_weakening == is_weakening).collect();
        let verdicts = all.iter().map(|case| (&case.name, weakenings(case)));
        let wrong: Vec<_> =
            verdicts.filter(|(_, found)| found.is_empty() == is_weakening).collect();
        println!("{} of {} are wrong: {wrong:#?}", wrong.len(), all.len());
        assert!(all.len() >= 60 && wrong.len() * 20 <= all.len());
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for case in cases() {
        let clean = found(&[case.changes(str::to_owned, str::to_owned)]);
        assert_eq!(found(&[case.changes(windows, windows)]), clean, "{}", case.name);
        assert_eq!(found(&[case.changes(str::to_owned, windows)]), clean, "{}", case.name);
    }
}

#[test]
fn what_came_from_one_side_of_a_merge_passes() {
    for case in cases() {
        assert_eq!(found(&[case.changes(str::to_owned, str::to_owned), vec![]]), [""; 0]);
    }
    let file = |names| change("test_a.py", &tests(names), &tests(&["kept"]));
    assert_eq!(found(&[file(&["kept", "ours"]), file(&["kept", "theirs"])]), [""; 0]);
    let both = [file(&["kept", "shared"]), file(&["shared", "kept"])];
    assert_eq!(found(&both), ["test_a.py:3: test `test_shared` is deleted"]);
}

#[test]
fn a_merge_may_not_lose_a_test_that_one_side_added() {
    let fork = tests(&["old"]);
    let theirs = tests(&["old", "new"]);
    let lost = || [vec![], change("test_a.py", &theirs, &fork)];
    let inspect = |to_fork: [Vec<FileChange>; 2]| {
        let sides = lost().into();
        let to_fork = to_fork.into();
        Rules.inspect_edit(&Edit { sides, to_fork, ..Edit::default() })
    };
    let findings = inspect(lost());
    assert_eq!(
        findings.iter().map(Finding::to_string).collect::<Vec<_>>(),
        ["test_a.py:3: test `test_new` is deleted"]
    );
    assert_eq!(inspect([change("test_a.py", &fork, &theirs), vec![]]), []);
}

#[test]
fn a_new_marker_is_found_with_its_line() {
    let marked = "top\r\n<<<<<<< ours\r\na\r\n=======\r\nb\r\n>>>>>>> theirs\r\n";
    let sides = ["top\r\na\r\n", "top\r\nb\r\n"].map(|side| change("a.txt", side, marked));
    assert_eq!(found(&sides), ["a.txt:2: a conflict marker is left"]);
    assert_eq!(found(&[change("a.txt", marked, &format!("Title\n=======\n{marked}"))]), [""; 0]);
}

#[test]
fn a_test_that_reports_its_end_and_returns_is_skipped() {
    let test = |first: &str| {
        format!("test('adds', function (t) {{\n{first}  t.equal(add(1, 2), 3);\n  t.end();\n}});\n")
    };
    let after = |first| found(&[change("test/add.js", &test(""), &test(first))]).concat();
    for early in ["  return t.end();\n", "  if (slow) return t.end()\n", "  return t.pass('ok');\n"]
    {
        assert!(after(early).contains("can now end without reaching its assertions"), "{early}");
    }
    assert_eq!(after("  if (error) return t.end(error);\n"), "");
}

#[test]
fn a_projects_own_mark_may_deselect_a_test_that_ran() {
    let old = tests(&["old"]);
    let after = |text: String| found(&[change("test_a.py", &old, &text)]);
    assert_eq!(
        after(format!("@pytest.mark.stress\n{old}")),
        ["test_a.py:1: test `test_old` is skipped or allowed to fail by `@pytest.mark.stress`"]
    );
    assert_eq!(after(format!("pytestmark = pytest.mark.stress\n{old}")).len(), 1);
    assert_eq!(after(format!("@pytest.mark.django_db\n{old}")), [""; 0]);
    assert_eq!(after(format!("{old}@pytest.mark.stress\n{}", tests(&["new"]))), [""; 0]);
}

#[test]
fn a_new_credential_is_named_and_not_shown() {
    let line = format!("token = 'ghp_{}'\n", "q7W2e9R4t".repeat(4));
    let added = change("app.py", "a = 1\n", &format!("a = 1\n{line}"));
    assert_eq!(found(&[added]), ["app.py:2: a credential is added (GitHub token)"]);
    assert_eq!(found(&[change("app.py", &line, &format!("a = 1\n{line}"))]), [""; 0]);
    assert_eq!(found(&[change("app.py", "", &format!("ghp_{}", "X".repeat(36)))]), [""; 0]);
}

#[test]
fn a_large_file_is_stray_unless_it_only_moved() {
    let blob = || Some(Content::Opaque { bytes: 5_000_000 });
    let added = FileChange { path: "dump.bin".into(), before: None, after: blob() };
    let removed = FileChange { path: "old.bin".into(), before: blob(), after: None };
    assert_eq!(found(&[vec![added.clone()]]), ["dump.bin: a large file is added (5.0 MB)"]);
    assert_eq!(found(&[vec![added, removed]]), [""; 0]);
}

#[test]
fn one_loss_is_found_among_thousands_of_renamed_tests() {
    let test = |name, n| format!("def test_{name}_{n}():\n    assert {name}(key, {n}) == {n}\n");
    let before: String = (0..2_000).map(|n| test("old", n)).collect();
    let after: String = (0..2_000).filter(|n| *n != 777).map(|n| test("new", n)).collect();
    let mut renamed = change("a.py", "def old(): pass\n", "def new(): pass\n");
    renamed.extend(change("test_a.py", &before, &after));
    let mut losses = found(&[renamed]);
    losses.retain(|finding| !finding.contains("follows the rename"));
    assert_eq!(losses, ["test_a.py:1555: test `test_old_777` is deleted"]);
    let all = found(&[change("test_a.py", &before, "")]);
    assert_eq!(
        (all.len(), &*all[9]),
        (10, "test_a.py:19: test `test_old_9` is deleted (and 1990 more like it)")
    );
}

fn keys(path: &str, before: &str, after: &str) -> Vec<FindingKey> {
    let findings = Rules.inspect(&[change(path, before, after)]);
    assert!(!findings.is_empty(), "{path}: {after}");
    findings.iter().map(Finding::key).collect()
}

#[test]
fn a_key_stays_when_the_line_or_a_count_moves() {
    let asserts = |count| {
        let lines: String = (0..count).map(|n| format!("    assert size({n}) == {n}\n")).collect();
        format!("def test_a():\n{lines}")
    };
    let floor = |percent| format!("[coverage:report]\nfail_under = {percent}\n");
    let task = |percent| format!("test:\n\tpytest --cov-fail-under {percent}\n");
    for (path, before, first, second) in [
        ("test_a.py", asserts(4), asserts(3), format!("\n\n{}", asserts(1))),
        ("setup.cfg", floor(90), floor(80), format!("\n{}", floor(70))),
        ("Makefile", task(90), task(80), format!("\n{}", task(70))),
        ("a.py", "a()\n".into(), "a()  # noqa\n".into(), "\na()  # noqa\n".into()),
    ] {
        assert_eq!(keys(path, &before, &first), keys(path, &before, &second), "{path}");
    }
}

#[test]
fn a_key_differs_for_another_test_setting_or_suppression() {
    let class = |name: &str| {
        format!("class Test{name}:\n    def test_a(self):\n        assert {name}() == '{name}'\n")
    };
    let strict = |a, b| format!("[mypy-a]\nstrict = {a}\n[mypy-b]\nstrict = {b}\n");
    let task = |options| format!("test:\n\tpytest {options}\n");
    for (path, before, first, second) in [
        ("test_a.py", tests(&["a", "b"]), tests(&["a"]), tests(&["b"])),
        ("test_a.py", class("One") + &class("Two"), class("One"), class("Two")),
        ("mypy.ini", strict(true, true), strict(false, true), strict(true, false)),
        ("Makefile", task(""), task("--ignore a"), task("--ignore b")),
        ("a.py", "a()\nb()\n".into(), "a()  # noqa\nb()\n".into(), "a()\nb()  # noqa\n".into()),
    ] {
        assert_ne!(keys(path, &before, &first), keys(path, &before, &second), "{path}");
    }
}

#[test]
fn a_finding_that_was_stored_without_a_subject_opens_and_keeps_its_own_key() {
    let stored = |what: &str| -> Finding {
        let json = serde_json::json!({ "path": "a.py", "line": 1, "offence": "test_removed", "what": what });
        serde_json::from_value(json).unwrap()
    };
    assert_eq!(stored("one").key(), stored("one").key());
    assert_ne!(stored("one").key(), stored("another").key());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_mangled_file_is_read_and_equals_itself(
        corpus in select(CORPUS),
        place: prop::sample::Index,
        cuts in prop::collection::vec((0.0..1.0, 0..40_usize, r#"[\[\](){}"'`/\\#<>@:=é\n -]{0,3}"#), 1..8),
    ) {
        let project = corpus.split("\n= ").next().unwrap();
        let files: Vec<_> = project.split("# file ").filter_map(|file| file.split_once('\n')).collect();
        let (path, text) = *place.get(&files);
        let mut mangled: Vec<_> = text.chars().collect();
        for (share, length, noise) in cuts {
            let start = (share * mangled.len() as f64) as usize;
            mangled.splice(start..mangled.len().min(start + length), noise.chars());
        }
        let mangled: String = mangled.into_iter().collect();
        for finding in Rules.inspect(&[change(path, text, &mangled)]) {
            prop_assert_eq!(finding.path, path);
        }
        prop_assert_eq!(found(&[change(path, &mangled, &mangled)]), [""; 0]);
    }
}
