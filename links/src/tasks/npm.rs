//! Scripts of a `package.json`, run by npm, pnpm, yarn or bun.

use std::path::Path;

use pacts::tasks::{TaskRunner, Tasks};
use serde_json::Value;

use super::{manifest, recipes::Recipes};

pub struct Npm;

struct Manager {
    program: &'static str,
    lockfiles: &'static [&'static str],
    frozen: &'static str,
    /// Installs without writing a lockfile.
    unlocked: &'static str,
}

const NPM: Manager = Manager {
    program: "npm",
    lockfiles: &["package-lock.json", "npm-shrinkwrap.json"],
    frozen: "npm ci --no-audit --no-fund",
    unlocked: "npm install --no-package-lock --no-audit --no-fund",
};

// Without `CI`, pnpm wants a terminal to ask on before it replaces `node_modules`.
const PNPM: Manager = Manager {
    program: "pnpm",
    lockfiles: &["pnpm-lock.yaml"],
    frozen: "CI=true pnpm install --frozen-lockfile",
    unlocked: "CI=true pnpm install --no-frozen-lockfile --no-lockfile",
};

const YARN_CLASSIC: Manager = Manager {
    program: "yarn",
    lockfiles: &["yarn.lock"],
    frozen: "yarn install --frozen-lockfile",
    unlocked: "yarn install --no-lockfile",
};

// From version 2, yarn runs nothing without a lockfile.
const YARN: Manager =
    Manager { frozen: "yarn install --immutable", unlocked: "yarn install", ..YARN_CLASSIC };

const BUN: Manager = Manager {
    program: "bun",
    lockfiles: &["bun.lock", "bun.lockb"],
    frozen: "bun install --frozen-lockfile",
    unlocked: "bun install --no-save",
};

impl TaskRunner for Npm {
    fn detect(&self, root: &Path) -> Tasks {
        let package = manifest::text(&root.join("package.json"));
        let Some(package) = package.and_then(|text| serde_json::from_str::<Value>(&text).ok())
        else {
            return Tasks::default();
        };
        let manager = Manager::of(root, &package);
        // Create React App watches for changes unless it is told that this is CI.
        let watches = package["scripts"]["test"].as_str().is_some_and(|script| {
            script.contains("react-scripts test") || script.contains("craco test")
        });
        let runner = format!("{}{} run", if watches { "CI=true " } else { "" }, manager.program);
        let installs = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"]
            .iter()
            .any(|key| package.get(key).is_some())
            || root.join("pnpm-workspace.yaml").is_file();
        let mut tasks = scripts(&package).to_tasks(&runner);
        tasks.lockfiles = manifest::names(&[&["package.json"], manager.lockfiles].concat());
        if installs {
            tasks.prepare = Some(manager.install());
            tasks.prepare_title = Some(manager.title(root));
        }
        tasks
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

fn scripts(package: &Value) -> Recipes {
    let mut recipes = Recipes::default();
    for (name, script) in package["scripts"].as_object().into_iter().flatten() {
        // `npm init` writes a test script that only fails.
        if let Some(script) = script.as_str().filter(|script| !script.contains("no test specified"))
        {
            let recipe = recipes.entry(name);
            recipe.script = script.to_owned();
            recipe.needs = vec![format!("pre{name}"), format!("post{name}")];
        }
    }
    recipes
}
