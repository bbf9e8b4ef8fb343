//! Other accounts' pull requests, and dependency updates among them.

use pacts::heal::HoldReason;
use tests::{
    forge::Fixture,
    github::Github,
    heal::{HealFixture, failed},
};

const BRANCH: &str = "dependabot/pip/left-pad-2";

/// The update is signed off, as Dependabot's are. It breaks `src/code`, which says `old_call`.
fn with_an_update() -> HealFixture<Github<'static>> {
    let fixture = HealFixture::github();
    fixture.advance("main", &[("requirements.txt", "left-pad==1\n"), ("src/code", "old_call\n")]);
    fixture.set("circle.prepare = ''");
    fixture.gate("! grep -q ==2 requirements.txt || ! grep old_call src/code");
    fixture.bash(&format!(
        "git switch -qc {BRANCH}; echo left-pad==2 > requirements.txt
         git commit -qsam 'Bump left-pad' --author 'dependabot[bot] <bot@example.invalid>'
         git switch -q main"
    ));
    fixture.open(BRANCH);
    fixture.set_check(&fixture.published_head(BRANCH), &failed("test"));
    fixture.edit(BRANCH, |pull| {
        (pull.someone_elses, pull.login) = (true, Some("dependabot[bot]"));
        pull.talk.description = format!("{}<li>Use new_call.</li>", "A change. ".repeat(2000));
    });
    fixture.agent("echo new_call > src/code");
    fixture
}

#[test]
fn an_update_is_healed_with_its_release_notes_only_if_its_author_is_named() {
    let fixture = with_an_update();
    fixture.cast("heal.mine").ends("");
    fixture.cast("heal.mine --author renovate").ends("");
    fixture.cast("heal.pr 1").ends("skipped").says(BRANCH, "--author dependabot");

    let cast = fixture.cast("heal.mine --author app/dependabot").ends("healed").agent_calls(1);
    cast.says(BRANCH, "Dependabot no longer updates");
    assert!(fixture.prompts().contains("Use new_call."));
    assert_eq!(fixture.file(BRANCH, "src/code"), "new_call");
}

#[test]
fn a_repair_that_changes_the_update_is_undone_and_one_that_adds_to_it_is_held() {
    let fixture = with_an_update();
    fixture.set("heal.authors = ['dependabot[bot]']");
    fixture.agent("echo left-pad==1.9 > requirements.txt");
    fixture.cast("heal.mine").ends("blocked").says(BRANCH, "`left-pad==2` must stay");

    fixture.agent("echo new_call > src/code; echo shim==1 >> requirements.txt");
    let cast = fixture.cast("heal.mine --retry").ends("waiting");
    assert_eq!(cast.row(BRANCH).held[0].reason, HoldReason::DependenciesChanged);
    // A cast that names no author leaves it in the inbox.
    fixture.unset("heal.authors");
    fixture.cast("heal.mine").ends("");
    assert!(fixture.inbox().contains(BRANCH));
}

#[test]
fn conflicts_are_left_to_a_bot_that_rebases() {
    let fixture = with_an_update();
    fixture.advance("main", &[("requirements.txt", "left-pad==1\nother==1\n")]);
    let plan = "heal.mine --author dependabot --plan-only";
    fixture.cast(plan).ends("waiting").says(BRANCH, "Dependabot resolves");
    fixture
        .edit(BRANCH, |pull| pull.talk.description = "Automatic rebases have been disabled".into());
    fixture.cast(plan).ends("planned");

    fixture.edit(BRANCH, |pull| pull.talk.description.clear());
    fixture.advance(BRANCH, &[("src/code", "new_call\n")]);
    fixture.cast(plan).ends("planned");
}
