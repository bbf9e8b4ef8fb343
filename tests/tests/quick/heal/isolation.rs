//! What must not get from the user's files, or from another branch, into a pull request.

use tests::heal::HealFixture;

#[test]
fn a_change_by_a_gate_or_a_hook_is_held_unless_the_branch_or_the_repair_has_the_file() {
    for (file, by_hook, outcome) in
        [("app", false, "waiting"), ("app", true, "waiting"), ("src/code", false, "healed")]
    {
        let fixture = HealFixture::local();
        fixture.advance("main", &[("app", "main\n")]);
        fixture.red("red");
        let plant =
            format!("grep -qs planted {file} || [ $(branch) = main ] || echo planted >> {file}");
        if by_hook {
            fixture.script("repo/.git/hooks/pre-commit", &plant);
        } else {
            fixture.gate(&format!("{plant}; tests"));
        }
        let held = fixture.cast("heal.mine").ends(outcome).agent_calls(1).row("red").held;
        assert_eq!(held.iter().any(|hold| hold.what.contains("app: ")), file == "app", "{held:?}");
        assert_eq!(fixture.file("red", "app"), "main");
    }
}

#[test]
fn a_secret_of_an_included_folder_is_neither_committed_nor_quoted_in_a_message() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", "local/\n"), (".worktreeinclude", "local/\n")]);
    fixture.red("red");
    fixture.scratch.write("repo/local/settings", "export STRIPE_SK=dummy-words-of-73\n");
    let first_call = r#"[ "$(wc -l < "$SHARED/agents")" -eq 1 ]"#;
    fixture
        .agent(&format!("mend; if {first_call}; then cp local/settings src; else cat local/*; fi"));
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    let pushed = fixture.git("log -p red");
    assert!(!pushed.contains("dummy-words") && pushed.contains("[secret]"), "{pushed}");
}

#[test]
fn a_gate_that_fails_names_the_withheld_variables_once() {
    let mut fixture = HealFixture::local();
    fixture.red("red");
    fixture.env.push(("SHOP_FLAVOUR".into(), "plain".into()));
    let cast = fixture.cast("heal.mine").ends("healed");
    let printed = format!("{}{}", cast.stdout, cast.stderr);
    assert_eq!(printed.matches("SHOP_FLAVOUR").count(), 1, "{printed}");
}
