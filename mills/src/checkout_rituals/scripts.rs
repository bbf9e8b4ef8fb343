//! The shell scripts that the rituals run for their own purposes.

use pacts::checkout_rituals::{Script, ScriptCall};

/// This is a script because an lcov file can be far longer than the output that a step is given.
const COMPARE_LCOV: &str = include_str!("lcov.sh");

/// Appends its input as a line of its own, unless the link is there already.
const ADD_TODO: &str = r#"grep -qsFe "($LINK)" TODO.md || { [ -z "$(tail -c1 TODO.md 2>&-)" ] || echo; cat; } >> TODO.md"#;

pub fn call(script: Script<'_>) -> ScriptCall {
    match script {
        Script::Now => {
            ScriptCall { title: "note the time", command: "date +%s", env: Vec::new(), stdin: None }
        }
        Script::CompareLcov { file, base, since } => ScriptCall {
            title: "compare the lcov file with the changes",
            command: COMPARE_LCOV,
            env: vec![
                ("LCOV", file.unwrap_or_default().to_owned()),
                ("SINCE", since.to_owned()),
                ("BASE", base.unwrap_or_default().to_owned()),
            ],
            stdin: None,
        },
        Script::AddTodo { link, summary } => {
            let words: Vec<_> = summary.headline.split_whitespace().collect();
            let headline = words.join(" ").replace(char::is_control, "");
            ScriptCall {
                title: "add it to TODO.md",
                command: ADD_TODO,
                env: vec![("LINK", link.to_owned())],
                stdin: Some(format!("- [ ] {headline} ({link})\n")),
            }
        }
    }
}
