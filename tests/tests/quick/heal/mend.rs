//! Repairs that need no agent. The tools are scripts here, and real in the end-to-end tests.

use tests::{
    forge::{Fixture, LocalForge},
    heal::{HealFixture, failed},
};

fn lock(pins: &[(&str, &str)]) -> String {
    let table = |(name, version): &(&str, &str)| {
        format!(
            "[[package]]\nname = \"{name}\"\nversion = \"{version}\"\nsource = \"registry\"\n\n"
        )
    };
    ["version = 4\n\n".to_owned()].into_iter().chain(pins.iter().map(table)).collect()
}

const LOCKFILES: [&str; 2] = ["Cargo.lock", "tools/x/Cargo.lock"];

/// Two lockfiles conflict, and so may a manifest. Gives the lockfile that has the pins of both.
fn conflicting_lockfiles(manifest: bool) -> (HealFixture<LocalForge<'static>>, String) {
    let fixture = HealFixture::local();
    let side = |pins: &[(&str, &str)], said: &str| {
        for path in LOCKFILES {
            fixture.scratch.write(format!("repo/{path}"), &lock(pins));
        }
        fixture.scratch.write("repo/src/manifest", if manifest { said } else { "" });
    };
    side(&[("a", "1.0.0"), ("b", "1.0.0"), ("b", "2.0.0"), ("c", "1.0.0")], "before\n");
    fixture.advance("main", &[]);
    side(&[("a", "1.10.0"), ("b", "1.1.0"), ("b", "2.0.0"), ("c", "0.9.0")], "ours\n");
    fixture.pull("a", &[]);
    side(&[("a", "1.9.0"), ("b", "1.0.0"), ("b", "2.1.0"), ("c", "1.0.0")], "theirs\n");
    fixture.advance("main", &[]);
    fixture.program(
        "cargo",
        r#"! git grep '^<<<<<<<' :/src && note cargo "$(git rev-parse --show-prefix)$*""#,
    );
    let both = [("a", "1.10.0"), ("b", "1.1.0"), ("b", "2.1.0"), ("c", "0.9.0"), ("c", "1.0.0")];
    (fixture, lock(&both).trim_end().to_owned())
}

#[test]
fn each_lockfile_is_resolved_by_its_manager_from_the_pins_of_both_sides() {
    let (fixture, both) = conflicting_lockfiles(false);
    fixture.set("circle.prepare = 'install-all'");
    fixture.program("install-all", "! git grep '^<<<<<<<'");
    let cast = fixture.cast("heal.mine").ends("healed").agent_calls(0);
    cast.says("a", "merged main, resolving 2 files with cargo");
    assert_eq!(LOCKFILES.map(|path| fixture.file("a", path)), [both.as_str(); 2]);
    assert_eq!(fixture.noted("cargo"), ["update --workspace", "tools/x/update --workspace"]);
    assert_eq!(fixture.noted("gates"), ["a"]);
}

#[test]
fn the_agent_resolves_the_manifest_and_the_manager_its_lockfile() {
    let (fixture, both) = conflicting_lockfiles(true);
    fixture.cast("heal.mine --bound 1").ends("healed").agent_calls(1);
    assert_eq!(fixture.file("a", "Cargo.lock"), both);
    assert!(!fixture.prompts().lines().any(|line| line == "Cargo.lock"));
}

#[test]
fn a_lockfile_that_the_agent_touches_unasked_still_goes_to_its_manager() {
    for meddling in ["git checkout -q MERGE_HEAD -- '*Cargo.lock'", "rm Cargo.lock"] {
        let (fixture, both) = conflicting_lockfiles(true);
        fixture.agent(&format!("mend; {meddling}"));
        fixture
            .cast("heal.mine --bound 1")
            .ends("healed")
            .agent_calls(1)
            .says("a", "the help of cargo");
        assert_eq!(LOCKFILES.map(|path| fixture.file("a", path)), [both.as_str(); 2]);
    }
}

#[test]
fn a_lockfile_touched_unasked_is_not_resolved_when_its_manager_fails() {
    let (fixture, _) = conflicting_lockfiles(true);
    fixture.program("cargo", "exit 101");
    fixture.agent(
        "if grep -q '<<<' src/manifest; then mend; git checkout -q MERGE_HEAD -- '*.lock'; fi",
    );
    let cast = fixture.cast("heal.mine --bound 1").ends("blocked").agent_calls(2);
    cast.says("a", "still in conflict after 1 attempt: Cargo.lock");
}

#[test]
fn resolutions_that_the_guard_refuses_are_bounded_where_lockfiles_conflict_too() {
    let (fixture, _) = conflicting_lockfiles(true);
    fixture.agent("mend; echo '<<<<<<< left' > stray.txt");
    fixture
        .cast("heal.mine --bound 5")
        .ends("blocked")
        .agent_calls(2)
        .says("a", "the guard objects");
}

#[test]
#[cfg(target_os = "linux")]
fn a_registry_that_the_sandbox_refuses_to_a_manager_is_named_and_costs_no_agent_call() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (fixture, _) = conflicting_lockfiles(false);
    fixture.program("cargo", &format!(": > /dev/tcp/127.0.0.1/{port}"));
    let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    cast.says("a", &format!("add {port} to `ports`"));

    fixture.set(&format!("sandbox.ports = [{port}]"));
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
}

#[test]
fn a_lockfile_that_its_manager_fails_on_goes_to_the_agent() {
    let (fixture, _) = conflicting_lockfiles(true);
    fixture.program("cargo", "echo spoilt > Cargo.lock; exit 101");
    fixture.agent("grep -q '<<<' src/manifest && mend || git checkout -q HEAD -- '*Cargo.lock'");
    fixture.cast("heal.mine --bound 1").ends("healed").agent_calls(2);
    assert!(fixture.file("a", "Cargo.lock").contains("1.10.0"));
}

/// Two branches make the same change to one line, and differ further down the file.
fn the_same_conflict_twice<F: Fixture>(fixture: &HealFixture<F>) {
    let file = |first: &str, last: &str| format!("{first}\n1\n2\n3\n4\n5\n{last}\n");
    fixture.advance("main", &[("src/a", &file("before", "end"))]);
    fixture.green("first", &[("src/a", &file("ours", "end"))]);
    fixture.green("second", &[("src/a", &file("ours", "another end"))]);
    fixture.advance("main", &[("src/a", &file("theirs", "end"))]);
}

#[test]
fn a_conflict_is_paid_for_once_and_its_resolution_is_still_an_agents() {
    let fixture = HealFixture::github();
    the_same_conflict_twice(&fixture);
    fixture.cast("heal.pr --number 1").ends("healed").agent_calls(1);
    fixture.edit("second", |pull| pull.approved = true);
    let cast = fixture.cast("heal.pr --number 2").ends("waiting").agent_calls(0);
    cast.says("second", "with an earlier resolution").says("second", "held: it is approved");
    fixture.answering("heal.pr --number 2", "y\n").ends("healed");
    assert_eq!(fixture.file("second", "src/a"), "ours\ntheirs\n1\n2\n3\n4\n5\nanother end");
}

#[test]
fn a_resolution_that_did_not_land_is_no_precedent() {
    let fixture = HealFixture::local();
    the_same_conflict_twice(&fixture);
    fixture.agent("mend; echo hopeless >> src/a");
    fixture.cast("heal.pr --number 1 --bound 1").ends("blocked");
    fixture.agent("mend");
    fixture.cast("heal.pr --number 2").ends("healed").agent_calls(1);
}

#[test]
fn mergiraf_goes_first_and_the_agent_gets_what_it_leaves() {
    let fixture = HealFixture::local();
    let files = |text| [("src/easy $(id)", text), ("src/hard", text)];
    fixture.advance("main", &files("before\n"));
    fixture.green("a", &files("ours\n"));
    fixture.advance("main", &files("theirs\n"));
    fixture.program("mergiraf", r#"cat "$4" "$3" > "$8"; [[ $6 = *easy* ]]"#);
    fixture.cast("heal.mine").ends("healed").agent_calls(1).says("a", "with the help of mergiraf");
    assert_eq!(fixture.file("a", "src/easy $(id)"), "theirs\nours");
    assert_eq!(fixture.file("a", "src/hard"), "ours\ntheirs");
}

#[test]
fn what_mergiraf_makes_is_not_taken_if_it_loses_an_addition() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/a", "before\n")]);
    fixture.conflicting("a");
    fixture.program("mergiraf", r#"echo ours and more > "$8""#);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.file("a", "src/a"), "ours\ntheirs");
}

#[test]
fn conflicts_that_need_no_judgement_are_pushed_with_no_agent() {
    let fixture = HealFixture::local();
    let add = |names: &[&str]| {
        let each =
            |line: &str| names.iter().map(|name| line.replace('@', name)).collect::<String>();
        let tests = each("import @\n") + &each("\n\ndef test_@():\n    assert @.run() == 1\n");
        [("CHANGELOG.md", format!("## Unreleased\n\n{}", each("- @\n"))), ("test_all.py", tests)]
    };
    let write = |names: &[&str]| {
        for (path, text) in add(names) {
            fixture.scratch.write(format!("repo/{path}"), &text);
        }
    };
    write(&["old"]);
    fixture.advance("main", &[]);
    write(&["old", "two"]);
    fixture.pull("a", &[]);
    write(&["old", "one"]);
    fixture.advance("main", &[]);
    let cast = fixture.cast("heal.mine").ends("healed").agent_calls(0);
    cast.says("a", "resolving 2 files with the built-in rules");
    for (path, text) in add(&["old", "one", "two"]) {
        assert_eq!(fixture.file("a", path), text.trim_end());
    }
}

#[test]
fn a_replacement_character_is_merged_and_a_byte_that_is_not_utf_8_is_left_to_the_agent() {
    for (bytes, agent_calls) in [(r"\357\277\275", 0), (r"\351", 1)] {
        let fixture = HealFixture::local();
        let write = |entry: &str| {
            let text = format!(r"## Unreleased\n\n- Show {bytes}.\n{entry}");
            fixture.bash(&format!("mkdir -p src; printf '{text}' > src/CHANGELOG.md"));
        };
        write("");
        fixture.advance("main", &[]);
        write(r"- Ours.\n");
        fixture.pull("a", &[]);
        write(r"- Theirs.\n");
        fixture.advance("main", &[]);
        fixture.agent("sed -i '/^[<|=>]/d' src/CHANGELOG.md");
        fixture.cast("heal.mine").ends("healed").agent_calls(agent_calls);
        fixture.bash(&format!(
            "git show a:src/CHANGELOG.md | grep -aF \"$(printf '{bytes}')\" > /dev/null"
        ));
    }
}

/// From the fork point that lacks `b = 2`, the base's revert of it would not be seen.
#[test]
fn a_conflict_with_two_fork_points_goes_to_the_agent() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("x.py", "a = 1\nb = 1\n")]);
    let shared = fixture.pull("a", &[("x.py", "a = 1\nb = 2\n")]);
    fixture.advance("main", &[("other", "1\n")]);
    fixture.git("switch -q a");
    fixture.git("merge -q --no-edit main");
    fixture.git("switch -q main");
    fixture.git(&format!("merge -q --no-edit {shared}"));
    fixture.advance("a", &[("x.py", "a = 2\nb = 2\n")]);
    fixture.advance("main", &[("x.py", "a = 1\nb = 1\nc = 1\n")]);
    fixture.agent(r"printf 'a = 2\nb = 1\nc = 1\n' > x.py");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn a_file_that_git_is_told_not_to_merge_goes_to_the_agent() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitattributes", "list.md -merge\n"), ("list.md", "- a\n")]);
    fixture.pull("a", &[("list.md", "- a\n- b\n")]);
    fixture.advance("main", &[("list.md", "- a\n- c\n")]);
    fixture.agent("echo '- c' >> list.md");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn a_changelog_entry_that_git_merges_into_a_release_is_moved_out() {
    let fixture = HealFixture::local();
    let old = "- One.\n- Two.\n- Three.";
    fixture.advance("main", &[("CHANGELOG.md", &format!("## Unreleased\n\n{old}\n"))]);
    let mine = format!("## Unreleased\n\n{old}\n- Mine.\n");
    fixture.pull("a", &[("CHANGELOG.md", &mine), ("src/a", "ours\n")]);
    let released = format!("## Unreleased\n\n## 2.0\n\n{old}\n");
    fixture.advance("main", &[("CHANGELOG.md", &released), ("src/a", "theirs\n")]);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    let expected = format!("## Unreleased\n\n- Mine.\n\n## 2.0\n\n{old}");
    assert_eq!(fixture.file("a", "CHANGELOG.md"), expected);
}

#[test]
fn what_a_tool_makes_is_guarded_and_gated_as_an_agents_work_is() {
    for made in ["echo bug", "echo 'ours'; echo '<<<<<<< left' >> README.md"] {
        let fixture = HealFixture::local();
        fixture.advance("main", &[("src/a", "before\n")]);
        fixture.conflicting("a");
        fixture.program("mergiraf", &format!(r#"{{ {made}; }} > "$8""#));
        fixture.cast("heal.mine").ends("healed").agent_calls(1);
        assert_eq!(fixture.file("a", "README.md"), "A project.");
    }
}

const FORMAT: &str =
    r#"for file in src/*; do text=$(tr -s ' ' < "$file"); echo "$text" > "$file"; done"#;
const CHECK: &str =
    "! grep '  ' src/code > /dev/null || { echo 'Would reformat: src/code'; exit 1; }";

#[test]
fn a_formatting_failure_gets_the_formatter_on_the_branchs_own_files() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/old", "a  b\n")]);
    fixture.pull("a", &[("src/code", "c  d\n")]);
    fixture.gate(CHECK);
    fixture.program("ruff", FORMAT);
    fixture.cast("heal.mine").ends("healed").agent_calls(0).says("a", "with the formatter");
    assert_eq!([fixture.file("a", "src/old"), fixture.file("a", "src/code")], ["a  b", "c d"]);
}

#[test]
fn a_linters_own_fixes_are_tried_before_an_agent() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("pyproject.toml", ""), ("src/old", "a  b\n")]);
    fixture.pull("a", &[("src/code", "c  d\n")]);
    fixture.gate(&CHECK.replace("Would reformat: src/code", "[*] 1 fixable"));
    fixture.program("ruff", &format!(r#"[ "$1 $2" = 'check --fix' ] || exit; {FORMAT}"#));
    fixture.cast("heal.mine").ends("healed").agent_calls(0).says("a", "the linter's own fixes");
    assert_eq!([fixture.file("a", "src/old"), fixture.file("a", "src/code")], ["a  b", "c d"]);
    assert_eq!(fixture.tip("a", "%s"), "Apply lint fixes to code");
}

#[test]
fn the_projects_own_task_formats_what_only_ci_complains_of() {
    let fixture = HealFixture::github();
    fixture.pull_with(
        "a",
        &[("src/code", "c  d\n")],
        &[failed("lint").log("1 file is not formatted")],
    );
    fixture.set("heal.format = 'tidy'");
    fixture.program("tidy", FORMAT);
    fixture.cast("heal.mine").ends("waiting").agent_calls(0).says("a", "not proven");
    fixture.cast("heal.accept 1").ends("healed");
    assert_eq!(fixture.file("a", "src/code"), "c d");
}
