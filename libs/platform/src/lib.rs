//! What every service needs from the machine it runs on: settings, a clock, telemetry, signals, a database connection,
//! outbound HTTP, rate limits and the credential vault. It knows nothing of what sessions hold.

pub mod callback;
mod checkup;
pub mod clock;
mod deep_stack;
pub mod delegation;
pub mod egress;
pub mod keys;
pub mod mask;
pub mod monitor;
pub mod parser;
mod per_tenant;
pub mod postgres;
mod rate_limit;
mod redis;
pub mod secret;
mod settings;
mod shutdown;
pub mod signature;
mod startup;
pub mod telemetry;
pub mod trace;
mod vault;

pub use checkup::Checkup;
pub use deep_stack::on_deep_stack;
pub use per_tenant::PerTenant;
pub use rate_limit::{Exceeded, RateLimiter, Rates};
pub use settings::{Common, Nats, Service, VaultKey};
pub use shutdown::on_signal;
pub use startup::{Unfit, in_time, wait_for};
pub use vault::{Vault, VaultError};

pub use self::redis::Redis;
