//! Real package managers resolve their lockfiles in the sandbox, against a registry on loopback.

use serde_json::json;
use tests::forge::REPO;

use crate::sandbox::{installed, toolchains::Project};

/// Each dependency's name and least version.
type Needs<'a> = &'a [(&'a str, &'a str)];

const BEFORE: Needs = &[("aaaa", "1.0.0"), ("bbbb", "1.0.0"), ("gone", "1.0.0"), ("keep", "1.0.0")];
const OURS: Needs = &[("aaaa", "1.1.0"), ("bbbb", "1.0.0"), ("keep", "1.0.0"), ("xxxx", "1.1.0")];
const THEIRS: Needs = &[
    ("aaaa", "1.0.0"),
    ("bbbb", "1.1.0"),
    ("gone", "1.0.0"),
    ("keep", "1.0.0"),
    ("yyyy", "1.1.0"),
];
const BOTH: Needs = &[
    ("aaaa", "1.1.0"),
    ("bbbb", "1.1.0"),
    ("keep", "1.0.0"),
    ("xxxx", "1.1.0"),
    ("yyyy", "1.1.0"),
];

struct Manager<'a> {
    name: &'a str,
    lockfile: &'a str,
    /// Writes the lockfile, as a user would.
    lock: &'a str,
    /// The project's other files.
    manifests: &'a dyn Fn(Needs) -> Vec<(&'static str, String)>,
}

/// Each side moves a pin and adds one, and newer versions come out afterwards. The resolved file
/// must be the very one that a user got who made both changes before that.
fn keeps_the_pins_of_both_sides(project: &Project, manager: Manager) {
    let (bench, lockfile) = (&project.fixture, format!("{REPO}/{}", manager.lockfile));
    bench.set("cabinet.gate = 'check'");
    bench.set("circle.prepare = ''");
    project.grant_registry();
    bench.scratch.write("publish.py", include_str!("lockfiles/publish.py"));
    let publish = |version: &str| {
        let (python, url) = (installed("RITUALS_E2E_TOOLCHAINS") + "/bin/python3", project.url());
        project.bash(&format!(
            "{python} publish.py {url} {version} aaaa bbbb gone keep xxxx yyyy
             rm -rf home/.cache home/.npm home/.yarn home/.bun home/.bundle"
        ));
    };
    let write = |folder: &str, needs: Needs| {
        for (path, text) in (manager.manifests)(needs) {
            bench.scratch.write(format!("{folder}/{path}"), &text);
        }
    };
    let lock = |needs: Needs| {
        write(REPO, needs);
        project.bash(&format!("cd {REPO}; {}", manager.lock));
    };
    publish("1.0.0");
    lock(BEFORE);
    bench.advance("main", &[(".gitignore", "node_modules\n.yarn\n.pnp.*\n")]);
    publish("1.1.0");
    lock(BOTH);
    let expected = bench.scratch.read(&lockfile);
    bench.git("checkout -q .");
    lock(OURS);
    bench.pull("ours", &[]);
    lock(THEIRS);
    bench.advance("main", &[]);
    publish("1.2.0");

    let cast = bench.cast("heal.mine --bound 1").ends("healed").agent_calls(0);
    cast.says("ours", &format!("with the built-in rules and {}", manager.name));
    assert_eq!(bench.file("ours", manager.lockfile), expected.trim_end());
}

fn lines(needs: Needs, line: impl Fn(&str, &str) -> String) -> String {
    needs.iter().map(|(name, version)| line(name, version) + "\n").collect()
}

#[test]
fn cargo() {
    let mut project = Project::with(&["cargo"]);
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| installed("HOME") + "/.rustup");
    project.fixture.env.push(("RUSTUP_HOME".into(), rustup));
    let source = format!("[source.mirror]\nregistry = 'sparse+{}/cargo/'", project.url());
    let config = format!("[source.crates-io]\nreplace-with = 'mirror'\n{source}\n");
    project.write(&[("home/.cargo/config.toml", &config), ("repo/src/lib.rs", "")]);
    let manifests = |needs: Needs| {
        let needs = lines(needs, |name, version| format!("{name} = '{version}'"));
        vec![("Cargo.toml", format!("[package]\nname = 'app'\n[dependencies]\n{needs}"))]
    };
    let lock = "cargo update --workspace";
    let manager = Manager { name: "cargo", lockfile: "Cargo.lock", lock, manifests: &manifests };
    keeps_the_pins_of_both_sides(&project, manager);
}

/// `program` is the path of the manager's script among the installed packages.
fn javascript(name: &str, program: Option<&str>, lockfile: &str, lock: &str) {
    let project = Project::with(&["node", "npm", "bun"]);
    if let Some(program) = program {
        let installed = installed("RITUALS_E2E_JS_MANAGERS");
        project.fixture.set(&format!("sandbox.read = ['{installed}']"));
        project.fixture.program(name, &format!(r#"node {installed}/node_modules/{program} "$@""#));
    }
    let url = format!("{}/npm/", project.url());
    let modern = format!(
        "npmRegistryServer: '{url}'\nunsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\n"
    );
    // In the project, since yarn fails on a closed settings file in any folder above it.
    project.write(&[
        ("repo/.npmrc", &format!("registry={url}\nupdate-notifier=false\n")),
        ("repo/.yarnrc", &format!("registry \"{url}\"\ndisable-self-update-check true\n")),
        ("repo/.yarnrc.yml", &modern),
    ]);
    let manifests = |needs: Needs| {
        let needs =
            needs.iter().map(|(name, least)| (name.to_string(), json!(format!("^{least}"))));
        let needs: serde_json::Map<_, _> = needs.collect();
        vec![("package.json", format!("{:#}\n", json!({"name": "app", "dependencies": needs})))]
    };
    keeps_the_pins_of_both_sides(&project, Manager { name, lockfile, lock, manifests: &manifests });
}

#[test]
fn npm() {
    javascript("npm", None, "package-lock.json", "npm install --package-lock-only --no-audit");
}

#[test]
fn pnpm() {
    let lock = "pnpm install --lockfile-only";
    javascript("pnpm", Some("pnpm/bin/pnpm.cjs"), "pnpm-lock.yaml", lock);
}

#[test]
fn yarn_1() {
    // As root, it would keep its cache outside the home folder.
    let lock = "yarn install --cache-folder ~/.cache/yarn";
    javascript("yarn", Some("yarn/bin/yarn.js"), "yarn.lock", lock);
}

#[test]
fn yarn_4() {
    let lock = "yarn install --mode=update-lockfile";
    javascript("yarn", Some("@yarnpkg/cli-dist/bin/yarn.js"), "yarn.lock", lock);
}

#[test]
fn bun() {
    javascript("bun", None, "bun.lock", "bun install --lockfile-only");
}

/// `settings` ends with the table that names the index.
fn python(name: &str, lockfile: &str, lock: &str, settings: &str) {
    let project = Project::with(&[name]);
    let url = project.url();
    let manifests = |needs: Needs| {
        let needs = lines(needs, |name, version| format!("  '{name}>={version}',"));
        let about = "name = 'app'\nversion = '1'\nrequires-python = '>=3.9'";
        // PDM asks PyPI too, unless a source takes its name.
        let index = if name == "pdm" { "pypi" } else { "mirror" };
        let index = format!("{settings}\nname = '{index}'\nurl = '{url}/simple'\n");
        vec![("pyproject.toml", format!("[project]\n{about}\ndependencies = [\n{needs}]\n{index}"))]
    };
    keeps_the_pins_of_both_sides(&project, Manager { name, lockfile, lock, manifests: &manifests });
}

#[test]
fn uv() {
    python("uv", "uv.lock", "uv lock", "[[tool.uv.index]]\ndefault = true");
}

#[test]
fn poetry() {
    python("poetry", "poetry.lock", "poetry lock", "[[tool.poetry.source]]");
}

#[test]
fn pdm() {
    let lock = "PDM_CHECK_UPDATE=false pdm lock --update-reuse";
    python("pdm", "pdm.lock", lock, "[[tool.pdm.source]]");
}

#[test]
fn bundler() {
    let project = Project::with(&["bundle"]);
    let manifests = |needs: Needs| {
        let gems = lines(needs, |name, version| format!("gem '{name}', '>= {version}'"));
        vec![("Gemfile", format!("source '{}/gems'\n{gems}", project.url()))]
    };
    let lock = "bundle lock";
    let manager = Manager { name: "bundle", lockfile: "Gemfile.lock", lock, manifests: &manifests };
    keeps_the_pins_of_both_sides(&project, manager);
}

/// Hex is not a part of Elixir, so the packages come from git, with a branch for each requirement.
#[test]
fn mix() {
    let project = Project::with(&["mix"]);
    let repositories = project.fixture.scratch.path("registry/git").display().to_string();
    project.fixture.set(&format!("sandbox.read = ['{repositories}']"));
    let manifests = |needs: Needs| {
        let needs = lines(needs, |name, version| {
            format!(r#"{{:{name}, git: "{repositories}/{name}", branch: "from-{version}"}},"#)
        });
        let about = format!("[app: :app, version: \"1.0.0\", deps: [\n{needs}]]");
        vec![(
            "mix.exs",
            format!("defmodule App do\nuse Mix.Project\ndef project, do: {about}\nend\n"),
        )]
    };
    let lock = "mix deps.get; mix deps.unlock --unused; rm -rf deps _build";
    let manager = Manager { name: "mix", lockfile: "mix.lock", lock, manifests: &manifests };
    keeps_the_pins_of_both_sides(&project, manager);
}

#[test]
fn go() {
    let project = Project::with(&["go"]);
    project.write(&[("home/.config/go/env", &format!("GOPROXY={}\nGOSUMDB=off\n", project.url()))]);
    let manifests = |needs: Needs| {
        let required = lines(needs, |name, version| format!("\tgo.test/{name} v{version}"));
        let imports = lines(needs, |name, _| format!("import _ \"go.test/{name}\""));
        vec![
            ("go.mod", format!("module app\n\ngo 1.22\n\nrequire (\n{required})\n")),
            ("app.go", format!("package app\n\n{imports}")),
        ]
    };
    let lock = "go telemetry off; go mod tidy";
    let manager = Manager { name: "go", lockfile: "go.sum", lock, manifests: &manifests };
    keeps_the_pins_of_both_sides(&project, manager);
}
