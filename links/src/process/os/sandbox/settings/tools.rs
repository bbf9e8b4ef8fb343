//! The settings of each build tool that are known to hold no credential.
//!
//! A key is written as a dotted path. A name that starts or ends with `*` matches any start or
//! ending, and a last name of `**` matches all that is beneath. Lists add nothing to a path.

use std::path::Path;

use super::format::Format;

pub(in super::super) struct Tool {
    pub(super) format: Format,
    /// Separated by white space.
    harmless_keys: &'static str,
}

impl Tool {
    /// The tool that reads `file`, if it is one of the known settings files.
    pub fn of_file(file: &Path) -> Option<&'static Self> {
        let copied = COPIED_FILES.iter();
        let mut known = copied.chain(OTHER_FILES);
        known.find(|(name, _)| file.ends_with(name)).map(|(_, tool)| *tool)
    }

    /// Settings that make the tool fail, for a file that cannot be parsed. With no file at all it
    /// would go to the public registry.
    pub(super) fn failing_settings(&self) -> &'static str {
        match self.format {
            // npm, yarn and Go pass over a line that they do not understand.
            Format::Ini => {
                "registry=https://unreadable-settings.invalid/\n\
                 GOPROXY=https://unreadable-settings.invalid/\n"
            }
            Format::YarnClassic => "registry \"https://unreadable-settings.invalid/\"\n",
            Format::FlatYaml => "BUNDLE_MIRROR__ALL: \"https://unreadable-settings.invalid/\"\n",
            Format::Toml
            | Format::Yaml
            | Format::Xml
            | Format::IniWithContinuations
            | Format::ToolVersions => "{ Rituals cannot parse the original of this file\n",
        }
    }

    pub(super) fn is_harmless_key(&self, path: &[String]) -> bool {
        self.harmless_keys.split_whitespace().any(|pattern| matches_path(pattern, path))
    }
}

fn matches_path(pattern: &str, path: &[String]) -> bool {
    let mut names = path.iter();
    for wanted in pattern.split('.') {
        if wanted == "**" {
            return true;
        }
        if !names.next().is_some_and(|name| matches_name(wanted, name)) {
            return false;
        }
    }
    names.next().is_none()
}

/// npm and pip take `_` and `-` for the same character.
fn matches_name(pattern: &str, name: &str) -> bool {
    let name = name.replace('_', "-");
    match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    }
}

/// Paths from the home folder. The settings of cargo and Gradle are copied separately, before each
/// program.
pub(in super::super) const COPIED_FILES: &[(&str, &Tool)] = &[
    (".bundle/config", &BUNDLER),
    (".composer/config.json", &COMPOSER),
    (".config/composer/config.json", &COMPOSER),
    (".config/go/env", &GO),
    (".config/mise/config.toml", &MISE),
    (".config/pdm/config.toml", &PDM),
    (".config/pip/pip.conf", &PIP),
    (".config/pnpm/rc", &NPM),
    (".config/pypoetry/config.toml", &POETRY),
    (".config/uv/uv.toml", &UV),
    (".m2/settings.xml", &MAVEN),
    (".npmrc", &NPM),
    (".nuget/NuGet/NuGet.Config", &NUGET),
    (".pip/pip.conf", &PIP),
    (".tool-versions", &TOOL_VERSIONS),
    (".yarnrc", &YARN_CLASSIC),
    (".yarnrc.yml", &YARN),
    ("Library/Application Support/go/env", &GO),
    ("Library/Application Support/pip/pip.conf", &PIP),
    ("Library/Application Support/pypoetry/config.toml", &POETRY),
    ("Library/Preferences/pnpm/rc", &NPM),
];

/// Settings outside the home folder. pip and npm pass over a file that is closed, and would then go
/// to the public registry, so a variable leads them to a copy.
pub(in super::super) struct OutsideFile {
    /// The first of these that exists.
    pub places: &'static [&'static str],
    pub tool: &'static Tool,
    /// The copy's path, from the sandbox's home folder.
    pub copy: &'static str,
    /// The variable, and the path that it is to name.
    pub found_by: (&'static str, &'static str),
}

pub(in super::super) const OUTSIDE_FILES: &[OutsideFile] = &[
    OutsideFile {
        places: &["/etc/pip.conf", "/etc/xdg/pip/pip.conf"],
        tool: &PIP,
        copy: ".settings/pip/pip.conf",
        found_by: ("XDG_CONFIG_DIRS", ".settings"),
    },
    OutsideFile {
        places: &["/etc/xdg/uv/uv.toml", "/etc/uv/uv.toml"],
        tool: &UV,
        copy: ".settings/uv/uv.toml",
        found_by: ("XDG_CONFIG_DIRS", ".settings"),
    },
    OutsideFile {
        places: &["$PIP_CONFIG_FILE"],
        tool: &PIP,
        copy: ".settings/pip.conf",
        found_by: ("PIP_CONFIG_FILE", ".settings/pip.conf"),
    },
    OutsideFile {
        places: &["$UV_CONFIG_FILE"],
        tool: &UV,
        copy: ".settings/uv.toml",
        found_by: ("UV_CONFIG_FILE", ".settings/uv.toml"),
    },
    OutsideFile {
        places: &["$NPM_CONFIG_GLOBALCONFIG", "$npm_config_globalconfig", "/etc/npmrc"],
        tool: &NPM,
        copy: ".settings/npmrc",
        found_by: ("NPM_CONFIG_GLOBALCONFIG", ".settings/npmrc"),
    },
];

const OTHER_FILES: &[(&str, &Tool)] = &[
    (".cargo/config", &CARGO),
    (".cargo/config.toml", &CARGO),
    (".gradle/gradle.properties", &GRADLE),
    ("etc/npmrc", &NPM),
    ("etc/pip.conf", &PIP),
    ("pip/pip.conf", &PIP),
    ("uv/uv.toml", &UV),
];

const BUNDLER: Tool = Tool {
    format: Format::FlatYaml,
    harmless_keys: "BUNDLE-BUILD--* BUNDLE-FORCE-RUBY-PLATFORM BUNDLE-JOBS BUNDLE-MIRROR--* \
        BUNDLE-RETRY BUNDLE-SSL-CA-CERT BUNDLE-TIMEOUT",
};

pub(in super::super) const CARGO: Tool = Tool {
    format: Format::Toml,
    harmless_keys: "alias.* build.** cache.** cargo-new.* doc.browser env.* env.*.force \
        env.*.relative env.*.value future-incompat-report.frequency http.cainfo http.check-revoke \
        http.debug http.low-speed-limit http.multiplexing http.proxy http.proxy-cainfo \
        http.ssl-version.** http.timeout http.user-agent install.root net.git-fetch-with-cli \
        net.offline net.retry net.ssh.known-hosts patch.** paths profile.** \
        registries.*.credential-provider registries.*.index registries.*.protocol registry.default \
        registry.global-credential-providers resolver.* source.*.branch source.*.directory \
        source.*.git source.*.local-registry source.*.registry source.*.replace-with source.*.rev \
        source.*.tag target.** term.** unstable.**",
};

const COMPOSER: Tool = Tool {
    format: Format::Yaml,
    harmless_keys: "config.cafile config.capath config.secure-http repositories.packagist* \
        repositories.type repositories.url repositories.*.type repositories.*.url",
};

pub(super) const GO: Tool = Tool {
    format: Format::Ini,
    harmless_keys: "AR CC CGO-*FLAGS CGO-ENABLED CXX GO111MODULE GOAMD64 GOARCH GOARM GOARM64 \
        GODEBUG GOEXPERIMENT GOFLAGS GOINSECURE GONOPROXY GONOSUMDB GOOS GOPRIVATE GOPROXY GOROOT \
        GOSUMDB GOTOOLCHAIN GOVCS GOWORK PKG-CONFIG",
};

pub(in super::super) const GRADLE: Tool = Tool {
    format: Format::Ini,
    harmless_keys: "org*caching org*configuration-cache org*console org*daemon org*home \
        org*jvmargs org*parallel org*max systemProp*ProxyHosts systemProp*proxyHost \
        systemProp*proxyPort",
};

const MAVEN: Tool = Tool {
    format: Format::Xml,
    harmless_keys: "settings.activeProfiles.* settings.mirrors.mirror.* settings.offline \
        settings.pluginGroups.* settings.profiles.profile.activation.** \
        settings.profiles.profile.id settings.profiles.profile.pluginRepositories.** \
        settings.profiles.profile.repositories.** settings.proxies.proxy.active \
        settings.proxies.proxy.host settings.proxies.proxy.id settings.proxies.proxy.nonProxyHosts \
        settings.proxies.proxy.port settings.proxies.proxy.protocol",
};

const MISE: Tool = Tool {
    format: Format::Toml,
    harmless_keys: "alias.*.versions.* env.* min-version plugins.* settings.all-compile \
        settings.auto-install settings.disable-backends settings.disable-tools \
        settings.experimental settings.idiomatic-version-file-enable-tools settings.jobs \
        settings.legacy-version-file settings.lockfile settings.not-found-auto-install \
        settings.offline settings.*.compile settings.*.mirror-url settings.python.uv-venv-auto \
        tools.* tools.*.version",
};

pub(super) const NPM: Tool = Tool {
    format: Format::Ini,
    harmless_keys: "@*:registry always-auth audit audit-level auto-install-peers before ca cafile \
        color email engine-strict fetch-retries fetch-retry-* fetch-timeout fund https-proxy \
        ignore-scripts include init-* install-links install-strategy legacy-peer-deps \
        lockfile-version loglevel maxsockets min-release-age minimum-release-age no-proxy \
        node-linker noproxy offline omit package-lock prefer-offline prefer-online prefix progress \
        proxy registry replace-registry-host resolution-mode save save-exact save-prefix \
        script-shell shamefully-hoist strict-peer-dependencies strict-peer-deps strict-ssl \
        update-notifier arch cache devdir disturl libc nodedir platform python runtime target \
        target-arch",
};

const NUGET: Tool = Tool {
    format: Format::Xml,
    harmless_keys: "configuration.disabledPackageSources.** configuration.packageSourceMapping.** \
        configuration.packageSources.**",
};

const PDM: Tool = Tool {
    format: Format::Toml,
    harmless_keys: "pypi.ca-certs pypi.ignore-stored-index pypi.url pypi.verify-ssl pypi.*.ca-certs \
        pypi.*.type pypi.*.url pypi.*.verify-ssl request-timeout strategy.*",
};

pub(super) const PIP: Tool = Tool {
    format: Format::IniWithContinuations,
    harmless_keys: "*.break-system-packages *.cert *.constraint *.default-timeout \
        *.disable-pip-version-check *.extra-index-url *.find-links *.index *.index-url *.no-binary \
        *.no-build-isolation *.no-cache-dir *.no-index *.only-binary *.pre *.prefer-binary \
        *.progress-bar *.proxy *.require-virtualenv *.retries *.root-user-action *.timeout \
        *.trusted-host *.user",
};

const POETRY: Tool = Tool {
    format: Format::Toml,
    harmless_keys: "certificates.*.cert installer.max-workers installer.no-binary \
        installer.only-binary installer.parallel installer.re-resolve keyring.enabled \
        repositories.*.url requests.max-retries solver.lazy-wheel system-git-client virtualenvs.**",
};

/// Each key is a tool's name, and each value its versions.
const TOOL_VERSIONS: Tool = Tool { format: Format::ToolVersions, harmless_keys: "*" };

pub(super) const UV: Tool = Tool {
    format: Format::Toml,
    harmless_keys: "allow-insecure-host compile-bytecode concurrent-* exclude-newer \
        extra-index-url find-links index-strategy index-url index.authenticate index.default \
        index.explicit index.format index.name index.publish-url index.url link-mode native-tls \
        no-binary no-build no-cache no-index offline pip.extra-index-url pip.find-links \
        pip.index-url pip.system prerelease preview python-downloads python-install-mirror \
        python-preference required-version resolution system-certs",
};

const YARN: Tool = Tool {
    format: Format::Yaml,
    harmless_keys: "cacheFolder caFilePath checksumBehavior compressionLevel \
        defaultSemverRangePrefix enableColors enableGlobalCache enableHardenedMode \
        enableImmutableInstalls enableInlineBuilds enableMirror enableNetwork enableProgressBars \
        enableScripts enableStrictSsl enableTelemetry globalFolder httpProxy httpRetry \
        httpsCaFilePath httpsProxy httpTimeout logFilters.* networkConcurrency nmHoistingLimits \
        nmMode nodeLinker npmAlwaysAuth npmMinimalAgeGate npmPublishRegistry \
        npmRegistries.*.npmAlwaysAuth npmRegistryServer npmScopes.*.npmAlwaysAuth \
        npmScopes.*.npmPublishRegistry npmScopes.*.npmRegistryServer packageExtensions.** \
        plugins.path plugins.spec pnpMode supportedArchitectures.* unsafeHttpWhitelist yarnPath",
};

const YARN_CLASSIC: Tool = Tool {
    format: Format::YarnClassic,
    harmless_keys: "@*:registry --*frozen-lockfile --*ignore-engines always-auth cafile \
        child-concurrency disable-self-update-check email emoji https-proxy ignore-engines \
        ignore-optional ignore-scripts init-* lastUpdateCheck network-concurrency network-timeout \
        no-progress prefix proxy registry save-exact save-prefix strict-ssl username \
        workspaces-experimental yarn-offline-mirror yarn-offline-mirror-pruning yarn-path",
};
