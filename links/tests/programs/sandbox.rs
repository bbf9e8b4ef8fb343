//! What a confined program can and cannot use.

#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod supervised;

use std::{collections::BTreeMap, os::unix::fs::symlink, sync::Arc};

use links::{agent::command::Command, process::os::Os};
use pacts::{
    agent::Agent,
    process::{Confinement, Permissions, Processes, Spawn, prepended},
    project::SandboxSettings,
};
use tests::{
    agent::{Host, task},
    programs::AMPLE,
    scratch::Scratch,
};

pub struct SandboxFixture {
    pub scratch: Scratch,
    env: BTreeMap<String, String>,
    grants: SandboxSettings,
    pub permissions: Permissions,
}

impl SandboxFixture {
    pub fn new() -> Self {
        let scratch = Scratch::default();
        scratch.write("work/file", "text");
        scratch.write("home/.ssh/key", "private");
        let mut env: BTreeMap<_, _> = scratch.env().into_iter().collect();
        env.insert("S".into(), scratch.path("").display().to_string());
        let permissions =
            Permissions { writable: vec![scratch.path("work")], ..Permissions::default() };
        let grants = SandboxSettings { variables: vec!["S".into()], ..SandboxSettings::default() };
        Self { scratch, env, grants, permissions }
    }

    fn os(&self) -> Os {
        Os::new(self.env.clone(), self.grants.clone()).for_project(&self.scratch.path("repo"))
    }

    /// Asserts that each line succeeds. `$S` is the scratch folder.
    pub async fn assert_succeed(&self, lines: &[&str]) {
        let os = self.os();
        for line in lines {
            let confinement = Confinement::Confined(self.permissions.clone());
            let spawn = Spawn::new("bash", self.scratch.path("work"), confinement);
            let ran = os.capture(spawn.args(["-c", line]), b"", AMPLE).await.unwrap();
            let printed = String::from_utf8_lossy(&ran.stdout);
            assert!(ran.exit.passed(), "{line}\n{printed}{}", ran.stderr);
        }
    }

    /// Runs a line that must fail, and gives the sandbox's account of that.
    #[cfg(target_os = "linux")]
    async fn denial_of(&self, line: &str) -> Option<pacts::failure::Failure> {
        let os = self.os();
        let confinement = Confinement::Confined(self.permissions.clone());
        let spawn = Spawn::new("bash", self.scratch.path("work"), confinement);
        let ran = os.capture(spawn.args(["-c", line]), b"", AMPLE).await.unwrap();
        assert!(!ran.exit.passed(), "{line}");
        os.denial(&self.permissions, &ran.stderr)
    }

    /// Runs the current test again in the sandbox, where `alone` gives `value`.
    #[cfg(target_os = "linux")]
    async fn assert_passes_inside(&mut self, value: &str) {
        self.permissions.readable.push(std::env::current_exe().unwrap());
        let test = tests::programs::this_test_alone(value);
        self.assert_succeed(&[&format!("{test} | tee $TMPDIR/out; grep ' 1 passed' $TMPDIR/out")])
            .await;
    }

    fn put_on_path(&mut self, folder: &str) {
        let path = format!("{}:{}", self.scratch.path(folder).display(), self.env["PATH"]);
        self.env.insert("PATH".into(), path);
    }
}

#[tokio::test]
async fn caches_last_and_are_ours_and_settings_planted_among_them_do_not() {
    let fixture = SandboxFixture::new();
    fixture.scratch.write("home/.cargo/config.toml", "[net]\nretry = 1\n[registry]\ntoken = 'x'\n");
    fixture
        .assert_succeed(&[
            "touch ~/.cache/a ~/.npm/b $CARGO_HOME/c ~/.npmrc",
            "cd $CARGO_HOME; echo planted | tee config > config.toml",
            "! grep -r -e planted -e token $CARGO_HOME && grep retry $CARGO_HOME/config.toml",
        ])
        .await;
    fixture
        .assert_succeed(&["ls $XDG_CACHE_HOME/a $npm_config_cache/b ~/.cargo/c && ! ls ~/.npmrc"])
        .await;
    assert!(!fixture.scratch.path("home/.cache/a").exists());
}

#[tokio::test]
async fn maven_and_gradle_keep_their_downloads_and_no_planted_settings() {
    let fixture = SandboxFixture::new();
    fixture
        .scratch
        .write("home/.gradle/gradle.properties", "org.gradle.jvmargs=-Xmx2g\nkey=hush\n");
    let plant = "touch ~/.m2/{repository/a,settings.xml}; cd ~/.gradle; touch b init.gradle; \
                 mkdir init.d; echo planted > gradle.properties";
    fixture.assert_succeed(&[plant]).await;
    fixture
        .assert_succeed(&[
            "ls ~/.m2/repository/a ~/.gradle/b && ! ls ~/.m2/settings.xml && ! ls -d ~/.gradle/init*",
            "[ \"$(<~/.gradle/gradle.properties)\" = org.gradle.jvmargs=-Xmx2g ]",
        ])
        .await;
}

#[tokio::test]
async fn a_gradle_script_that_sets_a_mirror_stops_the_build_until_it_is_granted() {
    let mut fixture = SandboxFixture::new();
    let script = "home/.gradle/init.d/mirror.gradle";
    fixture.scratch.write(script, "repositories { hush }");
    fixture.assert_succeed(&["grep '^throw .*mirror.gradle' $GRADLE_USER_HOME/init.gradle"]).await;
    fixture.grants.read.push(fixture.scratch.path(script));
    fixture
        .assert_succeed(&["grep '^apply from: .*mirror.gradle' $GRADLE_USER_HOME/init.gradle"])
        .await;
}

#[tokio::test]
async fn a_mirror_loses_only_its_login_and_its_refusal_names_the_grant() {
    let mut fixture = SandboxFixture::new();
    fixture.env.insert("UV_DEFAULT_INDEX".into(), "https://me:hush@a.test/simple".into());
    fixture.scratch.write("home/.npmrc", "registry=https://b.test/\n//b.test/:_authToken=hush\n");
    fixture.assert_succeed(&["[ $UV_DEFAULT_INDEX = https://a.test/simple ]"]).await;

    let hint = |output| fixture.os().denial(&fixture.permissions, output).and_then(|it| it.hint);
    let of_uv =
        hint("An index URL (https://a.test/simple) could not be queried (401 Unauthorized)");
    assert!(of_uv.unwrap().contains(r#""UV_DEFAULT_INDEX" to `variables`"#));
    let of_npm = hint("npm error 403 Forbidden - GET https://b.test/left-pad");
    assert!(of_npm.unwrap().contains(r#"/home/.npmrc" to `read`"#));
    assert_eq!(hint("401 Unauthorized - GET https://c.test/"), None);
    assert_eq!(hint("404 Not Found - GET https://b.test/left-pad"), None);
}

#[tokio::test]
async fn only_known_and_granted_variables_pass_and_the_others_can_be_named() {
    let mut fixture = SandboxFixture::new();
    for name in ["BW_SESSION", "STRIPE_SK", "SHOP_FLAVOUR", "RUSTFLAGS", "EDITOR"] {
        fixture.env.insert(name.into(), name[..2].into());
    }
    let npmrc = fixture.scratch.write("home/.npmrc", "otp=1\n");
    fixture.grants.variables.push("SHOP_*".into());
    fixture
        .assert_succeed(&["[ $BW_SESSION$STRIPE_SK$SHOP_FLAVOUR$RUSTFLAGS$EDITOR = SHRU ]"])
        .await;
    let withheld = fixture.os().withheld();
    assert_eq!(withheld.variables, ["BW_SESSION", "STRIPE_SK"]);
    assert!(withheld.files.contains(&npmrc));
}

#[tokio::test]
async fn pip_gets_no_other_index_beside_one_whose_login_is_withheld() {
    let only_private =
        "[ $PIP_INDEX_URL,$PIP_EXTRA_INDEX_URL = https://a.test/x,https://a.test/x ]";
    for (index, netrc) in [("https://me:hush@a.test/x", ""), ("https://a.test/x", "machine a.test")]
    {
        let mut fixture = SandboxFixture::new();
        let settings = format!("[global]\nextra-index-url = {index}\n");
        let files = [("home/.pip/pip.conf", settings.as_str()), ("home/.netrc", netrc)];
        let files = files.map(|(name, text)| fixture.scratch.write(name, text));
        fixture.assert_succeed(&[only_private, "! grep hush ~/.pip/pip.conf"]).await;
        fixture.grants.read.extend(files);
        fixture.assert_succeed(&["[ -z $PIP_INDEX_URL ]"]).await;
    }
}

#[tokio::test]
async fn settings_that_a_variable_names_or_that_cannot_be_parsed_do_not_just_vanish() {
    let mut fixture = SandboxFixture::new();
    let uv = fixture.scratch.write("uv.toml", "index-url = 'https://me:hush@a.test/x'");
    fixture.env.insert("UV_CONFIG_FILE".into(), uv.display().to_string());
    fixture.scratch.write("home/.yarnrc", "registry \"https://hush\n");
    fixture
        .assert_succeed(&[
            "grep https://a.test/x $UV_CONFIG_FILE && ! cat $S/uv.toml",
            "grep 'registry.*invalid' ~/.yarnrc && ! grep hush ~/.yarnrc",
        ])
        .await;
}

#[tokio::test]
async fn caches_of_its_own_share_nothing_with_the_projects() {
    let mut fixture = SandboxFixture::new();
    fixture.assert_succeed(&["touch $CARGO_HOME/users"]).await;
    fixture.permissions.caches = Some(fixture.scratch.path("own"));
    let plant = "! touch $S/home/.cache/rituals/caches/*/cargo/users && touch ~/.cargo/planted";
    fixture.assert_succeed(&[plant]).await;
    fixture.permissions.caches = None;
    fixture.assert_succeed(&["ls $CARGO_HOME/users && ! ls $CARGO_HOME/planted"]).await;
}

#[tokio::test]
async fn folders_go_in_front_of_the_path_but_do_not_supply_the_program_itself() {
    let fixture = SandboxFixture::new();
    for planted in ["bash", "cat"] {
        symlink("/bin/echo", fixture.scratch.path("work").join(planted)).unwrap();
    }
    let confinement = Confinement::Confined(fixture.permissions.clone());
    let spawn = Spawn::new("bash", fixture.scratch.path("work"), confinement)
        .args(["-c", "cat first; ls file"])
        .env(prepended("PATH"), fixture.scratch.path("work"));
    assert_eq!(fixture.os().capture(spawn, b"", AMPLE).await.unwrap().stdout, b"first\nfile\n");
}

#[tokio::test]
async fn yarn_can_read_the_settings_above_its_folder_unless_they_hold_a_token() {
    let fixture = SandboxFixture::new();
    fixture.scratch.write("home/.npmrc", "fund=false\n");
    fixture.scratch.write("home/.yarnrc", "emoji false\n\"//example.com/:_authToken\" \"hush\"\n");
    fixture
        .assert_succeed(&[
            "cat $S/home/.npmrc",
            "! cat $S/home/.yarnrc",
            "[ \"$(<~/.yarnrc)\" = 'emoji false' ]",
        ])
        .await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_archive_of_another_users_files_unpacks() {
    SandboxFixture::new()
        .assert_succeed(&["tar --owner=5 -cf all.tar file && tar -C $TMPDIR -xf all.tar"])
        .await;
}

#[tokio::test]
async fn toolchains_run_and_what_lies_beside_them_is_closed() {
    let mut fixture = SandboxFixture::new();
    let scratch = &fixture.scratch;
    scratch.script("home/tools/kit/bin/kit", "cat $S/home/tools/kit/lib/data");
    scratch.write("home/tools/kit/lib/data", "");
    scratch.script("home/.local/bin/own", "true");
    scratch.write("home/.local/lib/data", "");
    scratch.write("home/.local/share/notes", "");
    symlink(scratch.path("home/tools/kit/bin/kit"), scratch.path("home/.local/bin/kit")).unwrap();
    scratch.script("home/app/bin/app", "true");
    for file in ["home/app/lib/code", "home/app/.git/HEAD", "home/app/.env"] {
        scratch.write(file, "");
    }
    fixture.put_on_path("home/.local/bin");
    fixture.put_on_path("home/app/bin");
    fixture
        .assert_succeed(&[
            "kit && own && app && ~/.local/bin/own",
            "! touch $S/home/tools/kit/lib/new",
            "! cat $S/home/.local/share/notes && ! cat $S/home/app/.env",
        ])
        .await;
}

#[tokio::test]
async fn a_link_where_a_toolchain_is_expected_opens_no_secret() {
    let mut fixture = SandboxFixture::new();
    fixture.scratch.write("home/notes", "");
    fixture.scratch.write("repo/.venv/pyvenv.cfg", "");
    fixture.scratch.write("home/app/.env", "");
    for (link, target) in
        [("repo/.venv/bin", "home/.ssh"), ("work/bin", "home"), ("repo/bin", "home/app")]
    {
        symlink(fixture.scratch.path(target), fixture.scratch.path(link)).unwrap();
    }
    fixture.put_on_path("work/bin");
    fixture.put_on_path("repo/bin");
    fixture
        .assert_succeed(&[
            "! cat $S/home/.ssh/key",
            "! cat $S/home/notes",
            "! cat $S/home/app/.env",
        ])
        .await;
}

#[tokio::test]
async fn a_grant_to_read_the_home_leaves_out_credentials_that_it_does_not_name() {
    let mut fixture = SandboxFixture::new();
    fixture.scratch.write("home/notes", "");
    fixture.grants.read.push(fixture.scratch.path("home"));
    fixture
        .assert_succeed(&["cat $S/home/notes && ! cat $S/home/.ssh/key && ! touch $S/home/new"])
        .await;
    fixture.grants.read.push(fixture.scratch.path("home/.ssh/key"));
    fixture.assert_succeed(&["cat ~/.ssh/key"]).await;
}

#[tokio::test]
async fn a_reading_agent_cannot_edit_even_under_a_grant() {
    let mut fixture = SandboxFixture::new();
    fixture.grants.write.push(fixture.scratch.path(""));
    let mut task = task(&fixture.scratch, "Go.");
    task.permissions.readable.append(&mut task.permissions.writable);
    let edits =
        "echo x >> file; rm -f file; touch new; mkdir folder; touch $TMPDIR/notes && cat file";
    let agent = Command::new(Arc::new(fixture.os()), edits.to_owned(), &fixture.env);
    assert_eq!(agent.run(task, &Host::default()).await.reply.unwrap().text, "text");
    assert_eq!(fixture.scratch.path("work").read_dir().unwrap().count(), 1);
}

#[test]
fn a_hint_never_offers_the_whole_home_and_warns_of_credentials() {
    let fixture = SandboxFixture::new();
    let hint = |file: &str| {
        let output = format!("{}: Permission denied", fixture.scratch.path(file).display());
        fixture.os().denial(&fixture.permissions, &output).unwrap().hint.unwrap()
    };
    let tool = fixture.scratch.path("home/.tool");
    assert!(hint("home/.tool/state").contains(&format!("create {tool:?} and add it to `write`")));
    assert!(hint("home/.ssh/key").contains("it holds credentials"));
}

#[tokio::test]
async fn an_agent_that_is_denied_its_own_files_is_told_of_the_setting_for_them() {
    let fixture = SandboxFixture::new();
    fixture.scratch.write("home/.agent/login", "");
    let agent = Command::new(Arc::new(fixture.os()), "cat ~/.agent/login".to_owned(), &fixture.env);
    let run = agent.run(task(&fixture.scratch, "Go."), &Host::default()).await;
    let failure = run.reply.unwrap_err();
    assert!(failure.exit_code() == 2 && failure.in_full().contains("`agent_read`"), "{failure:?}");
}

#[test]
fn only_a_complaint_about_what_the_sandbox_closes_is_a_denial() {
    let fixture = SandboxFixture::new();
    fixture.scratch.write("my data/file", "");
    fixture.scratch.write("home/.cargo/bin/tool", "");
    let os = fixture.os();
    let root = fixture.scratch.path("work").parent().unwrap().to_owned();
    let root = root.to_str().unwrap();
    let denial = |output: &str| {
        let denial = os.denial(&fixture.permissions, &output.replace("$S", root))?;
        Some(denial.message.replace(root, "$S").replace("the sandbox kept it from ", ""))
    };
    for (output, kept_from) in [
        (
            "PermissionError: [Errno 13] Permission denied: '$S/my data/file'",
            "using $S/my data/file",
        ),
        ("Error: EACCES: permission denied, mkdir '$S/out/a'", "writing to $S/out/a"),
        ("/bin/sh: 1: cannot create $S/log: Permission denied", "writing to $S/log"),
        ("open $S/home/.cargo/bin/tool: permission denied", "writing to $S/home/.cargo/bin/tool"),
        (
            "error: failed to read `$S/home/.ssh/key`\n\nCaused by:\n  Permission denied (os error 13)",
            "using $S/home/.ssh/key",
        ),
    ] {
        assert_eq!(denial(output).as_deref(), Some(kept_from), "{output}");
    }
    for output in [
        "/bin/sh: 1: ./script: Permission denied",
        "bash: $S/work/file: Permission denied",
        "warning: unable to access '$S/home/.ssh/key': Permission denied\ntest a ... FAILED",
        "GET /admin/users: expected 200, got Permission denied",
        "  File \"$S/my data/file\", line 1\nAssertionError: expected PermissionDenied",
        "cat: $S/absent: No such file or directory",
    ] {
        assert_eq!(denial(output), None, "{output}");
    }
}

#[tokio::test]
async fn a_password_in_a_tools_settings_is_in_neither_the_copy_nor_a_readable_original() {
    for credential in ["npmAuthIdent: \"alice:hush\"", "npmAuthToken:\n  hush"] {
        let fixture = SandboxFixture::new();
        fixture.scratch.write("home/.yarnrc.yml", &format!("nodeLinker: pnpm\n{credential}\n"));
        fixture
            .assert_succeed(&[
                "grep pnpm ~/.yarnrc.yml && ! grep hush ~/.yarnrc.yml",
                "! cat $S/home/.yarnrc.yml",
            ])
            .await;
    }
}

#[test]
fn a_variable_that_a_test_only_quotes_is_not_a_denial() {
    let mut fixture = SandboxFixture::new();
    fixture.env.insert("GH_TOKEN".into(), "dummy".into());
    let is_denial = |output| fixture.os().denial(&fixture.permissions, output).is_some();
    for output in [
        "FAILED: expected 'GH_TOKEN is required', got 'oops'",
        "main_test.go:9: got \"oops\", want \"GH_TOKEN is not set\"",
        "Expected substring: \"GH_TOKEN is required\"\nReceived message: \"oops\"",
        "AssertionError: expected 'oops' to equal 'GH_TOKEN is required'",
        "  ✓ throws when GH_TOKEN is missing\n  ✕ adds",
        "not ok 3 - says that GH_TOKEN is required",
        "> 12 |   expect(run).toThrow('GH_TOKEN is required')",
        ">       assert message == 'GH_TOKEN is required'",
    ] {
        assert!(!is_denial(output), "{output}");
    }
    for output in [
        "error: GH_TOKEN is required",
        "KeyError: 'GH_TOKEN'",
        "AssertionError: GH_TOKEN must be set",
        "FAILED: expected 'ok', got 'GH_TOKEN is required'",
        "AssertionError: expected 'GH_TOKEN is required' to equal 'ok'",
        "    raise ValueError('GH_TOKEN is required')\nValueError: GH_TOKEN is required",
    ] {
        assert!(is_denial(output), "{output}");
    }
}

#[test]
fn no_hint_grants_a_path_in_the_checkout_or_a_folder_above_it() {
    let fixture = SandboxFixture::new();
    let hint = |file: &str| {
        let output = format!("{}: Permission denied", fixture.scratch.path(file).display());
        fixture.os().denial(&fixture.permissions, &output).unwrap().hint.unwrap()
    };
    fixture.scratch.write("repo/src/shop.py", "");
    for file in ["repo/src/shop.py", "repo/out/log"] {
        assert!(!hint(file).contains("[sandbox]") && hint(file).contains(".worktreeinclude"));
    }
    assert!(hint("beside/log").contains(&format!("create {:?}", fixture.scratch.path("beside"))));
}

#[tokio::test]
async fn the_users_browsers_run_and_cannot_be_changed_and_more_can_be_installed() {
    let fixture = SandboxFixture::new();
    let browsers =
        ["ms-playwright/chromium-1", "Cypress/13.0.0/Cypress", "puppeteer/chrome/linux-1"];
    for browser in browsers {
        fixture.scratch.script(format!("home/.cache/{browser}/run"), "true");
    }
    for browser in browsers {
        let [run, change, add] = [
            format!("~/.cache/{browser}/run"),
            format!("! touch $XDG_CACHE_HOME/{browser}/planted"),
            format!("mkdir ~/.cache/{browser}-newer"),
        ];
        fixture.assert_succeed(&[&run, &change, &add]).await;
        assert!(!fixture.scratch.path(format!("home/.cache/{browser}-newer")).exists());
    }

    std::fs::remove_dir_all(fixture.scratch.path("home/.cache/ms-playwright/chromium-1")).unwrap();
    fixture.assert_succeed(&["mkdir ~/.cache/ms-playwright/chromium-1"]).await;
}
