//! Task runners and build tools, which read a project's files to say what commands it offers.

pub mod cargo;
pub mod cmake;
pub mod composer;
pub mod conventional;
pub mod deno;
pub mod disk;
pub mod dotnet;
pub mod go;
pub mod gradle;
pub mod just;
pub mod make;
mod manifest;
pub mod maven;
pub mod mise;
pub mod mix;
pub mod npm;
pub mod python;
pub mod ruby;
pub mod taskfile;
