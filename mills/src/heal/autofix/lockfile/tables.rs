//! TOML files of `[[package]]` tables, as cargo, uv, Poetry and PDM write them.

use std::mem::take;

use pacts::heal::PackageManager;

use super::{Pins, numbers};

#[derive(Default)]
struct Lock {
    head: String,
    pins: Pins<String>,
    tail: String,
}

pub fn unite(manager: PackageManager, texts: [&str; 3]) -> String {
    let [before, ours, theirs] = texts.map(|text| read(manager, text));
    let head = unite_heads(&before.head, &ours.head, &theirs.head);
    let tables = super::unite([before.pins, ours.pins, theirs.pins]).into_values();
    [head].into_iter().chain(tables.map(|pin| pin.entry)).chain([theirs.tail]).collect()
}

/// Their settings, with each that only we have changed, such as the groups that PDM locks.
fn unite_heads(before: &str, ours: &str, theirs: &str) -> String {
    if theirs == before {
        return ours.to_owned();
    }
    let line = |line| {
        let (key, _) = str::split_once(line, " = ")?;
        let [old, our] = [before, ours]
            .map(|head| head.split_inclusive('\n').find(|it| it.starts_with(&format!("{key} = "))));
        let is_whole = |line: &str| !line.trim_end().ends_with('[');
        our.filter(|our| old == Some(line) && is_whole(line) && is_whole(our))
    };
    theirs.split_inclusive('\n').map(|their| line(their).unwrap_or(their)).collect()
}

fn read(manager: PackageManager, text: &str) -> Lock {
    let mut lock = Lock::default();
    let mut tables = Vec::<String>::new();
    for line in text.split_inclusive('\n') {
        let is_other_table =
            line.starts_with('[') && !line.trim_start_matches('[').starts_with("package");
        if line.trim_end() == "[[package]]" && lock.tail.is_empty() {
            tables.push(String::new());
        }
        match tables.last_mut() {
            None => lock.head += line,
            Some(_) if is_other_table || !lock.tail.is_empty() => lock.tail += line,
            Some(table) => *table += line,
        }
    }
    for table in &tables {
        let name = field(table, "name");
        let version = numbers(field(table, "version"));
        // Cargo can hold two versions of a package if they are not compatible: 1.x and 2.x, or
        // 0.1 and 0.2. So the key has the numbers up to the first that is not zero.
        let significant = version.iter().position(|&number| number > 0).map_or(0, |at| at + 1);
        let key = if manager == PackageManager::Cargo && !field(table, "source").is_empty() {
            format!("{name} {:?}", &version[..significant])
        } else {
            name.to_owned()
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
