//! A handler's signature states whom it is for: a [`Caller`], an [`Admin`], an [`Auditor`], an
//! [`Investigator`], a [`Provisioner`] or an [`Operator`].

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpMessage, HttpRequest, dev::Payload, http::Method};
use remit_domain::{Actor, Clearance, Directory, Label, Rights, Session, SessionId, TenantId, TenantRole};
use remit_platform::clock;
use remit_store::{Access, People, TenantTx, TokenStamp};

use super::trail::Given;
use crate::{
    Api,
    http::{Problem, Result},
};

/// A principal of a tenant, with the rights that they had when the request arrived.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) access: Access,
    pub(crate) rights: Rights,
    pub(crate) token: TokenStamp,
    /// The `act` claims of its token, the latest first.
    pub(crate) chain: Vec<String>,
    pub(super) given: Given,
}

pub(crate) struct Admin(pub(crate) Caller);

pub(crate) struct Auditor(pub(crate) Caller);

/// An auditor who may also be shown content.
pub(crate) struct Investigator(pub(crate) Caller);

/// An admin or an auditor.
pub(crate) struct Overseer(pub(crate) Caller);

pub(crate) struct Provisioner(pub(crate) Caller);

/// Runs the service, and belongs to no tenant.
#[derive(Clone)]
pub(crate) struct Operator {
    pub(crate) subject: String,
}

/// A session that the caller is in the audience of, and what they may be shown from it.
pub(crate) struct Reading {
    pub(crate) session: Session,
    pub(crate) clearance: Clearance,
}

impl Caller {
    pub(super) fn new(access: Access, actor: Actor, token: TokenStamp) -> Result<Self> {
        Self::refuse_revoked(&access.people, &token, actor)?;
        let deactivated = || {
            Problem::unauthenticated(
                "deactivated",
                "The principal, or the app that acts for it, has been deactivated. Ask an admin.",
            )
        };
        Ok(Self {
            rights: access.people.directory.rights(actor, clock::now()).ok_or_else(deactivated)?,
            access,
            token,
            chain: Vec::new(),
            given: Given::default(),
        })
    }

    pub(super) fn refuse_revoked(people: &People, token: &TokenStamp, actor: Actor) -> Result<()> {
        let revoked = || Problem::unauthenticated("token_revoked", "The token has been revoked. Get a new one.");
        (!people.is_revoked(token, actor)).then_some(()).ok_or_else(revoked)
    }

    /// The same caller, with the rights that they have now. Anything that has waited must ask again.
    pub(crate) async fn now(&self, api: &Api) -> Result<Self> {
        self.under(api.store.access(self.tenant()).await?)
    }

    /// The recheck rule, before each delivery on a stream. The session is read again only if the epoch has moved, as
    /// its audience may have, or if what comes `next` draws on a document whose readers are not known yet.
    pub(crate) async fn recheck(&self, api: &Api, session: &Session, next: Option<&Label>) -> Result<(Self, Reading)> {
        let caller = self.now(api).await?;
        let is_known = caller.access.epoch == self.access.epoch
            && next.into_iter().flat_map(Label::documents).all(|id| session.documents.contains_key(&id));
        let reading = match is_known {
            true => caller.clear(session.clone()),
            false => caller.try_open(&mut api.store.begin(caller.tenant()).await?, session.id).await?,
        };
        let reading = reading.filter(|_| clock::now() < caller.token.expires);
        Ok((caller, reading.ok_or_else(|| Problem::unseen("session", session.id))?))
    }

    /// Waits for other admins' changes, and returns the caller as those have left them. So an admin who is being
    /// removed cannot put themselves back with a request that was already under way.
    pub(crate) async fn take_turn(&self, tx: &mut TenantTx) -> Result<Self> {
        self.under(tx.hold_configuration(&self.access).await?)
    }

    fn under(&self, access: Access) -> Result<Self> {
        Ok(Self {
            given: self.given.clone(),
            chain: self.chain.clone(),
            ..Self::new(access, self.actor(), self.token.clone())?
        })
    }

    /// As `now`, for an answer that goes on only while they keep these roles.
    pub(crate) async fn still_holding(&self, api: &Api, roles: &[TenantRole]) -> Result<Self> {
        self.now(api).await?.holding(roles)
    }

    pub(crate) fn holding(self, roles: &[TenantRole]) -> Result<Self> {
        self.holds(roles)
            .then_some(self)
            .ok_or_else(|| Problem::forbidden("You no longer have the role that this needs."))
    }

    fn holds(&self, roles: &[TenantRole]) -> bool {
        roles.iter().all(|role| self.rights.tenant_roles.contains(role))
    }

    pub(crate) fn tenant(&self) -> TenantId {
        self.access.tenant
    }

    pub(crate) fn actor(&self) -> Actor {
        self.rights.actor
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.access.people.directory
    }

    pub(crate) fn clear(&self, session: Session) -> Option<Reading> {
        Clearance::of_reader(&self.rights, &session).map(|clearance| Reading { session, clearance })
    }

    pub(crate) async fn try_open(&self, tx: &mut TenantTx, id: SessionId) -> Result<Option<Reading>> {
        Ok(tx.session(id).await?.and_then(|session| self.clear(session)))
    }

    /// As `open`, and nobody else can change the session until the transaction ends.
    pub(crate) async fn open_to_change(&self, tx: &mut TenantTx, id: SessionId) -> Result<Reading> {
        tx.lock_session(id).await?;
        let reading = self.open(tx, id).await?;
        crate::runs::check_own(&reading.session).map(|()| reading)
    }

    pub(crate) fn must_have_created(&self, session: &Session) -> Result<()> {
        (session.creator == self.rights.id())
            .then_some(())
            .ok_or_else(|| Problem::forbidden("Only the session's creator may do that."))
    }

    pub(crate) async fn open(&self, tx: &mut TenantTx, id: SessionId) -> Result<Reading> {
        self.try_open(tx, id).await?.ok_or_else(|| Problem::unseen("session", id))
    }
}

impl Admin {
    /// As [`Caller::take_turn`].
    pub(crate) async fn still(admin: &Caller, tx: &mut TenantTx) -> Result<()> {
        let still = admin.take_turn(tx).await?.rights.tenant_roles.contains(&TenantRole::Admin);
        still.then_some(()).ok_or_else(|| Problem::forbidden("This route is for the tenant's admins."))
    }
}

impl Investigator {
    pub(crate) const ROLES: &[TenantRole] = &[TenantRole::Auditor, TenantRole::Investigator];
}

impl Provisioner {
    /// Always a 403. A provider would take a 404 to mean that the user is gone.
    pub(crate) fn of(caller: impl Into<Option<Caller>>) -> Result<Self> {
        let holder = caller.into().filter(|caller| caller.rights.tenant_roles.contains(&TenantRole::Provisioner));
        holder.map(Self).ok_or_else(|| Problem::forbidden("This route is for the manifest's `provisioners`."))
    }
}

impl FromRequest for Provisioner {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request.extensions().get::<Caller>().cloned()))
    }
}

macro_rules! extract {
    ($type:ty, $needs:literal, |$request:ident| $found:expr) => {
        impl FromRequest for $type {
            type Error = Problem;
            type Future = Ready<Result<Self>>;

            fn from_request($request: &HttpRequest, _: &mut Payload) -> Self::Future {
                let detail = concat!("This route is for ", $needs, ".");
                let is_read = $request.method() == Method::GET;
                ready(
                    $found.ok_or_else(|| if is_read { Problem::not_found(detail) } else { Problem::forbidden(detail) }),
                )
            }
        }
    };
}

fn holder(request: &HttpRequest, roles: &[TenantRole]) -> Option<Caller> {
    request.extensions().get::<Caller>().filter(|caller| caller.holds(roles)).cloned()
}

extract!(Caller, "a tenant's principals, not for operators", |request| request.extensions().get::<Caller>().cloned());
extract!(Admin, "the tenant's admins", |request| holder(request, &[TenantRole::Admin]).map(Admin));
extract!(Auditor, "the tenant's auditors", |request| holder(request, &[TenantRole::Auditor]).map(Auditor));
extract!(Investigator, "auditors who are also among the manifest's `investigators`", |request| holder(
    request,
    Investigator::ROLES
)
.map(Investigator));
extract!(Overseer, "the tenant's admins and auditors", |request| {
    holder(request, &[TenantRole::Admin]).or_else(|| holder(request, &[TenantRole::Auditor])).map(Overseer)
});
extract!(Operator, "operators", |request| request.extensions().get::<Operator>().cloned());
