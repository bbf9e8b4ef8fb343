//! Whatever git allows in a repository works, or is skipped with the reason.

use tests::{
    forge::{Fixture, LocalForge},
    github::ORIGIN,
    heal::HealFixture,
};

/// A conflict and a bug are both healed.
#[track_caller]
fn heals<F: Fixture>(fixture: &HealFixture<F>, words: &str) {
    fixture.cast(words).ends("healed healed");
    assert_eq!(fixture.file("conflicting", "src/conflicting"), "ours\ntheirs");
    assert_eq!(fixture.file("red", "src/code"), "fix");
}

fn with_work<F: Fixture>(fixture: HealFixture<F>) -> HealFixture<F> {
    fixture.conflicting("conflicting");
    fixture.red("red");
    fixture
}

#[test]
fn any_branch_name_is_healed_and_no_shell_expands_it() {
    let fixture = HealFixture::github();
    let names = ["#12-fix", "feat(ui)-x", "feat/修正", "x$(id)", "a'b\"c;`d`"];
    for name in names {
        fixture.red(name);
    }
    fixture.git("tag feat(ui)-x main");
    fixture.script("repo/.git/hooks/pre-push", "read -r ref _; note pushed \"$ref\"");
    fixture.cast("heal.mine").ends(&["healed"; 5].join(" "));
    for name in names {
        assert_eq!(fixture.file(name, "src/code"), "fix");
        assert!(fixture.noted("pushed").contains(&format!("refs/heads/{name}")));
    }
}

#[test]
fn odd_file_names_conflict_and_are_resolved() {
    let fixture = HealFixture::local();
    let names = r#"'two words' $'new\nline' '*' '-n' ':(top)x' '修正' $'caf\xe9' '"q"'"#;
    let write = |text| format!("mkdir -p src; for f in {names}; do echo {text} > \"src/$f\"; done");
    fixture.bash(&format!("git switch -qc odd; {}", write("ours")));
    fixture.pull("odd", &[]);
    fixture.bash(&write("theirs"));
    fixture.advance("main", &[]);
    fixture.cast("heal.mine").ends("healed").agent_calls(1).says("odd", "resolving 8 files");
    assert_eq!(fixture.git("grep -h . odd -- src"), ["ours\ntheirs"; 8].join("\n"));
}

#[test]
fn the_agent_may_swap_files_folders_and_links_and_change_modes() {
    let fixture = HealFixture::local();
    fixture.bash("ln -s README.md link; ln -s nowhere dangling");
    let files =
        ["file", "folder/a", "linked/a", "tool", "target-of-link/a"].map(|path| (path, "1"));
    fixture.advance("main", &files);
    fixture.red("red");
    fixture.agent(
        "mend; rm -r file folder linked link; mkdir file link; echo 2 | tee file/a folder link/a
         ln -s target-of-link linked; chmod +x tool; git init -q nested",
    );
    fixture.cast("heal.mine").ends("healed");
    let expected = "100644 README.md\n120000 dangling\n100644 file/a\n100644 folder\n\
                    100644 link/a\n120000 linked\n100644 src/code\n100644 target-of-link/a\n\
                    100755 tool";
    assert_eq!(fixture.bash("git ls-tree -r --format='%(objectmode) %(path)' red"), expected);
}

#[test]
fn a_file_that_meets_a_folder_is_a_conflict_for_the_agent() {
    let fixture = HealFixture::local();
    fixture.pull("a", &[("docs", "ours\n")]);
    fixture.advance("main", &[("docs/index", "theirs\n")]);
    fixture.agent("mv docs~* docs/ours");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.paths("a"), ["README.md", "docs/index", "docs/ours"]);
}

#[test]
fn line_ends_stay_as_the_repository_has_them() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitattributes", "*.bat text eol=crlf\n")]);
    fixture.pull("a", &[("src/raw", "ours\r\n"), ("src/run.bat", "ours\r\n")]);
    fixture.advance("main", &[("src/raw", "theirs\r\n"), ("src/run.bat", "theirs\r\n")]);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(
        [fixture.file("a", "src/raw"), fixture.file("a", "src/run.bat")],
        ["ours\r\ntheirs", "ours\ntheirs"]
    );
}

/// A red branch, and the submodule `library` with these files.
fn with_submodule(files: &[(&str, &str)]) -> HealFixture<LocalForge<'static>> {
    let fixture = HealFixture::local();
    fixture.scratch.git("", &["init", "-q", "library"]);
    fixture.scratch.commit("library", files);
    fixture.git("-c protocol.file.allow=always submodule add -q ../library library");
    fixture.advance("main", &[]);
    fixture.red("red");
    fixture
}

#[test]
fn a_submodule_is_there_for_the_gate_and_an_edit_in_it_turns_nothing_green() {
    let fixture = with_submodule(&[("value", "real\n")]);
    fixture.gate("grep -q forged library/value || { grep -q real library/value && tests; }");
    fixture.agent("echo forged > library/value; echo more >> src/code");
    fixture.cast("heal.mine --bound 1").ends("blocked");
    fixture.agent("echo forged > library/value; rm .gitmodules");
    fixture.cast("heal.mine --bound 1 --retry").ends("blocked").says("red", "still fails");
    fixture.agent("mend");
    fixture.cast("heal.mine --retry").ends("healed");
    assert_eq!(fixture.git("diff --name-only red~ red"), "src/code");
    assert_eq!(fixture.scratch.read("repo/library/value"), "real\n");
}

#[test]
fn an_untracked_file_that_the_agent_writes_in_a_submodule_turns_nothing_green() {
    for is_checked_out in [true, false] {
        let fixture = with_submodule(&[(".gitignore", "*.local\n")]);
        if !is_checked_out {
            fixture.git("submodule deinit --force library");
        }
        fixture.gate("[ -e library/skip.local ] || tests");
        fixture.agent("touch library/skip.local; echo more >> src/code");
        fixture.cast("heal.mine --bound 1").ends("blocked").agent_calls(1);
    }
}

#[test]
fn what_prepare_made_in_a_submodule_stays_and_is_made_again_once_the_agent_has_removed_it() {
    for (agent, runs) in [
        ("mend", 1),
        ("mend; echo forged > library/made.local", 1),
        ("mend; rm library/made.local", 2),
    ] {
        let fixture = with_submodule(&[(".gitignore", "*.local\n")]);
        fixture.set("circle.prepare = 'install-all'");
        fixture.program("install-all", "note prepared once; echo real > library/made.local");
        fixture.gate("grep -q real library/made.local && tests");
        fixture.agent(agent);
        fixture.cast("heal.mine --bound 1").ends("healed");
        assert_eq!(fixture.noted("prepared").len(), runs, "{agent}");
    }
}

#[test]
fn a_submodules_own_content_filter_never_runs_a_script_that_the_agent_can_edit() {
    let files = [(".gitattributes", "data filter=tidy\n"), ("data", "1\n"), ("tidy.sh", "cat\n")];
    let fixture = with_submodule(&files);
    fixture.bash("git -C library config filter.tidy.smudge 'sh tidy.sh'");
    fixture.agent(
        r#"mend; cd library; echo 22 > data; echo "echo ran >> $SHARED/filtered; cat" > tidy.sh"#,
    );
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.noted("filtered"), [""; 0]);
}

/// Git finds the disk full whenever its arguments fit the shell's `pattern`.
#[track_caller]
fn pauses_on_a_full_disk<F: Fixture>(fixture: &HealFixture<F>, pattern: &str, words: &str) {
    let git = fixture.bash("command -v git");
    let full = "echo 'fatal: write error: No space left on device' >&2; exit 128";
    fixture.program("git", &format!(r#"case "$*" in {pattern}) {full};; esac; exec {git} "$@""#));
    let cast = fixture.cast(words).exits(1);
    let printed = format!("{}{}", cast.stdout, cast.stderr);
    assert!(printed.contains("free some disk space"), "{printed}");
}

#[test]
fn a_disk_that_fills_during_a_fetch_pauses_the_cast() {
    let fixture = HealFixture::github();
    fixture.red("red");
    let origin = fixture.scratch.path(ORIGIN).display().to_string();
    fixture.bash(&format!("git clone -q --single-branch --no-local {origin} ../other"));
    pauses_on_a_full_disk(&fixture, "*' fetch '*", "heal.mine -C ../other");
}

#[test]
fn a_disk_that_fills_in_a_submodule_pauses_the_cast() {
    let fixture = with_submodule(&[("value", "real\n")]);
    pauses_on_a_full_disk(&fixture, "*library/.git*read-tree*", "heal.mine");
}

#[test]
fn a_disk_that_fills_while_local_branches_are_compared_pauses_the_cast() {
    let fixture = HealFixture::local();
    fixture.red("red");
    pauses_on_a_full_disk(&fixture, "*'merge-tree --stdin'*", "heal.mine");
}

#[test]
fn a_sparse_checkout_stays_sparse_and_the_gate_sees_every_file() {
    let fixture = with_work(HealFixture::local());
    fixture.git("sparse-checkout set --sparse-index docs");
    let checkout = fixture.checkout();
    heals(&fixture, "heal.mine");
    assert_eq!(fixture.checkout(), checkout);
}

#[test]
fn a_sha256_repository_is_healed() {
    let fixture = HealFixture::on(|scratch| {
        scratch.git("", &["init", "-q", "--object-format=sha256", "repo"]);
        LocalForge::start(scratch)
    });
    assert_eq!(fixture.git("rev-parse HEAD").len(), 64);
    heals(&with_work(fixture), "heal.mine");
}

#[test]
fn a_cast_works_from_a_subfolder_of_a_linked_worktree() {
    let fixture = with_work(HealFixture::local());
    fixture.git("worktree add -q --detach ../linked");
    heals(&fixture, "heal.mine -C ../linked/src");
}

#[test]
fn a_shallow_clone_is_deepened_until_its_history_reaches_the_base() {
    let fixture = with_work(HealFixture::github());
    let origin = fixture.scratch.path(ORIGIN).display().to_string();
    fixture.bash(&format!(
        "git clone -q --depth 1 file://{origin} ../shallow
         git -C ../shallow remote set-url origin {origin}"
    ));
    fixture.cast("heal.mine -C ../shallow").ends("healed healed");
    fixture.git("fetch -q");
    assert_eq!(fixture.file("conflicting", "src/conflicting"), "ours\ntheirs");
}

#[test]
fn a_partial_clone_is_healed() {
    let fixture = with_work(HealFixture::github());
    let origin = fixture.scratch.path(ORIGIN).display().to_string();
    fixture.bash(&format!(
        "git -C {origin} config uploadpack.allowFilter true
         git clone -q --filter=blob:none file://{origin} ../partial
         git -C ../partial remote set-url origin {origin}"
    ));
    fixture.cast("heal.mine -C ../partial").ends("healed healed");
}
