//! What every confined program may use: the system, and the user's toolchains, read-only.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    browsers,
    rules::{Right, Rules, existing},
    settings,
    user::User,
};
use crate::real;

const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/etc/resolv.conf",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/run/systemd/resolve",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
];

/// Not all of `/System`: every file of the user's is also under `/System/Volumes/Data`.
const MACOS: &[&str] = &[
    "/Applications",
    "/Library",
    "/System/Cryptexes",
    "/System/Library",
    "/System/Volumes/Preboot",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
];

/// Not `/dev/pts` or `/dev/shm`, where other programs' terminals and memory are.
const DEVICES: &[&str] = &[
    "/dev/full",
    "/dev/null",
    "/dev/ptmx",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];

/// Through these the C library looks up users.
const NAME_SERVICES: &[&str] = &["/run/systemd/userdb", "/var/lib/sss/pipes/nss"];

/// Their tools look for these in the home folder.
pub(super) const LINKED_INTO_HOME: &[&str] = &[
    "~/.asdf",
    "~/.config/git/attributes",
    "~/.config/git/ignore",
    "~/.gem/ruby",
    "~/.ghcup",
    "~/.goenv",
    "~/.jenv",
    "~/.local/bin",
    "~/.local/lib",
    "~/.nodenv",
    "~/.nvm",
    "~/.phpenv",
    "~/.pyenv",
    "~/.rbenv",
    "~/.rubies",
    "~/.rustup",
    "~/.rvm",
    "~/.sdkman/candidates",
    "~/.volta",
];

const OTHER_TOOLCHAINS: &[&str] = &[
    "~/.cache/pypoetry/virtualenvs",
    "~/.cargo/bin",
    "~/.local/share/gem/ruby",
    "~/.local/share/mise/installs",
    "~/.local/share/uv/python",
    "$ANDROID_HOME",
    "$ANDROID_SDK_ROOT",
    "$ASDF_DATA_DIR",
    "$CARGO_HTTP_CAINFO",
    "$CONDA_PREFIX",
    "$CURL_CA_BUNDLE",
    "$DOTNET_ROOT",
    "$GEM_HOME",
    "$GIT_SSL_CAINFO",
    "$GOROOT",
    "$GRADLE_HOME",
    "$JAVA_HOME",
    "$MAVEN_HOME",
    "$NODE_EXTRA_CA_CERTS",
    "$NPM_CONFIG_CAFILE",
    "$NVM_DIR",
    "$PIP_CERT",
    "$PIP_CONSTRAINT",
    "$PIP_FIND_LINKS",
    "$PYENV_ROOT",
    "$RBENV_ROOT",
    "$REQUESTS_CA_BUNDLE",
    "$SSL_CERT_DIR",
    "$SSL_CERT_FILE",
    "$VIRTUAL_ENV",
    "$VOLTA_HOME",
    "$npm_config_cafile",
];

/// Tools look for these in every folder above the one that they run in, and fail on one that is
/// there but closed.
const INHERITED: &[&str] = &[
    ".cargo/config",
    ".cargo/config.toml",
    ".editorconfig",
    ".java-version",
    ".node-version",
    ".npmrc",
    ".nvmrc",
    ".python-version",
    ".rubocop.yml",
    ".ruby-version",
    ".rustfmt.toml",
    ".tool-versions",
    ".yarnrc",
    ".yarnrc.yml",
    "Cargo.toml",
    "global.json",
    "go.work",
    "package.json",
    "pyproject.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "rustfmt.toml",
];

/// A folder with one of these beside its `bin` is an installed toolchain.
const PREFIX_MARKERS: &[&str] = &["conda-meta", "lib", "libexec", "pkg/tool", "pyvenv.cfg"];

pub(super) fn open(rules: &mut Rules, user: &User, project: Option<&Path>) {
    let macos = if cfg!(target_os = "macos") { MACOS } else { &[] };
    for path in user.resolve_all(SYSTEM).chain(user.resolve_all(macos)) {
        rules.grant(&path, Right::Read);
    }
    for path in user.resolve_all(DEVICES) {
        rules.grant(&path, Right::Write);
    }
    for path in user.resolve_all(NAME_SERVICES) {
        rules.grant(&path, Right::Connect);
    }

    let mut opener = ToolchainOpener {
        rules,
        project,
        secrets: user.secrets().filter_map(|path| existing(&path)).collect(),
        too_wide: user
            .resolve_all(&["$HOME", "~/.local", "~/.cargo"])
            .chain(project.map(Path::to_owned))
            .map(|path| real(&path))
            .collect(),
    };
    for path in user.resolve_all(LINKED_INTO_HOME).chain(user.resolve_all(OTHER_TOOLCHAINS)) {
        opener.open(&path);
    }
    for path in user.paths("GEM_PATH").map(Path::to_owned).chain(browsers::folders(user)) {
        opener.open(&path);
    }
    let project_environments = project.into_iter().flat_map(|root| {
        let folders = [".venv", "venv"].map(|name| root.join(name)).into_iter();
        folders.filter(|it| it.join("pyvenv.cfg").is_file()).map(|it| it.join("bin"))
    });
    for folder in user.paths("PATH").map(Path::to_owned).chain(project_environments) {
        opener.open_programs(&folder);
    }
    let cache = user.our_cache();
    let above = project.into_iter().chain(cache.as_deref()).flat_map(|it| it.ancestors().skip(1));
    for file in above.flat_map(|folder| INHERITED.iter().map(|name| folder.join(name))) {
        if file.is_file() && !settings::may_hold_secret(&file) {
            opener.open(&file);
        }
    }
}

/// The folders of the user's own gems, which stay in use beside those in our cache.
pub(super) fn gem_path(user: &User) -> Option<PathBuf> {
    let by_version = user.resolve_all(&["~/.local/share/gem/ruby"]);
    let by_version = by_version.flat_map(|it| fs::read_dir(it).into_iter().flatten().flatten());
    let named = user.paths("GEM_HOME").chain(user.paths("GEM_PATH")).map(Path::to_owned);
    let folders = named.chain(by_version.map(|entry| entry.path()));
    // A list that ends with a colon is followed by Ruby's own folders.
    let list: String = folders.map(|folder| format!("{}:", folder.display())).collect();
    if list.is_empty() { None } else { Some(list.into()) }
}

/// Opens toolchains that the user has not granted by name, and checks where each link leads.
struct ToolchainOpener<'a> {
    rules: &'a mut Rules,
    project: Option<&'a Path>,
    secrets: Vec<PathBuf>,
    /// Neither these nor the folders above them are toolchains, whatever they look like.
    too_wide: Vec<PathBuf>,
}

impl ToolchainOpener<'_> {
    /// An agent can make links in the checkout, so one that leads out counts only if it leads to a
    /// Python environment.
    fn follow(&self, path: &Path) -> Option<PathBuf> {
        let target = existing(path)?;
        let leads_out = self.project.is_some_and(|root| {
            target != path
                && !target.starts_with(root)
                && path.ancestors().skip(1).any(|it| real(it) == root)
        });
        let is_python = target.ancestors().take(2).any(|it| it.join("pyvenv.cfg").is_file());
        if leads_out && !is_python { None } else { Some(target) }
    }

    fn open(&mut self, path: &Path) {
        let Some(path) = self.follow(path) else { return };
        if !self.rules.allow(&path, Right::Read)
            && !self.secrets.iter().any(|secret| path.starts_with(secret))
            && !self.too_wide.iter().any(|wide| wide.starts_with(&path))
        {
            self.rules.grant(&path, Right::Read);
        }
    }

    /// Opens a folder of programs, with the toolchains that it belongs to or links to.
    fn open_programs(&mut self, folder: &Path) {
        let Some(folder) = self.follow(folder) else { return };
        self.open_prefix(&folder);
        self.open(&folder);
        // These folders hold thousands of links, all to the system's own files.
        if matches!(folder.to_str(), Some("/usr/bin" | "/usr/sbin" | "/bin" | "/sbin")) {
            return;
        }
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        for program in links.filter_map(|link| link.path().canonicalize().ok()) {
            if self.rules.allow(&program, Right::Read) || !super::super::is_runnable(&program) {
                continue;
            }
            if let Some(packages) =
                program.ancestors().filter(|it| it.ends_with("node_modules")).last()
            {
                self.open(packages);
            }
            self.open_prefix(program.parent().unwrap_or(&program));
            self.open(&program);
        }
    }

    fn open_prefix(&mut self, bin: &Path) {
        // A repository with `bin` and `lib` is somebody's project.
        if bin.ends_with("bin")
            && let Some(prefix) = bin.parent()
            && PREFIX_MARKERS.iter().any(|sign| prefix.join(sign).exists())
            && !prefix.join(".git").exists()
        {
            self.open(prefix);
        }
    }
}
