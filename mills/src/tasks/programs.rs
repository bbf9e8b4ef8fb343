//! What a simple command does, judged by its words.
//!
//! In the tables, a pattern is a program's name and words that follow it, in order. `|` divides
//! alternatives, and a trailing `*` stands for any ending.

use pacts::{process::is_named, tasks::Language};

/// A way to run tests. The commands of one suite can stand in for each other.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Suite {
    /// `None` for a runner that serves any language.
    pub language: Option<Language>,
    patterns: &'static [&'static str],
}

const fn suite(language: Language, patterns: &'static [&'static str]) -> Suite {
    Suite { language: Some(language), patterns }
}

static SUITES: &[Suite] = &[
    suite(Language::C, &["ctest", "cmake --target|-t test|check"]),
    suite(Language::C, &["meson test", "ninja test"]),
    suite(Language::Dart, &["dart|flutter test"]),
    suite(Language::DotNet, &["dotnet test"]),
    suite(Language::Elixir, &["mix test*|coveralls*", "gleam test", "rebar3 eunit|ct"]),
    suite(Language::Go, &["go|richgo test", "gotestsum|ginkgo"]),
    suite(Language::Haskell, &["stack test"]),
    suite(Language::Haskell, &["cabal test|v2-test"]),
    suite(
        Language::JavaScript,
        &[
            "jest|vitest|mocha|_mocha|ava|tap|tape|uvu|jasmine|qunit|karma|borp",
            "node|tsx --test",
            "ng|react-scripts|craco|ember|vp|vue-cli-service test*",
            "turbo|nx|lerna test*",
        ],
    ),
    suite(Language::JavaScript, &["deno test"]),
    suite(Language::Julia, &["julia *Pkg.test*"]),
    suite(Language::Jvm, &["mvn|mvnw verify|install"]),
    suite(Language::Jvm, &["mvn|mvnw package"]),
    suite(Language::Jvm, &["mvn|mvnw test"]),
    suite(Language::Jvm, &["gradle|gradlew check|build"]),
    suite(Language::Jvm, &["gradle|gradlew test*"]),
    suite(Language::Jvm, &["sbt|lein test|+test"]),
    suite(Language::Lua, &["busted"]),
    suite(Language::OCaml, &["dune test|runtest"]),
    suite(Language::Perl, &["prove"]),
    suite(Language::Php, &["phpunit|simple-phpunit|paratest|pest", "artisan test"]),
    suite(Language::Php, &["codecept|phpspec run", "tester"]),
    suite(Language::Python, &["pytest|py.test", "tox|nox", "hatch test|test:*|cov"]),
    suite(Language::Python, &["manage.py|django|django-admin test"]),
    suite(Language::Python, &["unittest"]),
    suite(Language::Python, &["runtests.py|run_tests.py|nose2|stestr|trial"]),
    suite(Language::Ruby, &["rspec|parallel_rspec", "rake spec"]),
    suite(Language::Ruby, &["rails test*", "rake test*"]),
    suite(Language::Rust, &["cargo|cross test|nextest|llvm-cov|tarpaulin"]),
    suite(Language::Shell, &["bats|shellspec"]),
    suite(Language::Swift, &["swift test"]),
    suite(Language::Zig, &["zig test"]),
    Suite { language: None, patterns: &["bazel|bazelisk test"] },
];

/// These name a test runner without running tests.
const NOT_TESTING: &[&str] = &[
    "echo|printf|rm|mkdir|cp|mv|which|command|grep|sed|cat|test|git",
    "pip|pip3|pipx|uv|poetry|pdm|conda|npm|pnpm|yarn|go|cargo|gem|apt-get|brew install|add|sync|i",
    "composer require|update",
    "mvn|mvnw -DskipTests|-DskipTests=true|-Dmaven.test.skip*",
    "gradle|gradlew -x test",
];

/// Programs that build or run code of one language.
const TOOLS: &[(Language, &str)] = &[
    (Language::C, "cc|c++|gcc|g++|clang|clang++|cmake|meson|ninja"),
    (Language::DotNet, "dotnet"),
    (Language::Elixir, "mix|elixir|rebar3"),
    (Language::Go, "go"),
    (Language::JavaScript, "node|npm|npx|pnpm|yarn|bun|deno|tsc"),
    (Language::Jvm, "java|javac|mvn|mvnw|gradle|gradlew"),
    (Language::Php, "php|composer|phpstan|psalm"),
    (Language::Python, "python*|uv|poetry|pdm|pipenv|hatch|coverage|mypy"),
    (Language::Ruby, "ruby|bundle|rake|rails"),
    (Language::Rust, "cargo|rustc|maturin|wasm-pack"),
    (Language::Shell, "shellcheck"),
    (Language::Swift, "swift"),
];

const WATCHERS_AND_SERVERS: &[&str] = &[
    "watch|watchexec|watchman-make|watchmedo|entr|nodemon|chokidar|onchange|fswatch|inotifywait",
    "cargo-watch|bacon|air|reflex|modd|gow|ptw|pytest-watch|pytest-watcher|guard|phpunit-watcher",
    "cargo|dotnet|ginkgo|turbo|tsx|vitest|just|mise|bun watch",
    "tsc|vue-tsc|rollup|webpack|babel|mocha|_mocha|ava|vitest|tsup|sass -w",
    "gradle|gradlew -t|--continuous|bootRun",
    "mvn|mvnw spring-boot:run|quarkus:dev|jetty:run",
    "mix test.watch|phx.server",
    "pytest -f|--looponfail",
    "vitest|playwright --ui",
    "cypress open",
    "tail -f|-F",
    "sleep infinity",
    "serve|http-server|live-server|webpack-dev-server|http.server|sphinx-autobuild",
    "uvicorn|gunicorn|hypercorn|daphne|puma|rackup|foreman|overmind|honcho",
    "vite|vitest|next|nuxt|nuxi|astro|remix|wrangler|storybook|turbo|fastapi dev|serve|preview",
    "next|react-scripts|craco|expo|docusaurus start",
    "ng|webpack|vue-cli-service|mkdocs|jekyll|hugo|mdbook|artisan|symfony serve|server",
    "rails server|s",
    "manage.py|django-admin runserver",
    "flask|streamlit run",
    "php -S",
    "node|nodejs server.js|server.mjs|./server.js",
];

const WATCH_OPTIONS: &[&str] = &["--watch", "--watchAll", "--watch=true", "--watchAll=true"];

/// These watch unless they are told not to.
const WATCHING_BY_DEFAULT: &[&str] = &["ng test"];
const SINGLE_RUN_OPTIONS: &[&str] = &["--watch=false", "--watchAll=false", "--no-watch"];

const PUBLISHERS: &[&str] = &[
    "npm|pnpm|yarn|bun|cargo|poetry|uv|pdm|hatch|flit|lerna|changeset|gradle|gradlew publish",
    "twine upload",
    "gem|git|docker push",
    "mvn|mvnw|wrangler|firebase deploy",
    "semantic-release|release-it",
];

/// The sandbox gives no way to a container engine.
const CONTAINERS: &[&str] = &["docker|podman run|exec|build|up|buildx", "docker-compose|earthly"];

const BROWSER_TESTS: &[&str] = &["playwright test", "cypress run", "wdio|nightwatch|testcafe"];

/// Formatters that change no file unless one of these options tells them to.
const PRINTING_FORMATTERS: &[&str] =
    &["gofmt|goimports|gofumpt|shfmt|prettier|clang-format", "biome format|check"];
const WRITE_OPTIONS: &[&str] = &["-w", "--write", "-i", "--fix", "--apply", "-lw", "-wl"];
const CHECK_OPTIONS: &[&str] =
    &["--check*", "--dry-run", "--diff", "--list-different", "--verify-no-changes", "--test"];
const FORMATTERS: &[&str] = &[
    "black|isort|rustfmt|oxfmt|dprint|php-cs-fixer|pint|yapf|stylua|taplo",
    "cargo|go|deno|zig|terraform|golangci-lint fmt",
    "ruff|mix|dotnet|dart format",
];

/// Fixes that their own linter does not vouch for.
const UNSAFE_FIXES: &[&str] = &[
    "standardrb --fix-unsafely",
    "rubocop -A|--autocorrect-all|--auto-correct-all",
    "ruff --unsafe-fixes",
    "biome --unsafe|--apply-unsafe",
    "oxlint --fix-dangerously",
];

/// These run the command that follows them and their options.
const WRAPPERS: &[&str] = &[
    "if|then|else|elif|do|while|!|{|shell|exec|time|env|nice|sudo|xargs|cross-env|npx|bunx|uvx",
    "uv|poetry|pdm|pipenv|coverage run",
    "bundle|npm|pnpm|yarn|mise exec",
];
/// So do these, but they have too many options to tell where that command starts.
const LOOSE_WRAPPERS: &str = "nyc|c8|dotenv|xvfb-run|timeout|env-cmd";
const INTERPRETERS: &str = "python*|php|ruby|sh|bash|zsh";
const WRAPPER_OPTIONS_WITH_VALUES: &[&str] = &[
    "--with",
    "--group",
    "--only-group",
    "--extra",
    "--python",
    "--package",
    "--from",
    "-u",
    "-X",
    "-W",
];

/// The name of the program that a word starts.
pub(super) fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '}']).next().unwrap_or(word);
    name.trim_start_matches(['-', '@'])
}

fn is_one_of(alternatives: &str, word: &str) -> bool {
    alternatives.split('|').any(|wanted| match wanted.strip_prefix('*') {
        Some(inner) => word.contains(inner.trim_end_matches('*')),
        None => is_named(&[wanted], word),
    })
}

/// Whether `words` start with the pattern's program, and have its other words in order.
pub(super) fn starts_as(pattern: &str, words: &[String]) -> bool {
    let mut wanted = pattern.split(' ');
    let (Some(program), Some((first, rest))) = (wanted.next(), words.split_first()) else {
        return false;
    };
    let name = program_name(first);
    let mut rest = rest.iter();
    is_one_of(program, name.strip_suffix(".js").unwrap_or(name))
        && wanted.all(|wanted| rest.any(|word| is_one_of(wanted, word)))
}

fn starts_as_any(patterns: &[&str], words: &[String]) -> bool {
    patterns.iter().any(|pattern| starts_as(pattern, words))
}

fn has_option(options: &[&str], words: &[String]) -> bool {
    words.iter().any(|word| is_named(options, word))
}

/// The command, and each command that it wraps: `uv run python -m pytest` has three layers.
pub(super) fn layers(mut words: &[String]) -> Vec<&[String]> {
    let mut layers = Vec::new();
    loop {
        let is_assignment = |word: &&String| !word.starts_with('-') && word.contains('=');
        words = &words[words.iter().take_while(is_assignment).count()..];
        if words.is_empty() {
            return layers;
        }
        layers.push(words);
        if starts_as(LOOSE_WRAPPERS, words) {
            // `test` is a program too, but here it is a folder or a task.
            let starts = (1..words.len()).filter(|&start| words[start] != "test");
            layers.extend(starts.map(|start| &words[start..]));
            return layers;
        }
        let Some(length) = wrapper_length(words) else { return layers };
        words = &words[length..];
        while let Some(option) = words.first().filter(|word| word.starts_with('-')) {
            let length = if is_named(WRAPPER_OPTIONS_WITH_VALUES, option) { 2 } else { 1 };
            words = words.get(length..).unwrap_or_default();
        }
    }
}

fn wrapper_length(words: &[String]) -> Option<usize> {
    if let Some(wrapper) = WRAPPERS.iter().find(|wrapper| starts_as(wrapper, words)) {
        let Some((_, verb)) = wrapper.split_once(' ') else { return Some(1) };
        return words.iter().position(|word| word == verb).map(|at| at + 1);
    }
    // Package managers also start the programs of the packages, as in `yarn jest`.
    if starts_as(INTERPRETERS, words) || starts_as("node|pnpm|yarn", words) {
        return Some(1);
    }
    None
}

pub(super) fn suite_of(words: &[String]) -> Option<&'static Suite> {
    let layers = layers(words);
    let is_question = has_option(&["--version", "--help", "--notest", "--no-run"], words);
    if is_question || layers.iter().any(|layer| starts_as_any(NOT_TESTING, layer)) {
        return None;
    }
    let runs = |suite: &&Suite| layers.iter().any(|layer| starts_as_any(suite.patterns, layer));
    SUITES.iter().find(runs)
}

/// The languages of the tools that the command starts.
pub(super) fn languages_of(words: &[String]) -> impl Iterator<Item = Language> {
    let layers = layers(words);
    let used = TOOLS.iter().filter(move |(_, tool)| layers.iter().any(|it| starts_as(tool, it)));
    used.map(|(language, _)| *language)
}

/// Whether any layer of the command matches the pattern.
pub(super) fn runs(pattern: &str, words: &[String]) -> bool {
    layers(words).iter().any(|layer| starts_as(pattern, layer))
}

fn runs_any(patterns: &[&str], words: &[String]) -> bool {
    layers(words).iter().any(|layer| starts_as_any(patterns, layer))
}

pub(super) fn never_ends(words: &[String]) -> bool {
    let turned_off = words.windows(2).any(|it| it[0].starts_with("--watch") && it[1] == "false");
    if turned_off || has_option(SINGLE_RUN_OPTIONS, words) || runs("echo|printf", words) {
        return false;
    }
    let is_bare_vite = layers(words).last().is_some_and(|layer| {
        starts_as("vite", layer) && layer.get(1).is_none_or(|word| word.starts_with('-'))
    });
    is_bare_vite
        || has_option(WATCH_OPTIONS, words)
        || runs_any(WATCHERS_AND_SERVERS, words)
        || runs_any(WATCHING_BY_DEFAULT, words)
}

pub(super) fn publishes(words: &[String]) -> bool {
    runs_any(PUBLISHERS, words) && !has_option(&["--dry-run"], words)
}

pub(super) fn makes_unsafe_fixes(words: &[String]) -> bool {
    runs_any(UNSAFE_FIXES, words)
}

pub(super) fn needs_containers(words: &[String]) -> bool {
    runs_any(CONTAINERS, words)
}

/// A worktree's venv is `.venv`, and one of another name is only in the user's checkout.
pub(super) fn needs_another_venv(words: &[String]) -> bool {
    let is_in_one = |word: &String| word.trim_start_matches("./").starts_with("venv/bin/");
    words.iter().any(is_in_one)
}

pub(super) fn makes_a_venv(words: &[String]) -> bool {
    runs_any(&["venv|virtualenv", "uv venv"], words)
}

pub(super) fn needs_a_browser(words: &[String]) -> bool {
    runs_any(BROWSER_TESTS, words)
}

/// Whether a formatter rewrites files. `None` for a command that is no known formatter.
pub(super) fn formatter_writes(words: &[String]) -> Option<bool> {
    if runs_any(PRINTING_FORMATTERS, words) {
        return Some(has_option(WRITE_OPTIONS, words));
    }
    if runs_any(FORMATTERS, words) {
        return Some(!has_option(CHECK_OPTIONS, words));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(command: &str) -> Vec<String> {
        command.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn a_test_runner_is_seen_through_what_starts_it() {
        for (command, language) in [
            ("A=1 uv run --group test python -X dev -m pytest -q", Some(Language::Python)),
            ("${PREFIX}coverage run -m pytest", Some(Language::Python)),
            (
                "node --experimental-vm-modules node_modules/jest/bin/jest.js",
                Some(Language::JavaScript),
            ),
            ("bundle exec rspec spec", Some(Language::Ruby)),
            ("@php vendor/bin/phpunit", Some(Language::Php)),
            ("./mvnw -B clean install", Some(Language::Jvm)),
            ("./mvnw install -DskipTests", None),
            ("python -m pip install pytest", None),
            ("uv run --with pytest mypy", None),
            ("ruff check test", None),
        ] {
            assert_eq!(suite_of(&words(command)).and_then(|it| it.language), language, "{command}");
        }
    }

    #[test]
    fn only_unsafe_fixes_are_taken_for_them() {
        for (command, is_unsafe) in [
            ("bundle exec standardrb --fix-unsafely", true),
            ("bundle exec rubocop -A", true),
            ("uv run ruff check --fix --unsafe-fixes", true),
            ("biome check --write --unsafe .", true),
            ("bundle exec rubocop -a", false),
            ("ruff check --fix", false),
            ("grep -A 3 rubocop Gemfile", false),
        ] {
            assert_eq!(makes_unsafe_fixes(&words(command)), is_unsafe, "{command}");
        }
    }

    #[test]
    fn watchers_and_servers_never_end() {
        let endless = "cargo watch -x test; npx jest --watchAll; ng test; vite --port 1; mocha -w; \
                       python manage.py runserver; bundle exec guard; python3 -m http.server";
        for command in endless.split("; ") {
            assert!(never_ends(&words(command)), "{command}");
        }
        let finite = "jest --watchAll=false; ng test --watch false; vite build; gofmt -w .; \
                      mkdir serve; echo try --watch; cargo test --features server";
        for command in finite.split("; ") {
            assert!(!never_ends(&words(command)), "{command}");
        }
    }
}
