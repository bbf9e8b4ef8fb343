//! Merges in the pool, merge drivers and content filters behave as they do for the user.

use tests::{forge::LocalForge, heal::HealFixture};

#[test]
fn the_agent_finds_a_real_merge_with_named_sides_and_the_ancestor() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/a", "old\n")]);
    fixture.conflicting("a");
    fixture.agent(
        r#"note seen "$(cat src/a; git status --short; git show :1:src/a)"
           git checkout -q --theirs src/a; note seen "$(cat src/a)"; echo both > src/a"#,
    );
    fixture.cast("heal.mine").ends("healed");
    let mut seen = fixture.noted("seen");
    assert!(seen.remove(2).starts_with("||||||| "));
    let marked = ["<<<<<<< a", "ours", "old", "=======", "theirs", ">>>>>>> main"];
    assert_eq!(seen, [&marked[..], &["UU src/a", "old", "theirs"]].concat());
}

/// A merge driver runs a generator, and the user has an uncommitted edit to one of its sources.
fn with_generating_driver() -> HealFixture<LocalForge<'static>> {
    let fixture = HealFixture::local();
    let generator = ("generate.sh", "cat parts/* > all\n");
    let attributes = (".gitattributes", "all merge=generate\n");
    fixture.advance("main", &[generator, attributes, ("parts/a", "a\n"), ("all", "a\n")]);
    fixture.pull("topic", &[("parts/b", "b\n"), ("all", "a\nb\n")]);
    fixture.advance("main", &[("parts/c", "c\n"), ("all", "a\nc\n")]);
    fixture.bash(
        "git config merge.generate.driver 'sh generate.sh && cp all %A'; echo unsaved > parts/a",
    );
    fixture
}

#[test]
fn a_merge_driver_runs_in_the_pool_and_never_in_the_checkout() {
    for update in ["merge", "rebase"] {
        let fixture = with_generating_driver();
        let checkout = fixture.checkout();
        fixture.cast("heal.mine --plan-only").ends("planned");
        fixture.cast(&format!("heal.mine --update {update}")).ends("healed").agent_calls(0);
        assert_eq!(fixture.file("topic", "all"), "a\nb\nc");
        assert_eq!(fixture.checkout(), checkout);
    }
}

#[test]
fn a_file_whose_merge_driver_fails_goes_to_the_agent() {
    let fixture = with_generating_driver();
    fixture.git("config merge.generate.driver false");
    fixture.agent("sh generate.sh");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.file("topic", "all"), "a\nb\nc");
}

#[test]
fn a_conflict_that_only_the_forge_sees_is_merged_with_no_agent() {
    let fixture = HealFixture::github();
    fixture.advance("main", &[(".gitattributes", "names merge=union\n"), ("names", "old\n")]);
    fixture.green("united", &[("names", "ours\nold\n")]);
    fixture.green("dirty", &[("other", "")]);
    fixture.edit("dirty", |pull| pull.merge_state = Some("DIRTY"));
    fixture.advance("main", &[("names", "theirs\nold\n")]);
    fixture.cast("heal.mine").ends("healed healed").agent_calls(0);
    assert_eq!(fixture.file("united", "names"), "ours\ntheirs\nold");
    assert_eq!(fixture.file("dirty", "names"), "theirs\nold");
}

/// A red branch, in a repository that stores the files under `vault/` in rot13.
fn with_vault() -> HealFixture<LocalForge<'static>> {
    let fixture = HealFixture::local();
    fixture.bash("for side in clean smudge; do git config filter.hide.$side 'tr a-z n-za-m'; done");
    fixture
        .advance("main", &[(".gitattributes", "vault/** filter=hide\n"), ("vault/old", "one\n")]);
    fixture.red("red");
    fixture
}

#[test]
fn a_new_file_goes_through_its_clean_filter_and_the_others_stay_as_they_are() {
    let fixture = with_vault();
    fixture.agent("mend; echo price > vault/new");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(
        [fixture.file("red", "vault/new"), fixture.file("red", "vault/old")],
        ["cevpr", "bar"]
    );
}

#[test]
fn an_edit_that_cannot_go_through_its_clean_filter_is_not_committed() {
    let breakages = [
        ("git config filter.hide.clean false", "echo price > vault/new"),
        ("git config --remove-section filter.hide", "echo price > vault/new"),
        ("true", "echo price >> vault/old"),
    ];
    for (breakage, edit) in breakages {
        let fixture = with_vault();
        fixture.bash(breakage);
        fixture.agent(&format!("mend; {edit}"));
        fixture.cast("heal.mine").ends("healed");
        assert_eq!(fixture.git("diff --name-only red~ red"), "src/code", "{breakage}");
    }
}

#[test]
fn a_stop_during_the_fast_forward_leaves_the_checkout_whole() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitattributes", "slow filter=slow\n")]);
    fixture.conflicting("a");
    fixture.advance("main", &[("added", "1\n"), ("slow", "1\n")]);
    fixture.git("switch -q a");
    let checkout = fixture.scratch.path("repo");
    fixture.program(
        "slow",
        &format!(
            r#"if [ "$(pwd -P)" = {} ] && [ ! -e "$SHARED/go" ]; then pause; sleep 0.5; fi; cat"#,
            checkout.display()
        ),
    );
    fixture.git("config filter.slow.smudge slow");
    fixture.interrupted("heal.mine", |cast| cast.ask_to_stop());
    assert_eq!(fixture.git("status --porcelain"), "");
    assert_eq!(fixture.scratch.read("repo/slow"), "1\n");
}
