//! A confined program's own home, temporary folder and caches.
//!
//! Tools fail on a dot-file that is there but closed, and on a cache that they cannot write. So the
//! home is a new one, with the user's toolchains linked in and their harmless settings copied.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use pacts::{
    process::{Permissions, is_named},
    project::SandboxSettings,
};

use super::{
    super::Environment,
    browsers,
    cached_settings::CachedSettings,
    rules::{Right, Rules},
    settings::{self, OutsideFile, private_indexes},
    toolchains,
    user::{SYSTEM_GIT_CONFIGS, User},
    variables::is_harmless,
};
use crate::real;

/// Each cache of ours, and its place in the home folder.
const CACHES: &[(&str, &str)] = &[
    ("cache", ".cache"),
    ("cache", "Library/Caches"),
    ("cargo", ".cargo"),
    ("data", ".local/share"),
    ("go", "go"),
    ("gradle", ".gradle"),
    ("maven-repository", ".m2/repository"),
    ("maven-wrapper", ".m2/wrapper"),
    ("npm", ".npm"),
    ("nuget", ".nuget/packages"),
];

/// These variables name the caches directly, because builds record paths, and the path of the home
/// folder differs from cast to cast.
const CACHE_VARIABLES: &[(&str, &str)] = &[
    ("CARGO_HOME", "cargo"),
    ("GEM_HOME", "data/gems"),
    ("GOCACHE", "cache/go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("HEX_HOME", "data/hex"),
    ("MISE_DATA_DIR", "data/mise"),
    ("MIX_HOME", "data/mix"),
    ("NUGET_PACKAGES", "nuget"),
    ("PUB_CACHE", "cache/pub"),
    ("XDG_CACHE_HOME", "cache"),
    ("XDG_DATA_HOME", "data"),
    ("npm_config_cache", "npm"),
];

/// Without these, their tools use the home folder, the caches or the worktree.
const UNSET_VARIABLES: &[&str] = &[
    "BUNDLE_USER_HOME",
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "COMPOSER_CACHE_DIR",
    "COMPOSER_HOME",
    "COREPACK_HOME",
    "DENO_DIR",
    "DOTNET_CLI_HOME",
    "GOBIN",
    "GOENV",
    "GOTMPDIR",
    "MAVEN_USER_HOME",
    "MISE_CACHE_DIR",
    "MISE_CONFIG_DIR",
    "MISE_STATE_DIR",
    "NPM_CONFIG_CACHE",
    "NPM_CONFIG_USERCONFIG",
    "PDM_CACHE_DIR",
    "PIP_CACHE_DIR",
    "POETRY_CACHE_DIR",
    "PRE_COMMIT_HOME",
    "SCCACHE_DIR",
    "TEMP",
    "TMP",
    "UV_CACHE_DIR",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "YARN_CACHE_FOLDER",
    "npm_config_userconfig",
];

pub(super) struct Plan<'a> {
    pub user: &'a User,
    pub grants: &'a SandboxSettings,
    pub permissions: &'a Permissions,
    /// For the home.
    pub folder: &'a Path,
    pub temporary: &'a Path,
    /// `None` for caches that last no longer than the temporary files.
    pub caches: Option<PathBuf>,
    pub in_checkout: bool,
}

pub(super) struct Home {
    pub path: PathBuf,
    variables: Vec<(&'static str, Option<OsString>)>,
    cached_settings: CachedSettings,
}

impl Plan<'_> {
    pub(super) fn build(&self, rules: &mut Rules) -> io::Result<Home> {
        let caches = self.caches.clone().unwrap_or_else(|| self.folder.join("caches"));
        let home = self.folder.join("home");
        let is_new = !home.exists();
        // Each folder has its own rule, so that no program can put a link in its place.
        let folders = CACHES.iter().map(|(name, _)| caches.join(name));
        for folder in folders.chain([home.clone(), self.temporary.to_owned()]) {
            crate::private_folder(&folder)?;
            rules.grant_whole(&folder, Right::Write);
        }
        // In a home that was used before, a write could follow a link that a program left.
        if is_new {
            self.populate_home(&home, &caches)?;
            browsers::link_into(&caches.join("cache"), self.user);
        }
        Ok(Home {
            variables: self.variables(&home, &caches, rules),
            path: home,
            cached_settings: CachedSettings::of(self, &caches),
        })
    }

    fn populate_home(&self, home: &Path, caches: &Path) -> io::Result<()> {
        let Self { user, grants, permissions, .. } = self;
        let create_if_absent = |relative: &Path, make: &dyn Fn(&Path) -> io::Result<()>| {
            let path = home.join(relative);
            let through_link = relative.ancestors().any(|it| home.join(it).is_symlink());
            if through_link || path.exists() || !path.starts_with(home) {
                return Ok(());
            }
            fs::create_dir_all(path.parent().unwrap_or(home))?;
            make(&path)
        };

        let granted = grants.read.iter().chain(&grants.write).chain(&grants.sockets);
        let mut linked: Vec<_> =
            granted.chain(&permissions.own).chain(&permissions.readable).cloned().collect();
        linked.extend(user.resolve_all(toolchains::LINKED_INTO_HOME));
        linked.sort();
        let ours: Vec<_> =
            user.resolve_all(&["~/.cache/rituals", "~/.local/state/rituals"]).collect();
        linked.retain(|path| path.exists() && !ours.iter().any(|it| path.starts_with(it)));
        for path in &linked {
            if let Some(relative) = user.in_home(path) {
                create_if_absent(&relative, &|link| symlink(path, link))?;
            }
        }
        for (name, relative) in CACHES {
            create_if_absent(relative.as_ref(), &|link| symlink(caches.join(name), link))?;
        }

        let read = |relative: &str| settings::read(&user.resolve(&format!("~/{relative}"))?);
        for (relative, tool) in settings::COPIED_FILES {
            if let Some(copy) = read(relative).map(|text| tool.confined_copy(&text)) {
                create_if_absent(relative.as_ref(), &|file| fs::write(file, &copy))?;
            }
        }
        for (outside, text) in self.outside_settings() {
            let copy = outside.tool.confined_copy(&text);
            create_if_absent(outside.copy.as_ref(), &|file| fs::write(file, &copy))?;
        }
        let git = match user.path("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![settings::read(&file)],
            None => vec![read(".config/git/config"), read(".gitconfig")],
        };
        let git: String =
            git.iter().flatten().map(|it| settings::harmless_git_config(it)).collect();
        create_if_absent(".gitconfig".as_ref(), &|file| fs::write(file, &git))
    }

    /// The settings outside the home folder that are copied, each with its text.
    fn outside_settings(&self) -> impl Iterator<Item = (&'static OutsideFile, String)> {
        settings::OUTSIDE_FILES.iter().filter_map(|outside| {
            let file = self.user.resolve_all(outside.places).find(|file| file.is_file())?;
            if settings::is_granted(self.grants, &file) {
                return None;
            }
            Some((outside, settings::read(&file)?))
        })
    }

    fn variables(
        &self,
        home: &Path,
        caches: &Path,
        rules: &Rules,
    ) -> Vec<(&'static str, Option<OsString>)> {
        let Self { user, temporary, .. } = *self;
        let moved =
            CACHE_VARIABLES.iter().map(|(name, cache)| (*name, Some(caches.join(cache).into())));
        let mut variables: Vec<_> =
            moved.chain(UNSET_VARIABLES.iter().map(|name| (*name, None))).collect();
        // A cache that the user has granted stays where it is.
        variables.retain(|(name, _)| {
            !user.path(name).is_some_and(|path| rules.allow(&real(&path), Right::Write))
        });

        let existing = |place| user.resolve(place).filter(|path| path.exists());
        let tree = self.permissions.writable.first().or(self.permissions.readable.first());
        let has_secret =
            user.resolve_all(SYSTEM_GIT_CONFIGS).any(|it| settings::may_hold_secret(&it));
        let skip_system_git_config = if has_secret { Some("1".into()) } else { None };
        let poetry_environments =
            if self.in_checkout { existing("~/.cache/pypoetry/virtualenvs") } else { None };
        let set = [
            ("HOME", Some(home.to_owned())),
            ("TMPDIR", Some(temporary.to_owned())),
            ("XDG_RUNTIME_DIR", Some(temporary.to_owned())),
            ("CLAUDE_CODE_TMPDIR", Some(temporary.to_owned())),
            ("GIT_CONFIG_NOSYSTEM", skip_system_git_config),
            ("RUSTUP_HOME", existing("~/.rustup")),
            // The user's own server would compile outside the sandbox.
            ("SCCACHE_SERVER_UDS", Some(temporary.join("sccache"))),
            ("MISE_SHARED_INSTALL_DIRS", existing("~/.local/share/mise/installs")),
            ("MISE_TRUSTED_CONFIG_PATHS", tree.cloned()),
            ("MISE_CEILING_PATHS", tree.and_then(|tree| Some(tree.parent()?.to_owned()))),
            ("POETRY_VIRTUALENVS_PATH", poetry_environments),
            ("GEM_PATH", toolchains::gem_path(user)),
            // Composer would end a script, such as the tests, after five minutes.
            ("COMPOSER_PROCESS_TIMEOUT", Some("0".into())),
        ];
        variables.extend(set.into_iter().filter_map(|(name, it)| Some((name, Some(it?.into())))));
        for (outside, _) in self.outside_settings() {
            let (name, path) = outside.found_by;
            variables.push((name, Some(home.join(path).into())));
        }
        for (name, index) in private_indexes::variables(user, self.grants) {
            variables.push((name, Some(index.into())));
        }
        let mut add_options = |name, ours: &str| {
            let passes =
                |value: &&str| is_harmless(name, value) || is_named(&self.grants.variables, name);
            let original = user.variable(name).filter(passes).unwrap_or_default();
            variables.push((name, Some(format!("{original} {ours}").trim_start().into())));
        };
        // Java ignores HOME and TMPDIR.
        let home = home.display();
        let temporary = temporary.display();
        let java = format!(r#""-Duser.home={home}" "-Djava.io.tmpdir={temporary}""#);
        add_options("JAVA_TOOL_OPTIONS", &java);
        // In the sandbox root cannot change a file's owner, which tar would try to do.
        if rustix::process::geteuid().is_root() {
            add_options("TAR_OPTIONS", "--no-same-owner");
        }
        variables
    }
}

impl Home {
    pub(super) fn set_variable(&mut self, name: &'static str, value: OsString) {
        self.variables.push((name, Some(value)));
    }

    pub(super) fn apply(&self, env: &mut Environment) -> io::Result<()> {
        for (name, value) in &self.variables {
            match value {
                Some(value) => env.insert(name.into(), value.clone()),
                None => env.remove(OsStr::new(name)),
            };
        }
        self.cached_settings.reset()
    }
}
