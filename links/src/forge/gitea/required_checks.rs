//! The checks that a branch's protection demands, which Gitea gives as globs.

use regex::Regex;

pub struct RequiredChecks(Vec<(String, Option<Regex>)>);

impl RequiredChecks {
    pub fn new(globs: Vec<String>) -> Self {
        Self(globs.into_iter().map(|glob| (glob.clone(), compile(&glob))).collect())
    }

    pub fn has(&self, context: &str) -> bool {
        self.0.iter().any(|required| matches(required, context))
    }

    /// The globs that none of `contexts` matches. Gitea does not merge while there is one.
    pub fn missing_among(&self, contexts: &[&str]) -> Vec<String> {
        let missing = self.0.iter().filter(|it| !contexts.iter().any(|name| matches(it, name)));
        missing.map(|(glob, _)| glob.clone()).collect()
    }
}

fn matches((glob, pattern): &(String, Option<Regex>), context: &str) -> bool {
    glob == context || pattern.as_ref().is_some_and(|pattern| pattern.is_match(context))
}

fn compile(glob: &str) -> Option<Regex> {
    let mut pattern = String::new();
    let mut braces = 0;
    let mut chars = glob.chars();
    while let Some(c) = chars.next() {
        match c {
            '*' => pattern += ".*",
            '?' => pattern += ".",
            '{' => {
                braces += 1;
                pattern += "(?:";
            }
            '}' if braces > 0 => {
                braces -= 1;
                pattern += ")";
            }
            ',' if braces > 0 => pattern += "|",
            '[' => {
                let class: String = chars.by_ref().take_while(|&c| c != ']').collect();
                pattern += &match class.strip_prefix('!') {
                    Some(class) => format!("[^{class}]"),
                    None => format!("[{class}]"),
                };
            }
            '\\' => pattern += &regex::escape(&chars.next()?.to_string()),
            c => pattern += &regex::escape(&c.to_string()),
        }
    }
    Regex::new(&format!("^{pattern}$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_must_match_the_whole_name() {
        for (glob, context, expected) in [
            ("ci / test (*)", "ci / test (push)", true),
            ("*", "ci/a/b", true),
            ("ci/{lint,test}-[0-9]?", "ci/test-3x", true),
            ("ci/[!t]*", "ci/test", false),
            ("test", "test-slow", false),
            ("a.b", "a-b", false),
            ("odd {", "odd {", true),
        ] {
            assert_eq!(RequiredChecks::new(vec![glob.into()]).has(context), expected, "{glob}");
        }
    }
}
