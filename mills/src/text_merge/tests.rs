mod changelogs;
mod generated;

use super::*;

/// A path, and its text at the fork, on the branch and on the base. `¶` ends a line.
type Case<'a> = (&'a str, [&'a str; 3]);

fn text(lines: &str) -> String {
    lines.replace('¶', "\n") + "\n"
}

fn versions(texts: &[String; 3]) -> Versions<&str> {
    Versions { fork: &texts[0], branch: &texts[1], base: &texts[2] }
}

/// The result must be the same with a byte order mark, with CRLF and with no final newline.
#[track_caller]
fn merges((path, texts): Case, expected: &str) {
    let formats: [fn(&str) -> String; 3] = [
        text,
        |lines| format!("\u{feff}{}", text(lines).replace('\n', "\r\n")),
        |lines| lines.replace('¶', "\n"),
    ];
    for format in formats {
        assert_eq!(merge(path, versions(&texts.map(format))), Ok(format(expected)));
    }
}

#[track_caller]
fn doubts((path, texts): Case, expected: Doubt) {
    assert_eq!(merge(path, versions(&texts.map(text))), Err(expected.clone()));
    let [fork, branch, base] = texts;
    assert_eq!(merge(path, versions(&[fork, base, branch].map(text))), Err(expected));
}

#[test]
fn edits_that_only_touch_are_both_made() {
    merges(("a.py", ["a = 1¶b = 1", "a = 2¶b = 1", "a = 1¶b = 3"]), "a = 2¶b = 3");
    merges(("a.py", ["a = 1¶b = 1", "b = 1", "a = 1¶b = 3"]), "b = 3");
    merges(("a.py", ["f(a)", "check()¶f(a)", "f(a, b)"]), "check()¶f(a, b)");
    merges(("a.py", ["a()", "a()¶b()", "a()¶b()¶c()"]), "a()¶b()¶c()");
    merges(("a.md", ["one ¶two", "two", "one¶two¶three"]), "two¶three");
}

#[test]
fn different_parts_of_a_line_are_both_changed() {
    merges(("a.py", ["get(url, old)", "fetch(url, old)", "get(url, new)"]), "fetch(url, new)");
    merges(
        ("a.md", ["It is teh best tool.", "It is the best tool.", "It is teh best program."]),
        "It is the best program.",
    );
    merges(
        ("a.rs", ["use a::{b, c};", "use a::{a, b, c};", "use a::{b, c, d};"]),
        "use a::{a, b, c, d};",
    );
}

#[test]
fn two_changes_to_the_same_thing_are_left() {
    let cases = [
        ("a.py", ["a = 1", "a = 2", "a = 3"]),
        ("a.py", ["v = '1.2.3'", "v = '1.2.4'", "v = '1.3.3'"]),
        ("a.md", ["On 2020-01-01.", "On 2021-01-01.", "On 2020-01-02."]),
        ("a.py", ["wait = 5 * SECOND", "wait = 9 * SECOND", "wait = 5 * MINUTE"]),
        ("a.py", ["a()¶b(1)", "a()", "a()¶b(2)"]),
        ("a.py", ["x¶old()", "x¶def f(): pass", "x¶def g(): pass"]),
        // Each side cures the same fault, and both cures together are a new one.
        (
            "a.js",
            [
                "for (i = 0; i <= n; i++) f(i)",
                "for (i = 1; i <= n; i++) f(i)",
                "for (i = 0; i < n; i++) f(i)",
            ],
        ),
        ("Cargo.toml", ["log = '1'", "tracing = '1'", "log = '2'"]),
    ];
    for case in cases {
        doubts(case, Doubt::SameText);
    }
}

#[test]
fn imports_of_both_sides_are_kept_in_order() {
    let cases = [
        ("a.py", "import a¶@import z", ["import c¶", "import b¶"]),
        ("a.py", "from m import (¶    a,¶@)", ["    c,¶", "    b,¶"]),
        ("a.rs", "use a;¶@use z;", ["use c::D;¶", "use b::{E, F};¶"]),
        ("a.rs", "mod a;¶@mod z;", ["mod c;¶", "mod b;¶"]),
        ("a.go", "package p¶import (¶\t\"a\"¶@)", ["\t\"c\"¶", "\t\"b\"¶"]),
        ("A.java", "import a.A;¶@class A {}", ["import c.C;¶", "import b.B;¶"]),
        ("a.ts", "import a from 'a'¶@a()", ["import c from 'c'¶", "import b from 'b'¶"]),
        ("a.js", "'use strict'¶@a()", ["const c = require('c')¶", "const b = require('b')¶"]),
        ("a.rb", "require 'a'¶@run", ["require 'c'¶", "require 'b'¶"]),
        ("a.php", "<?php¶use A;¶@run();", ["use C;¶", "use B;¶"]),
        ("A.cs", "using A;¶@class A {}", ["using C;¶", "using B;¶"]),
        ("A.kt", "import a.A¶@class A", ["import c.C¶", "import b.B¶"]),
        ("Cargo.toml", "[dependencies]¶@z = '1'", ["c = { path = 'c' }¶", "b = '1'¶"]),
        ("pyproject.toml", "dependencies = [¶@]", ["  'c>=1',¶", "  'b',¶"]),
        ("requirements-dev.txt", "a==1¶@z", ["c==1¶", "b>=2¶"]),
        ("go.mod", "require (¶@)", ["\tx.test/c v1.0.0¶", "\tx.test/b v1.0.0¶"]),
        ("Gemfile", "gem 'a'¶@gem 'z'", ["gem 'c', '~> 1'¶", "gem 'b'¶"]),
        ("build.gradle", "dependencies {¶@}", ["  api 'x:c:1'¶", "  api 'x:b:1'¶"]),
        ("A.csproj", "<G>¶@</G>", ["<P Include=\"c\" />¶", "<P Include=\"b\" />¶"]),
        ("mix.exs", "[¶@{:z, \"1\"}]", ["{:c, \"1\"},¶", "{:b, \"1\"},¶"]),
    ];
    for (path, file, [branch, base]) in cases {
        let texts = ["", branch, base].map(|added| file.replace('@', added));
        let expected = file.replace('@', &[base, branch].concat());
        merges((path, [&texts[0], &texts[1], &texts[2]]), &expected);
        merges((path, [&texts[0], &texts[2], &texts[1]]), &expected);
    }
}

#[test]
fn an_entry_that_both_add_is_kept_once() {
    let texts = ["import a", "import a¶import b¶import c", "import a¶import c¶import d"];
    merges(("a.py", texts), "import a¶import b¶import c¶import d");
}

#[test]
fn a_list_with_no_last_comma_gets_one_between_the_sides() {
    let texts = [r#"{¶ "a": "1"¶}"#, r#"{¶ "a": "1",¶ "c": "1"¶}"#, r#"{¶ "a": "2",¶ "b": "1"¶}"#];
    merges(("package.json", texts), r#"{¶ "a": "2",¶ "b": "1",¶ "c": "1"¶}"#);
}

#[test]
fn whole_definitions_and_list_items_are_kept_with_the_bases_first() {
    let test = |name: &str| format!("#[test]¶fn {name}() {{¶    run();¶}}¶¶");
    let [a, b, z] = ["a", "b", "z"].map(test);
    merges(("a.rs", [&z, &format!("{a}{z}"), &format!("{b}{z}")]), &format!("{b}{a}{z}"));
    merges(
        ("a.js", ["x()", "x()¶test('a', f)", "x()¶test('b', f)"]),
        "x()¶test('b', f)¶test('a', f)",
    );
    merges(("a.md", ["- x", "- x¶- a¶  more", "- x¶- b"]), "- x¶- b¶- a¶  more");
    merges(("a.md", ["## Z", "## A¶a¶## Z", "## B¶b¶## Z"]), "## B¶b¶## A¶a¶## Z");
}

#[test]
fn additions_whose_order_or_overlap_may_matter_are_left() {
    let cases = [
        ("a.py", ["a()", "a()¶lock()", "a()¶write()"]),
        ("a.py", ["f(¶ a,¶)", "f(¶ a,¶ b,¶)", "f(¶ a,¶ c,¶)"]),
        ("a.py", ["x", "x¶def f(): return 1", "x¶def f(): return 2"]),
        ("a.py", ["class A:¶ x", "class A:¶ x¶def f(): pass", "class A:¶ x¶ def g(): pass"]),
        ("a.rs", ["fn z() {}", "#[cfg(unix)]¶fn z() {}", "fn a() {}¶fn z() {}"]),
        ("Cargo.toml", ["a = '1'", "a = '1'¶b = '1'", "a = '1'¶b = '2'"]),
        ("Cargo.toml", ["a = '1'", "a = '1'¶b = '1'", "a = '1'¶[features]"]),
        (".gitignore", ["a", "a¶*.log", "a¶!keep.log"]),
        ("ci.yml", ["- a", "- a¶- build", "- a¶- deploy"]),
        ("a.md", ["Text.", "Text.¶It is on.", "Text.¶It is off."]),
        ("a.md", ["1. a", "1. a¶2. b", "1. a¶2. c"]),
    ];
    for case in cases {
        doubts(case, Doubt::SamePlace);
    }
}

#[test]
fn an_addition_is_left_if_what_it_belongs_to_is_gone() {
    let cases = [
        ("a.py", ["def f(): pass¶x = 1", "@cache¶def f(): pass¶x = 1", "x = 1"]),
        ("a.py", ["x¶a()", "x¶a()¶b()", "if y:¶  x¶  a()"]),
        ("Cargo.toml", ["[a]¶x = 1¶[b]¶y = 1", "[a]¶x = 1¶[b]¶y = 1¶z = 1", "[a]¶x = 1"]),
        ("a.md", ["1. Be kind", "1. Be kind¶2. Rest", "1. Wake¶2. Be kind"]),
    ];
    for case in cases {
        doubts(case, Doubt::ContextChanged);
    }
    merges(("a.py", ["import a¶x", "import a¶import b¶x", "x"]), "import b¶x");
}

#[test]
fn a_new_use_of_a_name_that_is_gone_is_left() {
    let texts = ["import os¶¶os.f()¶¶g()", "¶h()¶¶g()", "import os¶¶os.f()¶¶g()¶os.e()"];
    doubts(("a.py", texts), Doubt::NameRemoved("os".into()));
    let texts =
        ["n = f()¶¶def g(n): pass", "m = f()¶¶def g(n): pass", "n = f()¶log(n)¶¶def g(n): pass"];
    doubts(("a.py", texts), Doubt::NameRemoved("n".into()));
}

#[test]
fn an_assignment_that_nothing_would_read_is_left() {
    let texts = ["s = f(s)¶g(s)", "s = f(s)¶s = s[:9]¶g(s)", "data = f(s)¶g(data)"];
    doubts(("a.py", texts), Doubt::NameRemoved("s".into()));
}

#[test]
fn a_name_that_both_add_at_different_places_is_left() {
    let texts = ["x¶y", "def f(): 1¶x¶y", "x¶y¶def f(): 2"];
    doubts(("a.py", texts), Doubt::Duplicate("f".into()));
    doubts(("Gemfile", ["x¶y", "gem 'a', '1'¶x¶y", "x¶y¶gem 'a'"]), Doubt::Duplicate("a".into()));
    doubts(("a.yml", ["x: 1¶y: 1", "a: 1¶x: 1¶y: 1", "x: 1¶y: 1¶a: 2"]), Doubt::BrokenSyntax);
}

#[test]
fn lines_that_both_add_are_two_edits_if_they_belong_to_different_things() {
    let cases = [
        ("a.rs", ["fn z() {}", "#[test]¶fn z() {}", "#[test]¶fn a() {}¶fn z() {}"]),
        ("a.py", ["def f():¶ a()", "def f():¶ a()¶ log()", "def f():¶ a()¶def g():¶ log()"]),
        ("a.yml", ["a:¶ x: 1", "a:¶ x: 1¶ wait: 5", "a:¶ x: 1¶b:¶ wait: 5"]),
        ("Cargo.toml", ["[a]", "[a]¶optional = true", "[a]¶[b]¶optional = true"]),
    ];
    for case in cases {
        doubts(case, Doubt::SamePlace);
    }
    merges(("a.py", ["x", "import b¶x", "import a¶import b¶x"]), "import a¶import b¶x");
}

#[test]
fn two_entries_that_take_the_same_number_are_left() {
    let file = |added: &str| format!("const A: u8 = 1;¶{added}fn z() {{}}");
    let [fork, b, c, d] =
        ["", "const B: u8 = 2;¶", "const C: u8 = 2;¶", "const D: u8 = 3;¶"].map(file);
    doubts(("a.rs", [&fork, &b, &c]), Doubt::SamePlace);
    merges(("a.rs", [&fork, &d, &b]), &file("const B: u8 = 2;¶const D: u8 = 3;¶"));
}

#[test]
fn a_new_member_of_what_is_gone_does_not_join_its_neighbour() {
    let [z, a] = ["class Z:¶ def z(): pass", "¶class A:¶ def f(): pass"];
    let texts = [format!("{z}{a}"), format!("{z}{a}¶ def g(): pass")];
    doubts(("a.py", [&texts[0], &texts[1], z]), Doubt::ContextChanged);
    let texts = ["## Do¶- a¶## Avoid¶- b", "## Do¶- a¶## Avoid¶- b¶- c", "## Do¶- a"];
    doubts(("a.md", texts), Doubt::ContextChanged);
}

#[test]
fn what_one_side_removes_does_not_come_back_where_the_other_has_put_it() {
    let texts = ["a()¶b()¶x¶y¶z¶b()", "x¶y¶z¶b()¶a()¶b()", "a()¶x¶y¶z¶b()"];
    doubts(("a.py", texts), Doubt::SameText);
    let texts = ["log = '1'¶z = '1'", "log = { git = 'x/y', tag = 'v2' }¶z = '1'", "z = '1'"];
    assert!(merge("Cargo.toml", versions(&texts.map(text))).is_err());

    let texts = ["f()¶old()", "f()", "f(a)¶old()"].map(text);
    let merged = check("a.py", versions(&texts), &text("f(a)¶old()"));
    assert_eq!(merged, Err(Doubt::RemovalLost("old".into())));
}

#[test]
fn what_would_be_there_twice_is_left() {
    doubts(("a.py", ["f(a, b)", "f(x, a, b)", "f(a, b, x)"]), Doubt::Duplicate("x".into()));
    let texts = ["x", "from a import N¶x", "from b import N¶x"];
    doubts(("a.py", texts), Doubt::Duplicate("N".into()));
    let texts = ["a¶b¶c¶def f(): 1¶d¶e¶g", "def f(): 1¶a¶b¶c¶d¶e¶g", "a¶b¶c¶d¶e¶g¶def f(): 1"];
    doubts(("a.py", texts), Doubt::Duplicate("f".into()));
}

#[test]
fn a_lockfile_is_never_merged_as_text() {
    doubts(("flake.lock", ["a 1¶b 1", "a 2¶b 1", "a 1¶b 2"]), Doubt::Lockfile);
}

#[test]
fn another_tools_result_must_hold_what_each_side_added() {
    let texts = ["f(a)", "f(a)¶g(a)", "f(a)¶h(b)"].map(text);
    let cases = [
        ("f(a)¶h(b)¶g(a)", Ok(())),
        ("f(a)¶g(a)", Err(Doubt::AdditionLost("b".into()))),
        ("f(a)¶h(b)¶g()", Err(Doubt::AdditionLost("a".into()))),
        ("f(a)¶h(b¶g(a)", Err(Doubt::BrokenSyntax)),
    ];
    for (merged, expected) in cases {
        assert_eq!(check("a.py", versions(&texts), &text(merged)), expected, "{merged}");
    }
}
