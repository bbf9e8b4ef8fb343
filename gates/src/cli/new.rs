//! `rituals new`.

use std::process::ExitCode;

use pacts::{
    engine::App,
    failure::{Failure, Result},
    project_rituals::{FOLDER, LOCK_FILE, MANIFEST, Source},
};
use serde_json::json;

use super::{Global, project_rituals};
use crate::view::inline;

const MAIN: &str = "src/main.rs";
const MAX_NAME_BYTES: usize = 60;

/// Rust's keywords, and the names that the crate has other uses for.
const RESERVED_NAMES: &str = "abstract alloc as async await become box break const continue core crate do \
    dyn else enum extern false final fn for gen if impl in let lib loop macro main match mod move \
    mut override priv pub ref return rituals self serde static std struct super trait true try \
    type typeof unsafe unsized use virtual where while yield";

pub fn run(app: &dyn App, global: &Global, name: &str) -> Result<ExitCode> {
    let module = module_name(name)?;
    if let Ok(built_in) = app.catalogue().find(name) {
        let message = format!("`{name}` is the name of the built-in `{}`", built_in.source);
        return Err(Failure::setup(message).hint("choose another name"));
    }
    let project_rituals = project_rituals::open(app, global)?;
    let mut source = project_rituals.read()?;
    let file = format!("src/{module}.rs");
    let has_module = source
        .0
        .keys()
        .any(|path| path.starts_with(&file) || path.starts_with(format!("src/{module}")));
    if has_module || project_rituals::may_define(&source, name) {
        return Err(Failure::setup(format!(
            "{FOLDER} has `{name}` or a module `{module}` already"
        ))
        .hint("choose another name"));
    }

    let mut added = Source::default();
    if source.0.is_empty() {
        added.put(MANIFEST, include_str!("new/manifest.toml"));
        added.put(LOCK_FILE, project_rituals.lock_file());
        added.put(".gitignore", "/.library\n/target\n");
        added.put(MAIN, include_str!("new/main.txt").replace("MODULE", &module));
    } else {
        let Some(main) = source.text(MAIN).and_then(|main| with_module(main, &module)) else {
            let message =
                format!("cannot add to {FOLDER}: no `rituals::built_in()` is in its {MAIN}");
            return Err(Failure::setup(message)
                .hint("add the ritual by hand, or move the folder away to start afresh"));
        };
        added.put(MAIN, main);
    }
    added.put(&file, include_str!("new/ritual.rs").replace("\"NAME\"", &format!("\"{name}\"")));

    // The new files need no review, but adding them must not make untrusted files trusted.
    let trusted = source.0.is_empty() || project_rituals.is_trusted(&source);
    project_rituals.write(&added)?;
    source.0.extend(added.0);
    if trusted {
        project_rituals.trust(&source)?;
    }

    let path = project_rituals.folder().join(file);
    let path = path.to_string_lossy();
    let message =
        format!("wrote {}\ncast it: rituals cast {name}\ntest it: rituals test", inline(&path));
    global.print_result(&message, &json!({ "name": name, "file": path, "trusted": trusted }))
}

fn module_name(name: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_word = |word: &str| !word.is_empty() && word.chars().all(is_plain);
    let refused = |why: &str| Failure::setup(format!("that cannot name a ritual: {why}"));
    if !name.starts_with(|c: char| c.is_ascii_lowercase())
        || !name.split(['_', '-', '.']).all(is_word)
        || name.len() > MAX_NAME_BYTES
    {
        return Err(refused("it must be words of a-z and 0-9, joined by `_`, `-` or `.`").hint(
            format!(
                "start with a letter, as in `fix_lint`, and keep to {MAX_NAME_BYTES} characters"
            ),
        ));
    }
    if RESERVED_NAMES.split(' ').any(|taken| taken == name) {
        return Err(refused(&format!("`{name}` means something else in Rust"))
            .hint(format!("add a word, as in `{name}_it`")));
    }
    Ok(name.replace(['-', '.'], "_"))
}

/// `main.rs` with the module declared and its ritual added, in the file's own line endings.
fn with_module(main: &str, module: &str) -> Option<String> {
    let newline = if main.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<_> = main.lines().map(str::to_owned).collect();
    let is_code = |line: &str| !line.trim_start().starts_with("//");
    let call = lines.iter_mut().find(|line| is_code(line) && line.contains("built_in()"))?;
    let added = format!("built_in(){newline}        .with::<{module}::Flags>()");
    *call = call.replacen("built_in().", &format!("built_in(){newline}        ."), 1);
    *call = call.replacen("built_in()", &added, 1);

    let declares_module = |line: &String| {
        line.trim_start_matches('\u{feff}').starts_with("mod ") && line.ends_with(';')
    };
    let index = lines.iter().rposition(declares_module).map_or(lines.len(), |last| last + 1);
    lines.insert(index, format!("mod {module};"));
    Some(lines.join(newline) + newline)
}
