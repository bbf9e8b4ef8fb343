//! A real Gitea on SQLite and loopback, shared by the tests that run at one time.

use std::{
    fs::{self, File},
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use serde_json::Value;

use super::{User, eventually};
use crate::web::{self, Response};

const NOBODY: u32 = 65534;

pub struct Server {
    pub port: u16,
    /// The author's, with only the scopes that the manual asks for.
    pub product_token: String,
    tokens: Vec<String>,
    keeper: Child,
    folder: tempfile::TempDir,
}

impl Server {
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let server = shared.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *shared = Arc::downgrade(&server);
        server
    }

    fn start() -> Self {
        let binary = std::env::var("RITUALS_E2E_GITEA").expect("run this with `cargo xtask e2e`");
        // Not TMPDIR, and a copy of the binary: `nobody` may be unable to reach either place.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let home = folder.path();
        if is_root() {
            chown(home, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut install = Command::new("install");
        assert!(install.arg(binary).arg(home.join("gitea")).status().unwrap().success());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let user = run(command(home, "id").arg("-un"));
        run(command(home, "touch").arg("app.ini"));
        fs::write(home.join("app.ini"), config(home, &user, port)).unwrap();

        // The keeper's input closes however this process ends, so no server is left behind.
        let log = File::create(home.join("gitea.log")).unwrap();
        let keep = r#""$PWD/gitea" --work-path "$PWD" --config "$PWD/app.ini" web & read -r; kill -9 $!; wait"#;
        let mut keeper = command(home, "bash");
        keeper
            .args(["-c", keep])
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let mut server = Self {
            port,
            product_token: String::new(),
            tokens: Vec::new(),
            keeper: keeper.spawn().unwrap(),
            folder,
        };
        eventually("Gitea to start", || {
            let health = web::call(port, "GET", "/api/healthz", &[], &Value::Null);
            health.ok().filter(|health| health.status == 200)
        });
        server.tokens = [User::Author, User::Reviewer, User::Stranger]
            .map(|user| server.add(user.name()))
            .into();
        server.product_token =
            server.new_token("author", "product", "read:user,write:repository,write:issue");
        server
    }

    /// Makes a user, and gives a token with the scopes that a test's set-up needs.
    fn add(&self, name: &str) -> String {
        let email = format!("{name}@example.invalid");
        let login = ["--password", "dummy-password-1", "--must-change-password=false"];
        self.admin(&[&["create", "--username", name, "--email", &email], &login[..]].concat());
        self.new_token(name, "set-up", "all")
    }

    fn new_token(&self, user: &str, name: &str, scopes: &str) -> String {
        let args = ["--username", user, "--token-name", name, "--scopes", scopes, "--raw"];
        self.admin(&[&["generate-access-token"], &args[..]].concat())
    }

    fn admin(&self, args: &[&str]) -> String {
        let home = self.folder.path();
        let mut gitea = command(home, home.join("gitea"));
        gitea.arg("--work-path").arg(home).arg("--config").arg(home.join("app.ini"));
        run(gitea.args(["admin", "user"]).args(args))
    }

    pub fn token(&self, user: User) -> &str {
        &self.tokens[user as usize]
    }

    /// `path` is under `/api/v1`.
    pub fn call(&self, user: User, method: &str, path: &str, body: &Value) -> Response {
        let login = [format!("authorization: token {}", self.token(user))];
        web::call(self.port, method, &format!("/api/v1{path}"), &login, body).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.folder.path().join("gitea.log")).unwrap());
        }
        // Waiting closes the keeper's input.
        let _ = self.keeper.wait();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Gitea refuses to run as root.
fn command(home: &Path, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("PATH", "/usr/local/bin:/usr/bin:/bin");
    command.current_dir(home).stdin(Stdio::null());
    if is_root() {
        command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
    }
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Everything that would reach another host is off. The time zone is not UTC, as on many servers.
fn config(home: &Path, user: &str, port: u16) -> String {
    let home = home.display();
    format!(
        "RUN_USER = {user}\nRUN_MODE = prod
[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true\nOFFLINE_MODE = true
[database]\nDB_TYPE = sqlite3\nPATH = {home}/gitea.db\nSQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]\nINSTALL_LOCK = true\nDISABLE_WEBHOOKS = true
[service]\nDISABLE_REGISTRATION = true
[oauth2]\nENABLED = false
[openid]\nENABLE_OPENID_SIGNIN = false
[picture]\nDISABLE_GRAVATAR = true\nENABLE_FEDERATED_AVATAR = false
[mirror]\nENABLED = false
[repository]\nDEFAULT_BRANCH = main\nDISABLE_MIGRATIONS = true
[cron.update_checker]\nENABLED = false
[actions]\nENABLED = true\nDEFAULT_ACTIONS_URL = self
[time]\nDEFAULT_UI_LOCATION = Asia/Kolkata
[log]\nLEVEL = Warn\n"
    )
}
