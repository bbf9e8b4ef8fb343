//! Bundler's text: a section for each source of gems, and then sections that are plain lists.

use std::collections::{BTreeMap, BTreeSet};

use super::{Pin, Pins, numbers};

/// Bundler drops the gems that nothing needs only once it sees that a dependency is gone.
const GONE_DEPENDENCY: &str = "  no-such-gem\n";

/// The sections of a file, each under the lines that tell it from the others.
type Sections = BTreeMap<String, Pins<String>>;

pub fn unite(texts: [&str; 3]) -> Option<String> {
    let mut sides = texts.map(read);
    let heads: BTreeSet<_> = sides[1..].iter().flat_map(Sections::keys).cloned().collect();
    let mut lock = String::new();
    for head in heads {
        let pins = sides.each_mut().map(|sections| sections.remove(&head).unwrap_or_default());
        if head.starts_with("GIT\n") && super::is_contested(&pins) {
            return None;
        }
        lock += &head;
        lock.extend(super::unite(pins).into_values().map(|pin| pin.entry));
        if head == "DEPENDENCIES\n" {
            lock += GONE_DEPENDENCY;
        }
        lock.push('\n');
    }
    Some(lock)
}

fn read(text: &str) -> Sections {
    let mut sections = Sections::new();
    for section in text.replace("\r\n", "\n").split("\n\n") {
        let lines: Vec<_> = section.lines().filter(|line| !line.is_empty()).collect();
        let Some(&title) = lines.first() else { continue };
        let is_head = |line: &&&str| {
            line.starts_with("  remote: ") || (title == "GEM" && **line == "  specs:")
        };
        let (head, body) = lines.split_at(1 + lines[1..].iter().take_while(is_head).count());
        let pins = sections.entry(head.join("\n") + "\n").or_default();
        match title {
            "GEM" | "CHECKSUMS" => read_gems(body, pins),
            "DEPENDENCIES" | "PLATFORMS" => {
                for line in body {
                    let pin = Pin { version: Vec::new(), entry: format!("{line}\n") };
                    pins.insert(name(line).to_owned(), pin);
                }
            }
            // A revision and its gems belong together, and the other sections have one value.
            _ => pins
                .entry(String::new())
                .or_default()
                .entry
                .extend(body.iter().flat_map(|line| [*line, "\n"])),
        }
    }
    sections
}

/// A gem has a line for each platform, such as `ffi (1.2.3-java)`, with its needs indented below.
fn read_gems(lines: &[&str], pins: &mut Pins<String>) {
    let mut gem = "";
    for line in lines {
        let is_a_need = line.starts_with("      ");
        if !is_a_need {
            gem = name(line);
        }
        let pin = pins.entry(gem.to_owned()).or_default();
        if !is_a_need {
            pin.version = numbers(line.split(['(', ')']).nth(1).unwrap_or_default());
        }
        pin.entry.extend([line, "\n"]);
    }
}

fn name(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or_default().trim_end_matches('!')
}
