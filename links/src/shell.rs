//! Running shell commands.

pub mod bash;
