//! What the words in the names of programs, tasks, steps and actions tell about them.

/// What a check does. A static one reads the code without running it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    Static,
    Test,
    Build,
    Unrecognised,
}

const STATIC: &str = "analyse analyze audit bandit biome black brakeman checkstyle clippy codespell \
    credo cs cspell deny deptry detekt dialyzer dprint flake8 fmt format formatting gofmt gofumpt \
    goimports govulncheck isort knip linter linters linting lints machete mypy oxfmt phpcs phpstan \
    pint precommit prek prettier psalm pycodestyle pydocstyle pyflakes pyrefly pyright rector \
    rubocop ruff rustfmt shellcheck shfmt sorbet spellcheck spelling spotless srb standardrb \
    staticcheck style taplo tsc tsd ty type typecheck types typing typos vet vulture yapf zizmor";

const TEST: &str = "ava bats behat check checks cov coverage ctest cucumber cypress doctest doctests \
    e2e gotestsum jasmine jest karma mocha nextest pest phpunit playwright pytest rspec spec specs \
    tarpaulin test testing tests unittest validate verify vitest";

const BUILD: &str =
    "assemble build cmake compile doc docs javadoc meson mkdocs ninja package sphinx";

const PUBLISH: &str = "deploy deployment deploys publish publishing";

/// These name a way of publishing only where nothing else is named: `build-release` builds.
const MAY_PUBLISH: &str = "announce comment destroy notify provision push release upload";

const SET_UP: &str = "bootstrap cache configure dependencies deps download init install installer \
    prepare restore setup";

/// Whether `word` is among the words of `list`.
pub fn is_one_of(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// The lower-case words of a name such as `test:unit`, `lint_all.sh` or `spotlessCheck`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    let joined = spaced.replace("pre commit", "precommit").replace("set up", "setup");
    joined.split_whitespace().map(str::to_owned).collect()
}

pub fn mentions(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| is_one_of(word, list))
}

pub fn check_kind(name: &str) -> Option<CheckKind> {
    if mentions(name, STATIC) || words(name).iter().any(|word| word.ends_with("lint")) {
        return Some(CheckKind::Static);
    }
    if mentions(name, TEST) {
        return Some(CheckKind::Test);
    }
    mentions(name, BUILD).then_some(CheckKind::Build)
}

/// Whether a name says that something is sent out of CI.
pub fn publishes(name: &str) -> bool {
    if mentions(name, "dry local") {
        return false;
    }
    let is_chained = mentions(name, "and then");
    match check_kind(name) {
        None => mentions(name, PUBLISH) || mentions(name, MAY_PUBLISH),
        Some(CheckKind::Build) if !mentions(name, "build compile assemble package") => {
            mentions(name, PUBLISH) || mentions(name, MAY_PUBLISH)
        }
        Some(CheckKind::Build) => mentions(name, PUBLISH),
        // `deploy:test` deploys, and `test:deploy` tests.
        Some(_) if is_chained => mentions(name, PUBLISH),
        Some(_) => {
            words(name).first().is_some_and(|first| is_one_of(first, PUBLISH) || first == "upload")
        }
    }
}

/// Whether a job's name says that its purpose is to publish.
pub fn names_a_deployment(name: &str) -> bool {
    mentions(name, PUBLISH)
}

/// Whether the name of a task or a script says that it prepares for later steps.
pub fn sets_up(name: &str) -> bool {
    let first_is_set_up = words(name).first().is_some_and(|first| is_one_of(first, SET_UP));
    first_is_set_up || (check_kind(name).is_none() && mentions(name, SET_UP))
}

/// Whether a step's title says that it prepares for later steps, or only prints something.
pub fn title_sets_up(title: &str) -> bool {
    let verbs = "add create debug determine display dump enable get list print set show start";
    let starts_so = words(title).first().is_some_and(|first| is_one_of(first, verbs));
    (starts_so || sets_up(title)) && !mentions(title, "and")
}
