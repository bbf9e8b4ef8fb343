//! Installs pinned real programs under `target/e2e`, and runs the tests that need them.

use std::{
    env::consts::{ARCH, OS},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    cargo,
    pinned_tools::{PinnedTools, conda_install, run_installer},
};

const CLAUDE_CODE: &str = "2.1.358";
const CODEX: &str = "0.177.4";
const ACP_AGENT: &str = "0.117.1";
const NODE: &str = "24";
const GITEA: &str = "1.25.5";
const GITHUB_GRAPHQL: &str = "16.0.0";
const GRAPHQL: &str = "16.11.0";
const GITHUB_OPENAPI: &str = "24.0.0";
const TEMPORAL: &str = "1.7.0";
const CI_TOOLS: [&str; 4] =
    ["actionlint==1.7.12", "shellcheck==0.11.0", "jq==1.8.2", "go-yq==4.53.2"];
const TOOLCHAINS: [&str; 4] =
    ["go-nocgo==1.26.3", "mise==2026.4.3", "pytest==9.1.1", "python==3.15.1"];
const JS_MANAGERS: [&str; 3] = ["pnpm@10.34.11", "yarn@1.22.22", "@yarnpkg/cli-dist@4.19.0"];
const JS_RUNNERS: [&str; 3] = ["jest@29.7.0", "vitest@3.2.4", "vite@6.3.5"];
const PYTHON_MANAGERS: [&str; 2] = ["poetry==2.5.1", "uv==0.12.21"];
const OTHER_MANAGERS: [&str; 4] = ["bun==1.3.11", "elixir==1.19.5", "pdm==2.26.6", "ruby==4.0.6"];

pub fn run(filters: &[OsString]) -> Result<()> {
    let tools = PinnedTools::in_target();
    let programs = [
        ("RITUALS_E2E_CLAUDE", claude(&tools)?),
        ("RITUALS_E2E_CODEX", codex(&tools)?),
        ("RITUALS_E2E_ACP", acp_agent(&tools)?),
        ("RITUALS_E2E_GITEA", gitea(&tools)?),
        ("RITUALS_E2E_NODE_PREFIX", github_graphql(&tools)?),
        ("RITUALS_E2E_GITHUB_OPENAPI", github_openapi(&tools)?),
        ("RITUALS_E2E_TOOLCHAINS", toolchains(&tools)?),
        ("RITUALS_E2E_JS_MANAGERS", js_managers(&tools)?),
        ("RITUALS_E2E_JS_RUNNERS", js_runners(&tools)?),
        ("RITUALS_E2E_PYTHON_MANAGERS", python_managers(&tools)?),
        ("RITUALS_E2E_OTHER_MANAGERS", other_managers(&tools)?),
        ("RITUALS_E2E_CI_TOOLS", ci_tools(&tools)?),
    ];
    let with_temporal = temporal(&tools)?;
    cargo::build_binary()?;
    let mut tests = cargo::command("test");
    tests.args(["--test", "e2e", "--"]).args(filters).envs(programs).envs(with_temporal);
    ensure!(tests.status().context("cannot start cargo")?.success(), "the e2e tests failed");
    Ok(())
}

/// This platform, as npm names it.
fn platform() -> Result<&'static str> {
    Ok(match (OS, ARCH) {
        ("linux", "x86_64") => "linux-x64",
        ("linux", "aarch64") => "linux-arm64",
        ("macos", "x86_64") => "darwin-x64",
        ("macos", "aarch64") => "darwin-arm64",
        _ => bail!("the agents have no build for {OS} on {ARCH}"),
    })
}

fn claude(tools: &PinnedTools) -> Result<PathBuf> {
    let platform = platform()?;
    let libc = if cfg!(target_env = "musl") { "-musl" } else { "" };
    let package = format!("@anthropic-ai/claude-code-{platform}{libc}");
    let binary = format!("node_modules/{package}/claude");
    let folder = tools.install(&format!("claude-code-{CLAUDE_CODE}"), &binary, |folder| {
        npm_install(folder, &[format!("{package}@{CLAUDE_CODE}")])
    })?;
    Ok(folder.join(binary))
}

fn codex(tools: &PinnedTools) -> Result<PathBuf> {
    let system = if OS == "linux" { "unknown-linux-musl" } else { "apple-darwin" };
    let binary =
        format!("node_modules/@openai/codex-{}/vendor/{ARCH}-{system}/bin/codex", platform()?);
    let folder = tools.install(&format!("codex-{CODEX}"), &binary, |folder| {
        npm_install(folder, &[format!("@openai/codex@{CODEX}")])
    })?;
    Ok(folder.join(binary))
}

/// Installs the agent together with a Node.js that is new enough for it.
fn acp_agent(tools: &PinnedTools) -> Result<PathBuf> {
    let name = format!("claude-agent-acp-{ACP_AGENT}-node-{NODE}");
    tools.install(&name, "node_modules/.bin/claude-agent-acp", |folder| {
        conda_install(folder, &[&format!("nodejs={NODE}")])?;
        npm_install(folder, &[format!("@agentclientprotocol/claude-agent-acp@{ACP_AGENT}")])
    })
}

fn gitea(tools: &PinnedTools) -> Result<PathBuf> {
    let binary = "prefix/bin/gitea";
    let folder = tools.install(&format!("gitea-{GITEA}"), binary, |folder| {
        conda_install(folder, &[&format!("gitea=={GITEA}")])
    })?;
    Ok(folder.join(binary))
}

/// Installs the Temporal server, and builds the program under test with the `temporal` feature.
pub fn temporal(tools: &PinnedTools) -> Result<[(&'static str, PathBuf); 2]> {
    let binary = "prefix/bin/temporal";
    let folder = tools.install(&format!("temporal-{TEMPORAL}"), binary, |folder| {
        conda_install(folder, &[&format!("temporalio-cli=={TEMPORAL}")])
    })?;
    let ours = cargo::build_with_temporal()?;
    Ok([("RITUALS_E2E_TEMPORAL", folder.join(binary)), ("RITUALS_E2E_WITH_TEMPORAL", ours)])
}

fn ci_tools(tools: &PinnedTools) -> Result<PathBuf> {
    let name = CI_TOOLS.join("-").replace("==", "-");
    let folder =
        tools.install(&name, "prefix/bin/actionlint", |folder| conda_install(folder, &CI_TOOLS))?;
    Ok(folder.join("prefix/bin"))
}

fn github_graphql(tools: &PinnedTools) -> Result<PathBuf> {
    let name = format!("github-graphql-{GITHUB_GRAPHQL}-{GRAPHQL}");
    tools.install(&name, "node_modules/@octokit/graphql-schema/schema.graphql", |folder| {
        let schema = format!("@octokit/graphql-schema@{GITHUB_GRAPHQL}");
        npm_install(folder, &[schema, format!("graphql@{GRAPHQL}")])
    })
}

fn github_openapi(tools: &PinnedTools) -> Result<PathBuf> {
    let file = "package/generated/api.github.com.json";
    // The whole package unpacks to over 400 MB.
    let folder = tools.install(&format!("github-openapi-{GITHUB_OPENAPI}"), file, |folder| {
        run_installer(npm("pack", folder).arg(format!("@octokit/openapi@{GITHUB_OPENAPI}")))?;
        let archive = folder.join(format!("octokit-openapi-{GITHUB_OPENAPI}.tgz"));
        run_installer(Command::new("tar").current_dir(folder).arg("-xzf").arg(&archive).arg(file))?;
        Ok(fs::remove_file(archive)?)
    })?;
    Ok(folder.join(file))
}

fn toolchains(tools: &PinnedTools) -> Result<PathBuf> {
    let name = TOOLCHAINS.join("-").replace("==", "-");
    let folder =
        tools.install(&name, "prefix/bin/mise", |folder| conda_install(folder, &TOOLCHAINS))?;
    Ok(folder.join("prefix"))
}

fn js_managers(tools: &PinnedTools) -> Result<PathBuf> {
    let name = JS_MANAGERS.join("-").replace("-@", "-").replace(['@', '/'], "-");
    tools.install(&name, "node_modules/pnpm/bin/pnpm.cjs", |folder| {
        npm_install(folder, &JS_MANAGERS.map(String::from))
    })
}

fn js_runners(tools: &PinnedTools) -> Result<PathBuf> {
    let name = JS_RUNNERS.join("-").replace('@', "-");
    tools.install(&name, "node_modules/.bin/vitest", |folder| {
        npm_install(folder, &JS_RUNNERS.map(String::from))
    })
}

fn python_managers(tools: &PinnedTools) -> Result<PathBuf> {
    let name = PYTHON_MANAGERS.join("-").replace("==", "-");
    let folder =
        tools.install(&name, "prefix/bin/uv", |folder| conda_install(folder, &PYTHON_MANAGERS))?;
    Ok(folder.join("prefix"))
}

fn other_managers(tools: &PinnedTools) -> Result<PathBuf> {
    let name = OTHER_MANAGERS.join("-").replace("==", "-");
    let folder =
        tools.install(&name, "prefix/bin/mix", |folder| conda_install(folder, &OTHER_MANAGERS))?;
    Ok(folder.join("prefix"))
}

fn npm_install(folder: &Path, packages: &[String]) -> Result<()> {
    run_installer(npm("install", folder).args(["--no-audit", "--no-fund"]).args(packages))
}

fn npm(verb: &str, folder: &Path) -> Command {
    let mut npm = Command::new("npm");
    npm.current_dir(folder).args([verb, "--ignore-scripts", "--loglevel=error", "--prefix", "."]);
    npm
}
