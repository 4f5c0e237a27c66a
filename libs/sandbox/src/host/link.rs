//! Asks the keeper, with a bound on the size of each answer and on the time that it takes.

use std::{io, os::fd::OwnedFd, time::Duration};

use serde::Serialize;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::timeout,
};

use super::outer::{Outer, receive_socket};
use crate::{
    Error,
    wire::{self, Answer},
};

/// How long the keeper may take, beyond what it was asked to wait.
const PATIENCE: Duration = Duration::from_secs(60);
/// Room for a page of text or a chunk.
const ANSWER_BYTES: usize = 512 << 10;

/// What an answer may take beyond the usual.
#[derive(Clone, Copy, Default)]
pub(super) struct Extra {
    pub time: Duration,
    pub bytes: usize,
}

pub(super) struct Link {
    outer: Outer,
    control: UnixStream,
    /// A request is still unanswered, so that the next answer could be taken for the wrong one.
    out_of_step: bool,
}

impl Link {
    pub fn new(outer: Outer, control: UnixStream) -> Self {
        Self { outer, control, out_of_step: false }
    }

    pub async fn ask(
        &mut self,
        request: &impl Serialize,
        body: &[u8],
        extra: Extra,
    ) -> Result<(Answer, Vec<u8>), Error> {
        if self.out_of_step {
            return Err(Error::Broken("an earlier request was not answered".into()));
        }
        let head =
            wire::head(request, body).map_err(|_| Error::Refused("That is too large for the sandbox.".into()))?;
        self.out_of_step = true;
        let exchange = exchange(&mut self.control, &head, body, ANSWER_BYTES.saturating_add(extra.bytes));
        let answered = timeout(PATIENCE + extra.time, exchange).await;
        match self.settle(answered.ok()).await? {
            (Answer::Refused(sentence), _) => Err(Error::Refused(sentence)),
            answer => Ok(answer),
        }
    }

    /// The socket that follows the last answer.
    pub async fn socket(&mut self) -> Result<OwnedFd, Error> {
        self.out_of_step = true;
        let received = timeout(PATIENCE, receive_socket(&self.control)).await;
        self.settle(received.ok()).await
    }

    async fn settle<T>(&mut self, in_time: Option<io::Result<T>>) -> Result<T, Error> {
        match in_time {
            Some(Ok(answer)) => {
                self.out_of_step = false;
                Ok(answer)
            }
            Some(Err(error)) => {
                let words = self.outer.last_words().await;
                Err(Error::Broken(words.unwrap_or_else(|| format!("the keeper gave no answer: {error}"))))
            }
            None => Err(Error::Broken("the keeper did not answer in time".into())),
        }
    }
}

async fn exchange(control: &mut UnixStream, head: &[u8], body: &[u8], most: usize) -> io::Result<(Answer, Vec<u8>)> {
    control.write_all(head).await?;
    control.write_all(body).await?;
    let mut prefix = [0; 8];
    control.read_exact(&mut prefix).await?;
    let (message, body) = wire::lengths(prefix, most)?;
    let (mut message, mut body) = (vec![0; message], vec![0; body]);
    control.read_exact(&mut message).await?;
    control.read_exact(&mut body).await?;
    Ok((postcard::from_bytes(&message).map_err(io::Error::other)?, body))
}
