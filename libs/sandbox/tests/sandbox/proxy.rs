//! The way out, to a server that the test runs.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
};

use remit_sandbox::{Dial, Limits, Sandbox};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::{LONG, has, sh, start, start_with};

/// Allows one name, behind which a server answers with the request that it got.
#[derive(Default)]
struct OneHost {
    asked: Mutex<Vec<String>>,
}

impl Dial for OneHost {
    fn dial(&self, host: String, port: u16) -> Pin<Box<dyn Future<Output = Result<TcpStream, String>> + Send + '_>> {
        Box::pin(async move {
            self.asked.lock().unwrap().push(format!("{host}:{port}"));
            if host != "allowed.test" {
                return Err("It is not on the list.".into());
            }
            let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = server.local_addr().unwrap();
            tokio::spawn(echo(server));
            Ok(TcpStream::connect(address).await.unwrap())
        })
    }
}

async fn echo(server: TcpListener) {
    let (mut client, _) = server.accept().await.unwrap();
    let mut request = Vec::new();
    while !request.ends_with(if request.starts_with(b"POST") { b"body" } else { b"\r\n\r\n" }) {
        request.push(client.read_u8().await.unwrap());
    }
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", request.len());
    client.write_all(&[head.as_bytes(), &request].concat()).await.unwrap();
}

/// The command's output, and what was dialled for it.
async fn online(sandbox: &mut Sandbox, command: &str) -> (String, Vec<String>) {
    let dial = Arc::new(OneHost::default());
    let ran = sandbox.run(command, LONG, false, Some(dial.clone())).await.unwrap();
    (ran.output, dial.asked.lock().unwrap().clone())
}

#[tokio::test]
async fn a_plain_request_arrives_under_the_allowed_name_and_without_the_password() {
    let command = "curl -sS -H 'Host: other.test' -d body 'http://Allowed.test:81/a?b'";
    let (output, asked) = online(&mut start().await, command).await;
    has(&output, "POST /a?b HTTP/1.1\r\nHost: allowed.test:81\r\n");
    assert!(output.ends_with("body") && !output.contains("Proxy-") && !output.contains("other.test"), "{output}");
    assert_eq!(asked, ["allowed.test:81"]);
}

#[tokio::test]
async fn a_tunnel_carries_both_ways() {
    let (output, asked) = online(&mut start().await, "curl -sS --proxytunnel http://allowed.test/a").await;
    has(&output, "GET /a HTTP/1.1");
    assert_eq!(asked, ["allowed.test:80"]);
}

#[tokio::test]
async fn a_refusal_is_a_403_and_a_note() {
    let command = "curl -si http://other.test; curl -s https://other.test";
    let (output, _) = online(&mut start().await, command).await;
    has(&output, "HTTP/1.1 403 Forbidden");
    has(&output, "\r\n\r\nIt is not on the list.\n");
    has(&output, "[The connection to other.test:443 was refused. It is not on the list.]");
}

#[tokio::test]
async fn the_proxy_takes_only_the_password_of_the_running_command() {
    let mut sandbox = start().await;
    online(&mut sandbox, "echo $http_proxy > earlier").await;
    let command = "for proxy in 127.0.0.1:3128 $(cat earlier) $http_proxy; do \
                   curl -so /dev/null -w '%{http_code} ' -x $proxy http://allowed.test; done";
    let (output, asked) = online(&mut sandbox, command).await;
    assert_eq!((output.as_str(), asked.len()), ("407 407 200 ", 1));
    assert_eq!(sh(&mut sandbox, "echo -n $http_proxy").await, "");
    let job = sandbox.start_job("echo -n $http_proxy", LONG, false).await.unwrap();
    assert_eq!(sandbox.job(job, LONG, false).await.unwrap().output, "");
}

#[tokio::test]
async fn a_request_that_is_not_for_a_proxy_is_a_400() {
    let command = r"exec 3<>/dev/tcp/127.0.0.1/3128; printf '\1\2\r\n\r\n' >&3; head -1 <&3";
    assert_eq!(online(&mut start().await, command).await, ("HTTP/1.1 400 Bad Request\r\n".into(), vec![]));
}

#[tokio::test]
async fn the_connections_of_a_command_are_limited() {
    let mut sandbox = start_with(Limits { connections: 2, ..Limits::default() }).await;
    let command = "for n in 1 2 3 4; do curl -so /dev/null -w '%{http_code} ' http://allowed.test; done";
    for _ in 0..2 {
        let (output, asked) = online(&mut sandbox, command).await;
        has(&output, "200 200 403 403");
        assert_eq!((output.matches("limit of 2 connections").count(), asked.len()), (1, 2));
    }
}
