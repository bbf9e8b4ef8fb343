//! The judgement in a heal: what a pull request needs, what a run means, and what is said.

mod base;
mod checks;
pub mod mend;
pub mod prompts;
pub mod report;
mod stack;
pub mod survey;
pub mod verdicts;
