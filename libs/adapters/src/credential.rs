//! Finds the secret that a request is to carry, and adds it.

use std::sync::Arc;

use remit_domain::{CredentialName, HeldBy, Scope, TenantId, ToolReport};
use remit_platform::{Vault, egress::Egress, mask::Mask};
use remit_store::{Credential, Holder, Store, Toolkit};
use reqwest::{
    RequestBuilder,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::oauth::Grant;

#[derive(Clone)]
pub(crate) struct Credentials {
    pub(crate) vault: Arc<Vault>,
    pub(crate) egress: Egress,
    pub(crate) store: Store,
}

#[derive(Default)]
pub(crate) struct Auth {
    pub(crate) headers: HeaderMap,
    pub(crate) mask: Mask,
    /// If the secret is a scope's or a person's.
    holder: Option<Scope>,
    /// If the secret is an access token.
    grant: Option<Box<Grant>>,
}

impl Credentials {
    /// For a request to `url`. `holders` are those whose own secrets it may use, the nearest first.
    pub(crate) async fn open(
        &self,
        tenant: TenantId,
        toolkit: &Toolkit,
        name: Option<&CredentialName>,
        url: &Url,
        holders: &[Scope],
    ) -> Result<Auth, String> {
        let Some(name) = name else { return Ok(Auth::default()) };
        let open = async {
            let stored = toolkit.credentials.get(name).ok_or("it is not stored")?;
            stored.terms.may_go_to(url).then_some(()).ok_or("the URL is not among its `hosts`")?;
            let (secret, holder, grant) = Box::pin(self.secret(tenant, name, stored, holders)).await?;
            let header = HeaderName::try_from(&stored.header).map_err(|error| error.to_string())?;
            let holder = if let Some(Holder::Scope(scope)) = holder { Some(scope) } else { None };
            Ok(Auth {
                holder,
                grant,
                ..Auth::new(header, &stored.prefix, &secret).ok_or("it does not fit in a header")?
            })
        };
        open.await.map_err(|cause: String| format!("The credential `{name}` cannot be used: {cause}."))
    }

    async fn secret(
        &self,
        tenant: TenantId,
        name: &CredentialName,
        stored: &Credential,
        holders: &[Scope],
    ) -> Result<(SecretString, Option<Holder>, Option<Box<Grant>>), String> {
        let per = stored.terms.per;
        let is_wanted =
            |scope: &&Scope| per == if matches!(scope, Scope::Personal(_)) { HeldBy::User } else { HeldBy::Scope };
        let mut holders: Vec<Holder> = holders.iter().filter(is_wanted).cloned().map(Holder::Scope).collect();
        holders.extend((per == HeldBy::Tenant && stored.terms.oauth.is_some()).then_some(Holder::Tenant));
        let held = if holders.is_empty() { None } else { self.held(tenant, name, &holders).await? };
        let open = |place: &str, sealed| self.vault.open(tenant, &place, sealed).map_err(|error| error.to_string());
        match (&held, &stored.terms.oauth) {
            (Some((holder, sealed)), Some(client)) => {
                let (name, holder, client, sealed) = (name.clone(), holder.clone(), client.clone(), sealed.clone());
                let mut grant = Grant { credentials: self.clone(), tenant, name, holder, client, sealed };
                Ok((grant.access_token().await?, Some(grant.holder.clone()), Some(Box::new(grant))))
            }
            (Some((holder, sealed)), None) => Ok((open(&holder.place(name), sealed)?, Some(holder.clone()), None)),
            (None, _) if !stored.sealed.is_empty() => Ok((open(name.as_str(), &stored.sealed)?, None, None)),
            (None, _) if per != HeldBy::User => Err("no scope of this session has a secret for it".into()),
            (None, _) if holders.is_empty() => {
                Err("it is personal, and this call or its audience is not one person's alone".into())
            }
            (None, _) => {
                Err(format!("the requester has not connected it; they can with `remit connections add {name}`"))
            }
        }
    }

    pub(crate) async fn held(
        &self,
        tenant: TenantId,
        name: &CredentialName,
        holders: &[Holder],
    ) -> Result<Option<(Holder, Vec<u8>)>, String> {
        async { self.store.begin(tenant).await?.held_secret(name, holders).await }
            .await
            .map_err(|_| "Postgres did not answer".into())
    }
}

impl Auth {
    fn new(header: HeaderName, prefix: &str, secret: &SecretString) -> Option<Self> {
        let mut value = HeaderValue::try_from([prefix, secret.expose_secret()].concat()).ok()?;
        value.set_sensitive(true);
        Some(Self {
            headers: HeaderMap::from_iter([(header, value)]),
            mask: Mask::of([secret.expose_secret().into()]),
            holder: None,
            grant: None,
        })
    }

    pub(crate) fn bearer(token: &SecretString) -> Self {
        Self::new(AUTHORIZATION, "Bearer ", token).unwrap_or_default()
    }

    pub(crate) fn mark(&self, report: ToolReport) -> ToolReport {
        self.holder.iter().fold(report, |report, scope| ToolReport::With(scope.clone(), Box::new(report)))
    }

    /// For signing with.
    pub(crate) fn secret(&self) -> &str {
        self.mask.secrets().first().map_or("", String::as_str)
    }

    /// It takes the place of any header of its name.
    pub(crate) fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        request.headers(self.headers.clone())
    }

    /// After a 401. An access token is given up, so that the next call gets another; the answer then tells the model so.
    pub(crate) async fn was_refused(&self) -> &'static str {
        match &self.grant {
            Some(grant) if grant.expire().await.is_ok() => " Its token will be renewed, so call once more.",
            _ => "",
        }
    }
}
