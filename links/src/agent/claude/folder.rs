//! Claude Code's folders.
//!
//! The user's own holds hooks, every past conversation, and a login that a second holder would
//! spoil. So each call gets a new one, with only the conversation that it continues.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use pacts::{
    agent::ConversationId,
    failure::{Failure, Result},
};
use serde_json::{Map, Value};

use super::super::{
    account::{self, OurFolders, path_in, read_json, read_login},
    call_folder::CallFolder,
};

const CREDENTIALS: &str = ".credentials.json";
const STATE: &str = ".claude.json";
const PROJECTS: &str = "projects";

/// The part of the state that says who is logged in. It holds no credential.
const ACCOUNT: &[&str] = &["hasCompletedOnboarding", "oauthAccount", "userID"];

/// As long as Claude Code keeps its own.
const CONVERSATION_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(super) struct Folders {
    pub theirs: PathBuf,
    /// The user's `.claude.json`.
    users_state: PathBuf,
    pub ours: OurFolders,
}

impl Folders {
    pub fn of(env: &BTreeMap<String, String>) -> Result<Self> {
        let found = || {
            let moved = path_in(env, "CLAUDE_CONFIG_DIR");
            let home = path_in(env, "HOME");
            let theirs = moved.clone().or_else(|| Some(home.as_ref()?.join(".claude")))?;
            Some(Self {
                ours: OurFolders::of(env, "claude", &theirs)?,
                users_state: moved.or(home)?.join(STATE),
                theirs,
            })
        };
        found().ok_or_else(|| Failure::setup("Claude Code has no home folder").hint("set HOME"))
    }

    /// Where Claude Code keeps the casts' login. It makes a lock beside this folder, so it must be
    /// able to write to the one above.
    pub fn login(&self) -> PathBuf {
        self.ours.login.join("config")
    }

    pub fn clear_for_sign_in(&self) -> io::Result<()> {
        account::clear_for_sign_in(&self.login(), &[CREDENTIALS])
    }

    /// The API key of a login to the Console, in the casts' folder or else in the user's.
    pub fn stored_key(&self) -> Option<String> {
        let key_in = |state: Map<String, Value>| Some(state.get("primaryApiKey")?.as_str()?.into());
        let ours = read_login(&self.login().join(STATE)).and_then(key_in);
        if ours.is_some() || self.login().join(CREDENTIALS).exists() {
            return ours;
        }
        read_json(&self.users_state).and_then(key_in)
    }

    pub fn for_call(&self, continued: Option<&ConversationId>) -> io::Result<CallFolder> {
        let folder = CallFolder::make(&self.ours.cache)?;
        // Version 0.1.0 kept a copy of the user's login here.
        for name in [CREDENTIALS, STATE, "backups"] {
            crate::remove(&self.ours.cache.join(name))?;
        }
        let mut account = read_login(&self.login().join(STATE)).unwrap_or_default();
        account.retain(|key, _| ACCOUNT.contains(&key.as_str()));
        account::write_json(&folder.path().join(STATE), &account)?;
        if let Some(conversation) = continued {
            copy_conversation(conversation.as_str(), &self.ours.cache, folder.path())?;
        }
        Ok(folder)
    }

    /// Stores the conversation that a call has had, and removes old ones.
    pub fn keep_conversation(&self, id: &str, call: &CallFolder) -> io::Result<()> {
        copy_conversation(id, call.path(), &self.ours.cache)?;
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        for file in entries(self.ours.cache.join(PROJECTS)).flat_map(|it| entries(it.path())) {
            let age =
                file.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if age.is_some_and(|age| age > CONVERSATION_LIFETIME) {
                crate::remove(&file.path())?;
            }
        }
        Ok(())
    }

    pub fn conversation_file(&self, conversation: &ConversationId) -> Option<PathBuf> {
        let projects = self.ours.cache.join(PROJECTS);
        Some(projects.join(find_conversation(conversation.as_str(), &projects)?))
    }
}

fn find_conversation(id: &str, projects: &Path) -> Option<PathBuf> {
    account::find_file(projects, 1, &format!("{id}.jsonl"))
}

fn copy_conversation(id: &str, from: &Path, to: &Path) -> io::Result<()> {
    let from = from.join(PROJECTS);
    let to = to.join(PROJECTS);
    match find_conversation(id, &from) {
        Some(file) => account::copy_if_absent(&file, &from, &to),
        None => Ok(()),
    }
}
