//! What each manager is given to start from. The end-to-end tests run the real managers on it.

use serde_json::{Value, json};

use super::*;

type Packages<'a> = &'a [(&'a str, &'a str)];

/// Each side moves one pin and adds one, and both move `c`.
const SIDES: [Packages; 3] = [
    &[("a", "1.0"), ("b", "1.0"), ("c", "1.0")],
    &[("a", "0.9"), ("b", "1.0"), ("c", "1.10"), ("x", "1.0")],
    &[("a", "1.0"), ("b", "1.1"), ("c", "1.9"), ("y", "1.0")],
];
const BOTH: Packages = &[("a", "0.9"), ("b", "1.1"), ("c", "1.10"), ("x", "1.0"), ("y", "1.0")];

fn united(manager: PackageManager, texts: [String; 3]) -> Option<String> {
    let [before, ours, theirs] = &texts;
    let lock = with_both_pins(manager, before, ours, theirs);
    let [before, ours, theirs] =
        &texts.map(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let from_windows = with_both_pins(manager, before, ours, theirs);
    assert_eq!(from_windows.map(|text| text.replace('\r', "")), lock);
    lock
}

fn lines(packages: Packages, line: impl Fn(&str, &str) -> String) -> String {
    packages.iter().map(|(name, version)| line(name, version)).collect()
}

#[test]
fn composer_gets_the_packages_of_both_lists() {
    let list = |packages: Packages| -> Value {
        packages
            .iter()
            .map(|(name, it)| json!({"name": name, "version": format!("v{it}")}))
            .collect()
    };
    let lock = |packages: Packages| json!({"content-hash": "1", "packages": list(&packages[..2]), "packages-dev": list(&packages[2..])});
    let lock = united(PackageManager::Composer, SIDES.map(|side| lock(side).to_string())).unwrap();
    let expected = json!({"content-hash": "", "packages": list(BOTH), "packages-dev": []});
    assert_eq!(serde_json::from_str::<Value>(&lock).unwrap(), expected);
}

#[test]
fn bun_gets_the_packages_and_the_requirements_of_both_sides() {
    let lock = |packages: Packages| {
        let pins =
            lines(packages, |name, version| format!("\"{name}\": [\"{name}@{version}\"],\n"));
        let needs: Vec<_> = packages.iter().copied().filter(|(name, _)| *name != "c").collect();
        let needs = lines(&needs, |name, version| format!("\"{name}\": \"^{version}\",\n"));
        format!(
            r#"{{"workspaces": {{"": {{"dependencies": {{{needs}}}}}}}, "packages": {{{pins}}}}}"#
        )
    };
    let read = |text: &str| {
        jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default()).unwrap()
    };
    assert_eq!(read(&united(PackageManager::Bun, SIDES.map(lock)).unwrap()), read(&lock(BOTH)));
}

#[test]
fn mix_gets_a_line_for_each_package() {
    let lock = |packages: Packages| {
        let pins =
            lines(packages, |name, it| format!("  \"{name}\": {{:hex, :{name}, \"{it}\", []}},\n"));
        format!("%{{\n{pins}}}\n")
    };
    assert_eq!(united(PackageManager::Mix, SIDES.map(lock)), Some(lock(BOTH)));
}

#[test]
fn bundler_gets_each_gem_with_its_platforms_and_needs() {
    let lock = |packages: Packages| {
        let gems = lines(packages, |name, it| {
            format!("    {name} ({it})\n      z\n    {name} ({it}-java)\n")
        });
        let needs = lines(packages, |name, _| format!("  {name}\n"));
        format!("DEPENDENCIES\n{needs}\nGEM\n  remote: r\n  specs:\n{gems}\n")
    };
    let expected = lock(BOTH).replace("\nGEM", "  no-such-gem\n\nGEM");
    assert_eq!(united(PackageManager::Bundle, SIDES.map(lock)), Some(expected));
}

#[test]
fn pdm_gets_the_groups_that_one_side_has_added() {
    let lock = |(groups, hash)| format!("[metadata]\ngroups = {groups}\ncontent_hash = {hash}\n");
    let texts = [("[1]", 1), ("[1, 2]", 2), ("[1]", 3)].map(lock);
    assert_eq!(united(PackageManager::Pdm, texts), Some(lock(("[1, 2]", 3))));
}

#[test]
fn a_revision_that_both_sides_have_moved_is_left_to_the_agent() {
    let locks = [
        (PackageManager::Mix, "%{\n  \"a\": {:git, \"r\", \"REV\", []},\n}\n"),
        (PackageManager::Bundle, "GIT\n  remote: r\n  revision: REV\n  specs:\n    a (1)\n"),
        (
            PackageManager::Composer,
            r#"{"packages": [{"name": "a", "version": "dev-main", "at": "REV"}]}"#,
        ),
    ];
    for (manager, lock) in locks {
        let at =
            |revisions: [&str; 3]| united(manager, revisions.map(|it| lock.replace("REV", it)));
        assert_eq!(at(["old", "ours", "theirs"]), None, "{manager}");
        assert!(at(["old", "ours", "old"]).is_some_and(|lock| lock.contains("ours")), "{manager}");
    }
}
