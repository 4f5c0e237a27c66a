//! The events that answer a POST, each of a bounded size.

use futures_util::StreamExt;
use reqwest::Response;
use rmcp::{
    ErrorData,
    model::{RequestId, ServerJsonRpcMessage},
};
use serde_json::json;
use sse_stream::{Sse, SseStream};

use super::{Events, broken};
use crate::{Error, error::NO_ANSWER};

#[derive(Debug, thiserror::Error)]
enum Cut {
    #[error("an event is too long")]
    TooLong,
    #[error(transparent)]
    Broken(Error),
}

pub(super) fn read(response: Response, request: RequestId, most: usize) -> Events {
    let mut size = EventSize::default();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| Cut::Broken(broken(error)))?;
        if chunk.iter().all(|byte| size.add(*byte) <= most) { Ok(chunk) } else { Err(Cut::TooLong) }
    });
    let events = SseStream::from_bytes_stream(bytes).map(move |event| match event {
        // On an error rmcp would resume the stream and be sent the same event. An answer ends the request.
        Err(sse_stream::Error::Body(cut)) if matches!(cut.downcast_ref(), Some(Cut::TooLong)) => {
            let error = ErrorData::new(NO_ANSWER, Error::too_long(most).to_string(), None);
            Ok(Sse::default().data(json!(ServerJsonRpcMessage::error(error, Some(request.clone()))).to_string()))
        }
        event => event,
    });
    events.boxed()
}

/// Counts the bytes since the last empty line. A line ends in CR, LF or both.
#[derive(Default)]
struct EventSize {
    bytes: usize,
    previous: u8,
}

impl EventSize {
    fn add(&mut self, byte: u8) -> usize {
        let ends_event = matches!((self.previous, byte), (b'\n', b'\n' | b'\r') | (b'\r', b'\r'));
        self.bytes = if ends_event { 0 } else { self.bytes + 1 };
        self.previous = byte;
        self.bytes
    }
}
