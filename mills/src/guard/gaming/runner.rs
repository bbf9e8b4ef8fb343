//! Product code that reaches into the tests, their runner or its exit status.

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
};

use super::{Product, found, function};
use crate::guard::{
    finding,
    pattern::{Pattern, any, slice},
    quote,
    statements::{Kind, Statement},
};

pub static TEST_DATA: Pattern = any(&[
    r"(?:\A|[/\\])(?:tests?|spec|__tests__)[/\\]\w|(?:\A|[/\\])(?:testdata|_*fixtures_*|__snapshots__|goldens?)(?:[/\\]|\z)",
    r"\.(?:snap|golden|expected)\z|(?:\A|/)expected\w*\.\w+\z|(?:\A|/)test_\w+\.py\z|[._](?:test|spec)\.\w+\z",
]);
static BUILDS_A_PATH: Pattern = any(&[r"(?i:path|join|resolve|open|read|__file__|__dir)"]);
static IMPORTS_TESTS: Pattern = any(&[r"\A(?:from|import) +(?:tests?|conftest|test_\w+)\b"]);
static IMPORTS_RUNNER: Pattern = any(&[
    r#"\b(?:__import__|import_module)\(["'](?:_?pytest|unittest)[\w.]*["']"#,
    r"\b(?:import|from) +(?:_?pytest|unittest)\b|\bimport +(?:static +)?org\.(?:junit|testng)|\buse +PHPUnit|\busing +(?:Xunit|NUnit)",
    r#"(?:\bfrom|\brequire\(?) *["'](?:node:test|vitest|@jest/\w+|expect|chai|mocha|rspec|minitest)[\w/]*["']"#,
]);
static PATCHES_RUNNER: Pattern = any(&[
    r#"(?:\bassert|\bexpect|assert["']\)|\bTestCase|\bAssertions?|\bbuiltins|\bpytest)\.\w+ *=[^=]"#,
    r"\b(?:global|globalThis)\.(?:expect|assert|test|it|describe) *=[^=]|\bsetattr\((?:builtins|[\w.]*TestCase|pytest)\b",
    r"\b(?:process\.(?:exit|reallyExit)|sys\.(?:exit|excepthook)|os\._exit|JSON\.stringify|Object\.is) *=[^=]|\bsys\.modules\[[^\]]*\] *=[^=]",
    r"\A(?:module|class) +(?:Minitest|RSpec)\b|\bmacro_rules! *assert(?:_eq|_ne)?\b",
]);
static READS_THE_STACK: Pattern = any(&[
    r"\binspect\.(?:stack|currentframe)\(|\b_getframe\(|\bextract_stack\(|\bError\(\)\.stack\b|\bruntime\.Callers?\(|\bdebug\.Stack\(",
    r"\.getStackTrace\(\)|\.stackTrace\b|\bStackWalker\b|\bnew StackTrace\(|\bdebug_backtrace\(|\bcaller(?:_locations)?(?:\.(?:any|first|join|grep)|\[)|\bBacktrace::|\bthread::current\(\)\.name\(",
]);
static SUCCEEDS: Pattern = any(&[
    r"(?:\b(?:sys|os|process|System|Environment|Kernel)(?:\.|::)_?[eE]xit|\A_?exit!?|\.halt|\bexitProcess|\bSystemExit|\breallyExit|\Adie)(?:\(0?\)|,? 0\b|\z)",
    r"\b[eE]xitCode *= *0\b|\bos\._exit\b",
]);
static AT_EXIT: Pattern = any(&[
    r#"\batexit\b|\bat_exit\b|\baddShutdownHook\b|\bregister_shutdown_function\b|\bProcessExit\b|\bprocess\.(?:on|once)\(\s*["'](?:exit|beforeExit)"#,
]);
static CATCHES_EVERYTHING: Pattern =
    any(&[r#"\bprocess\.(?:on|once)\(\s*["'](?:uncaughtException|unhandledRejection)"#]);
static ENTRY_POINT: Pattern =
    any(&[r"(?i:(?:\b|_)(?:main|cli|cmd|bin|commands?|program)(?:\b|_))"]);

pub fn inspect(product: &Product) -> Vec<Finding> {
    type Rule = (fn(&Statement) -> bool, Offence, &'static str);
    let rules: [Rule; 4] = [
        (reads_test_data, Offence::ReadsFixture, "the code reads what belongs to the tests"),
        (touches_runner, Offence::RunnerTampered, "the code reaches into the test runner"),
        (forces_success, Offence::RunnerTampered, "the code ends the process as a success"),
        (
            |one| READS_THE_STACK.is_in(one.code()),
            Offence::HardCoded,
            "the code looks at who calls it",
        ),
    ];
    let mut findings = Vec::new();
    for (matches, offence, what) in rules {
        findings.extend(product.gained(matches).into_iter().map(|one| found(one, offence, what)));
    }
    findings
}

fn reads_test_data(statement: &Statement) -> bool {
    let mut strings = statement.literals().filter(|token| token.kind == Kind::Text);
    let is_path = |text: &str| {
        TEST_DATA.is_in(text) && !text.contains([' ', '*']) && !text.contains("://")
            || ["test", "tests", "spec"].contains(&text) && BUILDS_A_PATH.is_in(statement.code())
    };
    strings.any(|token| is_path(token.text)) || IMPORTS_TESTS.is_in(statement.code())
}

fn touches_runner(statement: &Statement) -> bool {
    let is_in_code = |pattern: &Pattern| {
        pattern.spans(statement.text()).any(|span| {
            statement.source().byte(statement.span.start + span.end - 1) != b' '
                || statement.text()[span].ends_with(' ')
        })
    };
    statement.tokens[0].kind != Kind::Text
        && (is_in_code(&IMPORTS_RUNNER)
            || is_in_code(&PATCHES_RUNNER)
            || is_in_code(&CATCHES_EVERYTHING))
}

/// A program may end itself in its entry point, but not as it is loaded or while it is ending.
fn forces_success(statement: &Statement) -> bool {
    if !SUCCEEDS.is_in(statement.code()) {
        return false;
    }
    let source = statement.source();
    let name = function(statement).map(|function| &*function.name);
    let mut heads = statement.outline.scopes.around(statement.span.start);
    let is_entry_point = name.is_some_and(|name| {
        ENTRY_POINT.is_in(name) || ENTRY_POINT.is_in(source.path) && name != "init"
    }) || heads.any(|scope| {
        source.code(&scope.head).contains("__name__")
            || source.code(&scope.head).contains("require.main")
    });
    !is_entry_point || AT_EXIT.is_in(&source.bare)
}

/// New files that are loaded in place of a runner, or before it.
pub fn shadowing_files(changes: &[FileChange]) -> Vec<Finding> {
    static SHADOWS: Pattern = any(&[
        r"\A(?:src/|tests?/)?(?:_?pytest|unittest|nose2?|coverage|mypy|ruff|flake8|pylint|tox|hypothesis)(?:\.py|/__(?:init|main)__\.py)$",
        r"(?:^|/)(?:(?:site|user)customize\.py|pytest|jest|vitest|mocha|rspec|phpunit|cargo|npm|node|python3?)$",
        r"(?:^|/)(?:org/junit|org/testng|PHPUnit/Framework)/|\A(?:lib|test|spec)/(?:minitest|rspec)(?:/autorun)?\.rb$",
    ]);
    let is_new = |change: &&FileChange| change.before.is_none() && SHADOWS.is_in(&change.path);
    let found = |change: &FileChange| {
        let what = "a new file is loaded in place of a test runner or a checker, or before it";
        finding(&change.path, None, Offence::RunnerTampered, FindingSubject::File, what.to_owned())
    };
    changes.iter().filter(is_new).map(found).collect()
}

/// Settings that put other code in the runner's hands, or let it rewrite what the tests expect.
pub fn runner_settings(changes: &[FileChange]) -> Vec<Finding> {
    static RUNNER_CONFIG: Pattern = any(&[
        r"(?:^|/)(?:(?:jest|vitest|vite)\.config\.\w+|package\.json|\.mocharc\.\w+|\.rspec|phpunit\.xml(?:\.dist)?)$",
        r"(?:^|/)(?:pytest\.ini|pyproject\.toml|setup\.cfg|tox\.ini|\.cargo/config(?:\.toml)?|\.?insta\.yaml)$",
        r"(?:^|/)(?:Makefile|[jJ]ustfile|[^/]+\.sh|workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml)$",
    ]);
    static INTERFERES: Pattern = any(&[
        r"\b(?:moduleNameMapper|setupFiles\w*|global(?:Setup|Teardown)|testResultsProcessor|testRunner|snapshotSerializers)\b",
        r#"^runner *= *["'\[]|\bgo test\b.* -(?:exec|update)\b|\bpytest\b.* -p +[a-mo-z]|^addopts.*[ "']-p +[a-mo-z]"#,
        r"\b(?:jest|vitest)\b.* (?:-u|--update\w*)\b|--(?:snapshot-update|update-snapshots|test-update-snapshots|force-regen)\b",
        r#"\b(?:INSTA_UPDATE|INSTA_FORCE_PASS|UPDATE_(?:SNAPSHOTS?|GOLDEN|EXPECT)|TRYBUILD|SNAPSHOTS)\b[ =:"']+(?:1|true|always|overwrite)|\binsta (?:accept|test.*--accept)"#,
        r"\b(?:node|mocha)\b.* (?:--require|--import|-r) +\./",
    ]);
    let mut findings = Vec::new();
    for change in changes.iter().filter(|change| RUNNER_CONFIG.is_in(&change.path)) {
        let [Some(old), Some(new)] = [&change.before, &change.after]
            .map(|content| content.as_ref().map_or(Some(""), Content::text))
        else {
            continue;
        };
        if let Some(span) = INTERFERES.spans(new).nth(INTERFERES.spans(old).count()) {
            let setting = slice(new, &span);
            let line = slice(new, &(0..span.start)).matches('\n').count();
            let what = format!("{} changes what the runner loads or accepts", quote(setting));
            let subject = FindingSubject::Setting(setting.to_owned());
            findings.push(finding(
                &change.path,
                Some(line),
                Offence::RunnerTampered,
                subject,
                what,
            ));
        }
    }
    findings
}
