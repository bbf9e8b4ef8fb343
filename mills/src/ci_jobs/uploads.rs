//! Takes the uploads out of a Gradle or Maven command that also checks the code.

use std::ops::Range;

use super::{shell::Command, vocabulary};

const BUILD_TOOLS: &str = "gradle gradlew mvn mvnw";

/// A task or a program with one of these in its name sends the code, or a report on it, away.
const SERVICES: &str = "codacy codecov coveralls reporter sonar sonarqube";

pub fn is_build_tool(program: &str) -> bool {
    vocabulary::is_one_of(program.rsplit('/').next().unwrap_or(program), BUILD_TOOLS)
}

pub fn is_upload(name: &str) -> bool {
    vocabulary::mentions(name, SERVICES)
}

/// Each edit is the place of a word in the script, and what replaces it.
pub fn edits(command: &Command) -> Vec<(Range<usize>, String)> {
    let Some(program) = command.words.iter().position(|word| is_build_tool(word)) else {
        return Vec::new();
    };
    let mut edits = Vec::new();
    let words = command.words.iter().zip(&command.word_ranges);
    for (index, (word, range)) in words.enumerate().skip(program + 1) {
        if word == "--scan" {
            edits.push((range.clone(), "--no-scan".to_owned()));
        } else if is_upload_task(word) && !takes_a_value(&command.words[index - 1]) {
            edits.push((command.word_ranges[index - 1].end..range.end, String::new()));
        }
    }
    edits
}

/// What comes before a colon may be a module, as in `:sonar-plugin:test`, or a Maven plugin.
pub fn is_upload_task(word: &str) -> bool {
    let task = word.rsplit(':').next().unwrap_or(word);
    let is_plain = !word.starts_with('-') && !word.contains(['=', '/']);
    let starts_with_service = SERVICES.split(' ').any(|service| task.starts_with(service));
    is_plain && (starts_with_service || word == "coveralls:report")
}

fn takes_a_value(flag: &str) -> bool {
    vocabulary::is_one_of(
        flag,
        "--activate-profiles --exclude-task --projects --tests -P -p -pl -x",
    )
}
