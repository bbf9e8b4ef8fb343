//! Publishing: only forward, only when still wanted, and never twice.

use tests::{
    forge::Fixture,
    github::{Github, ORIGIN},
    heal::{Bench, failed},
};

/// A bench with the red pull request `red`, whose agent waits for the test.
fn under_repair() -> (Bench<Github<'static>>, String) {
    let bench = Bench::github();
    let head = bench.red("red");
    bench.agent("pause; mend");
    (bench, head)
}

/// A colleague pushes to `red` from another clone, CI fails again, and the user fetches.
fn colleague_pushes(bench: &Bench<Github>, file: &str) -> String {
    bench.scratch.git("", &["clone", "-qb", "red", ORIGIN, file]);
    let commit = bench.scratch.commit(file, &[(file, "")]);
    bench.scratch.git(file, &["push", "-q"]);
    bench.set_check(&commit, &failed("test"));
    bench.git("fetch -q");
    commit
}

#[test]
fn a_colleagues_push_survives_and_the_heal_starts_again_from_it() {
    let (bench, _) = under_repair();
    let mut theirs = String::new();
    let cast = bench.interrupted("heal.mine", |_| theirs = colleague_pushes(&bench, "theirs"));
    let cast = cast.ends("healed").says("red", "the branch moved");
    assert_eq!([bench.tip("red", "%P"), bench.file("red", "src/code")], [&theirs, "fix"]);
    assert!(bench.bash(&cast.how_to_see("red")).contains("+fix"));
}

#[test]
fn a_branch_that_moves_twice_is_left_to_the_colleague() {
    let (bench, _) = under_repair();
    bench.agent(
        r#"[ ! -e first ] || { note again ""; until [ -e "$SHARED/last" ]; do pause; done; }
           pause; mend"#,
    );
    let mut last = String::new();
    let cast = bench.interrupted("heal.mine", |_| {
        colleague_pushes(&bench, "first");
        bench.scratch.write("shared/go", "");
        tests::binary::eventually(|| !bench.noted("again").is_empty());
        last = colleague_pushes(&bench, "second");
        bench.scratch.write("shared/last", "");
    });
    cast.ends("blocked").says("red", "the branch moved again");
    assert_eq!(bench.published_head("red"), last);
}

#[test]
fn a_deleted_branch_is_not_brought_back() {
    let (bench, _) = under_repair();
    let cast = bench.interrupted("heal.mine", |_| drop(bench.git("push -q origin :red")));
    assert!(bench.bash(&cast.ends("skipped").how_to_see("red")).contains("+fix"));
    assert_eq!(bench.published_head("red"), "");
}

#[test]
fn commits_that_somebody_dropped_are_not_put_back() {
    let bench = Bench::github();
    let good = bench.green("red", &[("src/code", "fine\n")]);
    bench.set_check(&bench.advance("red", &[("src/leak", "bug\n")]), &failed("test"));
    bench.agent("pause; mend");
    let rewind = |_: &_| drop(bench.bash("git branch -f red red~; git push -qf origin red"));
    bench.interrupted("heal.mine", rewind).ends("healthy").says("red", "the branch moved");
    assert_eq!(bench.published_head("red"), good);
}

#[test]
fn a_pull_request_that_is_put_out_of_reach_meanwhile_is_not_pushed_to() {
    let bench = Bench::github();
    let branches = ["closed", "labelled", "queued", "retargeted"];
    let heads = branches.map(|branch| bench.red(branch));
    bench.advance("release", &[]);
    bench.agent("pause; mend");
    let cast = bench.interrupted("heal.mine --jobs 4", |_| {
        tests::binary::eventually(|| bench.noted("paused").len() == 4);
        bench.close("closed");
        bench.label("labelled", "pr::wait");
        bench.edit("queued", |pull| pull.in_merge_queue = true);
        bench.edit("retargeted", |pull| pull.base = "release".into());
    });
    cast.ends("skipped skipped skipped skipped").says("retargeted", "its base is now release");
    assert_eq!(branches.map(|branch| bench.published_head(branch)), heads);
}

#[test]
fn a_wait_label_added_after_the_plan_is_honoured() {
    let (bench, _) = under_repair();
    bench.red("second");
    let cast = bench.interrupted("heal.mine --jobs 1", |_| bench.label("second", "pr::wait"));
    cast.ends("healed skipped").agent_calls(1);
}

#[test]
fn a_rejected_push_fails_the_cast_and_a_later_cast_needs_no_agent() {
    let bench = Bench::github();
    bench.red("red");
    let hook = format!("{ORIGIN}/hooks/pre-receive");
    bench.script(&hook, "echo frozen for the release; exit 1");
    bench.cast("heal.mine").ends("blocked").says("red", "frozen for the release");
    bench.script(&hook, "exit 0");
    bench.cast("heal.mine").ends("healed").agent_calls(0);
}

#[test]
fn no_push_keeps_green_work_that_a_later_cast_publishes_with_no_agent() {
    let bench = Bench::github();
    let heads = [bench.red("red"), bench.conflicting("conflicting")];
    let published = || ["red", "conflicting"].map(|branch| bench.published_head(branch));
    let cast = bench.cast("heal.mine --no-push").ends("waiting waiting").agent_calls(2);
    assert!(bench.bash(&cast.how_to_see("red")).contains("+fix"));
    assert_eq!(published(), heads);

    let kept = bench.git("for-each-ref --format=%(objectname) refs/rituals");
    bench.cast("heal.mine").ends("healed healed").agent_calls(0);
    assert_eq!(published().join("\n"), kept);
    assert_eq!(bench.git("for-each-ref refs/rituals"), "");
}

#[test]
fn kept_work_that_is_no_longer_green_is_not_pushed_and_not_lost() {
    let bench = Bench::local();
    bench.red("red");
    bench.cast("heal.mine --no-push").ends("waiting");
    let stale = bench.git("for-each-ref --format=%(objectname) refs/rituals");
    bench.gate("tests && ! grep -s fix src/code");
    bench.agent("echo better > src/code");
    bench.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(bench.file("red", "src/code"), "better");
    assert_eq!(bench.git("for-each-ref --format=%(objectname) refs/rituals"), stale);
}

#[test]
fn a_kept_merge_of_one_base_is_not_published_for_another() {
    let bench = Bench::github();
    bench.advance("release", &[("src/a", "released\n")]);
    bench.conflicting("a");
    bench.advance("main", &[("src/unreleased", "")]);
    bench.cast("heal.mine --no-push").ends("waiting");
    bench.edit("a", |pull| pull.base = "release".into());
    bench.cast("heal.mine").ends("healed");
    assert_eq!(bench.paths("a"), ["README.md", "src/a"]);
}

#[test]
fn an_agents_change_to_what_is_approved_or_merges_by_itself_waits_for_a_yes() {
    let bench = Bench::github();
    let head = bench.red("approved");
    bench.red("automatic");
    bench.green("behind", &[("src/other", "")]);
    bench.advance("main", &[("src/new", "")]);
    bench.set("heal.merge_when = 'behind'");
    bench.edit("approved", |pull| pull.approved = true);
    bench.edit("automatic", |pull| pull.auto_merge = true);
    bench.edit("behind", |pull| pull.approved = true);
    bench.cast("heal.mine").ends("waiting waiting healed").says("approved", "needs your yes");

    bench.answering("heal.pr --number 1", "n\n").ends("waiting").says("approved", "you said no");
    assert_eq!(bench.published_head("approved"), head);
    bench.answering("heal.pr --number 1", "y\n").ends("healed").agent_calls(0);
}

#[test]
fn a_pre_push_hook_is_told_what_is_pushed_and_may_refuse() {
    let bench = Bench::github();
    let head = bench.red("red");
    let hook = r#"note pushes "$1 $(cat)"; echo 'error: not today'; exit 1"#;
    bench.script("repo/.git/hooks/pre-push", hook);
    bench.cast("heal.mine").ends("blocked").says("red", "error: not today");
    let tip = bench.git("for-each-ref --format=%(objectname) refs/rituals");
    assert_eq!(
        bench.noted("pushes"),
        [format!("origin refs/heads/red {tip} refs/heads/red {head}")]
    );
    bench.script("repo/.git/hooks/pre-push", "exit 0");
    bench.cast("heal.mine").ends("healed").agent_calls(0);
}

#[test]
fn a_branch_in_a_fork_is_pushed_there_and_never_to_its_namesake() {
    let bench = Bench::github();
    let namesake = bench.advance("fix", &[("unrelated", "")]);
    bench.git("branch -qD fix");
    bench.set_check(&bench.commit("fix", &[("src/code", "bug\n")]), &failed("test"));
    let (_, fork) = bench.open_from_fork("fix", "author-fork");
    bench.cast("heal.mine").ends("skipped").says("fix", "add that as a git remote");

    bench.git(&format!("remote add fork {}", fork.path));
    bench.git("fetch -q fork");
    bench.cast("heal.mine").ends("healed");
    assert_eq!(bench.git(&format!("--git-dir {} show fix:src/code", fork.path)), "fix");
    assert_eq!(bench.published_head("fix"), namesake);
}

#[test]
fn a_branch_on_two_remotes_is_healed_on_the_configured_one() {
    let bench = Bench::github();
    let head = bench.red("red");
    bench.bash(
        "git remote rename origin upstream; git init -q --bare ../mirror
         git remote add origin ../mirror; git push -q origin red; git branch -qD red",
    );
    bench.set("cabinet.remote = 'upstream'");
    bench.cast("heal.mine").ends("healed");
    assert_eq!(
        [bench.published_head("red"), bench.git("show upstream/red:src/code")],
        [&head, "fix"]
    );
}

#[test]
fn a_local_branch_that_is_checked_out_moves_only_while_it_is_clean() {
    let bench = Bench::local();
    bench.red("red");
    bench.bash("git worktree add -q ../linked red; echo dirty >> ../linked/README.md");
    bench.cast("heal.mine").ends("skipped").agent_calls(0).says("red", "uncommitted changes");

    bench.git("-C ../linked checkout -q README.md");
    bench.agent("pause; mend");
    let edit = |_: &_| drop(bench.scratch.write("linked/src/code", "mine\n"));
    bench.interrupted("heal.mine", edit).ends("blocked").says("red", "uncommitted changes");
    assert_eq!(bench.scratch.read("linked/src/code"), "mine\n");

    bench.git("-C ../linked checkout -q src/code");
    bench.cast("heal.mine").ends("healed").agent_calls(0);
    assert_eq!(bench.scratch.read("linked/src/code"), "fix\n");
}

#[test]
fn a_forks_main_is_healed_in_the_fork_and_the_base_is_not_touched() {
    let bench = Bench::github();
    let base = bench.published_head("main");
    bench.set_check(&bench.commit("main", &[("src/code", "bug\n")]), &failed("test"));
    let (_, fork) = bench.open_from_fork("main", "author-fork");
    bench.git("reset -q --hard origin/main");
    bench.git(&format!("remote add fork {}", fork.path));
    bench.cast("heal.mine").ends("healed");
    assert_eq!(bench.git(&format!("--git-dir {} show main:src/code", fork.path)), "fix");
    assert_eq!([&bench.published_head("main"), &bench.git("rev-parse main")], [&base; 2]);
}

#[test]
fn a_fork_that_takes_no_push_costs_no_agent_call_and_stops_no_other() {
    let bench = Bench::github();
    bench.set_check(&bench.commit("closed", &[("src/other", "bug\n")]), &failed("test"));
    let (_, fork) = bench.open_from_fork("closed", "author-fork");
    bench.git(&format!("remote add fork {}", fork.path));
    bench.git("config remote.fork.receivepack false");
    bench.red("red");
    bench.cast("heal.mine").ends("blocked healed").agent_calls(1).says("closed", "`git push fork`");
}

#[test]
fn a_hosted_branch_that_is_checked_out_is_healed_and_stays_where_it_is() {
    let bench = Bench::github();
    let head = bench.red("red");
    bench.git("worktree add -q ../linked red");
    bench.cast("heal.mine").ends("healed");
    assert_eq!(bench.git("-C ../linked rev-parse HEAD"), head);
    assert_eq!(bench.scratch.read("linked/src/code"), "bug\n");
}
