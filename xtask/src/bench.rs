//! Builds the optimised programs, installs the tools to compare with, and runs the benchmark.

use std::{ffi::OsString, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{
    cargo, e2e,
    pinned_tools::{PinnedTools, conda_install, run_installer},
};

const RELEASED: &str = "cb518a3";
const VEKNA: &str = "vekna==0.15.0";
const PROGRAMS: [&str; 3] = ["gh==2.102.0", "time==1.10", "python==3.13.16"];

pub fn run(groups: &[String]) -> Result<()> {
    let name = format!("{VEKNA}-{}", PROGRAMS.join("-")).replace("==", "-");
    let tools = PinnedTools::in_target();
    let folder = tools.install(&name, "prefix/bin/vekna", |folder| {
        conda_install(folder, &[&PROGRAMS[..], &["pip"]].concat())?;
        run_installer(
            Command::new(folder.join("prefix/bin/python"))
                .args(["-m", "pip", "install", "--quiet", VEKNA]),
        )
    })?;
    let program = |name| folder.join("prefix/bin").join(name);
    let binary = cargo::build_release(&["--example", "workloads"])?;
    let programs = [
        ("RITUALS_BENCH_WORKLOADS", binary.with_file_name("examples/workloads")),
        ("RITUALS_BENCH_BINARY", binary),
        ("RITUALS_BENCH_VEKNA", program("vekna")),
        ("RITUALS_BENCH_GH", program("gh")),
        ("RITUALS_BENCH_TIME", program("time")),
    ];
    // The harness only starts programs and serves the stand-ins, so it need not be optimised.
    let mut bench = cargo::command("test");
    bench.args(["--bench", "speed", "--"]).args(groups).envs(programs);
    let is_wanted = |name| groups.is_empty() || groups.iter().any(|group| group == name);
    if is_wanted("workers") {
        bench.envs(e2e::temporal(&tools)?);
    }
    if is_wanted("sizes") {
        bench.env("RITUALS_BENCH_RELEASED", released(&tools)?);
    }
    ensure!(bench.status().context("cannot start cargo")?.success(), "the benchmark failed");
    Ok(())
}

/// Builds version 0.1.0 from this repository's history.
fn released(tools: &PinnedTools) -> Result<PathBuf> {
    let folder = tools.install(&format!("rituals-{RELEASED}"), "bin/rituals", |folder| {
        let mut source = OsString::from("file://");
        source.push(cargo::workspace());
        let mut install = cargo::cargo();
        install.args(["install", "rituals", "--locked", "--rev", RELEASED, "--git"]).arg(source);
        run_installer(install.arg("--root").arg(folder))
    })?;
    Ok(folder.join("bin/rituals"))
}
