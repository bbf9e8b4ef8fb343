//! Commands run by `bash -c`.

mod relay;
mod spool;

use std::sync::Arc;

use async_trait::async_trait;
use pacts::{
    failure::{Doing, Failure, Result},
    process::{Confinement, Processes, Running, Spawn},
    secret::{Secrets, Sieve},
    shell::{Listener, Output, ShellJob, ShellRun, ShellRunner},
    test_results::TestResults,
    text::headline,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use self::{relay::Relay, spool::Spool};

/// Linux's limit on one argument, less its final NUL.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

/// As much as a pipe holds.
const CHUNK_BYTES: usize = 64 * 1024;

pub struct Bash {
    processes: Arc<dyn Processes>,
    secrets: Arc<dyn Secrets>,
}

impl Bash {
    pub fn new(processes: Arc<dyn Processes>, secrets: Arc<dyn Secrets>) -> Self {
        Self { processes, secrets }
    }
}

#[async_trait]
impl ShellRunner for Bash {
    async fn run(&self, job: ShellJob, listener: Listener<'_>) -> Result<ShellRun> {
        check(&job)?;
        let ShellJob { command, cwd, env, stdin: input, timeout, confinement, spill } = job;
        // Without --norc, bash reads ~/.bashrc whenever it believes that sshd started it.
        let spawn = Spawn::new("bash", cwd, confinement.clone());
        let spawn = spawn.args(["--norc", "-c", "--", &command]);
        let spawn = env.into_iter().fold(spawn, |spawn, (name, value)| spawn.env(name, value));
        let Running { mut stdin, stdout, stderr, mut process } =
            self.processes.start(spawn).await?;

        let feed = async move {
            // A command need not read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
            Ok(())
        };
        let ran = tokio::try_join!(
            feed,
            read_stream(
                stdout,
                Spool::new(spill.with_added_extension("stdout")),
                &*self.secrets,
                listener
            ),
            read_stream(
                stderr,
                Spool::new(spill.with_added_extension("stderr")),
                &*self.secrets,
                listener
            ),
            process.wait_at_most(timeout),
        );
        if ran.is_err() {
            process.end().await?;
        }
        let ((), stdout, stderr, exit) = ran?;
        let mut run = ShellRun {
            command,
            exit,
            stdout,
            stderr,
            tree: None,
            denied: None,
            excerpt: None,
            cause: None,
            tests: TestResults::default(),
        };
        if !exit.passed()
            && let Confinement::Confined(permissions) = &confinement
        {
            run.denied = self.processes.denial(permissions, &run.text());
        }
        Ok(run)
    }
}

fn check(job: &ShellJob) -> Result<()> {
    let refuse = |why: String| {
        Failure::failed(format!("cannot run `{}`: {why}", headline(&job.command, 40)))
    };
    let length = job.command.len();
    if length > MAX_COMMAND_BYTES {
        return Err(refuse(format!(
            "it is {length} bytes long, and the limit is {MAX_COMMAND_BYTES}"
        ))
        .hint("pass long text on standard input or in a file"));
    }
    match job.env.keys().find(|name| name.is_empty() || name.contains('=')) {
        Some(name) => Err(refuse(format!("{name:?} cannot name a variable"))
            .hint("give the name and the value separately")),
        None => Ok(()),
    }
}

async fn read_stream(
    mut stream: impl AsyncRead + Unpin,
    mut spool: Spool,
    secrets: &dyn Secrets,
    listener: Listener<'_>,
) -> Result<Output> {
    let mut relay = Relay::new(listener);
    let mut sieve = Sieve::new(secrets);
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    loop {
        chunk.clear();
        tokio::select! {
            read = stream.read_buf(&mut chunk) => {
                let length = read.doing(|| "read a command's output".to_owned())?;
                sieve.sift(&mut chunk);
                spool.push(&chunk)?;
                relay.push(&chunk);
                if length == 0 {
                    relay.finish();
                    return Ok(spool.finish());
                }
            }
            () = relay.backlog_due() => relay.push(&[]),
        }
    }
}

/// The first offset at or after `at` that is not inside a character.
fn next_char_boundary(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..].iter().take(3).take_while(|byte| *byte & 0xc0 == 0x80).count()
}
