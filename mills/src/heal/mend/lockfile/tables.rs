//! TOML files of `[[package]]` tables, as cargo, uv and Poetry write them.

use std::mem::take;

use pacts::heal::Manager;

use super::{Pins, numbers};

#[derive(Default)]
struct Lock {
    head: String,
    pins: Pins<String>,
    tail: String,
}

pub fn unite(manager: Manager, texts: [&str; 3]) -> String {
    let [before, ours, theirs] = texts.map(|text| read(manager, text));
    let head = if theirs.head == before.head { ours.head } else { theirs.head };
    let tables = super::unite([before.pins, ours.pins, theirs.pins]).into_values();
    [head].into_iter().chain(tables.map(|pin| pin.entry)).chain([theirs.tail]).collect()
}

fn read(manager: Manager, text: &str) -> Lock {
    let (mut lock, mut tables) = (Lock::default(), Vec::<String>::new());
    for line in text.split_inclusive('\n') {
        let header = line.starts_with('[').then(|| line.trim_start_matches('['));
        let is_foreign = header.is_some_and(|header| !header.starts_with("package"));
        if line.trim_end() == "[[package]]" && lock.tail.is_empty() {
            tables.push(String::new());
        }
        match tables.last_mut() {
            None => lock.head += line,
            Some(_) if is_foreign || !lock.tail.is_empty() => lock.tail += line,
            Some(table) => *table += line,
        }
    }
    for table in &tables {
        let (name, version) = (field(table, "name"), numbers(field(table, "version")));
        // Cargo holds versions side by side that differ up to their first number but zero.
        let significant = version.iter().position(|&number| number > 0).map_or(0, |at| at + 1);
        let key = match manager == Manager::Cargo && !field(table, "source").is_empty() {
            true => format!("{name} {:?}", &version[..significant]),
            false => name.to_owned(),
        };
        let pin = lock.pins.entry(key).or_default();
        pin.entry.extend([table.trim_end(), "\n\n"]);
        pin.version = version.max(take(&mut pin.version));
    }
    lock
}

fn field<'a>(table: &'a str, key: &str) -> &'a str {
    let value = table.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" = "));
    value.unwrap_or_default().trim_matches('"')
}
