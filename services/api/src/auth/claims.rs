//! What a verified token says.

use remit_domain::{Alias, PrincipalKind, PrincipalName, Timestamp, limits};
use remit_platform::clock;
use remit_store::{ClaimedGroups, Fingerprint, Identity, SignIn, TokenStamp};
use serde_json::Value;

use crate::http::{Problem, Result};

/// Which claims hold the subject and the groups.
#[derive(Debug, Clone)]
pub(super) struct ClaimNames {
    pub(super) subject: String,
    pub(super) groups: String,
    /// The tokens are for an app's own audience, and seldom list groups.
    pub(super) is_for_app: bool,
}

impl Default for ClaimNames {
    fn default() -> Self {
        Self { subject: "sub".into(), groups: "groups".into(), is_for_app: false }
    }
}

pub(crate) struct Claims {
    pub(crate) stamp: TokenStamp,
    pub(super) subject: SignIn,
    /// Who acts for the subject (RFC 8693, 4.1). Earlier actors, nested inside `act`, grant nothing.
    pub(super) delegate: Option<SignIn>,
    /// The delegate and those earlier actors, as far as any limit on a chain looks.
    pub(super) chain: Vec<String>,
}

impl Claims {
    pub(super) fn read(token: &str, claims: &Value, names: &ClaimNames) -> Result<Self> {
        // A provider signs its notices of a logout with the same key, for the same audience.
        if claims["events"].is_object() {
            return Err(unusable("events", "it tells of an event, and signs nobody in"));
        }
        let moment =
            |claim: &str| claims[claim].as_f64().map(|seconds| Timestamp::from_micros((seconds.max(0.0) * 1e6) as i64));
        let (issued_at, now) = (moment("iat"), clock::now());
        // A subject such as `app:helpdesk` is a whole name. Any other is the alias of a principal of the usual kind.
        let sign_in = |claim: &str, subject: &Value, kind, groups| -> Result<SignIn> {
            let subject = subject.as_str().ok_or_else(|| unusable(claim, "it is missing, or not a string"))?;
            let name = subject.parse().or_else(|_| subject.parse().map(|alias| PrincipalName { kind, alias }));
            Ok(SignIn {
                name: name.map_err(|error| unusable(claim, error))?,
                identity: Identity {
                    issuer: claims["iss"].as_str().unwrap_or_default().into(),
                    subject: subject.into(),
                },
                groups,
                issued_at: issued_at.filter(|at| *at <= now),
            })
        };
        let delegate = claims
            .get("act")
            .map(|act| sign_in("act", &act["sub"], PrincipalKind::App, ClaimedGroups::NotSaid))
            .transpose()?;
        if delegate.as_ref().is_some_and(|delegate| delegate.name.kind == PrincipalKind::User) {
            return Err(unusable("act", "only an app or an agent acts for someone"));
        }
        let groups = groups(claims, &names.groups, delegate.is_some() || names.is_for_app)?;
        let signed = token.rsplit_once('.').map_or(token, |(signed, _)| signed);
        Ok(Self {
            stamp: TokenStamp {
                fingerprint: Fingerprint::of(signed.as_bytes()),
                issued_at,
                delegated_at: issued_at,
                rests_on: Vec::new(),
                expires: moment("exp").unwrap_or(now),
            },
            subject: sign_in(&names.subject, find(claims, &names.subject), PrincipalKind::User, groups)?,
            delegate,
            chain: std::iter::successors(claims.get("act"), |act| act.get("act"))
                .take(limits::DELEGATION_DEPTH)
                .map(actor_name)
                .collect(),
        })
    }
}

fn actor_name(act: &Value) -> String {
    act["sub"].as_str().and_then(|name| name.parse::<Alias>().ok()).map_or("unknown".into(), |name| name.to_string())
}

/// A claim by its whole name, which may be a URL, or else by a path with dots, such as `realm_access.roles`.
fn find<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |inner, step| &inner[step]))
}

/// A person's own token with no groups says that they have none. A delegated one with none says nothing. Entra leaves
/// out a long list and points to where it could be fetched, which is never done.
fn groups(claims: &Value, name: &str, is_delegated: bool) -> Result<ClaimedGroups> {
    let listed = match find(claims, name) {
        Value::Null if claims["_claim_names"].get(name).is_some() || claims["hasgroups"] == true => {
            return Ok(ClaimedGroups::TooMany);
        }
        Value::Null if is_delegated => return Ok(ClaimedGroups::NotSaid),
        Value::Null => &[],
        Value::Array(many) => many.as_slice(),
        one => std::slice::from_ref(one),
    };
    let read = |group: &Value| {
        group
            .as_str()
            .ok_or_else(|| unusable(name, "a group is a string"))?
            .parse()
            .map_err(|error| unusable(name, error))
    };
    listed.iter().map(read).collect::<Result<_>>().map(ClaimedGroups::Listed)
}

fn unusable(claim: &str, cause: impl std::fmt::Display) -> Problem {
    Problem::unauthenticated("token_claims", format!("The token's `{claim}` cannot be used: {cause}."))
}
