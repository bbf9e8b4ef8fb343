//! Pure code reaches the world through ports only.

use super::{
    Violation,
    source::{Crate, Mention, Usage},
};

/// What is reached, and the paths that reach it.
const EFFECTS: &[(&str, &[&str])] = &[
    ("files", &["std::fs", "std::os::unix::fs", "tokio::fs", "tempfile", "rusqlite"]),
    ("processes", &["std::process", "std::os::unix::process", "tokio::process", "tokio::signal"]),
    ("the network", &["std::net", "std::os::unix::net", "tokio::net", "reqwest"]),
    ("the environment", &["std::env", "std::path::absolute"]),
    ("the system", &["libc", "nix", "rustix"]),
    ("the terminal", &["std::io::stdin", "std::io::stdout", "std::io::stderr", "console::Term"]),
    ("the terminal", &["tokio::io::stdin", "tokio::io::stdout", "tokio::io::stderr"]),
    ("the clock", &["std::time::SystemTime::now", "std::time::SystemTime::elapsed"]),
    ("the clock", &["std::time::Instant", "std::thread::sleep", "tokio::time"]),
];

/// Plain values that live in those modules.
const VALUES: &[&str] = &[
    "std::net::IpAddr",
    "std::net::Ipv4Addr",
    "std::net::Ipv6Addr",
    "std::net::SocketAddr",
    "std::process::ExitCode",
    "tokio::time::Duration",
];

const PRINTING_MACROS: &[&str] = &["print", "println", "eprint", "eprintln", "dbg"];

/// The methods of `Path` that touch the disk.
const DISK_METHODS: &[&str] = &[
    "canonicalize",
    "exists",
    "is_dir",
    "is_file",
    "is_symlink",
    "metadata",
    "read_dir",
    "read_link",
    "symlink_metadata",
    "try_exists",
];

pub(super) fn check(
    source: &Crate,
    subject: &str,
    is_pure: impl Fn(&[String]) -> bool,
) -> Vec<Violation> {
    let mentions = source.mentions.iter().filter(|it| !it.in_test && is_pure(&it.module));
    let violations = mentions.filter_map(|mention| {
        let (name, reached) = effect(source, mention)?;
        let fault = format!("`{name}` reaches {reached}; {subject} must go through a port");
        Some(Violation(mention.place.clone(), fault))
    });
    violations.collect()
}

fn effect(source: &Crate, mention: &Mention) -> Option<(String, &'static str)> {
    if mention.usage == Usage::Method {
        let method = mention.path.last()?.as_str();
        return match mention.path.join(".").as_str() {
            "UNIX_EPOCH.elapsed" => Some((".elapsed()".to_owned(), "the clock")),
            _ if DISK_METHODS.contains(&method) => Some((format!(".{method}()"), "files")),
            _ => None,
        };
    }
    source.meanings(mention).into_iter().find_map(|path| {
        let last = path.last()?.as_str();
        let name = path.join("::");
        if mention.usage == Usage::Macro {
            if PRINTING_MACROS.contains(&last) {
                return Some((format!("{last}!"), "the terminal"));
            }
            return None;
        }
        // One word alone is a variable, which may well share its name with a module.
        if mention.usage == Usage::Path && mention.path.len() == 1 && is_module_name(&name) {
            return None;
        }
        if name.starts_with("std::path::Path") && DISK_METHODS.contains(&last) {
            return Some((name, "files"));
        }
        let within = |prefix: &&str| format!("{name}::").starts_with(&format!("{prefix}::"));
        let (reached, _) = EFFECTS.iter().find(|(_, paths)| paths.iter().any(within))?;
        if VALUES.iter().any(within) {
            return None;
        }
        Some((name, *reached))
    })
}

fn is_module_name(name: &str) -> bool {
    name.matches("::").count() < 2
}
