//! Keeps only the harmless settings of a build tool.

use std::sync::LazyLock;

use pacts::process::is_withheld;
use regex::Regex;
use serde_json::Value;

use super::{super::pattern, format::Table, login, tools::Tool};

/// `user:password@host`, with or without a scheme; a URL's query; or a secret among flags.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?ix)
          (^|[\s,|="']|://) [^\s/@:]* : [^\s/@] ([^\s@]*[^\s/@])? @
        | ://\S*\?
        | (token|password|secret) \s* =
        | --(token|password)"#,
    )
});
/// A setting that is commented out, with its name.
static COMMENTED_SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"[#;]\W*(\S+?)\s*[=:]\s"));

impl Tool {
    /// A file with only the harmless settings of `text`. `None` if `text` cannot be parsed.
    pub(in super::super) fn harmless_copy(&self, text: &str) -> Option<String> {
        let mut table = self.format.parse(text)?;
        self.filter_table(&mut table, &mut Vec::new());
        self.format.write(&table)
    }

    /// The file that a confined program gets in place of `text`.
    pub(in super::super) fn confined_copy(&self, text: &str) -> String {
        self.harmless_copy(text).unwrap_or_else(|| self.failing_settings().to_owned())
    }

    /// Whether a confined program may read `text` as it is, comments included.
    pub(super) fn is_wholly_harmless(&self, text: &str) -> bool {
        let Some(original) = self.format.parse(text) else { return false };
        let mut filtered = original.clone();
        self.filter_table(&mut filtered, &mut Vec::new());
        filtered == original && !text.lines().any(has_credential_outside_settings)
    }

    fn filter_table(&self, table: &mut Table, path: &mut Vec<String>) {
        table.retain(|name, value| {
            // The user chooses the names under `env`, so the rule for variables applies to them.
            let is_secret_variable = *path == ["env"] && is_withheld(name, "");
            if is_secret_variable || has_credential(name) {
                return false;
            }
            path.push(name.clone());
            let is_kept = self.filter_value(value, path);
            path.pop();
            is_kept
        });
    }

    /// Removes what is not harmless from `value`, and returns whether the rest is to be kept.
    fn filter_value(&self, value: &mut Value, path: &mut Vec<String>) -> bool {
        match value {
            Value::Object(table) if table.is_empty() => true,
            Value::Object(table) => {
                self.filter_table(table, path);
                !table.is_empty()
            }
            Value::Array(items) if items.is_empty() => self.is_harmless_key(path),
            Value::Array(items) => {
                // An index without its URL would not be valid.
                items.retain_mut(|item| {
                    let has_url = item.get("url").is_some();
                    self.filter_value(item, path) && item.get("url").is_some() == has_url
                });
                !items.is_empty()
            }
            Value::String(text) => {
                // A variable of the user's own is no registry, so a part of it would be of no use.
                if has_credential(text) && path.first().is_none_or(|table| table != "env") {
                    *text = login::removed_from(text);
                }
                self.is_harmless_key(path) && !has_credential(text)
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => self.is_harmless_key(path),
        }
    }
}

fn has_credential(text: &str) -> bool {
    is_withheld("", text) || CREDENTIAL.is_match(text)
}

/// Parsing drops comments, and a setting that a later one replaces.
fn has_credential_outside_settings(line: &str) -> bool {
    let line = line.replace('=', "= ") + " ";
    let mut names = COMMENTED_SETTING.captures_iter(&line).map(|found| found[1].to_lowercase());
    has_credential(&line) || names.any(|name| name.contains("authident") || is_withheld(&name, ""))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const YARN: &str = ".yarnrc.yml";
    const PIP: &str = ".pip/pip.conf";
    const CARGO: &str = ".cargo/config.toml";
    const MAVEN: &str = ".m2/settings.xml";
    const NUGET: &str = ".nuget/NuGet/NuGet.Config";
    const UV: &str = ".config/uv/uv.toml";

    fn tool(file: &str) -> &'static Tool {
        Tool::of_file(Path::new(file)).unwrap()
    }

    #[test]
    fn no_way_to_write_a_credential_reaches_the_copy_or_leaves_the_original_open() {
        for (file, text) in [
            (YARN, "npmAuthIdent: \"alice:hush\"\n"),
            (YARN, "npmAuthToken:\n  hush\n"),
            (YARN, "npmAuthToken: >-\n  hush\n"),
            (YARN, "npmScopes: {a: {npmAuthIdent: hush, npmAlwaysAuth: true}}\n"),
            (YARN, "httpProxy: \"http://alice:\\\n  hush@proxy.test\"\n"),
            (YARN, "aSettingOfTomorrow: hush\n"),
            (YARN, "# npmAuthIdent: hush\n"),
            (YARN, "# npmAuthToken:\n#   hush\n"),
            (YARN, "nodeLinker: [hush\n"),
            (".yarnrc", "\"//registry.test/:_authToken\" \"hush\"\n"),
            (".yarnrc", "otp hush\n"),
            (".npmrc", "//registry.test/:_authToken=\nhush\n"),
            (".npmrc", "; //registry.test/:_auth=hush\n"),
            (".npmrc", "registry=https://alice:hush#1@registry.test/\n"),
            (".npmrc", "registry=https://hush@registry.test/\nregistry=https://registry.test/\n"),
            (".npmrc", "registry=https://registry.test/?key=hush\n"),
            (PIP, "[global]\nextra-index-url =\n  https://a.test\n  https://me:hush@b.test\n"),
            (PIP, "[global]\nproxy = alice:hush@proxy.test:80\n"),
            (PIP, "[global]\nindex-url = https://alice:hush/1@pypi.test\n"),
            (CARGO, "[registries.a]\ntoken = '''\nhush'''\n"),
            (CARGO, "[env]\nAPI_TOKEN = { value = 'hush' }\n"),
            (CARGO, "[alias]\nship = 'publish --token hush'\n"),
            (CARGO, "[patch.'https://hush@git.test/a']\na = { path = 'a' }\n"),
            (UV, "[[index]]\nname = 'a'\nurl = 'https://me:hush@pypi.test'\n"),
            (".config/pypoetry/config.toml", "[http-basic.a]\nusername = 'hush'\n"),
            (".config/mise/config.toml", "[tools]\na = { version = '1', header = 'hush' }\n"),
            (".config/go/env", "GOPROXY=https://a.test,https://me:hush@b.test\nGOAUTH=echo hush\n"),
            (
                MAVEN,
                "<settings><servers><server><password>hush</password></server></servers></settings>",
            ),
            (
                NUGET,
                r#"<configuration><apikeys><add key="a" value="hush"/></apikeys></configuration>"#,
            ),
            (".bundle/config", "BUNDLE_GEMS__A__TEST: \"hush\"\n"),
            (".config/composer/config.json", r#"{"config": {"bearer": {"a.test": "hush"}}}"#),
            (".config/pdm/config.toml", "[pypi]\npassword = 'hush'\n"),
            (".gradle/gradle.properties", "org.gradle.project.signingKey=hush\nmavenUser=hush\n"),
            (".tool-versions", "node https://me:hush@node.test\n"),
        ] {
            let copy = tool(file).harmless_copy(text).unwrap_or_default();
            assert!(!copy.contains("hush"), "{file}: {copy}");
            assert!(!tool(file).is_wholly_harmless(text), "{file}: {text}");
        }
    }

    #[test]
    fn harmless_settings_are_copied_whole_and_leave_the_original_open() {
        for (file, text) in [
            (YARN, "{\n  \"enableTelemetry\": false\n}"),
            (".yarnrc", "lastUpdateCheck 17\nregistry \"https://a.test/\"\n"),
            (".npmrc", "@auth:registry=https://a.test:8080/@auth\nfund=false\n"),
            (PIP, "[global]\nextra-index-url=https://a.test\n    https://b.test\ntimeout=9\n"),
            (CARGO, "[target.\"cfg(unix)\"]\nrustflags = [\"-C\", \"opt-level=1\"]\n"),
            (CARGO, "[env]\nWORD = \"plain\"\n"),
            (UV, "[[index]]\nname = \"a\"\nurl = \"https://a.test\"\n"),
            (".config/go/env", "GOFLAGS=-mod=mod\nGOPROXY=https://a.test,direct\n"),
            (".tool-versions", "python 3.13.1 3.12.8\n"),
        ] {
            assert_eq!(tool(file).harmless_copy(text).as_deref(), Some(text), "{file}");
            assert!(tool(file).is_wholly_harmless(text), "{file}: {text}");
        }
    }

    #[test]
    fn a_mirror_with_a_login_stays_the_mirror() {
        let maven = "<settings><mirrors><mirror><url>URL</url></mirror><mirror><id>a&amp;b</id>\
                     </mirror></mirrors></settings>";
        let nuget = r#"<configuration><packageSources><clear></clear><add key="a" value="URL"></add></packageSources></configuration>"#;
        for (file, text) in [
            (UV, "index-url = \"URL\"\n"),
            (UV, "[[index]]\ndefault = true\nname = \"a\"\nurl = \"URL\"\n"),
            (PIP, "[global]\nindex-url=URL\n"),
            (".npmrc", "registry=URL\n"),
            (".config/go/env", "GOPROXY=URL,direct\n"),
            (".bundle/config", "BUNDLE_MIRROR__ALL: \"URL\"\n"),
            (MAVEN, maven),
            (NUGET, nuget),
        ] {
            let copy = tool(file).harmless_copy(&text.replace("URL", "https://me:hush@a.test/x"));
            assert_eq!(copy.unwrap(), text.replace("URL", "https://a.test/x"));
        }
    }

    #[test]
    fn the_settings_beside_a_credential_are_kept() {
        let text =
            "npmScopes:\n  a:\n    npmAuthIdent: me:hush\n    npmRegistryServer: https://a.test\n";
        let copy: Value = serde_json::from_str(&tool(YARN).harmless_copy(text).unwrap()).unwrap();
        let kept = serde_json::json!({"npmScopes": {"a": {"npmRegistryServer": "https://a.test"}}});
        assert_eq!(copy, kept);
    }
}
