//! Pipes that close when their program has ended, even if a daemon still holds the other end.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{FutureExt, future::Shared};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::unix::pipe::{Receiver, Sender},
    runtime::Handle,
    sync::oneshot,
};

/// Our ends of a program's standard streams.
pub(super) struct Pipes {
    pub(super) stdin: Sender,
    pub(super) stdout: Receiver,
    pub(super) stderr: Receiver,
}

impl Pipes {
    /// Returns our ends, and the program's ends in the order of their descriptor numbers.
    pub(super) fn open() -> io::Result<(Self, [OwnedFd; 3])> {
        let input = io::pipe()?;
        let output = io::pipe()?;
        let errors = io::pipe()?;
        let ours = Self {
            stdin: Sender::from_owned_fd(input.1.into())?,
            stdout: Receiver::from_owned_fd(output.0.into())?,
            stderr: Receiver::from_owned_fd(errors.0.into())?,
        };
        Ok((ours, [input.0.into(), output.1.into(), errors.1.into()]))
    }

    /// The inodes of standard output and standard error.
    pub(super) fn output_ids(&self) -> [Option<u64>; 2] {
        [&self.stdout, &self.stderr].map(|pipe| Some(rustix::fs::fstat(pipe).ok()?.st_ino))
    }
}

/// Ready once the program has ended.
pub(super) type Ended = Shared<oneshot::Receiver<()>>;

pub(super) struct ClosingPipe<P> {
    pipe: P,
    state: State,
}

enum State {
    Open(Ended),
    /// The program has ended, and this many of the bytes that it wrote are still unread.
    Draining(usize),
}

impl<P: AsFd> ClosingPipe<P> {
    pub(super) fn new(pipe: P, ended: Ended) -> Self {
        Self { pipe, state: State::Open(ended) }
    }

    fn update(&mut self, context: &mut Context<'_>) {
        if let State::Open(ended) = &mut self.state
            && ended.poll_unpin(context).is_ready()
        {
            let held = rustix::io::ioctl_fionread(&self.pipe).unwrap_or_default();
            self.state = State::Draining(held as usize);
        }
    }
}

impl AsyncRead for ClosingPipe<Receiver> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        this.update(context);
        match &mut this.state {
            State::Open(_) => Pin::new(&mut this.pipe).poll_read(context, buffer),
            State::Draining(0) => Poll::Ready(Ok(())),
            State::Draining(left) => {
                let room = buffer.initialize_unfilled_to(buffer.remaining().min(*left));
                let read = rustix::io::read(&this.pipe, room)?;
                buffer.advance(read);
                *left -= read;
                Poll::Ready(Ok(()))
            }
        }
    }
}

/// A program's output stream. If the reader is dropped first, the rest is read and discarded,
/// because a closed pipe would kill a program that prints while it cleans up.
pub(super) struct OutputPipe(Option<ClosingPipe<Receiver>>);

impl OutputPipe {
    pub(super) fn new(pipe: Receiver, ended: Ended) -> Self {
        Self(Some(ClosingPipe::new(pipe, ended)))
    }
}

impl AsyncRead for OutputPipe {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let pipe = self.get_mut().0.as_mut();
        pipe.map_or(Poll::Ready(Ok(())), |pipe| Pin::new(pipe).poll_read(context, buffer))
    }
}

impl Drop for OutputPipe {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.take().filter(|pipe| matches!(pipe.state, State::Open(_)))
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}

impl AsyncWrite for ClosingPipe<Sender> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        this.update(context);
        match this.state {
            State::Open(_) => Pin::new(&mut this.pipe).poll_write(context, bytes),
            State::Draining(_) => Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
