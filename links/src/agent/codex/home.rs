//! The folder that Codex gets in place of the user's.
//!
//! It is new for each call, so that no call can leave settings for the next. Only the conversations
//! and a copy of the login last, and are linked in.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use pacts::{
    failure::{Failure, Result},
    secret::Secrets,
};
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::super::account::{
    is_as_recent, our_folder, path_in, read_json, read_login_copy, write_json,
};
use crate::remove;

const CALL_PREFIX: &str = "call-";
const SESSIONS_PREFIX: &str = "sessions-";
const PERIOD_LENGTH: Duration = Duration::from_secs(30 * 24 * 60 * 60);

const LOGIN: &str = "auth.json";
/// A renewal changes this field and the next.
const TOKENS: &str = "tokens";
const RENEWED_AT: &str = "last_refresh";

pub(super) struct Folders {
    pub theirs: PathBuf,
    ours: PathBuf,
}

impl Folders {
    pub fn of(env: &BTreeMap<String, String>) -> Result<Self> {
        let found = || {
            let at_home = || Some(path_in(env, "HOME")?.join(".codex"));
            let theirs = path_in(env, "CODEX_HOME").or_else(at_home)?;
            Some(Self { ours: our_folder(env, "codex", &theirs)?, theirs })
        };
        found().ok_or_else(|| Failure::setup("Codex has no home folder").hint("set HOME"))
    }

    /// Where the conversations that began in `period` are.
    pub fn sessions(&self, period: Period) -> PathBuf {
        self.ours.join(format!("{SESSIONS_PREFIX}{}", period.0))
    }

    /// Removes old conversations, and the homes of calls that were killed.
    fn remove_stale(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.ours)?.flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            let period =
                name.strip_prefix(SESSIONS_PREFIX).and_then(|period| period.parse::<u64>().ok());
            let is_unused = || File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok());
            if period.is_some_and(|period| period < Period::now().0.saturating_sub(1))
                || (name.starts_with(CALL_PREFIX) && is_unused())
            {
                // If this fails, the next call tries again.
                let _ = fs::remove_dir_all(path);
            }
        }
        Ok(())
    }

    /// Renewing a login ends the old one, so the newer of the two copies replaces the other.
    fn sync_login(&self, secrets: &dyn Secrets) -> io::Result<()> {
        let ours = self.ours.join("login").join(LOGIN);
        let theirs = self.theirs.join(LOGIN);
        let Some(mut users) = read_json(&theirs) else { return remove(&ours) };
        let copy = read_login_copy(&ours);
        // Codex's commands can read the login, and no pattern would recognise its tokens.
        for login in copy.iter().chain([&users]) {
            let fields = login
                .iter()
                .chain(login.get(TOKENS).and_then(Value::as_object).into_iter().flatten());
            let secret =
                fields.filter(|(name, _)| name.ends_with("_token") || name.ends_with("_KEY"));
            secret.filter_map(|(_, value)| value.as_str()).for_each(|it| secrets.know(it));
        }
        match copy {
            Some(copy) if copy == users => Ok(()),
            Some(mut copy) if is_renewal(&copy, &users) && is_as_recent(&ours, &theirs)? => {
                users.extend(
                    [TOKENS, RENEWED_AT].into_iter().filter_map(|key| copy.remove_entry(key)),
                );
                write_json(&theirs.canonicalize()?, &users)
            }
            _ => write_json(&ours, &users),
        }
    }
}

fn is_renewal(new: &Map<String, Value>, old: &Map<String, Value>) -> bool {
    let account = |login: &Map<_, Value>| login.get(TOKENS).map(|it| it["account_id"].clone());
    let time =
        |login: &Map<_, Value>| humantime::parse_rfc3339(login.get(RENEWED_AT)?.as_str()?).ok();
    account(old).is_some() && account(new) == account(old) && time(new) > time(old)
}

/// A span of 30 days. Conversations are stored, and later removed, by the span in which they began.
#[derive(Clone, Copy, Default)]
pub(super) struct Period(pub u64);

impl Period {
    pub fn now() -> Self {
        Self(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / PERIOD_LENGTH.as_secs())
    }
}

pub(super) struct Home {
    folder: TempDir,
    sessions: PathBuf,
    folders: Folders,
    secrets: Arc<dyn Secrets>,
    _in_use: File,
}

impl Home {
    pub fn make(
        folders: Folders,
        period: Period,
        config: &str,
        secrets: Arc<dyn Secrets>,
    ) -> io::Result<Self> {
        let login = folders.ours.join("login");
        let sessions = folders.sessions(period);
        crate::private_folder(&login)?;
        // Without this lock, another call could remove the new folder as one that a killed cast
        // left.
        let folder_lock = File::open(&folders.ours)?;
        folder_lock.lock()?;
        folders.remove_stale()?;
        crate::private_folder(&sessions)?;
        folders.sync_login(&*secrets)?;

        let folder = tempfile::Builder::new().prefix(CALL_PREFIX).tempdir_in(&folders.ours)?;
        let in_use = File::open(&folder)?;
        in_use.lock()?;
        fs::write(folder.path().join("config.toml"), config)?;
        // Codex locks the file that the link leads to, so calls side by side renew it only once.
        symlink(login.join(LOGIN), folder.path().join(LOGIN))?;
        symlink(&sessions, folder.path().join("sessions"))?;
        Ok(Self { folder, sessions, folders, secrets, _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn writable(&self) -> [PathBuf; 3] {
        [self.path().to_owned(), self.folders.ours.join("login"), self.sessions.clone()]
    }
}

/// Hands a renewed login back to the user, however the call ends.
impl Drop for Home {
    fn drop(&mut self) {
        // The next call tries again, and reports what is wrong.
        let _ = self.folders.sync_login(&*self.secrets);
    }
}

#[cfg(test)]
mod tests {
    use std::{ops::Range, sync::Mutex};

    use super::*;

    #[derive(Default)]
    struct Known(Mutex<Vec<String>>);

    impl Secrets for Known {
        fn spans(&self, _: &[u8]) -> Vec<Range<usize>> {
            Vec::new()
        }

        fn know(&self, secret: &str) {
            self.0.lock().unwrap().push(secret.to_owned());
        }
    }

    #[test]
    fn a_new_home_learns_the_login_and_clears_only_what_is_stale() {
        let scratch = tempfile::tempdir().unwrap();
        let known = Arc::new(Known::default());
        let theirs = scratch.path().to_owned();
        let ours = scratch.path().join("ours");
        let login =
            r#"{"OPENAI_API_KEY": "k", "tokens": {"account_id": "a", "refresh_token": "r"}}"#;
        fs::write(theirs.join(LOGIN), login).unwrap();
        let make = || {
            let folders = Folders { theirs: theirs.clone(), ours: ours.clone() };
            Home::make(folders, Period::now(), "", known.clone()).unwrap()
        };
        let busy = make();
        assert_eq!(*known.0.lock().unwrap(), ["k", "r"]);

        let period = |back| format!("{SESSIONS_PREFIX}{}", Period::now().0 - back);
        let left =
            [period(1), period(2), format!("{CALL_PREFIX}killed")].map(|name| ours.join(name));
        left.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        make();
        assert_eq!(
            (busy.path().exists(), left.map(|it| it.exists())),
            (true, [true, false, false])
        );
    }
}
