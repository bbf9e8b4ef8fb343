//! Mix's Elixir map, which has a line for each package.

use super::{Pin, Pins, numbers};

pub fn unite(texts: [&str; 3]) -> Option<String> {
    let [before, ours, theirs] = texts.map(read);
    let pins = [before?, ours?, theirs?];
    if super::is_contested(&pins) {
        return None;
    }
    let lines = super::unite(pins).into_values().map(|pin| format!("  {},\n", pin.entry));
    Some(format!("%{{\n{}}}\n", lines.collect::<String>()))
}

/// `None` if the file is not laid out as mix writes it.
fn read(text: &str) -> Option<Pins<&str>> {
    let lines = text.lines().map(str::trim);
    let mut pins = Pins::new();
    for line in lines.filter(|line| !matches!(*line, "" | "%{" | "}" | "%{}")) {
        let entry = line.trim_end_matches(',');
        let (name, source) = entry.strip_prefix('"')?.split_once("\": ")?;
        // `{:hex, :name, "1.2.3", …}`. A package from git has no version.
        let version = source.strip_prefix("{:hex,").and_then(|fields| fields.split('"').nth(1));
        pins.insert(name.to_owned(), Pin { version: numbers(version.unwrap_or_default()), entry });
    }
    Some(pins)
}
