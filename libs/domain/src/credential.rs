//! What is known of a credential besides its secrets.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::{Address, Endpoint, HostPattern, json::or_empty};

words! {
    /// Whose secret a call uses.
    #[derive(Default)]
    HeldBy {
        #[default]
        Tenant = "tenant",
        /// That of the nearest scope above the session that its actors are in, or else the tenant's.
        Scope = "scope",
        /// The requester's own.
        User = "user",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CredentialTerms {
    /// It is sent to no others. If empty, to whichever a definition names it for.
    #[serde(default)]
    pub hosts: BTreeSet<HostPattern>,
    #[serde(default)]
    pub per: HeldBy,
    pub oauth: Option<OAuthClient>,
}

impl CredentialTerms {
    pub fn may_go_to(&self, url: &Url) -> bool {
        self.hosts.is_empty()
            || Address::of(url).is_some_and(|address| self.hosts.iter().any(|host| host.matches(&address)))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuthClient {
    pub token_url: Endpoint,
    /// With it, each user signs in. Without, the grant is `client_credentials`.
    pub authorize_url: Option<Endpoint>,
    pub client_id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub scopes: Vec<String>,
    /// Sends the client's secret in the form, and not as Basic authentication.
    #[serde(default)]
    pub secret_in_form: bool,
    /// Added to each request for a token, such as `audience` or `resource`.
    #[serde(default, deserialize_with = "or_empty")]
    pub parameters: BTreeMap<String, String>,
}
