use std::fs;

use super::*;

const ROOT: &str = r#"[workspace]
members = ["pacts", "mills", "links", "gates", "inits"]
package.publish = false
[workspace.dependencies]
pacts = { path = "pacts" }
links = { path = "links" }
inits = { path = "inits" }
mills = "1"
"#;

/// Adds these texts to the files of a clean workspace. A manifest has two lines to begin with.
#[track_caller]
fn expect(additions: &[(&str, &str)], expected: &[&str]) {
    let workspace = tempfile::tempdir().unwrap();
    let append = |file: &str, text: &str| {
        let path = workspace.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + text).unwrap();
    };
    let replaced = |file: &str| {
        additions.iter().any(|(name, text)| *name == file && text.starts_with("[package]"))
    };
    if !additions.iter().any(|(name, _)| *name == "Cargo.toml") {
        append("Cargo.toml", ROOT);
    }
    for layer in LAYERS {
        let manifest = format!("{layer}/Cargo.toml");
        if !replaced(&manifest) {
            append(&manifest, "[package]\npublish.workspace = true\n");
        }
        append(&format!("{layer}/src/lib.rs"), "");
    }
    additions.iter().for_each(|(file, text)| append(file, text));
    assert_eq!(found(workspace.path()), expected);
}

fn found(workspace: &Path) -> Vec<String> {
    check(workspace).unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn this_workspace_keeps_to_its_layers() {
    assert_eq!(found(crate::cargo::workspace()), [""; 0]);
}

#[test]
fn a_forbidden_edge_is_found_in_every_kind_of_dependency() {
    for section in [
        "dependencies",
        "dev-dependencies",
        "build-dependencies",
        "target.'cfg(unix)'.dependencies",
        "target.'cfg(unix)'.dev-dependencies",
    ] {
        let text = format!("[{section}]\npacts.workspace = true\nlinks.workspace = true");
        let fault = "mills/Cargo.toml:5: `mills` may not depend on `links`";
        expect(&[("mills/Cargo.toml", &text)], &[fault]);
    }
}

#[test]
fn renaming_a_dependency_hides_nothing() {
    let text = "[dependencies]\nio = { package = 'links', path = '../links' }";
    expect(
        &[("gates/Cargo.toml", text), ("inits/Cargo.toml", text)],
        &[
            "gates/Cargo.toml:4: `gates` may not depend on `links`",
            "inits/Cargo.toml:4: `links` may not be renamed to `io`",
        ],
    );
}

#[test]
fn gates_may_use_inits_in_tests_only() {
    expect(&[("gates/Cargo.toml", "[dev-dependencies]\ninits.workspace = true")], &[]);
    expect(
        &[("gates/Cargo.toml", "[dependencies]\ninits.workspace = true")],
        &["gates/Cargo.toml:4: `gates` may not depend on `inits`"],
    );
}

#[test]
fn our_names_are_never_taken_from_a_registry() {
    expect(
        &[("inits/Cargo.toml", "[dependencies]\nlinks = '0.1'\nmills.workspace = true")],
        &[
            "inits/Cargo.toml:4: depend on `links` by path alone: in a registry that name is not ours",
            "inits/Cargo.toml:5: depend on `mills` by path alone: in a registry that name is not ours",
        ],
    );
}

#[test]
fn no_crate_may_be_published() {
    expect(
        &[("links/Cargo.toml", "[package]"), ("pacts/Cargo.toml", "[package]\npublish = true")],
        &[
            "links/Cargo.toml:1: `links` must set `publish = false`",
            "pacts/Cargo.toml:2: `pacts` must set `publish = false`",
        ],
    );
}

#[test]
fn a_new_crate_needs_a_layer() {
    expect(
        &[("Cargo.toml", "[workspace]\nmembers = ['extras']")],
        &["Cargo.toml:2: `extras` is not one of the layers"],
    );
}

#[test]
fn clap_is_for_pacts_but_not_for_mills() {
    let text = "[dependencies]\nclap = '4'";
    expect(
        &[("pacts/Cargo.toml", text), ("mills/Cargo.toml", text)],
        &["mills/Cargo.toml:4: `mills` may not depend on `clap`: flags belong to `gates`"],
    );
}

#[test]
fn an_effect_is_found_however_it_is_spelt() {
    for (code, name, reached) in [
        ("fn f() { std::fs::read(p); }", "std::fs::read", "files"),
        ("use std::{fmt, process::{Command as Run}};", "std::process::Command", "processes"),
        ("use std::env::{self as surroundings};", "std::env", "the environment"),
        ("use std as base; fn f(s: base::net::TcpStream) {}", "std::net::TcpStream", "the network"),
        ("extern crate std as s; fn f() { s::env::args(); }", "std::env::args", "the environment"),
        ("use std::*; fn f() { fs::read(p); }", "std::fs::read", "files"),
        ("fn f() { ::tokio::fs::read(p); }", "tokio::fs::read", "files"),
        ("fn f() { tokio::time::sleep(d); }", "tokio::time::sleep", "the clock"),
        ("fn f() { root.join(name).exists(); }", ".exists()", "files"),
        ("use std::path::Path; fn f() { all(Path::is_dir); }", "std::path::Path::is_dir", "files"),
        ("fn f() { println!(); }", "println!", "the terminal"),
        ("use std::io; fn f() { io::stdin(); }", "std::io::stdin", "the terminal"),
        (
            "use std::time::SystemTime as Wall; fn f() { Wall::now(); }",
            "std::time::SystemTime::now",
            "the clock",
        ),
        (
            "mod a { pub use std::time::SystemTime; } fn f() { a::SystemTime::now(); }",
            "std::time::SystemTime::now",
            "the clock",
        ),
        ("fn f() { std::time::UNIX_EPOCH.elapsed(); }", ".elapsed()", "the clock"),
        ("fn f() { format!(\"{}\", std::process::id()); }", "std::process::id", "processes"),
        ("fn f() { assert!(path.is_file()); }", ".is_file()", "files"),
        ("macro_rules! say { () => { eprintln!() } }", "eprintln!", "the terminal"),
        ("#[cfg(not(test))] use std::fs;", "std::fs", "files"),
        ("#[cfg(any(test, unix))] use std::fs;", "std::fs", "files"),
        ("#[cfg(test)] fn t() {} use std::fs;", "std::fs", "files"),
    ] {
        let fault =
            format!("mills/src/lib.rs:2: `{name}` reaches {reached}; mills must go through a port");
        expect(&[("mills/src/lib.rs", &format!("\n{code}"))], &[&fault]);
    }
}

#[test]
fn words_values_and_tests_are_not_effects() {
    let code = r#"
        //! Unlike `std::fs::read`, this is pure.
        use std::{net::IpAddr, path::Path, time::{Duration, SystemTime}};
        mod process { pub struct Spawn; }
        const PROMPT: &str = include_str!("prompt.md");
        // println!("std::env");
        fn f(libc: u8, spawn: process::Spawn) -> &str { forge.exists(libc); "std::fs::read" }
        #[cfg(test)] mod tests;
        #[cfg(all(unix, test))] use std::env;
        impl Rule { #[cfg(test)] fn show() { println!(); } }
    "#;
    expect(&[("mills/src/lib.rs", code), ("mills/src/tests.rs", "use std::fs;")], &[]);
}

#[test]
fn in_gates_only_step_bodies_are_pure() {
    expect(
        &[
            ("gates/src/lib.rs", "mod cli; mod ritual;"),
            ("gates/src/cli.rs", "use std::env;"),
            ("gates/src/ritual.rs", "mod merge;"),
            ("gates/src/ritual/merge.rs", "use std::fs;"),
            ("pacts/src/lib.rs", "#[path = \"other.rs\"] mod step;"),
            ("pacts/src/other.rs", "use std::fs;"),
        ],
        &[
            "gates/src/ritual/merge.rs:1: `std::fs` reaches files; a step body must go through a port",
            "pacts/src/other.rs:1: `std::fs` reaches files; pacts must go through a port",
        ],
    );
}

#[track_caller]
fn expect_of_links(file: &str, code: &str, faults: &[&str]) {
    let file = format!("links/src/{file}.rs");
    let faults: Vec<_> = faults.iter().map(|fault| format!("{file}:2: {fault}")).collect();
    let files = [
        ("links/src/lib.rs", "pub mod forge; pub mod scm;\n"),
        ("links/src/forge.rs", "mod gitea; mod github; mod http; pub use gitea::Gitea;\n"),
        ("links/src/forge/gitea.rs", "impl pacts::forge::Forge for Gitea {}\n"),
        ("links/src/forge/github.rs", "mod wire; use pacts::forge::Forge; impl Forge for Hub {}\n"),
        ("links/src/forge/github/wire.rs", "use super::Hub;\n"),
        ("links/src/forge/http.rs", "impl Default for Client {}\n"),
        ("links/src/scm.rs", "pub mod git;\n"),
        ("links/src/scm/git.rs", "impl pacts::scm::Scm for Git {}\n"),
        (&file, code),
    ];
    expect(&files, &faults.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn an_adapter_may_not_use_another() {
    let gitea = "`forge/github` uses the adapter `forge/gitea`; have `inits` hand it the port";
    expect_of_links("forge/github", "use super::{gitea::Gitea, http};", &[gitea]);
    expect_of_links("forge/github", "use super::Gitea;", &[gitea]);
    expect_of_links("forge/github/wire", "fn f() { super::super::gitea::page(); }", &[gitea]);

    let git = "`forge/github` uses the adapter `scm/git`; have `inits` hand it the port";
    expect_of_links("forge/github", "use crate::scm::git::Git as Local;", &[git]);
}

#[test]
fn a_shared_module_serves_its_own_port_and_uses_no_adapter() {
    expect_of_links("forge/gitea", "use crate::forge::http::Client;", &[]);
    expect_of_links(
        "scm/git",
        "use crate::forge::http::Client;",
        &["`scm/git` uses `forge/http`, which is for the adapters of that port alone"],
    );
    expect_of_links(
        "forge/http",
        "use super::gitea::Gitea;",
        &["`forge/http` uses the adapter `forge/gitea`; have `inits` hand it the port"],
    );
}

#[test]
fn a_wrapper_of_the_agents_callback_is_not_an_adapter() {
    expect(
        &[
            ("links/src/lib.rs", "pub mod agent;\n"),
            ("links/src/agent.rs", "mod codex; mod meter;\n"),
            ("links/src/agent/meter.rs", "impl pacts::agent::AgentHost for Meter {}\n"),
            (
                "links/src/agent/codex.rs",
                "use super::meter::Meter; impl pacts::agent::Agent for Codex {}\n",
            ),
        ],
        &[],
    );
}

#[test]
fn only_rituals_re_exports_a_layer() {
    expect(
        &[
            ("gates/src/lib.rs", "pub use pacts::{cast::Cast};\npub(crate) use pacts::step;"),
            ("inits/src/lib.rs", "use links as adapters;\npub use adapters::*;"),
            ("rituals/src/lib.rs", "pub use pacts::*;"),
        ],
        &[
            "gates/src/lib.rs:1: `pub use` passes on `pacts`; only `rituals` re-exports a layer",
            "inits/src/lib.rs:2: `pub use` passes on `links`; only `rituals` re-exports a layer",
        ],
    );
}

#[test]
fn prose_in_a_step_body_is_refused_with_its_line() {
    let steps = r#"fn run() {
    say("all is well");
    say(format!("{count} left"));
    Failure::failed("it broke");
    vec![Some(include_str!("prompt.md"))];
}"#;
    let refusal = |line, what| {
        format!("gates/src/ritual.rs:{line}: {what} in a step body; wording belongs in `mills`")
    };
    expect(
        &[
            ("gates/src/lib.rs", r#"mod ritual; const HELP: &str = "not a step";"#),
            ("gates/src/ritual.rs", steps),
        ],
        &[
            &refusal(2, r#""all is well" is prose"#),
            &refusal(3, r#""{count} left" is prose"#),
            &refusal(4, r#""it broke" is prose"#),
            &refusal(5, "`include_str!` is text"),
        ],
    );
}

#[test]
fn names_attributes_and_tests_are_not_prose() {
    let steps = r#"/// Heal a pull request
struct Flags { #[arg(help = "the most calls")] bound: u32 }
fn run() { format!("refs/rituals/{name}"); format!("{path}: {what:?}"); format!("<!-- a:{} -->"); }
macro_rules! step { () => { #[doc = "a new step"] struct Step; } }
#[cfg(test)] fn sample() { say("any text") }
#[cfg(test)] mod tests;"#;
    expect(
        &[
            ("gates/src/lib.rs", "mod ritual;"),
            ("gates/src/ritual.rs", steps),
            ("gates/src/ritual/tests.rs", r#"fn sample() { say("any text") }"#),
        ],
        &[],
    );
}

#[test]
fn pacts_may_word_a_display_a_failure_and_a_fixed_format() {
    let allowed = r#"impl fmt::Display for A { fn fmt() { write!(f, "timed out") } }
impl Failure { fn stopped() -> Self { Self::new("stopped by you") } }
fn a() { Failure::setup(format!("no {what}")).hint("set it").during("to start") }
fn b() { vec![Failure::setup("no forge").hint("set it")] }
/// Fixed format: the C library prints it.
const FULL: &str = "No space left";"#;
    expect(&[("pacts/src/lib.rs", allowed)], &[]);

    for refused in [
        r#"impl A { fn title() -> &str { "two words" } }"#,
        r#"impl Display for A {} fn a() { "two words" }"#,
        r#"#[cfg(test)] fn a() {} fn b() { "two words" }"#,
        r#"fn a() { say("two words").during("to start") }"#,
        r#"fn a() { (Failure::setup("no forge"), "two words") }"#,
        r#"fn a() { text.contains("two words") }"#,
        r#"#[doc = "Fixed format:"] const A: &str = "two words";"#,
        r#"#[doc = "Fixed format: git reads it."] fn a() { "two words" }"#,
    ] {
        let fault =
            r#"pacts/src/lib.rs:1: "two words" is prose in `pacts`; wording belongs in `mills`"#;
        expect(&[("pacts/src/lib.rs", refused)], &[fault]);
    }
}
