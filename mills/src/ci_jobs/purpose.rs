//! Tells what one shell command of a CI job is for.

use super::{
    uploads,
    vocabulary::{self, CheckKind, is_one_of},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It only prints.
    Prints,
    /// It moves files or text about, or steers the script.
    Plumbing,
    /// It ends the script with a failure.
    Fails,
    /// It looks at files, and checks something if its status is the script's.
    Inspects,
    /// It changes the runner or the checkout, or sends a report. It is never run here.
    Runner,
    Installs(Installs),
    Checks(CheckKind),
    Publishes,
    StartsService,
    NeedsContainer,
    NeedsRoot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Installs {
    /// The project's dependencies, into the worktree.
    Dependencies,
    /// Packages, into the first Python on `PATH`.
    PythonPackages,
    /// Packages, with `uv pip`.
    UvPackages,
    /// A program, for the whole user.
    Tool,
    /// A gem, for the whole user.
    Gem,
    /// Something, by a script or a task of the project.
    Unknown,
}

const PRINTS: &str = "date df du echo env free hostname id locale ls lsb_release lscpu nproc \
    printenv printf ps pwd tree type uname whereis which whoami";

const PLUMBING: &str = ". : alias awk base64 basename break cat cd chmod command continue cp cut deactivate \
    dirname eval export gunzip gzip head jq kill ln mapfile md5sum mkdir mktemp mv paste popd pushd \
    read readarray readlink realpath return rm rmdir sed seq set sha256sum shift shopt sleep sort \
    source tail tar tee touch tr trap true ulimit umask uniq unset unzip wait wc xargs xz yes yq zip";

const RUNNER: &str = "add-apt-repository apk apt apt-add-repository apt-fast apt-get apt-key \
    aptitude asdf brew ccache choco chown codacy-coverage codecov conda corepack coveralls \
    cc-test-reporter debconf-set-selections dnf dpkg dpkg-reconfigure gcovr-upload goveralls gpg \
    groupadd locale-gen mamba microdnf micromamba nvm pacman pecl php-coveralls phpenv pkg pyenv \
    python-codacy-coverage rbenv rustup rvm sccache scoop sdk sdkmanager snap sonar-scanner ssh-add \
    ssh-agent ssh-keyscan swapoff sysctl update-alternatives update-ca-certificates useradd usermod \
    winget xcode-select yum zypper";

const PUBLISHERS: &str = "ansible-playbook aws az chromatic doctl dpl fastlane flyctl gcloud gh \
    gh-pages ghp-import glab gsutil heroku kubectl lftp mike netlify rclone release-cli s3cmd scp \
    sftp ssh sshpass surge vercel";

/// These run the command that follows them.
const WRAPPERS: &str = "bunx catchsegv command dbus-run-session env eatmydata exec nice nohup npx \
    pnpx retry stdbuf time timeout uvx xargs xvfb-run";

/// These take several tasks at once.
const TASK_RUNNERS: &str = "ant gmake gradle gradlew invoke just lein make mvn mvnw nox rake sbt \
    setup.py task tox turbo run-s run-p npm-run-all";

const INTERPRETERS: &str = "bash dash node perl php pwsh python ruby sh ts-node tsx zsh";

const DATA_FILES: &str = "info json lcov md toml txt xml yaml yml";

/// The word after one of these is its value, and so neither a program nor a task.
const FLAGS_WITH_VALUES: &str = "--color --config --configuration --cwd --dir --directory --env-file \
    --extra --features --filter --from --group --no-group --only-group --package --prefix --profile \
    --project --python --spec --target-dir --with --with-requirements --workspace -C -F -I -P -W \
    -c -f -p -pl";

pub fn of(words: &[String]) -> Purpose {
    let Some(first) = words.first() else { return Purpose::Plumbing };
    if first == "sudo" {
        return match of(&words[1..]) {
            Purpose::Checks(CheckKind::Test | CheckKind::Static) => Purpose::NeedsRoot,
            kept @ (Purpose::Publishes | Purpose::StartsService | Purpose::NeedsContainer) => kept,
            _ => Purpose::Runner,
        };
    }
    let call = Call::new(words);
    if call.only_asks_for_version() {
        return Purpose::Prints;
    }
    (call.of_system_program().or_else(|| call.of_package_manager()))
        .unwrap_or_else(|| call.by_its_names())
}

/// The script that `bash -c` or `sh -c` is given.
pub fn inner_script(words: &[String]) -> Option<&str> {
    let shell = words.iter().position(|word| matches!(file_name(word), "bash" | "sh"))?;
    match &words[shell + 1..] {
        [flag, script, ..] if flag.starts_with('-') && flag.ends_with('c') => Some(script),
        _ => None,
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `python3.12` is `python`, and `codecov@3` is `codecov`.
fn program_name(word: &str) -> &str {
    let name = file_name(word).split('@').next().unwrap_or_default();
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        bare @ ("python" | "pip") => bare,
        _ => name,
    }
}

/// A command, with its wrappers such as `npx` and `uv run` taken off.
struct Call<'a> {
    words: &'a [String],
    program: &'a str,
    /// The program is a file of the project, so `script/test` is not the system's `test`.
    is_projects_own: bool,
    /// The words after the program that are not flags.
    operands: Vec<&'a str>,
}

impl<'a> Call<'a> {
    fn new(words: &'a [String]) -> Self {
        let mut operands = Vec::new();
        let mut is_value = false;
        for word in words {
            let is_flag_or_number =
                word.starts_with(|c: char| "-+".contains(c) || c.is_ascii_digit());
            if !is_value && !is_flag_or_number && !word.contains('=') {
                operands.push(word.as_str());
            }
            is_value =
                is_one_of(word, FLAGS_WITH_VALUES) || (word == "-X" && words[0].contains("python"));
        }
        let has_flag = |flag: &str| words.iter().any(|word| word == flag);
        let mut rest = &operands[..];
        while let [first, second, after @ ..] = rest {
            rest = match (program_name(first), *second) {
                ("command", _) if has_flag("-v") => break,
                (wrapper, _) if is_one_of(wrapper, WRAPPERS) => &rest[1..],
                ("python", _) if has_flag("-m") || has_flag("-Im") => &rest[1..],
                (interpreter, _) if is_one_of(interpreter, INTERPRETERS) => &rest[1..],
                _ if after.is_empty() => break,
                ("uv" | "poetry" | "pdm" | "pipenv" | "pipx" | "rye" | "conda" | "pixi", "run")
                | ("bundle" | "npm" | "pnpm" | "yarn" | "mise" | "composer", "exec" | "dlx") => {
                    after
                }
                _ => break,
            };
        }
        let program = rest.first().map_or("", |first| program_name(first));
        let is_own =
            |path: &&str| path.contains('/') && !path.starts_with('/') && !path.contains(".bin/");
        Self {
            words,
            program,
            is_projects_own: rest.first().is_some_and(is_own),
            operands: rest.iter().skip(1).copied().collect(),
        }
    }

    fn has_flag(&self, flags: &str) -> bool {
        let mut names = self.words.iter().filter_map(|word| word.split('=').next());
        names.any(|name| is_one_of(name, flags))
    }

    /// Also among others, as in `-fg`.
    fn has_short_flag(&self, letter: char) -> bool {
        let mut groups = self.words.iter().filter_map(|word| word.strip_prefix('-'));
        groups.any(|group| group.chars().all(char::is_alphabetic) && group.contains(letter))
    }

    fn operand(&self, index: usize) -> &str {
        self.operands.get(index).copied().unwrap_or_default()
    }

    fn only_asks_for_version(&self) -> bool {
        let last = self.words.last().map_or("", String::as_str);
        is_one_of(last, "--version --help -version -vV -Vv")
            || (self.words.len() == 2 && is_one_of(last, "--info -V -VV version"))
            || (self.words.len() == 2
                && last == "-v"
                && is_one_of(self.program, "node npm php pnpm ruby yarn"))
    }

    fn of_system_program(&self) -> Option<Purpose> {
        if self.is_projects_own {
            return None;
        }
        Some(match (self.program, self.operand(0)) {
            ("exit", _) if self.words.get(1).is_none_or(|code| code == "0") => Purpose::Plumbing,
            ("exit" | "false", _) => Purpose::Fails,
            ("cmp" | "diff" | "egrep" | "grep" | "rg", _) => Purpose::Inspects,
            ("[" | "[[" | "test", _) => {
                if self.has_flag("-d -e -f -s -x") {
                    Purpose::Inspects
                } else {
                    Purpose::Plumbing
                }
            }
            ("find", _) => match self.words.iter().position(|word| word.starts_with("-exec")) {
                Some(at) => of(&self.words[at + 1..]),
                None => Purpose::Inspects,
            },
            ("cmake", _) if self.has_flag("-E") => Purpose::Plumbing,
            ("cargo", "metadata" | "pkgid") | (_, "clean")
                if self.operands.len() == 1 && !is_one_of(self.program, RUNNER) =>
            {
                Purpose::Plumbing
            }
            ("git", _) => self.of_git(),
            ("curl" | "wget", _) => self.of_download(),
            ("docker" | "docker-compose" | "podman" | "buildah" | "executor", _) => {
                self.of_docker()
            }
            ("earthly", _) => Purpose::NeedsContainer,
            ("runuser" | "su", _) => Purpose::NeedsRoot,
            ("service" | "systemctl", _) if self.has_flag("start restart") => {
                Purpose::StartsService
            }
            ("service" | "systemctl", _) => Purpose::Runner,
            ("rsync", _) if self.operands.iter().any(|path| path.contains(':')) => {
                Purpose::Publishes
            }
            ("rsync", _) => Purpose::Plumbing,
            (
                "terraform" | "tofu" | "pulumi" | "helm",
                "apply" | "destroy" | "install" | "up" | "upgrade",
            ) => Purpose::Publishes,
            (program, _) if is_one_of(program, PRINTS) => Purpose::Prints,
            (program, _) if is_one_of(program, PLUMBING) => Purpose::Plumbing,
            (program, _) if is_one_of(program, RUNNER) => Purpose::Runner,
            (program, _) if program.starts_with("docker-php-") => Purpose::Runner,
            (program, _) if is_one_of(program, PUBLISHERS) => Purpose::Publishes,
            _ => return None,
        })
    }

    fn of_git(&self) -> Purpose {
        let moves_the_checkout = "checkout cherry-pick clean commit fetch lfs merge pull rebase \
            remote reset stash submodule switch tag";
        match self.operand(0) {
            "push" | "send-email" => Purpose::Publishes,
            "checkout" if self.has_flag("-- .") => Purpose::Plumbing,
            "diff" | "diff-files" | "diff-index" | "grep" | "ls-files" | "status" => {
                Purpose::Inspects
            }
            verb if is_one_of(verb, moves_the_checkout) => Purpose::Runner,
            _ => Purpose::Plumbing,
        }
    }

    fn of_download(&self) -> Purpose {
        let sends = "--data --data-binary --data-raw --data-urlencode --form --json --post-data \
            --post-file --request --upload-file -F -T -X -XPOST -XPUT -d";
        let mentions = |text: &str| self.words.iter().any(|word| word.contains(text));
        if mentions("//localhost") || mentions("//127.0.0.1") {
            Purpose::Plumbing
        } else if self.has_flag(sends) {
            Purpose::Publishes
        } else if mentions("codecov") || mentions("/usr/") {
            Purpose::Runner
        } else {
            Purpose::Installs(Installs::Unknown)
        }
    }

    fn of_docker(&self) -> Purpose {
        if self.has_flag("push --push --destination") {
            Purpose::Publishes
        } else if self.has_flag("up start")
            || (self.has_flag("run") && self.has_flag("-d --detach"))
        {
            Purpose::StartsService
        } else if self.has_flag("bake build exec run") {
            Purpose::NeedsContainer
        } else {
            Purpose::Runner
        }
    }

    fn of_package_manager(&self) -> Option<Purpose> {
        let is_global = self.has_short_flag('g') || self.has_flag("--global --location");
        let installs = match (self.program, self.operand(0), self.operand(1)) {
            ("pip", "install" | "uninstall", _) => Installs::PythonPackages,
            ("uv", "pip", "install" | "uninstall" | "sync") => Installs::UvPackages,
            ("pip", "check", _) | ("uv", "pip", "check" | "compile") => return None,
            ("pip", ..) | ("uv", "pip" | "tree", _) | ("go", "env" | "list", _) => {
                return Some(if self.has_flag("-w") { Purpose::Runner } else { Purpose::Prints });
            }
            ("npm" | "pnpm" | "yarn" | "poetry" | "composer" | "bundle" | "pdm", verb, _)
                if is_one_of(verb, "info list ls show store tree why")
                    || self.has_flag("get dir") =>
            {
                return Some(Purpose::Prints);
            }
            ("uv", "python" | "cache" | "self", _)
            | (
                "npm" | "pnpm" | "yarn" | "poetry",
                "config" | "set" | "cache" | "self" | "env",
                _,
            )
            | ("npm" | "pnpm" | "yarn", "login" | "adduser", _)
            | ("composer", "self-update" | "selfupdate", _)
            | ("gem", "update", _)
            | ("gem", "install", "bundler")
            | ("pipx", "ensurepath", _)
            | ("ensurepip", ..)
            | ("mise" | "pre-commit", "install", _)
            | ("playwright" | "cypress", "install" | "install-deps", _) => {
                return Some(Purpose::Runner);
            }
            ("npm" | "pnpm" | "bun", "install" | "i" | "add" | "update", _) if is_global => {
                Installs::Tool
            }
            ("yarn" | "composer", "global", _)
            | ("cargo", "install" | "binstall", _)
            | ("pipx", "install" | "inject", _)
            | ("uv" | "dotnet", "tool", "install" | "update") => Installs::Tool,
            ("go", "install", package) if !package.starts_with('.') => Installs::Tool,
            ("gem", "install", _) => Installs::Gem,
            ("poetry" | "pdm" | "uv", "lock", _) if self.has_flag("--check --locked") => {
                return Some(Purpose::Checks(CheckKind::Static));
            }
            ("tox", ..) if self.has_flag("--notest") => Installs::Dependencies,
            ("nox", ..) if self.has_flag("--install-only") => Installs::Dependencies,
            ("yarn" | "bundle" | "venv" | "virtualenv", "", _)
            | ("venv" | "virtualenv", ..)
            | ("bundle", "check", _)
            | ("go", "mod", "download")
            | ("dotnet", "tool", "restore")
            | ("mix", "deps.get" | "deps.compile" | "local.hex" | "local.rebar", _) => {
                Installs::Dependencies
            }
            (manager, verb, _) => {
                let managers = "bun bundle cargo composer dart deno dotnet flutter go npm pdm pipenv \
                    pnpm poetry rye uv yarn";
                let verbs = "add ci clean-install config fetch generate-lockfile get i install link \
                    lock pub rebuild remove require restore rm sync uninstall up update upgrade venv";
                if !is_one_of(manager, managers)
                    || !is_one_of(verb, verbs)
                    || self.has_flag("publish")
                {
                    return None;
                }
                Installs::Dependencies
            }
        };
        Some(Purpose::Installs(installs))
    }

    /// The first name that tells anything decides, so that `pytest test_deploy.py` tests.
    fn by_its_names(&self) -> Purpose {
        let is_rehearsal = self.has_flag("--dry-run --dryrun --snapshot --skip-publish")
            || (self.program == "dotnet" && self.operand(0) == "publish");
        let publishes = |name: &str| !is_rehearsal && vocabulary::publishes(name);
        let is_data = |name: &str| {
            name.rsplit_once('.').is_some_and(|(_, ending)| is_one_of(ending, DATA_FILES))
        };
        let names =
            self.operands.iter().map(|operand| file_name(operand)).filter(|name| !is_data(name));
        let mut names: Vec<&str> = [self.program].into_iter().chain(names).collect();
        if is_one_of(self.program, TASK_RUNNERS) && names.iter().any(|name| publishes(name)) {
            return Purpose::Publishes;
        }
        // A tool that builds may also publish what it has built, as `mkdocs gh-deploy` does.
        let builds = vocabulary::check_kind(self.program) == Some(CheckKind::Build);
        if builds && publishes(self.operand(0)) {
            return Purpose::Publishes;
        }
        // The uploads are taken out of such a command, so its other tasks decide.
        let is_build_tool = uploads::is_build_tool(self.program);
        if is_build_tool && names.iter().any(|name| uploads::is_upload_task(name)) {
            names.retain(|name| !uploads::is_upload_task(name));
            if names == [self.program] {
                return Purpose::Runner;
            }
        }
        let is_maven = matches!(self.program, "mvn" | "mvnw");
        for name in &names {
            if uploads::is_upload(name) && !is_build_tool {
                return Purpose::Runner;
            }
            if publishes(name) {
                return Purpose::Publishes;
            }
            if *name == "check" && self.program == "cargo" {
                return Purpose::Checks(CheckKind::Static);
            }
            if *name == "install" && is_maven {
                return Purpose::Checks(CheckKind::Test);
            }
            let is_alone = names.len() <= 2 || !is_one_of(self.program, TASK_RUNNERS);
            if vocabulary::sets_up(name) && *name != "setup.py" && is_alone {
                return Purpose::Installs(Installs::Unknown);
            }
            if let Some(kind) = vocabulary::check_kind(name) {
                return Purpose::Checks(kind);
            }
        }
        if is_one_of(self.program, "nox rake tox") || self.has_flag("--test") {
            return Purpose::Checks(CheckKind::Test);
        }
        Purpose::Checks(CheckKind::Unrecognised)
    }
}
