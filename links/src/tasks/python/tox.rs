//! What tox does in the environment that runs a project's tests.

use std::path::Path;

use toml::Value;

use super::{super::manifest, project::ini};

#[derive(Default)]
pub(super) struct Tox {
    /// Requirements, and `-r FILE` for files of them.
    pub dependencies: Vec<String>,
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    pub commands: String,
    /// It sets the tests up in a way that running pytest alone would miss.
    pub has_set_up: bool,
}

impl Tox {
    pub fn read(folder: &Path, in_pyproject: Option<&Value>) -> Option<Self> {
        let legacy = in_pyproject.and_then(|tox| tox.get("legacy_tox_ini")?.as_str());
        let text = manifest::text(&folder.join("tox.ini"));
        if let Some(text) = text.as_deref().or(legacy).filter(|text| text.contains("[testenv")) {
            return Some(Self::from_ini(text).unwrap_or_default());
        }
        let own_file = manifest::toml(&folder.join("tox.toml"));
        Some(Self::from_toml(own_file.as_ref().or(in_pyproject)?.get("env_run_base")?))
    }

    fn from_ini(text: &str) -> Option<Self> {
        let ini = ini(text)?;
        let value = |key| ini.get("testenv", key).unwrap_or_default();
        let lines = |key| value(key).lines().filter_map(plain_line).collect::<Vec<_>>();
        let names = |key| lines(key).join(",").split(',').map(|it| it.trim().to_owned()).collect();
        let variables = value("setenv") + &value("set_env");
        Some(Self {
            dependencies: lines("deps"),
            extras: names("extras"),
            groups: names("dependency_groups"),
            commands: value("commands"),
            has_set_up: sets_up_tests(&variables),
        })
    }

    fn from_toml(environment: &Value) -> Self {
        let strings = |key| {
            let items = environment.get(key).and_then(Value::as_array).into_iter().flatten();
            items.filter_map(Value::as_str).filter_map(plain_line).collect()
        };
        let commands = environment.get("commands").map(manifest::strings).unwrap_or_default();
        Self {
            dependencies: strings("deps"),
            extras: strings("extras"),
            groups: strings("dependency_groups"),
            commands: commands.join(" "),
            has_set_up: environment.get("set_env").is_some_and(|it| sets_up_tests(&it.to_string())),
        }
    }
}

/// A line that holds in every environment that runs tests, and has nothing left to substitute.
fn plain_line(line: &str) -> Option<String> {
    let line = line.split(" #").next()?.trim();
    let line = line.replace("{toxinidir}/", "").replace("{tox_root}/", "");
    let line = match line.split_once(": ") {
        Some(("test" | "tests", rest)) => rest.trim(),
        Some(_) => return None,
        None => &line,
    };
    let is_plain = !line.is_empty() && !line.starts_with('#') && !line.contains('{');
    if is_plain { Some(line.to_owned()) } else { None }
}

fn sets_up_tests(variables: &str) -> bool {
    variables.contains("DJANGO_SETTINGS_MODULE")
}
