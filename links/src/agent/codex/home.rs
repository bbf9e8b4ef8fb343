//! The folder that Codex gets in place of the user's.
//!
//! It is new for each call. The conversation that the call continues is copied in, and the login
//! that `rituals login` has made is linked in, unless our proxy has a key.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use pacts::failure::{Failure, Result};
use serde_json::{Map, Value};

use super::{
    super::{
        account::{self, OurFolders, path_in, read_json, read_login},
        call_folder::CallFolder,
    },
    hand_over::copy_conversation,
};

const SESSIONS: &str = "sessions";
const SESSIONS_PREFIX: &str = "sessions-";
const PERIOD_LENGTH: Duration = Duration::from_secs(30 * 24 * 60 * 60);

const LOGIN: &str = "auth.json";
const TOKENS: &str = "tokens";

pub(super) struct Folders {
    pub theirs: PathBuf,
    pub ours: OurFolders,
}

impl Folders {
    pub fn of(env: &BTreeMap<String, String>) -> Result<Self> {
        let found = || {
            let at_home = || Some(path_in(env, "HOME")?.join(".codex"));
            let theirs = path_in(env, "CODEX_HOME").or_else(at_home)?;
            Some(Self { ours: OurFolders::of(env, "codex", &theirs)?, theirs })
        };
        found().ok_or_else(|| Failure::setup("Codex has no home folder").hint("set HOME"))
    }

    /// Where the conversations that began in `period` are.
    pub fn sessions(&self, period: Period) -> PathBuf {
        self.ours.cache.join(format!("{SESSIONS_PREFIX}{}", period.0))
    }

    pub fn clear_for_sign_in(&self) -> io::Result<()> {
        account::clear_for_sign_in(&self.ours.login, &[LOGIN])
    }

    /// The API key that `codex login` has stored for casts, or else for the user.
    pub fn stored_key(&self) -> Option<String> {
        let ours = read_login(&self.ours.login.join(LOGIN));
        let login = ours.or_else(|| read_json(&self.theirs.join(LOGIN)))?;
        let is_by_key = match login.get("auth_mode").and_then(Value::as_str) {
            Some(mode) => mode == "apikey",
            None => login.get(TOKENS).is_none_or(Value::is_null),
        };
        if is_by_key { Some(login.get("OPENAI_API_KEY")?.as_str()?.to_owned()) } else { None }
    }

    /// The tokens of the casts' login, which no pattern would recognise in a text.
    pub fn stored_tokens(&self) -> Vec<String> {
        let login: Map<_, _> = read_login(&self.ours.login.join(LOGIN)).unwrap_or_default();
        let fields = login.get(TOKENS).and_then(Value::as_object).into_iter().flatten();
        let tokens = fields.filter(|(name, _)| name.ends_with("_token"));
        tokens.filter_map(|(_, value)| Some(value.as_str()?.to_owned())).collect()
    }

    fn remove_stale(&self) -> io::Result<()> {
        // Version 0.1.0 kept a copy of the user's login here.
        crate::remove(&self.ours.cache.join("login"))?;
        for entry in fs::read_dir(&self.ours.cache)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let period =
                name.strip_prefix(SESSIONS_PREFIX).and_then(|period| period.parse::<u64>().ok());
            if period.is_some_and(|period| period < Period::now().0.saturating_sub(1)) {
                // If this fails, the next call tries again.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(())
    }
}

/// A span of 30 days. Conversations are stored, and later removed, by the span in which they began.
#[derive(Clone, Copy, Default)]
pub(super) struct Period(pub u64);

impl Period {
    pub fn now() -> Self {
        Self(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / PERIOD_LENGTH.as_secs())
    }
}

pub(super) struct Home(CallFolder);

impl Home {
    pub fn make(folders: &Folders, config: &str) -> io::Result<Self> {
        let folder = CallFolder::make(&folders.ours.cache)?;
        folders.remove_stale()?;
        fs::write(folder.path().join("config.toml"), config)?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Codex writes a renewed login in place, so the link holds.
    pub fn link_login(&self, folders: &Folders) -> io::Result<()> {
        crate::private_folder(&folders.ours.login)?;
        symlink(folders.ours.login.join(LOGIN), self.path().join(LOGIN))
    }

    /// Has Codex leave its commands and its edits to the server that `command` starts.
    pub fn run_commands_in(&self, command: &[String]) -> io::Result<()> {
        let Some((program, args)) = command.split_first() else { return Ok(()) };
        let program = program.clone();
        let args = args.to_vec();
        let environments = toml::toml! {
            default = "sandbox"
            include_local = false

            [[environments]]
            id = "sandbox"
            program = program
            args = args
        };
        fs::write(self.path().join("environments.toml"), environments.to_string())
    }

    /// If a part of it is missing, Codex refuses to continue it.
    pub fn bring_conversation(&self, id: &str, stored: &Path) -> io::Result<()> {
        copy_conversation(id, stored, &self.path().join(SESSIONS)).map(drop)
    }

    pub fn keep_conversation(&self, id: &str, stored: &Path) -> io::Result<()> {
        copy_conversation(id, &self.path().join(SESSIONS), stored).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_home_clears_old_conversations_and_the_copy_of_a_login() {
        let scratch = tempfile::tempdir().unwrap();
        let env = BTreeMap::from([("HOME".to_owned(), scratch.path().display().to_string())]);
        let folders = Folders::of(&env).unwrap();
        let period = |back| folders.sessions(Period(Period::now().0 - back));
        let left = [period(1), period(2), folders.ours.cache.join("login")];
        left.iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        Home::make(&folders, "").unwrap();
        assert_eq!(left.map(|it| it.exists()), [true, false, false]);
    }

    #[test]
    fn the_login_for_casts_comes_before_the_users_key() {
        let scratch = tempfile::tempdir().unwrap();
        let env = BTreeMap::from([("HOME".to_owned(), scratch.path().display().to_string())]);
        let folders = Folders::of(&env).unwrap();
        let store = |folder: &Path, login: &str| {
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join(LOGIN), login).unwrap();
        };
        store(&folders.theirs, r#"{"OPENAI_API_KEY": "key"}"#);
        assert_eq!(folders.stored_key().unwrap(), "key");

        store(&folders.ours.login, r#"{"tokens": {"account_id": "a", "refresh_token": "token"}}"#);
        assert_eq!((folders.stored_key(), folders.stored_tokens()), (None, vec!["token".into()]));
    }
}
