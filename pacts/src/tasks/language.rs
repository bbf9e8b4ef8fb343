//! Programming languages, grouped as their build tools group them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// With C++, Objective-C and CUDA.
    C,
    Dart,
    /// C#, F# and Visual Basic.
    DotNet,
    /// With Erlang and Gleam.
    Elixir,
    Go,
    Haskell,
    /// With TypeScript, and the components of Vue, Svelte and Astro.
    JavaScript,
    Julia,
    /// Java, Kotlin, Scala, Groovy and Clojure.
    Jvm,
    Lua,
    OCaml,
    Perl,
    Php,
    Python,
    R,
    Ruby,
    Rust,
    Shell,
    Swift,
    Zig,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::C => f.write_str("C or C++"),
            Self::DotNet => f.write_str(".NET"),
            Self::Elixir => f.write_str("Elixir or Erlang"),
            Self::JavaScript => f.write_str("JavaScript or TypeScript"),
            Self::Jvm => f.write_str("JVM"),
            Self::Php => f.write_str("PHP"),
            Self::Shell => f.write_str("shell"),
            named_as_written => write!(f, "{named_as_written:?}"),
        }
    }
}
