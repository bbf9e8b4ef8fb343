//! A small project on any forge, with a scripted gate and agent, to be healed by the binary.
//!
//! The gate, `check`, fails for each file under `src/` that says `bug` or `hopeless`. The agent
//! keeps both sides of a conflict and turns `bug` into `fix`. Either can be replaced, by a script
//! that may use what `heal/prelude.sh` defines.

pub mod base;
mod casting;
mod inbox;
mod killing;
mod many;
pub mod stack;
pub mod suite;
pub mod sweep;
pub mod talk;
pub mod wait;

use std::{cell::RefCell, fs, ops::Deref};

use pacts::{forge::CheckState, text::shell_word};

pub use self::{
    casting::{Casting, Healing},
    killing::Recovery,
};
use crate::{
    forge::{Ci, Fixture, LocalForge, REPO},
    gitea::Gitea,
    github::Github,
    scratch::Scratch,
};

/// Paths, each with its text.
pub type Files<'a> = &'a [(&'a str, &'a str)];

/// It stands for its forge too.
pub struct HealFixture<F> {
    forge: F,
    pub scratch: &'static Scratch,
    settings: RefCell<Vec<String>>,
    /// The binary's variables, beside the scratch home's.
    pub env: Vec<(String, String)>,
}

impl HealFixture<LocalForge<'static>> {
    pub fn local() -> Self {
        Self::on(LocalForge::start)
    }
}

impl HealFixture<Github<'static>> {
    pub fn github() -> Self {
        Self::on(Github::start)
    }
}

impl HealFixture<Gitea<'static>> {
    pub fn gitea() -> Self {
        Self::on(Gitea::start)
    }
}

impl<F: Fixture> HealFixture<F> {
    pub fn on(start: impl FnOnce(&'static Scratch) -> F) -> Self {
        // Leaked so that one value can hold both it and the forge that borrows it.
        let scratch = &*Box::leak(Box::default());
        let forge = start(scratch);
        let mut fixture = Self { env: forge.env(), forge, scratch, settings: RefCell::default() };
        let shared = scratch.path("shared").display().to_string();
        let path = scratch.env().into_iter().find(|(name, _)| name == "PATH").unwrap().1;
        fixture.env.push(("PATH".into(), format!("{shared}/bin:{path}")));
        fixture.env.push(("RITUALS_AGENT_COMMAND".into(), "agent".into()));
        fixture.set("cabinet.gate = 'check'");
        fixture.set(&format!("sandbox.write = ['{shared}']"));
        fixture.gate("tests");
        fixture.agent("mend");
        fixture
    }

    /// Adds a line to the user's config, in place of any with the same dotted key.
    pub fn set(&self, line: &str) {
        self.unset(line.split(" = ").next().unwrap());
        self.settings.borrow_mut().push(line.to_owned());
    }

    pub fn unset(&self, key: &str) {
        self.settings.borrow_mut().retain(|line| line.split(" = ").next() != Some(key));
    }

    fn write_config(&self) {
        self.scratch.write("home/.config/vekna/config.toml", &self.settings.borrow().join("\n"));
    }

    /// Writes a script at a path in the scratch folder. It can write to `$SHARED`.
    pub fn script(&self, path: &str, body: &str) {
        let shared = shell_word(self.scratch.path("shared").to_str().unwrap());
        let prelude = include_str!("heal/prelude.sh");
        self.scratch.script(path, &format!("SHARED={shared}\n{prelude}\n{body}"));
    }

    /// Puts a script on the search path.
    pub fn program(&self, name: &str, body: &str) {
        self.script(&format!("shared/bin/{name}"), body);
    }

    pub fn gate(&self, body: &str) {
        self.program("check", &format!("note gates \"$(branch)\"\n{body}"));
    }

    pub fn agent(&self, body: &str) {
        let record = r#"note agents "$(branch) $RITUALS_MODEL"; cat >> "$SHARED/prompts""#;
        self.program("agent", &format!("{record}\n{body}"));
    }

    /// What scripts have noted under this name. `gates` holds the branch of each run of the gate,
    /// and `agents` the branch and the model of each agent call.
    pub fn noted(&self, name: &str) -> Vec<String> {
        self.scratch.read(format!("shared/{name}")).lines().map(str::to_owned).collect()
    }

    /// All that the agent has been told.
    pub fn prompts(&self) -> String {
        self.scratch.read("shared/prompts")
    }

    /// Runs git in the user's checkout. No argument may hold a space.
    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.scratch.git(REPO, &args.split(' ').collect::<Vec<_>>())
    }

    /// Runs bash in the user's checkout, and gives what it printed.
    #[track_caller]
    pub fn bash(&self, script: &str) -> String {
        let output = self.scratch.command("bash", REPO).args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Commits on `branch` and publishes it. Gives the hash.
    pub fn advance(&self, branch: &str, files: Files) -> String {
        let head = self.commit(branch, files);
        self.publish(branch);
        head
    }

    /// Opens a pull request on which no check has reported. Gives its head.
    pub fn pull(&self, branch: &str, files: Files) -> String {
        let head = self.commit(branch, files);
        self.open(branch);
        head
    }

    pub fn pull_with(&self, branch: &str, files: Files, checks: &[Ci]) -> String {
        let head = self.pull(branch, files);
        checks.iter().for_each(|check| self.set_check(&head, check));
        head
    }

    pub fn green(&self, branch: &str, files: Files) -> String {
        self.pull_with(branch, files, &[passed("test")])
    }

    /// A pull request that fails the gate and its CI, and that the agent can repair.
    pub fn red(&self, branch: &str) -> String {
        self.pull_with(branch, &[("src/code", "bug\n")], &[failed("test")])
    }

    /// A green pull request, after which the base adds the same file: `src/{branch}`.
    pub fn conflicting(&self, branch: &str) -> String {
        let path = format!("src/{branch}");
        let head = self.green(branch, &[(&path, "ours\n")]);
        self.advance("main", &[(&path, "theirs\n")]);
        head
    }

    /// A file as the forge has it on `branch`.
    #[track_caller]
    pub fn file(&self, branch: &str, path: &str) -> String {
        self.scratch.git(REPO, &["show", &format!("{}:{path}", self.published_head(branch))])
    }

    /// The paths that the forge has on `branch`.
    pub fn paths(&self, branch: &str) -> Vec<String> {
        let listed = self.git(&format!("ls-tree -r --name-only {}", self.published_head(branch)));
        listed.lines().map(str::to_owned).collect()
    }

    /// A field of the commit that the forge has on `branch`, such as `%P`.
    pub fn tip(&self, branch: &str, format: &str) -> String {
        self.git(&format!("log -1 --format={format} {}", self.published_head(branch)))
    }

    /// All that the user could miss in the checkout, except where branches point.
    pub fn checkout(&self) -> String {
        self.bash(
            "export GIT_OPTIONAL_LOCKS=0; git rev-parse HEAD; git status --porcelain --ignored
             git stash list; git worktree list; git tag; git branch --format='%(refname)'
             cat .git/config .git/HEAD; ls .git/hooks; cksum .git/index
             find . -name .git -prune -o -type f -exec cksum {} + | sort",
        )
    }
}

impl<F> Deref for HealFixture<F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.forge
    }
}

impl<F> Drop for HealFixture<F> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.scratch.path(""));
    }
}

pub fn passed(name: &str) -> Ci {
    Ci::job(name, CheckState::Passed)
}

pub fn failed(name: &str) -> Ci {
    Ci::job(name, CheckState::Failed)
}
