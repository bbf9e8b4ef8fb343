//! The mirrors and the proxy that the user's tool settings name.
//!
//! A project's own settings do not count, since a branch can change them.

use std::sync::LazyLock;

use pacts::process::HostPattern;
use regex::Regex;

use super::super::{
    pattern,
    settings::{self, Tool},
    user::User,
};

/// Settings that confined programs use, besides those that are copied to their home.
const OTHER_FILES: &[&str] = &[
    "~/.cargo/config",
    "~/.cargo/config.toml",
    "~/.gradle/gradle.properties",
    "/etc/npmrc",
    "/etc/pip.conf",
];

/// Words in the names of the variables that say where packages and toolchains come from.
const MIRROR_WORDS: &[&str] = &[
    "DIST_SERVER",
    "DOWNLOAD_HOST",
    "FIND_LINKS",
    "GOPROXY",
    "GOSUMDB",
    "INDEX",
    "MIRROR",
    "PUB_HOSTED_URL",
    "PYPI",
    "REGISTR",
    "REPOSITORIES",
    "REPOURL",
];

static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i-u:https?)://[^ \t\r\n"'<>,|]+"#));

/// Not `GOPROXY`, which is a mirror.
static PROXY_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?im)^[ \t]*"?(?:https?[-_.]?)?proxy"?[ \t=:]+["']?([^ \t\r\n"']+[:.][^ \t\r\n"']+)"#,
    )
});

#[derive(Debug, Default, PartialEq)]
pub(in super::super) struct ToolSettings {
    pub mirrors: Vec<HostPattern>,
    /// With its login, if it has one.
    pub proxy: Option<String>,
}

impl ToolSettings {
    pub(in super::super) fn read(user: &User) -> Self {
        let mut found = Self::default();
        let copied = settings::COPIED_FILES.iter();
        let copied =
            copied.filter_map(|(file, tool)| Some((user.resolve(&format!("~/{file}"))?, *tool)));
        let others = OTHER_FILES
            .iter()
            .filter_map(|place| Some((user.resolve(place)?, Tool::of_file(place.as_ref())?)));
        let named = user.path("PIP_CONFIG_FILE").zip(Tool::of_file("etc/pip.conf".as_ref()));
        for (file, tool) in copied.chain(others).chain(named) {
            if let Some(text) = settings::read(&file) {
                found.add_file(&text, tool);
            }
        }
        for (name, value) in user.variables() {
            found.add_variable(&name.to_ascii_uppercase(), value);
        }
        found
    }

    fn add_file(&mut self, text: &str, tool: &Tool) {
        if let Some(setting) = PROXY_SETTING.captures(text) {
            self.proxy.get_or_insert(setting[1].to_owned());
        }
        // The copy has no comments, whose addresses are no mirrors.
        let copy = tool.harmless_copy(text).unwrap_or_default();
        // The user's proxy is no mirror either: it would lead anywhere.
        self.add_mirrors(&PROXY_SETTING.replace_all(&copy, ""));
    }

    fn add_variable(&mut self, name: &str, value: &str) {
        let is_tools = ["CARGO_HTTP_", "NPM_CONFIG_", "PIP_", "YARN_"];
        let is_tools = is_tools.iter().any(|prefix| name.starts_with(prefix));
        if is_tools && name.ends_with("_PROXY") && value.contains("://") {
            self.proxy = Some(value.to_owned());
        } else if MIRROR_WORDS.iter().any(|word| name.contains(word)) {
            self.add_mirrors(value);
        }
    }

    fn add_mirrors(&mut self, text: &str) {
        if text.contains("://") {
            self.mirrors
                .extend(URL.find_iter(text).filter_map(|it| HostPattern::of_url(it.as_str())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_are_found_and_a_proxy_or_a_comment_is_none() {
        let home = tempfile::tempdir().unwrap();
        for (file, text) in [
            (".npmrc", "\u{feff}# see https://docs.test/\r\nregistry=https://npm.test:8443/\r\n"),
            (".cargo/config.toml", "[http]\nproxy = 'http://me:pw@proxy.test:3128'\n"),
            (
                ".m2/settings.xml",
                "<settings><mirrors><mirror><url>https://maven.test</url></mirror></mirrors></settings>",
            ),
        ] {
            let file = home.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let env = [
            ("HOME", home.path().to_str().unwrap()),
            ("GOPROXY", "https://go.test,direct"),
            ("UV_DEFAULT_INDEX", "http://me:pw@127.0.0.1:3141/simple"),
            ("WEBHOOK", "https://hook.test"),
        ];
        let user = User::new(&env.map(|(name, value)| (name.into(), value.into())).into());
        let found = ToolSettings::read(&user);
        let mirrors = found.mirrors.iter().map(ToString::to_string);
        // This machine's own settings under /etc are read too.
        let mirrors: Vec<_> =
            mirrors.filter(|it| it.contains(".test") || it.ends_with(":3141")).collect();
        assert_eq!(mirrors, ["maven.test", "npm.test:8443", "go.test", "127.0.0.1:3141"]);
        assert_eq!(found.proxy.unwrap(), "http://me:pw@proxy.test:3128");
    }
}
