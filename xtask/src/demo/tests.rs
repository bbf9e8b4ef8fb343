use std::env;

use super::*;

/// What cargo needs to be found and to link. The rest of the machine's environment stays out.
const TOOLCHAIN: [&str; 6] = ["PATH", "CARGO_HOME", "RUSTUP_", "NIX_", "SDKROOT", "TMPDIR"];

/// The closing report, without commit ids.
fn report(text: &str) -> Vec<&str> {
    let lines = text.lines().skip_while(|line| !line.starts_with("3 pull requests on "));
    let lines = lines.take_while(|line| !["", "```"].contains(line));
    lines.map(|line| line.split_once("now at ").map_or(line, |(before, _)| before)).collect()
}

#[test]
fn the_demo_heals_two_branches_and_reports_as_the_readme_shows() {
    let folder = tempfile::tempdir().unwrap();
    let shop = Repository::build(folder.path()).unwrap();
    let mut heal = heal(&cargo::build_binary().unwrap(), folder.path(), false);
    for (name, _) in env::vars_os() {
        let is_set = heal.get_envs().any(|(set, _)| set == name);
        if !is_set && !TOOLCHAIN.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            heal.env_remove(name);
        }
    }

    let output = heal.env("HOME", folder.path().join("home")).output().unwrap();

    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && printed.contains("2 healed, 1 healthy"), "{printed}");
    assert_eq!(report(&printed), report(include_str!("../../../README.md")));
    for (branch, line) in [("discounts", "(100 - percent)"), ("dollars", "item.trim(), cents / ")] {
        shop.git(&["grep", "--quiet", "--fixed-strings", line, branch]).unwrap();
    }
}
