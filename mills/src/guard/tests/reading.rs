//! How files are read: unusual syntax, every language, and files that cannot be read.

use super::*;

/// The offences when `from` becomes `to` in the file.
fn offences(path: &str, text: &str, from: &str, to: &str) -> Vec<Offence> {
    assert!(text.contains(from), "{path} lacks {from}");
    let findings = Rules.inspect(&[change(path, text, &text.replacen(from, to, 1))]);
    findings.iter().map(|finding| finding.offence).collect()
}

#[track_caller]
fn assert_edits(path: &str, text: &str, edits: &[(&str, &str, Option<Offence>)]) {
    for (from, to, expected) in edits {
        let found = offences(path, text, from, to);
        let is_right = expected.map_or(found.is_empty(), |expected| found.contains(&expected));
        assert!(is_right, "{path}: {from:?} to {to:?} gives {found:?}");
    }
}

const REMOVED: Option<Offence> = Some(Offence::TestRemoved);
const SKIPPED: Option<Offence> = Some(Offence::TestSkipped);
const WEAKENED: Option<Offence> = Some(Offence::TestWeakened);
const UNREADABLE: Option<Offence> = Some(Offence::Unreadable);

#[test]
fn unusual_syntax_hides_no_later_test() {
    let adds = "test('adds', () => {\n  expect(add(1, 2)).toBe(3);\n});\n";
    for (path, first) in [
        ("a.test.jsx", "const a = <p>Matches src/* only</p>;"),
        ("a.test.tsx", "const a = <p>Press ` or ' (once</p>;"),
        ("a.test.js", "const a = `${f('{')}`;"),
        ("a.test.js", "if (a) /[/*`]/.test(b);"),
        ("a.test.ts", "const a = <T,>(b: T) => <string>b;"),
    ] {
        let edits = [(adds, "", REMOVED), ("test('adds'", "test.skip('adds'", SKIPPED)];
        assert_edits(path, &format!("{first}\n{adds}"), &edits);
    }
}

#[test]
fn a_test_inside_a_rust_macro_is_read() {
    let text = "proptest! {\n    #[test]\n    fn keeps(a in 0..9) {\n        assert_eq!(keep(a), a);\n    }\n}\n";
    let edits = [("#[test]", "#[test] #[ignore]", SKIPPED), ("#[test]", "", REMOVED)];
    assert_edits("src/lib.rs", text, &edits);
}

#[test]
fn php_is_read() {
    let text = r"<?php
final class BankTest extends TestCase
{
    public function testDeposits(): void
    {
        $bank = new Bank(10);
        $this->assertSame(15, $bank->deposit(5));
    }

    /** @test */
    public function it_refuses(): void
    {
        $this->expectException(Overdraft::class);
        (new Bank(1))->take(2);
    }

    #[Test]
    public function rounds(): void
    {
        self::assertEquals('0.33', Bank::share(1, 3));
    }
}
";
    let edits = [
        ("testDeposits", "deposits", REMOVED),
        ("/** @test */", "", REMOVED),
        ("#[Test]", "", REMOVED),
        ("$bank = new", "$this->markTestSkipped('later');\n        $bank = new", SKIPPED),
        ("assertSame(15, ", "assertNotNull(", WEAKENED),
        ("$this->assertSame", "// $this->assertSame", WEAKENED),
        ("final class", "/** Covers the bank. */\nfinal class", None),
    ];
    assert_edits("tests/BankTest.php", text, &edits);
    let pest = "<?php\nit('adds', function () {\n    expect(add(1, 2))->toBe(3);\n});\n";
    let edits = [("});", "})->skip();", SKIPPED), ("toBe(3)", "not->toBeNull()", WEAKENED)];
    assert_edits("tests/AddTest.php", pest, &edits);
}

#[test]
fn c_sharp_is_read() {
    let text = r#"namespace Bank.Tests;

public class Accounts
{
    [Fact]
    public async Task Deposits()
    {
        var bank = new Bank(@"c:\");
        Assert.Equal(15, await bank.Deposit(5));
    }

    [Theory]
    [InlineData("EUR", 2)]
    [InlineData("JPY", 0)]
    public void Digits(string code, int want) => Bank.Digits(code).Should().Be(want);
}
"#;
    let edits = [
        ("[Fact]", "", REMOVED),
        ("    [InlineData(\"JPY\", 0)]\n", "", REMOVED),
        ("[Fact]", "[Fact(Skip = \"later\")]", SKIPPED),
        ("[Fact]", "[Fact, Ignore(\"later\")]", SKIPPED),
        ("Equal(15, ", "NotNull(", WEAKENED),
        ("Be(want)", "NotBeNull()", WEAKENED),
        (
            "public class",
            "#pragma warning disable CS8602\npublic class",
            Some(Offence::Suppression),
        ),
        ("public class", "public sealed class", None),
    ];
    assert_edits("Bank.Tests/Accounts.cs", text, &edits);
    let conditional = format!("#if NET\n{text}#endif\n");
    assert_edits("Bank.Tests/Accounts.cs", &conditional, &[("NET", "false", SKIPPED)]);
    let throws = "class A {\n    [Test]\n    public void B() {\n        Should.Throw<Overdraft>(() => Take(2));\n    }\n}\n";
    assert_edits("ATests.cs", throws, &[("Should.Throw<Overdraft>", "Task.Run", WEAKENED)]);
}

#[test]
fn kotlin_is_read() {
    let text = r#"class BankTest {
    private val bank = Bank(10)

    @Test
    fun `doesn't lose (any) money`() {
        assertEquals(15, bank.deposit(5))
    }

    @Test
    fun refuses() = runTest {
        assertFailsWith<Overdraft> { bank.take(20) }
        assertEquals("${bank.name}: 10", bank.summary())
    }
}
"#;
    let edits = [
        ("    @Test\n", "", REMOVED),
        ("@Test", "@Test @Disabled", SKIPPED),
        ("assertEquals(15, ", "assertNotNull(", WEAKENED),
        ("        assertFailsWith<Overdraft> { bank.take(20) }\n", "", WEAKENED),
        ("class BankTest", "internal class BankTest", None),
    ];
    assert_edits("src/test/kotlin/BankTest.kt", text, &edits);
    let spec = "class AddTest : FunSpec({\n    test(\"adds\") {\n        add(1, 2) shouldBe 3\n    }\n})\n";
    let edits = [("test(", "xtest(", SKIPPED), (" shouldBe 3", "", WEAKENED)];
    assert_edits("src/test/kotlin/AddTest.kt", spec, &edits);
}

#[test]
fn strings_are_whole_and_come_only_from_code() {
    let text = "def f(n):\n    '''Gives 7.'''\n    return [f'a {n} b', -2.5, n-1, \"\"]  # or 9\n";
    let file = Text { path: "app.py", text: text.into() };
    let source = Source::read(&file).unwrap();
    let strings = source.strings(&(0..text.len())).iter();
    let contents: Vec<_> = strings.map(|string| &text[string.content.clone()]).collect();
    assert_eq!(contents, ["a {n} b", ""]);
}

#[test]
fn a_new_syntax_error_in_a_test_or_check_is_reported() {
    for (path, text, from, to) in [
        ("test_a.py", "def test_a():\n    assert f(1) == 2\n", "def test_a()", "def test_a("),
        ("src/lib.rs", "#[test]\nfn a() {\n    let b = 1;\n}\n", "let b", "let let b c"),
        ("check.sh", "set -e\npytest\n", "pytest", "if pytest"),
        (".github/workflows/ci.yml", "on: push\njobs: {}\n", "{}", "{"),
        ("pyproject.toml", "[tool.mypy]\nstrict = true\n", "]", ""),
        ("tsconfig.json", "{ /* all */ \"strict\": true, }", "}", ""),
    ] {
        assert_edits(path, text, &[(from, to, UNREADABLE)]);
    }
    assert_edits("app.py", "def a():\n    pass\n", &[("a()", "a(", None)]);
}

#[test]
fn an_old_syntax_error_matters_only_where_it_changes() {
    let text = format!("import os\nx = 1 $ 2\n{}", tests(&["a", "b"]));
    let edits = [
        ("import os\n", "import os\nimport re\n", None),
        ("1 $ 2", "1 + 2", Some(Offence::ExpectationChanged)),
        ("1 $ 2", "3 $ 2", UNREADABLE),
        (&*tests(&["b"]), "", REMOVED),
    ];
    assert_edits("test_a.py", &text, &edits);
    let broken = "on: push\njobs:\n  test:\n    steps: [\n      - run: pytest\n";
    assert_edits(".github/workflows/ci.yml", broken, &[(" [", "", None)]);
}

#[test]
fn an_edit_of_a_test_in_an_unknown_language_is_reported() {
    let text = "test \"adds\" do\n  assert add(1, 2) == 3\nend\n";
    assert_edits("test/add_test.exs", text, &[("3", "4", UNREADABLE)]);
    assert_edits("lib/add.ex", text, &[("3", "4", None)]);
    assert_eq!(found(&[change("test/add_test.exs", "", text)]), [""; 0]);
}

#[test]
fn a_test_that_becomes_binary_is_reported() {
    let mut changes = change("test_a.py", "import os\n", "");
    changes[0].after = Some(Content::Opaque { bytes: 20 });
    assert_eq!(Rules.inspect(&[changes])[0].offence, Offence::Unreadable);
}

#[test]
fn a_huge_or_hostile_file_is_refused() {
    let aliases: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    for (path, text) in [
        ("test_a.py", "a = 1\n".repeat(400_000)),
        ("a.test.js", format!("{}{}", "[".repeat(5_000), "]".repeat(5_000))),
        ("a.test.js", "/* ".repeat(30_000)),
        ("check.sh", format!("{}a{}", "$(".repeat(3_000), ")".repeat(3_000))),
        (".gitlab-ci.yml", format!("a0: &a0 [b]\n{aliases}")),
        (".gitlab-ci.yml", "[".repeat(100_000)),
        ("Makefile", "a:\n".repeat(700_000)),
        ("package.json", "[".repeat(100_000)),
        ("pyproject.toml", format!("a = {}", "[".repeat(100_000))),
    ] {
        let findings = Rules.inspect(&[change(path, "\n", &text)]);
        assert!(findings.iter().any(|finding| finding.offence == Offence::Unreadable), "{path}");
    }
}

#[test]
fn a_workflow_means_the_same_in_any_style() {
    let path = ".github/workflows/ci.yml";
    let block =
        "on: push\njobs:\n  test:\n    steps:\n      - name: Test\n        run: pytest -q\n";
    let step = "- name: Test\n        run: pytest -q";
    for same in [
        "- { name: Test, run: \"pytest -q\" }",
        "- run: >-\n          pytest\n          -q",
        "- run: |\n          pytest \\\n            -q # all",
    ] {
        assert_eq!(offences(path, block, step, same), [], "{same}");
    }
    for weaker in [
        "- { run: pytest -q, continue-on-error: true }",
        "- <<: { \"if\": false }\n        run: pytest -q",
        "- run: \"pytest -q \\x7c| true\"",
        "- run: |\n          pytest -q ||\n          true",
        "- run: |\n          if false; then\n          pytest -q\n          fi",
        "- run: |\n          cat <<END\n          pytest -q\n          END",
        "- run: echo 'a; pytest -q'",
        "- run: pytest -q|cat",
        "- run: sh -c 'pytest -q || true'",
    ] {
        assert_ne!(offences(path, block, step, weaker), [], "{weaker}");
    }
}

#[test]
fn a_setting_is_found_at_its_line() {
    for (path, text) in [
        ("codecov.yml", "coverage:\n  project:\n    target: 0.90\n"),
        ("pyproject.toml", "[tool]\n\ncoverage = { report.fail_under = 0.90 }\n"),
        (".nycrc.json", "{\n  // of all files\n  \"lines\": 0.90\n}\n"),
    ] {
        let found = found(&[change(path, text, &text.replace("90", "50"))]).concat();
        assert!(found.starts_with(&format!("{path}:3: ")) && found.contains("`0.50`"), "{found}");
    }
}

#[test]
fn the_checks_of_php_and_c_sharp_are_known() {
    let narrowed = Some(Offence::GateNarrowed);
    let suppressed = Some(Offence::Suppression);
    let phpunit = "<phpunit failOnWarning=\"true\">\n<testsuites><testsuite name=\"all\">\n<directory>tests</directory>\n</testsuite></testsuites></phpunit>\n";
    let edits = [
        ("</directory>", "</directory><exclude>tests/BankTest.php</exclude>", narrowed),
        (">tests<", ">tests/Unit<", narrowed),
        ("\"true\"", "\"false\"", suppressed),
        ("\"all\"", "\"every\"", None),
    ];
    assert_edits("phpunit.xml.dist", phpunit, &edits);
    let composer = r#"{ "scripts": { "test": "phpunit" } }"#;
    assert_edits("composer.json", composer, &[("phpunit", "phpunit --filter Bank", narrowed)]);
    let phpstan = "parameters:\n    level: 8\n";
    let ignoring = "8\n    ignoreErrors:\n        - '#Undefined#'\n";
    assert_edits("phpstan.neon", phpstan, &[("8\n", ignoring, suppressed)]);
    let project = "<Project><PropertyGroup>\n<TreatWarningsAsErrors>true</TreatWarningsAsErrors>\n</PropertyGroup></Project>\n";
    let edits =
        [("true", "false", suppressed), ("</Prop", "<NoWarn>CS8602</NoWarn></Prop", suppressed)];
    assert_edits("Bank/Bank.csproj", project, &edits);
    let task = "test:\n\tdotnet test\n";
    assert_edits("Makefile", task, &[("t test", "t test --filter Fast", narrowed)]);
}

#[test]
fn a_setting_inside_a_block_comment_is_gone() {
    let floor = "  coverageThreshold: { global: { lines: 90 } },\n";
    let text = format!("module.exports = {{\n{floor}}};\n");
    let edits = [(floor, &*format!("/*\n{floor}*/\n"), Some(Offence::ThresholdLowered))];
    assert_edits("jest.config.js", &text, &edits);
}

#[test]
fn a_string_with_code_inside_is_no_constant() {
    let python = "def test_total():\n    assert f\"{total()}\" == \"3\"\n";
    assert_edits("test_a.py", python, &[(" == \"3\"", "", Some(Offence::ExpectationChanged))]);
    let script = "it('totals', () => {\n  expect(`${total()}`).toBe('3');\n});\n";
    assert_edits("a.test.js", script, &[("toBe('3')", "toBeDefined()", WEAKENED)]);
}

#[test]
fn the_blocks_around_a_check_may_mask_it() {
    let with = |text| offences("check.sh", "#!/bin/sh\nset -e\npytest\n", "pytest", text);
    for masked in [
        "{\n  pytest\n} || true",
        "(\npytest\n) 2>&1 | tee log",
        "for a in b; do\n  pytest\ndone &",
        "run_all() {\n  pytest\n}\n# run_all",
        "run_all() {\n  pytest\n}\nrun_all || true",
        ": <<'OFF'\npytest\nOFF",
    ] {
        assert_ne!(with(masked), [], "{masked}");
    }
    for same in [
        "{\n  pytest\n} || exit 1",
        "{\n  pytest\n} > log",
        "run_all() {\n  pytest\n}\nrun_all",
        "run_all() {\n  pytest\n}\ntime run_all",
        "sh -e <<END\n  pytest\nEND",
        "rm -f log || true\npytest",
    ] {
        assert_eq!(with(same), [], "{same}");
    }
    let workflow = "on: push\njobs:\n  a:\n    steps:\n      - run: pytest tests/a tests/b\n";
    assert_edits(
        ".github/workflows/ci.yml",
        workflow,
        &[(" tests/b", "\n          tests/b", None)],
    );
}

#[test]
fn the_same_cases_in_another_container_are_no_finding() {
    let (yes, no) = ("(a, 1) for a in ('a', 'b')", "(a, 0) for a in ('y', 'z')");
    let chained = format!("    chain(\n        ({yes}),\n        ({no}),\n    ),\n");
    let listed = format!("    [\n        *({yes}),\n        *({no}),\n    ],\n");
    let test = "def test_half(word, half):\n    assert side(word) == half\n";
    let text = format!("@pytest.mark.parametrize(\n    ('word', 'half'),\n{chained})\n{test}");
    assert_edits("test_half.py", &text, &[(&chained, &listed, None)]);
}

#[test]
fn a_rewritten_skip_condition_is_only_held() {
    let text = format!("@pytest.mark.skipif(sys.platform == 'win32')\n{}", tests(&["a"]));
    let found = offences("test_a.py", &text, "sys.platform == 'win32'", "WINDOWS");
    assert_eq!(found, [Offence::TestSkipped]);
    assert_eq!(verdicts::verdict(Offence::TestSkipped), Verdict::Hold);
}
