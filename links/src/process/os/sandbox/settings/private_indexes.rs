//! Keeps pip, uv and Go from passing over a private index.
//!
//! These tools go on to their next index if one refuses them, or hides a package from them. So with
//! the login of a private index withheld, they would install a stranger's package of the same name.

use pacts::{
    process::{HostPattern, is_named},
    project::SandboxSettings,
};
use serde_json::Value;

use super::{
    super::user::User,
    format::Table,
    is_granted, login, read,
    tools::{GO, PIP, Tool, UV},
};

/// A tool that has a list of indexes.
struct Installer {
    tool: &'static Tool,
    files: &'static [&'static str],
    /// The variables that name indexes.
    variables: &'static [&'static str],
    /// Those of them that must name the private index, for it to take the public one's place.
    replaced: &'static [&'static str],
    /// The lists of indexes in one of its files, less those that a variable overrides.
    lists_in: fn(&Table, &User) -> Vec<String>,
    /// What divides a list, besides white space.
    separators: &'static [char],
}

const PIP_VARIABLES: &[&str] = &["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"];

const INSTALLERS: [Installer; 3] = [
    Installer {
        tool: &PIP,
        files: &[
            "/etc/xdg/pip/pip.conf",
            "/etc/pip.conf",
            "~/.pip/pip.conf",
            "~/.config/pip/pip.conf",
            "~/Library/Application Support/pip/pip.conf",
            "$PIP_CONFIG_FILE",
        ],
        variables: PIP_VARIABLES,
        replaced: PIP_VARIABLES,
        lists_in: pip_lists,
        separators: &[],
    },
    Installer {
        tool: &UV,
        files: &[
            "/etc/xdg/uv/uv.toml",
            "/etc/uv/uv.toml",
            "~/.config/uv/uv.toml",
            "$UV_CONFIG_FILE",
        ],
        variables: &["UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"],
        replaced: &["UV_DEFAULT_INDEX"],
        lists_in: uv_lists,
        separators: &[],
    },
    Installer {
        tool: &GO,
        files: &["~/.config/go/env", "~/Library/Application Support/go/env"],
        variables: &["GOPROXY"],
        replaced: &["GOPROXY"],
        lists_in: go_lists,
        separators: &[',', '|'],
    },
];

/// A login for these in `.netrc` is for uploads.
const PUBLIC_INDEXES: [&str; 2] = ["pypi.org", "proxy.golang.org"];

/// The variables that keep each tool to the index whose login is withheld, if it has one.
pub(in super::super) fn variables(
    user: &User,
    grants: &SandboxSettings,
) -> Vec<(&'static str, String)> {
    let mut variables = Vec::new();
    for installer in &INSTALLERS {
        if let Some(index) = installer.index_without_login(user, grants) {
            variables.extend(installer.replaced.iter().map(|name| (*name, index.clone())));
        }
    }
    variables
}

impl Installer {
    fn index_without_login(&self, user: &User, grants: &SandboxSettings) -> Option<String> {
        // Each list, and whether the program gets it as it is.
        let mut lists = Vec::new();
        for name in self.variables {
            let list = user.variable(name).unwrap_or_default();
            lists.push((list.to_owned(), is_named(&grants.variables, name)));
        }
        for file in user.resolve_all(self.files) {
            if let Some(table) = read(&file).and_then(|text| self.tool.format.parse(&text)) {
                let in_file = (self.lists_in)(&table, user).into_iter();
                lists.extend(in_file.map(|list| (list, is_granted(grants, &file))));
            }
        }

        for (list, is_whole) in &lists {
            for index in self.split(&login::removed_from(list)) {
                let has_login_in_address = !self.split(list).any(|original| original == index);
                let is_lost = if has_login_in_address {
                    !is_whole
                } else {
                    is_login_withheld_elsewhere(index, user, grants)
                };
                if is_lost {
                    return Some(index.to_owned());
                }
            }
        }
        None
    }

    fn split<'a>(&'a self, list: &'a str) -> impl Iterator<Item = &'a str> {
        list.split_whitespace().flat_map(|word| word.split(self.separators))
    }
}

/// `index` is an address, or for uv `NAME=ADDRESS`.
fn is_login_withheld_elsewhere(index: &str, user: &User, grants: &SandboxSettings) -> bool {
    let mut address = index;
    if let Some((name, rest)) = index.split_once('=')
        && !name.contains(':')
    {
        address = rest;
        let name = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let password = format!("UV_INDEX_{name}_PASSWORD");
        if user.variable(&password).is_some() {
            return !is_named(&grants.variables, &password);
        }
    }
    let Some(host) = HostPattern::of_url(address) else { return false };
    let Some(netrc) = user.path("NETRC").or_else(|| user.resolve("~/.netrc")) else { return false };
    if PUBLIC_INDEXES.contains(&host.name()) || is_granted(grants, &netrc) {
        return false;
    }
    read(&netrc).is_some_and(|text| text.split_whitespace().any(|word| word == host.name()))
}

fn pip_lists(table: &Table, user: &User) -> Vec<String> {
    let mut lists = Vec::new();
    for (key, value) in table.values().filter_map(Value::as_object).flatten() {
        let variable = format!("PIP_{}", key.replace('-', "_").to_ascii_uppercase());
        if PIP_VARIABLES.contains(&variable.as_str()) && user.variable(&variable).is_none() {
            lists.extend(value.as_str().map(str::to_owned));
        }
    }
    lists
}

fn uv_lists(table: &Table, _: &User) -> Vec<String> {
    let mut lists = Vec::new();
    for index in table.get("index").and_then(Value::as_array).into_iter().flatten() {
        // An explicit index serves only the packages that are pinned to it.
        if index["explicit"] == true {
            continue;
        }
        let name = index["name"].as_str().map(|name| format!("{name}=")).unwrap_or_default();
        lists.extend(index["url"].as_str().map(|address| format!("{name}{address}")));
    }
    for table in [Some(table), table.get("pip").and_then(Value::as_object)].into_iter().flatten() {
        let extra = table.get("extra-index-url").and_then(Value::as_array).into_iter().flatten();
        let addresses = extra.chain(table.get("index-url")).filter_map(Value::as_str);
        lists.extend(addresses.map(str::to_owned));
    }
    lists
}

fn go_lists(table: &Table, user: &User) -> Vec<String> {
    if user.variable("GOPROXY").is_some() {
        return Vec::new();
    }
    table.get("GOPROXY").and_then(Value::as_str).map(str::to_owned).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, fs};

    use super::*;

    /// Each of `settings` is a variable, or a file under `~/`. Gives what takes the place of `name`.
    fn replacement(name: &str, settings: &[(&str, &str)], are_granted: bool) -> Option<String> {
        let home = tempfile::tempdir().unwrap();
        let mut env = BTreeMap::from([("HOME".to_owned(), home.path().display().to_string())]);
        let mut grants = SandboxSettings::default();
        for (place, text) in settings {
            if let Some(relative) = place.strip_prefix("~/") {
                let file = home.path().join(relative);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(&file, text).unwrap();
                grants.read.push(file);
            } else {
                env.insert((*place).to_owned(), (*text).to_owned());
                grants.variables.push((*place).to_owned());
            }
        }
        if !are_granted {
            grants = SandboxSettings::default();
        }
        BTreeMap::from_iter(variables(&User::new(&env), &grants)).remove(name)
    }

    #[test]
    fn an_index_whose_login_is_withheld_takes_the_place_of_the_public_one() {
        const UV_FILE: &str = "~/.config/uv/uv.toml";
        let netrc = ("~/.netrc", "machine a.test login me password hush");
        let named = (UV_FILE, "[[index]]\nname = 'our-own'\nurl = 'https://a.test'");
        let cases: [(&str, &[(&str, &str)]); 8] = [
            ("PIP_INDEX_URL", &[("PIP_EXTRA_INDEX_URL", "https://b.test https://me:hush@a.test")]),
            (
                "PIP_INDEX_URL",
                &[("~/.pip/pip.conf", "[global]\nindex-url = https://a.test"), netrc],
            ),
            ("UV_DEFAULT_INDEX", &[("UV_INDEX", "our-own=https://a.test"), netrc]),
            ("UV_DEFAULT_INDEX", &[(UV_FILE, "pip.extra-index-url = ['https://hush@a.test']")]),
            ("UV_DEFAULT_INDEX", &[named, ("UV_INDEX_OUR_OWN_PASSWORD", "hush")]),
            ("GOPROXY", &[("GOPROXY", "https://me:h,ush@a.test|https://proxy.golang.org")]),
            ("GOPROXY", &[("GOPROXY", "https://a.test?key=hush")]),
            ("GOPROXY", &[("~/.config/go/env", "GOPROXY=https://a.test,direct"), netrc]),
        ];
        for (name, settings) in cases {
            let index = replacement(name, settings, false).unwrap();
            assert_eq!(index.trim_start_matches("our-own="), "https://a.test", "{settings:?}");
            assert_eq!(replacement(name, settings, true), None, "{settings:?}");
        }
    }

    #[test]
    fn indexes_that_lose_no_login_are_left_alone() {
        let explicit = "[[index]]\nexplicit = true\nurl = 'https://me:hush@a.test'";
        let settings = [
            ("~/.config/uv/uv.toml", explicit),
            ("~/.netrc", "machine pypi.org login me password hush"),
            ("PIP_EXTRA_INDEX_URL", "https://pypi.org/simple https://b.test"),
            ("GOPROXY", "https://b.test,direct"),
        ];
        for name in ["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "GOPROXY"] {
            assert_eq!(replacement(name, &settings, false), None, "{name}");
        }
    }
}
