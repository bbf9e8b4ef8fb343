//! Scripts of a `package.json`, run by npm, pnpm, yarn or bun.

use std::path::{Path, PathBuf};

use pacts::tasks::{
    Build, BuildTool, Language, Linter, PrepareWhen, TaskFile, TaskList, TaskRunner,
};
use serde_json::Value;

use super::manifest;

pub struct Npm;

struct Manager {
    program: &'static str,
    lockfiles: &'static [&'static str],
    frozen: &'static str,
    /// Installs without writing a lockfile.
    unlocked: &'static str,
    /// Starts a program of an installed package.
    exec: &'static str,
    /// Runs the `test` script of each package of a workspace that has one.
    test_members: &'static str,
}

const NPM: Manager = Manager {
    program: "npm",
    lockfiles: &["package-lock.json", "npm-shrinkwrap.json"],
    frozen: "npm ci --no-audit --no-fund",
    unlocked: "npm install --no-package-lock --no-audit --no-fund",
    exec: "npx --no --",
    test_members: "npm run test --workspaces --if-present",
};

// Without `CI`, pnpm wants a terminal to ask on before it replaces `node_modules`.
const PNPM: Manager = Manager {
    program: "pnpm",
    lockfiles: &["pnpm-lock.yaml"],
    frozen: "CI=true pnpm install --frozen-lockfile",
    unlocked: "CI=true pnpm install --no-frozen-lockfile --no-lockfile",
    exec: "pnpm exec",
    test_members: "pnpm run -r test",
};

const YARN_CLASSIC: Manager = Manager {
    program: "yarn",
    lockfiles: &["yarn.lock"],
    frozen: "yarn install --frozen-lockfile",
    unlocked: "yarn install --no-lockfile",
    exec: "yarn run",
    test_members: "npm run test --workspaces --if-present",
};

// From version 2, yarn runs nothing without a lockfile.
const YARN: Manager = Manager {
    frozen: "yarn install --immutable",
    unlocked: "yarn install",
    test_members: "yarn workspaces foreach --all run test",
    ..YARN_CLASSIC
};

const BUN: Manager = Manager {
    program: "bun",
    lockfiles: &["bun.lock", "bun.lockb"],
    frozen: "bun install --frozen-lockfile",
    unlocked: "bun install --no-save",
    exec: "bun run",
    test_members: "bun run --filter '*' test",
};

/// The test runners that can be started with no script, by the package that brings each.
const SUITES: &[(&str, &str)] = &[
    ("@angular/cli", "ng test --watch=false"),
    ("vitest", "vitest run"),
    ("jest", "jest"),
    ("mocha", "mocha"),
];

const FIXES: &[(&str, Linter, &str)] = &[
    ("eslint", Linter::Eslint, "eslint --fix ."),
    ("standard", Linter::Eslint, "standard --fix"),
    ("xo", Linter::Eslint, "xo --fix"),
    ("@biomejs/biome", Linter::Biome, "biome check --write ."),
    ("stylelint", Linter::Stylelint, "stylelint --fix '**/*.{css,scss}'"),
];

/// A workspace with more packages than this is read only in part.
const MAX_MEMBERS: usize = 500;

impl TaskRunner for Npm {
    fn file(&self) -> TaskFile {
        TaskFile::PackageJson
    }

    fn tasks(&self, folder: &Path) -> Option<TaskList> {
        let package = manifest::json(&folder.join("package.json"))?;
        let mut list = TaskList::run_by(format!("{} run", Manager::of(folder, &package).program));
        list.members = members(folder, &package);
        for (name, script) in package["scripts"].as_object().into_iter().flatten() {
            // `npm init` writes a test script that only fails.
            if let Some(script) = script.as_str()
                && !script.contains("no test specified")
            {
                let task = list.entry(name);
                task.script = script.to_owned();
                task.needs = vec![format!("pre{name}"), format!("post{name}")];
            }
        }
        Some(list)
    }
}

impl BuildTool for Npm {
    fn detect(&self, folder: &Path) -> Option<Build> {
        let package = manifest::json(&folder.join("package.json"))?;
        let manager = Manager::of(folder, &package);
        let uses = |name: &str| {
            ["dependencies", "devDependencies"].iter().any(|key| package[key].get(name).is_some())
        };
        let mut build = Build::of(Language::JavaScript);
        build.task_file = Some(TaskFile::PackageJson);
        build.lockfiles = manifest::names(&[&["package.json"], manager.lockfiles].concat());
        let has_test_script = |member: &PathBuf| {
            self.tasks(&folder.join(member)).is_some_and(|list| list.tasks.contains_key("test"))
        };
        if members(folder, &package).iter().any(has_test_script) {
            build.suites.push(manager.test_members.to_owned());
        }
        let finds_tests = |name: &str| name != "mocha" || mocha_finds_tests(folder, &package);
        let suites = SUITES.iter().filter(|(name, _)| uses(name) && finds_tests(name));
        build.suites.extend(suites.map(|(_, command)| format!("{} {command}", manager.exec)));
        for (_, linter, command) in FIXES.iter().filter(|(name, ..)| uses(name)) {
            build.lint_fixes.push(manifest::fix(*linter, format!("{} {command}", manager.exec)));
        }
        if folder.join("binding.gyp").is_file() {
            build.also_compiles.push(Language::C);
            build.lockfiles.extend(manifest::names(&[
                "binding.gyp",
                "*.c",
                "*.cc",
                "*.cpp",
                "*.h",
            ]));
        }
        let installs = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"]
            .iter()
            .any(|key| package.get(key).is_some())
            || folder.join("pnpm-workspace.yaml").is_file();
        if installs {
            build.prepare = Some(manager.install());
            build.prepare_title = Some(manager.title(folder));
            // Projects in any language take their hooks, formatters and assets from these packages.
            build.prepare_when = PrepareWhen::Installed;
        }
        Some(build)
    }
}

impl Manager {
    fn of(root: &Path, package: &Value) -> Self {
        let declared = package["packageManager"].as_str().unwrap_or_default();
        let (program, version) = declared.split_once('@').unwrap_or((declared, ""));
        let classic = match program {
            "yarn" => version.starts_with("1."),
            _ => !root.join(".yarnrc.yml").is_file(),
        };
        let all = || [PNPM, if classic { YARN_CLASSIC } else { YARN }, BUN, NPM].into_iter();
        all()
            .find(|manager| manager.program == program)
            .or_else(|| all().find(|manager| manager.is_locked(root)))
            .unwrap_or(NPM)
    }

    fn is_locked(&self, root: &Path) -> bool {
        self.lockfiles.iter().any(|name| root.join(name).exists())
    }

    /// What [`Self::install`] runs on files like these, without its variables and options.
    fn title(&self, root: &Path) -> String {
        let command = if self.is_locked(root) { self.frozen } else { self.unlocked };
        let words = command.split(' ').skip_while(|word| *word != self.program);
        words.take(2).collect::<Vec<_>>().join(" ")
    }

    /// The command looks for the lockfile when it runs, since a lockfile in
    /// the user's checkout may be one that git ignores.
    fn install(&self) -> String {
        let locked: Vec<_> = self.lockfiles.iter().map(|name| format!("[ -f {name} ]")).collect();
        format!("if {}; then {}; else {}; fi", locked.join(" || "), self.frozen, self.unlocked)
    }
}

/// Mocha does not search for tests, as other runners do. It reads `test`, or what its settings name.
fn mocha_finds_tests(folder: &Path, package: &Value) -> bool {
    let is_known = |name: &String| name == "test" || name.starts_with(".mocharc");
    package.get("mocha").is_some() || manifest::entries(folder).iter().any(is_known)
}

/// The folders of a workspace's packages. Of the patterns, `folder` and `folder/*` are understood.
fn members(folder: &Path, package: &Value) -> Vec<PathBuf> {
    let pnpm = manifest::text(&folder.join("pnpm-workspace.yaml"));
    let pnpm = pnpm.and_then(|text| manifest::yaml(&text));
    let of_pnpm = pnpm.iter().filter_map(|it| it["packages"].as_vec()).flatten();
    let workspaces = &package["workspaces"];
    let of_package = workspaces.get("packages").unwrap_or(workspaces).as_array();
    let patterns = of_package.into_iter().flatten().filter_map(Value::as_str);

    let mut members = Vec::new();
    for pattern in patterns.chain(of_pnpm.filter_map(|pattern| pattern.as_str())) {
        let pattern = pattern.trim_start_matches("./");
        match pattern.split_once("/*") {
            Some((parent, _)) => {
                let names = manifest::entries(&folder.join(parent));
                members.extend(names.iter().map(|name| Path::new(parent).join(name)));
            }
            None if pattern != "." => members.push(pattern.into()),
            None => {}
        }
    }
    members.truncate(MAX_MEMBERS);
    members
}
