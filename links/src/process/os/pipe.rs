//! Pipes that close when their program is over, even if a daemon still holds the other end.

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
    /// Ours, and the program's in the order of their numbers.
    pub(super) fn open() -> io::Result<(Self, [OwnedFd; 3])> {
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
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

/// Ready once the program is over.
pub(super) type Over = Shared<oneshot::Receiver<()>>;

pub(super) struct Closing<P> {
    pipe: P,
    state: State,
}

enum State {
    Open(Over),
    /// So many of the bytes that the pipe held at the end are still unread.
    Draining(usize),
}

impl<P: AsFd> Closing<P> {
    pub(super) fn new(pipe: P, over: Over) -> Self {
        Self { pipe, state: State::Open(over) }
    }

    fn update(&mut self, context: &mut Context<'_>) {
        if let State::Open(over) = &mut self.state
            && over.poll_unpin(context).is_ready()
        {
            let held = rustix::io::ioctl_fionread(&self.pipe).unwrap_or_default();
            self.state = State::Draining(held as usize);
        }
    }
}

impl AsyncRead for Closing<Receiver> {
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

/// What a program prints. If its reader leaves first, the rest is read and thrown away: a closed
/// pipe would kill a clean-up that prints.
pub(super) struct Printed(Option<Closing<Receiver>>);

impl Printed {
    pub(super) fn new(pipe: Receiver, over: Over) -> Self {
        Self(Some(Closing::new(pipe, over)))
    }
}

impl AsyncRead for Printed {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let pipe = self.get_mut().0.as_mut();
        pipe.map_or(Poll::Ready(Ok(())), |pipe| Pin::new(pipe).poll_read(context, buffer))
    }
}

impl Drop for Printed {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.take().filter(|pipe| matches!(pipe.state, State::Open(_)))
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}

impl AsyncWrite for Closing<Sender> {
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
