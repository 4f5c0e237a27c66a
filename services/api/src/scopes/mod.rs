//! Scopes, one at a time. A scope's own admins manage it, without being the tenant's.

mod members;
mod readers;
mod tree;

use remit_domain::{Role, Scope, ScopeName, TenantRole, did_you_mean, names};

pub(crate) use self::{members::*, readers::*, tree::*};
use crate::{
    auth::Caller,
    http::{Problem, Result},
};

impl Caller {
    pub(crate) fn is_admin(&self) -> bool {
        self.rights.tenant_roles.contains(&TenantRole::Admin)
    }

    /// Whether they could start a session with an agent of this scope.
    pub(crate) fn may_use_agent_of(&self, agent_scope: &ScopeName) -> bool {
        let mut scopes = self.rights.roles.keys().cloned().map(Scope::Named);
        scopes.any(|scope| self.directory().may_host(&self.rights, &scope, agent_scope))
    }

    /// The scope that they name, if it is theirs or one that they know of. `personal` is short for their own.
    pub(crate) fn scope_named(&self, name: &str) -> Result<Scope> {
        let personal = Scope::Personal(self.rights.id());
        if name == "personal" || name == names::scope(self.directory(), &personal) {
            return Ok(personal);
        }
        let name = name.parse().map_err(|_| Problem::unseen("scope", name.escape_debug()))?;
        self.must_see(&name).map(|()| Scope::Named(name))
    }

    pub(crate) fn manages(&self, scope: &ScopeName) -> bool {
        self.is_admin() || self.rights.holds(Role::Admin, scope)
    }

    pub(crate) fn sees(&self, scope: &ScopeName) -> bool {
        self.directory().has_scope(scope) && (self.manages(scope) || self.rights.roles.contains_key(scope))
    }

    /// To someone outside a scope, it looks the same as one that does not exist.
    fn must_see(&self, scope: &ScopeName) -> Result<()> {
        if self.sees(scope) {
            return Ok(());
        }
        let hint = did_you_mean(scope.as_str(), self.directory().scope_names().filter(|name| self.sees(name)));
        Err(Problem::not_found(format!(
            "There is no scope `{scope}` that you may see{}",
            if hint.is_empty() { "." } else { &hint }
        )))
    }

    pub(crate) fn must_manage(&self, scope: &ScopeName) -> Result<()> {
        self.must_see(scope)?;
        if self.manages(scope) {
            Ok(())
        } else {
            Err(Problem::forbidden(format!("That is for the admins of `{scope}` or of the tenant.")))
        }
    }
}
