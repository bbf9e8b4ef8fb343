//! The numbers by which lines are ranked. docs/architecture.md says how they were chosen.

// What a line is worth by its kind alone.
pub const REPORT: f32 = 1.0;
pub const FAILURE: f32 = 0.8;
pub const MENTION: f32 = 0.35;
pub const HINT: f32 = 0.15;
pub const WARNING: f32 = 0.08;
/// Red text closes this share of the distance to a report.
pub const RED: f32 = 0.25;
/// Routine lines keep this share of whatever their place makes them worth.
pub const ROUTINE: f32 = 0.15;
/// Every line is worth this, so that spare room is filled.
pub const FLOOR: f32 = 0.01;

// What each earlier line adds to the divisor: one that starts alike, and a failure in the step.
pub const ALIKE: f32 = 0.1;
pub const LATER: f32 = 0.012;
/// The same for nearness to the end, by every line of the log that starts alike.
pub const COMMON: f32 = 0.03;
/// The share that a line keeps when a better one says the same.
pub const REPEAT: f32 = 0.1;
/// The share that a failure passes on when the last one that started alike was the same.
pub const RESTATED: f32 = 0.5;
/// A line of this many bytes is worth half.
pub const LENGTH: f32 = 250.0;

// The share of a failure's worth that is lost at each line below it.
pub const DOWN_INDENTED: f32 = 0.02;
pub const DOWN_PLAIN: f32 = 0.07;
pub const DOWN_BLANK: f32 = 0.05;
pub const DOWN_FRAME: f32 = 0.03;
pub const DOWN_ROUTINE: f32 = 0.5;
// And at each line above it.
pub const UP_INDENTED: f32 = 0.2;
pub const UP_PLAIN: f32 = 0.4;

/// What the last line of a failed step is worth. It falls to a quarter over `END_BYTES`.
pub const END: f32 = 0.7;
pub const END_BYTES: f32 = 1200.0;
/// The share that a failure keeps however far from the end. It is halfway there at `FAR_BYTES`.
pub const FAR: f32 = 0.5;
pub const FAR_BYTES: f32 = 20_000.0;

// The share that a line keeps in a step that did not fail.
pub const PASSED: f32 = 0.1;
pub const BEFORE_THE_FAILED: f32 = 0.25;
pub const AFTER_THE_FAILED: f32 = 0.1;
