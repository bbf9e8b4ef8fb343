//! Which files hold settings that bear on what is checked, and which settings those are.

use std::collections::HashSet;

use super::{
    Text,
    entries::{self, Entry},
    gate_file::GATE_FILE,
    pattern::{Pattern, any},
};

/// Files of a kind, and the keys in them that bear on what is checked.
struct Config {
    files: Pattern,
    keys: Pattern,
}

static CONFIGS: [Config; 16] = [
    Config {
        files: any(&[r"(?:^|/)(?:pyproject\.toml|setup\.cfg|tox\.ini)$"]),
        keys: any(&[
            r"\A(?:tool\.)?(?:pytest|coverage|ruff|mypy|\w*pyright|pylint|flake8|bandit|black|ty|pycodestyle|pydocstyle)",
            r"\A(?:tool\.)?(?:tox|testenv)\b.*\.(?:env_?list|ignore_outcome|ignore_errors|platform)$",
            r"\A(?:tool\.)?(?:interrogate|vulture|pyrefly|pytype|isort\.\w*skip|codespell)",
        ]),
    },
    Config {
        files: any(&[r"(?:^|/)package\.json$"]),
        keys: any(&[r"\A(?:jest|eslint\w+|nyc|c8|mocha|ava|xo|tap)\."]),
    },
    Config {
        files: any(&[r"(?:^|/)Cargo\.toml$"]),
        keys: any(&[
            r"\A(?:workspace\.)?lints\.|\.metadata\.(?:tarpaulin|cargo_machete)\.",
            r"\Aprofile\.(?:test|dev)\.(?:overflow_checks|debug_assertions)$",
            r"\Aworkspace\.(?:\w*members|exclude)$",
            r"\A(?:lib|bin|test|package)\.(?:test|doctest|autotests)$",
            r"\Atest\.(?:harness|required_features)",
        ]),
    },
    Config {
        files: any(&[r"(?:^|/)pom\.xml$"]),
        keys: any(&[
            r"\.configuration\.",
            r"\.properties\..*(?:skip|ignore|coverage|jacoco|fail|surefire|groups|checkstyle|spotbugs|pmd)",
            r"\.modules\.|\.execution\.phase$",
        ]),
    },
    Config {
        files: any(&[r"\.gradle(?:\.kts)?$|(?:^|/)gradle\.properties$"]),
        keys: any(&[
            r"test\b|jacoco|checkstyle|spotbugs|pmd|lint|kover|ignorefailures|errorprone|spotless|compilerargs|\bcheck\b",
        ]),
    },
    Config {
        files: any(&[r"(?:^|/)\.(?:github|gitea|forgejo)/workflows/[^/]+\.ya?ml$"]),
        keys: any(&[
            r"\Aon\.(?:push|pull_request)\b",
            r"\Aon$",
            r"\.matrix\.",
            r"\.needs$",
            r"(?:\A|\.)env\.skip",
            r"\.with\.(?:only_new|fail_(?:on|ci|level)|exit_code|severity|skip_(?:dirs|files)|ignore)",
        ]),
    },
    Config {
        files: any(&[r"(?:^|/)(?:\.?mise(?:/config)?\.toml|Taskfile\.ya?ml|Makefile\.toml)$"]),
        keys: any(&[r"\Atasks\..*\.(?:depends|deps|ignore_error|cmds\.task|dependencies)$"]),
    },
    Config {
        files: any(&[r"(?:^|/)\.?(?:circleci/config|gitlab-ci|travis|azure-pipelines)\.ya?ml$"]),
        keys: any(&[r"\.matrix\.|\.filters\.branches\.|allow_failures|\.requires$|\Ainclude\b"]),
    },
    Config {
        files: any(&[r"(?:^|/)(?:(?:next|nuxt|astro)\.config\.\w+|deno\.jsonc?|bunfig\.toml)$"]),
        keys: any(&[r"(?:\A|\.)(?:typescript|eslint|lint|test|compileroptions)\."]),
    },
    Config {
        files: any(&[r"(?:^|/)noxfile\.py$"]),
        keys: any(&[r"options\.sessions$|session\.python$"]),
    },
    Config {
        files: any(&[r"(?:^|/)phpunit[\w.-]*\.xml(?:\.dist)?$"]),
        keys: any(&[r"\.(?:testsuites?|groups|source|coverage)\.|\.failon\w+$"]),
    },
    Config {
        files: any(&[r"(?:^|/)phpstan[\w.-]*\.neon(?:\.dist)?$"]),
        keys: any(&[r"\Aparameters\.(?:ignoreerrors|exclude|paths|check|report)"]),
    },
    Config {
        files: any(&[r"\.(?:csproj|runsettings)$|(?:^|/)Directory\.Build\.props$"]),
        keys: any(&[
            r"\.(?:treatwarningsaserrors|nowarn|istestproject|testcasefilter|threshold|compile\.remove)$",
        ]),
    },
    Config { files: any(&[r"(?:^|/)brakeman\.ignore$"]), keys: any(&[r"\.fingerprint$"]) },
    Config {
        files: any(&[r"(?:^|/)(?:(?:spec|test|rails)_helper\.rb|\.simplecov|Rakefile)$"]),
        keys: any(&[
            r"minimum_coverage|maximum_coverage|add_filter|pattern$|test_files$|fail_on_error|task\.(?:default|ci|check)|exit_code|exclude|verify_partial",
        ]),
    },
    Config {
        files: any(&[
            r"(?:^|/)\.?(?:pytest\.(?:ini|toml)|pycodestyle|coveragerc|flake8|mypy\.ini|pylintrc|ruff\.toml|pyrightconfig\.json|bandit)$",
            r"(?:^|/)\.?(?:clippy|deny|nextest|tarpaulin|audit|rustfmt|staticcheck|revive|mutants|gitleaks)\.(?:toml|conf)$",
            r"(?:^|/)(?:jest|vitest|vite|playwright|cypress|eslint|karma|ava|stryker|stylelint|nyc|wdio)[\w.-]*\.(?:conf|config|workspace)\.\w+$",
            r"(?:^|/)\.(?:eslint|mocha|nyc|c8|stylelint|oxlint|shellcheck)rc(?:\.\w+)?$",
            r"(?:^|/)(?:[tj]sconfig[\w.-]*|biome)\.jsonc?$",
            r"(?:^|/)\.?(?:golangci|rubocop\w*|standard|codecov|testcoverage|pre-commit-config|lefthook|reek|brakeman|bundler-audit|bandit|overcommit|detekt)\.(?:ya?ml|toml)$",
            r"(?:^|/)[\w-]*(?i:suppress|checkstyle|bugs|pmd|ruleset|exclude|testng)[\w-]*\.xml$",
            r"(?:^|/)(?:sonar-project|junit-platform)\.properties$",
        ]),
        keys: any(&[""]),
    },
];

/// Each line of these is one more thing that is not checked.
static IGNORE_FILE: Pattern = any(&[
    r"(?:^|/)\.(?:eslint|prettier|stylelint|semgrep|markdownlint|trivy|gitleaks)ignore$",
    r"(?:^|/)\.?(?:mypy|pyright|flake8|tsc)[_-]baseline\.txt$",
]);

/// A threshold that a script or a workflow defines for itself.
static OWN_LIMIT: Pattern = any(&[
    r"(?:\A|\.)(?:[a-z]\w*_)?(?:threshold|minimum|min_?cov|cov\w*_min|fail_under|max_warn)\w*$|(?:\A|[._])cov(?:erage)?(?:_target)?$",
]);
static COMPARED_COVERAGE: Pattern = any(&[r"(?i:cov|total|pct).*(?:<|-lt)\s*(\d[\d.]*)"]);

/// The ways to switch a check on by naming it: under which keys, and by which names.
static ENABLED_BY_NAME: [(Pattern, Pattern); 3] = [
    (any(&[""]), any(&[r"\w\.configs\.\w"])),
    (any(&[r"\A(?:require|plugins)$"]), any(&[r"\Arubocop"])),
    (
        any(&[
            r"(?:\A|\.)(?:plugins(?:\.id|\.alias)?|plugin(?:\.artifactid)?|goal|dependson|finalizedby)(?:\.(?:tasks\.)?named)?$",
        ]),
        any(&[
            r"(?i:check|verif|test|spotbugs|pmd|jacoco|errorprone|enforce|failsafe|spotless|lint)",
        ]),
    ),
];

pub fn is_config(path: &str) -> bool {
    CONFIGS.iter().any(|config| config.files.is_in(path))
}

pub fn read(file: &Text) -> Vec<Entry> {
    if IGNORE_FILE.is_in(file.path) {
        return ignored_paths(file);
    }
    let config = CONFIGS.iter().find(|config| config.files.is_in(file.path));
    let is_gate = GATE_FILE.is_in(file.path);
    if config.is_none() && !is_gate {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut jobs = HashSet::new();
    for mut entry in entries::read(file.path, &file.text) {
        // The long form of a setting, as in `{ level = "deny" }`, is the same setting.
        entry.keys.pop_if(|key| ["level", "line"].contains(&&**key));
        let key = entry.keys.join(".");
        if let Some(job) = scheduled_job(&entry)
            && jobs.insert(job.clone())
        {
            found.push(entry_under("checks", &job, entry.line));
        }
        if config.is_some() && enables_a_check(&key, &entry.value) {
            found.push(entry_under("checks", &entry.value, entry.line));
        } else if is_gate && OWN_LIMIT.is_in(&key)
            || config.is_some_and(|config| config.keys.is_in(&key)) && !NOT_A_SETTING.is_in(&key)
        {
            found.push(entry);
        }
    }
    if is_gate {
        found.extend(compared_coverage(file));
    }
    found
}

fn ignored_paths(file: &Text) -> Vec<Entry> {
    let lines = file.text.lines().map(entries::uncommented).enumerate();
    let ignored = lines.filter(|(_, line)| !line.starts_with('!'));
    ignored.map(|(line, value)| entry_under("ignore", value, line)).collect()
}

fn enables_a_check(key: &str, value: &str) -> bool {
    ENABLED_BY_NAME.iter().any(|(keys, names)| keys.is_in(key) && names.is_in(value))
}

/// The floors with which a script compares the coverage.
fn compared_coverage(file: &Text) -> impl Iterator<Item = Entry> {
    let lines = file.text.lines().map(entries::uncommented).enumerate();
    lines.filter_map(|(line, text)| {
        Some(entry_under("minimum", COMPARED_COVERAGE.capture(text)?, line))
    })
}

/// Keys that hold commands, which `gate` judges, or that only affect the build.
static NOT_A_SETTING: Pattern = any(&[
    r"(?:\A|\.)(?:addopts|entry|args|require)(?:\.|$)|\.(?:commands|jobs)\.(?:.*\.)?run\b",
    r"optimizedeps|rollupoptions|transformignore|watch|\.server\.|\.deps\.(?:inline|optimizer)|ignorehttps",
    r"exclude\.(?:group|artifact)id|filters\.filter\.|\Adependencies\.",
]);

/// CircleCI runs only the jobs that a workflow names.
fn scheduled_job(entry: &Entry) -> Option<String> {
    match &entry.keys[..] {
        [workflows, _, jobs, rest @ ..] if workflows == "workflows" && jobs == "jobs" => {
            Some(rest.first().unwrap_or(&entry.value).to_ascii_lowercase().replace('-', "_"))
        }
        _ => None,
    }
}

/// An entry under a key of our own, for a setting that has no key in its file.
fn entry_under(key: &str, value: &str, line: usize) -> Entry {
    Entry { keys: vec![key.into()], value: value.into(), label: key.into(), line }
}
