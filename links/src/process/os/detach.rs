//! Starts this same program in a session of its own.
//!
//! The request goes to the new process's standard input, and one byte on its standard output
//! confirms the start. A process that fails first writes its failure to a file, as JSON.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::{Command, Stdio},
    sync::Once,
};

use pacts::{
    background::{Background, COMMAND, CastRequest},
    failure::{Doing, Failure, FailureKind, Result},
    secret::Secrets,
};
use tempfile::NamedTempFile;

/// Names the file in which the launcher expects a failure.
const FAILURE_FILE: &str = "RITUALS_FAILURE_FILE";

const CLAP_LABEL: &str = "error: ";

pub struct Session;

/// A command that runs this program, and the file in which that process reports its failure.
fn this_program() -> Result<(Command, NamedTempFile)> {
    let program = std::env::current_exe().doing(starting)?;
    let failure_file = NamedTempFile::new().doing(starting)?;
    let mut command = Command::new(program);
    command.env(FAILURE_FILE, failure_file.path());
    Ok((command, failure_file))
}

fn starting() -> String {
    "start the cast in the background".to_owned()
}

/// A process that crashed, or whose arguments clap refused, leaves only its standard error.
fn reported_failure(failure_file: &NamedTempFile, stderr: &[u8]) -> Failure {
    match serde_json::from_reader::<_, Failure>(failure_file.as_file()) {
        Ok(failure) => failure.with_kind(FailureKind::Setup),
        Err(_) => {
            let printed = String::from_utf8_lossy(stderr);
            Failure::setup(printed.trim().trim_start_matches(CLAP_LABEL))
        }
    }
}

impl Background for Session {
    fn start(&self, request: &CastRequest, log: &Path) -> Result<()> {
        let request = serde_json::to_vec(request)?;
        let open = || {
            log.parent().map_or(Ok(()), crate::private_folder)?;
            let file = File::options().append(true).create(true).mode(0o600).open(log)?;
            file.metadata().map(|metadata| (file, metadata.len()))
        };
        let (file, earlier_length) = open().doing(|| format!("write {}", log.display()))?;
        let (mut command, failure_file) = this_program()?;
        command.arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(file);
        let mut child = command.spawn().doing(starting)?;
        let sent = child.stdin.take().is_some_and(|mut pipe| pipe.write_all(&request).is_ok());
        if sent && child.stdout.take().is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok()) {
            // Reap the child, since a launcher such as the dashboard keeps running.
            std::thread::spawn(move || child.wait());
            return Ok(());
        }
        let _ = child.wait();
        let logged = fs::read(log).unwrap_or_default();
        let printed = logged.get(earlier_length as usize..).unwrap_or_default();
        Err(reported_failure(&failure_file, printed).during("the cast did not start"))
    }

    fn launch(&self, args: &[OsString]) -> Result<String> {
        let (mut command, failure_file) = this_program()?;
        let output = command.args(args).output().doing(starting)?;
        if !output.status.success() {
            return Err(reported_failure(&failure_file, &output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn receive(&self) -> Result<CastRequest> {
        rustix::process::setsid().map_err(io::Error::from).doing(|| "leave the terminal".into())?;
        Ok(pacts::json::from_value(&serde_json::from_reader(io::stdin().lock())?)?)
    }

    fn confirm(&self) {
        static CONFIRMED: Once = Once::new();
        // The launcher may be gone already.
        CONFIRMED.call_once(|| drop(io::stdout().write_all(b"\n")));
    }

    fn report_failure(&self, failure: &Failure, secrets: &dyn Secrets) {
        let Some(path) = std::env::var_os(FAILURE_FILE) else { return };
        // The launcher removes the file when it stops waiting.
        let Ok(file) = File::options().write(true).truncate(true).open(path) else { return };
        let mut report = serde_json::json!(failure);
        secrets.hide_in(&mut report);
        // Without the report, the launcher shows this process's standard error.
        let _ = serde_json::to_writer(file, &report);
    }

    fn empty_log(&self) {
        // A log that cannot be emptied only grows.
        let _ = rustix::fs::ftruncate(io::stderr(), 0);
    }
}
