//! The task that supervises one program until it has ended, and the handle that controls the task.

use std::{io, time::Duration};

use async_trait::async_trait;
use futures_util::FutureExt;
use pacts::{
    failure::{Doing, Failure, Result},
    process::{Exit, Process, Running},
};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::{oneshot, watch},
};

use super::{
    pipe::{ClosingPipe, OutputPipe, Pipes},
    tree::Tree,
};

#[derive(Default)]
pub(super) struct Watchers {
    /// Each program that is being ended holds a receiver.
    ending: watch::Sender<()>,
}

impl Watchers {
    pub(super) fn watch(&self, tree: Tree, pipes: Pipes) -> io::Result<Running> {
        let child_signals = signal(SignalKind::child())?;
        let (stop, stopped) = oneshot::channel();
        let (report, stage) = watch::channel(Stage::Running);
        let (finish, ended) = oneshot::channel();
        tokio::spawn(async move {
            supervise(tree, child_signals, stopped, report).await;
            drop(finish);
        });
        let ended = ended.shared();
        Ok(Running {
            stdin: Box::new(ClosingPipe::new(pipes.stdin, ended.clone())),
            stdout: Box::new(OutputPipe::new(pipes.stdout, ended.clone())),
            stderr: Box::new(OutputPipe::new(pipes.stderr, ended)),
            process: Box::new(Handle { stop: Some(stop), stage, ending: self.ending.clone() }),
        })
    }

    pub(super) async fn wait_for_ending(&self) {
        self.ending.closed().await;
    }
}

enum Stage {
    Running,
    /// The program has exited, and what it left is being ended.
    EndingLeftovers,
    Ended(Result<Exit>),
}

/// `stopped` delivers the receiver that [`Watchers::wait_for_ending`] waits for. That receiver is
/// dropped only when this function returns.
async fn supervise(
    mut tree: Tree,
    mut child_signals: Signal,
    mut stopped: oneshot::Receiver<watch::Receiver<()>>,
    report: watch::Sender<Stage>,
) {
    let exited = async {
        while matches!(tree.exit(), Ok(None)) {
            child_signals.recv().await;
        }
    };
    let stop = tokio::select! {
        biased;
        () = exited => None,
        ending = &mut stopped => Some(ending),
    };
    if stop.is_some() {
        tree.end().await;
    } else {
        report.send_replace(Stage::EndingLeftovers);
        tree.end_leftovers().await;
    }
    let exit = tree.reap().doing(|| "wait for a program".to_owned());
    // The caller may exit at once, and the sandbox has files to remove.
    drop(tree);
    report.send_replace(Stage::Ended(exit));
}

struct Handle {
    stop: Option<oneshot::Sender<watch::Receiver<()>>>,
    stage: watch::Receiver<Stage>,
    ending: watch::Sender<()>,
}

impl Handle {
    fn stop(&mut self) {
        if let Some(stop) = self.stop.take() {
            // Sending fails if the program has already ended.
            drop(stop.send(self.ending.subscribe()));
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.stop();
    }
}

#[async_trait]
impl Process for Handle {
    async fn wait(&mut self) -> Result<Exit> {
        match self.stage.wait_for(|stage| matches!(stage, Stage::Ended(_))).await.as_deref() {
            Ok(Stage::Ended(exit)) => exit.clone(),
            _ => Err(Failure::failed("lost track of a running program")),
        }
    }

    async fn end(&mut self) -> Result<Exit> {
        self.stop();
        self.wait().await
    }

    async fn wait_at_most(&mut self, limit: Duration) -> Result<Exit> {
        // The limit does not cover the time that it takes to end leftover processes.
        let exited = self.stage.wait_for(|stage| !matches!(stage, Stage::Running));
        if tokio::time::timeout(limit, exited).await.is_ok() {
            return self.wait().await;
        }
        self.end().await.map(|_| Exit::TimedOut)
    }
}
