//! Tests against real programs, which `cargo xtask e2e` installs.
