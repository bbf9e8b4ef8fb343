//! The rules, as macOS's own sandbox enforces them.
#![cfg_attr(not(target_os = "macos"), expect(dead_code, reason = "only the profile is tested"))]

use std::{ffi::OsString, io, path::Path};

use pacts::{
    failure::{Failure, Result},
    process::{Gap, Gaps},
};
use rustix::process::Pid;

use super::{
    super::{launch::Launch, pipe::Pipes},
    rules::{Right, Rules},
    user::User,
};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub(super) struct System;

/// The profile needs no supervisor.
pub(super) enum Supervision {}

impl System {
    pub(super) fn probe(_: &User) -> Self {
        Self
    }

    pub(super) fn gaps(&self) -> Vec<Gaps> {
        let because = "macOS cannot tell whose a server, a segment or a daemon is".to_owned();
        vec![
            Gaps { because, open: vec![Gap::LocalPorts, Gap::SharedMemory, Gap::Daemons] },
            Gaps { because: "TLS on macOS may need it".to_owned(), open: vec![Gap::Keychain] },
        ]
    }

    pub(super) fn redirects_connections(&self) -> bool {
        false
    }
}

pub(super) struct Enforcer {
    arguments: Vec<OsString>,
}

impl Enforcer {
    pub(super) fn new(_: &System, rules: &mut Rules) -> Result<Self> {
        if !Path::new(PROGRAM).is_file() {
            return Err(Failure::setup(format!("it needs {PROGRAM}")));
        }
        Ok(Self { arguments: arguments(rules) })
    }

    fn launch(&self, launch: Launch) -> io::Result<(Pid, Pipes)> {
        launch.through(PROGRAM.as_ref(), &self.arguments)?.start()
    }
}

#[cfg(target_os = "macos")]
pub(super) fn launch(
    instance: std::sync::Arc<super::SandboxInstance>,
    _: std::sync::Arc<super::network::Network>,
    launch: Launch,
    _: super::super::marks::LimitMark,
) -> io::Result<(Pid, Pipes, Option<Supervision>)> {
    let (pid, pipes) = instance.enforcer.launch(launch)?;
    Ok((pid, pipes, None))
}

/// Paths go as parameters, so that no name is ever read as part of the profile.
fn arguments(rules: &Rules) -> Vec<OsString> {
    let mut profile = include_str!("seatbelt.sb").to_owned();
    let mut arguments = Vec::new();
    for (number, (path, right)) in rules.iter().enumerate() {
        let name = format!("(param \"P{number}\")");
        let sockets = format!("(allow network-outbound (remote unix-socket (subpath {name})))\n");
        profile += &match right {
            Right::List => format!("(allow file-read* (literal {name}))\n"),
            Right::Read => format!("(allow file-read* file-map-executable (subpath {name}))\n"),
            // The profile cannot tell who listens, so it allows sockets in writable folders.
            Right::Write => format!(
                "(allow file-read* file-map-executable file-write* file-ioctl (subpath {name}))\n\
                 (allow network-bind network-inbound (local unix-socket (subpath {name})))\n\
                 {sockets}"
            ),
            Right::Connect => sockets,
        };
        let mut parameter = OsString::from(format!("-DP{number}="));
        parameter.push(path);
        arguments.push(parameter);
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_name_is_never_part_of_the_profile() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().canonicalize().unwrap().join("\")) (allow default)");
        std::fs::create_dir(&folder).unwrap();
        let mut rules = Rules::new(std::iter::empty());
        rules.grant(&folder, Right::Read);

        let [parameter, _, profile, _] = arguments(&rules).try_into().unwrap();
        assert_eq!(parameter, format!("-DP0={}", folder.display()).as_str());
        let profile = profile.into_string().unwrap();
        assert!(profile.ends_with("file-map-executable (subpath (param \"P0\")))\n"));
        assert!(profile.contains("(deny default)") && !profile.contains("(allow default)"));
    }
}
