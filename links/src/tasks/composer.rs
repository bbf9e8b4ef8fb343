//! PHP projects, and the scripts of a `composer.json`.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, Linter, TaskFile, TaskList, TaskRunner};
use serde_json::Value;

use super::manifest;

const PHPUNIT_CONFIGS: &[&str] = &["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

/// Test runners other than PHPUnit, by the package that brings each.
const SUITES: &[(&str, &str)] = &[
    ("codeception/codeception", "codecept run"),
    ("phpspec/phpspec", "phpspec run"),
    ("nette/tester", "tester tests"),
];

const FIXES: &[(&str, Linter, &str)] = &[
    ("friendsofphp/php-cs-fixer", Linter::PhpCsFixer, "php-cs-fixer fix"),
    ("php-cs-fixer/shim", Linter::PhpCsFixer, "php-cs-fixer fix"),
    ("laravel/pint", Linter::PhpCsFixer, "pint"),
];

const INSTALL: &str = "composer install --no-interaction --no-progress";

/// A Laravel application does not start without its settings and a key.
const SET_UP_LARAVEL: &str =
    "{ [ -e .env ] || { cp .env.example .env && php artisan key:generate --no-interaction; }; }";

pub struct Composer;

impl TaskRunner for Composer {
    fn file(&self) -> TaskFile {
        TaskFile::ComposerJson
    }

    fn tasks(&self, folder: &Path) -> Option<TaskList> {
        let package = manifest::json(&folder.join("composer.json"))?;
        let mut list = TaskList::run_by("composer run");
        for (name, script) in package["scripts"].as_object().into_iter().flatten() {
            let task = list.entry(name);
            let steps = script.as_array().map_or(std::slice::from_ref(script), Vec::as_slice);
            for step in steps.iter().filter_map(Value::as_str) {
                let called = step.strip_prefix('@').and_then(|rest| rest.split(' ').next());
                task.needs.extend(called.map(str::to_owned));
                task.script.extend([step, "\n"]);
            }
        }
        Some(list)
    }
}

impl BuildTool for Composer {
    fn detect(&self, folder: &Path) -> Option<Build> {
        let package = manifest::json(&folder.join("composer.json"))?;
        let uses = |name: &str| {
            ["require", "require-dev"].iter().any(|key| package[key].get(name).is_some())
        };
        let bin = package["config"]["bin-dir"].as_str().unwrap_or("vendor/bin");
        let bin = pacts::text::shell_word(bin.trim_end_matches('/'));
        let is_laravel = folder.join("artisan").is_file();

        let mut build = Build::of(Language::Php);
        build.task_file = Some(TaskFile::ComposerJson);
        build.lockfiles = manifest::names(&["composer.json", "composer.lock"]);
        build.prepare_title = Some("composer install".to_owned());
        build.prepare = Some(if is_laravel && folder.join(".env.example").is_file() {
            format!("{INSTALL} && {SET_UP_LARAVEL}")
        } else {
            INSTALL.to_owned()
        });

        if uses("pestphp/pest") {
            build.suites.push(format!("{bin}/pest"));
        } else if uses("phpunit/phpunit") {
            let has_config = manifest::has_any(folder, PHPUNIT_CONFIGS);
            build.suites.push(format!("{bin}/phpunit{}", if has_config { "" } else { " tests" }));
        } else if uses("symfony/phpunit-bridge") {
            build.suites.push(format!("{bin}/simple-phpunit"));
        } else if manifest::has_any(folder, PHPUNIT_CONFIGS) {
            // Another package may bring PHPUnit, or the project may count on the user's.
            build.suites.push(format!(r#"PATH="$PWD"/{bin}:"$PATH" phpunit"#));
        }
        let suites = SUITES.iter().filter(|(name, _)| uses(name));
        build.suites.extend(suites.map(|(_, command)| format!("{bin}/{command}")));

        for (_, linter, command) in FIXES.iter().filter(|(name, ..)| uses(name)) {
            build.lint_fixes.push(manifest::fix(*linter, format!("{bin}/{command}")));
        }
        let sniffer_configs = ["phpcs.xml", "phpcs.xml.dist", ".phpcs.xml", ".phpcs.xml.dist"];
        if manifest::has_any(folder, &sniffer_configs) {
            build.lint_fixes.push(manifest::fix(Linter::PhpCodeSniffer, format!("{bin}/phpcbf")));
        }
        Some(build)
    }
}
