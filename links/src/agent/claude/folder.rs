//! The config folder that Claude Code gets in place of the user's.
//!
//! Claude Code must write to its folder. The user's folder holds hooks, which would outlive the
//! cast, and every past conversation. Ours holds only the login and our own conversations.

use std::{fs, io, path::PathBuf};

use serde_json::Value;

use super::super::account::{is_as_recent, read_json, read_login_copy, write_json};
use crate::remove;

const CREDENTIALS: &str = ".credentials.json";
const STATE: &str = ".claude.json";

/// The rest of the credentials are logins to MCP servers.
const LOGIN: &str = "claudeAiOauth";

/// The rest of the state is history, MCP servers and their secrets.
const ACCOUNT: &[&str] = &["hasCompletedOnboarding", "oauthAccount", "primaryApiKey", "userID"];

pub(super) struct Folder {
    pub ours: PathBuf,
    pub theirs: PathBuf,
    /// The user's `.claude.json`.
    pub state: PathBuf,
}

impl Folder {
    pub(super) fn prepare(&self) -> io::Result<()> {
        crate::private_folder(&self.ours)?;
        // Claude Code reads settings from several files here, which an earlier call may have
        // written.
        for entry in fs::read_dir(&self.ours)? {
            let (path, kind) = entry.and_then(|it| Ok((it.path(), it.file_type()?)))?;
            let is_ours =
                kind.is_file() && [CREDENTIALS, STATE].iter().any(|it| path.ends_with(it));
            if !is_ours && path.extension().is_some_and(|it| it == "json" || it == "md") {
                remove(&path)?;
            }
        }
        let mut account = read_json(&self.state).unwrap_or_default();
        account.retain(|key, _| ACCOUNT.contains(&key.as_str()));
        write_json(&self.ours.join(STATE), &account)?;
        self.sync_login()
    }

    /// Renewing a login ends the old one, so the newer of the two copies replaces the other.
    pub(super) fn sync_login(&self) -> io::Result<()> {
        let ours = self.ours.join(CREDENTIALS);
        let theirs = self.theirs.join(CREDENTIALS);
        let Some(mut users) = read_json(&theirs).filter(|it| it.contains_key(LOGIN)) else {
            return remove(&ours);
        };
        let copy = read_login_copy(&ours).and_then(|mut it| it.remove(LOGIN));
        let expiry = |login: &Value| login["expiresAt"].as_f64();
        match copy {
            Some(login) if login == users[LOGIN] => Ok(()),
            Some(login)
                if expiry(&login) > expiry(&users[LOGIN]) && is_as_recent(&ours, &theirs)? =>
            {
                users[LOGIN] = login;
                write_json(&theirs.canonicalize()?, &users)
            }
            _ => {
                users.retain(|key, _| key == LOGIN);
                write_json(&ours, &users)
            }
        }
    }
}
