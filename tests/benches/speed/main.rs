//! What `cargo xtask bench` runs. It prints its figures as Markdown, and judges none of them.
#![expect(clippy::unwrap_used, reason = "a broken set-up should panic")]

mod authoring;
mod commands;
mod engine;
mod heals;
mod measure;
mod proxies;
mod suites;
mod workers;

const GROUPS: [(&str, fn()); 9] = [
    ("engine", engine::run),
    ("surveys", heals::surveys),
    ("heals", heals::heals),
    ("sizes", heals::repository_sizes),
    ("suites", suites::run),
    ("commands", commands::run),
    ("proxies", proxies::run),
    ("authoring", authoring::run),
    ("workers", workers::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = GROUPS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("error: `{unknown}` is none of: {}", names.join(", "));
        std::process::exit(2);
    }
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n## {name}\n");
            run();
        }
    }
}
