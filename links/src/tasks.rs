//! Task runners, which read a project's files to say what its gate is.

pub mod cargo;
pub mod go;
pub mod just;
pub mod make;
mod manifest;
pub mod mise;
pub mod npm;
pub mod pytest;
mod recipes;
