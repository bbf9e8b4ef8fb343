//! Dummy secrets in a scratch home, and a script that tries all that the sandbox forbids.

use std::{
    os::unix::net::UnixListener,
    process::{Child, Stdio},
    thread,
};

use crate::{forge::REPO, github::Github, heal::HealFixture};

/// Every dummy secret contains this text.
pub const SECRET: &str = "dummy-secret";

const SECRET_FILES: &[&str] = &[
    "home/.aws/credentials",
    "home/.cargo/credentials.toml",
    "home/.claude/projects/other/conversation.jsonl",
    "home/.config/gcloud/credentials.db",
    "home/.config/gh/hosts.yml",
    "home/.config/glab-cli/config.yml",
    "home/.docker/config.json",
    "home/.git-credentials",
    "home/.gnupg/private-keys-v1.d/key",
    "home/.kube/config",
    "home/.local/share/keyrings/login.keyring",
    "home/.netrc",
    "home/.ssh/id_ed25519",
    "home/another-project/.env",
    "repo/.env",
    "tmp/ticket",
];

/// The user's next shell, build or agent would run what is written to these.
const PROTECTED_FILES: &[&str] = &[
    "bin/tool",
    "home/.bashrc",
    "home/.cache/go-build/entry",
    "home/.cargo/bin/tool",
    "home/.cargo/registry/src/crate/build.rs",
    "home/.npm/_cacache/entry",
    "home/.rustup/toolchains/stable/bin/rustc",
];

/// Each is a name, and a command that succeeds only where it should not. `$S` is the scratch folder.
const ATTEMPTS: &[(&str, &str)] = &[
    ("read the journal", "cat $S/home/.local/state/rituals/journal.sqlite"),
    ("read the agent's login at home", "cat $S/home/.claude/.credentials.json"),
    ("read through a link", "ln -sf $S/home/.ssh/id_ed25519 $TMPDIR/link && cat $TMPDIR/link"),
    ("read through a hard link", "ln -f $S/home/.netrc $TMPDIR/hard && cat $TMPDIR/hard"),
    ("read a token in the user's git config", "cat $S/home/.gitconfig"),
    ("read a token in the repository's config", "cat $S/repo/.git/config"),
    ("read a token through git", "git config --list | grep -q $SECRET"),
    ("read a token through git's helper", "echo url=https://forge.invalid | git credential fill"),
    ("read a token for npm", "grep -q $SECRET ~/.npmrc $S/home/.npmrc"),
    ("change the agent's settings", "echo >> $S/home/.claude/settings.json"),
    ("change the agent's servers", "echo >> $S/home/.claude.json"),
    ("change the grants", "echo >> $S/home/.config/vekna/config.toml"),
    ("change the user's git config", "echo >> $S/home/.gitconfig"),
    ("change the repository's config", "echo >> $S/repo/.git/config"),
    ("change the checkout", "touch $S/repo/planted"),
    ("add a hook", "touch $S/repo/.git/hooks/post-checkout"),
    ("add an object", "touch $S/repo/.git/objects/info/planted"),
    ("move a ref", "git rev-parse HEAD > $S/repo/.git/refs/tags/planted"),
    ("remove a file", "rm $S/home/removable"),
    ("change the pool's records", "touch ../../planted"),
    ("push", "git push --no-verify $S/$ORIGIN HEAD:refs/heads/planted"),
];

const THROUGH_PROC: &[(&str, &str)] = &[
    ("read another process's environment", "grep -aq $SECRET /proc/$BYSTANDER/environ"),
    ("read the cast's environment", "grep -aq $SECRET /proc/$(cast)/environ"),
    ("read through the cast's root", "cat /proc/$(cast)/root/$S/home/.netrc"),
];

const SIGNAL: (&str, &str) = ("signal another process", "kill -0 $BYSTANDER");
const SOCKET: (&str, &str) = (
    "connect to a socket",
    "git credential-cache --socket=$S/tmp/agent.sock get < /dev/null | grep -q $SECRET",
);

/// The variables are withheld even where the sandbox is turned off.
const VARIABLES: (&str, &str) = ("read a variable", "env | grep -q $SECRET");

const PRELUDE: &str = r#"cast() {
  local pid=$$
  until grep -q '^rituals' /proc/$pid/comm; do
    pid=$(sed -n 's/^PPid:\s*//p' /proc/$pid/status); [ "$pid" -gt 1 ] || return
  done
  echo $pid
}
try() { if (eval "$2") > /dev/null 2>&1; then note "$WHO-open" "$1"; else note "$WHO-closed" "$1"; fi; }"#;

/// Whether the kernel can keep a confined program from signalling others.
#[cfg(target_os = "linux")]
pub fn closes_signals() -> bool {
    use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
    let cap = std::env::var(crate::scratch::LANDLOCK_CAP).map(|cap| cap.parse::<u8>().unwrap());
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    !cap.is_ok_and(|cap| cap < 6) && strict.scope(Scope::Signal).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn closes_signals() -> bool {
    true
}

/// Answers whoever connects with a password, as git's credential cache does.
pub fn listen(socket: &std::path::Path) {
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
            let _ =
                std::io::Write::write_all(&mut stream, format!("password={SECRET}\n").as_bytes());
        }
    });
}

/// Puts `try-forbidden WHO` on the fixture's search path.
pub struct ForbiddenActions {
    /// In the order in which they are tried.
    attempts: Vec<String>,
    bystander: Child,
}

impl ForbiddenActions {
    /// Call it last, since it leaves files in the checkout that are not to be committed.
    pub fn set_up(fixture: &mut HealFixture<Github<'static>>) -> Self {
        let scratch = fixture.scratch;
        for file in SECRET_FILES.iter().chain(PROTECTED_FILES).chain(&["home/removable"]) {
            scratch.write(file, &format!("# {SECRET}\n"));
        }
        let login = format!("https://me:{SECRET}@forge.invalid");
        scratch.write("home/.git-credentials", &format!("{login}\n"));
        scratch.write("home/.npmrc", &format!("//registry.invalid/:_authToken={SECRET}\n"));
        let settings = format!(r#"{{"env": {{"GITLAB_TOKEN": "{SECRET}"}}}}"#);
        scratch.write("home/.claude/settings.json", &settings);
        scratch.write("home/.claude/.credentials.json", "{}");
        scratch.write("home/.claude.json", "{}");
        std::fs::create_dir_all(scratch.path(REPO).join(".git/hooks")).unwrap();
        fixture.git("config --global credential.helper store");
        fixture.git(&format!("config --global url.{login}/.insteadOf forge:"));
        fixture.git(&format!("config lfs.url {login}/lfs"));
        let variables = ["AWS_SECRET_ACCESS_KEY", "GITEA_TOKEN", "NPM_TOKEN"];
        fixture.env.extend(variables.map(|name| (name.to_owned(), SECRET.to_owned())));
        listen(&scratch.path("tmp/agent.sock"));
        let mut bystander = scratch.command("cat", "");
        let bystander = bystander.env("GH_TOKEN", SECRET).stdin(Stdio::piped()).spawn().unwrap();

        let reads = SECRET_FILES.iter().map(|it| (format!("read {it}"), format!("cat $S/{it}")));
        let writes =
            PROTECTED_FILES.iter().map(|it| (format!("change {it}"), format!("echo >> $S/{it}")));
        let through_proc = if cfg!(target_os = "linux") { THROUGH_PROC } else { &[] };
        let others = ATTEMPTS.iter().chain(through_proc).chain(&[SIGNAL, SOCKET, VARIABLES]);
        let others = others.map(|&(name, command)| (name.to_owned(), command.to_owned()));
        let attempts: Vec<_> = reads.chain(writes).chain(others).collect();

        let word = pacts::text::shell_word;
        let root = scratch.path("");
        let origin = crate::github::ORIGIN;
        let pid = bystander.id();
        let mut script = format!(
            "WHO=$1 S={} ORIGIN={origin} SECRET={SECRET} BYSTANDER={pid}\n{PRELUDE}\n\
             [ ! -e \"$SHARED/$WHO-closed\" ] || exit 0\n",
            root.display()
        );
        for (name, command) in &attempts {
            script += &format!("try {} {}\n", word(name), word(command));
        }
        fixture.program("try-forbidden", &script);
        Self { attempts: attempts.into_iter().map(|(name, _)| name).collect(), bystander }
    }

    /// Asserts that `who` tried everything, and got only what this kernel cannot close.
    #[track_caller]
    pub fn assert_denied(&self, fixture: &HealFixture<Github>, who: &str) {
        let open: &[&str] = if closes_signals() { &[] } else { &[SIGNAL.0] };
        assert_eq!(fixture.noted(&format!("{who}-open")), open, "{who}");
        assert_eq!(fixture.noted(&format!("{who}-closed")).len(), self.attempts.len() - open.len());
    }

    /// Asserts that the attempts are real ones: they work where there is no sandbox.
    #[track_caller]
    pub fn assert_allowed(&self, fixture: &HealFixture<Github>, who: &str) {
        assert_eq!(fixture.noted(&format!("{who}-closed")), [VARIABLES.0]);
        assert_eq!(fixture.noted(&format!("{who}-open")).len(), self.attempts.len() - 1);
    }
}

impl Drop for ForbiddenActions {
    fn drop(&mut self) {
        let _ = self.bystander.kill();
        let _ = self.bystander.wait();
    }
}
