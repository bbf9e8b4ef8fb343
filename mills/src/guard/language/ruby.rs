use super::{Form, Language, Layout, any};

pub static RUBY: Language = Language {
    extensions: &["rb"],
    forms: &[
        Form::LineComment("#"),
        Form::EmbeddedDocument,
        Form::Line("\""),
        Form::Line("'"),
        Form::Heredoc,
        Form::Percent,
        Form::Regex,
    ],
    layout: Layout::Indented,
    prose: any(&[r#"\bflunk[( ]""#]),
    discovered: any(&[r"_(?:spec|test)\.rb$", r"(?:^|/)(?:test|spec)_[^/]*\.rb$"]),
    function: any(&[
        r"\bdef\s+(?:self\.)?(\w+)",
        r#"^[ \t]*(?:[xf]?(?:it|specify|example|scenario)|its|test|should)(?:[ (]+[":]|\s*\{|\s+do\b)"#,
        r#"^[ \t]*(?:it_behaves_like|include_examples)\b"#,
    ]),
    suite: any(&[
        r"^[ \t]*class\s+(\w+)",
        r"^[ \t]*(?:RSpec\.)?[xf]?(?:describe|context|feature)\b",
    ]),
    test: any(&[
        r"\bdef\s+test_",
        r"\A\s*(?:[xf]?(?:it|specify|example|scenario)|its|test|should|it_behaves_like|include_examples)\b",
    ]),
    hidden: any(&[]),
    skip: any(&[
        r"(?:^|\bthen|\{)[ \t]*(?:skip|pending|omit)(?:[ \t]*(?:$|[(\x22}])|[ \t]+(?:if|unless|do)\b)",
        r"^[ \t]*(?:RSpec\.)?x(?:it|specify|example|scenario|describe|context|feature)\b",
        r"^[ \t]*(?:RSpec\.)?(?:it|specify|scenario|describe|context)\b[^\n]*,\s*(?::(?:skip|pending|slow|flaky|broken)\b|(?:skip|pending|if|unless|retry|slow|flaky|broken):)",
        r"\.(?:filter_run_excluding|exclude_pattern)\b",
        r"\bexit!?[( ]+(?:0|true)\b",
        r"^__END__",
    ]),
    skip_comment: any(&[]),
    focus: any(&[
        r#"^[ \t]*(?:RSpec\.)?f(?:it|specify|example|scenario|describe|context)[ (]+["A-Z{]"#,
        r"^[ \t]*(?:RSpec\.)?(?:it|specify|scenario|describe|context)\b[^\n]*,\s*(?::focus\b|focus:\s*true)",
        r"^[ \t]*focus$",
    ]),
    assertion: any(&[
        r"\bexpect(?:\(|\s*\{|\s+do\b)",
        r"\bis_expected\b",
        r"\b(?:assert|refute)(?:_(?:not|no)\b|_(?:not_|no_)?(?:equal|nil|raises?|includes?|match|empty|in_delta|in_epsilon|kind_of|instance_of|operator|predicate|same|respond_to|response|difference|output))?\b",
        r"\.(?:should|should_not|must_\w+|wont_\w+)\b",
    ]),
    failure: any(&[r"\bflunk\b"]),
    implicit: any(&[]),
    table: any(&[r"^[ \t]*(?:%[wi])?[\[{]"]),
    case: any(&[]),
    suppressing_comment: any(&[
        r"#\s*(?:rubocop|standard)\s*:\s*(?:disable|todo)\s+([\w/]+(?:\s*,\s*[\w/]+)*)",
        r"#\s*(?::nocov:|:reek:|steep:ignore|simplecov:disable|typed:\s*(?:false|ignore))",
    ]),
    suppressing_code: any(&[]),
    escape: any(&[r"\bT\.unsafe\("]),
    detection: any(&[
        r"\benv\.test\?",
        r"\bdefined\?[( ]+(?:::)?(?:RSpec|Minitest)",
        r#"\bENV(?:\[|\.fetch\()["'](?:CI["']|\w+_ENV["'][\])]\s*[!=]=\s*["']test)"#,
        r#"\bRails\.env\s*[!=]=\s*["']test"#,
        r"(?:\$0|\$PROGRAM_NAME|\bcaller\b)[^\n]*spec",
    ]),
};
