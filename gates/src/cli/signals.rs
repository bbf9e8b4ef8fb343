//! The signals that stop a cast.

use std::time::Duration;

use pacts::failure::{Doing, Failure, FailureKind, Result, Signal};
use tokio::signal::unix::{SignalKind, signal};

/// How long a cast that a signal has stopped waits for its last lines to be read.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(5);

/// Resolves at the next signal. They are caught from this call on.
pub fn next(ignore_hangups: bool) -> Result<impl Future<Output = Signal>> {
    let listen = |kind| signal(kind).doing(|| "listen for signals".to_owned());
    let mut hangup = if ignore_hangups { None } else { Some(listen(SignalKind::hangup())?) };
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            biased;
            Some(()) = async { hangup.as_mut()?.recv().await } => Signal::Hangup,
            _ = interrupt.recv() => Signal::Interrupt,
            _ = terminate.recv() => Signal::Terminate,
        }
    })
}

/// Lets a signal end the process once the cast is recorded. The last output can block for ever on a
/// pipe, and a signal that was once caught no longer ends the process by itself.
pub fn exit_on_signal(ignore_hangups: bool, ending: Option<&Failure>) {
    let signalled = ending.filter(|failure| {
        matches!(failure.kind, FailureKind::Stopped(signal) if signal != Signal::ClosedPipe)
    });
    let exit_code = signalled.map(Failure::exit_code);
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
        return;
    };
    // Listening starts here, so that no signal is lost while the thread starts.
    let signal = {
        let _inside = runtime.enter();
        next(ignore_hangups)
    };
    let Ok(signal) = signal else { return runtime.shutdown_background() };
    std::thread::spawn(move || {
        let code = match exit_code {
            Some(code) => {
                std::thread::sleep(OUTPUT_TIMEOUT);
                code
            }
            None => Failure::stopped(runtime.block_on(signal)).exit_code(),
        };
        std::process::exit(code.into())
    });
}
