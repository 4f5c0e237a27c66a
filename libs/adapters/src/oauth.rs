//! Gets and renews OAuth access tokens: by client credentials, by a user's code, and by a refresh token.

use std::{collections::BTreeMap, time::Duration};

use remit_domain::{CredentialName, OAuthClient, Scope, TenantId, Timestamp, is_plain_name};
use remit_platform::{
    clock,
    egress::{Connection, read_some, root_cause},
};
use remit_store::{Holder, Inquiry, Toolkit};
use reqwest::header::ACCEPT;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use crate::{Adapters, credential::Credentials};

/// Well within the time for which a renewal is claimed.
const PATIENCE: Duration = Duration::from_secs(10);
/// A token is renewed this long before it expires, or halfway if that is sooner.
const MARGIN: Duration = Duration::from_secs(60);

/// What is sealed for a holder. The API seals the last three, and a worker turns them into the first three.
#[derive(Default, Serialize, Deserialize)]
struct Tokens {
    access_token: Option<String>,
    renew_at: Option<Timestamp>,
    refresh_token: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
}

/// One holder's standing with one provider.
#[derive(Clone)]
pub(crate) struct Grant {
    pub(crate) credentials: Credentials,
    pub(crate) tenant: TenantId,
    pub(crate) name: CredentialName,
    pub(crate) holder: Holder,
    pub(crate) client: OAuthClient,
    pub(crate) sealed: Vec<u8>,
}

enum Refusal {
    /// The user must connect again.
    ForGood(String),
    ForNow(String),
}

impl Adapters {
    /// A code is good only for a short while, so it is exchanged before any call needs it.
    pub async fn exchange_code(&self, inquiry: &Inquiry, toolkit: &Toolkit) -> Result<(), String> {
        let name =
            inquiry.subject.split('/').next().and_then(|name| name.parse().ok()).ok_or("It names no credential.")?;
        let client = toolkit
            .credentials
            .get(&name)
            .and_then(|stored| stored.terms.oauth.as_ref())
            .ok_or("The credential is gone.")?;
        let (url, holders) = (client.token_url.url(), [Scope::Personal(inquiry.asked_by)]);
        let (holder, sealed) = (self.credentials.held(inquiry.tenant, &name, &holders.map(Holder::Scope)).await?)
            .ok_or("The connection is gone.")?;
        let mut grant = Grant {
            credentials: self.credentials.clone(),
            tenant: inquiry.tenant,
            name,
            holder,
            client: client.clone(),
            sealed,
        };
        grant
            .access_token()
            .await
            .map(drop)
            .map_err(|cause| format!("{} gave no token: {cause}.", url.host_str().unwrap_or_default()))
    }
}

impl Grant {
    pub(crate) async fn access_token(&mut self) -> Result<SecretString, String> {
        let deadline = clock::now() + 3 * PATIENCE;
        while clock::now() < deadline {
            let tokens = self.tokens()?;
            if let Some(token) = tokens.access_token.filter(|_| tokens.renew_at.is_none_or(|due| clock::now() < due)) {
                return Ok(token.into());
            }
            // It goes on if the call is cancelled: the provider may already have spent the refresh token.
            match tokio::spawn(self.clone().renew()).await.map_err(|error| error.to_string())?? {
                Some((token, sealed)) => {
                    self.sealed = sealed;
                    return Ok(token);
                }
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
            let held = self.credentials.held(self.tenant, &self.name, std::slice::from_ref(&self.holder)).await?;
            self.sealed = held.ok_or("it is no longer connected")?.1;
        }
        Err("its token was not renewed in time".into())
    }

    pub(crate) async fn expire(&self) -> Result<(), String> {
        let tokens = self.tokens()?;
        // One endpoint's refusal must not cost a user a token that nothing can replace.
        (self.holder == Holder::Tenant || tokens.refresh_token.is_some())
            .then_some(())
            .ok_or("it cannot be renewed")?;
        let sealed = self.seal(&Tokens { access_token: None, ..tokens })?;
        if self.claim().await? { self.settle(Some(&sealed)).await } else { Ok(()) }
    }

    /// `None` if another worker is at it, or has been.
    async fn renew(self) -> Result<Option<(SecretString, Vec<u8>)>, String> {
        let old = self.tokens()?;
        if !self.claim().await? {
            return Ok(None);
        }
        match self.request(old).await {
            Ok(new) => {
                let sealed = self.seal(&new)?;
                self.settle(Some(&sealed)).await.map(|()| Some((new.access_token.unwrap_or_default().into(), sealed)))
            }
            Err(Refusal::ForGood(cause)) if self.holder != Holder::Tenant => self
                .settle(None)
                .await
                .and(Err(format!("{cause}; connect again, with `remit connections add {}`", self.name))),
            Err(Refusal::ForGood(cause) | Refusal::ForNow(cause)) => {
                self.settle(Some(&self.sealed)).await.and(Err(cause))
            }
        }
    }

    async fn request(&self, old: Tokens) -> Result<Tokens, Refusal> {
        let (client, scopes) = (&self.client, self.client.scopes.join(" "));
        let mut form: BTreeMap<&str, &str> = client.parameters.iter().map(|(key, value)| (&**key, &**value)).collect();
        match (&old.code, &old.refresh_token) {
            _ if self.holder == Holder::Tenant => {
                form.insert("grant_type", "client_credentials");
                form.extend((!scopes.is_empty()).then_some(("scope", &*scopes)));
            }
            (Some(code), _) => {
                form.extend([("grant_type", "authorization_code"), ("code", code)]);
                form.extend(old.code_verifier.as_deref().map(|verifier| ("code_verifier", verifier)));
                form.extend(old.redirect_uri.as_deref().map(|uri| ("redirect_uri", uri)));
            }
            (None, Some(token)) => form.extend([("grant_type", "refresh_token"), ("refresh_token", token)]),
            (None, None) => {
                return Err(Refusal::ForGood(
                    "its token has expired, and the provider gave none to renew it with".into(),
                ));
            }
        }
        let answer = self.post(form).await.map_err(Refusal::ForNow)?;
        let Some(token) = answer["access_token"].as_str().filter(|token| !token.is_empty() && token.is_ascii()) else {
            // Its description may quote what was sent.
            let code = answer["error"].as_str().filter(|code| is_plain_name(code)).unwrap_or("no token");
            let cause = format!("the provider answered `{code}`");
            return Err(if code == "invalid_grant" || old.code.is_some() {
                Refusal::ForGood(cause)
            } else {
                Refusal::ForNow(cause)
            });
        };
        let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let lifetime = seconds.map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())));
        Ok(Tokens {
            access_token: Some(token.into()),
            renew_at: lifetime.map(|lifetime| clock::now() + (lifetime - MARGIN.min(lifetime / 2))),
            refresh_token: answer["refresh_token"].as_str().map(Into::into).or(old.refresh_token),
            ..Tokens::default()
        })
    }

    async fn post(&self, form: BTreeMap<&str, &str>) -> Result<Value, String> {
        let (Credentials { vault, egress, .. }, client) = (&self.credentials, &self.client);
        let held = self.credentials.held(self.tenant, &self.name, &[Holder::Client]).await?;
        let secret = held.map(|(holder, sealed)| vault.open(self.tenant, &holder.place(&self.name), &sealed));
        let (secret, mut form) = (secret.transpose().map_err(|error| error.to_string())?, form);
        let mut request =
            egress.post(client.token_url.url().clone(), Connection::Fresh).map_err(|error| error.to_string())?;
        match secret.as_ref().map(ExposeSecret::expose_secret) {
            Some(secret) if !client.secret_in_form => {
                let [id, secret] =
                    [&*client.client_id, secret].map(|text| byte_serialize(text.as_bytes()).collect::<String>());
                request = request.basic_auth(id, Some(secret));
            }
            secret => form.extend(
                [("client_id", &*client.client_id)].into_iter().chain(secret.map(|secret| ("client_secret", secret))),
            ),
        }
        let sent = request.header(ACCEPT, "application/json").form(&form).timeout(PATIENCE).send().await;
        let mut response = sent.map_err(|error| format!("its provider could not be reached: {}", root_cause(error)))?;
        let body = read_some(&mut response, 256 * 1024).await.0;
        serde_json::from_slice(&body).map_err(|_| format!("its provider answered {}, and no JSON", response.status()))
    }

    fn tokens(&self) -> Result<Tokens, String> {
        let text = self.credentials.vault.open(self.tenant, &self.holder.place(&self.name), &self.sealed);
        serde_json::from_str(text.map_err(|error| error.to_string())?.expose_secret())
            .map_err(|_| "its tokens cannot be read".into())
    }

    fn seal(&self, tokens: &Tokens) -> Result<Vec<u8>, String> {
        let text = serde_json::json!(tokens).to_string().into();
        self.credentials
            .vault
            .seal(self.tenant, &self.holder.place(&self.name), &text)
            .map_err(|error| error.to_string())
    }

    async fn claim(&self) -> Result<bool, String> {
        let claim = async {
            let mut tx = self.credentials.store.begin(self.tenant).await?;
            let is_mine = tx.claim_renewal(&self.name, &self.holder, &self.sealed).await?;
            tx.commit().await.map(|()| is_mine)
        };
        claim.await.map_err(|_| "Postgres did not answer".into())
    }

    async fn settle(&self, new: Option<&[u8]>) -> Result<(), String> {
        let settle = || async {
            let mut tx = self.credentials.store.begin(self.tenant).await?;
            tx.end_renewal(&self.name, &self.holder, &self.sealed, new).await?;
            tx.commit().await
        };
        remit_store::patiently(settle).await.map_err(|_| "Postgres did not answer".into())
    }
}
