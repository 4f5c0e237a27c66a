//! Saving, restoring and removing one definition.

use actix_web::HttpResponse;
use remit_domain::{Manifest, Versioned};
use remit_store::{Configuration, TenantTx};
use serde::Deserialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{Governed, read::find, unseen};
use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Body, Fault, Idempotency, Json, KeyPath, Precondition, Problem, Result, Step},
    manifest::{Refusal, Source, against, off_thread, tidy},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RollBack {
    version: u32,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Saving {
    /// Only check it.
    #[serde(default)]
    dry_run: bool,
}

/// A definition that the caller may change, and that nobody else can until the transaction ends.
struct Held<T> {
    caller: Caller,
    configuration: Configuration,
    present: Option<Versioned<T>>,
}

pub(super) async fn put<T: Governed>(
    api: &Api,
    caller: &Caller,
    name: &str,
    Saving { dry_run }: Saving,
    precondition: &Precondition,
    Body(body): Body,
) -> Result<HttpResponse> {
    must_keep_something::<T>(caller)?;
    let (source, named) = (Source::decode(&body)?, name.to_owned());
    let (source, spec) = off_thread(move || source.parse_one::<T>(&named).map(|spec| (source, spec))).await?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let held = Held::take(&mut tx, caller, name, Some(&spec), precondition).await?;
    let present = held.check(&spec, move |refusal| source.refuse(&refusal)).await?;
    if dry_run {
        return Ok(HttpResponse::NoContent().finish());
    }
    tx.redefine(present.as_ref(), Some(spec), caller.actor()).await?;
    let saved = find::<T>(&mut tx, caller, name, None).await?;
    tx.commit().await?;
    Ok(saved.respond())
}

pub(super) async fn roll_back<T: Governed>(
    api: &Api,
    caller: &Caller,
    name: &str,
    precondition: &Precondition,
    key: Idempotency,
    body: Json<RollBack>,
) -> Result<HttpResponse> {
    must_keep_something::<T>(caller)?;
    let (version, mut tx) = (body.value.version, api.store.begin(caller.tenant()).await?);
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(made) => return Ok(find::<T>(&mut tx, caller, name, Some(made)).await?.respond()),
    };
    let spec = find::<T>(&mut tx, caller, name, Some(version)).await?.spec;
    let held = Held::take(&mut tx, caller, name, Some(&spec), precondition).await?;
    let refuse = move |refusal: Refusal| {
        Problem::conflict("no_longer_valid", format!("Version {version} no longer fits: {}", refusal.fault))
    };
    let present = held.check(&spec, refuse).await?;
    tx.redefine(present.as_ref(), Some(spec), caller.actor()).await?;
    let saved = find::<T>(&mut tx, caller, name, None).await?;
    memo.commit(tx, saved.version).await?;
    Ok(saved.respond())
}

/// What is left must still be a valid manifest.
pub(super) async fn delete<T: Governed>(
    api: &Api,
    caller: &Caller,
    name: &str,
    precondition: &Precondition,
) -> Result<HttpResponse> {
    must_keep_something::<T>(caller)?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let Held { caller, configuration, present } = Held::<T>::take(&mut tx, caller, name, None, precondition).await?;
    let present = present.ok_or_else(|| unseen::<T>(name))?;
    // Nothing depends on a scope's policy.
    if !present.spec.is_kept_by(&caller) {
        let mut rest = tx.manifest().await?;
        T::section(&mut rest).retain(|other| other.name() != name);
        rest.policies.iter_mut().filter(|policy| policy.scope.is_some()).for_each(|policy| policy.examples.clear());
        let kept = format!("The {} `{name}` was not removed", T::KIND);
        off_thread(move || {
            let checked = against(&rest, &configuration, true);
            checked.map_err(|Refusal { fault, .. }| {
                Problem::conflict("in_use", format!("{kept}, as {}", without_it(&tidy(&rest), fault)))
            })
        })
        .await?;
    }
    tx.redefine(Some(&present), None, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Refuses before anything is parsed or locked.
fn must_keep_something<T: Governed>(caller: &Caller) -> Result<()> {
    let has_scope =
        || T::KIND == remit_domain::ThingKind::Policy && caller.rights.roles.keys().any(|scope| caller.manages(scope));
    (caller.is_admin() || has_scope()).then_some(()).ok_or_else(forbidden)
}

fn forbidden() -> Problem {
    Problem::forbidden(
        "That is for the tenant's admins. A scope's admins may change only the policies with their `scope`.",
    )
}

fn without_it(manifest: &Value, Fault { path, message }: Fault) -> String {
    let user = match path.0.as_slice() {
        [Step::Key(section), Step::Index(place), ..] => {
            manifest[section][place]["name"].as_str().map(|name| format!("`{name}` in `{section}`"))
        }
        _ => None,
    };
    format!("{} depends on it. Without it, {}", user.unwrap_or("something".into()), KeyPath::default().fault(message))
}

impl<T: Governed> Held<T> {
    async fn take(
        tx: &mut TenantTx,
        caller: &Caller,
        name: &str,
        wanted: Option<&T>,
        precondition: &Precondition,
    ) -> Result<Self> {
        let (caller, configuration) = (caller.take_turn(tx).await?, tx.configuration().await?);
        let present = T::among(&configuration.definitions).iter().find(|one| one.spec.name() == name).cloned();
        if !caller.is_admin() && !present.iter().map(|one| &one.spec).chain(wanted).all(|spec| spec.is_kept_by(&caller))
        {
            return Err(forbidden());
        }
        precondition.check(present.as_ref().map(|present| present.version.to_string()))?;
        Ok(Self { caller, configuration, present })
    }

    /// Returns the version that `spec` may take the place of.
    async fn check(
        self,
        spec: &T,
        refuse: impl FnOnce(Refusal) -> Problem + Send + 'static,
    ) -> Result<Option<Versioned<T>>> {
        let (mut manifest, configuration) = (Manifest::default(), self.configuration);
        T::section(&mut manifest).push(spec.clone());
        // The definition stands alone, so a path does not begin with its section and its place there.
        let alone = |mut refusal: Refusal| {
            refusal.fault.path = KeyPath(refusal.fault.path.0.into_iter().skip(2).collect());
            refusal
        };
        off_thread(move || against(&manifest, &configuration, false).map_err(alone).map_err(refuse)).await?;
        Ok(self.present)
    }
}
