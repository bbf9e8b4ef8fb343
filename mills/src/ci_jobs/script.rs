//! Writes the plan of a job as one bash script.

use pacts::text::{digest, shell_word};

use super::{
    machine_paths,
    placeholder::{self, quoted},
    plan::Plan,
    purpose::Installs,
    step::{Env, Interpreter, Step},
    vocabulary::is_one_of,
};

/// The variables that hold the worktree, its commit, and the pull request's branches.
pub const ROOT: &str = "RITUALS_ROOT";
pub const HEAD: &str = "RITUALS_HEAD";
pub const HEAD_BRANCH: &str = "RITUALS_HEAD_BRANCH";
pub const BASE_BRANCH: &str = "RITUALS_BASE_BRANCH";

/// These say where the runner keeps its caches and tools. This machine has its own.
const RUNNER_VARIABLES: &str = "BASH_ENV CARGO_HOME CMAKE_CXX_COMPILER_LAUNCHER \
    CMAKE_C_COMPILER_LAUNCHER COMPOSER_CACHE_DIR GOCACHE GOMODCACHE GOPATH GRADLE_USER_HOME HOME \
    NPM_CONFIG_CACHE PIP_CACHE_DIR PIP_USER POETRY_CACHE_DIR POETRY_VIRTUALENVS_CREATE \
    PRE_COMMIT_HOME RUSTC_WRAPPER RUSTUP_HOME UV_CACHE_DIR UV_SYSTEM_PYTHON XDG_CACHE_HOME \
    YARN_CACHE_FOLDER npm_config_cache";

/// `npm ci` starts from nothing, which is needless while the manifest and the lockfile are unchanged.
const QUICK_NPM_CI: &str = r#"rituals_npm() {
  local installed=node_modules/.package-lock.json
  if [ $installed -nt package-lock.json ] && [ $installed -nt package.json ]; then
    npm install --no-save --no-audit --no-fund --prefer-offline
  else
    npm "$@"
  fi
}
export -f rituals_npm"#;

const PRIVATE_TOOLS: &str = r#"export npm_config_prefix=$tools PNPM_HOME=$tools/bin YARN_PREFIX=$tools YARN_GLOBAL_FOLDER=$tools/yarn
export BUN_INSTALL=$tools CARGO_INSTALL_ROOT=$tools GOBIN=$tools/bin COMPOSER_HOME=$tools/composer
export PIPX_HOME=$tools/pipx PIPX_BIN_DIR=$tools/bin UV_TOOL_DIR=$tools/uv-tools UV_TOOL_BIN_DIR=$tools/bin
export PATH=$tools/bin:$tools/composer/vendor/bin:$PATH"#;

const PRIVATE_GEMS: &str = r#"GEM_PATH=$(gem env path)
export GEM_PATH GEM_HOME=$tools/gems PATH=$tools/gems/bin:$PATH"#;

const PRIVATE_PYTHON: &str = r#"[ -x "$tools/python/bin/pip" ] || for python in "python$python_version" python3; do
  "$python" -m venv --clear "$tools/python" 2>/dev/null && break
done || uv venv --quiet --seed --clear "$tools/python" || exit
export RITUALS_PYTHON=$tools/python/bin/python PATH=$tools/python/bin:$PATH"#;

/// A runner's pip is recent. The one that comes with the user's Python may not know `--group`.
const PIP_WITH_GROUPS: &str = r#""$RITUALS_PYTHON" -m pip install --quiet 'pip>=25.1' || exit"#;

const PRIVATE_GIT_CONFIG: &str = r#"git config --file "$RUNNER_TEMP/.gitconfig" include.path "${GIT_CONFIG_GLOBAL:-$HOME/.gitconfig}"
export GIT_CONFIG_GLOBAL=$RUNNER_TEMP/.gitconfig"#;

pub fn render(plan: &Plan<'_>, checks: &str) -> String {
    let mut lines = vec![format!("# {checks}"), include_str!("runtime.sh").trim_end().to_owned()];
    lines.push(format!(
        "export {HEAD_BRANCH}={} {BASE_BRANCH}={}",
        shell_word(plan.pull.head.as_str()),
        shell_word(plan.pull.base.as_str()),
    ));
    if !plan.has_one_shell {
        lines.push(include_str!("results.sh").trim_end().to_owned());
        lines.extend(workspace(plan));
    }
    lines.extend(exports(&plan.env));
    lines.extend(tools(plan));
    let steps = plan.steps.iter().map(|kept| &kept.step);
    if plan.has_one_shell {
        let script: Vec<_> = steps.map(line_of_one_shell).collect();
        lines.push(step_file(&script.join("\n")));
        lines.push(r#"bash -eo pipefail "$RITUALS_STEP" </dev/null"#.to_owned());
    } else {
        lines.extend(steps.map(step_in_its_own_shell));
    }
    lines.join("\n") + "\n"
}

fn workspace(plan: &Plan<'_>) -> Vec<String> {
    let mut lines = vec!["export GITHUB_WORKSPACE=$PWD".to_owned()];
    if let Some(folder) = &plan.checkout_folder {
        let link = format!("\"$GITHUB_WORKSPACE\"/{}", shell_word(folder));
        lines = vec![
            "export GITHUB_WORKSPACE=$RUNNER_TEMP/workspace".to_owned(),
            format!("mkdir -p \"$(dirname {link})\" && ln -s \"$PWD\" {link} || exit"),
            "cd \"$GITHUB_WORKSPACE\" || exit".to_owned(),
        ];
    }
    lines
}

fn exports(env: &Env) -> Vec<String> {
    let is_usable = |(name, value): &(&String, &String)| {
        placeholder::is_variable_name(name)
            && !is_one_of(name, RUNNER_VARIABLES)
            && placeholder::obstacle(value).is_none()
    };
    env.iter()
        .filter(is_usable)
        .map(|(name, value)| format!("export {name}={}", quoted(&machine_paths::redirected(value))))
        .collect()
}

/// What a job installs goes into a folder of its own among the caches. So it changes neither the
/// user's programs nor what the gate sees, and it is still there for the next run.
fn tools(plan: &Plan<'_>) -> Vec<String> {
    let installs = |kind| plan.steps.iter().any(|kept| kept.installs.contains(&kind));
    let mentions = |text| plan.steps.iter().any(|kept| kept.step.script.contains(text));
    let python = plan.python.as_deref().unwrap_or_default();
    let mut lines = Vec::new();

    if installs(Installs::Tool) || installs(Installs::Unknown) || mentions("${GOBIN}") {
        lines.push(PRIVATE_TOOLS.to_owned());
    }
    if installs(Installs::Gem) {
        lines.push(PRIVATE_GEMS.to_owned());
    }
    let private_python = format!("python_version={}\n{PRIVATE_PYTHON}", shell_word(python));
    if installs(Installs::PythonPackages) || mentions("$RITUALS_PYTHON") {
        lines.push(private_python);
        if mentions("pip install") && mentions("--group") {
            lines.push(PIP_WITH_GROUPS.to_owned());
        }
    } else if installs(Installs::Unknown) && plan.python.is_some() {
        let is_virtual = "python3 -c 'import sys; sys.exit(sys.prefix == sys.base_prefix)'";
        lines.push(format!("if ! {is_virtual}; then\n{private_python}\nfi"));
    }
    // `uv sync` removes the packages that it was not asked for, which the gate may need.
    if (mentions("uv sync") || mentions("uv run")) && !mentions(".venv") {
        lines.push("export UV_PROJECT_ENVIRONMENT=$tools/uv VIRTUAL_ENV=$tools/uv".to_owned());
    }
    if !lines.is_empty() {
        let installing = plan.steps.iter().filter(|kept| !kept.installs.is_empty());
        let key = digest(installing.map(|kept| kept.step.script.as_str()).chain([python]));
        let folder = "${XDG_CACHE_HOME:-$HOME/.cache}/rituals-jobs/$(printf %s \"$RITUALS_ROOT\" | cksum | tr ' ' -)";
        lines.insert(0, format!("tools={folder}/{key}\nmkdir -p \"$tools/bin\" || exit"));
    }

    if mentions("BASH_ENV") {
        lines.push("export BASH_ENV=$RUNNER_TEMP/.bash_env\ntouch \"$BASH_ENV\"".to_owned());
    }
    if mentions("uv venv") {
        lines.push("export UV_VENV_CLEAR=1".to_owned());
    }
    if mentions("rituals_npm") {
        lines.push(QUICK_NPM_CI.to_owned());
    }
    if mentions("git config") {
        lines.push(PRIVATE_GIT_CONFIG.to_owned());
    }
    if let Some(toolchain) = plan.rust_toolchain.as_deref().map(shell_word) {
        lines.push(format!(
            "rustup toolchain list 2>/dev/null | grep -q ^{toolchain}'-[a-z]' && export RUSTUP_TOOLCHAIN={toolchain}"
        ));
    }
    lines
}

fn step_file(script: &str) -> String {
    let mut end = "END_OF_STEP".to_owned();
    while script.contains(&end) {
        end.push('_');
    }
    format!("cat >\"$RITUALS_STEP\" <<'{end}'\n{}\n{end}", script.trim())
}

fn line_of_one_shell(step: &Step) -> String {
    let script = step.script.trim();
    if step.may_fail { format!("{{\n{script}\n}} || true") } else { script.to_owned() }
}

fn step_in_its_own_shell(step: &Step) -> String {
    let (Interpreter::Shell(command) | Interpreter::Other(command)) = &step.interpreter;
    let mut parts = exports(&step.env);
    parts.extend(step.directory.iter().map(|directory| format!("cd -- {}", quoted(directory))));
    parts.push(command.replace("{0}", "\"$RITUALS_STEP\""));
    let text = format!(
        "{}\n({}) </dev/null\nrituals_end_step {}|| {}",
        step_file(&step.script),
        parts.join(" && "),
        step.results.as_ref().map(|results| format!("{results} ")).unwrap_or_default(),
        if step.may_fail { "true" } else { "exit" },
    );
    match &step.condition {
        Some(test) => format!("if {test}; then\n{text}\nfi"),
        None => text,
    }
}
