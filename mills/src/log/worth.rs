//! How likely each line is to be part of the cause.

use std::collections::HashSet;

use super::{Line, kind::Kind, steps::Fate, weights as w};

/// Shorter lines, such as a brace or a caret, recur without repeating anything.
const SHORTEST_REPEAT: usize = 25;

/// Failures after this many in one step are worth no less.
const LATEST: f32 = 100.0;

/// The most that one line adds to the distance from the end, in bytes.
const LONGEST_STRIDE: f32 = 200.0;

/// A line is worth what its kind says, or what a failure near it passes on, plus its nearness to
/// the end of a failed step.
pub fn of(lines: &[Line], text: &str) -> Vec<f32> {
    let mut alike = vec![0_u16; 1 << u16::BITS];
    let (mut own, mut worth) = (Vec::with_capacity(lines.len()), Vec::with_capacity(lines.len()));
    let (mut carried, mut reports, mut failures) = (0.0_f32, 0.0_f32, 0.0_f32);
    for line in lines {
        if line.opens_step {
            (carried, reports, failures) = (0.0, 0.0, 0.0);
        }
        let seen = &mut alike[usize::from(line.stem)];
        // Tests that pass log errors too, and those must not drown a later report.
        let rivals = if line.kind == Kind::Report { reports } else { reports + failures };
        let earlier = (1.0 + w::ALIKE * f32::from(*seen)) * (1.0 + w::LATER * rivals.min(LATEST));
        let strength = strength(line) / earlier;
        *seen = seen.saturating_add(1);
        reports += f32::from(line.kind == Kind::Report);
        failures += f32::from(line.kind == Kind::Failure);
        carried = strength.max(faded(carried, loss_down(line, text)));
        own.push(strength);
        worth.push(carried);
    }

    let last_failed = lines.iter().rposition(|line| line.fate == Fate::Failed);
    let (mut carried, mut to_end) = (0.0_f32, 0.0);
    for (at, line) in lines.iter().enumerate().rev() {
        if line.is_end {
            to_end = 0.0;
        }
        carried = own[at].max(faded(carried, loss_up(line, text)));
        let rarity = 1.0 / (1.0 + w::COMMON * f32::from(alike[usize::from(line.stem)]));
        let routine = if line.kind == Kind::Routine { w::ROUTINE } else { 1.0 };
        let near = w::END * (w::END_BYTES / (w::END_BYTES + to_end)).powi(2) + w::FLOOR;
        let far = w::FAR + (1.0 - w::FAR) * w::FAR_BYTES / (w::FAR_BYTES + to_end);
        let step = match (line.fate, last_failed) {
            (Fate::Passed, _) => w::PASSED,
            (Fate::Failed, _) | (_, None) => 1.0,
            (_, Some(last)) if at > last => w::AFTER_THE_FAILED,
            _ => w::BEFORE_THE_FAILED,
        };
        let length = line.text.len() as f32;
        let brevity = w::LENGTH / (w::LENGTH + length.min(2.0 * w::LENGTH));
        worth[at] = (worth[at].max(carried) * far + near * rarity) * step * routine * brevity;
        to_end += length.min(LONGEST_STRIDE) * routine * rarity;
        if line.follows_cut {
            (carried, to_end) = (0.0, to_end + w::END_BYTES);
        }
    }
    worth
}

/// The places of the lines, best first.
pub fn ranking(lines: &[Line], text: &str) -> Vec<usize> {
    let mut worth = of(lines, text);
    let mut order: Vec<usize> = (0..lines.len()).collect();
    order.sort_by(|&a, &b| worth[b].total_cmp(&worth[a]));
    let mut said = HashSet::new();
    for &at in &order {
        let line = text[lines[at].text.clone()].trim_ascii_start();
        if line.len() >= SHORTEST_REPEAT && !said.insert(line) {
            worth[at] *= w::REPEAT;
        }
    }
    order.sort_by(|&a, &b| worth[b].total_cmp(&worth[a]));
    order
}

/// Lines of one kind that start with the same letters get the same number.
pub fn stem(line: &str, kind: Kind) -> u16 {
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

/// Ends at zero, since arithmetic on the tiniest floats is slow.
fn faded(worth: f32, loss: f32) -> f32 {
    if worth < 1e-4 { 0.0 } else { worth * (1.0 - loss).max(0.0) }
}

fn loss_down(line: &Line, text: &str) -> f32 {
    let loss = match line.kind {
        _ if line.follows_cut => 1.0,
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

/// The margin of a diff or of quoted source counts too.
fn is_indented(line: &Line, text: &str) -> bool {
    matches!(text.as_bytes()[line.text.start], b' ' | b'\t' | b'+' | b'-' | b'>')
}
