//! Where an issuer's keys come from: the tenant's own record, a JWKS URL, or OpenID Connect discovery.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use jsonwebtoken::Algorithm;
use remit_domain::{Endpoint, limits};
use remit_platform::egress::Egress;
use serde_json::Value;

use super::Keys;

const FRESH: Duration = Duration::from_secs(limits::KEYS_FRESH_SECONDS as u64);
const USABLE: Duration = Duration::from_hours(limits::KEYS_STALE_HOURS as u64);
/// Anyone can send a token with a made-up key id, so that causes a fetch only this often.
const BETWEEN_TRIES: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) enum KeySource {
    Given(Arc<Keys>),
    Fetched(Box<Fetched>),
}

pub(super) struct Fetched {
    issuer: String,
    jwks_uri: Option<String>,
    state: Mutex<State>,
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Default, Clone)]
struct State {
    keys: Option<(Instant, Arc<Keys>)>,
    /// The very first fetch does not count, so a rotation straight after it is followed at once.
    last_try: Option<Instant>,
    failure: String,
}

impl KeySource {
    pub(super) fn fetched(issuer: String, jwks_uri: Option<String>) -> Self {
        Self::Fetched(Box::new(Fetched {
            issuer,
            jwks_uri,
            state: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
        }))
    }

    /// The issuer's keys, fetched again if they are old or lack this one. The error says why there are none.
    pub(super) async fn keys(
        &self,
        id: Option<&str>,
        algorithm: Algorithm,
        egress: &Egress,
    ) -> Result<Arc<Keys>, String> {
        let source = match self {
            Self::Given(keys) => return Ok(keys.clone()),
            Self::Fetched(source) => source,
        };
        let has_it =
            |within| source.state().within(within).filter(|keys| keys.matching(id, algorithm).next().is_some());
        if let Some(keys) = has_it(FRESH) {
            return Ok(keys);
        }
        // Those who can make do with an old key do not queue behind a provider that is slow.
        let _only_one = match (source.fetching.try_lock(), has_it(USABLE)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(keys)) => return Ok(keys),
            (Err(_), None) => source.fetching.lock().await,
        };
        if has_it(FRESH).is_none() && source.state().last_try.is_none_or(|at| at.elapsed() > BETWEEN_TRIES) {
            source.refresh(egress).await;
        }
        let state = source.state();
        state.within(USABLE).ok_or(state.failure)
    }
}

impl State {
    fn within(&self, age: Duration) -> Option<Arc<Keys>> {
        self.keys.as_ref().filter(|(at, _)| at.elapsed() < age).map(|(_, keys)| keys.clone())
    }
}

impl Fetched {
    fn state(&self) -> State {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn refresh(&self, egress: &Egress) {
        let fetched = tokio::time::timeout(PATIENCE, self.fetch(egress))
            .await
            .unwrap_or_else(|_| Err("it did not answer in time".into()));
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.last_try = (state.keys.is_some() || fetched.is_err()).then(Instant::now);
        match fetched {
            Ok(keys) => state.keys = Some((Instant::now(), Arc::new(keys))),
            Err(cause) => {
                tracing::warn!(issuer = self.issuer, "its keys were not fetched: {cause}");
                state.failure = cause;
            }
        }
    }

    /// No URL here comes from a token.
    async fn fetch(&self, egress: &Egress) -> Result<Keys, String> {
        let jwks_uri = match &self.jwks_uri {
            Some(given) => given.clone(),
            None => {
                let found =
                    get(egress, &format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/')))
                        .await?;
                if found["issuer"] != self.issuer.as_str() {
                    return Err("its discovery document names another issuer".into());
                }
                found["jwks_uri"].as_str().ok_or("its discovery document has no `jwks_uri`")?.to_owned()
            }
        };
        let set = get(egress, &jwks_uri).await?;
        // A provider that lists no key has withdrawn them. It is not down, so those that were known do not stay.
        if set["keys"].as_array().is_some_and(Vec::is_empty) { Ok(Keys::default()) } else { Ok(Keys::read(&set)?) }
    }
}

/// Whoever can change keys on their way can sign in as anyone, so only loopback may do without TLS.
pub(crate) fn key_url(text: &str) -> Result<url::Url, String> {
    let url = text.parse::<Endpoint>().map_err(|error| error.0)?.url().clone();
    let is_safe = url.scheme() == "https" || matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
    is_safe.then_some(url).ok_or_else(|| "keys are fetched over `https://` only".into())
}

async fn get(egress: &Egress, url: &str) -> Result<Value, String> {
    let request = egress.get(key_url(url)?).map_err(|error| error.to_string())?;
    let mut response = request
        .send()
        .await
        .and_then(|response| response.error_for_status())
        .map_err(remit_platform::egress::root_cause)?;
    match remit_platform::egress::read_some(&mut response, limits::BODY_BYTES).await {
        (_, Some(error)) => Err(remit_platform::egress::root_cause(error)),
        (body, None) => serde_json::from_slice(&body).map_err(|error| format!("its answer is not JSON: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use remit_platform::egress::Networks;
    use serde_json::json;
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    const MARGIN: Duration = Duration::from_secs(60);

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        networks: Networks,
    }

    fn key_set(id: &str) -> Value {
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": id, "x": "A".repeat(43)}]})
    }

    /// Whether the key `old`, fetched that long ago, is still used. Its issuer now answers with `status` and another.
    async fn uses_old_key(age: Duration, status: u16) -> Result<bool, String> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let answer = format!("HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{}", key_set("new"));
            lines.get_mut().write_all(answer.as_bytes()).await.unwrap();
        });
        let keys = Some((Instant::now() - age, Arc::new(Keys::read(&key_set("old")).unwrap())));
        let (state, fetching) = (Mutex::new(State { keys, ..State::default() }), tokio::sync::Mutex::default());
        let source =
            KeySource::Fetched(Box::new(Fetched { issuer: url.clone(), jwks_uri: Some(url), state, fetching }));
        let egress = Egress::new(&Flags::parse_from(["test", "--allow-networks", "127.0.0.1/32"]).networks).unwrap();
        let keys = source.keys(Some("old"), Algorithm::EdDSA, &egress).await?;
        Ok(keys.matching(Some("old"), Algorithm::EdDSA).next().is_some())
    }

    #[tokio::test]
    async fn keys_are_fetched_again_once_they_are_no_longer_fresh() {
        let limit = Duration::from_secs(limits::KEYS_FRESH_SECONDS.into());
        assert_eq!(uses_old_key(limit - MARGIN, 200).await, Ok(true));
        assert_eq!(uses_old_key(limit, 200).await, Ok(false));
    }

    #[tokio::test]
    async fn keys_outlast_an_outage_of_their_issuer_only_until_they_are_stale() {
        let limit = Duration::from_hours(limits::KEYS_STALE_HOURS.into());
        assert_eq!(uses_old_key(limit - MARGIN, 503).await, Ok(true));
        assert!(uses_old_key(limit, 503).await.unwrap_err().contains("503"));
    }
}
