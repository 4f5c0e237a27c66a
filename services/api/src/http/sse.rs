//! The parts of a stream of server-sent events that all of them write alike.

/// JSON escapes line ends, so no text can end the line or forge an event.
pub(crate) fn data_event(data: &serde_json::Value) -> String {
    format!("data: {data}\n\n")
}

pub(crate) const STILL_HERE: &str = ": alive\n\n";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";
