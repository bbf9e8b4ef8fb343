//! Runs cargo on this workspace.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Cargo unifies features over the packages selected. Selecting them all, every time, lets every
/// command share one build of the dependencies.
pub fn command(verb: &str) -> Command {
    let mut command = cargo();
    command.args([verb, "--workspace"]);
    command
}

pub fn cargo() -> Command {
    // The toolchain stays named, or a dependency's own `rust-toolchain.toml` would pick its rustc.
    let mut command =
        without_package_variables(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace());
    command
}

/// Builds `rituals` in the dev profile, and gives its path.
pub fn build_binary() -> Result<PathBuf> {
    // Asking for examples turns on the features of dev-dependencies, as a test build does.
    build("rituals", command("build").arg("--examples"))
}

/// Builds `rituals` as quickly as can be from nothing, and gives its path.
pub fn build_for_newcomer() -> Result<PathBuf> {
    build("rituals", cargo().args(["build", "--package", "rituals", "--profile", "first"]))
}

/// Builds the tests' `probes` with Temporal, and gives a copy that no later build replaces.
pub fn build_with_temporal() -> Result<PathBuf> {
    let built = build("probes", command("build").args(["--features", "rituals/temporal"]))?;
    let copy = built.with_file_name("probes-with-temporal");
    fs::rename(built, &copy).context("cannot set the build with Temporal aside")?;
    Ok(copy)
}

/// Builds `rituals` as `cargo install` does: optimised, and with no feature that only tests need.
pub fn build_release(also: &[&str]) -> Result<PathBuf> {
    build(
        "rituals",
        cargo().args(["build", "--package", "rituals", "--release", "--locked"]).args(also),
    )
}

fn build(binary: &str, cargo: &mut Command) -> Result<PathBuf> {
    let build = cargo
        .args(["--bin", binary, "--message-format=json-render-diagnostics"])
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    ensure!(build.status.success(), "the `{binary}` binary does not build");
    let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>();
    messages
        .flatten()
        .filter(|message| message["target"]["name"] == binary)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo did not say where the `{binary}` binary is"))
}

/// A command without the package variables that `cargo run` sets. Build scripts watch those, and
/// would run again.
fn without_package_variables(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// A command without what `cargo run` put in the environment. Our toolchain would override that of
/// a project under repair.
pub fn as_if_typed(program: impl AsRef<OsStr>) -> Command {
    let mut command = without_package_variables(program);
    let chosen = env::var("RUSTUP_TOOLCHAIN_SOURCE").is_ok_and(|by| by == "cli" || by == "env");
    if !chosen {
        command.env_remove("RUSTUP_TOOLCHAIN");
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_builds_keep_the_toolchain() {
        assert!(cargo().get_envs().all(|(name, _)| name != "RUSTUP_TOOLCHAIN"));
    }
}
