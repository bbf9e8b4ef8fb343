//! Real gates in the sandbox, with nothing configured for them. Each project has a hook in its tree
//! and signs its commits. Its dependency comes from a registry on loopback.

use std::{fs, path::Path, sync::Arc, thread};

use serde_json::json;
use tests::{
    binary::Run,
    forge::{LocalForge, REPO},
    heal::{Files, HealFixture},
};
use tiny_http::{Header, Response, Server};

use super::installed;

pub struct Project {
    pub fixture: HealFixture<LocalForge<'static>>,
    /// Serves the scratch folder `registry`.
    registry: Arc<Server>,
}

impl Project {
    pub fn with(programs: &[&str]) -> Self {
        let mut fixture = HealFixture::local();
        fixture.unset("cabinet.gate");
        let search =
            ["RITUALS_E2E_TOOLCHAINS", "RITUALS_E2E_PYTHON_MANAGERS", "RITUALS_E2E_OTHER_MANAGERS"]
                .map(installed)
                .join("/bin:")
                + "/bin:"
                + &installed("PATH");
        let path = &mut fixture.env.iter_mut().find(|(name, _)| name == "PATH").unwrap().1;
        for program in programs {
            let folder = search.split(':').find(|it| Path::new(it).join(program).is_file());
            *path = format!("{}:{path}", folder.unwrap());
        }

        let registry = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let server = registry.clone();
        let files = fixture.scratch.path("registry");
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let is_page = request.url().ends_with('/');
                let name = [&request.url()[1..], if is_page { "index.html" } else { "" }].concat();
                let file = fs::read(files.join(name));
                let status = if file.is_ok() { 200 } else { 404 };
                let mut body = Response::from_data(file.unwrap_or_default());
                if is_page {
                    body.add_header(Header::from_bytes("Content-Type", "text/html").unwrap());
                }
                let _ = request.respond(body.with_status_code(status));
            }
        });
        Self { fixture, registry }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.registry.server_addr())
    }

    /// A registry that only the project's own files name is closed, until the user grants it.
    pub fn grant_registry(&self) {
        let port = self.registry.server_addr().to_ip().unwrap().port();
        self.fixture.set(&format!("sandbox.ports = [{port}]"));
    }

    pub fn write(&self, files: Files) {
        for (path, text) in files {
            self.fixture.scratch.write(path, text);
        }
    }

    /// Runs bash as the user would, in the scratch folder.
    pub fn bash(&self, script: &str) -> String {
        let mut bash = self.fixture.scratch.command("bash", "");
        bash.envs(self.fixture.env.clone()).args(["-ec", script]).run().exits(0).stdout
    }

    /// Breaks `source` on a branch and heals it; then breaks it in the checkout and has it fixed.
    fn is_repaired(&self, source: &str, hook: &str) {
        let fixture = &self.fixture;
        fixture.script("repo/hooks/pre-commit", &format!("set -e; {hook}; note hooks ran"));
        fixture.advance("main", &[(".gitignore", "/target\n/node_modules\n/.venv\n__pycache__\n")]);
        let broken = fixture.scratch.read(format!("{REPO}/{source}")).replace("fix", "bug");
        // With no other change to the code, the repair would leave nothing of the pull request.
        fixture.pull("red", &[(source, &broken), ("scripts/greet.sh", "echo hello\n")]);
        self.bash(
            "mkdir home/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
             echo \"* $(cat ~/.ssh/key.pub)\" > ~/.ssh/signers
             git config --global gpg.format ssh; git config --global user.signingkey ~/.ssh/key
             git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers
             git config --global commit.gpgsign true; git -C repo config core.hooksPath hooks",
        );
        let users_files =
            "find home -name 'rituals*' -prune -o -name vekna -prune -o -type f -print | sort";
        let before = self.bash(users_files);

        fixture.cast("heal.mine").ends("healed").agent_calls(1);
        assert!(fixture.file("red", source).contains("fix"));
        assert_eq!(fixture.tip("red", "%G?"), "G");
        // The hook is tried before the agent is paid, and then runs on the repair.
        assert_eq!(fixture.noted("hooks"), ["ran", "ran"]);

        fixture.scratch.write(format!("{REPO}/{source}"), &broken);
        fixture.cast("fix_tests").exits(0);
        assert_eq!(fixture.noted("agents").len(), 2);
        assert_eq!(self.bash(users_files), before);
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.registry.unblock();
        // Go makes its modules read-only.
        let _ = self.fixture.scratch.command("chmod", "").args(["-R", "u+w", "home"]).status();
    }
}

#[test]
fn cargo() {
    let mut project = Project::with(&["cargo"]);
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| installed("HOME") + "/.rustup");
    project.fixture.env.push(("RUSTUP_HOME".into(), rustup));
    let url = project.url();
    let package =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let mirror = format!(
        "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+{url}/'\n"
    );
    project.write(&[
        ("home/.cargo/config.toml", &mirror),
        ("home/.cargo/credentials.toml", "[registry]\ntoken = 'dummy'\n"),
        ("registry/config.json", &json!({"dl": format!("{url}/{{crate}}.crate")}).to_string()),
        ("word-1.0.0/Cargo.toml", &package("word")),
        ("word-1.0.0/src/lib.rs", "pub const WORD: &str = \"fix\";\n"),
        ("repo/Cargo.toml", &(package("app") + "[dependencies]\nword = '1'\n")),
        ("repo/src/lib.rs", "pub const WORD: &str = \"fix\";\n"),
        ("repo/tests/word.rs", "#[test]\nfn same() {\n    assert_eq!(app::WORD, word::WORD);\n}\n"),
    ]);
    let sum =
        project.bash("tar -czf registry/word.crate word-1.0.0; sha256sum registry/word.crate");
    let entry = json!({
        "name": "word", "vers": "1.0.0", "deps": [], "features": {}, "cksum": &sum[..64],
    });
    project.write(&[("registry/wo/rd/word", &entry.to_string())]);
    project.bash("cd repo; cargo generate-lockfile");
    project.is_repaired("src/lib.rs", "cargo check");
}

#[test]
fn npm() {
    let project = Project::with(&["node", "npm"]);
    let url = project.url();
    let dist = json!({"tarball": format!("{url}/word.tgz")});
    let version = json!({"name": "word", "version": "1.0.0", "dist": dist});
    let listing =
        json!({"name": "word", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
    let package = json!({"scripts": {"test": "node --test"}, "dependencies": {"word": "1"}});
    let test = "require('node:assert').equal(require('../src/word.js'), require('word'));\n";
    project.write(&[
        ("home/.npmrc", &format!("registry={url}\n//other.invalid/:_authToken=dummy\n")),
        ("registry/word", &listing.to_string()),
        ("package/package.json", &version.to_string()),
        ("package/index.js", "module.exports = 'fix';\n"),
        ("repo/package.json", &package.to_string()),
        ("repo/src/word.js", "module.exports = 'fix';\n"),
        ("repo/test/word.test.js", test),
    ]);
    project.bash("tar -czf registry/word.tgz package; cd repo; npm install --no-audit --no-fund");
    project.is_repaired("src/word.js", "npm ls word");
}

#[test]
fn pytest_from_the_checkouts_own_environment() {
    let project = Project::with(&[]);
    let test = "import multiprocessing\nimport app\nimport word\n\n\n\
                def test_same(tmp_path):\n    (tmp_path / 'file').touch()\n    \
                multiprocessing.Lock()\n    assert app.WORD == word.WORD\n";
    project.write(&[
        ("repo/pyproject.toml", "[project]\nname = 'app'\n"),
        ("repo/src/app.py", "WORD = 'fix'\n"),
        ("repo/tests/test_word.py", test),
    ]);
    // Nothing but the environment says where its Python is.
    project.bash(&format!(
        "cd repo; {}/bin/python3 -m venv --without-pip --system-site-packages .venv
         cp src/app.py $(echo .venv/lib/python3*/site-packages | cut -d' ' -f1)/word.py",
        installed("RITUALS_E2E_TOOLCHAINS")
    ));
    let python = project.fixture.scratch.path("repo/.venv/bin/python");
    project.is_repaired(
        "src/app.py",
        &format!("PYTHONPATH=src {} -m pytest --collect-only", python.display()),
    );
}

#[test]
fn go() {
    let project = Project::with(&["go"]);
    let test = "package app\n\nimport (\n\t\"testing\"\n\n\t\"word.test/word\"\n)\n\n\
                func TestSame(t *testing.T) {\n\tif Word != word.Word {\n\t\tt.Fatal(Word)\n\t}\n}\n";
    project.write(&[
        ("home/.config/go/env", &format!("GOPROXY={}\nGOSUMDB=off\n", project.url())),
        ("registry/word.test/word/@v/v1.0.0.mod", "module word.test/word\n"),
        ("word.test/word@v1.0.0/word.go", "package word\n\nconst Word = \"fix\"\n"),
        ("repo/go.mod", "module app\n\ngo 1.22\n\nrequire word.test/word v1.0.0\n"),
        ("repo/src/word.go", "package app\n\nconst Word = \"fix\"\n"),
        ("repo/src/word_test.go", test),
    ]);
    project.bash(
        "python3 -c \"import zipfile
with zipfile.ZipFile('registry/word.test/word/@v/v1.0.0.zip', 'w') as z:
    z.write('word.test/word@v1.0.0/word.go')\"
         cd repo; go telemetry off; go mod tidy",
    );
    project.is_repaired("src/word.go", "gofmt -l src");
}

#[test]
fn mise_with_a_tool_that_the_user_has_installed() {
    let mut project = Project::with(&["mise"]);
    project.fixture.env.push(("MISE_OFFLINE".into(), "1".into()));
    let tool = "home/.local/share/mise/installs/node/1.2.3/bin/node";
    project.fixture.scratch.script(tool, "grep -x \"$WORD\" src/word");
    let tasks = "[tools]\nnode = '1.2.3'\n[tasks.test]\nrun = 'node'\n";
    project.write(&[
        ("home/.config/mise/config.toml", "[env]\nWORD = 'fix'\nGH_TOKEN = 'dummy'\n"),
        ("repo/mise.toml", tasks),
        ("repo/src/word", "fix\n"),
    ]);
    project.is_repaired("src/word", "mise exec -- bash -c 'test -z \"$GH_TOKEN\"'");
}
