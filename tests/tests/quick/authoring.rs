//! A project's own rituals. A script plays cargo, and what it "builds" is the `probes` program.

mod mend;
#[path = "../../../gates/src/cli/new/ritual.rs"]
mod template;

use std::{fs, os::unix::fs::symlink};

use insta::assert_snapshot;
use regex::Regex;
use serde_json::json;
use tests::{
    binary::{Ran, Run, program},
    probe::sh,
    scratch::Scratch,
};

use crate::cli::project;

const HELLO: &str = "repo/.rituals/src/hello.rs";

struct Author(Scratch);

impl Author {
    /// A project in which nobody has run `new`.
    fn arrives(agent: &str) -> Self {
        let scratch = project(agent);
        let probes = program("probes");
        let cargo = format!(
            r#"echo "$1 in $PWD" >> ~/cargo-runs
            [ -f .library/rituals/Cargo.toml ] || exit 9
            if grep -q BROKEN src/*.rs; then printf 'error[E0425]: no BROKEN\n --> src/hello.rs\n' >&2; exit 101; fi
            grep -qx '# pruned' Cargo.lock || echo '# pruned' >> Cargo.lock
            [ ! -e ~/meanwhile ] || bash ~/meanwhile
            [ "$1" = build ] || exec echo tested $(printf '%s\n' "${{@:4}}" | grep -v ^--config=)
            mkdir -p "$3"
            printf '#!/bin/sh\necho "built from: %s" >&2\nexec {} "$@"\n' "$(tail -n1 src/hello.rs)" > "$3/program"
            chmod +x "$3/program"
            echo '{{"executable":null}}'; echo "{{\"executable\":\"$3/program\"}}""#,
            probes.display()
        );
        scratch.script("bin/cargo", &cargo);
        Self(scratch)
    }

    fn begins() -> Self {
        let author = Self::arrives("true");
        author.runs("new hello").exits(0);
        author
    }

    fn runs(&self, words: &str) -> Ran {
        self.0.rituals(&words.split(' ').collect::<Vec<_>>()).run()
    }

    fn casts(&self) -> Ran {
        self.runs(r#"cast script --steps [{"Give":"it"}]"#)
    }

    fn appends(&self, line: &str) {
        self.0.write(HELLO, &format!("{}{line}\n", self.0.read(HELLO)));
    }

    fn cargo_runs(&self) -> usize {
        self.0.read("home/cargo-runs").lines().count()
    }

    fn transcript(&self, words: &str) -> String {
        let Ran { code, stdout, stderr } = self.runs(words);
        let text = format!("$ rituals {words}\n{stdout}{stderr}[exit {}]\n", code.unwrap());
        let text = text.replace(self.0.path("").to_str().unwrap(), "/");
        Regex::new("[0-9a-f]{16}").unwrap().replace_all(&text, "ID").into()
    }
}

#[test]
fn the_tutorial_shows_the_tested_ritual_which_has_at_most_45_lines() {
    let (ritual, tests) = include_str!("authoring/mend.rs").split_once("\n#[cfg(test)]").unwrap();
    assert!(ritual.lines().count() <= 45);
    let tutorial = include_str!("../../../docs/tutorial.md");
    assert!(tutorial.contains(&format!("```rust\n{ritual}```")));
    assert!(tutorial.contains(&format!("```rust\n#[cfg(test)]{tests}```")));
}

#[test]
fn cast_list_and_show_find_them_and_unchanged_source_is_built_once() {
    let author = Author::begins();
    assert_eq!(author.cargo_runs(), 0);
    author.casts().exits(0);
    let listed = author.runs("list").exits(0).stdout;
    assert!(listed.contains("\nscript ") && listed.contains("heal.mine "), "{listed}");
    assert!(author.runs("show script").exits(0).stdout.contains("Play"));
    for litter in ["src/.hello.rs.swp", "src/hello.rs~", "target/debug/x"] {
        author.0.write(format!("repo/.rituals/{litter}"), "litter");
    }
    for place in [&["-C", "repo"][..], &["-Crepo"]] {
        let mut cast = author.0.rituals(&["cast", "script", r#"--steps=[{"Give":"it"}]"#]);
        cast.args(place).current_dir(author.0.path("")).run().exits(0);
    }

    let copy = author.0.path("home/.cache/rituals/build/source");
    assert_eq!(author.0.read("home/cargo-runs"), format!("build in {}\n", copy.display()));
    assert!(author.0.read("repo/.rituals/Cargo.lock").ends_with("# pruned\n"));
}

#[test]
fn nothing_that_is_committed_names_this_machine() {
    let author = Author::begins();
    author.0.commit("repo", &[]);
    let files = author.0.git("repo/.rituals", &["ls-files"]);
    assert_eq!(files, ".gitignore\nCargo.lock\nCargo.toml\nsrc/hello.rs\nsrc/main.rs");
    let here = author.0.path("").display().to_string();
    assert!(!author.0.git("repo", &["show"]).contains(&here));
    assert!(author.0.read("repo/.rituals/.library/rituals/Cargo.toml").contains("[package]"));
}

#[test]
fn what_an_author_is_told() {
    let author = Author::arrives("true");
    let told =
        |commands: &[&str]| commands.iter().map(|it| author.transcript(it)).collect::<String>();
    let mut all =
        told(&["trust", "new fix_tests", "new ../up", "new loop", "new hello", "new hello"]);
    author.appends("BROKEN");
    all += &told(&["cast hello", "test", "trust", "cast hello", "trust --revoke", "show hello"]);
    assert_snapshot!(all);
}

#[test]
fn an_agents_edit_is_not_built_until_it_is_trusted() {
    let author = Author::arrives("echo '// planted' >> .rituals/src/hello.rs");
    author.runs("new hello").exits(0);
    author.casts().exits(0);
    author.runs("cast --prompt edit").exits(0);

    assert!(author.casts().exits(2).stderr.contains("changed  src/hello.rs"));
    author.runs("cast script --attended").exits(2);
    author.runs("new other").exits(0);
    author.runs("test").exits(2);
    assert!(!author.runs("list").exits(0).stdout.contains("script"));
    assert_eq!(author.cargo_runs(), 1);

    author.runs("trust").exits(0);
    assert!(author.casts().exits(0).stderr.contains("built from: // planted"));
}

#[test]
fn a_strangers_branch_runs_built_in_rituals_only_and_coming_back_asks_nothing() {
    let author = Author::begins();
    author.casts().exits(0);
    author.0.commit("repo", &[("answer", "42\n")]);
    author.0.git("repo", &["switch", "-qc", "theirs"]);
    author.0.commit("repo", &[(".rituals/.cargo/config.toml", "[build]\n")]);
    assert!(author.casts().exits(2).stderr.contains("new      .cargo/config.toml"));
    assert_eq!(author.runs("cast fix_tests").exits(0).stderr, "");

    author.0.git("repo", &["switch", "-q", "main"]);
    author.casts().exits(0);
    assert_eq!(author.cargo_runs(), 1);
}

#[test]
fn trust_is_for_one_project_and_never_for_the_pool() {
    let author = Author::begins();
    author.0.commit("repo", &[]);
    let pooled = "home/.cache/rituals/pool/a/1";
    for clone in ["clone", pooled] {
        author.0.git("", &["clone", "-q", "repo", clone]);
        author.runs(&format!("cast script -C ../{clone}")).exits(2);
    }
    assert!(author.runs(&format!("trust -C ../{pooled}")).exits(2).stderr.contains("the pool"));
    let mut inside = author.0.rituals(&["trust"]);
    inside.env("XDG_CACHE_HOME", author.0.path("repo/cache")).run().exits(2);
    assert_eq!(author.cargo_runs(), 0);
}

#[test]
fn an_edit_during_the_build_is_neither_built_nor_trusted() {
    let author = Author::begins();
    author.0.write("home/meanwhile", &format!("echo '// late' >> ~/../{HELLO}"));
    assert!(author.casts().exits(0).stderr.contains("built from: }"));
    author.casts().exits(2);
}

#[test]
fn what_a_link_leads_to_is_part_of_the_source_and_a_loop_is_refused() {
    let author = Author::begins();
    let shared = author.0.write("repo/shared/lib.rs", "// one");
    symlink("../shared", author.0.path("repo/.rituals/shared")).unwrap();
    author.runs("trust").exits(0);
    fs::write(shared, "// two").unwrap();
    assert!(author.casts().exits(2).stderr.contains("changed  shared/lib.rs"));

    symlink(".", author.0.path("repo/.rituals/again")).unwrap();
    author.runs("trust").exits(2);
    author.runs("show fix_tests").exits(0);
}

#[test]
fn a_cast_is_continued_by_the_rituals_of_its_own_project() {
    let author = Author::begins();
    let steps = json!([sh("true"), tests::probe::Op::YesNo(None)]).to_string();
    author.0.rituals(&["cast", "script", "--steps", &steps]).run();
    let id = author.runs("log --json").result()[0]["id"].as_str().unwrap().to_owned();
    assert!(author.runs("cast --continue").stderr.contains("built from"));

    let answer = fs::File::open(author.0.write("answer", "yes\n")).unwrap();
    let mut elsewhere = author.0.rituals(&["cast", "--continue", &id, "--attended"]);
    let ran = elsewhere.current_dir(author.0.path("tmp")).stdin(answer).run().exits(0);
    assert_eq!(ran.result()[1], true);
}

#[test]
fn new_adds_to_the_crate_in_its_own_line_endings() {
    let main = "mod hello;\nmod fix_lint;\n\nfn main() -> std::process::ExitCode {\n    \
                let catalogue = rituals::built_in()\n        .with::<fix_lint::Flags>()\n        \
                .with::<hello::Flags>();\n    rituals::main(catalogue)\n}\n";
    let forms: [fn(&str) -> String; 2] =
        [str::to_owned, |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    for form in forms {
        let (author, path) = (Author::begins(), "repo/.rituals/src/main.rs");
        author.0.write(path, &form(&author.0.read(path)));
        author.runs("trust").exits(0);
        author.runs("new fix.lint").exits(0);
        assert_eq!(author.0.read(path), form(main));
        assert_eq!(
            author.runs("test lint -- --nocapture").exits(0).stdout,
            "tested lint -- --nocapture\n"
        );
    }
}

#[test]
fn a_ritual_that_may_shadow_a_built_in_one_is_left_to_their_program() {
    let author = Author::begins();
    author.appends("const NAME: &str = \"fix_tests\";");
    assert!(author.runs("show fix_tests").exits(0).stderr.contains("are left out"));
    author.runs("trust").exits(0);
    assert!(author.runs("show fix_tests").stderr.contains("built from"));
}

#[test]
fn a_clash_names_both_rituals() {
    #[derive(clap::Args)]
    struct Twin {}

    impl rituals::prelude::Ritual for Twin {
        const NAME: &'static str = "mend";
        type First = mend::Attempt;

        fn first(self) -> mend::Attempt {
            unreachable!()
        }
    }

    let catalogue = rituals::built_in().with::<mend::Flags>().with::<Twin>();
    let said = catalogue.find("mend").err().unwrap().message;
    assert!(
        said.contains("`quick::authoring::mend::Flags` and `quick::") && said.ends_with("Twin`")
    );
}

#[test]
fn bash_completes_rituals_and_their_flags() {
    let scratch = Scratch::default();
    let script =
        scratch.write("script", &scratch.rituals(&["completions", "bash"]).run().exits(0).stdout);
    let offered = |words: &str| {
        let ask = format!(
            r#". "$0"; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _rituals rituals "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD-1]}}"; echo "${{COMPREPLY[*]}}""#
        );
        scratch.command("bash", "").args(["-c", &ask]).arg(&script).run().exits(0).stdout
    };
    assert_eq!(offered("rituals cast heal.mi"), "heal.mine\n");
    assert_eq!(offered("rituals cast heal.mine --plan"), "--plan-only\n");
}

#[test]
fn no_shell_is_offered_a_hidden_command_or_flag() {
    let scratch = Scratch::default();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = scratch.rituals(&["completions", shell]).run().exits(0).stdout;
        let has = |words: &&str| script.contains(words);
        assert!(["doctor", "no-push", "version"].iter().all(has), "{shell}");
        assert_eq!(["detached", "--follow", "-l follow"].into_iter().find(has), None, "{shell}");
    }
}
