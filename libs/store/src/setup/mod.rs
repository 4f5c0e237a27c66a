//! How a tenant is set up: its scopes, members, definitions and credentials.

mod apply;
mod credentials;
mod definitions;
mod export;
mod held;
mod listings;
mod memberships;
mod scopes;

pub use held::Holder;
pub use listings::McpToolRow;

pub use self::{
    apply::Configuration,
    credentials::{Credential, CredentialInfo},
    definitions::Revision,
    scopes::Tenure,
};
