//! What a session is gated by. It is read after the mail, so that the directory knows everyone who sent any.

use std::sync::Arc;

use remit_domain::{Scope, Session, SkillStatus, TenantId};
use remit_kernel::Gate;
use remit_store::{Hold, Result, SkillRow, Store, TenantTx, Toolkit, Versions};

pub(crate) struct Rules {
    pub(crate) gate: Gate,
    pub(crate) toolkit: Arc<Toolkit>,
}

/// The part that is always read from Postgres. The rest is in memory, unless it has changed.
pub(crate) struct Footing {
    tenant: TenantId,
    versions: Versions,
    pub(crate) session: Arc<Session>,
}

impl Rules {
    pub(crate) async fn read(store: &Store, hold: &Hold) -> Result<Self> {
        let footing = Footing::read(&mut store.begin(hold.tenant).await?, hold).await?;
        footing.rules(store).await
    }
}

impl Footing {
    /// The epoch is read first, so everything read after it is at least as new.
    pub(crate) async fn read(tx: &mut TenantTx, hold: &Hold) -> Result<Self> {
        let versions = tx.versions().await?;
        let session = tx.session(hold.session).await?.ok_or("the leased session does not exist")?;
        Ok(Self { tenant: hold.tenant, versions, session: Arc::new(session) })
    }

    pub(crate) async fn rules(self, store: &Store) -> Result<Rules> {
        let (session, access) = (self.session, store.access_at(self.tenant, self.versions).await?);
        let (toolkit, overrides) = (store.toolkit(&access).await?, store.overrides(&access).await?);
        let (catalog, directory) = (toolkit.catalog.clone(), access.people.directory.clone());
        let mut skills = Vec::new();
        if catalog.loads_skills(&session.agent) {
            let scopes = directory
                .lineage(&session.scope)
                .into_iter()
                .map(Scope::Named)
                .chain([Scope::Personal(session.creator)]);
            let stored = store.begin(self.tenant).await?.skills(&scopes.collect::<Vec<_>>()).await?;
            skills.extend(
                SkillRow::built_in().chain(stored).filter(|row| row.status == SkillStatus::Current).map(|row| row.card),
            );
        }
        let gate = Gate::new(access.epoch, catalog, directory, overrides, session).with_skills(skills);
        Ok(Rules { gate, toolkit })
    }
}
