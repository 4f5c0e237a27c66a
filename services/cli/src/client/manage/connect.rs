//! The user's side of an OAuth authorization, with PKCE and a loopback redirect (RFC 8252).

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use remit_domain::OAuthClient;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

/// Returns what `PUT /v1/connections/{name}` takes.
pub(super) async fn authorize(client: &OAuthClient, port: u16) -> Result<Value> {
    let listener = TcpListener::bind(("127.0.0.1", port))
        .await
        .with_context(|| format!("cannot listen on port {port}; give another with --port"))?;
    let redirect_uri = format!("http://{}/callback", listener.local_addr()?);
    let [state, verifier] = [(); 2].map(|()| BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
    let mut url = client.authorize_url.as_ref().context("the credential has no `authorize_url`")?.url().clone();
    url.query_pairs_mut()
        .extend_pairs([
            ("response_type", "code"),
            ("client_id", &client.client_id),
            ("redirect_uri", &redirect_uri),
            ("state", &state),
        ])
        .extend_pairs([("code_challenge_method", "S256"), ("code_challenge", &challenge)])
        .extend_pairs((!client.scopes.is_empty()).then(|| ("scope", client.scopes.join(" "))));
    eprintln!("Open {url}");
    loop {
        let (stream, _) = timeout(Duration::from_secs(600), listener.accept())
            .await
            .context("nobody signed in within ten minutes")??;
        // A browser opens connections that it does not use, and asks for an icon.
        let Ok(Some(mut answer)) = timeout(Duration::from_secs(2), redirect(stream, &state)).await else { continue };
        let code = answer
            .remove("code")
            .with_context(|| format!("the provider refused: {}", answer.remove("error").unwrap_or_default()))?;
        return Ok(json!({"code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}));
    }
}

async fn redirect(mut stream: TcpStream, state: &str) -> Option<HashMap<String, String>> {
    let mut lines = BufReader::new((&mut stream).take(64 * 1024)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = Url::parse(&format!("http://localhost{}", first.split(' ').nth(1)?)).ok()?;
    let answer = Some(url.query_pairs().into_owned().collect::<HashMap<_, _>>())
        .filter(|answer| answer.get("state").is_some_and(|given| given == state))?;
    drop(
        stream
            .write_all(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\nGo back to the terminal.\n",
            )
            .await,
    );
    Some(answer)
}
