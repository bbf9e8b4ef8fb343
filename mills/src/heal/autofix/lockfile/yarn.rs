//! Both of yarn's formats: a line of the requirements that a package meets, and its indented fields.

use super::{Pin, Pins, numbers};

/// Each requirement gets an entry of its own, and yarn groups them again.
pub fn unite(texts: [&str; 3]) -> String {
    let comments = texts[2].lines().take_while(|line| line.starts_with('#'));
    let mut lock: String = comments.flat_map(|line| [line, "\n"]).collect();
    for (requirement, pin) in super::unite(texts.map(read)) {
        let quote = if requirement.contains('@') { "\"" } else { "" };
        lock += &format!("\n{quote}{requirement}{quote}:\n{}", pin.entry);
    }
    lock
}

fn read(text: &str) -> Pins<String> {
    let mut pins = Pins::new();
    let mut lines = text.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).peekable();
    while let Some(header) = lines.next() {
        let fields: Vec<_> =
            std::iter::from_fn(|| lines.next_if(|it| it.starts_with(' '))).collect();
        let version = fields.iter().find_map(|field| field.strip_prefix("  version"));
        let version = numbers(version.unwrap_or_default().trim_matches([':', ' ', '"']));
        let entry = fields.join("\n") + "\n";
        for requirement in header.trim_end_matches(':').split(", ") {
            let pin = Pin { version: version.clone(), entry: entry.clone() };
            pins.insert(requirement.trim_matches('"').to_owned(), pin);
        }
    }
    pins
}
