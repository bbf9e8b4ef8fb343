//! docs/configuration.md against the keys that the loader knows.

use pacts::{engine::Loaded, failure::Result};
use regex::Regex;
use tests::scratch::Scratch;

use super::read;

fn load(scratch: &Scratch, config: &str) -> Result<Loaded> {
    scratch.write("home/.config/vekna/config.toml", config);
    inits::config::load(&scratch.path("bin"), &scratch.env().into_iter().collect())
}

/// The keys at or below `path`, as the loader lists them when it meets one that it does not know.
fn keys(scratch: &Scratch, path: &str) -> Vec<String> {
    let hint = load(scratch, &format!("{path}0000 = 1")).err().and_then(|failure| failure.hint);
    match hint.as_deref().and_then(|hint| hint.strip_prefix("the keys here are ")) {
        Some(names) => {
            let names = names.split(", ").map(|name| name.trim_matches('`'));
            names.flat_map(|name| keys(scratch, &format!("{path}{name}."))).collect()
        }
        None => vec![path.trim_end_matches('.').to_owned()],
    }
}

#[test]
fn every_key_is_documented() {
    let page = read("docs/configuration.md");
    let mut keys = keys(&Scratch::default(), "");
    assert!(keys.iter().any(|key| key == "cabinet.agent.models.fix"), "{keys:?}");
    keys.retain(|key| {
        let forms = [format!("`{key}`"), format!("`{key}.<"), format!("`[{key}]`")];
        !forms.iter().any(|form| page.contains(form))
    });
    assert!(keys.is_empty(), "docs/configuration.md lacks {keys:?}");
}

#[test]
fn every_documented_key_exists_and_its_stated_default_changes_nothing() {
    let (scratch, page) = (Scratch::default(), read("docs/configuration.md"));
    let tables = page.split("\n## Switching from").next().unwrap();
    let (known, unset) = (keys(&scratch, ""), load(&scratch, "").unwrap().project);
    let (key, literal) = (r"^`(\w+(\.\w+)+)`$", r"^`([^`]+)`$");
    let [key, literal] = [key, literal].map(|pattern| Regex::new(pattern).unwrap());
    let mut defaults = 0;
    for row in tables.lines() {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let [_, first, .., default, _meaning, _] = cells[..] else { continue };
        let Some(key) = key.captures(first).map(|found| found[1].to_owned()) else { continue };
        assert!(known.contains(&key), "there is no key {key}");
        let Some(value) = literal.captures(default) else { continue };
        let set = |value: &str| load(&scratch, &format!("{key} = {value}"));
        let loaded = set(&value[1]).or_else(|_| set(&format!("'{}'", &value[1])));
        assert_eq!(loaded.unwrap().project, unset, "{key}");
        defaults += 1;
    }
    assert!(defaults > 10);
}
