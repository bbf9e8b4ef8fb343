//! docs/commands.md, which is made of what the binary prints.

use super::{keep, printed};

const OPENING: &str = "\
<!-- Generated: UPDATE_DOCS=1 cargo test --workspace --test quick -- docs:: -->

# Commands

To look up a command, run `rituals help COMMAND`. To see a ritual's flags and steps, run
`rituals show RITUAL`. This page holds what they print for every command and built-in ritual.
";

fn section(heading: &str, text: &str) -> String {
    format!("\n{heading}\n\n```text\n{}\n```\n", text.trim_end())
}

#[test]
fn the_command_reference_is_what_the_binary_prints() {
    let overview = printed("-h");
    let mut page = OPENING.to_owned() + &section("## `rituals`", &overview);
    let listed = overview.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap();
    let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !matches!(*name, "" | "help")) {
        let help = printed(&format!("help {name}"));
        let mut parts = help.split("\n\n").collect::<Vec<_>>();
        // The overview has these. A heading is the only line that is not indented.
        let start = parts.iter().position(|part| part.starts_with("Options of every command"));
        let start = start.unwrap();
        let more = parts[start + 1..].iter().take_while(|part| part.starts_with(' ')).count();
        parts.drain(start..=start + more);
        page += &section(&format!("### `{name}`"), &parts.join("\n\n"));
    }
    page += "\n## Built-in rituals\n";
    page += &section("`rituals list` prints:", &printed("list"));
    for listing in rituals::built_in().all() {
        let shown = printed(&format!("show {}", listing.name));
        let steps = shown.split_once("\nSteps").unwrap().1;
        assert!(steps.lines().all(|line| line.chars().count() <= 80), "{steps}");
        page += &section(&format!("### `{}`", listing.name), &shown);
    }
    keep("docs/commands.md", &page);
}
