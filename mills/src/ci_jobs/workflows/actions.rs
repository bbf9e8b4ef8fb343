//! What the actions of other repositories do, and the commands that do the same here.

use serde_json::Value;

use crate::ci_jobs::{
    vocabulary::{self, is_one_of, mentions},
    yaml,
};

pub enum Action {
    Checkout,
    /// It does what this script does.
    Runs {
        script: String,
        directory: Option<String>,
    },
    SetsUpPython(String),
    SetsUpRust(String),
    /// It restores a cache, which is never hit here.
    Cache,
    DownloadsArtifact,
    /// It sets up the runner, or sends a report.
    Ignored,
    Publishes,
    StartsService,
    Unknown,
}

const SERVICES: &str = "elasticsearch kafka localstack mariadb memcached minio mongo mongodb mysql \
    opensearch postgres postgresql rabbitmq redis";

const IGNORED: &str = "annotate artifact auth buildx cachix ccache changed codecov codeclimate coveralls coverallsapp \
    debug disk filter harden install installer login matcher matchers mise msbuild qemu reporter \
    sccache setup toolchain token";

/// It also uploads what it builds, as the artifact `Packages`.
const BUILDS_PYTHON_PACKAGE: &str = "hynek/build-and-inspect-python-package";

/// The name of the artifact that an action uploads.
pub fn uploaded_artifact(uses: &str, with: &Value) -> Option<String> {
    match name(uses).as_str() {
        BUILDS_PYTHON_PACKAGE => Some("Packages".to_owned()),
        name if name.contains("/upload-artifact") => Some(Inputs(with).or("name", "artifact")),
        _ => None,
    }
}

/// The values under an action's `with`.
struct Inputs<'a>(&'a Value);

impl Inputs<'_> {
    /// The first of these inputs that is given.
    fn get(&self, names: &str) -> Option<String> {
        let values = names.split(' ').map(|name| yaml::text(&self.0[name]).trim().to_owned());
        values.into_iter().find(|value| !value.is_empty())
    }

    fn or(&self, names: &str, default: &str) -> String {
        self.get(names).unwrap_or_else(|| default.to_owned())
    }

    /// The input as arguments of a command, which are on one line.
    fn arguments(&self, names: &str, default: &str) -> String {
        self.or(names, default).replace("\\\n", " ").replace('\n', " ")
    }

    fn is_on(&self, name: &str, default: bool) -> bool {
        self.get(name).map_or(default, |value| value != "false")
    }

    fn flag(&self, flag: &str, names: &str) -> String {
        self.get(names).map(|value| format!(" {flag} {value}")).unwrap_or_default()
    }

    /// Installs a tool from PyPI: the version that is asked for, or else any if there is none.
    fn pip_install(&self, tool: &str) -> String {
        match self.get("version") {
            Some(version) if version.starts_with(|c: char| c.is_ascii_digit()) => {
                format!("pip install --quiet '{tool}=={version}'")
            }
            Some(range) if range.starts_with(['<', '=', '>', '~']) => {
                format!("pip install --quiet '{tool}{range}'")
            }
            _ => pip_install_if_missing(tool, tool),
        }
    }
}

fn pip_install_if_missing(program: &str, package: &str) -> String {
    format!("command -v {program} >/dev/null || pip install --quiet {package}")
}

/// `owner/name` in lower case, without the version or the host that Gitea allows.
pub fn name(uses: &str) -> String {
    let path = uses.split('@').next().unwrap_or(uses);
    let hosted = path.strip_prefix("https://").and_then(|rest| rest.split_once('/'));
    hosted.map_or(path, |(_, path)| path).to_ascii_lowercase()
}

pub fn identify(uses: &str, with: &Value) -> Action {
    let name = name(uses);
    let inputs = Inputs(with);
    if let Some(script) =
        checking_script(&name, &inputs).or_else(|| installing_script(&name, &inputs))
    {
        let directory =
            inputs.get("working-directory working_directory workdir work-dir build-root-directory");
        return Action::Runs { script: script.trim_end().to_owned(), directory };
    }
    let version = uses.rsplit('@').next().unwrap_or_default();
    let own_name = name.split_once('/').map_or(name.as_str(), |(_, own)| own);
    match name.as_str() {
        "actions/checkout" | "taiki-e/checkout-action" => Action::Checkout,
        "actions/setup-python" => Action::SetsUpPython(inputs.or("python-version", "")),
        "dtolnay/rust-toolchain" => Action::SetsUpRust(inputs.or("toolchain", version)),
        "actions-rs/toolchain" | "actions-rust-lang/setup-rust-toolchain" => {
            Action::SetsUpRust(inputs.or("toolchain", ""))
        }
        "docker/build-push-action" | "docker/bake-action" if !inputs.is_on("push", false) => {
            Action::Unknown
        }
        "re-actors/alls-green" => Action::Ignored,
        _ if own_name.starts_with("download-artifact") => Action::DownloadsArtifact,
        _ if mentions(own_name, "cache") => Action::Cache,
        _ if mentions(own_name, SERVICES) => Action::StartsService,
        _ if mentions(&name, IGNORED) => Action::Ignored,
        _ if vocabulary::publishes(own_name) || mentions(own_name, "pages push") => {
            Action::Publishes
        }
        _ => Action::Unknown,
    }
}

fn installing_script(name: &str, inputs: &Inputs<'_>) -> Option<String> {
    Some(match name {
        "ramsey/composer-install" => {
            let verb = match inputs.or("dependency-versions", "locked").as_str() {
                "highest" => "update",
                "lowest" => "update --prefer-lowest --prefer-stable",
                _ => "install",
            };
            format!("composer {verb} --no-interaction {}", inputs.arguments("composer-options", ""))
        }
        "php-actions/composer" => {
            format!("composer {} {}", inputs.or("command", "install"), inputs.arguments("args", ""))
        }
        "ruby/setup-ruby" if inputs.is_on("bundler-cache", false) => {
            "bundle check || bundle install".to_owned()
        }
        "pnpm/action-setup" if inputs.is_on("run_install", false) => "pnpm install".to_owned(),
        "bahmutov/npm-install" => inputs.or(
            "install-command",
            "if [ -f yarn.lock ]; then yarn --frozen-lockfile; else npm ci; fi",
        ),
        _ => return None,
    })
}

fn checking_script(name: &str, inputs: &Inputs<'_>) -> Option<String> {
    python_script(name, inputs)
        .or_else(|| rust_script(name, inputs))
        .or_else(|| other_language_script(name, inputs))
        .or_else(|| any_language_script(name, inputs))
}

fn python_script(name: &str, inputs: &Inputs<'_>) -> Option<String> {
    let args = |names, default| inputs.arguments(names, default);
    let (tool, command) = match name {
        BUILDS_PYTHON_PACKAGE => {
            let build = format!("python -m build --outdir dist {}", args("path", "."));
            return Some(format!(
                "pip install --quiet build twine\n{build}\ntwine check --strict dist/*"
            ));
        }
        "astral-sh/ruff-action" | "chartboost/ruff-action" => {
            ("ruff", format!("ruff {} {}", args("args", "check"), args("src", ".")))
        }
        "psf/black" => {
            ("black", format!("black {} {}", args("options", "--check --diff"), args("src", ".")))
        }
        "isort/isort-action" => {
            let options = args("configuration", "--check-only --diff");
            ("isort", format!("isort {options} {}", args("sort-paths sortPaths", ".")))
        }
        "py-actions/flake8" => {
            let options = inputs.flag("--ignore", "ignore")
                + &inputs.flag("--exclude", "exclude")
                + &inputs.flag("--max-line-length", "max-line-length");
            ("flake8", format!("flake8{options} {} {}", args("args", ""), args("path", ".")))
        }
        "jakebailey/pyright-action" => {
            let options =
                inputs.flag("--project", "project") + &inputs.flag("--verifytypes", "verify-types");
            ("pyright", format!("pyright{options} {}", args("extra-args", "")))
        }
        "codespell-project/actions-codespell" => {
            let mut options = inputs.flag("--ignore-words", "ignore_words_file")
                + &inputs.flag("--ignore-words-list", "ignore_words_list")
                + &inputs.flag("--exclude-file", "exclude_file")
                + &format!(" --skip '{}'", inputs.or("skip", "./.git"));
            for (input, flag) in
                [("check_filenames", " --check-filenames"), ("check_hidden", " --check-hidden")]
            {
                if inputs.get(input).is_some() {
                    options += flag;
                }
            }
            ("codespell", format!("codespell{options} {}", args("path", "")))
        }
        "ibiqlik/action-yamllint" => {
            let strict = if inputs.is_on("strict", false) { " --strict" } else { "" };
            let options = inputs.flag("--config-file", "config_file") + strict;
            ("yamllint", format!("yamllint{options} {}", args("file_or_dir", ".")))
        }
        "zizmorcore/zizmor-action" if !inputs.is_on("advanced-security", true) => {
            let options = inputs.flag("--persona", "persona")
                + &inputs.flag("--min-severity", "min-severity");
            ("zizmor", format!("zizmor --offline{options} {}", args("inputs", ".")))
        }
        _ => return None,
    };
    Some(format!("{}\n{command}", inputs.pip_install(tool)))
}

fn rust_script(name: &str, inputs: &Inputs<'_>) -> Option<String> {
    let args = |names, default| inputs.arguments(names, default);
    Some(match name {
        "actions-rs/cargo" | "clechasseur/rs-cargo" | "houseabsolute/actions-rust-cross" => {
            format!(
                "cargo {} {}",
                inputs.or("command", "build").replace("both", "test"),
                args("args", "")
            )
        }
        "actions-rs/clippy-check"
        | "actions-rs/clippy"
        | "auguwu/clippy-action"
        | "clechasseur/rs-clippy-check"
        | "giraffate/clippy-action" => {
            format!("cargo clippy {}", args("args clippy_flags", ""))
        }
        "actions-rust-lang/rustfmt" => {
            format!("cargo fmt --all{} -- --check", inputs.flag("--manifest-path", "manifest-path"))
        }
        "embarkstudios/cargo-deny-action" => format!(
            "cargo deny{} {} {} {}",
            inputs.flag("--manifest-path", "manifest-path"),
            args("arguments", "--all-features"),
            args("command", "check"),
            args("command-arguments", ""),
        ),
        "actions-rs/audit-check" | "actions-rust-lang/audit" | "rustsec/audit-check" => {
            "cargo audit".to_owned()
        }
        "obi1kenobi/cargo-semver-checks-action" => {
            format!("cargo semver-checks{}", inputs.flag("--package", "package"))
        }
        "bnjbvr/cargo-machete" => "cargo machete".to_owned(),
        _ => return None,
    })
}

fn other_language_script(name: &str, inputs: &Inputs<'_>) -> Option<String> {
    let args = |names, default| inputs.arguments(names, default);
    Some(match name {
        "golangci/golangci-lint-action" if !inputs.is_on("install-only", false) => {
            let only_new = inputs.is_on("only-new-issues", false);
            let since =
                if only_new { " --new-from-rev=\"origin/$RITUALS_BASE_BRANCH\"" } else { "" };
            format!("golangci-lint run{since} {}", args("args", ""))
        }
        "reviewdog/action-golangci-lint" => {
            format!("golangci-lint run {}", args("golangci_lint_flags", ""))
        }
        "dominikh/staticcheck-action" => "staticcheck ./...".to_owned(),
        "golang/govulncheck-action" => format!("govulncheck {}", args("go-package", "./...")),
        "securego/gosec" => format!("gosec {}", args("args", "./...")),
        "gradle/gradle-build-action"
        | "gradle/actions/setup-gradle"
        | "eskatos/gradle-command-action"
        | "burrunan/gradle-cache-action" => {
            inputs.get("arguments")?;
            format!("./gradlew {}", args("arguments", ""))
        }
        "borales/actions-yarn" => format!("yarn {}", inputs.get("cmd")?),
        "reviewdog/action-eslint" => {
            format!("npx --no-install eslint {}", args("eslint_flags", "."))
        }
        "creyd/prettier_action" if inputs.is_on("dry", false) => {
            format!(
                "npx prettier {}",
                args("prettier_options", "--check .").replace("--write", "--check")
            )
        }
        "reviewdog/action-rubocop" => format!("bundle exec rubocop {}", args("rubocop_flags", "")),
        "standardrb/standard-ruby-action" => "bundle exec standardrb".to_owned(),
        "php-actions/phpunit" => {
            format!("vendor/bin/phpunit{} {}", inputs.flag("-c", "configuration"), args("args", ""))
        }
        "php-actions/phpstan" => {
            let options = inputs.flag("-c", "configuration") + &inputs.flag("--level", "level");
            format!("vendor/bin/phpstan analyse{options} {}", args("path", ""))
        }
        "aglipanci/laravel-pint-action" => "vendor/bin/pint --test".to_owned(),
        "bsfishy/meson-build" => format!(
            "meson setup build {}\nmeson {} -C build",
            args("setup-options", ""),
            if inputs.or("action", "build") == "test" { "test" } else { "compile" },
        ),
        _ if name.starts_with("docker://") && name.contains("/php-cs-fixer:") => {
            format!("vendor/bin/php-cs-fixer {}", args("args", "check"))
        }
        "docker://oskarstark/php-cs-fixer-ga" => {
            format!("vendor/bin/php-cs-fixer fix {}", args("args", "--dry-run"))
        }
        "jidicula/clang-format-action" => format!(
            "git ls-files -z -- {} | grep -zE '\\.(c|cc|cpp|cxx|h|hh|hpp|hxx)$' | xargs -0 clang-format --dry-run --Werror",
            args("check-path", "."),
        ),
        "johnnymorganz/stylua-action" => format!("stylua {}", inputs.get("args")?),
        _ => return None,
    })
}

fn any_language_script(name: &str, inputs: &Inputs<'_>) -> Option<String> {
    let args = |names, default| inputs.arguments(names, default);
    Some(match name {
        "pre-commit/action"
        | "tox-dev/action-pre-commit-uv"
        | "cloudposse/github-action-pre-commit" => format!(
            "{}\npre-commit run --show-diff-on-failure {}",
            pip_install_if_missing("pre-commit", "pre-commit"),
            args("extra_args", "--all-files"),
        ),
        "j178/prek-action" if !inputs.is_on("install-only", false) => format!(
            "{}\nprek run --show-diff-on-failure {}",
            pip_install_if_missing("prek", "prek"),
            args("extra-args extra_args", "--all-files"),
        ),
        "crate-ci/typos" => format!(
            "{}\ntypos{} {}",
            pip_install_if_missing("typos", "typos"),
            inputs.flag("--config", "config"),
            args("files", ""),
        ),
        "ludeeus/action-shellcheck" => format!(
            "git ls-files -z -- {} | grep -zE '\\.(ba)?sh$' | xargs -0 shellcheck{}",
            args("scandir", "."),
            inputs.flag("--severity", "severity"),
        ),
        "davidanson/markdownlint-cli2-action" => {
            let globs = inputs.or("globs", "*.{md,markdown}");
            let globs: Vec<_> =
                globs.lines().map(|glob| pacts::text::shell_word(glob.trim())).collect();
            format!(
                "npx --yes markdownlint-cli2{} {}",
                inputs.flag("--config", "config"),
                globs.join(" ")
            )
        }
        "hadolint/hadolint-action" => format!("hadolint {}", args("dockerfile", "Dockerfile")),
        "dprint/check" => "dprint check".to_owned(),
        _ if is_one_of(name, "raven-actions/actionlint reviewdog/action-actionlint")
            || name.starts_with("docker://rhysd/actionlint") =>
        {
            "actionlint".to_owned()
        }
        // These run a command that they are given.
        "nick-fields/retry" | "nick-invision/retry" | "wandalen/wretry.action" => {
            inputs.get("command")?
        }
        "coactions/setup-xvfb" | "gabrielbb/xvfb-action" => inputs.get("run")?,
        "paambaati/codeclimate-action" => inputs.get("coverageCommand")?,
        _ => return None,
    })
}
