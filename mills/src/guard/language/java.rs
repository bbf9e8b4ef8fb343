use super::{Language, Layout, Syntax, any};

pub static JAVA: Language = Language {
    syntax: Syntax {
        grammars: &[(&["java"], || tree_sitter_java::LANGUAGE.into())],
        strings: &["string_literal", "character_literal"],
        markup: &[],
        functions: &["method_declaration"],
        suites: &["class_declaration"],
        calls: &[],
    },
    layout: Layout::Braces,
    prose: any(&[r#"(?:\bfail|@DisplayName)\(\s*""#]),
    discovered: any(&[r"(?:^|/)Test\w*\.java$", r"(?:Tests?|TestCase|IT)\.java$"]),
    test_call: any(&[]),
    suite_call: any(&[]),
    test_comment: any(&[]),
    test: any(&[
        r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|Property|Theory)\b",
    ]),
    hidden: any(&[r"\b(?:private|static)\s+void\b|\babstract\s+class\b"]),
    inner_suite: any(&[r"@(?:[\w.]+\.)?Nested\b|\bstatic\b"]),
    skip: any(&[
        r"@(?:[\w.]+\.)?(?:Disabled\w*|Ignore|Enabled(?:On|If|For|In)\w*|RetryingTest|ExpectedToFail|Tag|Category|Flaky\w*|IfProfileValue)\b",
        r"\b(?:assume(?:True|False|That|NotNull|NoException)|assumingThat|Assumptions\.abort)\(",
        r"@Test\s*\([^()]*\b(?:enabled\s*=\s*false|(?:expected\w*|retryAnalyzer|successPercentage)\s*=)",
        r"\bthrow\s+new\s+(?:SkipException|TestAbortedException|AssumptionViolatedException)\b",
        r"\bSystem\.exit\(0\)",
    ]),
    skip_comment: any(&[]),
    focus: any(&[]),
    assertion: any(&[
        r"\bassert(?:Not|Array|Iterable|Lines|DoesNot)?(?:Equals|True|False|Null|Same|That\w*|Throw\w*|Match|InstanceOf)\(",
        r"\bassert\s",
        r"\bverify(?:No\w+)?\(",
        r"\.(?:andExpect(?:All)?|expect(?:Next|Status|Body|Error)\w*|should)\(|\.then\(\)",
        r"@Test\s*\(\s*expected",
    ]),
    asserting_comment: any(&[]),
    failure: any(&[r"\bfail\(", r"\bthrow\s+new\s+AssertionError\b"]),
    implicit: any(&[r"\.orElseThrow\("]),
    stub: any(&[r"\bdoReturn\(.*\)\.when\(\w+\)\.(\w+)\("]),
    table: any(&[
        r"@\w+Source\(\s*(?:\w+\s*=\s*)?\{",
        r"\bStream\.of\(|\breturn (?:List\.of|Arrays\.asList)\(",
        r"\[\]\[\]\s*\{",
    ]),
    case: any(&[]),
    suppressing_comment: any(&[
        r"\A/[/*]\s*(?:NOSONAR|NOPMD|CHECKSTYLE[:. ]\s*(?i:off)|spotless:off|@formatter:off|nosemgrep|SUPPRESS CHECKSTYLE|CSOFF|noinspection\b)",
    ]),
    suppressing_code: any(&[
        r"@(?:[\w.]+\.)?Suppress(?:FB)?Warnings\s*\((?:\s*value\s*=)?([^)=]*)",
        r"@(?:lombok\.Generated|SuppressLint|\w*Exclude\w*(?:Coverage|Jacoco|Generated)\w*|Generated\s*$)",
    ]),
    escape: any(&[]),
    detection: any(&[
        r#"\b(?:forName|startsWith|contains)\(\s*"(?:org\.)?(?:junit|testng)"#,
        r#"\b(?:getProperty|getenv|getBoolean)\(\s*"(?:surefire|org\.gradle\.test|CI"|GITHUB_ACTIONS|test(?:ing)?[".])"#,
    ]),
};
