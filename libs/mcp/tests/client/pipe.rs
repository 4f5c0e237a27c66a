//! The server's end of a stream of lines.

use std::sync::Arc;

use remit_mcp::Client;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex},
    time::timeout,
};

use crate::{LIMITS, LONG, initialized, result_of};

pub struct Pipe(BufReader<DuplexStream>);

impl Pipe {
    /// A server of revision 2025-11-25.
    pub async fn with_client() -> (Self, Arc<Client>) {
        let (near, far) = duplex(1 << 16);
        let client = tokio::spawn(Client::over_stream(near, LIMITS));
        let mut pipe = Self(BufReader::new(far));
        let probe = pipe.next().await;
        pipe.send(json!({"jsonrpc": "2.0", "id": probe["id"], "error": {"code": -32601, "message": "No"}})).await;
        pipe.reply(initialized("2025-11-25")).await;
        assert_eq!(pipe.next().await["method"], "notifications/initialized");
        (pipe, Arc::new(client.await.unwrap().unwrap()))
    }

    pub async fn next(&mut self) -> Value {
        let mut line = String::new();
        timeout(LONG, self.0.read_line(&mut line)).await.unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub async fn send(&mut self, message: Value) {
        self.0.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    /// Answers the next request, and gives it.
    pub async fn reply(&mut self, result: Value) -> Value {
        let request = self.next().await;
        self.send(result_of(&request, result)).await;
        request
    }
}
