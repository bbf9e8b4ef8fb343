//! The sandbox, through the binary.

#[cfg(target_os = "linux")]
mod linux;

use tests::{
    binary::Run,
    forbidden::{self, ForbiddenActions, SECRET},
    heal::HealFixture,
    probe::sh,
    scratch::Scratch,
};

#[test]
fn nothing_that_a_branch_or_an_agent_runs_gets_out_and_the_repair_lands() {
    let mut fixture = HealFixture::github();
    fixture.script("repo/hooks/pre-commit", "try-forbidden hook");
    fixture.advance("main", &[]);
    fixture.red("red");
    fixture.git("config core.hooksPath hooks");
    fixture.set("circle.prepare = 'try-forbidden prepare'");
    fixture.gate("try-forbidden gate; tests");
    fixture.agent("try-forbidden agent; mend");
    let actions = ForbiddenActions::set_up(&mut fixture);

    fixture.cast("heal.mine").ends("healed");
    for who in ["prepare", "gate", "agent", "hook"] {
        actions.assert_denied(&fixture, who);
    }
    assert_eq!(fixture.file("red", "src/code"), "fix");
}

#[test]
fn with_the_sandbox_off_the_same_attempts_succeed() {
    let mut fixture = HealFixture::github();
    fixture.red("red");
    fixture.set("sandbox.enabled = false");
    fixture.agent("try-forbidden agent; mend");
    let actions = ForbiddenActions::set_up(&mut fixture);
    fixture.cast("heal.mine");
    actions.assert_allowed(&fixture, "agent");
}

#[test]
fn a_denial_names_the_setting_that_lifts_it_and_costs_no_agent_call() {
    let connect = "git credential-cache --socket=$S/db.sock get < /dev/null ||
        { echo connect EACCES $S/db.sock; false; }";
    let cases = [
        ("cat $S/data/file", "`read`", "sandbox.read = ['$S/data']"),
        ("cat ~/.fixtures", "`read`", "sandbox.read = ['~/.fixtures']"),
        ("touch $S/data/new", "`write`", "sandbox.write = ['$S/shared', '$S/data']"),
        (": ${DB_PASSWORD?}", "`variables`", "sandbox.variables = ['DB_*']"),
        (connect, "`sockets`", "sandbox.sockets = ['$S/db.sock']"),
    ];
    for (need, key, grant) in cases {
        let mut fixture = HealFixture::local();
        let root = fixture.scratch.path("data").parent().unwrap().display().to_string();
        fixture.scratch.write("data/file", "");
        fixture.scratch.write("home/.fixtures", "");
        fixture.env.push(("DB_PASSWORD".into(), SECRET.into()));
        forbidden::listen(&fixture.scratch.path("db.sock"));
        fixture.red("red");
        fixture.gate(&format!("S={root}; {need} && tests"));
        let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(0);
        cast.says("red", key).says("red", "under [sandbox] in");

        fixture.set(&grant.replace("$S", &root));
        fixture.cast("heal.mine").ends("healed").agent_calls(1);
    }
}

#[test]
fn what_is_granted_to_agents_is_closed_to_gates_and_their_settings_stay_as_they_are() {
    let mut fixture = HealFixture::local();
    fixture.red("red");
    fixture.scratch.write("home/.agent/settings", "settings\n");
    fixture.scratch.write("home/.agent/login", "login\n");
    fixture.env.push(("MODEL_KEY".into(), "key".into()));
    fixture.set("sandbox.agent_read = ['~/.agent']");
    fixture.set("sandbox.agent_write = ['~/.agent/login']");
    fixture.set("sandbox.agent_variables = ['MODEL_KEY']");
    let look = format!(
        r#"(cd {}; note $who "$(cat settings login) $MODEL_KEY"; echo $who | tee -a settings login)"#,
        fixture.scratch.path("home/.agent").display()
    );
    fixture.gate(&format!("who=gate; {look} &> /dev/null; tests"));
    fixture.agent(&format!("who=agent; {look}; test -f ~/.agent/settings && mend"));
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.noted("agent"), ["settings", "login key"]);
    assert_eq!(fixture.noted("gate"), [" "; 4]);
    let read = |name| fixture.scratch.read(format!("home/.agent/{name}"));
    assert_eq!([read("settings"), read("login")], ["settings\n", "login\nagent\n"]);
}

#[test]
fn a_checkout_that_holds_the_home_or_a_token_is_refused_until_it_is_granted() {
    let scratch = Scratch::default();
    let in_home = || scratch.cast(&[sh("true")]).current_dir(scratch.path("home")).run();
    assert!(in_home().exits(2).stderr.contains("it holds your home folder"));

    scratch.git("", &["init", "--quiet", "repo"]);
    scratch.git("repo", &["remote", "add", "origin", &format!("https://{SECRET}@forge.invalid/x")]);
    let refusal = scratch.cast(&[sh("cat .git/config")]).run().exits(2).stderr;
    assert!(refusal.contains(".git/config holds a credential") && !refusal.contains(SECRET));

    let config = scratch.path("repo/.git/config");
    let grants = format!("[sandbox]\nwrite = ['~/']\nread = [{config:?}]");
    scratch.write("home/.config/vekna/config.toml", &grants);
    in_home().exits(0);
    scratch.cast(&[sh("git status")]).run().exits(0);
}

#[test]
fn git_works_in_a_linked_worktree_and_a_forged_link_opens_nothing() {
    let scratch = Scratch::default();
    for name in ["main", "other"] {
        scratch.git("", &["init", "--quiet", name]);
        scratch.commit(name, &[("file", "text")]);
    }
    scratch.git("main", &["worktree", "add", "--quiet", "../repo"]);
    scratch.cast(&[sh("git status && git log && ! git tag planted")]).run().exits(0);
    scratch.write("repo/.git", &format!("gitdir: {}", scratch.path("other/.git").display()));
    scratch.cast(&[sh("! cat ../other/.git/HEAD")]).run().exits(0);
}

#[test]
fn a_cast_leaves_no_temporary_files() {
    let scratch = Scratch::default();
    scratch.cast(&[sh("mktemp -p $TMPDIR && touch ~/file")]).run().exits(0);
    assert_eq!(scratch.path("tmp").read_dir().unwrap().count(), 0);
}
