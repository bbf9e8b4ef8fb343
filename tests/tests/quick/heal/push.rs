//! Publishing: only forward, only when still wanted, and never twice.

use tests::{
    forge::Fixture,
    github::{Github, ORIGIN},
    heal::{HealFixture, failed},
};

/// A fixture with the red pull request `red`, whose agent waits for the test.
fn under_repair() -> (HealFixture<Github<'static>>, String) {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    fixture.agent("pause; mend");
    (fixture, head)
}

/// A colleague pushes to `red` from another clone, CI fails again, and the user fetches.
fn colleague_pushes(fixture: &HealFixture<Github>, file: &str) -> String {
    fixture.scratch.git("", &["clone", "-qb", "red", ORIGIN, file]);
    let commit = fixture.scratch.commit(file, &[(file, "")]);
    fixture.scratch.git(file, &["push", "-q"]);
    fixture.set_check(&commit, &failed("test"));
    fixture.git("fetch -q");
    commit
}

#[test]
fn a_colleagues_push_survives_and_the_heal_starts_again_from_it() {
    let (fixture, _) = under_repair();
    let mut theirs = String::new();
    let cast = fixture.interrupted("heal.mine", |_| theirs = colleague_pushes(&fixture, "theirs"));
    let cast = cast.ends("healed").says("red", "the branch moved");
    assert_eq!([fixture.tip("red", "%P"), fixture.file("red", "src/code")], [&theirs, "fix"]);
    cast.agent_calls(1);
}

#[test]
fn a_branch_that_moves_twice_is_left_to_the_colleague() {
    let (fixture, _) = under_repair();
    fixture.gate(
        r#"[ ! -e first ] || { note again ""; until [ -e "$SHARED/last" ]; do pause; done; }
           ! grep -r bug src"#,
    );
    let mut last = String::new();
    let cast = fixture.interrupted("heal.mine", |_| {
        colleague_pushes(&fixture, "first");
        fixture.scratch.write("shared/go", "");
        tests::binary::eventually(|| !fixture.noted("again").is_empty());
        last = colleague_pushes(&fixture, "second");
        fixture.scratch.write("shared/last", "");
    });
    cast.ends("blocked").says("red", "the branch moved again");
    assert_eq!(fixture.published_head("red"), last);
}

#[test]
fn a_deleted_branch_is_not_brought_back() {
    let (fixture, _) = under_repair();
    let cast = fixture.interrupted("heal.mine", |_| drop(fixture.git("push -q origin :red")));
    assert!(fixture.bash(&cast.ends("skipped").how_to_see("red")).contains("+fix"));
    assert_eq!(fixture.published_head("red"), "");
}

#[test]
fn a_pull_request_that_is_put_out_of_reach_meanwhile_is_not_pushed_to() {
    let fixture = HealFixture::github();
    let branches = ["closed", "labelled", "queued", "retargeted"];
    let heads = branches.map(|branch| fixture.red(branch));
    fixture.advance("release", &[]);
    fixture.agent("pause; mend");
    let cast = fixture.interrupted("heal.mine --jobs 4", |_| {
        tests::binary::eventually(|| fixture.noted("paused").len() == 4);
        fixture.close("closed");
        fixture.label("labelled", "pr::wait");
        fixture.edit("queued", |pull| pull.in_merge_queue = true);
        fixture.edit("retargeted", |pull| pull.base = "release".into());
    });
    cast.ends("skipped skipped skipped skipped").says("retargeted", "its base is now release");
    assert_eq!(branches.map(|branch| fixture.published_head(branch)), heads);
}

#[test]
fn a_wait_label_added_after_the_plan_is_honoured() {
    let (fixture, _) = under_repair();
    fixture.red("second");
    let cast = fixture.interrupted("heal.mine --jobs 1", |_| fixture.label("second", "pr::wait"));
    cast.ends("healed skipped").agent_calls(1);
}

#[test]
fn a_rejected_push_fails_the_cast_and_a_later_cast_needs_no_agent() {
    let fixture = HealFixture::github();
    fixture.red("red");
    let hook = format!("{ORIGIN}/hooks/pre-receive");
    fixture.script(&hook, "echo frozen for the release; exit 1");
    fixture.cast("heal.mine").ends("blocked").says("red", "frozen for the release");
    fixture.script(&hook, "exit 0");
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
}

#[test]
fn no_push_keeps_green_work_that_a_later_cast_publishes_with_no_agent() {
    let fixture = HealFixture::github();
    let heads = [fixture.red("red"), fixture.conflicting("conflicting")];
    let published = || ["red", "conflicting"].map(|branch| fixture.published_head(branch));
    let cast = fixture.cast("heal.mine --no-push").ends("waiting waiting").agent_calls(2);
    assert!(fixture.bash(&cast.how_to_see("red")).contains("+fix"));
    assert_eq!(published(), heads);

    let kept = fixture.git("for-each-ref --format=%(objectname) refs/rituals");
    fixture.cast("heal.mine").ends("healed healed").agent_calls(0);
    assert_eq!(published().join("\n"), kept);
    assert_eq!(fixture.git("for-each-ref refs/rituals"), "");
}

#[test]
fn kept_work_that_is_no_longer_green_is_not_pushed_and_not_lost() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.cast("heal.mine --no-push").ends("waiting");
    let stale = fixture.git("for-each-ref --format=%(objectname) refs/rituals");
    fixture.gate("tests && ! grep -s fix src/code");
    fixture.agent("echo better > src/code");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.file("red", "src/code"), "better");
    assert_eq!(fixture.git("for-each-ref --format=%(objectname) refs/rituals"), stale);
}

#[test]
fn a_kept_merge_of_one_base_is_not_published_for_another() {
    let fixture = HealFixture::github();
    fixture.advance("release", &[("src/a", "released\n")]);
    fixture.conflicting("a");
    fixture.advance("main", &[("src/unreleased", "")]);
    fixture.cast("heal.mine --no-push").ends("waiting");
    fixture.edit("a", |pull| pull.base = "release".into());
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.paths("a"), ["README.md", "src/a"]);
}

#[test]
fn an_agents_change_to_what_is_approved_or_merges_by_itself_waits_for_a_yes() {
    let fixture = HealFixture::github();
    let head = fixture.red("approved");
    fixture.red("automatic");
    fixture.green("behind", &[("src/other", "")]);
    fixture.advance("main", &[("src/new", "")]);
    fixture.set("heal.merge_when = 'behind'");
    fixture.edit("approved", |pull| pull.approved = true);
    fixture.edit("automatic", |pull| pull.auto_merge = true);
    fixture.edit("behind", |pull| pull.approved = true);
    fixture
        .cast("heal.mine")
        .ends("waiting waiting healed")
        .says("approved", "held: it is approved");

    fixture.answering("heal.pr --number 1", "n\n").ends("waiting").says("approved", "held");
    assert_eq!(fixture.published_head("approved"), head);
    fixture.answering("heal.pr --number 1", "y\n").ends("healed").agent_calls(0);
}

#[test]
fn a_pre_push_hook_is_told_what_is_pushed_and_may_refuse() {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    let hook = r#"note pushes "$1 $(cat)"; echo 'error: not today'; exit 1"#;
    fixture.script("repo/.git/hooks/pre-push", hook);
    fixture.cast("heal.mine").ends("blocked").says("red", "error: not today");
    let tip = fixture.git("for-each-ref --format=%(objectname) refs/rituals");
    assert_eq!(
        fixture.noted("pushes"),
        [format!("origin refs/heads/red {tip} refs/heads/red {head}")]
    );
    fixture.script("repo/.git/hooks/pre-push", "exit 0");
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
}

#[test]
fn a_branch_in_a_fork_is_pushed_there_and_never_to_its_namesake() {
    let fixture = HealFixture::github();
    let namesake = fixture.advance("fix", &[("unrelated", "")]);
    fixture.git("branch -qD fix");
    fixture.set_check(&fixture.commit("fix", &[("src/code", "bug\n")]), &failed("test"));
    let (_, fork) = fixture.open_from_fork("fix", "author-fork");
    fixture.cast("heal.mine").ends("skipped").says("fix", "add that as a git remote");

    fixture.git(&format!("remote add fork {}", fork.path));
    fixture.git("fetch -q fork");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.git(&format!("--git-dir {} show fix:src/code", fork.path)), "fix");
    assert_eq!(fixture.published_head("fix"), namesake);
}

#[test]
fn a_branch_on_two_remotes_is_healed_on_the_configured_one() {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    fixture.bash(
        "git remote rename origin upstream; git init -q --bare ../mirror
         git remote add origin ../mirror; git push -q origin red; git branch -qD red",
    );
    fixture.set("cabinet.remote = 'upstream'");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(
        [fixture.published_head("red"), fixture.git("show upstream/red:src/code")],
        [&head, "fix"]
    );
}

#[test]
fn a_local_branch_that_is_checked_out_moves_only_while_it_is_clean() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.bash("git worktree add -q ../linked red; echo dirty >> ../linked/README.md");
    fixture.cast("heal.mine").ends("skipped").agent_calls(0).says("red", "uncommitted changes");

    fixture.git("-C ../linked checkout -q README.md");
    fixture.agent("pause; mend");
    let edit = |_: &_| drop(fixture.scratch.write("linked/src/code", "mine\n"));
    fixture.interrupted("heal.mine", edit).ends("blocked").says("red", "uncommitted changes");
    assert_eq!(fixture.scratch.read("linked/src/code"), "mine\n");

    fixture.git("-C ../linked checkout -q src/code");
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
    assert_eq!(fixture.scratch.read("linked/src/code"), "fix\n");
}

#[test]
fn a_forks_main_is_healed_in_the_fork_and_the_base_is_not_touched() {
    let fixture = HealFixture::github();
    let base = fixture.published_head("main");
    fixture.set_check(&fixture.commit("main", &[("src/code", "bug\n")]), &failed("test"));
    let (_, fork) = fixture.open_from_fork("main", "author-fork");
    fixture.git("reset -q --hard origin/main");
    fixture.git(&format!("remote add fork {}", fork.path));
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.git(&format!("--git-dir {} show main:src/code", fork.path)), "fix");
    assert_eq!([&fixture.published_head("main"), &fixture.git("rev-parse main")], [&base; 2]);
}

#[test]
fn a_fork_that_takes_no_push_costs_no_agent_call_and_stops_no_other() {
    let fixture = HealFixture::github();
    fixture.set_check(&fixture.commit("closed", &[("src/other", "bug\n")]), &failed("test"));
    let (_, fork) = fixture.open_from_fork("closed", "author-fork");
    fixture.git(&format!("remote add fork {}", fork.path));
    fixture.git("config remote.fork.receivepack false");
    fixture.red("red");
    fixture
        .cast("heal.mine")
        .ends("blocked healed")
        .agent_calls(1)
        .says("closed", "`git push fork`");
}

#[test]
fn a_hosted_branch_that_is_checked_out_is_healed_and_stays_where_it_is() {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    fixture.git("worktree add -q ../linked red");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.git("-C ../linked rev-parse HEAD"), head);
    assert_eq!(fixture.scratch.read("linked/src/code"), "bug\n");
}
