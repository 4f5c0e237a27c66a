//! The keeper's end of the socket to the host.

use std::{
    io::{self, ErrorKind, IoSlice, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::de::DeserializeOwned;

use super::Reply;
use crate::wire::{self, FRAME_BYTES};

pub(super) struct Control(UnixStream);

impl Control {
    pub fn on_stdin() -> io::Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    pub fn share(&self) -> io::Result<OwnedFd> {
        self.0.as_fd().try_clone_to_owned()
    }

    /// Gives nothing once the host has hung up.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, Vec<u8>)>> {
        let mut prefix = [0; 8];
        match self.0.read_exact(&mut prefix) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let (message, body) = wire::lengths(prefix, FRAME_BYTES)?;
        let (mut message, mut body) = (vec![0; message], vec![0; body]);
        self.0.read_exact(&mut message)?;
        self.0.read_exact(&mut body)?;
        Ok(Some((postcard::from_bytes(&message).map_err(io::Error::other)?, body)))
    }

    pub fn send(&mut self, Reply { answer, body, socket }: Reply) -> io::Result<()> {
        self.0.write_all(&wire::head(&answer, &body)?)?;
        self.0.write_all(&body)?;
        let Some(socket) = socket else { return Ok(()) };
        let sockets = [socket.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut passed = SendAncillaryBuffer::new(&mut space);
        passed.push(SendAncillaryMessage::ScmRights(&sockets));
        sendmsg(&self.0, &[IoSlice::new(&[0])], &mut passed, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}
