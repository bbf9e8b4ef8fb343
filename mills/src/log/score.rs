//! How likely each line is to be part of the cause.

use std::collections::HashSet;

use super::{Line, kind::Kind, steps::StepResult, weights as w};

/// Shorter lines, such as a brace or a caret, recur without repeating anything.
const SHORTEST_REPEAT: usize = 25;

/// Failures after this many in one step are worth no less.
const MAX_EARLIER_FAILURES: f32 = 100.0;

/// The most that one line adds to the distance from the end, in bytes.
const MAX_DISTANCE_PER_LINE: f32 = 200.0;

/// A line is worth what its kind says, or what a failure near it passes on, plus its nearness to
/// the end of a failed step.
pub fn of(lines: &[Line], text: &str) -> Vec<f32> {
    let mut alike = vec![0_u16; 1 << u16::BITS];
    let mut own = Vec::with_capacity(lines.len());
    let mut scores = Vec::with_capacity(lines.len());
    // The first pass goes down the log, and carries each failure's score to the lines below it.
    let mut carried = 0.0_f32;
    let mut reports = 0.0_f32;
    let mut failures = 0.0_f32;
    let mut last_alike = vec![""; 1 << u16::BITS];
    let mut previous_kind = Kind::Plain;
    for line in lines {
        if line.opens_step {
            carried = 0.0;
            reports = 0.0;
            failures = 0.0;
        }
        let seen = &mut alike[usize::from(line.prefix_hash)];
        // Tests that pass log errors too, and those must not drown a later report.
        let earlier_failures = if line.kind == Kind::Report { reports } else { reports + failures };
        let earlier = (1.0 + w::ALIKE * f32::from(*seen))
            * (1.0 + w::LATER * earlier_failures.min(MAX_EARLIER_FAILURES));
        // Length counts before a score is passed on, or a long failure would rank below the short
        // lines around it.
        let mut strength = strength(line) * brevity(line) / earlier;
        if line.kind >= Kind::Mention {
            // Hashing whole lines would halve the speed on a log that is all errors.
            let words = &text[line.text.clone()];
            let last_alike = &mut last_alike[usize::from(line.prefix_hash)];
            if std::mem::replace(last_alike, words) == words {
                strength *= w::RESTATED;
            }
        }
        *seen = seen.saturating_add(1);
        reports += f32::from(line.kind == Kind::Report);
        failures += f32::from(line.kind == Kind::Failure);
        carried = strength.max(faded(carried, loss_down(line, previous_kind, text)));
        previous_kind = line.kind;
        own.push(strength);
        scores.push(carried);
    }

    let last_failed = lines.iter().rposition(|line| line.step_result == StepResult::Failed);
    // The second pass goes up. It carries scores to the lines above, and adds nearness to the end.
    let mut carried = 0.0_f32;
    let mut bytes_to_end = 0.0;
    for (at, line) in lines.iter().enumerate().rev() {
        if line.is_end {
            bytes_to_end = 0.0;
        }
        carried = own[at].max(faded(carried, loss_up(line, text)));
        let rarity = 1.0 / (1.0 + w::COMMON * f32::from(alike[usize::from(line.prefix_hash)]));
        let routine = if line.kind == Kind::Routine { w::ROUTINE } else { 1.0 };
        let near = w::END * (w::END_BYTES / (w::END_BYTES + bytes_to_end)).powi(2) + w::FLOOR;
        let far = w::FAR + (1.0 - w::FAR) * w::FAR_BYTES / (w::FAR_BYTES + bytes_to_end);
        let step = match (line.step_result, last_failed) {
            (StepResult::Passed, _) => w::PASSED,
            (StepResult::Failed, _) | (_, None) => 1.0,
            (_, Some(last)) if at > last => w::AFTER_THE_FAILED,
            _ => w::BEFORE_THE_FAILED,
        };
        let length = line.text.len() as f32;
        let brevity = brevity(line);
        let nearby = scores[at].max(carried);
        let worth = if own[at] >= nearby { own[at] } else { nearby * brevity };
        scores[at] = (worth * far + near * rarity * brevity) * step * routine;
        bytes_to_end += length.min(MAX_DISTANCE_PER_LINE) * routine * rarity;
        if line.follows_cut {
            carried = 0.0;
            bytes_to_end += w::END_BYTES;
        }
    }
    scores
}

/// The indexes of the lines, best first. A line that is `kept` already makes its copies repeats.
pub fn ranking(lines: &[Line], text: &str, kept: &[bool]) -> Vec<usize> {
    let mut scores = of(lines, text);
    let mut order: Vec<usize> = (0..lines.len()).collect();
    order.sort_by(|&a, &b| kept[b].cmp(&kept[a]).then(scores[b].total_cmp(&scores[a])));
    let mut seen = HashSet::new();
    for &at in &order {
        let line = text[lines[at].text.clone()].trim_ascii_start();
        if line.len() >= SHORTEST_REPEAT && !seen.insert(line) {
            scores[at] *= w::REPEAT;
        }
    }
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

/// Lines of one kind that start with the same letters get the same number.
pub fn prefix_hash(line: &str, kind: Kind) -> u16 {
    let letters = line.bytes().take(80).filter(u8::is_ascii_alphabetic).take(20);
    let mix = |hash: u32, letter| (hash ^ u32::from(letter)).wrapping_mul(0x0100_0193);
    let hash = letters.fold(mix(0, kind as u8), mix);
    (hash ^ (hash >> u16::BITS)) as u16
}

fn strength(line: &Line) -> f32 {
    let strength = match line.kind {
        Kind::Routine => return 0.0,
        Kind::Plain | Kind::Frame => 0.0,
        Kind::Warning => w::WARNING,
        Kind::Hint => w::HINT,
        Kind::Mention => w::MENTION,
        Kind::Failure => w::FAILURE,
        Kind::Report => w::REPORT,
    };
    if line.is_red { strength + w::RED * (1.0 - strength) } else { strength }
}

fn brevity(line: &Line) -> f32 {
    let length = line.text.len() as f32;
    w::LENGTH / (w::LENGTH + length.min(2.0 * w::LENGTH))
}

/// Ends at zero, since arithmetic on the tiniest floats is slow.
fn faded(score: f32, loss: f32) -> f32 {
    if score < 1e-4 { 0.0 } else { score * (1.0 - loss).max(0.0) }
}

fn loss_down(line: &Line, previous_kind: Kind, text: &str) -> f32 {
    let loss = match line.kind {
        _ if line.follows_cut => 1.0,
        // A failure's message may speak of a warning or a deprecation.
        Kind::Warning if previous_kind >= Kind::Failure => w::DOWN_PLAIN,
        Kind::Routine | Kind::Warning => w::DOWN_ROUTINE,
        Kind::Frame => w::DOWN_FRAME,
        _ if is_indented(line, text) => w::DOWN_INDENTED,
        _ => w::DOWN_PLAIN,
    };
    if line.follows_blank { loss + w::DOWN_BLANK } else { loss }
}

fn loss_up(line: &Line, text: &str) -> f32 {
    match line.kind {
        Kind::Routine => 1.0,
        _ if is_indented(line, text) => w::UP_INDENTED,
        _ => w::UP_PLAIN,
    }
}

/// The margin of a diff or of quoted source counts too, and so does one after a tag such as `[error]`.
fn is_indented(line: &Line, text: &str) -> bool {
    let line = &text.as_bytes()[line.text.clone()];
    if line.starts_with(b"[")
        && let Some(tag_end) = memchr::memchr(b']', line)
    {
        return matches!(line[tag_end..], [_, b' ', b' ' | b'\t', ..]);
    }
    matches!(line[0], b' ' | b'\t' | b'+' | b'-' | b'>')
}
