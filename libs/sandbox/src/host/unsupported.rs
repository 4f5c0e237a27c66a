//! Stands in for the outer bubblewrap where there is none.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use tokio::net::UnixStream;

use crate::Settings;

pub(super) enum Outer {}

impl Outer {
    pub fn program() -> io::Result<PathBuf> {
        Err(unsupported())
    }

    pub async fn start(_: &Path, _: &Settings) -> io::Result<(Self, UnixStream)> {
        Err(unsupported())
    }

    pub async fn last_words(&mut self) -> Option<String> {
        match *self {}
    }
}

pub(super) async fn receive_socket(_: &UnixStream) -> io::Result<OwnedFd> {
    Err(unsupported())
}

fn unsupported() -> io::Error {
    io::Error::other("it needs bubblewrap, which runs only on Linux")
}
