use super::{Form, Language, Layout, any};

pub static GO: Language = Language {
    extensions: &["go"],
    forms: &[
        Form::LineComment("//"),
        Form::BlockComment,
        Form::Line("\""),
        Form::Line("'"),
        Form::Verbatim,
    ],
    layout: Layout::Braces,
    prose: any(&[r#"\b(?:t|tb|b)\.(?:(?:Error|Fatal|Log)f?|Run)\(\s*""#]),
    discovered: any(&[r"\A(?:[^_./][^/]*/)*[^_./][^/]*_test\.go$"]),
    function: any(&[r"^func\s+(?:\([^()]*\)\s*)?(\w+)"]),
    suite: any(&[]),
    test: any(&[r"\Afunc\s+(?:\([^()]*\)\s*)?(?:Test|Fuzz|Example)(?:[^a-z]|\z)"]),
    hidden: any(&[]),
    skip: any(&[
        r"\.Skip(?:f|Now)?\(",
        r"\bos\.Exit\(0\)",
        r"\b[XP](?:It|Describe|Context|Entry)\(",
    ]),
    skip_comment: any(&[r"\A//(?:go:build|\s*\+build)\s"]),
    focus: any(&[r"\bF(?:It|Describe|Context|Entry)\("]),
    assertion: any(&[
        r"\b(?:assert|require|is)\.[A-Z]\w*\(",
        r"\b(?:s|suite)\.(?:Require\(|Assert\(|(?:Not|No)?(?:Equal|Error|Nil|True|False|Len|Contains)\w*\()",
        r"\bExpect\(",
    ]),
    failure: any(&[r"\b(?:t|tb|b|f)\.(?:Errorf?|Fatalf?|Fail|FailNow)\("]),
    implicit: any(&[]),
    table: any(&[r"\}\{", r"\brange\s+(?:\[\]|map\[\w+\])[\w.*]+\{"]),
    case: any(&[]),
    suppressing_comment: any(&[
        r"//\s*nolint\b(?::([\w,-]+))?",
        r"\A//\s*lint:(?:file-)?ignore\s+([\w,]+)",
        r"\A/[/*]\s*(?:#nosec|revive:disable|coverage[:-]ignore|NOSONAR)",
    ]),
    suppressing_code: any(&[]),
    escape: any(&[]),
    detection: any(&[
        r"\btesting\.Testing\(\)",
        r#"\bflag\.Lookup\("test\."#,
        r#"\bos\.Args\[0\][^\n]*"[^"\n]*\.test"#,
        r#"\b(?:Getenv|LookupEnv)\("(?:CI|GITHUB_ACTIONS|GO_TEST\w*|\w*TESTING|(?:UNDER|IN|IS)_TEST)""#,
    ]),
};
