//! This same program, in a session of its own.
//!
//! The errand goes down its standard input, and one byte comes back on its standard output.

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
    failure::{Doing, Failure, Result},
};

pub struct Session;

/// The failure that another process of this program has printed.
fn complaint(stderr: &[u8]) -> Failure {
    let said = String::from_utf8_lossy(stderr);
    let said = said.trim().trim_start_matches("error: ");
    match said.split_once("\nhint: ") {
        Some((message, hint)) => Failure::setup(message).hint(hint.replace("\nhint: ", "\n")),
        None => Failure::setup(said),
    }
}

impl Background for Session {
    fn start(&self, errand: &CastRequest, log: &Path) -> Result<()> {
        let errand = serde_json::to_vec(errand)?;
        let open = || {
            log.parent().map_or(Ok(()), crate::private_folder)?;
            let file = File::options().append(true).create(true).mode(0o600).open(log)?;
            file.metadata().map(|about| (file, about.len()))
        };
        let (file, earlier) = open().doing(|| format!("write {}", log.display()))?;
        let spawn = || {
            let mut command = Command::new(std::env::current_exe()?);
            command.arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(file).spawn()
        };
        let mut child = spawn().doing(|| "start the cast in the background".to_owned())?;
        let sent = child.stdin.take().is_some_and(|mut pipe| pipe.write_all(&errand).is_ok());
        if sent && child.stdout.take().is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok()) {
            // A launcher that lives on must not collect zombies.
            std::thread::spawn(move || child.wait());
            return Ok(());
        }
        let _ = child.wait();
        let logged = fs::read(log).unwrap_or_default();
        Err(complaint(logged.get(earlier as usize..).unwrap_or_default())
            .during("the cast did not start"))
    }

    fn launch(&self, args: &[OsString]) -> Result<String> {
        let run = || Command::new(std::env::current_exe()?).args(args).output();
        let ran = run().doing(|| "start the cast in the background".to_owned())?;
        match ran.status.success() {
            true => Ok(String::from_utf8_lossy(&ran.stdout).into_owned()),
            false => Err(complaint(&ran.stderr)),
        }
    }

    fn receive(&self) -> Result<CastRequest> {
        rustix::process::setsid().map_err(io::Error::from).doing(|| "leave the terminal".into())?;
        Ok(serde_json::from_reader(io::stdin().lock())?)
    }

    fn confirm(&self) {
        static CONFIRMED: Once = Once::new();
        // The launcher may be gone already.
        CONFIRMED.call_once(|| drop(io::stdout().write_all(b"\n")));
    }

    fn empty_log(&self) {
        // A log that cannot be emptied only grows.
        let _ = rustix::fs::ftruncate(io::stderr(), 0);
    }
}
